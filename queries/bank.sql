-- An evening of card payments at a bank, and five questions about it. The data is invented.

CREATE TABLE payments (
  id INT,
  account STRING,
  amount DECIMAL(10, 2),
  currency STRING,
  paid_at TIMESTAMP(3),
  WATERMARK FOR paid_at AS paid_at - INTERVAL '1' MINUTE
) WITH ('connector' = 'filesystem', 'path' = 'testdata/bank/payments.csv', 'format' = 'csv');

-- With a primary key and a watermark, each row is a version: the rate of its currency from then on.
CREATE TABLE rates (
  currency STRING,
  euros DECIMAL(10, 6),
  since TIMESTAMP(3),
  PRIMARY KEY (currency) NOT ENFORCED,
  WATERMARK FOR since AS since - INTERVAL '1' MINUTE
) WITH ('connector' = 'filesystem', 'path' = 'testdata/bank/rates.csv', 'format' = 'csv');

CREATE TABLE passwords (
  payment INT,
  entered_at TIMESTAMP(3),
  WATERMARK FOR entered_at AS entered_at - INTERVAL '1' MINUTE
) WITH ('connector' = 'filesystem', 'path' = 'testdata/bank/passwords.csv', 'format' = 'csv');

-- 1. A temporal join converts each payment at the rate of its moment. `paid_at` is still the event time afterwards.
CREATE VIEW in_euros AS
SELECT p.id, p.account, p.amount, p.currency, r.euros AS rate, CAST(p.amount * r.euros AS DECIMAL(12, 2)) AS euros, p.paid_at
FROM payments AS p
JOIN rates FOR SYSTEM_TIME AS OF p.paid_at AS r ON p.currency = r.currency;

SELECT id, paid_at, amount, currency, rate, euros FROM in_euros WHERE account = 'south-07';

-- 2. An alert for each account with more than 20 payments in five minutes.
SELECT window_start, window_end, account, COUNT(*) AS payments, SUM(euros) AS euros
FROM TUMBLE(TABLE in_euros, DESCRIPTOR(paid_at), INTERVAL '5' MINUTE)
GROUP BY window_start, window_end, account
HAVING COUNT(*) > 20;

-- 3. The day's running total, every 15 minutes.
SELECT window_end, COUNT(*) AS payments, SUM(euros) AS euros
FROM CUMULATE(TABLE in_euros, DESCRIPTOR(paid_at), INTERVAL '15' MINUTE, INTERVAL '1' DAY)
GROUP BY window_start, window_end;

-- 4. A large payment needs its one-time password within ten minutes. One that gets none is shown once those are over.
SELECT p.id, p.account, p.euros, p.paid_at, TIMESTAMPDIFF(SECOND, p.paid_at, o.entered_at) AS seconds_to_confirm
FROM in_euros AS p
LEFT JOIN passwords AS o ON o.payment = p.id AND o.entered_at BETWEEN p.paid_at AND p.paid_at + INTERVAL '10' MINUTE
WHERE p.euros >= 300
ORDER BY p.id;

-- 5. Three or more rising amounts within half an hour, and then one of less than a tenth of the highest.
SELECT * FROM in_euros MATCH_RECOGNIZE (
  PARTITION BY account
  ORDER BY paid_at
  MEASURES FIRST(rise.paid_at) AS began, COUNT(rise.id) AS rises, LAST(rise.euros) AS peak, fall.euros AS landed
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (rise{3,} fall) WITHIN INTERVAL '30' MINUTE
  DEFINE
    rise AS rise.euros > COALESCE(LAST(rise.euros, 1), 0),
    fall AS fall.euros * 10 < LAST(rise.euros)
);
