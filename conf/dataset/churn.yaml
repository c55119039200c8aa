# 2,000 subscribers of a streaming service; downloaded once into LOGITLAB_DATA.
source: churn
target: churn
drop: [year, customer_id, phone_no]
