# Generated from known coefficients, with churn's columns.
source: churn_simulated
target: churn
drop: [year, customer_id, phone_no]
rows: 2000
