//! Bad SQL gets an error that points at the place, and nothing makes weir panic or hang.

use std::path::Path;

use weir::{ErrorKind, Outcome, Session, Source, Splitter};

use crate::sandbox::{PROJECT, Sandbox, table};

crate::trials![
    an_error_has_a_caret_and_a_suggestion,
    each_mistake_is_named_with_its_place,
    what_is_not_implemented_is_refused,
    an_error_in_a_row_names_the_expression_and_the_line,
    secrets_are_not_repeated,
    statements_at_the_limits_work,
    statements_past_the_limits_are_refused,
    mangled_statements_never_cause_an_internal_error,
];

const TABLES: &str = "CREATE TABLE payments (amount INT, ts TIMESTAMP(3)) WITH ('connector' = 'datagen'); \
    CREATE TABLE file (n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'out.csv');\n";

fn an_error_has_a_caret_and_a_suggestion() {
    let sandbox = Sandbox::new();
    sandbox.write("report.sql", format!("{TABLES}SELECT '서울', SUM(ammount) FROM payments;"));
    let expected = "\
error: column `ammount` does not exist
 --> report.sql:2:18
  |
2 | SELECT '서울', SUM(ammount) FROM payments
  |                    ^^^^^^^ did you mean `amount`?
";
    assert_eq!(sandbox.run(&["report.sql"]).stderr, expected);
}

fn each_mistake_is_named_with_its_place() {
    let mistakes = [
        ("SELEC 1", ":2:1", "did you mean `SELECT`?"),
        ("SELECT 1 +", ":2:11", "expected an expression"),
        ("SELECT 1; SELECT 'open", ":2:18", "unterminated"),
        ("SELECT * FROM paymnets", ":2:15", "did you mean `payments`?"),
        ("SELECT UPER('a')", ":2:8", "did you mean `UPPER`?"),
        ("SELECT amount + 'x' FROM payments", ":2:8", "cannot compute INT + CHAR(1)"),
        ("SELECT ts, COUNT(*) FROM payments", ":2:8", "neither in GROUP BY"),
        ("SELECT 1 FROM payments WHERE SUM(amount) > 1", ":2:30", "use HAVING"),
        ("CREATE TABLE t (a TEXT)", ":2:19", "expected a type"),
        ("CREATE TABLE t (a INT) WITH ('connector' = 'datagen', 'row-per-second' = '1')", ":2:55", "`rows-per-second`"),
        (
            "CREATE TABLE t (a INT) WITH ('connector' = 'datagen', 'fields.b.min' = '1'); SELECT * FROM t",
            ":2:55",
            "does not apply",
        ),
        ("SET 'table.local-time-zone' = 'Asia/Soul'", ":2:31", "`Asia/Seoul`"),
        ("SELECT * FROM TUMBLE(TABLE payments, DESCRIPTOR(ts), INTERVAL '1' DAY)", ":2:49", "WATERMARK FOR ts AS"),
        ("SELECT SUM(amount) OVER (ORDER BY ts ROWS 2 PRECEDING) FROM payments", ":2:8", "WATERMARK FOR ts AS"),
        (
            "SELECT * FROM TUMBLE((SELECT MAX(ts) AS ts FROM payments), DESCRIPTOR(ts), INTERVAL '1' DAY)",
            ":2:71",
            "lost in GROUP BY",
        ),
        ("SELECT * FROM payments p JOIN file f FOR SYSTEM_TIME AS OF p.ts ON TRUE", ":2:42", "put the alias last"),
        ("INSERT INTO file SELECT COUNT(*) FROM payments", ":2:18", "updates its rows for ever"),
        ("SELECT * FROM file", ":1:", "cannot read out.csv"),
    ];
    for (statement, place, message) in mistakes {
        Sandbox::new().sql(&format!("{TABLES}{statement}")).fails_with(&[place, message]);
    }
}

fn what_is_not_implemented_is_refused() {
    let statements = [
        "SELECT * FROM payments TABLESAMPLE BERNOULLI (10)",
        "SELECT * FROM payments FOR UPDATE",
        "SELECT * FROM payments FETCH FIRST 1 ROWS WITH TIES",
        "SELECT * FROM payments /*+ UNHEARD_OF(1) */",
        "SELECT DISTINCT ON (amount) * FROM payments",
        "SELECT ARRAY_AGG(amount ORDER BY ts) FROM payments",
        "WITH RECURSIVE r AS (SELECT 1) SELECT * FROM r",
        "SELECT LAST_VALUE(amount) RESPECT NULLS FROM payments",
        "DELETE FROM payments",
    ];
    for statement in statements {
        Sandbox::new().sql(&format!("{TABLES}{statement}")).fails_with(&["weir does not support", "<stdin>:2:"]);
    }
}

fn an_error_in_a_row_names_the_expression_and_the_line() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        (1..=5000).map(|n| if n == 4321 { "x\n".into() } else { format!("{n}\n") }).collect::<String>(),
    );
    let declared = table("s STRING, n AS CAST(s AS INT)", "t.csv", "");
    let small_chunks = "SET 'weir.source.chunk-bytes' = '1000';";
    sandbox.sql(&format!("{small_chunks}{declared} SELECT SUM(n) FROM t")).fails_with(&[
        "cannot cast 'x' to INT",
        "t.csv:4321",
        "CAST(s AS INT)",
    ]);
    assert_eq!(sandbox.sql(&format!("{declared} SELECT COUNT(n) AS n FROM t WHERE s <> 'x'")).lines(), ["n", "4999"]);
    // What a LIMIT never needs cannot fail it, however far ahead the workers have read.
    assert_eq!(sandbox.sql(&format!("{small_chunks}{declared} SELECT n FROM t LIMIT 1")).lines(), ["n", "1"]);
}

