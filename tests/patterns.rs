//! MATCH_RECOGNIZE against a plain backtracking matcher, on random streams.

use std::io::{BufRead, BufReader, Write};

use fastrand::Rng;

use crate::sandbox::{Ran, Sandbox, sorted, table};

crate::trials![
    patterns_that_flink_refuses_follow_sql,
    patterns_that_flink_takes_follow_its_rules,
    late_rows_are_dropped_at_any_chunk_size_and_parallelism,
    all_rows_per_match_has_running_and_final_measures,
    long_runs_take_linear_time,
    a_huge_run_of_overlapping_matches_is_refused,
    a_condition_fails_only_on_a_row_that_it_is_asked_about,
    processing_time_ends_a_match_without_input,
    a_match_that_the_end_completes_reaches_its_window,
    errors_name_the_place_and_the_remedy,
];

#[derive(Clone, Copy)]
struct Event {
    id: usize,
    key: u8,
    value: i64,
    second: i64,
}

/// Values come in runs, so that some matches are long.
fn events(random: &mut Rng) -> Vec<Event> {
    let (keys, mut value) = (random.u8(1..4), 0);
    let event = |id| {
        value = if random.usize(..if id % 200 < 80 { 1 } else { 60 }) == 0 { random.i64(0..6) } else { value };
        Event { id, key: random.u8(..keys), value, second: id as i64 / 2 - random.i64(0..3) * random.i64(0..4) }
    };
    (0..400).map(event).collect()
}

fn declare(sandbox: &Sandbox, events: &[Event], delay: Option<i64>) -> String {
    let line = |event: &Event| format!("{},{},{},{}\n", event.id, event.key, event.value, event.second);
    sandbox.write("t.csv", events.iter().map(line).collect::<String>());
    let watermark =
        delay.map_or(String::new(), |delay| format!(", WATERMARK FOR ts AS ts - INTERVAL '{delay}' SECOND"));
    table(&format!("id INT, k INT, v INT, s BIGINT, ts AS TO_TIMESTAMP_LTZ(s, 0){watermark}"), "t.csv", "")
}

/// One partition's rows, a second apart, with these values.
fn series(sandbox: &Sandbox, values: impl IntoIterator<Item = i64>) -> String {
    let event = |(id, value)| Event { id, key: 0, value, second: id as i64 };
    declare(sandbox, &values.into_iter().enumerate().map(event).collect::<Vec<_>>(), Some(1))
}

const NAMES: [char; 3] = ['A', 'B', 'C'];

/// What a condition sees: the partition's values up to the tested row, and those of its own variable, of A and of
/// the whole match. The tested row is the last of each list that it belongs to.
struct Seen {
    partition: Vec<i64>,
    own: Vec<i64>,
    of_a: Vec<i64>,
    all: Vec<i64>,
    value: i64,
}

fn back(values: &[i64], offset: usize) -> Option<i64> {
    values.iter().nth_back(offset).copied()
}

