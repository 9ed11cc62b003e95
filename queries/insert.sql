-- INSERT INTO runs a query into a table. The print connector shows each change as Flink's does.

CREATE TABLE numbers (n INT) WITH (
  'connector' = 'datagen',
  'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '5'
);

CREATE TABLE console (parity STRING, total INT) WITH ('connector' = 'print');

INSERT INTO console
SELECT IF(MOD(n, 2) = 0, 'even', 'odd'), SUM(n) FROM numbers GROUP BY 1;
