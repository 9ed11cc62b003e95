//! On seeded random changelogs, each stateful operator's output folds to what recomputing from scratch gives. That
//! holds for the exact changelog, the compact one and the final rows, whatever the size of a batch.

use std::collections::BTreeMap;
use std::fmt::Write;

use fastrand::Rng;

use crate::sandbox::{Sandbox, fold, sorted, table};

const SEEDS: u64 = 2;
const CHANGES: usize = 150;
const BATCH_ROWS: [usize; 3] = [1, 3, 1024];

type Cell = Option<i64>;
/// A key and a value, each of one digit or NULL.
type Row = [Cell; 2];
type Table = Vec<Vec<Cell>>;

fn random_row(rng: &mut Rng) -> Row {
    [4, 9].map(|end| (rng.u8(..10) > 0).then_some(rng.i64(0..end)))
}

/// Changes, and the rows that they leave.
fn random_changes(rng: &mut Rng, retracts: bool) -> (Vec<(&'static str, Row)>, Vec<Row>) {
    let (mut changes, mut rows) = (Vec::new(), Vec::<Row>::new());
    while changes.len() < if retracts { CHANGES } else { CHANGES / 5 } {
        let action = if retracts && !rows.is_empty() { rng.u8(..10) } else { 0 };
        if action >= 4 {
            changes.push((if action < 7 { "D" } else { "B" }, rows.remove(rng.usize(..rows.len()))));
        }
        if !(4..7).contains(&action) {
            rows.push(random_row(rng));
            changes.push((if action < 4 { "I" } else { "A" }, rows[rows.len() - 1]));
        }
    }
    (changes, rows)
}

fn text(cell: &Cell, null: &str) -> String {
    cell.map_or(null.into(), |value| value.to_string())
}

/// Runs `script` in every mode. Each line of its files has `line_bytes`, so a chunk's size sets a batch's.
fn agrees(sandbox: &Sandbox, script: &str, line_bytes: usize, expected: &Table) {
    let expected: Vec<String> =
        expected.iter().map(|row| row.iter().map(|cell| text(cell, "\\N")).collect::<Vec<_>>().join("\t")).collect();
    let expected = sorted(&expected.iter().map(String::as_str).collect::<Vec<_>>());
    let compact = ["--changelog", "-D", "table.exec.mini-batch.enabled=true"];
    for rows in BATCH_ROWS {
        for mode in [&["--changelog"][..], &compact, &[]] {
            let size = format!("weir.source.chunk-bytes={}", rows * line_bytes);
            let ran =
                sandbox.run(&[&["-o", "tsv", "-D", "parallelism.default=3", "-D", &size, "-c", script], mode].concat());
            let lines = &ran.lines()[1..];
            let found = if mode.is_empty() {
                sorted(lines)
            } else {
                fold(lines).unwrap_or_else(|fault| panic!("{fault}: {script}"))
            };
            assert_eq!(found, expected, "{rows} rows a batch, {mode:?}: {script}");
        }
    }
}

/// Checks a query over tables `a` and `b`, with columns `k` and `v`, that are changelogs or only grow.
fn check(query: &str, recompute: impl Fn(&[Row], &[Row]) -> Table) {
    for (seed, retracts) in (0..SEEDS).map(|seed| (seed, true)).chain([(SEEDS, false)]) {
        let (sandbox, mut rng, mut script) = (Sandbox::new(), Rng::with_seed(seed), String::new());
        let [a, b] = ["a", "b"].map(|name| {
            let (changes, rows) = random_changes(&mut rng, retracts);
            let lines = changes.iter().map(|(op, [k, v])| format!("{op},{},{}\n", text(k, "n"), text(v, "n")));
            sandbox.write(&format!("{name}.csv"), lines.collect::<String>());
            let source = match retracts {
                true => format!("FROM_CHANGELOG(input => TABLE {name}_log, op_mapping => MAP['I', 'INSERT', 'D', 'DELETE', 'B', 'UPDATE_BEFORE', 'A', 'UPDATE_AFTER'])"),
                false => format!("{name}_log"),
            };
            write!(
                script,
                "CREATE TABLE {name}_log (op STRING, k INT, v INT) WITH ('connector' = 'filesystem', 'path' = '{name}.csv',
                   'format' = 'csv', 'csv.null-literal' = 'n');
                 CREATE VIEW {name} AS SELECT k, v FROM {source};"
            )
            .unwrap();
            rows
        });
        agrees(&sandbox, &(script + query), "I,0,0\n".len(), &recompute(&a, &b));
    }
}

