//! Late rows, the watermarks that make them late, and the state that watermarks free.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::Command;

use weir::{ChangeBatch, Delivery, Outcome, Session, Sink, Source};

use crate::sandbox::{Ran, Sandbox, eventually, table};
use crate::streams::{Layout, answer, declare, events};

crate::trials![
    answers_with_late_rows_do_not_depend_on_chunks_or_workers,
    the_reported_delay_keeps_every_row,
    late_rows_are_listed_with_their_lines,
    the_list_has_the_first_thousand,
    an_idle_table_is_left_behind_and_its_old_rows_are_late,
    a_quiet_table_is_named,
    a_null_time_names_its_row,
    state_does_not_grow_with_the_input,
];

/// Over tables `t` and `r`, of which `r` has a key.
const QUERIES: [&str; 11] = [
    "SELECT id, SUM(v) OVER (PARTITION BY k ORDER BY ts RANGE INTERVAL '4' SECOND PRECEDING) FROM t",
    "SELECT id, COUNT(*) OVER (PARTITION BY k ORDER BY ts) FROM t",
    "SELECT k, window_start, window_end, SUM(v) FROM SESSION(TABLE t PARTITION BY k, DESCRIPTOR(ts), INTERVAL '2' SECOND) GROUP BY ALL",
    "SELECT id, window_end FROM SESSION(TABLE t PARTITION BY k, DESCRIPTOR(ts), INTERVAL '2' SECOND)",
    "SELECT k, window_end, SUM(v) FROM HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '6' SECOND) GROUP BY k, window_start, window_end",
    "SELECT t.id, r.id FROM t LEFT JOIN r FOR SYSTEM_TIME AS OF t.ts ON t.k = r.k",
    "SELECT t.id, r.id FROM t FULL JOIN r ON t.k = r.k AND r.ts BETWEEN t.ts - INTERVAL '1' SECOND AND t.ts + INTERVAL '2' SECOND",
    "SELECT id, MAX(v) OVER (PARTITION BY k ORDER BY ts ROWS 3 PRECEDING) FROM t",
    "SELECT id FROM t ORDER BY ts",
    "SELECT id FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '5' SECOND) \
     QUALIFY ROW_NUMBER() OVER (PARTITION BY k, window_start, window_end ORDER BY id) <= 2",
    "SELECT k, window_end, MAX(recent) FROM TUMBLE((SELECT t.k, t.ts, SUM(r.v) OVER (PARTITION BY t.k ORDER BY t.ts ROWS 2 PRECEDING) AS recent \
     FROM t JOIN r FOR SYSTEM_TIME AS OF t.ts ON t.k = r.k), DESCRIPTOR(ts), INTERVAL '5' SECOND) GROUP BY k, window_start, window_end",
];

fn tables(sandbox: &Sandbox, seed: u64, rows: usize, delay: i64) -> String {
    let layout = Layout { delay: Some(delay), files: 1 };
    declare(sandbox, "t", &events(seed, rows), layout, "")
        + &declare(sandbox, "r", &events(seed + 100, rows), layout, ", PRIMARY KEY (k)")
}

fn answers_with_late_rows_do_not_depend_on_chunks_or_workers() {
    for (seed, delay) in [(1, 0), (2, 2), (3, 5)] {
        let sandbox = Sandbox::new();
        let tables = tables(&sandbox, seed, 300, delay);
        for query in QUERIES {
            let (rows, warnings) = answer(&sandbox, &tables, query);
            assert!(rows.len() > 20 && warnings.contains("late row"), "{query}: {warnings}");
        }
    }
}

fn the_reported_delay_keeps_every_row() {
    let sandbox = Sandbox::new();
    for query in QUERIES {
        let report = |delay| sandbox.sql(&(tables(&sandbox, 4, 300, delay) + query)).stderr;
        let enough: i64 = report(1).split('\'').nth(1).unwrap().parse().unwrap();
        assert_eq!(report(enough), "", "{query}");
    }
}

const TIMED: &str = "note STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND";
const PER_MINUTE: &str =
    "SELECT COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end;";

fn late_rows_are_listed_with_their_lines() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "d/a.csv",
        "note,ts\n\"two\nlines\",2026-01-01 09:05:00\n\nlate,2026-01-01 09:01:00\nfine,2026-01-01 09:04:59\n",
    );
    sandbox.write("d/b.csv", "early,2026-01-01 08:00:00\nnext,2026-01-01 08:30:00\nlate,2026-01-01 08:10:00\n");
    let declared = table(TIMED, "d", "'format' = 'csv'");
    for bytes in [1 << 20, 7] {
        let script =
            format!("SET 'weir.source.chunk-bytes' = '{bytes}'; {declared} {PER_MINUTE} SHOW TABLES; SHOW LATE ROWS;");
        let ran = sandbox.sql(&script);
        let mut listed: Vec<&str> =
            ran.lines().into_iter().skip_while(|line| !line.starts_with("table\tfile")).collect();
        listed[1..].sort_unstable();
        let expected = [
            "table\tfile\tline\tevent time\twatermark",
            "t\td/a.csv\t5\t2026-01-01 09:01:00.000\t2026-01-01 09:04:59.000",
            "t\td/b.csv\t3\t2026-01-01 08:10:00.000\t2026-01-01 08:29:59.000",
        ];
        assert_eq!(listed, expected);
        assert!(ran.stderr.contains("2 late rows") && ran.stderr.contains("SHOW LATE ROWS"));
    }
    let ran = sandbox.sql(&format!("{declared} {PER_MINUTE} SELECT 1; SHOW LATE ROWS;"));
    assert!(ran.lines().last().unwrap().starts_with("table\t"));
}