/// In the text, `@` is the variable.
type Condition = (&'static str, fn(&Seen) -> bool);

const CONDITIONS: &[Condition] = &[
    ("@.v < 3", |seen| seen.value < 3),
    ("v > 1", |seen| seen.value > 1),
    ("MOD(@.v, 2) = 0", |seen| seen.value % 2 == 0),
    ("v >= PREV(v)", |seen| back(&seen.partition, 1).is_some_and(|before| seen.value >= before)),
    ("@.v <> PREV(@.v, 3)", |seen| back(&seen.partition, 3).is_some_and(|before| seen.value != before)),
    ("@.v >= COALESCE(LAST(@.v, 1), 1)", |seen| seen.value >= back(&seen.own, 1).unwrap_or(1)),
    ("v <= COALESCE(LAST(v, 2), 4)", |seen| seen.value <= back(&seen.all, 2).unwrap_or(4)),
    ("v > COALESCE(A.v, 0) - 2", |seen| seen.value > back(&seen.of_a, 0).unwrap_or(0) - 2),
    ("v <= COALESCE(FIRST(@.v, 1), 3)", |seen| seen.value <= seen.own.get(1).copied().unwrap_or(3)),
    ("SUM(@.v + 1) < 8", |seen| seen.own.iter().map(|value| value + 1).sum::<i64>() < 8),
    ("COUNT(*) <= 4", |seen| seen.all.len() <= 4),
];

enum Pattern {
    Variable(usize),
    Sequence(Vec<Pattern>),
    Choice(Vec<Pattern>),
    Repeat { inner: Box<Pattern>, least: usize, most: Option<usize>, reluctant: bool },
}

impl Pattern {
    fn repeated(self, random: &mut Rng, least: usize) -> Pattern {
        let most = random.bool().then(|| least + random.usize(2..4));
        Pattern::Repeat { inner: self.into(), least, most, reluctant: random.u8(..3) == 0 }
    }

    /// A, perhaps B, and C, in one of the forms that Flink takes.
    fn of_flink(random: &mut Rng) -> Pattern {
        let [first, second] = [random.usize(0..3), random.usize(1..3)];
        let middle = random.bool().then(|| Pattern::Variable(1).repeated(random, second));
        let parts = [Some(Pattern::Variable(0).repeated(random, first)), middle, Some(Pattern::Variable(2))];
        Pattern::Sequence(parts.into_iter().flatten().collect())
    }

    /// It has A twice, which Flink refuses. No row fits a repetition in two ways, or the model would take too long.
    fn of_sql(random: &mut Rng) -> Pattern {
        let part = |random: &mut Rng, variable: usize, least: usize| {
            let (own, other) = (Pattern::Variable(variable), Pattern::Variable(random.usize(..3)));
            match random.u8(..4) {
                0 => own,
                1 => own.repeated(random, least),
                2 => Pattern::Sequence(vec![own, other]).repeated(random, least),
                _ => Pattern::Choice(vec![own.repeated(random, 1), other]),
            }
        };
        let [middle, least] = [random.usize(1..3), random.usize(..2)];
        Pattern::Sequence(vec![part(random, 0, 1), part(random, middle, 0), part(random, 0, least)])
    }

    fn text(&self) -> String {
        let joined = |parts: &[Pattern], between| parts.iter().map(Pattern::text).collect::<Vec<_>>().join(between);
        match self {
            Pattern::Variable(variable) => NAMES[*variable].into(),
            Pattern::Sequence(parts) => format!("({})", joined(parts, " ")),
            Pattern::Choice(branches) => format!("({})", joined(branches, " | ")),
            Pattern::Repeat { inner, least, most, reluctant } => {
                let most = most.map_or(String::new(), |most| most.to_string());
                format!("{}{{{least},{most}}}{}", inner.text(), if *reluctant { "?" } else { "" })
            }
        }
    }
}

struct Query {
    pattern: Pattern,
    follows_flink: bool,
    conditions: [Condition; 3],
    skips_past: bool,
    within: Option<i64>,
}

impl Query {
    fn new(random: &mut Rng, follows_flink: bool) -> Query {
        Query {
            pattern: if follows_flink { Pattern::of_flink(random) } else { Pattern::of_sql(random) },
            follows_flink,
            conditions: NAMES.map(|_| CONDITIONS[random.usize(..CONDITIONS.len())]),
            skips_past: random.bool(),
            // Flink's rules hide the matches behind an attempt that is open at the end. WITHIN leaves none open.
            within: if random.bool() { Some(random.i64(2..45)) } else { follows_flink.then_some(1000) },
        }
    }

    fn text(&self) -> String {
        let define =
            |(name, (text, _)): (char, Condition)| format!("{name} AS {}", text.replace('@', &name.to_string()));
        format!(
            "SELECT * FROM t MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES id AS id, SUM(A.id) AS a, \
             SUM(B.id) AS b, CLASSIFIER() AS name, FIRST(id) AS opener, MATCH_NUMBER() AS n \
             ONE ROW PER MATCH AFTER MATCH SKIP {} PATTERN {} {} DEFINE {})",
            if self.skips_past { "PAST LAST ROW" } else { "TO NEXT ROW" },
            self.pattern.text(),
            self.within.map_or(String::new(), |seconds| format!("WITHIN INTERVAL '{seconds}' SECOND")),
            NAMES.into_iter().zip(self.conditions).map(define).collect::<Vec<_>>().join(", "),
        )
    }

    /// The rows of the result, sorted.
    fn model(&self, events: &[Event]) -> Vec<String> {
        let mut output = Vec::new();
        for key in 0..=u8::MAX {
            let mut rows: Vec<Event> = events.iter().filter(|event| event.key == key).copied().collect();
            rows.sort_by_key(|event| event.second);
            let (mut start, mut number) = (0, 0);
            while start < rows.len() {
                let Some(variables) = (Model { query: self, rows: &rows, start }).best() else {
                    start += 1;
                    continue;
                };
                let sum = |wanted| {
                    let own = variables.iter().zip(&rows[start..]).filter(|(variable, _)| **variable == wanted);
                    own.map(|(_, row)| row.id).reduce(|a, b| a + b).map_or("\\N".into(), |sum| sum.to_string())
                };
                let (last, name) = (rows[start + variables.len() - 1].id, NAMES[variables[variables.len() - 1]]);
                number += 1;
                output.push(format!("{key}\t{last}\t{}\t{}\t{name}\t{}\t{number}", sum(0), sum(1), rows[start].id));
                start += if self.skips_past { variables.len() } else { 1 };
            }
        }
        output.sort_unstable();
        output
    }
}

/// Tries every way to match from one row. A way is the variable of each row so far.
struct Model<'a> {
    query: &'a Query,
    rows: &'a [Event],
    start: usize,
}

