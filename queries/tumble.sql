-- TUMBLE cuts time into windows that do not overlap.
--
-- The watermark runs five seconds behind the latest payment, and a window closes when it gets there.
-- Payment 5 is out of order, but comes while its window is open, and counts.
-- Payment 9 comes after its window has closed. It is left out, and weir says so.

CREATE TABLE payments (
  id INT,
  account STRING,
  merchant STRING,
  amount DECIMAL(10, 2),
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'testdata/payments.csv', 'format' = 'csv');

SELECT window_start, window_end, COUNT(*) AS payments, SUM(amount) AS total
FROM TUMBLE(TABLE payments, DESCRIPTOR(ts), INTERVAL '10' SECOND)
GROUP BY window_start, window_end;
