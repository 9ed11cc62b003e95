-- CUMULATE gives a running total: the windows share their start and grow by a step, until the minute is over.

CREATE TABLE payments (
  id INT,
  account STRING,
  merchant STRING,
  amount DECIMAL(10, 2),
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'testdata/payments.csv', 'format' = 'csv');

SELECT window_start, window_end, SUM(amount) AS total_so_far
FROM CUMULATE(TABLE payments, DESCRIPTOR(ts), INTERVAL '15' SECOND, INTERVAL '1' MINUTE)
GROUP BY window_start, window_end;
