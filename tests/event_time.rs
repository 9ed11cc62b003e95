//! Each operator on time against a naive computation on all the rows, when none is late.

use std::io::{BufRead, BufReader, Write};

use crate::sandbox::{Ran, Sandbox, fold, sorted, table};
use crate::streams::{COMPLETE, Event, LONG_DELAY, Layout, assert_answer, cell, declare, events};

crate::trials![
    frames_equal_the_rows_that_they_cover,
    frames_that_look_ahead_work_on_a_pipe,
    shifts_and_places_equal_the_sorted_rows,
    ntile_fills_the_first_buckets_first,
    ties_among_updated_rows_go_by_their_values,
    over_by_a_value_revises_its_rows_on_live_input,
    sessions_equal_the_runs_of_sorted_rows,
    interval_joins_equal_nested_loops,
    temporal_joins_find_the_latest_version,
    lookup_joins_equal_nested_loops,
    deduplication_and_window_ranks_equal_the_sorted_rows,
    processing_time_needs_no_further_input,
];

/// Each key's events by time, and then arrival.
fn partitions(events: &[Event]) -> Vec<Vec<Event>> {
    let mut events = events.to_vec();
    events.sort_by_key(|event| (event.key, event.time));
    events.chunk_by(|a, b| a.key == b.key).map(Vec::from).collect()
}

const AGGREGATES: [&str; 8] = [
    "COUNT(*)",
    "SUM(v)",
    "MIN(v)",
    "MAX(v)",
    "COUNT(DISTINCT v)",
    "FIRST_VALUE(v)",
    "LAST_VALUE(v)",
    "MAX(DISTINCT v)",
];

fn aggregates(rows: &[Event]) -> String {
    let values: Vec<i64> = rows.iter().filter_map(|row| row.value).collect();
    let distinct = values.iter().collect::<std::collections::BTreeSet<_>>().len();
    let (sum, max) = (values.iter().copied().reduce(|a, b| a + b), cell(values.iter().max()));
    let cells = [rows.len().to_string(), cell(sum), cell(values.iter().min()), max.clone(), distinct.to_string()];
    [cells.join("\t"), cell(values.first()), cell(values.last()), max].join("\t")
}

/// Whether it is a RANGE, and its bounds.
type Frame = (bool, Option<i64>, Option<i64>);

fn framed_query((by_time, start, end): Frame) -> String {
    let edge = |edge: Option<i64>, unbounded: &str| {
        let Some(by) = edge else { return format!("UNBOUNDED {unbounded}") };
        let distance = if by_time { format!("INTERVAL '{}' SECOND", by.abs()) } else { by.abs().to_string() };
        if by == 0 {
            "CURRENT ROW".into()
        } else {
            format!("{distance} {}", if by < 0 { "PRECEDING" } else { "FOLLOWING" })
        }
    };
    let calls = AGGREGATES.map(|call| format!("{call} OVER w")).join(", ");
    let (units, start, end) =
        (if by_time { "RANGE" } else { "ROWS" }, edge(start, "PRECEDING"), edge(end, "FOLLOWING"));
    format!("SELECT id, {calls} FROM t WINDOW w AS (PARTITION BY k ORDER BY ts {units} BETWEEN {start} AND {end})")
}

fn framed_rows(events: &[Event], (by_time, start, end): Frame) -> Vec<String> {
    let mut expected = Vec::new();
    for rows in partitions(events) {
        let place = |row: usize| if by_time { rows[row].time } else { row as i64 };
        for row in 0..rows.len() {
            let reach = start.unwrap_or(i64::MIN)..=end.unwrap_or(i64::MAX);
            let frame: Vec<Event> = (0..rows.len())
                .filter(|other| reach.contains(&(place(*other) - place(row))))
                .map(|other| rows[other])
                .collect();
            expected.push(format!("{}\t{}", rows[row].id, aggregates(&frame)));
        }
    }
    expected
}

