-- A Debezium log is a table that changes. With a primary key, an event need not carry the whole old row.

CREATE TABLE accounts (account STRING PRIMARY KEY NOT ENFORCED, plan STRING)
WITH ('connector' = 'filesystem', 'path' = 'testdata/accounts.debezium.json', 'format' = 'debezium-json');

-- The table as it is after the last event.
SELECT * FROM accounts;

-- Its history, as plain rows.
SELECT * FROM TO_CHANGELOG(input => TABLE accounts);

-- Which kinds of change each step of a query can emit.
EXPLAIN SELECT plan, COUNT(*) AS accounts FROM accounts GROUP BY plan;
