//! The `datagen` connector: one split that makes rows at a steady rate.

mod generator;

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use self::generator::Generator;
use super::{Chunk, Connector, Poll, Reading, SourceFactory, Split, Splits};
use crate::catalog::OptionType::{AtLeast, Choice, Flag, Text};
use crate::catalog::{OptionSpec, OptionType, SourceTraits, Table};
use crate::data::{ChangeBatch, ColumnBuilder, MAX_BATCH_ROWS, TypeKind, Zone, time};
use crate::error::{Error, Result};

/// At a high rate, rows are gathered for this long so that batches are not tiny.
const SHORTEST_WAIT: Duration = Duration::from_millis(4);
const CHUNK_BYTES: u64 = 1 << 20;

const RATE: OptionSpec = OptionSpec::new("rows-per-second", AtLeast(1), "How fast rows are made.").or("10000");
const ROWS: OptionSpec = OptionSpec::new(
    "number-of-rows",
    AtLeast(0),
    "How many rows to make. Without it or a sequence, the table never ends.",
);
const KIND: OptionSpec =
    OptionSpec::new("fields.#.kind", Choice(&["random", "sequence"]), "A sequence counts up, and ends the table.")
        .or("random");
const START: OptionSpec = OptionSpec::new("fields.#.start", Text, "A sequence's first number.");
const END: OptionSpec = OptionSpec::new("fields.#.end", Text, "A sequence's last number.");
const MIN: OptionSpec = OptionSpec::new("fields.#.min", Text, "The least random number.");
const MAX: OptionSpec = OptionSpec::new("fields.#.max", Text, "The greatest random number.");
const MAX_PAST: OptionSpec =
    OptionSpec::new("fields.#.max-past", OptionType::Duration, "How far before now a random timestamp may be.").or("0");
const LENGTH: OptionSpec = OptionSpec::new(
    "fields.#.length",
    AtLeast(0),
    "The length of a STRING or BYTES (100 unless set), or of an ARRAY, MAP or MULTISET (3).",
);
const VARY_LENGTH: OptionSpec =
    OptionSpec::new("fields.#.var-len", Flag, "Make strings of any length up to that.").or("false");
const NULL_RATE: OptionSpec =
    OptionSpec::new("fields.#.null-rate", Text, "The share of values that are NULL, from 0 to 1.").or("0");
const FIELD_OPTIONS: [OptionSpec; 9] = [KIND, START, END, MIN, MAX, MAX_PAST, LENGTH, VARY_LENGTH, NULL_RATE];

pub const CONNECTOR: Connector = Connector {
    name: "datagen",
    summary: "Makes random or counted rows. In an option, `#` is a column, or a part of one: `r.x`, `a.element`, `m.key`, `m.value`.",
    options: &[RATE, ROWS, KIND, START, END, MIN, MAX, MAX_PAST, LENGTH, VARY_LENGTH, NULL_RATE],
    format: |_| Ok(None),
    source: Some(SourceFactory {
        metadata: &[],
        describe: |table| {
            Ok(SourceTraits { bounded: Recipe::of(table, Zone::UTC)?.rows.is_some(), live: true, updating: false })
        },
        open,
    }),
    sink: None,
};

struct Recipe {
    columns: Vec<(TypeKind, Generator)>,
    rows: Option<u64>,
}

impl Recipe {
    fn of(table: &Table, zone: Zone) -> Result<Recipe> {
        let mut used = Vec::new();
        let columns = table.physical_columns().into_iter().map(|column| {
            let generator = Generator::new(&column.name, &column.ty, &table.options, zone, &mut used);
            Ok((column.ty.kind, generator.map_err(|error| error.at(&table.name.span))?))
        });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        if let Some((key, _)) =
            table.options.iter().find(|(key, _)| key.text.starts_with("fields.") && !used.contains(&key.text))
        {
            let error =
                Error::invalid(format!("'{}' does not apply to any column of this table", key.text)).at(&key.span);
            return Err(error.suggest(&key.text, &used).hint("check the column's name, its type and its kind"));
        }
        let rows =
            columns.iter().filter_map(|(_, generator)| generator.rows()).chain(table.options.number(&ROWS)).min();
        Ok(Recipe { columns, rows })
    }
}

fn open(reading: &Reading) -> Result<Splits> {
    let Recipe { columns, rows } = Recipe::of(reading.table, reading.settings.zone())?;
    let wanted = columns.into_iter().zip(0..).filter(|(_, index)| reading.columns.binary_search(index).is_ok());
    let columns: Arc<[_]> = wanted.map(|(column, _)| column).collect();
    let row_bytes = columns.iter().fold(1, |bytes: u64, (_, generator)| bytes.saturating_add(generator.bytes()));
    let rate = reading.table.options.number(&RATE).unwrap_or(u64::MAX) as f64;
    let chunk_rows = (CHUNK_BYTES / row_bytes).clamp(1, MAX_BATCH_ROWS as u64);
    Ok(vec![Box::new(Paced {
        columns,
        rate,
        chunk_rows,
        made: 0,
        total: rows.unwrap_or(u64::MAX),
        next_due: Instant::now(),
        rest_until: Instant::now(),
    })])
}

struct Paced {
    columns: Arc<[(TypeKind, Generator)]>,
    rate: f64,
    chunk_rows: u64,
    made: u64,
    total: u64,
    /// When the next row is due.
    next_due: Instant,
    rest_until: Instant,
}

impl Split for Paced {
    fn size(&self) -> Option<u64> {
        None
    }

    fn poll(&mut self, _: &Waker) -> Poll {
        let now = Instant::now();
        if now < self.next_due.max(self.rest_until) {
            return Poll::NotBefore(self.next_due.max(self.rest_until));
        }
        // After a slow consumer has held it up, it makes up for at most a second.
        let behind = (now - self.next_due).min(Duration::from_secs(1));
        let due = ((behind.as_secs_f64() * self.rate) as u64).saturating_add(1);
        let rows = due.min(self.chunk_rows).min(self.total - self.made);
        self.next_due = now - behind + Duration::from_secs_f64(rows as f64 / self.rate);
        if rows == due {
            self.rest_until = now + SHORTEST_WAIT;
        }
        self.made += rows;
        let chunk =
            Rows { columns: self.columns.clone(), numbers: self.made - rows..self.made, now: time::now_millis() };
        Poll::Ready { chunk: Box::new(chunk), is_last: self.made == self.total }
    }
}

struct Rows {
    columns: Arc<[(TypeKind, Generator)]>,
    numbers: std::ops::Range<u64>,
    now: i64,
}

impl Chunk for Rows {
    fn decode(&mut self) -> ChangeBatch {
        let (rows, mut random) = ((self.numbers.end - self.numbers.start) as usize, fastrand::Rng::new());
        let columns = self.columns.iter().map(|(kind, generator)| {
            let mut column = ColumnBuilder::new(kind, rows);
            self.numbers.clone().for_each(|number| generator.push(number, self.now, &mut random, &mut column));
            column.finish()
        });
        ChangeBatch::inserts(columns.collect(), rows)
    }
}