fn frames_equal_the_rows_that_they_cover() {
    let bounds = [
        (None, Some(0)),
        (Some(-4), Some(0)),
        (Some(0), Some(0)),
        (Some(-6), Some(-2)),
        (Some(-1), Some(3)),
        (Some(2), None),
    ];
    for ((start, end), seed) in bounds.into_iter().zip(0..) {
        let (sandbox, events) = (Sandbox::new(), events(seed, 250));
        for (frame, layout) in
            [true, false].into_iter().flat_map(|by_time| COMPLETE.map(|layout| ((by_time, start, end), layout)))
        {
            assert_answer(
                &sandbox,
                &declare(&sandbox, "t", &events, layout, ""),
                &framed_query(frame),
                framed_rows(&events, frame),
            );
        }
    }
}

/// The lines that a query prints when its table `t` is standard input.
fn on_a_pipe(events: &[Event], query: &str, flags: &[&str]) -> Ran {
    let sandbox = Sandbox::new();
    let declared = declare(&sandbox, "t", events, COMPLETE[0], "").replace("'t1'", "'-'");
    let script = format!("SET 'weir.source.chunk-bytes' = '40'; {declared} {query}");
    sandbox.pipe(&[flags, &["-o", "tsv", "-c", &script]].concat(), sandbox.read("t1/0.csv"))
}

fn frames_that_look_ahead_work_on_a_pipe() {
    for (frame, seed) in
        [(true, Some(-3), Some(2)), (false, Some(1), Some(3)), (true, None, Some(4)), (false, Some(-5), Some(-1))]
            .into_iter()
            .zip(10..)
    {
        let events = events(seed, 300);
        let mut expected = framed_rows(&events, frame);
        expected.sort_unstable();
        let query = framed_query(frame);
        assert!(on_a_pipe(&events, &format!("EXPLAIN {query}"), &[]).stdout.contains("Over in time"));
        assert_eq!(sorted(&on_a_pipe(&events, &query, &[]).lines()[1..]), expected, "{frame:?}");
    }
}

fn shifts_and_places_equal_the_sorted_rows() {
    let (sandbox, events) = (Sandbox::new(), events(20, 300));
    let mut expected = Vec::new();
    for rows in partitions(&events) {
        let mut times: Vec<i64> = rows.iter().map(|row| row.time).collect();
        times.dedup();
        for (index, row) in rows.iter().enumerate() {
            let shifted = |by: isize, default| {
                cell(index.checked_add_signed(by).and_then(|at| rows.get(at)).map_or(default, |row| row.value))
            };
            let (rank, dense) =
                (rows.partition_point(|it| it.time < row.time), times.partition_point(|time| *time < row.time));
            let cells = [
                row.id.to_string(),
                shifted(-1, None),
                shifted(-3, Some(-100)),
                (index + 1).to_string(),
                (rank + 1).to_string(),
                (dense + 1).to_string(),
            ];
            expected.push((cells.join("\t"), shifted(2, Some(7))));
        }
    }
    let query = |more: &str| {
        format!(
            "SELECT id, LAG(v) OVER w, LAG(v, 3, -100) OVER w, ROW_NUMBER() OVER w, RANK() OVER w, DENSE_RANK() OVER w{more} \
                 FROM t WINDOW w AS (PARTITION BY k ORDER BY ts)"
        )
    };
    for layout in COMPLETE {
        let declared = declare(&sandbox, "t", &events, layout, "");
        assert_answer(&sandbox, &declared, &query(""), expected.iter().map(|(row, _)| row.clone()).collect());
        let with_lead = expected.iter().map(|(row, lead)| format!("{row}\t{lead}")).collect();
        assert_answer(&sandbox, &declared, &query(", LEAD(v, 2, 7) OVER w"), with_lead);
    }
}

fn ntile_fills_the_first_buckets_first() {
    let sizes: Vec<String> = (1..=12).flat_map(|size| (0..size).map(move |row| format!("({size}, {row})"))).collect();
    for buckets in [1, 2, 3, 5, 7, 20] {
        let query = format!(
            "SELECT NTILE({buckets}) OVER (PARTITION BY size ORDER BY n) FROM (VALUES {}) AS t (size, n) ORDER BY size, n",
            sizes.join(", ")
        );
        let of_size = |size: usize| {
            (1..=buckets).flat_map(move |bucket| {
                vec![bucket.to_string(); size / buckets + usize::from(bucket <= size % buckets)]
            })
        };
        assert_eq!(Sandbox::new().sql(&query).lines()[1..], (1..=12).flat_map(of_size).collect::<Vec<_>>());
    }
}