/// What is to be done after a part of the pattern. It says whether the search is over.
type Then<'a> = &'a mut dyn FnMut(&[usize]) -> bool;

impl Model<'_> {
    fn best(&self) -> Option<Vec<usize>> {
        let mut found = Vec::new();
        self.ways(&self.query.pattern, &[], &mut |way| {
            found.push(way.to_vec());
            !self.query.follows_flink
        });
        found.into_iter().min_by_key(|way| (way.len(), way.clone()))
    }

    fn holds(&self, variable: usize, way: &[usize]) -> bool {
        let is_in_time =
            |row: &&Event| self.query.within.is_none_or(|it| row.second - self.rows[self.start].second < it);
        let Some(row) = self.rows.get(self.start + way.len()).filter(is_in_time) else { return false };
        let partition: Vec<i64> = self.rows[..=self.start + way.len()].iter().map(|row| row.value).collect();
        let all = partition[self.start..].to_vec();
        let of =
            |wanted| way.iter().chain([&variable]).zip(&all).filter(|it| *it.0 == wanted).map(|it| *it.1).collect();
        self.query.conditions[variable].1(&Seen { own: of(variable), of_a: of(0), partition, all, value: row.value })
    }

    fn ways(&self, pattern: &Pattern, way: &[usize], then: Then) -> bool {
        match pattern {
            Pattern::Variable(variable) => self.holds(*variable, way) && then(&[way, &[*variable]].concat()),
            Pattern::Sequence(parts) => self.sequence(parts, way, then),
            Pattern::Choice(branches) => branches.iter().any(|branch| self.ways(branch, way, then)),
            Pattern::Repeat { .. } => self.repeat(pattern, 0, way, then),
        }
    }

    fn sequence(&self, parts: &[Pattern], way: &[usize], then: Then) -> bool {
        let Some((first, rest)) = parts.split_first() else { return then(way) };
        self.ways(first, way, &mut |way| self.sequence(rest, way, then))
    }

    fn repeat(&self, pattern: &Pattern, count: usize, way: &[usize], then: Then) -> bool {
        let Pattern::Repeat { inner, least, most, reluctant } = pattern else { unreachable!() };
        let keeps_the_row = matches!(**inner, Pattern::Variable(variable)
            if self.query.follows_flink && !reluctant && self.holds(variable, way));
        let may_leave = count >= *least && !keeps_the_row;
        (may_leave && *reluctant && then(way))
            || (Some(count) != *most && self.ways(inner, way, &mut |way| self.repeat(pattern, count + 1, way, then)))
            || (may_leave && !reluctant && then(way))
    }
}

