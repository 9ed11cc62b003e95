-- GROUP BY is a continuous query: each payment changes its account's row.
-- Run it with --changelog to see every change, and not only the final table.

CREATE TABLE payments (
  id INT,
  account STRING,
  merchant STRING,
  amount DECIMAL(10, 2),
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'testdata/payments.csv', 'format' = 'csv');

SELECT account, COUNT(*) AS payments, SUM(amount) AS total, MAX(amount) AS largest
FROM payments
WHERE merchant <> 'transit'
GROUP BY account
HAVING SUM(amount) > 55;
