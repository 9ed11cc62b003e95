//! What the recorded cases cannot show: plans, statement sets, expiry, and state that time frees.

use std::io::{BufRead, BufReader, Write};
use std::time::Duration;

use crate::sandbox::{Ran, Sandbox, sorted, table};

const STDIN: &str =
    "CREATE TABLE t (k STRING, v INT) WITH ('connector' = 'filesystem', 'path' = '-', 'format' = 'csv');";
const ENDLESS: &str =
    "CREATE TABLE t (k INT, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH ('connector' = 'datagen');";

fn sink(name: &str, columns: &str) -> String {
    format!(
        "CREATE TABLE {name} ({columns}) WITH ('connector' = 'filesystem', 'path' = '{name}.csv', 'format' = 'csv');"
    )
}

fn explain_gives_each_node_its_changelog_mode() {
    let query =
        "EXPLAIN SELECT n, COUNT(*) AS c FROM (SELECT k, COUNT(*) AS n FROM t WHERE v > 1 GROUP BY k) GROUP BY n";
    let ran = Sandbox::new().sql(&format!("{ENDLESS}{query}"));
    let modes: Vec<(&str, &str)> = ran
        .lines()
        .iter()
        .filter_map(|line| line.trim_start().split_once(' '))
        .map(|(mode, node)| (node.trim(), mode))
        .collect();
    for expected in [
        ("Aggregate to COUNT(*) by n", "I,UB,UA,D"),
        ("Aggregate to COUNT(*) by k", "I,UB,UA"),
        ("Filter (v > 1)", "I"),
    ] {
        assert!(modes.contains(&expected), "no {expected:?} in {modes:?}");
    }
}

fn a_statement_set_reads_its_source_once() {
    let inserts = "INSERT INTO big SELECT k FROM t WHERE v > 1; -- END;
        INSERT INTO signs SELECT DISTINCT k, CASE WHEN v > 0 THEN 1 END FROM t;";
    for (begin, end) in [("EXECUTE STATEMENT SET BEGIN", "END;"), ("begin statement set;", "end")] {
        let (sandbox, sinks) = (Sandbox::new(), sink("big", "k STRING") + &sink("signs", "k STRING, sign INT"));
        let ran = sandbox.pipe(&["-c", &format!("{STDIN}{sinks} {begin} {inserts} {end}")], "a,1\nb,2\na,3\n");
        assert!(ran.lines().is_empty());
        assert_eq!(sandbox.read("big.csv"), "k\nb\na\n");
        assert_eq!(sorted(&sandbox.read("signs.csv").lines().collect::<Vec<_>>()), ["a,1", "b,1", "k,sign"]);
    }
}

fn a_statement_set_that_fails_writes_nothing() {
    let (sandbox, sinks) = (Sandbox::new(), sink("a", "n INT") + &sink("b", "n INT"));
    let set = |second| format!("{sinks} EXECUTE STATEMENT SET BEGIN INSERT INTO a VALUES (1); {second}; END;");
    sandbox.sql(&set("INSERT INTO b SELECT CAST(s AS INT) FROM (VALUES ('x')) AS v (s)")).fails_with(&["cannot cast"]);
    sandbox.sql(&set("INSERT OVERWRITE a VALUES (2)")).fails_with(&["also written by another INSERT"]);
    sandbox.sql(&set("SELECT 1")).fails_with(&["expected INSERT"]);
    assert_eq!(sandbox.path().read_dir().unwrap().count(), 0);
}

fn an_insert_takes_an_options_hint() {
    let sandbox = Sandbox::new();
    sandbox.sql(&format!("{} INSERT INTO a /*+ OPTIONS('path' = 'b.csv') */ VALUES (1)", sink("a", "n INT"))).lines();
    assert_eq!((&*sandbox.read("a.csv"), &*sandbox.read("b.csv")), ("", "n\n1\n"));
}

