-- A table that changes in place. Press c to see each update as a -U and a +U, and q to leave.

CREATE TABLE rolls (die INT) WITH (
  'connector' = 'datagen',
  'rows-per-second' = '5',
  'fields.die.min' = '1', 'fields.die.max' = '6'
);

SELECT die, COUNT(*) AS times, REPEAT('█', COUNT(*)) AS so_far
FROM rolls
GROUP BY die;