fn settings(bytes: usize, workers: usize) -> String {
    format!("SET 'weir.source.chunk-bytes' = '{bytes}'; SET 'parallelism.default' = '{workers}';")
}

fn equals_the_model(follows_flink: bool) {
    let (sandbox, mut random, mut matches) = (Sandbox::new(), Rng::with_seed(11), 0);
    for _ in 0..60 {
        let (events, query) = (events(&mut random), Query::new(&mut random, follows_flink));
        let (expected, declared) = (query.model(&events), declare(&sandbox, &events, random.bool().then_some(7)));
        let settings = settings([11, 200, 1 << 20][random.usize(..3)], random.usize(1..4));
        let ran = sandbox.sql(&format!("{settings}{declared}{}", query.text()));
        assert_eq!(sorted(&ran.lines()[1..]), expected, "{settings} {}", query.text());
        assert_eq!(ran.stderr, "");
        matches += expected.len();
    }
    assert!(matches > 1000, "only {matches} matches were compared");
}

fn patterns_that_flink_refuses_follow_sql() {
    equals_the_model(false);
}

fn patterns_that_flink_takes_follow_its_rules() {
    equals_the_model(true);
}

fn late_rows_are_dropped_at_any_chunk_size_and_parallelism() {
    let (sandbox, mut random) = (Sandbox::new(), Rng::with_seed(12));
    for round in 0..8 {
        let (events, query, mut watermark) = (events(&mut random), Query::new(&mut random, round % 2 == 0), i64::MIN);
        let is_on_time = |event: &Event| {
            watermark = watermark.max(event.second - 2);
            event.second > watermark
        };
        let on_time: Vec<Event> = events.iter().copied().filter(is_on_time).collect();
        let (expected, declared) = (query.model(&on_time), declare(&sandbox, &events, Some(2)));
        let runs = [(1 << 20, 1), (9, 1), (9, 4), (300, 3)].map(|(bytes, workers)| {
            let ran = sandbox.sql(&format!("{}{declared}{}", settings(bytes, workers), query.text()));
            assert_eq!(sorted(&ran.lines()[1..]), expected, "{bytes} bytes, {workers} workers: {}", query.text());
            assert!(ran.stderr.contains(&format!(" {} late rows", events.len() - on_time.len())), "{}", ran.stderr);
            ran.stdout
        });
        assert!(runs.iter().all(|run| *run == runs[0]), "the order is not repeatable: {}", query.text());
    }
}

fn all_rows_per_match_has_running_and_final_measures() {
    let sandbox = Sandbox::new();
    let query = "SELECT * EXCEPT (ts, s) FROM t MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts \
        MEASURES MATCH_NUMBER() AS n, CLASSIFIER() AS name, RUNNING SUM(U.v) AS so_far, FINAL SUM(U.v) AS total, \
        LAST(U.v, 1) AS earlier, FINAL LAST(U.v) AS top, PREV(v) AS prior \
        ALL ROWS PER MATCH AFTER MATCH SKIP PAST LAST ROW PATTERN (S U+) DEFINE U AS v > PREV(v))";
    let expected = [
        "k n name so_far total earlier top prior id v",
        "0 1 S \\N 7 \\N 4 5 1 1",
        "0 1 U 3 7 \\N 4 1 2 3",
        "0 1 U 7 7 3 4 3 3 4",
        "0 2 S \\N 9 \\N 9 4 4 2",
        "0 2 U 9 9 \\N 9 2 5 9",
    ];
    let ran = sandbox.sql(&(series(&sandbox, [5, 1, 3, 4, 2, 9]) + query));
    assert_eq!(ran.lines(), expected.map(|line| line.replace(' ', "\t")));
}

