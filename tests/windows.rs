//! Window aggregates against a row-at-a-time model, on random streams with late rows.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};

use crate::sandbox::{Ran, Sandbox, sorted, table};

crate::trials![
    windows_equal_the_model_at_any_chunk_size_and_parallelism,
    the_late_report_names_a_delay_that_keeps_every_row,
    processing_time_windows_close_without_input,
    a_huge_fan_out_is_complete_and_in_order,
];

/// A key, a value, and a time in seconds.
type Event = (u8, i64, i64);

fn events(random: &mut fastrand::Rng) -> Vec<Event> {
    (0..400).map(|n| (random.u8(..4), random.i64(-9..50), n / 3 - 30 - random.i64(0..4) * random.i64(0..6))).collect()
}

fn declare(sandbox: &Sandbox, events: &[Event], delay: i64) -> String {
    sandbox
        .write("t.csv", events.iter().map(|(key, value, time)| format!("{key},{value},{time}\n")).collect::<String>());
    table(
        &format!(
            "k INT, v INT, s BIGINT, ts AS TO_TIMESTAMP_LTZ(s, 0), WATERMARK FOR ts AS ts - INTERVAL '{delay}' SECOND"
        ),
        "t.csv",
        "",
    )
}

/// The rows of the result, and how many events were late. A window is its start and its end.
fn model(events: &[Event], delay: i64, windows: &[(i64, i64)]) -> (Vec<String>, usize) {
    let (mut groups, mut watermark, mut late) = (BTreeMap::<_, Vec<i64>>::new(), i64::MIN, 0);
    for (key, value, time) in events {
        let (open, closed): (Vec<_>, Vec<_>) =
            windows.iter().filter(|(start, end)| (start..end).contains(&time)).partition(|(_, end)| *end > watermark);
        open.into_iter().for_each(|window: &(i64, i64)| groups.entry((*window, *key)).or_default().push(*value));
        late += usize::from(!closed.is_empty());
        watermark = watermark.max(time - delay);
    }
    let rows = groups.into_iter().map(|(((start, end), key), mut values)| {
        let (count, sum, first) = (values.len(), values.iter().sum::<i64>(), values[0]);
        values.sort_unstable();
        values.dedup();
        format!("{start}\t{end}\t{key}\t{count}\t{sum}\t{}\t{}\t{first}", values[0], values.len())
    });
    (rows.collect(), late)
}

fn windows_equal_the_model_at_any_chunk_size_and_parallelism() {
    let hops = |slide: i64, size: i64, offset: i64| {
        (-60..60).map(|n| (n * slide + offset, n * slide + offset + size)).collect()
    };
    type Bounds = Vec<(i64, i64)>;
    let shapes: [(&str, &[i64], Bounds); _] = [
        ("TUMBLE", &[7, 2], hops(7, 7, 2)),
        ("HOP", &[3, 12], hops(3, 12, 0)),
        ("HOP", &[4, 10, -1], hops(4, 10, -1)),
        ("HOP", &[9, 4], hops(9, 4, 0)),
        ("CUMULATE", &[4, 20], (-40..40).map(|n: i64| (n.div_euclid(5) * 20, n * 4 + 4)).collect()),
    ];
    let mut random = fastrand::Rng::with_seed(5);
    for (function, lengths, windows) in shapes {
        let (sandbox, events, delay) = (Sandbox::new(), events(&mut random), random.i64(0..5));
        let lengths: String = lengths.iter().map(|length| format!(", INTERVAL '{length}' SECOND")).collect();
        let (expected, late) = model(&events, delay, &windows);
        // FIRST_VALUE keeps overlapping windows from sharing their work, so both ways are tried.
        for first in ["0", "FIRST_VALUE(v)"] {
            let query = format!(
                "{} SELECT * FROM (SELECT EXTRACT(EPOCH FROM window_start), EXTRACT(EPOCH FROM window_end), k, COUNT(*), SUM(v), MIN(v), \
                 COUNT(DISTINCT v), {first} FROM {function}(TABLE t, DESCRIPTOR(ts){lengths}) GROUP BY window_start, window_end, k)",
                declare(&sandbox, &events, delay)
            );
            let expected: Vec<String> = expected
                .iter()
                .map(|row| if first == "0" { format!("{}\t0", row.rsplit_once('\t').unwrap().0) } else { row.clone() })
                .collect();
            let expected = sorted(&expected.iter().map(String::as_str).collect::<Vec<_>>());
            let mut orders = Vec::new();
            for (bytes, workers) in [(1 << 20, 1), (9, 1), (9, 4), (300, 3)] {
                let ran = sandbox.sql(&format!(
                    "SET 'weir.source.chunk-bytes' = '{bytes}'; SET 'parallelism.default' = '{workers}'; {query}"
                ));
                assert_eq!(
                    sorted(&ran.lines()[1..]),
                    expected,
                    "{function}{lengths}, {bytes} bytes, {workers} workers"
                );
                assert!(ran.stderr.contains(&format!(" {late} late rows")), "{late} were late, but: {}", ran.stderr);
                orders.push(ran.stdout);
            }
            assert_eq!(orders[1], orders[2], "the order depends on the parallelism");
        }
    }
}

fn the_late_report_names_a_delay_that_keeps_every_row() {
    let (sandbox, events) = (Sandbox::new(), events(&mut fastrand::Rng::with_seed(6)));
    let query =
        "SELECT COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '5' SECOND) GROUP BY window_start, window_end";
    let report = |delay| sandbox.sql(&(declare(&sandbox, &events, delay) + query)).stderr;
    let enough: i64 = report(1).split('\'').nth(1).unwrap().parse().unwrap();
    assert_eq!(report(enough), "");
    assert!(report(enough - 2).contains("late row"));
}

fn processing_time_windows_close_without_input() {
    let sandbox = Sandbox::new();
    let query = "SELECT SUM(n) AS n FROM TUMBLE(TABLE t, DESCRIPTOR(p), INTERVAL '0.05' SECOND) GROUP BY window_start, window_end";
    let mut child = sandbox
        .command(&["-o", "tsv", "-c", &(table("n INT, p AS PROCTIME()", "-", "'format' = 'csv'") + query)])
        .spawn()
        .unwrap();
    std::io::Write::write_all(child.stdin.as_mut().unwrap(), b"5\n").unwrap();
    let lines: Vec<String> =
        BufReader::new(child.stdout.as_mut().unwrap()).lines().take(2).map(Result::unwrap).collect();
    assert_eq!(lines, ["n", "5"]);
    assert_eq!(Ran::of(child).status, Some(0));
}

/// Each chunk makes far more batches than may wait, so workers must help and wait for each other.
fn a_huge_fan_out_is_complete_and_in_order() {
    let (sandbox, events) = (Sandbox::new(), (0..6).map(|n| (0, n, n)).collect::<Vec<Event>>());
    let windows = "HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '60000' SECOND)";
    let script = format!(
        "SET 'weir.source.chunk-bytes' = '6'; SET 'parallelism.default' = '3'; {}",
        declare(&sandbox, &events, 0)
    );
    let ran = sandbox.sql(&format!("{script} SELECT v FROM {windows}"));
    assert!(
        ran.lines()[1..].iter().map(|line| line.parse::<usize>().unwrap()).eq((0..360_000).map(|row| row / 60_000))
    );
    let ran = sandbox.sql(&format!(
        "{script} SELECT SUM(n), COUNT(*) FROM (SELECT COUNT(*) AS n FROM {windows} GROUP BY window_end)"
    ));
    assert_eq!(ran.lines()[1], "360000\t60005");
}
