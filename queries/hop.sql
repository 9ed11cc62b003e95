-- HOP makes windows that overlap: here the last 30 seconds, every 10 seconds.
-- Each payment counts in three windows. The late payment 9 still counts in the one that is open when it comes.

CREATE TABLE payments (
  id INT,
  account STRING,
  merchant STRING,
  amount DECIMAL(10, 2),
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'testdata/payments.csv', 'format' = 'csv');

SELECT window_start, window_end, COUNT(*) AS payments, COUNT(DISTINCT account) AS accounts
FROM HOP(TABLE payments, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '30' SECOND)
GROUP BY window_start, window_end;
