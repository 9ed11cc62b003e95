//! Rows that an operator keeps for later, by number and still in columns.
//!
//! A batch is stored whole. It goes when its last row is released, and batches that are mostly released are
//! merged, so the memory stays in proportion to the rows that are held.

use arrow_array::{Array, ArrayRef, new_null_array};

use super::key_table::{Ids, store};
use crate::data::{ChangeBatch, MAX_BATCH_ROWS, TypeKind};
use crate::error::Result;

/// A segment, and a row in it.
type Place = (u32, u32);

/// The first segment is one row of NULLs.
const NULLS: Place = (0, 0);
/// What a batch costs besides its rows, as a number of rows.
const BATCH_WEIGHT: usize = 16;

#[derive(Default)]
struct Segment {
    batch: ChangeBatch,
    /// How many of its rows are held.
    held: usize,
    bytes: usize,
    /// During a gather, its position among the segments that are used, plus one.
    gathered_as: usize,
}

pub struct HeldRows {
    segments: Vec<Segment>,
    segment_ids: Ids,
    /// By number. A number that is free has [`NULLS`].
    places: Vec<Place>,
    ids: Ids,
    held: usize,
    /// The rows in all segments, with the weight of each segment.
    stored: usize,
    bytes: usize,
}

impl HeldRows {
    pub fn new(kinds: &[TypeKind]) -> Self {
        let nulls = ChangeBatch::inserts(kinds.iter().map(|kind| new_null_array(&kind.arrow(), 1)).collect(), 1);
        let (places, ids, mut segment_ids) = (Vec::new(), Ids::default(), Ids::default());
        segment_ids.take();
        let segments = vec![Segment { batch: nulls, ..Segment::default() }];
        HeldRows { segments, segment_ids, places, ids, held: 0, stored: 0, bytes: 0 }
    }

    /// Gives each row's number. Kinds and arrivals are kept too.
    pub fn add(&mut self, batch: &ChangeBatch) -> Result<Vec<u32>> {
        // The numbers are counted in, so that a merge, which visits them all, is paid for.
        if self.stored > 2 * self.held + self.places.len() / 8 + MAX_BATCH_ROWS {
            self.merge_segments()?;
        }
        let ids: Vec<u32> = (0..batch.rows).map(|_| self.ids.take()).collect();
        self.held += ids.len();
        self.put(batch, &ids);
        Ok(ids)
    }

    fn put(&mut self, batch: &ChangeBatch, ids: &[u32]) {
        if ids.is_empty() {
            return;
        }
        let (segment, batch) =
            (self.segment_ids.take(), ChangeBatch { arrivals: batch.arrivals.clone(), ..batch.detach() });
        ids.iter().zip(0..).for_each(|(id, row)| store(&mut self.places, *id, (segment, row)));
        let bytes = batch.memory_size();
        (self.stored, self.bytes) = (self.stored + batch.rows + BATCH_WEIGHT, self.bytes + bytes);
        store(&mut self.segments, segment, Segment { held: batch.rows, batch, bytes, gathered_as: 0 });
    }

    /// The row may not be gathered after this, since its number is used again.
    #[inline]
    pub fn release(&mut self, id: u32) {
        self.ids.give_back(id);
        self.held -= 1;
        self.vacate(id);
    }

    #[inline]
    fn vacate(&mut self, id: u32) {
        let (number, _) = std::mem::replace(&mut self.places[id as usize], NULLS);
        let segment = &mut self.segments[number as usize];
        segment.held -= 1;
        if segment.held == 0 {
            let Segment { batch, bytes, .. } = std::mem::take(segment);
            (self.stored, self.bytes) = (self.stored - batch.rows - BATCH_WEIGHT, self.bytes - bytes);
            self.segment_ids.give_back(number);
        }
    }

    fn merge_segments(&mut self) -> Result<()> {
        let mut ids: Vec<u32> = (0..self.places.len() as u32).filter(|id| self.places[*id as usize] != NULLS).collect();
        ids.sort_unstable_by_key(|id| self.places[*id as usize]);
        for ids in ids.chunks(MAX_BATCH_ROWS) {
            let batch = self.gather(ids.iter().copied().map(Some))?;
            ids.iter().for_each(|id| self.vacate(*id));
            self.put(&batch, ids);
        }
        Ok(())
    }

    /// These rows as a batch. `None` gives a row of NULLs.
    pub fn gather(&mut self, ids: impl Iterator<Item = Option<u32>>) -> Result<ChangeBatch> {
        let (picks, batches) = self.locate(ids);
        if let [only] = batches[..] {
            return only.take(picks.iter().map(|(_, row)| *row as u32).collect());
        }
        let columns = (0..batches[0].columns.len()).map(|column| interleave(&batches, column, &picks));
        let rows = || picks.iter().map(|(batch, row)| (batches[*batch], *row));
        let (kinds, arrivals) = (
            || rows().map(|(batch, row)| batch.kind(row)).collect(),
            || rows().map(|(batch, row)| batch.arrival(row)).collect(),
        );
        Ok(ChangeBatch {
            columns: columns.collect::<Result<_>>()?,
            rows: picks.len(),
            kinds: batches.iter().any(|batch| batch.kinds.is_some()).then(kinds),
            arrivals: batches.iter().any(|batch| batch.arrivals.is_some()).then(arrivals),
        })
    }

    /// One column of these rows. `None` gives NULL.
    pub fn gather_column(&mut self, column: usize, ids: impl Iterator<Item = Option<u32>>) -> Result<ArrayRef> {
        let (picks, batches) = self.locate(ids);
        interleave(&batches, column, &picks)
    }

    /// The batches that have these rows, at least one, and each row's batch and position in it.
    fn locate(&mut self, ids: impl Iterator<Item = Option<u32>>) -> (Vec<(usize, usize)>, Vec<&ChangeBatch>) {
        let mut used = Vec::new();
        let pick = |id: Option<u32>| {
            let (number, row) = id.map_or(NULLS, |id| self.places[id as usize]);
            let position = &mut self.segments[number as usize].gathered_as;
            if *position == 0 {
                used.push(number as usize);
                *position = used.len();
            }
            (*position - 1, row as usize)
        };
        let picks: Vec<(usize, usize)> = ids.map(pick).collect();
        used.iter().for_each(|number| self.segments[*number].gathered_as = 0);
        used.extend(used.is_empty().then_some(0));
        (picks, used.iter().map(|number| &self.segments[*number].batch).collect())
    }

    /// Gathers rows and releases them.
    pub fn remove(&mut self, ids: impl Iterator<Item = u32> + Clone) -> Result<ChangeBatch> {
        let batch = self.gather(ids.clone().map(Some))?;
        ids.for_each(|id| self.release(id));
        Ok(batch)
    }

    pub fn size(&self) -> usize {
        self.bytes + size_of_val(&self.places[..])
    }
}

fn interleave(batches: &[&ChangeBatch], column: usize, picks: &[(usize, usize)]) -> Result<ArrayRef> {
    let arrays: Vec<&dyn Array> = batches.iter().map(|batch| batch.columns[column].as_ref()).collect();
    Ok(arrow_select::interleave::interleave(&arrays, picks)?)
}
