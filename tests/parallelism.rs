//! EXPLAIN's graphs, EXPLAIN ANALYZE, chaining and backpressure.

use std::io::Write;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

use weir::{ChangeBatch, Delivery, Ending, Metrics, Outcome, Session, Sink, Source, SubtaskId, SubtaskMetrics};

use crate::sandbox::{Ran, Sandbox, eventually, interrupt, table};

crate::trials![
    explain_shows_chains_partitioners_and_subtasks,
    a_small_side_is_broadcast_where_that_keeps_the_answer,
    explain_says_why_there_is_one_subtask,
    explain_shows_a_statement_set_and_no_option,
    explain_takes_no_row_from_a_pipe,
    without_chaining_each_operator_is_a_vertex,
    without_chaining_rows_keep_their_order,
    analyze_counts_the_rows_of_each_subtask,
    analyze_gives_state_and_watermarks,
    analyze_names_skew,
    analyze_computes_every_column,
    analyze_writes_what_an_insert_would,
    ctrl_c_gives_the_figures_so_far,
    the_busiest_subtask_is_the_bottleneck,
    a_slow_sink_holds_the_sources_back,
];

const IN_PIECES: &str = "SET 'parallelism.default' = '2'; SET 'weir.source.chunk-bytes' = '200';";
const UNCHAINED: &str = "SET 'pipeline.operator-chaining.enabled' = 'false';";
const BY_KEY: &str = "SELECT k, SUM(v) AS total FROM t WHERE v >= 1000 GROUP BY k";
const ROWS: usize = 4000;

/// A table `t` in which row `v` has the key `key(v)` and the time of `v` seconds.
fn declare(sandbox: &Sandbox, key: fn(usize) -> usize) -> String {
    let path = sandbox.write("t.csv", (0..ROWS).map(|v| format!("{:04},{v:04}\n", key(v))).collect::<String>());
    let columns = "k INT, v INT, ts AS TO_TIMESTAMP_LTZ(v, 0), WATERMARK FOR ts AS ts";
    IN_PIECES.to_owned() + &table(columns, path.to_str().unwrap(), "'format' = 'csv'")
}

fn on_even_keys(statements: &str) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.sql(&(declare(&sandbox, |v| v % 100) + statements))
}

/// The lines from a title to the next blank one, with single spaces.
#[track_caller]
fn section(ran: &Ran, title: &str) -> Vec<String> {
    let lines = ran.stdout.lines().skip_while(|line| !line.starts_with(title)).take_while(|line| !line.is_empty());
    let lines: Vec<String> = lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert!(!lines.is_empty(), "no {title:?} in {ran:?}");
    lines
}

/// The rows in and out of each subtask of a vertex.
fn rows_of(ran: &Ran, vertex: usize) -> Vec<[usize; 2]> {
    let own = section(ran, "Subtasks").into_iter().filter(|line| line.starts_with(&format!("{vertex}.")));
    let counts = |line: String| {
        let mut cells = line.split(' ').skip(1).skip_while(|cell| !cell.starts_with(|ch: char| ch.is_ascii_digit()));
        [(); 2].map(|()| cells.next().unwrap().replace(',', "").replace('-', "0").parse().unwrap())
    };
    own.map(counts).collect()
}

fn total_rows_of(ran: &Ran, vertex: usize) -> [usize; 2] {
    rows_of(ran, vertex).iter().fold([0; 2], |sum, rows| [sum[0] + rows[0], sum[1] + rows[1]])
}

fn explain_shows_chains_partitioners_and_subtasks() {
    let ran =
        on_even_keys("EXPLAIN SELECT a.k, COUNT(*) FROM t a JOIN t b ON a.k = b.v + 1 WHERE a.v > 9 GROUP BY a.k");
    let graph = section(&ran, "Job graph");
    let edges: Vec<&str> = graph.iter().filter_map(|line| line.strip_prefix("└ ")).collect();
    assert_eq!(edges, ["hash(k) to 3 (left)", "hash((v + 1)) to 3 (right)", "hash(k) to 4", "global to 5"]);
    assert!(graph[1].starts_with("1 Scan t → ") && graph[1].contains("Filter"), "{graph:?}");
    assert_eq!(
        section(&ran, "Execution graph"),
        [
            "Execution graph, on 2 workers",
            "1.1-1.2 Scan t 2 subtasks any free worker takes the next chunk",
            "2.1-2.2 Scan t 2 subtasks any free worker takes the next chunk",
            "3.1-3.2 Join 2 subtasks each has a share of the keys",
            "4.1-4.2 Aggregate 2 subtasks each has a share of the keys",
            "5.1 Sink 1 subtask",
        ]
    );
}

