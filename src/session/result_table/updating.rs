//! The rows of a result that updates. An updated row stays in its place.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::Slice;
use crate::data::{ChangeBatch, Column, RowKind, lengthen, make_room};
use crate::error::Result;
use crate::operator::{KeyTable, NONE};

const FEW_HOLES: usize = 1024;

#[derive(Clone, Copy)]
struct Slot {
    /// The id of its row, or [`NONE`] in a hole.
    row: u32,
    /// The slot before it that has an equal row, or [`NONE`].
    twin: u32,
    /// In microseconds since the table's first change.
    changed: u64,
}

pub struct Updating {
    rows: KeyTable,
    /// For each distinct row, the last slot that took it plus one, or zero.
    latest: Vec<u32>,
    /// In the order in which the rows came. A deleted one leaves a hole, until there are many.
    slots: Vec<Slot>,
    holes: usize,
    began: Option<Instant>,
}

impl Updating {
    pub fn new(columns: &[Column]) -> Result<Self> {
        let rows = KeyTable::new(&columns.iter().map(|column| column.ty.kind.clone()).collect::<Vec<_>>())?;
        Ok(Updating { rows, latest: Vec::new(), slots: Vec::new(), holes: 0, began: None })
    }

    pub fn len(&self) -> usize {
        self.slots.len() - self.holes
    }

    pub fn apply(&mut self, batch: &ChangeBatch, now: Instant) -> Result<()> {
        let changed = now.duration_since(*self.began.get_or_insert(now)).as_micros() as u64;
        let (ids, mut vacated, mut gone) = (self.rows.intern(&batch.columns, batch.rows)?, None, Vec::new());
        let most_slots = self.slots.len() + batch.rows;
        lengthen(&mut self.latest, self.rows.end());
        make_room(&mut self.slots, most_slots);
        for (index, row) in ids.into_iter().enumerate() {
            let (kind, latest) = (batch.kind(index), &mut self.latest[row as usize]);
            if kind.retracts() {
                vacated = latest.checked_sub(1);
                if let Some(place) = vacated {
                    self.slots[place as usize].row = NONE;
                    (*latest, self.holes) = (self.slots[place as usize].twin.wrapping_add(1), self.holes + 1);
                }
                gone.push(row);
                continue;
            }
            let slot = Slot { row, twin: latest.wrapping_sub(1), changed };
            match vacated.take().filter(|_| kind == RowKind::UpdateAfter) {
                Some(place) => (self.slots[place as usize], *latest, self.holes) = (slot, place + 1, self.holes - 1),
                None => {
                    self.slots.push(slot);
                    *latest = self.slots.len() as u32;
                }
            }
        }
        gone.retain(|row| self.latest[*row as usize] == 0);
        self.rows.release_each(gone);
        if self.holes > self.slots.len() / 2 + self.latest.len() / 16 + FEW_HOLES {
            self.close_holes();
        }
        Ok(())
    }

    fn close_holes(&mut self) {
        self.slots.retain(|slot| slot.row != NONE);
        self.latest.fill(0);
        for (slot, place) in self.slots.iter_mut().zip(0..) {
            slot.twin = std::mem::replace(&mut self.latest[slot.row as usize], place + 1).wrapping_sub(1);
        }
        self.holes = 0;
    }

    pub fn slice(&self, range: Range<usize>) -> Result<Slice> {
        let (live, kept) = (self.slots.iter().filter(|slot| slot.row != NONE), self.len());
        let slots: Vec<&Slot> = match self.holes {
            0 => self.slots[range].iter().collect(),
            _ if range.start < kept - range.end => live.skip(range.start).take(range.len()).collect(),
            _ => live.rev().skip(kept - range.end).take(range.len()).collect::<Vec<_>>().into_iter().rev().collect(),
        };
        let columns = self.rows.columns(&slots.iter().map(|slot| slot.row).collect::<Vec<_>>())?;
        let times = slots.iter().filter_map(|slot| Some(self.began? + Duration::from_micros(slot.changed)));
        Ok((ChangeBatch::inserts(columns, slots.len()), times.collect()))
    }
}