fn over_by_a_value_revises_its_rows_on_live_input() {
    let events = events(21, 150);
    let query = "SELECT k, s, SUM(n) OVER (PARTITION BY k ORDER BY n DESC, s), LAG(s) OVER (ORDER BY k, s) \
                 FROM (SELECT k, s / 10 AS s, COUNT(*) AS n FROM t GROUP BY k, s / 10)";
    let sandbox = Sandbox::new();
    let from_file = sandbox.sql(&(declare(&sandbox, "t", &events, COMPLETE[1], "") + query));
    let changes = on_a_pipe(&events, query, &["--changelog"]);
    assert!(changes.stdout.contains("-D\t"));
    assert_eq!(fold(&changes.lines()[1..]).unwrap(), sorted(&from_file.lines()[1..]));
}

fn sessions_equal_the_runs_of_sorted_rows() {
    let several_files = [Layout { delay: Some(LONG_DELAY), files: 3 }, Layout { delay: None, files: 3 }];
    for (layout, gap) in COMPLETE.into_iter().chain(several_files).zip([3, 1, 5, 2]) {
        let (sandbox, events) = (Sandbox::new(), events(30 + gap as u64, 400));
        let (mut totals, mut rows, mut parities) = (Vec::new(), Vec::new(), Vec::new());
        for session in partitions(&events).iter().flat_map(|rows| rows.chunk_by(|a, b| b.time - a.time <= gap)) {
            let name = format!("{}\t{}\t{}", session[0].key, session[0].time, session[session.len() - 1].time + gap);
            totals.push(format!("{name}\t{}", aggregates(session).split('\t').take(5).collect::<Vec<_>>().join("\t")));
            rows.extend(session.iter().map(|row| format!("{name}\t{}", row.id)));
            let counts = [0, 1].map(|parity| (parity, session.iter().filter(|row| row.id % 2 == parity).count()));
            parities.extend(
                counts
                    .iter()
                    .filter(|(_, count)| *count > 0)
                    .map(|(parity, count)| format!("{name}\t{parity}\t{count}")),
            );
        }
        let declared = declare(&sandbox, "t", &events, layout, "");
        let query = |columns: &str, rest: &str| {
            format!(
                "SELECT k, EXTRACT(EPOCH FROM window_start), EXTRACT(EPOCH FROM window_end), {columns} \
                     FROM SESSION(TABLE t PARTITION BY k, DESCRIPTOR(ts), INTERVAL '{gap}' SECOND) {rest}"
            )
        };
        assert_answer(
            &sandbox,
            &declared,
            &query(&AGGREGATES[..5].join(", "), "GROUP BY k, window_start, window_end"),
            totals,
        );
        assert_answer(&sandbox, &declared, &query("id", ""), rows);
        assert_answer(
            &sandbox,
            &declared,
            &query("MOD(id, 2), COUNT(*)", "GROUP BY k, window_start, window_end, MOD(id, 2)"),
            parities,
        );
    }
}

/// The ids of the pairs that `partners` gives, and with `outer` those of the left rows that have none.
fn joined(left: &[Event], outer: bool, partners: impl Fn(&Event) -> Vec<usize>) -> Vec<String> {
    let pairs = |row: &Event| {
        let found: Vec<Option<usize>> = partners(row).into_iter().map(Some).collect();
        let found = if found.is_empty() && outer { vec![None] } else { found };
        found.into_iter().map(|id| format!("{}\t{}", row.id, cell(id))).collect::<Vec<_>>()
    };
    left.iter().flat_map(pairs).collect()
}

