//! ORDER BY over input that ends and only grows.
//!
//! It holds every row until the end, or under a LIMIT only a few times as many as are wanted. Rows that tie stay
//! in their order of arrival.

use std::ops::Range;

use arrow_row::Rows;
use arrow_schema::SortOptions;

use super::{END_OF_INPUT, Emit, Operator};
use crate::data::{ChangeBatch, MAX_BATCH_ROWS, RowCodec, TypeKind, digits};
use crate::error::Result;
use crate::plan::SortKey;

/// Up to eight bytes of a key as the upper end of a number, which compares as they do.
#[inline(always)]
pub fn key_part(key: &[u8], part: Range<usize>) -> u64 {
    digits::load(&key[part.start.min(key.len())..part.end.min(key.len())]).swap_bytes()
}

/// Makes bytes of rows that compare as ORDER BY does.
pub struct SortKeys {
    columns: Vec<usize>,
    codec: RowCodec,
}

impl SortKeys {
    pub fn new(keys: &[SortKey], kinds: &[TypeKind]) -> Result<Self> {
        let order = |key: &SortKey| {
            (&kinds[key.column], SortOptions { descending: key.descending, nulls_first: key.nulls_first })
        };
        Ok(SortKeys {
            columns: keys.iter().map(|key| key.column).collect(),
            codec: RowCodec::sorted(keys.iter().map(order))?,
        })
    }

    pub fn pack(&self, batch: &ChangeBatch) -> Result<Rows> {
        self.codec
            .pack(&self.columns.iter().map(|column| batch.columns[*column].clone()).collect::<Vec<_>>(), batch.rows)
    }

    /// The positions of the rows in order, with ties as they stand, and each row's key.
    pub fn sort(&self, batch: &ChangeBatch) -> Result<(Vec<u32>, Rows)> {
        let keys = self.pack(batch)?;
        // Each number has twelve bytes of a key above the row's position. Rows that tie on those go on to the next.
        let mut order: Vec<u128> = (0..batch.rows as u128).collect();
        let mut unsorted = vec![(0..batch.rows, 0)];
        while let Some((rows, depth)) = unsorted.pop() {
            let mut longest = 0;
            for entry in &mut order[rows.clone()] {
                let key = keys.row(*entry as u32 as usize).data();
                let [high, low] = [depth..depth + 8, depth + 8..depth + 12].map(|part| key_part(key, part));
                *entry = u128::from(high) << 64 | u128::from(low | u64::from(*entry as u32));
                longest = longest.max(key.len());
            }
            order[rows.clone()].sort_unstable();
            let mut start = rows.start;
            for tied in order[rows].chunk_by(|a, b| a >> 32 == b >> 32).take_while(|_| longest > depth + 12) {
                unsorted.extend((tied.len() > 1).then_some((start..start + tied.len(), depth + 12)));
                start += tied.len();
            }
        }
        Ok((order.into_iter().map(|entry| entry as u32).collect(), keys))
    }
}

pub struct Sort {
    order: SortKeys,
    keep: usize,
    batches: Vec<ChangeBatch>,
    rows: usize,
    bytes: usize,
    /// The key of the last row that is wanted, once that many have been seen. Only a lesser one can get in.
    threshold: Option<Vec<u8>>,
}

impl Sort {
    pub fn new(keys: &[SortKey], kinds: &[TypeKind], keep: Option<u64>) -> Result<Self> {
        Ok(Sort {
            order: SortKeys::new(keys, kinds)?,
            keep: keep.map_or(usize::MAX, |keep| keep as usize),
            batches: Vec::new(),
            rows: 0,
            bytes: 0,
            threshold: None,
        })
    }

    fn hold(&mut self, batch: &ChangeBatch) {
        let batch = batch.detach();
        (self.rows, self.bytes) = (self.rows + batch.rows, self.bytes + batch.memory_size());
        self.batches.push(batch);
    }

    /// Takes all that is held, and gives the positions of the wanted rows in order.
    fn sort(&mut self) -> Result<(ChangeBatch, Vec<u32>)> {
        let all = ChangeBatch::concat(&std::mem::take(&mut self.batches))?;
        (self.rows, self.bytes) = (0, 0);
        let (mut order, keys) = self.order.sort(&all)?;
        order.truncate(self.keep);
        self.threshold =
            order.last().filter(|_| order.len() == self.keep).map(|last| keys.row(*last as usize).data().to_vec());
        Ok((all, order))
    }
}

impl Operator for Sort {
    fn process(&mut self, mut batch: ChangeBatch, _: i64, _: Emit) -> Result<()> {
        if let Some(threshold) = &self.threshold {
            let keys = self.order.pack(&batch)?;
            batch = batch.take(
                keys.iter().zip(0..).filter(|(key, _)| key.data() < &threshold[..]).map(|(_, row)| row).collect(),
            )?;
        }
        if !batch.is_empty() {
            self.hold(&batch);
        }
        if self.rows > self.keep.saturating_mul(2).max(MAX_BATCH_ROWS) {
            let (all, order) = self.sort()?;
            self.hold(&all.take(order)?);
        }
        Ok(())
    }

    fn advance(&mut self, watermark: i64, _: i64, emit: Emit) -> Result<()> {
        if watermark != END_OF_INPUT || self.batches.is_empty() {
            return Ok(());
        }
        let (all, order) = self.sort()?;
        order.chunks(MAX_BATCH_ROWS).try_for_each(|rows| emit(all.take(rows.to_vec())?))
    }

    fn state_bytes(&self) -> usize {
        self.bytes
    }
}