fn the_list_has_the_first_thousand() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "first,2026-01-02 00:00:00\n".to_owned() + &"late,2026-01-01 00:00:00\n".repeat(7000));
    let settings = "SET 'weir.source.chunk-bytes' = '3000'; SET 'parallelism.default' = '3';";
    let ran =
        sandbox.sql(&format!("{settings} {} {PER_MINUTE} SHOW LATE ROWS;", table(TIMED, "t.csv", "'format' = 'csv'")));
    assert!(ran.lines()[3..].iter().map(|row| row.split('\t').nth(2).unwrap().parse::<usize>().unwrap()).eq(2..1002));
    assert!(ran.stderr.contains("7,000 late rows"), "{}", ran.stderr);
}

/// Declares `t` as the union of a file and a named pipe.
fn with_a_pipe(sandbox: &Sandbox, options: &str) -> String {
    let [file, pipe] =
        [sandbox.write("busy.csv", "a,2026-01-01 09:00:10\nb,2026-01-01 09:05:00\n"), sandbox.path().join("quiet.csv")];
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let declared = |name: &str, path: &std::path::Path, options: &str| {
        table(TIMED, path.to_str().unwrap(), &format!("'format' = 'csv'{options}"))
            .replace("TABLE t", &format!("TABLE {name}"))
    };
    declared("busy", &file, "")
        + &declared("quiet", &pipe, options)
        + "CREATE VIEW t AS SELECT * FROM busy UNION ALL SELECT * FROM quiet;"
}

fn an_idle_table_is_left_behind_and_its_old_rows_are_late() {
    let ways =
        [("SET 'table.exec.source.idle-timeout' = '50 ms';", ""), ("", ", 'scan.watermark.idle-timeout' = '50 ms'")];
    for (setting, option) in ways {
        let sandbox = Sandbox::new();
        let script = format!("{setting} {} {PER_MINUTE} SHOW LATE ROWS", with_a_pipe(&sandbox, option));
        let mut child = sandbox.command(&["-o", "tsv", "-c", &script]).spawn().unwrap();
        let mut pipe = File::options().write(true).open(sandbox.path().join("quiet.csv")).unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert_eq!(lines.nth(1).unwrap(), "1");
        pipe.write_all(b"old,2026-01-01 09:00:20\nnew,2026-01-01 09:05:30\n").unwrap();
        drop(pipe);
        let rest: Vec<String> = lines.collect();
        assert_eq!(rest[0], "2");
        assert!(rest[2].ends_with("quiet.csv\t1\t2026-01-01 09:00:20.000\t2026-01-01 09:05:00.000"), "{rest:?}");
        assert!(Ran::of(child).stderr.contains("1 late row"));
    }
}

struct Discard;

impl Sink for Discard {
    fn write(&mut self, _: &ChangeBatch, _: &[u8]) -> weir::Result<()> {
        Ok(())
    }
}

fn start(script: &str, sink: impl Sink + 'static) -> weir::Job {
    let mut session = Session::default();
    let outcomes = script
        .split(';')
        .filter(|text| !text.trim().is_empty())
        .map(|text| session.execute(Source::new(text)).unwrap());
    let Some(Outcome::Query(query)) = outcomes.last() else { panic!("the script ends in no query") };
    query.start(Delivery::Table, Box::new(sink)).unwrap()
}

fn a_quiet_table_is_named() {
    let sandbox = Sandbox::new();
    let job = start(&(with_a_pipe(&sandbox, "") + PER_MINUTE), Discard);
    let _pipe = File::options().write(true).open(sandbox.path().join("quiet.csv")).unwrap();
    let quiet = eventually(|| job.metrics().quiet_split).unwrap();
    assert_eq!((quiet.table.as_str(), quiet.times_out, job.metrics().changes_out), ("quiet", false, 0));
}

fn a_null_time_names_its_row() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "1,2026-01-01 09:00:00\n2,\n");
    let declared = table("k INT PRIMARY KEY, ts TIMESTAMP(3)", "t.csv", "'format' = 'csv'");
    for query in [
        "SELECT * FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' DAY)",
        "SELECT COUNT(*) FROM t GROUP BY SESSION(ts, INTERVAL '1' DAY)",
        "SELECT * FROM t JOIN t FOR SYSTEM_TIME AS OF t.ts AS v ON t.k = v.k",
    ] {
        sandbox.sql(&format!("{declared} {query}")).fails_with(&["is NULL", "t.csv:2"]);
    }
}

fn state_does_not_grow_with_the_input() {
    let sandbox = Sandbox::new();
    let most_state = |query: &str, rows: usize| {
        // New keys keep coming, so that keys too must be freed. A versioned table keeps each of its own.
        let lines =
            |keys: usize| (0..rows).map(|n| format!("{n},{},{},{}\n", n / 20 % keys, n % 7, n / 3)).collect::<String>();
        let mut script =
            tables(&sandbox, 0, 1, 5).replace("'path' = '", &format!("'path' = '{}/", sandbox.path().display()));
        let keys = if query.contains("AS OF") || query.contains("ROWS") { 9 } else { rows };
        ["t1/0.csv", "r1/0.csv"].iter().for_each(|file| drop(sandbox.write(file, lines(keys))));
        script += &format!("SET 'weir.source.chunk-bytes' = '2000'; {query}");
        let job = start(&script, Discard);
        job.wait().unwrap();
        job.metrics().vertices.iter().flatten().map(|subtask| subtask.peak_state_bytes).sum::<usize>()
    };
    for query in QUERIES.iter().filter(|query| !query.contains("ORDER BY ts) FROM")) {
        let (small, large) = (most_state(query, 10_000), most_state(query, 60_000));
        assert!(small > 0 && large < 2 * small, "{query}: {small} bytes, then {large}");
    }
}