/// Each key's values.
fn groups(rows: &[Row]) -> BTreeMap<Cell, Vec<Cell>> {
    let mut groups = BTreeMap::<Cell, Vec<Cell>>::new();
    rows.iter().for_each(|[k, v]| groups.entry(*k).or_default().push(*v));
    groups
}

fn count<T>(items: impl IntoIterator<Item = T>) -> Cell {
    Some(items.into_iter().count() as i64)
}

fn group_aggregate() {
    check(
        "SELECT k, COUNT(*), SUM(v), MIN(v), MAX(v) FILTER (WHERE v < 7), COUNT(DISTINCT v) FROM a GROUP BY k",
        |a, _| {
            let row = |(k, all): (Cell, Vec<Cell>)| {
                let values = || all.iter().flatten().copied();
                let distinct = values().collect::<std::collections::BTreeSet<_>>();
                vec![
                    k,
                    count(&all),
                    values().reduce(|a, b| a + b),
                    values().min(),
                    values().filter(|v| *v < 7).max(),
                    count(distinct),
                ]
            };
            groups(a).into_iter().map(row).collect()
        },
    );
}

fn window_aggregate() {
    let query = "CREATE VIEW timed AS SELECT TIMESTAMPADD(SECOND, v, TIMESTAMP '2026-01-01 00:00:00') AS ts FROM a WHERE v >= 0;
        SELECT SECOND(window_end), COUNT(*) FROM HOP(TABLE timed, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '3' SECOND)
        GROUP BY window_start, window_end";
    check(query, |a, _| {
        let rows = (1..12)
            .map(|end| vec![Some(end), count(a.iter().filter_map(|[_, v]| *v).filter(|v| (end - 3..end).contains(v)))]);
        rows.filter(|row| row[1] > Some(0)).collect()
    });
}

fn matches([k, v]: &Row, [l, w]: &Row) -> bool {
    k.is_some() && k == l && v.zip(*w).is_some_and(|(v, w)| v < w)
}

fn inner_and_outer_joins() {
    for (kind, keeps_left, keeps_right) in
        [("", false, false), ("LEFT", true, false), ("RIGHT", false, true), ("FULL", true, true)]
    {
        check(&format!("SELECT * FROM a {kind} JOIN b ON a.k = b.k AND a.v < b.v"), |a, b| {
            let pairs = a.iter().flat_map(|x| b.iter().filter(|y| matches(x, y)).map(|y| [*x, *y].concat()));
            let left =
                a.iter().filter(|x| keeps_left && !b.iter().any(|y| matches(x, y))).map(|x| [*x, [None; 2]].concat());
            let right =
                b.iter().filter(|y| keeps_right && !a.iter().any(|x| matches(x, y))).map(|y| [[None; 2], *y].concat());
            pairs.chain(left).chain(right).collect()
        });
    }
}

fn semi_and_anti_joins() {
    for (not, wanted) in [("", true), ("NOT", false)] {
        check(
            &format!("SELECT * FROM a WHERE {not} EXISTS (SELECT 1 FROM b WHERE a.k = b.k AND a.v < b.v)"),
            |a, b| a.iter().filter(|x| b.iter().any(|y| matches(x, y)) == wanted).map(|x| x.to_vec()).collect(),
        );
    }
}

