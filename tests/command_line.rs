//! Scripts, output formats, exit statuses, and what goes to which stream.

use std::io::{BufRead, BufReader, Write};

use crate::sandbox::{Ran, Sandbox, eventually, interrupt};

crate::trials![
    a_script_runs_from_a_file_a_flag_or_a_pipe,
    a_script_may_have_a_byte_order_mark,
    init_scripts_and_definitions_run_first,
    a_script_stops_at_its_first_error,
    bad_usage_has_status_2,
    each_output_format_keeps_awkward_values,
    an_updating_result_is_final_if_bounded_and_a_changelog_if_not,
    piped_statements_run_as_they_arrive,
    a_table_can_read_standard_input_live,
    ctrl_c_has_status_130_and_keeps_what_was_written,
    a_script_fails_with_its_background_job,
    jobs_are_listed_and_stopped,
];

const AWKWARD: &str =
    "SELECT * FROM (VALUES (1, 'a,\"b\"|c'), (20, U&'x\\0009y\\000A\\001B[2J'), (3, ''), (NULL, '서울')) AS t (n, s)";
const ENDLESS: &str =
    "CREATE TABLE t (n INT) WITH ('connector' = 'datagen', 'fields.n.min' = '7', 'fields.n.max' = '7');";

fn a_script_runs_from_a_file_a_flag_or_a_pipe() {
    let (sandbox, script) = (Sandbox::new(), "CREATE VIEW v AS SELECT 6 * 7 AS n;\nSELECT n FROM v");
    sandbox.write("a.sql", script);
    let runs = [
        sandbox.run(&["-o", "csv", "a.sql"]),
        sandbox.run(&["-o", "csv", "-f", "a.sql"]),
        sandbox.run(&["-o", "csv", "-c", script]),
    ];
    for ran in runs.iter().chain([&sandbox.pipe(&["-o", "csv"], script)]) {
        assert_eq!((ran.lines(), ran.stderr.as_str()), (vec!["n", "42"], ""));
    }
}

fn a_script_may_have_a_byte_order_mark() {
    let (sandbox, script) = (Sandbox::new(), "\u{feff}-- note\r\nSELECT 'é'\r\n  AS s;\r\n");
    let utf16: Vec<u8> = script.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [script.as_bytes(), &utf16] {
        assert_eq!(sandbox.pipe(&["-o", "tsv"], bytes).lines(), ["s", "é"]);
    }
    sandbox.pipe(&[], b"SELECT 1;\nSELECT '\xe9';").fails_with(&["not valid UTF-8", "<stdin>:2"]);
}

fn init_scripts_and_definitions_run_first() {
    let sandbox = Sandbox::new();
    sandbox.write("init.sql", "CREATE VIEW v AS SELECT TO_TIMESTAMP_LTZ(0, 0) AS t;");
    let ran = sandbox.run(&[
        "-o",
        "tsv",
        "-i",
        "init.sql",
        "-D",
        "table.local-time-zone=Asia/Seoul",
        "-c",
        "SELECT * FROM v",
    ]);
    assert_eq!(ran.lines(), ["t", "1970-01-01 09:00:00.000"]);
}

fn a_script_stops_at_its_first_error() {
    let ran = Sandbox::new().sql("SELECT 1 AS a;\nSELECT nope;\nSELECT 3 AS c;");
    ran.fails_with(&["<stdin>:2:8"]);
    assert_eq!(ran.stdout, "a\n1\n");
    assert!(!ran.stderr.contains('\u{1b}'));
    Sandbox::new().run(&["absent.sql"]).fails_with(&["cannot read absent.sql"]);
}

fn bad_usage_has_status_2() {
    for args in [&["--output", "xml"][..], &["-c", "SELECT 1", "-f", "a.sql"], &["-D", "novalue"], &["-D", "no.such=1"]]
    {
        let ran = Sandbox::new().run(args);
        assert_eq!((ran.status, ran.stdout.as_str()), (Some(2), ""), "{args:?}");
    }
}