fn interval_joins_equal_nested_loops() {
    let (sandbox, left, right) = (Sandbox::new(), events(40, 200), events(41, 200));
    let matches = |a: &Event, b: &Event| a.key == b.key && (a.time - 2..a.time + 3).contains(&b.time);
    let partners = |row: &Event| right.iter().filter(|other| matches(row, other)).map(|other| other.id).collect();
    let lonely = right
        .iter()
        .filter(|other| !left.iter().any(|row| matches(row, other)))
        .map(|other| format!("\\N\t{}", other.id));
    for layout in COMPLETE.into_iter().chain([Layout { delay: Some(LONG_DELAY), files: 2 }]) {
        let declared = declare(&sandbox, "a", &left, layout, "") + &declare(&sandbox, "b", &right, layout, "");
        for kind in ["INNER", "LEFT", "FULL"] {
            let query = format!(
                "SELECT a.id, b.id FROM a {kind} JOIN b ON a.k = b.k \
                                 AND b.ts >= a.ts - INTERVAL '2' SECOND AND b.ts < a.ts + INTERVAL '3' SECOND"
            );
            let mut expected = joined(&left, kind != "INNER", partners);
            expected.extend(lonely.clone().filter(|_| kind == "FULL"));
            assert_answer(&sandbox, &declared, &query, expected);
        }
    }
}

fn temporal_joins_find_the_latest_version() {
    let (sandbox, left, right) = (Sandbox::new(), events(50, 300), events(51, 200));
    // A view that keeps the latest row never shows one that comes after a later one.
    let is_news = |row: &&Event| !right[..row.id].iter().any(|before| before.key == row.key && before.time > row.time);
    let news: Vec<Event> = right.iter().filter(is_news).copied().collect();
    for (left_layout, layout) in COMPLETE.into_iter().flat_map(|left| COMPLETE.map(|right| (left, right))) {
        let declared = declare(&sandbox, "a", &left, left_layout, "")
            + &declare(&sandbox, "keyed", &right, layout, ", PRIMARY KEY (k)")
            + "CREATE VIEW latest AS SELECT * FROM keyed QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) = 1;
               CREATE VIEW high AS SELECT k, id, 100 / v AS share FROM keyed WHERE v > 20;";
        let shown = if layout.delay.is_some() { &news } else { &right };
        for (name, versions, least, kind) in
            [("keyed", &right, None, "LEFT"), ("latest", shown, None, "INNER"), ("high", &right, Some(21), "LEFT")]
        {
            let version = |row: &Event| {
                let so_far = versions.iter().filter(|version| version.key == row.key && version.time <= row.time);
                so_far
                    .max_by_key(|version| version.time)
                    .filter(|version| version.value >= least)
                    .map(|version| version.id)
                    .into_iter()
                    .collect()
            };
            let query =
                format!("SELECT a.id, b.id FROM a {kind} JOIN {name} FOR SYSTEM_TIME AS OF a.ts AS b ON a.k = b.k");
            assert_answer(&sandbox, &declared, &query, joined(&left, kind == "LEFT", version));
        }
    }
}

fn lookup_joins_equal_nested_loops() {
    let (sandbox, left, right) = (Sandbox::new(), events(60, 200), events(61, 120));
    let declared = declare(&sandbox, "a", &left, COMPLETE[0], ", p AS PROCTIME()")
        + &declare(&sandbox, "b", &right, COMPLETE[0], "")
        + &declare(&sandbox, "keyed", &right, COMPLETE[1], ", PRIMARY KEY (k)");
    for kind in ["INNER", "LEFT"] {
        let query = |table: &str, on: &str| {
            format!("SELECT a.id, b.id FROM a {kind} JOIN {table} FOR SYSTEM_TIME AS OF a.p AS b ON {on}")
        };
        let by_value = |row: &Event| {
            right
                .iter()
                .filter(|other| row.value.is_some() && other.value == row.value && other.key <= row.key)
                .map(|other| other.id)
                .collect()
        };
        assert_answer(
            &sandbox,
            &declared,
            &query("b", "a.v = b.v AND b.k <= a.k"),
            joined(&left, kind == "LEFT", by_value),
        );
        let last = |row: &Event| {
            right.iter().rfind(|other| other.key == row.key + 1).map(|other| other.id).into_iter().collect()
        };
        assert_answer(&sandbox, &declared, &query("keyed", "a.k + 1 = b.k"), joined(&left, kind == "LEFT", last));
    }
}

