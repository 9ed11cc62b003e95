//! What Flink cannot answer for us about the catalog, settings, partitions and changelog files.

use std::fs;
use std::io::Write;
use std::time::{Duration, UNIX_EPOCH};

use crate::sandbox::{Ran, Sandbox, WEIR, eventually, sorted, table};

crate::trials![
    secrets_are_masked_wherever_they_are_listed,
    show_create_gives_a_statement_that_makes_the_same_object,
    a_view_cannot_be_made_to_read_itself,
    a_refused_alter_changes_nothing,
    functions_are_kept_listed_and_dropped,
    settings_are_accepted_or_refused_and_never_ignored,
    a_partition_value_stays_inside_the_table,
    a_failed_partitioned_insert_leaves_the_table_as_it_was,
    many_partitions_need_few_descriptors,
    an_endless_insert_adds_to_its_partitions_as_rows_come,
    metadata_tells_where_and_when_a_file_is,
    a_header_that_lacks_a_column_says_which,
    a_directory_of_changes_is_read_in_name_order,
    a_missing_old_row_needs_a_primary_key,
    debezium_counts_take_their_unit_from_the_column,
];

const PARTITIONED: &str = "CREATE TABLE t (id INT, _key STRING) PARTITIONED BY (_key) \
     WITH ('connector' = 'filesystem', 'path' = 'lake/out', 'format' = 'csv');\n";