fn rows_dropped_for_a_null_are_counted() {
    let (sandbox, table) = (Sandbox::new(), sink("a", "n INT NOT NULL"));
    let ran = sandbox
        .sql(&format!("SET 'table.exec.sink.not-null-enforcer' = 'DROP'; {table} INSERT INTO a VALUES (1), (NULL)"));
    assert!(ran.stderr.contains("dropped 1 row with NULL"), "{ran:?}");
    assert_eq!(sandbox.read("a.csv"), "n\n1\n");
}

fn an_updating_operator_is_named_before_an_append_only_sink() {
    let queries = [
        ("SELECT a.k FROM t AS a LEFT JOIN t AS b ON a.k = b.v", "this join or subquery updates"),
        ("SELECT k FROM t QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY v) = 1", "this ranking updates"),
        ("SELECT k FROM t ORDER BY v LIMIT 3", "this ORDER BY with LIMIT updates"),
        ("SELECT k FROM t ORDER BY v", "sorted only in the live table"),
    ];
    for (query, message) in queries {
        let sandbox = Sandbox::new();
        sandbox.sql(&format!("{ENDLESS}{} INSERT INTO o {query}", sink("o", "k INT"))).fails_with(&[message]);
        assert_eq!(sandbox.path().read_dir().unwrap().count(), 0);
    }
}

/// The changes that a second row makes, when it comes well over a millisecond after the first.
fn after_a_pause(script: &str) -> Vec<String> {
    let mut child =
        Sandbox::new().command(&["-o", "tsv", "--changelog", "-c", script]).current_dir("/").spawn().unwrap();
    let (mut stdin, mut stdout) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    stdin.write_all(b"k,v\na,1\n").unwrap();
    assert!(stdout.nth(1).is_some(), "{:?}", Ran::of(child));
    std::thread::sleep(Duration::from_millis(20));
    stdin.write_all(b"a,2\n").unwrap();
    drop(stdin);
    let changes = stdout.map(Result::unwrap).collect();
    assert!(child.wait().unwrap().success());
    changes
}

fn state_expires_after_its_time_to_live() {
    let queries: [(&str, &[&str], &[&str]); 4] = [
        ("k, SUM(v) FROM t GROUP BY k", &["-U\ta\t1", "+U\ta\t3"], &["+I\ta\t2"]),
        ("t.v, u.v FROM t JOIN t AS u ON t.k = u.k WHERE t.v <= u.v", &["+I\t1\t2", "+I\t2\t2"], &["+I\t2\t2"]),
        ("k, v FROM t QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY v) = 1", &[], &["+I\ta\t2"]),
        ("k, v FROM t QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY PROCTIME()) = 1", &[], &["+I\ta\t2"]),
    ];
    for (query, kept, expired) in queries {
        let with =
            |ttl, hint| after_a_pause(&format!("SET 'table.exec.state.ttl' = '{ttl}'; {STDIN} SELECT {hint} {query}"));
        assert_eq!(with("1 h", ""), kept);
        assert_eq!(with("1 ms", ""), expired);
        assert_eq!(with("1 h", "/*+ STATE_TTL('t' = '1 ms') */"), expired);
    }
}

fn a_hint_does_not_reach_an_equal_rank_of_another_select() {
    let first = |hint| format!("SELECT {hint} k FROM t QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY v) = 1");
    let ran = Sandbox::new().sql(&format!(
        "{ENDLESS} EXPLAIN {} UNION ALL {}",
        first("/*+ STATE_TTL('t' = '1 s') */"),
        first("")
    ));
    let ranks = ran.lines().into_iter().filter(|line| line.contains("RowNumber"));
    assert_eq!(ranks.map(|line| line.contains("TTL 1000 ms")).collect::<Vec<_>>(), [true, false]);
}