fn a_small_side_is_broadcast_where_that_keeps_the_answer() {
    let sandbox = Sandbox::new();
    sandbox.write("s.csv", (0..90).map(|n| format!("{},{n}\n", 3 * n % 120)).collect::<String>());
    let tables = declare(&sandbox, |v| v % 100)
        + "CREATE TABLE s (k INT, n INT) WITH ('connector' = 'filesystem', 'path' = 's.csv', 'format' = 'csv');";
    for (from, is_broadcast) in [
        ("t JOIN s ON t.k = s.k AND v > n", true),
        ("s JOIN t ON t.k = s.k JOIN s AS other ON other.n = t.k", true),
        ("t LEFT JOIN s ON t.k = s.k", true),
        ("s RIGHT JOIN t ON t.k = s.k", true),
        ("t RIGHT JOIN s ON t.k = s.k", false),
        ("t FULL JOIN s ON t.k = s.k", false),
        ("s WHERE k IN (SELECT k FROM t)", false),
        ("(SELECT MAX(v) AS v, k FROM t GROUP BY k) AS t JOIN s ON t.k = s.k AND v > n", true),
    ] {
        let query = format!("SELECT COUNT(*) FROM {from};");
        let ran = sandbox.sql(&format!("{tables} EXPLAIN {query}"));
        assert_eq!(ran.stdout.contains("└ broadcast to"), is_broadcast, "{from}: {ran:?}");
        let [alone, shared] =
            [1, 3].map(|workers| sandbox.sql(&format!("{tables} SET 'parallelism.default' = '{workers}'; {query}")));
        assert!(!alone.stdout.is_empty() && alone.stdout == shared.stdout, "{from}: {alone:?} {shared:?}");
    }
    let updating = sandbox.sql(&format!(
        "{tables} CREATE TABLE o (v INT) WITH ('connector' = 'blackhole');
        EXPLAIN INSERT INTO o SELECT v FROM (SELECT MAX(v) AS v, k FROM t GROUP BY k) AS t JOIN s ON t.k = s.k"
    ));
    assert!(!section(&updating, "Job graph").concat().contains("broadcast"), "{updating:?}");
}

fn explain_says_why_there_is_one_subtask() {
    let changelog = on_even_keys(&format!("SET 'sql-client.execution.result-mode' = 'changelog'; EXPLAIN {BY_KEY}"));
    assert!(changelog.stdout.contains("1 subtask   not divided by key, to keep the order"), "{changelog:?}");
    assert!(changelog.stdout.contains("global to 2") && changelog.stdout.contains("forward to 3"), "{changelog:?}");
    let small = on_even_keys(&format!("RESET 'weir.source.chunk-bytes'; EXPLAIN {BY_KEY}"));
    assert_eq!(section(&small, "Execution graph")[0], "Execution graph, on 1 worker, since the input is small");
}

fn explain_shows_a_statement_set_and_no_option() {
    let sandbox = Sandbox::new();
    let script = table("k INT", "absent-hunter2.csv", "'format' = 'csv'")
        + "CREATE TABLE a (k INT) WITH ('connector' = 'filesystem', 'path' = 'hunter2.csv', 'format' = 'csv');
        CREATE TABLE b (k INT) WITH ('connector' = 'blackhole');
        EXPLAIN STATEMENT SET BEGIN INSERT INTO a SELECT k FROM t; INSERT INTO b SELECT k FROM t WHERE k > 0; END;";
    let ran = sandbox.sql(&script);
    assert_eq!(
        section(&ran, "Job graph")[1..],
        ["1 Scan t", "└ global to 3 (a)", "2 Scan t (shared with 1) → Filter", "└ global to 3 (b)", "3 Sink a, b"]
    );
    assert!(!ran.stdout.contains("hunter2") && !sandbox.path().join("hunter2.csv").exists());
}

