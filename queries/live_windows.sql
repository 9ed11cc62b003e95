-- A live window demo that needs no data. Press c for the changelog, and q to leave.

-- Forty orders a second. Each was placed up to three seconds ago, so they arrive out of order.
-- The watermark allows for only two of those seconds: watch the status line count the late rows.
CREATE TABLE orders (
  shop_id INT,
  price DECIMAL(5, 2),
  shop AS CASE shop_id WHEN 1 THEN 'Seoul' WHEN 2 THEN 'Hà Nội' ELSE 'Lisboa' END,
  ts TIMESTAMP_LTZ(3),
  WATERMARK FOR ts AS ts - INTERVAL '2' SECOND
) WITH (
  'connector' = 'datagen',
  'rows-per-second' = '40',
  'fields.shop_id.min' = '1', 'fields.shop_id.max' = '3',
  'fields.price.min' = '2', 'fields.price.max' = '60',
  'fields.ts.max-past' = '3 s'
);

-- A window's rows appear once, when the watermark passes its end.
SELECT window_start, shop, COUNT(*) AS orders, SUM(price) AS revenue
FROM TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '2' SECOND)
GROUP BY window_start, window_end, shop;