/// Two streams of a key and a second, up to seven seconds out of order, each with its rows' watermarks.
fn late_streams(sandbox: &Sandbox) -> (String, [Vec<[i64; 3]>; 2]) {
    let (mut rng, mut script) = (fastrand::Rng::with_seed(5), String::new());
    let streams = ["a", "b"].map(|name| {
        let (mut rows, mut watermark) = (Vec::new(), 0);
        for time in 100..400 {
            let time = time + rng.i64(0..8);
            rows.push([rng.i64(0..3), time, watermark]);
            watermark = watermark.max(time - 2);
        }
        sandbox
            .write(&format!("{name}.csv"), rows.iter().map(|[k, time, _]| format!("{k},{time}\n")).collect::<String>());
        let columns = "k INT, n INT, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND";
        script +=
            &table(columns, &format!("{name}.csv"), "'format' = 'csv'").replace("TABLE t", &format!("TABLE {name}"));
        script +=
            &format!("CREATE VIEW w{name} AS SELECT * FROM TUMBLE(TABLE {name}, DESCRIPTOR(ts), INTERVAL '4' SECOND);");
        rows
    });
    (script, streams)
}

/// Checks that the query only adds these rows, however its input is cut up, and reports late ones.
fn only_adds(sandbox: &Sandbox, script: &str, rows: Vec<String>) {
    let rows: Vec<String> = rows.iter().map(|row| format!("+I\t{row}")).collect();
    for (bytes, workers) in [(6, 1), (50, 3), (100_000, 2)] {
        let settings = format!("SET 'weir.source.chunk-bytes' = '{bytes}'; SET 'parallelism.default' = '{workers}';");
        let ran = sandbox.pipe(&["-o", "tsv", "--changelog"], settings + script);
        assert_eq!(
            sorted(&ran.lines()[1..]),
            sorted(&rows.iter().map(String::as_str).collect::<Vec<_>>()),
            "{bytes} bytes a chunk"
        );
        assert!(ran.stderr.contains("late rows"), "{}", ran.stderr);
    }
}

fn left_join(a: &[[i64; 3]], b: &[[i64; 3]], matches: impl Fn(&[i64; 3], &[i64; 3]) -> bool) -> Vec<String> {
    let rows = a.iter().flat_map(|x| {
        let pairs: Vec<String> =
            b.iter().filter(|y| x[0] == y[0] && matches(x, y)).map(|y| format!("{}\t{}", x[1], y[1])).collect();
        if pairs.is_empty() { vec![format!("{}\t\\N", x[1])] } else { pairs }
    });
    rows.collect()
}

fn an_interval_join_does_not_depend_on_how_inputs_interleave() {
    let sandbox = Sandbox::new();
    let (tables, [a, b]) = late_streams(&sandbox);
    let join =
        "FROM a LEFT JOIN b ON a.k = b.k AND b.ts BETWEEN a.ts - INTERVAL '1' SECOND AND a.ts + INTERVAL '3' SECOND";
    let matches =
        |x: &[i64; 3], y: &[i64; 3]| (x[1] - 1..=x[1] + 3).contains(&y[1]) && y[2] <= x[1] + 3 && x[2] <= y[1] + 1;
    only_adds(&sandbox, &format!("{tables} SELECT a.n, b.n {join}"), left_join(&a, &b, matches));

    let windows = format!(
        "{tables} CREATE VIEW j AS SELECT a.ts {join};
         SELECT window_end, COUNT(*) FROM TUMBLE(TABLE j, DESCRIPTOR(ts), INTERVAL '1' SECOND) GROUP BY window_start, window_end"
    );
    let whole = sandbox.sql(&windows);
    only_adds(&sandbox, &windows, whole.lines()[1..].iter().map(|row| row.to_string()).collect());
}

