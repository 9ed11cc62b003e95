//! Holds rows in the batches that they came in.
//!
//! A batch is stored whole. It goes when its last row is released, and batches that are mostly released are
//! merged, so the memory stays in proportion to the rows that are held.

use arrow_array::{Array, ArrayRef, new_null_array};

use crate::data::{ChangeBatch, MAX_BATCH_ROWS, TypeKind, lengthen};
use crate::error::Result;
use crate::operator::ids::{Ids, store};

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

pub struct Segments {
    segments: Vec<Segment>,
    segment_ids: Ids,
    /// By number. One that is free, or past the end, has [`NULLS`].
    places: Vec<Place>,
    held: usize,
    /// The rows in all segments, with the weight of each segment.
    stored: usize,
    bytes: usize,
}

impl Segments {
    pub fn new(kinds: &[TypeKind]) -> Self {
        let nulls = ChangeBatch::inserts(kinds.iter().map(|kind| new_null_array(&kind.arrow(), 1)).collect(), 1);
        let mut segment_ids = Ids::default();
        segment_ids.take();
        let segments = vec![Segment { batch: nulls, ..Segment::default() }];
        Segments { segments, segment_ids, places: Vec::new(), held: 0, stored: 0, bytes: 0 }
    }

    /// Whether it has no column, and no row whose kind or arrival needs keeping.
    pub fn is_unused(&self) -> bool {
        self.held == 0 && self.segments[0].batch.columns.is_empty()
    }

    /// The rows' numbers are below `end`.
    pub fn add(&mut self, batch: &ChangeBatch, ids: &[u32], end: usize) -> Result<()> {
        if batch.columns.is_empty() && batch.kinds.is_none() && batch.arrivals.is_none() {
            return Ok(());
        }
        // The numbers are counted in, so that a merge, which visits them all, is paid for.
        if self.stored > 2 * self.held + self.places.len() / 8 + MAX_BATCH_ROWS {
            self.merge()?;
        }
        lengthen(&mut self.places, end);
        self.put(batch, ids);
        Ok(())
    }

    fn put(&mut self, batch: &ChangeBatch, ids: &[u32]) {
        if ids.is_empty() {
            return;
        }
        let (segment, batch) =
            (self.segment_ids.take(), ChangeBatch { arrivals: batch.arrivals.clone(), ..batch.detach() });
        ids.iter().zip(0..).for_each(|(id, row)| self.places[*id as usize] = (segment, row));
        self.held += ids.len();
        let bytes = batch.memory_size();
        (self.stored, self.bytes) = (self.stored + batch.rows + BATCH_WEIGHT, self.bytes + bytes);
        store(&mut self.segments, segment, Segment { held: batch.rows, batch, bytes, gathered_as: 0 });
    }

    #[inline]
    pub fn release(&mut self, id: u32) {
        let Some(place) = self.places.get_mut(id as usize).filter(|place| **place != NULLS) else { return };
        let (number, _) = std::mem::replace(place, NULLS);
        self.held -= 1;
        let segment = &mut self.segments[number as usize];
        segment.held -= 1;
        if segment.held == 0 {
            let Segment { batch, bytes, .. } = std::mem::take(segment);
            (self.stored, self.bytes) = (self.stored - batch.rows - BATCH_WEIGHT, self.bytes - bytes);
            self.segment_ids.give_back(number);
        }
    }

    fn merge(&mut self) -> Result<()> {
        let held = self.places.iter().zip(0..).filter(|(place, _)| **place != NULLS);
        let mut held: Vec<u64> =
            held.map(|((segment, _), id): (_, u32)| u64::from(*segment) << 32 | u64::from(id)).collect();
        held.sort_unstable();
        for held in held.chunks(MAX_BATCH_ROWS) {
            let ids: Vec<u32> = held.iter().map(|held| *held as u32).collect();
            let batch = self.gather(&ids)?;
            ids.iter().for_each(|id| self.release(*id));
            self.put(&batch, &ids);
        }
        Ok(())
    }

    pub fn gather(&mut self, ids: &[u32]) -> Result<ChangeBatch> {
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

    pub fn gather_column(&mut self, column: usize, ids: &[u32]) -> Result<ArrayRef> {
        let (picks, batches) = self.locate(ids);
        interleave(&batches, column, &picks)
    }

    /// The batches that have these rows, at least one, and each row's batch and position in it.
    fn locate(&mut self, ids: &[u32]) -> (Vec<(usize, usize)>, Vec<&ChangeBatch>) {
        let mut used = Vec::new();
        let pick = |id: &u32| {
            let (number, row) = self.places.get(*id as usize).copied().unwrap_or(NULLS);
            let position = &mut self.segments[number as usize].gathered_as;
            if *position == 0 {
                used.push(number as usize);
                *position = used.len();
            }
            (*position - 1, row as usize)
        };
        let picks: Vec<(usize, usize)> = ids.iter().map(pick).collect();
        used.iter().for_each(|number| self.segments[*number].gathered_as = 0);
        used.extend(used.is_empty().then_some(0));
        (picks, used.iter().map(|number| &self.segments[*number].batch).collect())
    }

    pub fn size(&self) -> usize {
        self.bytes + size_of_val(&self.places[..])
    }
}

fn interleave(batches: &[&ChangeBatch], column: usize, picks: &[(usize, usize)]) -> Result<ArrayRef> {
    let arrays: Vec<&dyn Array> = batches.iter().map(|batch| batch.columns[column].as_ref()).collect();
    Ok(arrow_select::interleave::interleave(&arrays, picks)?)
}
