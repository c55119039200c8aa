# Social Network Ads: who of 400 users bought.
source: ads
target: Purchased
drop: [User ID]