fn subqueries_as_values() {
    let query = "SELECT k, CAST(v IN (SELECT v FROM b WHERE b.k = a.k) AS INT), (SELECT COUNT(*) FROM b WHERE b.v > a.v) FROM a";
    check(query, |a, b| {
        let row = |[k, v]: &Row| {
            let values: Vec<Cell> = b.iter().filter(|[l, _]| k.is_some() && k == l).map(|[_, w]| *w).collect();
            let is_unknown = !values.is_empty() && (v.is_none() || values.contains(&None));
            let is_in = if v.is_some() && values.contains(v) { Some(1) } else { (!is_unknown).then_some(0) };
            vec![*k, is_in, count(b.iter().filter(|[_, w]| v.is_some() && w > v))]
        };
        a.iter().map(row).collect()
    });
}

fn ranks() {
    type Place = fn(&[Cell], usize) -> usize;
    let functions: [(&str, Place); 3] = [
        ("ROW_NUMBER", |_, index| index + 1),
        ("RANK", |values, index| values.partition_point(|value| *value < values[index]) + 1),
        ("DENSE_RANK", |values, index| values[..=index].chunk_by(|a, b| a == b).count()),
    ];
    for (function, place) in functions {
        for (columns, width, places) in [("k, v, n", 3, 2..=4), ("k, v", 2, 1..=3), ("k, v", 2, 1..=1)] {
            let ranked = format!("SELECT *, {function}() OVER (PARTITION BY k ORDER BY v) AS n FROM a");
            check(
                &format!("SELECT {columns} FROM ({ranked}) WHERE n BETWEEN {} AND {}", places.start(), places.end()),
                |a, _| {
                    let mut rows = Vec::new();
                    for (k, mut values) in groups(a) {
                        values.sort_unstable();
                        let kept = (0..values.len())
                            .map(|index| (values[index], place(&values, index)))
                            .filter(|(_, n)| places.contains(n));
                        rows.extend(kept.map(|(v, n)| [k, v, Some(n as i64)][..width].to_vec()));
                    }
                    rows
                },
            );
        }
    }
}

fn sort_with_a_limit() {
    check("SELECT * FROM a ORDER BY k, v LIMIT 5 OFFSET 2", |a, _| {
        let mut rows: Table = a.iter().map(|row| row.to_vec()).collect();
        rows.sort_unstable();
        rows.into_iter().skip(2).take(5).collect()
    });
}

/// Sorts and ranks compare the start of a key first.
fn long_sort_keys() {
    let (mut rng, sandbox) = (Rng::with_seed(0), Sandbox::new());
    let mut name = || "x".repeat(rng.usize(..4) * 11) + &rng.u8(..30).to_string();
    let mut rows: Vec<(String, usize)> = (0..3000).map(|id| (name(), id)).collect();
    sandbox.write("t.csv", rows.iter().map(|(name, id)| format!("{name},{id}\n")).collect::<String>());
    rows.sort_by(|a, b| b.0.cmp(&a.0));
    let declared = "SET 'weir.source.chunk-bytes' = '900';".to_owned()
        + &table("name STRING, id INT", "t.csv", "'format' = 'csv'");
    let ids: Vec<String> = rows.iter().map(|(_, id)| id.to_string()).collect();
    assert_eq!(sandbox.sql(&format!("{declared} SELECT id FROM t ORDER BY name DESC")).lines()[1..], ids);
    for places in [1, 100, 300] {
        let query = format!("SELECT id FROM t QUALIFY ROW_NUMBER() OVER (ORDER BY name DESC) <= {places}");
        let expected: Vec<&str> = ids[..places].iter().map(String::as_str).collect();
        assert_eq!(sorted(&sandbox.sql(&format!("{declared} {query}")).lines()[1..]), sorted(&expected));
    }
}

fn set_operations() {
    type Copies = fn(usize, usize) -> usize;
    let operations: [(&str, Copies); 5] = [
        ("UNION", |a, b| (a + b).min(1)),
        ("INTERSECT", |a, b| a.min(b).min(1)),
        ("INTERSECT ALL", |a, b| a.min(b)),
        ("EXCEPT", |a, b| usize::from(a > 0 && b == 0)),
        ("EXCEPT ALL", |a, b| a.saturating_sub(b)),
    ];
    for (operation, copies) in operations {
        check(&format!("SELECT v FROM a {operation} SELECT v FROM b"), |a, b| {
            let times = |rows: &[Row], value| rows.iter().filter(|[_, v]| *v == value).count();
            (0..9)
                .map(Some)
                .chain([None])
                .flat_map(|value| vec![vec![value]; copies(times(a, value), times(b, value))])
                .collect()
        });
    }
}

