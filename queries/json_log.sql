-- JSON lines with a nested object, a computed column and a view.
-- A file needs no WATERMARK: without one, its windows close when it ends, and no row is late.

SET 'table.local-time-zone' = 'Asia/Seoul';

CREATE TABLE requests (
  `at` TIMESTAMP_LTZ(3),
  request ROW<method STRING, path STRING>,
  status INT,
  ms INT,
  failed AS status >= 500
) WITH ('connector' = 'filesystem', 'path' = 'testdata/requests.jsonl', 'format' = 'json');

CREATE VIEW pages AS
SELECT `at`, request.path, failed, ms FROM requests WHERE request.path <> '/';

SELECT window_start, COUNT(*) AS hits, COUNT(*) FILTER (WHERE failed) AS failures, MAX(ms) AS slowest
FROM TUMBLE(TABLE pages, DESCRIPTOR(`at`), INTERVAL '1' MINUTE)
GROUP BY window_start, window_end;