/// Trying the rest of the run from each of its rows would take hours.
fn long_runs_take_linear_time() {
    let sandbox = Sandbox::new();
    let declared = series(&sandbox, std::iter::repeat_n(1, 30_000).chain([0, 2]));
    let lengths = [
        ("(A+)", 30_000),
        ("(A* B)", 1),
        ("(A+ B)", 0),
        ("((A A)+ B)", 0),
        ("((A | A)* B)", 1),
        ("(((A*)*)+ B)", 1),
        ("(A+ Z B) WITHIN INTERVAL '15000' SECOND", 15_000),
    ];
    for (pattern, length) in lengths {
        let query = format!(
            "SELECT COALESCE(SUM(n), 0) FROM t MATCH_RECOGNIZE (ORDER BY ts MEASURES COUNT(*) AS n \
             AFTER MATCH SKIP PAST LAST ROW PATTERN {pattern} DEFINE A AS v = 1, B AS v = 2)"
        );
        assert_eq!(sandbox.sql(&format!("{declared}{query}")).lines()[1], length.to_string(), "{pattern}");
    }
}

fn a_huge_run_of_overlapping_matches_is_refused() {
    let sandbox = Sandbox::new();
    let query = "SELECT * FROM t MATCH_RECOGNIZE (ORDER BY ts MEASURES B.id AS id PATTERN (A* B) DEFINE A AS v = 1)";
    let ran = sandbox.sql(&(series(&sandbox, std::iter::repeat_n(1, 101_000).chain([0])) + query));
    ran.fails_with(&["reads the same 100000 rows", "SKIP PAST LAST ROW"]);
}

fn a_condition_fails_only_on_a_row_that_it_is_asked_about() {
    let sandbox = Sandbox::new();
    let query = |condition| {
        series(&sandbox, [1, 2, 0, 4])
            + "SELECT * FROM t MATCH_RECOGNIZE (ORDER BY ts MEASURES B.v AS v AFTER MATCH SKIP PAST LAST ROW "
            + &format!("PATTERN (A B) DEFINE B AS {condition})")
    };
    assert_eq!(sandbox.sql(&query("8 / B.v > 0")).lines(), ["v", "2", "4"]);
    assert_eq!(sandbox.sql(&query("8 / B.v > A.v")).lines(), ["v", "2", "4"]);
    sandbox.sql(&query("8 / A.v > B.v")).fails_with(&["zero", "8 / A.v"]);
}

fn processing_time_ends_a_match_without_input() {
    let sandbox = Sandbox::new();
    let query = "SELECT n FROM t MATCH_RECOGNIZE (ORDER BY p MEASURES FIRST(A.n) AS n, MATCH_PROCTIME() AS p \
                 PATTERN (A+) WITHIN INTERVAL '0.05' SECOND DEFINE A AS n > 0)";
    let script = table("n INT, p AS PROCTIME()", "-", "'format' = 'csv'") + query;
    let mut child = sandbox.command(&["-o", "tsv", "-c", &script]).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(b"5\n").unwrap();
    let lines: Vec<String> =
        BufReader::new(child.stdout.as_mut().unwrap()).lines().take(2).map(Result::unwrap).collect();
    assert_eq!(lines, ["n", "5"]);
    assert_eq!(Ran::of(child).status, Some(0));
}