fn secrets_are_not_repeated() {
    for tail in ["= 'hunter2')", "'hunter2')", "= 'hunter2"] {
        let ran =
            Sandbox::new().sql(&format!("CREATE TABLE t (a INT) WITH ('connector' = 'nothing', 'password' {tail}"));
        ran.fails_with(&["'password'"]);
        assert!(!ran.stderr.contains("hunter2"), "{}", ran.stderr);
    }
}

fn joined(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

fn statements_at_the_limits_work() {
    let three = "(VALUES (1), (2), (99999)) AS t (x)";
    let statements = [
        (format!("SELECT COUNT(*) FROM {three} WHERE x IN ({})", joined(10_000, ",", |n| n.to_string())), "2"),
        (format!("SELECT COUNT(*) FROM {three} WHERE {}", joined(10_000, " OR ", |n| format!("x = {n}"))), "2"),
        (format!("SELECT COUNT(*) FROM (VALUES {})", joined(10_000, ",", |n| format!("({n})"))), "10000"),
        (format!("SELECT COUNT(*) FROM ({})", joined(1000, " UNION ALL ", |n| format!("SELECT {n}"))), "1000"),
        (format!("SELECT MIN({}) FROM {three}", joined(1000, " + ", |_| "x".into())), "1000"),
        (format!("SELECT {}1{}", "(".repeat(200), ")".repeat(200)), "1"),
        (format!("SELECT * FROM {}(SELECT 5){}", "(SELECT * FROM ".repeat(199), ")".repeat(199)), "5"),
    ];
    for (statement, answer) in statements {
        assert_eq!(Sandbox::new().sql(&statement).lines()[1..], [answer]);
    }
}

fn statements_past_the_limits_are_refused() {
    let doubling =
        joined(40, "", |n| format!("CREATE VIEW v{} AS SELECT * FROM v{n} UNION ALL SELECT * FROM v{n};", n + 1));
    let windows = "HOP((SELECT NOW() AS ts), DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '100001' SECOND)";
    let statements = [
        (format!("SELECT {}1{}", "(".repeat(201), ")".repeat(201)), "more than 200 levels"),
        (format!("SELECT {}TRUE", "NOT ".repeat(50_000)), "levels deep"),
        (format!("CREATE TABLE t (a INT{})", " ARRAY".repeat(300)), "more than 200 levels"),
        (format!("SELECT {}", joined(5000, "+", |_| "1".into())), "more than 2000 operators"),
        (format!("SELECT {}", joined(200_000, "+", |_| "1".into())), "more operators"),
        (format!("SELECT {}", joined(10_001, ",", |_| "1".into())), "more than 10000 columns"),
        (format!("CREATE VIEW v0 AS SELECT 1; {doubling}"), "too large"),
        (
            "CREATE VIEW v AS SELECT 1; CREATE OR REPLACE VIEW v AS SELECT * FROM v; SELECT * FROM v".into(),
            "refers to itself",
        ),
        (format!("SELECT * FROM {windows}"), "more than 100000 windows"),
        ("SELECT REPEAT('ab', 2000000000)".into(), "longer than 64 MB"),
    ];
    for (statement, message) in statements {
        Sandbox::new().sql(&statement).fails_with(&[message]);
    }
}

/// Swaps, drops and repeats the words of the recorded cases' statements, and plans what comes out.
fn mangled_statements_never_cause_an_internal_error() {
    let (mut random, mut planned) = (fastrand::Rng::with_seed(3), 0);
    for file in ["group_by", "select", "window_tvf", "expr_cast", "expr_logic", "expr_time", "join_regular", "rank"] {
        let text =
            std::fs::read_to_string(Path::new(PROJECT).join(format!("testdata/conformance/{file}.cases"))).unwrap();
        let (mut session, mut splitter) = (Session::default(), Splitter::new(file));
        let scripts = text
            .split("\n--- sql\n")
            .skip(1)
            .map(|rest| rest.split("\n--- ").next().unwrap().split("\n=== ").next().unwrap());
        scripts.for_each(|script| splitter.push(&format!("{script}\n;")));
        for statement in std::iter::from_fn(|| splitter.pop()) {
            let words: Vec<&str> = statement.text.split_inclusive([' ', '(', ')', ',']).collect();
            for _ in 0..12 {
                let mut mangled = words.clone();
                let [a, b] = [(); 2].map(|()| random.usize(..words.len()));
                match random.u8(..3) {
                    0 => mangled.swap(a, b),
                    1 => mangled[a] = words[b],
                    _ => mangled[a] = "",
                }
                let text = mangled.concat();
                match Session::execute(&mut session, Source::new(&text)) {
                    Err(error) => assert_ne!(error.kind, ErrorKind::Internal, "{text}: {error}"),
                    Ok(outcome) => planned += usize::from(matches!(outcome, Outcome::Query(_))),
                }
                if let Some(name) = text.strip_prefix("CREATE TABLE ").and_then(|rest| rest.split(' ').next()) {
                    session.execute(Source::new(format!("DROP TABLE {name}"))).ok();
                }
            }
            session.execute(statement).ok();
        }
    }
    assert!(planned > 300, "only {planned} mangled queries were still valid");
}