fn each_output_format_keeps_awkward_values() {
    let output = |format| Sandbox::new().run(&["--output", format, "-c", AWKWARD]).stdout;
    assert_eq!(output("tsv"), "n\ts\n1\ta,\"b\"|c\n20\tx\\ty\\n\u{1b}[2J\n3\t\n\\N\t서울\n");
    assert_eq!(output("csv"), "n,s\n1,\"a,\"\"b\"\"|c\"\n20,\"x\ty\n\u{1b}[2J\"\n3,\"\"\n,서울\n");
    let json = [
        r#"{"n":1,"s":"a,\"b\"|c"}"#,
        r#"{"n":20,"s":"x\ty\n\u001B[2J"}"#,
        r#"{"n":3,"s":""}"#,
        r#"{"n":null,"s":"서울"}"#,
    ];
    assert_eq!(output("json").lines().collect::<Vec<_>>(), json);
    assert!(output("markdown").starts_with("| n | s |\n| --: | --- |\n| 1 | a,\"b\"\\|c |\n"));
    let table = r#"┌──────┬─────────────────┐
│    n │ s               │
├──────┼─────────────────┤
│    1 │ a,"b"|c         │
│   20 │ x\ty\n\u{1b}[2J │
│    3 │                 │
│ NULL │ 서울            │
└──────┴─────────────────┘
"#;
    assert_eq!(output("table"), table);
}

fn an_updating_result_is_final_if_bounded_and_a_changelog_if_not() {
    let (sandbox, query) = (Sandbox::new(), "SELECT COUNT(*) AS n FROM (VALUES (1), (2))");
    assert_eq!(sandbox.sql(query).lines(), ["n", "2"]);
    let changes = ["op\tn", "+I\t1", "-U\t1", "+U\t2"];
    assert_eq!(sandbox.pipe(&["-o", "tsv", "--changelog"], query).lines(), changes);
    assert_eq!(sandbox.sql(&format!("SET 'sql-client.execution.result-mode' = 'tableau'; {query}")).lines(), changes);

    let mut child =
        sandbox.command(&["-o", "tsv", "-c", &format!("{ENDLESS} SELECT COUNT(*) AS n FROM t")]).spawn().unwrap();
    let lines: Vec<String> = BufReader::new(child.stdout.take().unwrap()).lines().take(4).map(Result::unwrap).collect();
    assert_eq!(lines, changes);
    // The reader has gone away, as `head` does, and that is no error.
    let ran = Ran::of(child);
    assert_eq!((ran.status, ran.stderr.as_str()), (Some(0), ""));
}

/// Writes each text and reads the lines that it should bring, before writing the next.
fn converse(args: &[&str], exchanges: &[(&str, &[&str])]) -> Ran {
    let sandbox = Sandbox::new();
    let mut child = sandbox.command(args).spawn().unwrap();
    let mut output = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    for (text, expected) in exchanges {
        child.stdin.as_ref().unwrap().write_all(text.as_bytes()).unwrap();
        assert_eq!(output.by_ref().take(expected.len()).map(Result::unwrap).collect::<Vec<_>>(), *expected);
    }
    Ran::of(child)
}

fn piped_statements_run_as_they_arrive() {
    let ran =
        converse(&["-o", "tsv"], &[("SELECT 1 AS a;", &["a", "1"]), ("SELECT\n", &[]), ("2 AS b;\n", &["b", "2"])]);
    assert_eq!(ran.status, Some(0));
}

fn a_table_can_read_standard_input_live() {
    let table = "CREATE TABLE t (k STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH ('connector' = 'filesystem', 'path' = '-', 'format' = 'csv');";
    let script = format!(
        "{table} SELECT k, COUNT(*) AS n FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end, k"
    );
    let exchanges: [(&str, &[&str]); 2] =
        [("ts,k\n2026-01-01 00:00:01,a\n2026-01-01 00:00:02,a\n2026-01-01 00:0", &["k\tn"]), ("1:00,b\n", &["a\t2"])];
    assert_eq!(converse(&["-o", "tsv", "-c", &script], &exchanges).lines(), ["b\t1"]);
    Sandbox::new().sql(&script).fails_with(&["the statements come from standard input"]);
    let twice = format!("{table} SELECT a.k FROM t AS a JOIN t AS b ON a.ts = b.ts");
    let exchanges: [(&str, &[&str]); 1] = [("ts,k\n2026-01-01 00:00:01,a\n", &["k", "a"])];
    assert!(converse(&["-o", "tsv", "-c", &twice], &exchanges).lines().is_empty());
    Sandbox::new()
        .run(&["-c", &format!("{table} CREATE TABLE u (k STRING) WITH ('connector' = 'filesystem', 'path' = '-', 'format' = 'csv'); SELECT k FROM t UNION ALL SELECT k FROM u")])
        .fails_with(&["already being read"]);
}

fn ctrl_c_has_status_130_and_keeps_what_was_written() {
    let sandbox = Sandbox::new();
    let script =
        format!("{ENDLESS} CREATE TABLE o WITH ('connector' = 'filesystem', 'path' = 'o.csv') AS SELECT * FROM t");
    let child = sandbox.command(&["-c", &script]).spawn().unwrap();
    eventually(|| sandbox.read("o.csv").starts_with("n\n7\n").then_some(())).unwrap();
    interrupt(child.id());
    assert_eq!(Ran::of(child).status, Some(130));
    assert!(sandbox.read("o.csv").ends_with("7\n"));
}

fn a_script_fails_with_its_background_job() {
    let script = format!("{ENDLESS} CREATE TABLE o WITH ('connector' = 'blackhole') AS SELECT 1 / (n - 7) AS x FROM t");
    Sandbox::new().sql(&script).fails_with(&["Job 1", "division by zero"]);
}

fn jobs_are_listed_and_stopped() {
    let script = "CREATE TABLE o (n INT) WITH ('connector' = 'blackhole'); INSERT INTO o SELECT * FROM t; SHOW JOBS; STOP JOB '1'; SHOW JOBS";
    let ran = Sandbox::new().sql(&format!("{ENDLESS} {script}"));
    let lines = ran.lines();
    assert!(
        lines[1].starts_with("1\tinsert-into_o\tRUNNING\t") && lines[3].starts_with("1\tinsert-into_o\tCANCELED\t"),
        "{lines:?}"
    );
}
