//! Random streams that are out of order, and the ways to run a query on them.

use crate::sandbox::{Sandbox, sorted};

#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub id: usize,
    pub key: u8,
    pub value: Option<i64>,
    /// In seconds.
    pub time: i64,
}

/// No event is further behind the latest than this.
pub const LONG_DELAY: i64 = 30;

/// Times tie, pause and go back.
pub fn events(seed: u64, count: usize) -> Vec<Event> {
    let (mut random, mut clock) = (fastrand::Rng::with_seed(seed), -20);
    let event = |id| {
        clock += if random.u8(..25) == 0 { random.i64(5..25) } else { random.i64(0..2) };
        let (key, value) = (random.u8(..4), (random.u8(..8) > 0).then(|| random.i64(-9..50)));
        Event { id, key, value, time: clock - random.i64(0..4) * random.i64(0..6) }
    };
    (0..count).map(event).collect()
}

pub fn cell(value: Option<impl ToString>) -> String {
    value.map_or(r"\N".into(), |value| value.to_string())
}

/// How events are given to a query.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// Of the watermark, if there is one.
    pub delay: Option<i64>,
    /// The events are dealt out among this many files.
    pub files: usize,
}

/// The layouts in which no event is late and ties keep their order.
pub const COMPLETE: [Layout; 2] = [Layout { delay: Some(LONG_DELAY), files: 1 }, Layout { delay: None, files: 1 }];

/// Writes the events, and gives the declaration of their table. `more` goes after its columns.
pub fn declare(sandbox: &Sandbox, name: &str, events: &[Event], layout: Layout, more: &str) -> String {
    let path = format!("{name}{}", layout.files);
    for file in 0..layout.files {
        let line = |Event { id, key, value, time }: &Event| {
            format!("{id},{key},{},{time}\n", value.map_or(String::new(), |value| value.to_string()))
        };
        sandbox.write(
            &format!("{path}/{file}.csv"),
            events.iter().skip(file).step_by(layout.files).map(line).collect::<String>(),
        );
    }
    let watermark = layout.delay.map(|delay| format!(", WATERMARK FOR ts AS ts - INTERVAL '{delay}' SECOND"));
    format!(
        "CREATE TABLE {name} (id INT, k INT, v INT, s BIGINT, ts AS TO_TIMESTAMP_LTZ(s, 0){more}{}) \
         WITH ('connector' = 'filesystem', 'path' = '{path}', 'format' = 'csv');\n",
        watermark.unwrap_or_default()
    )
}

/// The sorted rows and the warnings, which must be the same at any chunk size and parallelism. A result that is
/// printed as it comes is made by one subtask, so each run is repeated under a GROUP BY, which lets there be several.
#[track_caller]
pub fn answer(sandbox: &Sandbox, tables: &str, query: &str) -> (Vec<String>, String) {
    let spread = format!("SELECT * FROM (SELECT *, COUNT(*) AS copies FROM ({query}) GROUP BY ALL) WHERE copies > 0");
    let run = |bytes: usize, workers: usize, query: &str| {
        let ran = sandbox.sql(&format!(
            "SET 'weir.source.chunk-bytes' = '{bytes}'; SET 'parallelism.default' = '{workers}'; {tables} {query}"
        ));
        (sorted(&ran.lines()[1..]).into_iter().map(String::from).collect::<Vec<_>>(), ran.stderr)
    };
    let first = run(1 << 20, 1, query);
    assert_eq!(run(13, 2, query), first, "{query} in small chunks");
    let (counted, warnings) = run(170, 3, &spread);
    let copies = |row: &String| {
        let (row, copies) = row.rsplit_once('\t').unwrap();
        vec![row.to_owned(); copies.parse().unwrap()]
    };
    let mut rows: Vec<String> = counted.iter().flat_map(copies).collect();
    rows.sort_unstable();
    assert_eq!((rows, warnings), first, "{query} on three workers");
    first
}

#[track_caller]
pub fn assert_answer(sandbox: &Sandbox, tables: &str, query: &str, mut expected: Vec<String>) {
    expected.sort_unstable();
    assert!(!expected.is_empty());
    assert_eq!(answer(sandbox, tables, query), (expected, String::new()), "{tables} {query}");
}