fn explain_takes_no_row_from_a_pipe() {
    let (sandbox, script) = (Sandbox::new(), table("k INT", "-", "'format' = 'csv'"));
    let args = ["--output", "tsv", "-c", &format!("{script} EXPLAIN SELECT k FROM t; SELECT k FROM t")];
    let redirected = std::fs::File::open(sandbox.write("in.csv", "7\n")).unwrap();
    for ran in [sandbox.pipe(&args, "7\n"), Ran::of(sandbox.command(&args).stdin(redirected).spawn().unwrap())] {
        assert!(ran.lines().ends_with(&["k", "7"]), "{ran:?}");
    }
}

fn without_chaining_each_operator_is_a_vertex() {
    for setting in [UNCHAINED, "SET 'pipeline.operator-chaining' = 'false';"] {
        let query = "SELECT DISTINCT k FROM (SELECT k + 1 AS k, v FROM t WHERE v >= 1000)";
        let ran = on_even_keys(&format!(
            "{setting} EXPLAIN ANALYZE SELECT k * 2 FROM ({query}) UNION ALL SELECT COUNT(*) FROM t"
        ));
        let graph = section(&ran, "Job graph");
        assert!(graph.iter().all(|line| !line.contains('→')), "{graph:?}");
        assert!(graph[2].starts_with("└ rebalance") && graph[4].starts_with("└ forward"), "{graph:?}");
        let filter = graph.iter().find_map(|line| line.strip_suffix(" Filter")).unwrap().parse().unwrap();
        assert_eq!(total_rows_of(&ran, filter), [ROWS, ROWS - 1000]);
        assert!(rows_of(&ran, filter).iter().all(|[rows_in, _]| *rows_in > 0));
    }
}

fn without_chaining_rows_keep_their_order() {
    for query in [
        "SELECT v + 1 FROM t WHERE k < 50 UNION ALL SELECT v FROM t",
        "SELECT DISTINCT k * 2 FROM t UNION ALL SELECT -v FROM t",
        "SELECT v, CURRENT_WATERMARK(ts) FROM t WHERE k = 3",
    ] {
        assert_eq!(on_even_keys(&format!("{UNCHAINED} {query}")).lines(), on_even_keys(query).lines(), "{query}");
    }
}

fn analyze_counts_the_rows_of_each_subtask() {
    let ran = on_even_keys("EXPLAIN ANALYZE SELECT v, SUM(k) FROM t WHERE v >= 1000 GROUP BY v");
    assert_eq!([1, 2, 3].map(|vertex| total_rows_of(&ran, vertex)), [[ROWS, 3000], [3000, 3000], [3000, 0]]);
    assert_eq!([1, 2, 3].map(|vertex| rows_of(&ran, vertex).len()), [2, 2, 1]);
    assert_eq!(section(&ran, "Bottleneck").len(), 1, "{ran:?}");
    assert!(ran.lines().iter().all(|line| line.chars().count() <= 100), "{ran:?}");
}

fn analyze_gives_state_and_watermarks() {
    let ran = on_even_keys(&format!("EXPLAIN ANALYZE {BY_KEY}"));
    let aggregate = section(&ran, "Subtasks").into_iter().find(|line| line.starts_with("2.1 Aggregate")).unwrap();
    assert!(aggregate.contains("B 1970-01-01 01:06:"), "{aggregate}");
}

fn analyze_names_skew() {
    let sandbox = Sandbox::new();
    let ran = sandbox.sql(&format!(
        "{} EXPLAIN ANALYZE SELECT * FROM t QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY v DESC) <= 2",
        declare(&sandbox, |v| if v % 10 == 0 { v } else { 1 })
    ));
    let skew = &section(&ran, "Skew")[0];
    assert!(skew.contains("Rank took 95% of the rows, where an even share is 50%"), "{skew}");
}