fn window_joins_and_ranks_leave_out_late_rows() {
    let sandbox = Sandbox::new();
    let (tables, mut streams) = late_streams(&sandbox);
    streams.iter_mut().for_each(|rows| rows.retain(|[_, time, watermark]| *watermark < time / 4 * 4 + 4));
    let [a, b] = streams;
    let same_window = "wa.k = wb.k AND wa.window_start = wb.window_start AND wa.window_end = wb.window_end";
    only_adds(
        &sandbox,
        &format!("{tables} SELECT wa.n, wb.n FROM wa LEFT JOIN wb ON {same_window}"),
        left_join(&a, &b, |x, y| x[1] / 4 == y[1] / 4),
    );

    let lonely = a.iter().filter(|x| !b.iter().any(|y| x[0] == y[0] && x[1] / 4 == y[1] / 4)).map(|x| x[1].to_string());
    only_adds(
        &sandbox,
        &format!("{tables} SELECT n FROM wa WHERE NOT EXISTS (SELECT * FROM wb WHERE {same_window})"),
        lonely.collect(),
    );

    let latest = (25..110).filter_map(|window| a.iter().map(|row| row[1]).filter(|time| time / 4 == window).max());
    let query =
        "SELECT n FROM wa QUALIFY ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY n DESC) = 1";
    only_adds(&sandbox, &format!("{tables}{query}"), latest.map(|time| time.to_string()).collect());
}

fn a_row_stays_late_through_operators_that_keep_its_time() {
    let sandbox = Sandbox::new();
    let times = [1, 12, 5, 9];
    sandbox.write("t.json", times.map(|n| format!("{{\"n\":{n}}}\n")).concat());
    sandbox.write("c.json", times.map(|n| format!("{{\"op\":\"c\",\"after\":{{\"n\":{n}}}}}\n")).concat());
    let columns = "n INT PRIMARY KEY, ts AS TO_TIMESTAMP_LTZ(n, 0), p AS PROCTIME(), WATERMARK FOR ts AS ts";
    let inputs = [
        ("t.json", "json", "QUALIFY ROW_NUMBER() OVER (PARTITION BY n ORDER BY p) = 1"),
        ("t.json", "json", "WHERE n < 10 ORDER BY ts"),
        ("c.json", "debezium-json", ""),
    ];
    for (path, format, clause) in inputs {
        let script = format!(
            "{} CREATE VIEW v AS SELECT ts FROM t {clause};
             SELECT COUNT(*) FROM TUMBLE(TABLE v, DESCRIPTOR(ts), INTERVAL '10' SECOND)
             GROUP BY window_start, window_end HAVING SECOND(window_start) = 0",
            table(columns, path, &format!("'format' = '{format}'"))
        );
        only_adds(&sandbox, &script, vec!["1".into()]);
    }
}

fn functions_call_functions_but_not_themselves() {
    let functions = "CREATE FUNCTION gap(x DOUBLE) RETURNS DOUBLE RETURN x - x;
        CREATE FUNCTION next(x DOUBLE) RETURNS INT RETURN gap(x) + 1;";
    assert_eq!(Sandbox::new().sql(&format!("{functions} SELECT next(RAND()) AS n")).lines(), ["n", "1"]);
    Sandbox::new().sql(&format!("{functions} SELECT next(1, 2)")).fails_with(&["NEXT takes 1 argument, not 2"]);
    let cycle = "CREATE OR REPLACE FUNCTION gap(x DOUBLE) RETURNS DOUBLE RETURN next(x); SELECT gap(1)";
    Sandbox::new().sql(&format!("{functions}{cycle}")).fails_with(&["calls itself"]);
}

crate::trials![
    explain_gives_each_node_its_changelog_mode,
    a_statement_set_reads_its_source_once,
    a_statement_set_that_fails_writes_nothing,
    an_insert_takes_an_options_hint,
    rows_dropped_for_a_null_are_counted,
    an_updating_operator_is_named_before_an_append_only_sink,
    state_expires_after_its_time_to_live,
    a_hint_does_not_reach_an_equal_rank_of_another_select,
    an_interval_join_does_not_depend_on_how_inputs_interleave,
    window_joins_and_ranks_leave_out_late_rows,
    a_row_stays_late_through_operators_that_keep_its_time,
    functions_call_functions_but_not_themselves,
];