fn a_match_that_the_end_completes_reaches_its_window() {
    let sandbox = Sandbox::new();
    let rows = [(0, 1, 0), (1, 1, 1), (1, 0, 2), (1, 0, 50), (1, 0, 60)];
    let events = rows.map(|(key, value, second)| Event { id: 0, key, value, second });
    let query = "CREATE VIEW m AS SELECT * FROM t MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts \
                 MEASURES MATCH_ROWTIME() AS rt PATTERN (A+) DEFINE A AS v = 1); \
                 SELECT COUNT(*) AS n FROM TUMBLE(TABLE m, DESCRIPTOR(rt), INTERVAL '10' SECOND) \
                 GROUP BY window_start, window_end";
    assert_eq!(sandbox.sql(&(settings(9, 1) + &declare(&sandbox, &events, Some(1)) + query)).lines(), ["n", "2"]);
}

fn errors_name_the_place_and_the_remedy() {
    let sandbox = Sandbox::new();
    let declared =
        series(&sandbox, [1; 40]) + "CREATE TABLE g (v INT, ts TIMESTAMP(3)) WITH ('connector' = 'datagen');";
    // What is written in the query, and what stands in for it. The caret is under the text in square brackets.
    let query = "SELECT * FROM t MATCH_RECOGNIZE (\nORDER BY ts\nMEASURES A.v AS n\nPATTERN (A B)\nDEFINE A AS v > 0)";
    let cases = [
        ("(A B)", "([PERMUTE](A, B))", "write out the orders"),
        ("(A B)", "(A [{]- B -})", "CLASSIFIER()"),
        ("(A B)", "([^]A B)", "anchors"),
        ("(A B)", "(A B [$])", "anchors"),
        ("(A B)", "(A B) [SUBSET] U = (A, B)", "name each variable"),
        ("(A B)", "[(A? B*)]", "make one variable required"),
        ("(A B)", "[(A{1000000} B)]", "COUNT(A.x)"),
        ("(A B)", "(A[{3,2}] B)", "{2,5}"),
        ("(A B)", "(A+[+] B)", "expected a pattern variable"),
        ("(A B)", "(A B) WITHIN [5]", "INTERVAL '10' MINUTE"),
        ("(A B)\nDEFINE A AS v > 0", "[((A | B)+ C)]\nDEFINE C AS SUM(A.v) < 0", "exclude each other"),
        ("PATTERN", "AFTER MATCH SKIP TO [A] PATTERN", "SKIP TO NEXT ROW"),
        ("A.v AS n", "[Z].v AS n", "its variables are"),
        ("A.v AS n", "A.[w] AS n", "the columns are"),
        ("A.v AS n", "[SUM(A.v + B.v)] AS n", "once for each variable"),
        ("A.v AS n", "SUM([LAST(A.v)]) AS n", "apply it to a column"),
        ("A.v AS n", "LAST(A.v, [-1]) AS n", "from 0 up"),
        ("A.v AS n", "A.v AS n, B.v AS [n]", "another name"),
        ("v > 0", "[NEXT(v)] > 0", "a variable of its own"),
        ("v > 0", "[v + 1]", "compare it with something"),
        ("v > 0", "v > 0, [A] AS v < 9", "AND"),
        ("BY ts", "BY [v]", "expected a timestamp"),
        ("BY ts", "BY [NULLIF(ts, ts)]", "NULL"),
        ("BY ts", "BY [ts] DESC", "remove DESC"),
        ("t MATCH_RECOGNIZE (\nORDER BY ts", "g MATCH_RECOGNIZE (\nORDER BY [ts]", "WATERMARK FOR ts"),
        ("FROM t", "FROM ([SELECT] v, MAX(ts) AS ts FROM g GROUP BY v)", "only added"),
    ];
    for (written, replacement, remedy) in cases {
        let marked = query.replace(written, replacement);
        let line = marked.lines().find(|line| line.contains('[')).unwrap();
        let (start, end) = (line.find('[').unwrap(), line.find(']').unwrap());
        let caret = format!("| {}{}", " ".repeat(start), "^".repeat(end - start - 1));
        sandbox.sql(&format!("{declared}\n{}", marked.replace(['[', ']'], ""))).fails_with(&[&caret, remedy]);
    }
}