fn analyze_computes_every_column() {
    on_even_keys("EXPLAIN ANALYZE SELECT k, 1 / (v - 3999) FROM t").fails_with(&["division by zero"]);
}

fn analyze_writes_what_an_insert_would() {
    let ran = on_even_keys(
        "CREATE TABLE o (v INT) WITH ('connector' = 'filesystem', 'path' = 'o.csv', 'format' = 'csv');
        EXPLAIN ANALYZE EXECUTE STATEMENT SET BEGIN INSERT INTO o SELECT v FROM t WHERE v < 2; END;
        SELECT v FROM o",
    );
    assert!(ran.lines().ends_with(&["v", "0", "1"]), "{ran:?}");
    assert_eq!(total_rows_of(&ran, 2), [2, 0]);
}

fn ctrl_c_gives_the_figures_so_far() {
    let sandbox = Sandbox::new();
    let script = table("k INT", "-", "'format' = 'csv'")
        + "CREATE TABLE o (k INT) WITH ('connector' = 'filesystem', 'path' = 'o.csv', 'format' = 'csv');
        EXPLAIN ANALYZE INSERT INTO o SELECT k FROM t WHERE k > 1";
    let mut child = sandbox.command(&["-c", &script]).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(b"1\n2\n3\n").unwrap();
    eventually(|| sandbox.read("o.csv").ends_with("3\n").then_some(())).unwrap();
    interrupt(child.id());
    let ran = Ran::of(child);
    assert_eq!(ran.status, Some(130));
    assert!(section(&ran, "Subtasks")[0].starts_with("Subtasks, stopped after"), "{ran:?}");
    assert_eq!(total_rows_of(&ran, 1), [3, 2]);
}

fn the_busiest_subtask_is_the_bottleneck() {
    let busy = |millis| SubtaskMetrics { busy: Duration::from_millis(millis), ..SubtaskMetrics::default() };
    let vertices = vec![vec![busy(40), busy(40)], vec![busy(5), busy(70)], vec![busy(1)]];
    let after =
        |millis| Metrics { elapsed: Duration::from_millis(millis), vertices: vertices.clone(), ..Metrics::default() };
    assert_eq!(after(100).bottleneck(), Some(SubtaskId { vertex: 1, index: 1 }));
    assert_eq!(after(10_000).bottleneck(), None);
}

/// Takes a batch only when the test asks for one.
struct HandOver(SyncSender<usize>);

impl Sink for HandOver {
    fn write(&mut self, batch: &ChangeBatch, _: &[u8]) -> weir::Result<()> {
        self.0.send(batch.len()).ok();
        Ok(())
    }
}

fn a_slow_sink_holds_the_sources_back() {
    // Two workers may have eight chunks in flight, and a chunk has twenty rows.
    const MOST_AHEAD: u64 = 8 * 21;
    for chaining in ["", UNCHAINED] {
        let (sandbox, mut session) = (Sandbox::new(), Session::default());
        let script = declare(&sandbox, |v| v) + chaining + "SELECT v + 1 FROM t";
        let outcomes: Vec<_> = script.split(';').map(|text| session.execute(Source::new(text)).unwrap()).collect();
        let Some(Outcome::Query(query)) = outcomes.into_iter().last() else { panic!("the script ends in no query") };
        let (sender, batches) = sync_channel(0);
        let job = query.start(Delivery::Final, Box::new(HandOver(sender))).unwrap();
        eventually(|| (job.metrics().rows_in > MOST_AHEAD - 20).then_some(())).unwrap();
        let mut taken = 0;
        while taken < ROWS as u64 {
            let ahead = job.metrics().rows_in - taken;
            assert!(ahead <= MOST_AHEAD, "the source is {ahead} rows ahead of the sink");
            taken += batches.recv().unwrap() as u64;
        }
        assert_eq!(job.wait().unwrap(), Ending::Finished);
        assert!(job.metrics().vertices[0].iter().any(|subtask| !subtask.backpressured.is_zero()));
    }
}