/// Everything in the sandbox, hidden or not.
fn entries(sandbox: &Sandbox) -> Vec<String> {
    let (mut found, mut unvisited) = (Vec::new(), vec![sandbox.path().to_owned()]);
    while let Some(path) = unvisited.pop() {
        unvisited.extend(fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
        found.push(path.strip_prefix(sandbox.path()).unwrap().to_string_lossy().into_owned());
    }
    found.sort_unstable();
    found
}

fn changes(sandbox: &Sandbox, statements: &str) -> Ran {
    sandbox.pipe(&["-o", "tsv", "--changelog", "-D", "weir.source.chunk-bytes=7"], statements)
}

fn secrets_are_masked_wherever_they_are_listed() {
    let ran = Sandbox::new().sql(
        "CREATE TABLE t (a INT) WITH ('password' = 'hunter2', 'url' = 'db://ann:hunter2@host');
         CREATE DATABASE d WITH ('api-key' = 'hunter2''s');
         SET 'metrics.reporter.influx.password' = 'hunter2';
         SHOW CREATE TABLE t; DESCRIBE DATABASE EXTENDED d; SET;",
    );
    assert_eq!(ran.lines().iter().filter(|line| line.contains("*******")).count(), 3, "{ran:?}");
    assert!(!ran.stdout.contains("hunter2"), "{ran:?}");
}

fn show_create_gives_a_statement_that_makes_the_same_object() {
    let table = "CREATE TABLE `a``b` (`x y` INT COMMENT 'it''s', t TIMESTAMP_LTZ(3), r ROW<s STRING>, n AS 1 - -`x y`, \
         f STRING METADATA FROM 'file.name', WATERMARK FOR t AS t, PRIMARY KEY (`x y`)) PARTITIONED BY (t)";
    for (create, kind) in [(table, "TABLE"), ("CREATE VIEW `a``b` (n) COMMENT 'one' AS (SELECT 1 + 2)", "VIEW")] {
        let shown = |create: &str| {
            Sandbox::new().sql(&format!("{create}; SHOW CREATE {kind} `a``b`")).lines()[1].replace("\\n", "\n")
        };
        let first = shown(create);
        assert_eq!(shown(&first), first);
    }
}

fn a_view_cannot_be_made_to_read_itself() {
    let script = "CREATE VIEW v AS SELECT 1 AS a; CREATE VIEW w AS SELECT * FROM v; ALTER VIEW v AS SELECT * FROM w";
    Sandbox::new().sql(script).fails_with(&["refers to itself"]);
}

fn a_refused_alter_changes_nothing() {
    let mut session = weir::Session::default();
    let mut run = |statement: &str| session.execute(weir::Source::new(statement)).map(drop);
    run("CREATE TABLE t (a INT, b AS a + 1)").unwrap();
    assert!(run("ALTER TABLE t ADD (c INT, d AS nothing)").is_err());
    assert!(run("ALTER TABLE t DROP a").unwrap_err().message.contains("computed column `b`"));
    run("ALTER TABLE t ADD c AS a").unwrap();
}

fn functions_are_kept_listed_and_dropped() {
    let create = "CREATE FUNCTION Twice(x INT) RETURNS INT RETURN x*2;
        CREATE TEMPORARY SYSTEM FUNCTION answer() RETURNS INT RETURN 42;";
    let run = |rest: &str| Sandbox::new().sql(&format!("{create} {rest}"));
    assert_eq!(run("SHOW USER FUNCTIONS").lines(), ["function name", "answer", "twice"]);
    assert_eq!(run("CREATE DATABASE d; USE d; SHOW USER FUNCTIONS").lines(), ["function name", "answer"]);
    assert_eq!(run("DROP FUNCTION TWICE; SHOW FUNCTIONS ILIKE 'twice'").lines(), ["function name"]);
    assert!(run("DESCRIBE FUNCTION twice").lines().contains(&"body\t`x` * 2"));
    run("CREATE FUNCTION twice() RETURNS INT RETURN 2").fails_with(&["already exists"]);
    run("CREATE FUNCTION upper() RETURNS INT RETURN 2").fails_with(&["built-in"]);
    run("CREATE FUNCTION f(x INT) RETURNS INT RETURN y").fails_with(&["column `y` does not exist"]);
    run("CREATE FUNCTION f AS 'com.example.F'").fails_with(&["Java", "write it in SQL"]);
}

fn settings_are_accepted_or_refused_and_never_ignored() {
    let set = |key: &str, value: &str| Sandbox::new().sql(&format!("SET '{key}' = '{value}'; SET"));
    assert!(set("taskmanager.memory.process.size", "2g").lines().contains(&"taskmanager.memory.process.size\t2g"));
    set("execution.checkpointing.interval", "10 s").fails_with(&["no checkpoints"]);
    set("table.exec.legacy-cast-behaviour", "ENABLED").fails_with(&["'DISABLED'"]);
    set("table.exec.state.tll", "1 h").fails_with(&["did you mean `table.exec.state.ttl`"]);
    set("taskmanger.memory.process.size", "2g").fails_with(&["did you mean `taskmanager.memory.process.size`"]);
}

fn a_partition_value_stays_inside_the_table() {
    let sandbox = Sandbox::new();
    let rows = "(1, '../../up'), (2, '..'), (3, '/etc'), (4, '50%2F'), (5, '\té')";
    let ran = sandbox.sql(&format!("{PARTITIONED} INSERT INTO t VALUES {rows}; SELECT * FROM t"));
    assert_eq!(sorted(&ran.lines()[1..]), ["1\t../../up", "2\t..", "3\t/etc", "4\t50%2F", "5\t\\té"]);
    let names = ["_key=%09é", "_key=%2Fetc", "_key=..", "_key=..%2F..%2Fup", "_key=50%252F"];
    assert_eq!(sandbox.sql(&format!("{PARTITIONED} SHOW PARTITIONS t")).lines()[1..], names);
    assert!(entries(&sandbox)[3..].iter().all(|entry| entry.starts_with("lake/out/_key=")));
}

fn a_failed_partitioned_insert_leaves_the_table_as_it_was() {
    let sandbox = Sandbox::new();
    let fail = || {
        let before = entries(&sandbox);
        // One fails while it runs, and one when its last directory cannot be made.
        for rows in
            ["SELECT 1 / n, 'a' FROM (VALUES (1), (0)) AS v (n)", "VALUES (2, 'a'), (3, 'b'), (4, REPEAT('x', 300))"]
        {
            sandbox.sql(&format!("{PARTITIONED} INSERT OVERWRITE t {rows}")).fails_with(&[]);
            assert_eq!(entries(&sandbox), before);
        }
    };
    fail();
    sandbox.sql(&format!("{PARTITIONED} INSERT INTO t VALUES (1, 'a')")).lines();
    fail();
}

fn many_partitions_need_few_descriptors() {
    let sandbox = Sandbox::new();
    sandbox.write("ids.csv", (0..500).map(|id| format!("{id}\n")).collect::<String>());
    let script = format!(
        "{PARTITIONED} CREATE TABLE ids (id INT) WITH ('connector' = 'filesystem', 'path' = 'ids.csv');
         INSERT INTO t SELECT id, CAST(id AS STRING) FROM ids; SELECT COUNT(DISTINCT _key) AS n FROM t"
    );
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", r#"ulimit -n 40 && exec "$0" -o tsv -D parallelism.default=2 -c "$1""#, WEIR, &script]);
    let output = shell.current_dir(sandbox.path()).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "n\n500\n", "{output:?}");
}

