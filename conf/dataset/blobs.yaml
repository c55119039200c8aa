# Two Gaussian clouds of 200 points each.
source: blobs
target: blob
