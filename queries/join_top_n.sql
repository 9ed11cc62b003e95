-- The two largest payments of each category. A merchant that has no category keeps its payments, under NULL.

CREATE TABLE payments (id INT, account STRING, merchant STRING, amount DECIMAL(10, 2))
WITH ('connector' = 'filesystem', 'path' = 'testdata/payments.csv', 'format' = 'csv');

CREATE TABLE merchants (merchant STRING, category STRING)
WITH ('connector' = 'filesystem', 'path' = 'testdata/merchants.csv', 'format' = 'csv');

SELECT category, merchant, amount, ROW_NUMBER() OVER (PARTITION BY category ORDER BY amount DESC) AS place
FROM payments LEFT JOIN merchants USING (merchant)
QUALIFY place <= 2
ORDER BY category, place;
