-- Further queries over the benchmark's tables, for `bench.py --queries`. The layout is that of bench.sql.

-- name string_key
SELECT link, COUNT(*) AS n, MAX(cents) AS high FROM bids GROUP BY link

-- name two_keys
SELECT channel, MOD(buyer, 100) AS bucket, COUNT(*) AS n, MIN(note) AS first_note FROM bids
GROUP BY channel, MOD(buyer, 100)

-- name strings
SELECT lot, CONCAT(UPPER(channel), '-', SUBSTRING(note FROM 2 FOR 6)) AS tag, CHAR_LENGTH(link) AS width,
       REPLACE(link, 'https', 'http') AS plain, TRIM(note) AS trimmed
FROM bids WHERE link LIKE '%ref=1%' OR POSITION('ab' IN note) > 0
-- batch
SELECT lot, CONCAT(UPPER(channel), '-', SUBSTRING(note FROM 2 FOR 6)), LENGTH(link), REPLACE(link, 'https', 'http'),
       TRIM(note)
FROM bids WHERE link LIKE '%ref=1%' OR POSITION('ab' IN note) > 0

-- name decimals
SELECT channel, SUM(CAST(cents AS DECIMAL(12, 2)) * 1.19) AS gross, AVG(CAST(cents AS DECIMAL(12, 2)) / 7) AS share,
       MAX(ROUND(cents * 0.0137, 2)) AS fee
FROM bids GROUP BY channel

-- name left_join
SELECT b.lot, b.cents, m.name, m.town FROM bids AS b LEFT JOIN members AS m ON b.buyer = m.id AND m.region = 'R3'

-- name full_join
SELECT l.id, l.title, b.n FROM lots AS l FULL JOIN (SELECT lot, COUNT(*) AS n FROM bids GROUP BY lot) AS b ON l.id = b.lot

-- name anti_join
SELECT id, title FROM lots AS l WHERE NOT EXISTS (SELECT 1 FROM bids AS b WHERE b.lot = l.id AND b.cents > 1000000)

-- name semi_join
SELECT lot, cents FROM bids WHERE buyer IN (SELECT id FROM members WHERE region = 'R1')

-- name three_way
SELECT m.region, l.kind, COUNT(*) AS n, SUM(b.cents) AS total
FROM bids AS b JOIN lots AS l ON b.lot = l.id JOIN members AS m ON l.owner = m.id GROUP BY m.region, l.kind

-- name histogram
SELECT n, COUNT(*) AS buyers, MAX(total) AS most FROM (
  SELECT buyer, COUNT(*) AS n, SUM(cents) AS total FROM bids GROUP BY buyer
) GROUP BY n

-- name long_hop
SELECT window_start, window_end, channel, COUNT(*) AS n, MAX(cents) AS high
FROM TABLE(HOP(TABLE bids, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '5' MINUTE))
GROUP BY window_start, window_end, channel
-- batch
SELECT pane + step * INTERVAL 1 SECOND, channel, SUM(n), MAX(high)
FROM (SELECT time_bucket(INTERVAL 1 SECOND, ts) AS pane, channel, COUNT(*) AS n, MAX(cents) AS high FROM bids GROUP BY ALL),
     range(1, 301) r(step)
GROUP BY 1, 2

-- name rollup
SELECT channel, MOD(lot, 10) AS shelf, COUNT(*) AS n, SUM(cents) AS total FROM bids GROUP BY ROLLUP (channel, MOD(lot, 10))

-- name sliding_max
SELECT channel, ts, MAX(cents) OVER (PARTITION BY channel ORDER BY ts ROWS BETWEEN 1000 PRECEDING AND CURRENT ROW) AS high
FROM bids

-- name lag
SELECT buyer, cents - LAG(cents) OVER (PARTITION BY buyer ORDER BY ts) AS step FROM bids

-- name totals
SELECT COUNT(*) AS n, SUM(cents) AS total, COUNT(DISTINCT buyer) AS buyers FROM bids

-- name distinct_rows
SELECT DISTINCT buyer, channel FROM bids

-- name first_row
SELECT lot, buyer, cents FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY buyer ORDER BY ts) AS place FROM bids
) WHERE place = 1

-- name top_groups
SELECT buyer, total FROM (SELECT buyer, SUM(cents) AS total FROM bids GROUP BY buyer) ORDER BY total DESC, buyer LIMIT 10

-- name window_distinct
SELECT window_start, window_end, COUNT(DISTINCT buyer) AS buyers
FROM TABLE(TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) GROUP BY window_start, window_end
-- batch
SELECT time_bucket(INTERVAL 1 MINUTE, ts), COUNT(DISTINCT buyer) FROM bids GROUP BY ALL

-- name distinct_strings
SELECT MOD(lot, 100) AS shelf, COUNT(DISTINCT channel) AS channels, COUNT(DISTINCT SUBSTRING(note, 1, 4)) AS tags
FROM bids GROUP BY MOD(lot, 100)

-- name string_join
SELECT b.lot, f.share FROM bids AS b JOIN (SELECT channel, MAX(share) AS share FROM fees GROUP BY channel) AS f
ON b.channel = f.channel

-- name right_join
SELECT l.id, l.title, b.cents FROM lots AS l LEFT JOIN bids AS b ON b.lot = l.id AND b.cents > 100000

-- name not_in
SELECT id, name FROM members WHERE id NOT IN (SELECT buyer FROM bids WHERE cents > 5000000)

-- name rank_ties
SELECT lot, cents FROM (SELECT *, RANK() OVER (PARTITION BY lot ORDER BY cents DESC) AS place FROM bids) WHERE place <= 3

-- name top_rows
SELECT lot, cents, link FROM bids ORDER BY cents DESC LIMIT 1000

-- name wide_hop
SELECT window_end, buyer, SUM(cents) AS total
FROM TABLE(HOP(TABLE bids, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '2' MINUTE))
GROUP BY window_start, window_end, buyer
-- batch
SELECT pane + step * INTERVAL 2 SECOND, buyer, SUM(total)
FROM (SELECT time_bucket(INTERVAL 2 SECOND, ts) AS pane, buyer, SUM(cents) AS total FROM bids GROUP BY ALL), range(1, 61) r(step)
GROUP BY 1, 2

-- name extremes_of_sums
SELECT channel, MAX(total) AS most, MIN(total) AS least, COUNT(*) AS buyers FROM (
  SELECT channel, buyer, SUM(cents) AS total FROM bids GROUP BY channel, buyer
) GROUP BY channel

-- name text_keys
SELECT LOWER(channel) AS way, SUBSTRING(link, 22, 5) AS section, COUNT(*) AS n, AVG(CHAR_LENGTH(note)) AS width
FROM bids GROUP BY LOWER(channel), SUBSTRING(link, 22, 5)

-- name rewriting
SELECT REGEXP_REPLACE(link, '[0-9]+', '#') AS shape, LPAD(CAST(lot AS STRING), 8, '0') || ':' || REVERSE(channel) AS tag
FROM bids
-- batch
SELECT REGEXP_REPLACE(link, '[0-9]+', '#', 'g'), LPAD(CAST(lot AS STRING), 8, '0') || ':' || REVERSE(channel) FROM bids

-- name cube
SELECT channel, MOD(lot, 7) AS shelf, MOD(buyer, 5) AS tier, SUM(cents) AS total FROM bids
GROUP BY CUBE (channel, MOD(lot, 7), MOD(buyer, 5))

-- name spread
SELECT buyer, STDDEV_POP(CAST(cents AS DOUBLE)) AS spread, AVG(CAST(cents AS DOUBLE)) AS mean FROM bids GROUP BY buyer
