//! The table that a changelog folds to, kept so that any few of its rows can be read at once.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::ops::Range;
use std::time::Instant;

use hashbrown::{DefaultHashBuilder, HashTable};
use smallvec::SmallVec;

use crate::data::text::CellWriter;
use crate::data::{ChangeBatch, Column, RowCodec, RowKind, Zone};
use crate::error::Result;

/// How much of a result that only grows is kept: its first rows, and its newest.
const FIRST_ROWS: usize = 1000;
const NEWEST_ROWS: usize = 100_000;
const NEWEST_BYTES: usize = 64 << 20;
/// Batches with fewer rows are copied, so that a few rows do not keep a whole chunk of input alive.
const FEW_ROWS: usize = 1024;

/// A row as text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResultRow {
    /// `None` is NULL.
    pub cells: Vec<Option<String>>,
    /// When the row last came or changed.
    pub changed: Instant,
}

/// The current rows of a query. An updated row stays in its place.
pub struct ResultTable {
    columns: Vec<Column>,
    zone: Zone,
    rows: Store,
}

enum Store {
    Growing(Growing),
    Updating(Box<Updating>),
}

impl ResultTable {
    /// A table that is not `updating` takes every change for a new row, and keeps only its first and newest rows.
    pub fn new(columns: &[Column], zone: Zone, updating: bool) -> Result<ResultTable> {
        let rows = match updating {
            true => {
                let codec = RowCodec::new(columns.iter().map(|column| &column.ty.kind))?;
                let (slots, by_content, hasher) = Default::default();
                Store::Updating(Updating { codec, slots, by_content, hasher, holes: 0 }.into())
            }
            false => Store::Growing(Growing::default()),
        };
        Ok(ResultTable { columns: columns.into(), zone, rows })
    }

    /// The columns.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Applies changes that came at `now`.
    pub fn apply(&mut self, batch: &ChangeBatch, now: Instant) -> Result<()> {
        match &mut self.rows {
            Store::Growing(rows) => rows.push(batch, now),
            Store::Updating(rows) => rows.apply(batch, now)?,
        }
        Ok(())
    }

    /// The number of rows that are kept.
    pub fn len(&self) -> usize {
        match &self.rows {
            Store::Growing(rows) => rows.first_rows + rows.newest_rows,
            Store::Updating(rows) => rows.slots.len() - rows.holes,
        }
    }

    /// Whether no row is kept.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many rows were let go, and how many kept rows come before them.
    pub fn dropped(&self) -> (u64, usize) {
        if let Store::Growing(rows) = &self.rows { (rows.dropped, rows.first_rows) } else { (0, 0) }
    }

    /// Some of the rows that are kept, as text.
    pub fn rows(&self, range: Range<usize>) -> Result<Vec<ResultRow>> {
        let range = range.start.min(self.len())..range.end.min(self.len());
        let parts = match &self.rows {
            Store::Growing(rows) => rows.slice(range),
            Store::Updating(rows) => vec![rows.slice(range)?],
        };
        let mut rows = Vec::new();
        for (batch, times) in &parts {
            let writer = CellWriter::new(batch, &self.columns, self.zone);
            let cell = |row, column| {
                let mut text = Vec::new();
                writer.write(row, column, &mut text).then(|| String::from_utf8_lossy(&text).into_owned())
            };
            let cells = |row| (0..self.columns.len()).map(|column| cell(row, column)).collect();
            rows.extend(
                times.iter().enumerate().map(|(row, changed)| ResultRow { cells: cells(row), changed: *changed }),
            );
        }
        Ok(rows)
    }
}

/// Rows, and when each last changed.
type Slice = (ChangeBatch, Vec<Instant>);

#[derive(Default)]
struct Growing {
    first: Vec<(ChangeBatch, Instant)>,
    first_rows: usize,
    /// Each with its size in bytes.
    newest: VecDeque<(ChangeBatch, Instant, usize)>,
    newest_rows: usize,
    newest_bytes: usize,
    dropped: u64,
}

impl Growing {
    fn push(&mut self, batch: &ChangeBatch, now: Instant) {
        let early = batch.rows.min(FIRST_ROWS - self.first_rows);
        if early > 0 {
            self.first.push((batch.slice(0, early).detach(), now));
            self.first_rows += early;
        }
        if early == batch.rows {
            return;
        }
        let rest = batch.slice(early, batch.rows - early);
        let rest = if rest.rows < FEW_ROWS { rest.detach() } else { rest };
        let bytes = rest.memory_size();
        (self.newest_rows, self.newest_bytes) = (self.newest_rows + rest.rows, self.newest_bytes + bytes);
        self.newest.push_back((rest, now, bytes));
        while self.newest.len() > 1 && (self.newest_rows > NEWEST_ROWS || self.newest_bytes > NEWEST_BYTES) {
            let Some((old, _, bytes)) = self.newest.pop_front() else { break };
            (self.newest_rows, self.newest_bytes) = (self.newest_rows - old.rows, self.newest_bytes - bytes);
            self.dropped += old.rows as u64;
        }
    }