fn random_values_are_retracted_as_they_were_sent() {
    check(
        "SELECT k FROM (SELECT k, MIN(r) AS r FROM (SELECT k, RAND() AS r FROM a) GROUP BY k) WHERE r < 2",
        |a, _| groups(a).into_keys().map(|k| vec![k]).collect(),
    );
}

fn changes_that_name_only_the_key() {
    for (seed, drops_duplicates) in (0..SEEDS).flat_map(|seed| [(seed, false), (seed, true)]) {
        let (sandbox, mut rng, mut table, mut lines) =
            (Sandbox::new(), Rng::with_seed(seed), BTreeMap::new(), Vec::new());
        for _ in 0..CHANGES {
            let (k, v) = (rng.i64(0..9), rng.i64(0..9));
            let event = match table.insert(k, v) {
                Some(_) if rng.bool() => {
                    table.remove(&k).map(|_| format!(r#"{{"op":"d","before":{{"k":{k}}}}}"#)).unwrap()
                }
                known => {
                    format!(r#"{{"op":"{}","after":{{"k":{k},"v":{v}}}}}"#, if known.is_some() { "u" } else { "c" })
                }
            };
            lines.extend(vec![format!("{event:39}\n"); 1 + usize::from(drops_duplicates && rng.bool())]);
        }
        sandbox.write("t.json", lines.concat());
        let declared = crate::sandbox::table("k INT PRIMARY KEY, v INT", "t.json", "'format' = 'debezium-json'");
        let script =
            format!("SET 'table.exec.source.cdc-events-duplicate' = '{drops_duplicates}'; {declared} SELECT * FROM t");
        agrees(&sandbox, &script, 40, &table.into_iter().map(|(k, v)| vec![Some(k), Some(v)]).collect());
    }
}

fn sort_and_first_row_by_event_time() {
    for seed in 0..SEEDS {
        let (sandbox, mut rng) = (Sandbox::new(), Rng::with_seed(seed));
        let rows: Vec<[i64; 2]> = (100..200).map(|time| [rng.i64(0..9), time + rng.i64(0..8)]).collect();
        sandbox.write("t.csv", rows.iter().map(|[k, time]| format!("{k},{time}\n")).collect::<String>());
        let columns = "k INT, n INT, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND";
        let declared = crate::sandbox::table(columns, "t.csv", "'format' = 'csv'");
        let watermark = |index: usize| rows[..index].iter().map(|[_, time]| time - 5).max().unwrap_or(0);

        let mut firsts = BTreeMap::<i64, i64>::new();
        for (_, [k, time]) in rows.iter().enumerate().filter(|(index, [_, time])| *time >= watermark(*index)) {
            firsts.entry(*k).and_modify(|first| *first = *time.min(first)).or_insert(*time);
        }
        let query = "SELECT k, n FROM t QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts) = 1";
        agrees(
            &sandbox,
            &format!("{declared}{query}"),
            6,
            &firsts.into_iter().map(|(k, time)| vec![Some(k), Some(time)]).collect(),
        );

        let mut kept = Vec::new();
        for (index, [_, time]) in rows.iter().enumerate() {
            let is_overtaken = kept.iter().any(|released| (*time..=watermark(index)).contains(released));
            kept.extend((!is_overtaken).then_some(*time));
        }
        agrees(
            &sandbox,
            &format!("{declared}SELECT n FROM t ORDER BY ts"),
            6,
            &kept.into_iter().map(|time| vec![Some(time)]).collect(),
        );
    }
}

crate::trials![
    group_aggregate,
    window_aggregate,
    inner_and_outer_joins,
    semi_and_anti_joins,
    subqueries_as_values,
    ranks,
    sort_with_a_limit,
    long_sort_keys,
    set_operations,
    random_values_are_retracted_as_they_were_sent,
    changes_that_name_only_the_key,
    sort_and_first_row_by_event_time,
];