fn deduplication_and_window_ranks_equal_the_sorted_rows() {
    let (sandbox, events) = (Sandbox::new(), events(70, 300));
    let partitions = partitions(&events);
    let ids = |rows: Vec<&Event>| rows.iter().map(|row| row.id.to_string()).collect::<Vec<_>>();
    let windows =
        || partitions.iter().flat_map(|rows| rows.chunk_by(|a, b| a.time.div_euclid(10) == b.time.div_euclid(10)));
    let by_window = "TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND) QUALIFY ROW_NUMBER() OVER (PARTITION BY k, window_start, window_end";
    for layout in COMPLETE {
        let declared = declare(&sandbox, "t", &events, layout, "");
        let check = |from: &str, rows| assert_answer(&sandbox, &declared, &format!("SELECT id FROM {from}"), ids(rows));
        check(
            "t QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts) = 1",
            partitions.iter().map(|rows| &rows[0]).collect(),
        );
        check(
            "t QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts) > 2",
            partitions.iter().flat_map(|rows| &rows[2..]).collect(),
        );
        check(&format!("{by_window} ORDER BY ts) <= 2"), windows().flat_map(|rows| rows.iter().take(2)).collect());
    }
}

/// Each result is printed while the input is still open.
fn processing_time_needs_no_further_input() {
    let sandbox = Sandbox::new();
    sandbox.write("names.csv", "5,five\n");
    let queries = [
        (
            "SELECT SUM(n) FROM SESSION(TABLE t, DESCRIPTOR(p), INTERVAL '0.3' SECOND) GROUP BY window_start, window_end",
            &["12"][..],
        ),
        ("SELECT n FROM SESSION(TABLE t PARTITION BY n, DESCRIPTOR(p), INTERVAL '0.05' SECOND)", &["5", "7"]),
        ("SELECT SUM(n) FROM t GROUP BY SESSION(p, INTERVAL '0.3' SECOND)", &["12"]),
        ("SELECT SUM(n) OVER (ORDER BY p) FROM t", &["5", "12"]),
        (
            "SELECT MAX(n) OVER (ORDER BY p RANGE INTERVAL '1' HOUR PRECEDING) - LAG(n, 1, 0) OVER (ORDER BY p) FROM t",
            &["5", "2"],
        ),
        ("SELECT LEAD(n) OVER (ORDER BY p) FROM t", &["7"]),
        ("SELECT name FROM t LEFT JOIN names FOR SYSTEM_TIME AS OF t.p ON t.n = names.n", &["five", r"\N"]),
    ];
    let tables = table("n INT, name STRING", "names.csv", "'format' = 'csv'").replace("TABLE t", "TABLE names")
        + &table("n INT, p AS PROCTIME()", "-", "'format' = 'csv'");
    for (query, expected) in queries {
        let mut child = sandbox.command(&["-o", "tsv", "-c", &format!("{tables} {query}")]).spawn().unwrap();
        child.stdin.as_mut().unwrap().write_all(b"5\n7\n").unwrap();
        let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().skip(1).take(expected.len());
        assert_eq!(lines.map(Result::unwrap).collect::<Vec<_>>(), expected, "{query}");
        assert_eq!(Ran::of(child).status, Some(0));
    }
}

fn ties_among_updated_rows_go_by_their_values() {
    let (sandbox, events) = (Sandbox::new(), events(1, 200));
    let query = "SELECT id, LAG(id) OVER (ORDER BY n) FROM (SELECT id, COUNT(*) AS n FROM t GROUP BY id)";
    let expected = (0..events.len()).map(|id| format!("{id}\t{}", cell(id.checked_sub(1)))).collect();
    assert_answer(&sandbox, &declare(&sandbox, "t", &events, COMPLETE[1], ""), query, expected);
}