    /// Searches from the end, which is where a view mostly is.
    fn slice(&self, range: Range<usize>) -> Vec<Slice> {
        let all = self
            .first
            .iter()
            .map(|(batch, time)| (batch, time))
            .chain(self.newest.iter().map(|(batch, time, _)| (batch, time)));
        let (mut end, mut parts) = (self.first_rows + self.newest_rows, Vec::new());
        for (batch, time) in all.rev() {
            let start = end - batch.rows;
            let wanted = range.start.max(start)..range.end.min(end);
            if !wanted.is_empty() {
                parts.push((batch.slice(wanted.start - start, wanted.len()), vec![*time; wanted.len()]));
            }
            end = start;
            if start <= range.start {
                break;
            }
        }
        parts.reverse();
        parts
    }
}

struct Slot {
    packed: Box<[u8]>,
    changed: Instant,
}

struct Updating {
    codec: RowCodec,
    /// The rows in the order in which they came. A deleted one leaves a hole, until there are many.
    slots: Vec<Option<Slot>>,
    holes: usize,
    /// For each distinct row, its hash and the slots that hold it.
    by_content: HashTable<(u64, SmallVec<[u32; 2]>)>,
    hasher: DefaultHashBuilder,
}

impl Updating {
    fn apply(&mut self, batch: &ChangeBatch, now: Instant) -> Result<()> {
        let mut vacated = None;
        for (row, packed) in self.codec.pack(&batch.columns)?.iter().enumerate() {
            let (kind, packed) = (batch.kind(row), packed.data());
            let (hash, slots) = (self.hasher.hash_one(packed), &mut self.slots);
            let holds_it = |(_, places): &(u64, SmallVec<[u32; 2]>)| {
                slots[places[0] as usize].as_ref().is_some_and(|slot| *slot.packed == *packed)
            };
            if !kind.retracts() {
                let reused = vacated.take().filter(|_| kind == RowKind::UpdateAfter);
                let place = reused.unwrap_or(slots.len() as u32);
                self.by_content
                    .entry(hash, holds_it, |(hash, _)| *hash)
                    .or_insert((hash, SmallVec::new()))
                    .get_mut()
                    .1
                    .push(place);
                slots.resize_with(slots.len().max(place as usize + 1), || None);
                slots[place as usize] = Some(Slot { packed: packed.into(), changed: now });
                self.holes -= usize::from(reused.is_some());
            } else if let Ok(mut entry) = self.by_content.find_entry(hash, holds_it) {
                vacated = entry.get_mut().1.pop();
                if entry.get().1.is_empty() {
                    entry.remove();
                }
                vacated.iter().for_each(|place| slots[*place as usize] = None);
                self.holes += 1;
            }
        }
        if self.holes > self.slots.len() / 2 + FEW_ROWS {
            self.close_holes();
        }
        Ok(())
    }

    fn close_holes(&mut self) {
        let moved: Vec<u32> = self
            .slots
            .iter()
            .scan(0, |next, slot| Some(std::mem::replace(next, *next + u32::from(slot.is_some()))))
            .collect();
        self.by_content.iter_mut().flat_map(|(_, places)| places).for_each(|place| *place = moved[*place as usize]);
        self.slots.retain(Option::is_some);
        self.holes = 0;
    }

    fn slice(&self, range: Range<usize>) -> Result<Slice> {
        let (live, kept) = (self.slots.iter().flatten(), self.slots.len() - self.holes);
        let slots: Vec<&Slot> = match self.holes {
            0 => self.slots[range].iter().flatten().collect(),
            _ if range.start < kept - range.end => live.skip(range.start).take(range.len()).collect(),
            _ => live.rev().skip(kept - range.end).take(range.len()).collect::<Vec<_>>().into_iter().rev().collect(),
        };
        let columns = self.codec.unpack(slots.iter().map(|slot| &*slot.packed))?;
        Ok((ChangeBatch::inserts(columns, slots.len()), slots.iter().map(|slot| slot.changed).collect()))
    }
}
