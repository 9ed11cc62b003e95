//! The rows of a result that updates. An updated row stays in its place.

use std::hash::BuildHasher;
use std::ops::Range;
use std::time::Instant;

use hashbrown::{DefaultHashBuilder, HashTable};
use smallvec::SmallVec;

use super::Slice;
use crate::data::{ChangeBatch, Column, RowCodec, RowKind};
use crate::error::Result;

const FEW_HOLES: usize = 1024;

struct Slot {
    packed: Box<[u8]>,
    changed: Instant,
}

pub struct Updating {
    codec: RowCodec,
    /// The rows in the order in which they came. A deleted one leaves a hole, until there are many.
    slots: Vec<Option<Slot>>,
    holes: usize,
    /// For each distinct row, its hash and the slots that hold it.
    by_content: HashTable<(u64, SmallVec<u32, 2>)>,
    hasher: DefaultHashBuilder,
}

impl Updating {
    pub fn new(columns: &[Column]) -> Result<Self> {
        let (slots, by_content, hasher) = Default::default();
        Ok(Updating {
            codec: RowCodec::new(columns.iter().map(|column| &column.ty.kind))?,
            slots,
            by_content,
            hasher,
            holes: 0,
        })
    }

    pub fn len(&self) -> usize {
        self.slots.len() - self.holes
    }

    pub fn apply(&mut self, batch: &ChangeBatch, now: Instant) -> Result<()> {
        let mut vacated = None;
        for (row, packed) in self.codec.pack(&batch.columns, batch.rows)?.iter().enumerate() {
            let (kind, packed) = (batch.kind(row), packed.data());
            let (hash, slots) = (self.hasher.hash_one(packed), &mut self.slots);
            let holds_it = |(_, places): &(u64, SmallVec<u32, 2>)| {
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
        if self.holes > self.slots.len() / 2 + FEW_HOLES {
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

    pub fn slice(&self, range: Range<usize>) -> Result<Slice> {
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