fn an_endless_insert_adds_to_its_partitions_as_rows_come() {
    let sandbox = Sandbox::new();
    let input =
        "CREATE TABLE input (id INT, k STRING) WITH ('connector' = 'filesystem', 'path' = '-', 'format' = 'csv');";
    let script = format!("SET 'table.dml-sync' = 'true'; {PARTITIONED} {input} INSERT INTO t SELECT * FROM input");
    let mut child = sandbox.command(&["-c", &script]).spawn().unwrap();
    child.stdin.as_ref().unwrap().write_all(b"1,a\n2,b\n").unwrap();
    let count = || sandbox.sql(&format!("{PARTITIONED} SELECT COUNT(*) FROM t")).lines()[1].to_owned();
    let seen = eventually(|| (count() == "2").then_some(()));
    child.stdin.take().unwrap().write_all(b"3,a\n").unwrap();
    Ran::of(child).lines();
    assert_eq!((seen, count().as_str()), (Some(()), "3"));
}

fn metadata_tells_where_and_when_a_file_is() {
    let sandbox = Sandbox::new();
    let path = sandbox.write("t.csv", "1\n").canonicalize().unwrap();
    fs::File::open(&path).unwrap().set_modified(UNIX_EPOCH + Duration::from_millis(1500)).unwrap();
    let columns = "p STRING METADATA FROM 'file.path', id INT, m TIMESTAMP(3) METADATA FROM 'file.modification-time'";
    let ran = sandbox.sql(&(table(columns, "t.csv", "") + "SELECT * FROM t"));
    assert_eq!(ran.lines()[1], format!("{}\t1\t1970-01-01 00:00:01.500", path.display()));
}

fn a_header_that_lacks_a_column_says_which() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "id;item;quantity\n1;tea;5\n");
    let query = table("id INT, item STRING, qty INT", "t.csv", "") + "SELECT * FROM t";
    sandbox.sql(&query).fails_with(&["t.csv:1", "lacks `qty`", "'quantity'"]);
}

fn a_directory_of_changes_is_read_in_name_order() {
    let sandbox = Sandbox::new();
    sandbox.write("log/1.json", "{\"op\":\"c\",\"after\":{\"id\":1}}\n".repeat(3));
    sandbox.write("log/2.json", "");
    sandbox.write("log/3.json", "{\n  \"op\": \"d\",\n  \"before\": {\"id\": 1}\n}\nnull\n");
    let ran = changes(&sandbox, &(table("id INT", "log", "'format' = 'debezium-json'") + "SELECT * FROM t"));
    assert_eq!(ran.lines(), ["op\tid", "+I\t1", "+I\t1", "+I\t1", "-D\t1"]);
}

fn a_missing_old_row_needs_a_primary_key() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "log.json",
        "{\"op\":\"c\",\"after\":{\"id\":1,\"n\":2}}\n{\"op\":\"u\",\"after\":{\"id\":1,\"n\":3}}\n",
    );
    let run =
        |columns| changes(&sandbox, &(table(columns, "log.json", "'format' = 'debezium-json'") + "SELECT * FROM t"));
    run("id INT, n INT").fails_with(&["log.json:2", "PRIMARY KEY", "REPLICA IDENTITY FULL"]);
    assert_eq!(run("id INT PRIMARY KEY, n INT").lines().last(), Some(&"+U\t1\t3"));
}

fn debezium_counts_take_their_unit_from_the_column() {
    let sandbox = Sandbox::new();
    let row = r#"{"a":1500,"b":1500,"d":1,"t":3600000,"x":"1234","y":{"scale":1,"value":"BNI="}}"#;
    sandbox.write("log.json", format!(r#"{{"op":"r","after":{row}}}"#));
    let columns = "a TIMESTAMP(3), b TIMESTAMP(6), d DATE, t TIME, x DECIMAL(6, 1), y DOUBLE";
    let ran = changes(&sandbox, &(table(columns, "log.json", "'format' = 'debezium-json'") + "SELECT * FROM t"));
    assert_eq!(
        ran.lines()[1],
        "+I\t1970-01-01 00:00:01.500\t1970-01-01 00:00:00.001500\t1970-01-02\t01:00:00\t1234.0\t123.4"
    );
}
