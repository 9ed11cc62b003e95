//! The versions of each key of a table.
//!
//! A version is freed once a later one is behind the watermark of both sides, or when its key expires. One that came
//! late holds only for the rows that its watermark had not passed, so no result depends on which side is read first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use arrow_array::ArrayRef;
use smallvec::SmallVec;

use crate::data::time::Moment;
use crate::data::{ChangeBatch, RowKind, TypeKind};
use crate::error::Result;
use crate::operator::LateRows;
use crate::operator::expiry::Expiry;
use crate::operator::held_rows::HeldRows;
use crate::operator::ids::distinct;
use crate::operator::key_table::KeyTable;
use crate::operator::time_sort::TimeColumn;
use crate::plan::as_of::Versioning;

#[derive(Clone, Copy)]
struct Version {
    time: Moment,
    /// The watermark from which it is known.
    release: i64,
    /// Absent for a delete.
    row: Option<u32>,
}

#[derive(Default)]
struct History {
    /// By time and then arrival, unless `is_unsorted`.
    versions: SmallVec<Version, 1>,
    is_unsorted: bool,
    /// How many at the front are freed. They are taken out when they are half of all.
    freed: usize,
    /// How many of the others the last row to look was after.
    hint: usize,
    /// For each file, the latest time that it has had.
    newest: SmallVec<(u32, Moment), 1>,
}

impl History {
    #[inline]
    fn sorted(&mut self) -> &[Version] {
        if std::mem::take(&mut self.is_unsorted) {
            self.versions[self.freed..].sort_by_key(|version| version.time);
        }
        &self.versions[self.freed..]
    }

    /// The versions up to a time, and those after it.
    #[inline(always)]
    fn split_at(&mut self, time: Moment) -> (&[Version], &[Version]) {
        let (start, versions) = (self.hint.saturating_sub(2), self.sorted());
        let is_earlier = |version: &Version| {
            (version.time.seconds < time.seconds)
                | (version.time.seconds == time.seconds) & (version.time.nanos <= time.nanos)
        };
        let near = versions.get(start..start + 4).map(|near| near.iter().filter(|version| is_earlier(version)).count());
        self.hint = match near {
            Some(count @ 1..4) => start + count,
            _ => versions.partition_point(is_earlier),
        };
        self.versions[self.freed..].split_at(self.hint)
    }

    /// Whether the file has had no later row.
    fn is_newest(&mut self, origin: u32, time: Moment) -> bool {
        let Some((_, newest)) = self.newest.iter_mut().rfind(|(known, _)| *known == origin) else {
            self.newest.push((origin, time));
            return true;
        };
        *newest = time.max(*newest);
        *newest == time
    }
}

/// What a key had at some time.
pub enum Found {
    Row(u32),
    Nothing,
    /// A later version, from this watermark on, may have had it freed.
    Replaced(i64),
}

pub struct Versions {
    key_width: usize,
    time: TimeColumn,
    only_newer: bool,
    keys: KeyTable,
    histories: Vec<History>,
    rows: HeldRows,
    /// For each version that may replace another, its release and its key.
    replacing: BinaryHeap<Reverse<(i64, u32)>>,
    expiry: Expiry,
}

impl Versions {
    pub fn new(keys: &[TypeKind], kinds: &[TypeKind], versioning: Versioning) -> Result<Self> {
        Ok(Versions {
            key_width: keys.len(),
            time: TimeColumn::new(versioning.times[1], kinds),
            only_newer: versioning.only_newer,
            keys: KeyTable::new(keys)?,
            histories: Vec::new(),
            rows: HeldRows::new(kinds),
            replacing: BinaryHeap::new(),
            expiry: Expiry::new(versioning.ttl),
        })
    }

    /// The batch has the keys, and then the columns.
    pub fn add(&mut self, mut batch: ChangeBatch, now: i64, late: &mut LateRows) -> Result<()> {
        let keys = self.keys.intern(&batch.columns.drain(..self.key_width).collect::<Vec<_>>(), batch.rows)?;
        self.histories.resize_with(self.keys.end(), History::default);
        let ids = self.rows.add(&ChangeBatch::inserts(batch.columns.clone(), batch.rows))?;
        for (row, turn) in self.time.turns(&batch).enumerate() {
            let (history, kind, time) =
                (&mut self.histories[keys[row] as usize], batch.kind(row), self.time.moment(turn.time));
            self.expiry.written(keys[row], now);
            let counts = kind != RowKind::UpdateBefore
                && (!self.only_newer || history.is_newest(batch.arrival(row).origin, time));
            let id = (counts && !kind.retracts()).then_some(ids[row]);
            if id.is_none() {
                self.rows.release(ids[row]);
            } else if batch.arrival(row).watermark > time.millis() {
                late.count(batch.arrival(row), time.millis());
            }
            if counts {
                if let Some(last) = history.versions.last() {
                    history.is_unsorted |= last.time > time;
                    self.replacing.push(Reverse((turn.release.max(last.release), keys[row])));
                }
                history.versions.push(Version { time, release: turn.release, row: id });
            }
        }
        Ok(())
    }

    pub fn keys_of(&self, keys: &[ArrayRef], rows: usize) -> Result<Vec<Option<u32>>> {
        self.keys.find(keys, rows)
    }

    /// What a row finds that has this time, and that this watermark releases.
    #[inline]
    pub fn at(&mut self, key: u32, time: Moment, release: i64, now: i64) -> Found {
        self.expiry.written(key, now);
        let (earlier, later) = self.histories[key as usize].split_at(time);
        let mut replacing = later.iter().take_while(|version| version.time.millis() < release);
        if let Some(replacing) = replacing.find(|version| version.release < release) {
            return Found::Replaced(replacing.release);
        }
        earlier
            .iter()
            .rfind(|version| version.release <= release)
            .and_then(|version| version.row)
            .map_or(Found::Nothing, Found::Row)
    }

    pub fn columns(&mut self, rows: Vec<u32>) -> Result<Vec<ArrayRef>> {
        Ok(self.rows.gather(&rows)?.columns)
    }

    /// Frees what no row that is released after this watermark can find.
    pub fn free(&mut self, watermark: i64, now: i64) {
        let mut keys = Vec::new();
        while let Some(Reverse((_, key))) =
            self.replacing.peek().copied().filter(|Reverse((release, _))| *release <= watermark)
        {
            self.replacing.pop();
            keys.push(key);
        }
        for key in distinct(keys) {
            let history = &mut self.histories[key as usize];
            let versions = history.sorted();
            let passed = &versions[..versions.partition_point(|version| version.time.millis() <= watermark)];
            let replaced = passed.iter().rposition(|version| version.release <= watermark).unwrap_or(0);
            passed[..replaced].iter().filter_map(|version| version.row).for_each(|row| self.rows.release(row));
            (history.freed, history.hint) = (history.freed + replaced, history.hint.saturating_sub(replaced));
            if 2 * history.freed >= history.versions.len() {
                history.versions.drain(..std::mem::take(&mut history.freed));
            }
        }
        for key in self.expiry.take_expired(now) {
            let mut history = std::mem::take(&mut self.histories[key as usize]);
            history.sorted().iter().filter_map(|version| version.row).for_each(|row| self.rows.release(row));
            self.keys.release(key);
        }
    }

    pub fn size(&self) -> usize {
        self.keys.size()
            + self.rows.size()
            + size_of_val(&self.histories[..])
            + self.replacing.len() * 2 * size_of::<Version>()
    }
}
