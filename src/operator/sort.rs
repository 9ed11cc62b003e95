//! ORDER BY over input that ends and only grows.
//!
//! It holds every row until the end, or under a LIMIT only a few times as many as are wanted. Rows that tie stay
//! in their order of arrival.

use arrow_schema::SortOptions;

use super::{END_OF_INPUT, Emit, Operator};
use crate::data::{ChangeBatch, MAX_BATCH_ROWS, RowCodec, TypeKind};
use crate::error::Result;
use crate::plan::SortKey;

pub struct Sort {
    key_columns: Vec<usize>,
    codec: RowCodec,
    keep: usize,
    batches: Vec<ChangeBatch>,
    rows: usize,
    bytes: usize,
    /// The key of the last row that is wanted, once that many have been seen. Only a lesser one can get in.
    threshold: Option<Vec<u8>>,
}

impl Sort {
    pub fn new(keys: &[SortKey], kinds: &[TypeKind], keep: Option<u64>) -> Result<Self> {
        let order = |key: &SortKey| {
            (&kinds[key.column], SortOptions { descending: key.descending, nulls_first: key.nulls_first })
        };
        Ok(Sort {
            key_columns: keys.iter().map(|key| key.column).collect(),
            codec: RowCodec::sorted(keys.iter().map(order))?,
            keep: keep.map_or(usize::MAX, |keep| keep as usize),
            batches: Vec::new(),
            rows: 0,
            bytes: 0,
            threshold: None,
        })
    }

    fn keys(&self, batch: &ChangeBatch) -> Result<arrow_row::Rows> {
        self.codec.pack(&self.key_columns.iter().map(|column| batch.columns[*column].clone()).collect::<Vec<_>>())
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
        let keys = self.keys(&all)?;
        // Most comparisons are settled by the start of the key, which is kept beside the position.
        let start = |key: &[u8]| u128::from_be_bytes(std::array::from_fn(|index| key.get(index).copied().unwrap_or(0)));
        let mut order: Vec<(u128, u32)> = keys.iter().map(|key| start(key.data())).zip(0..).collect();
        order.sort_unstable_by(|a, b| {
            a.0.cmp(&b.0).then_with(|| (keys.row(a.1 as usize), a.1).cmp(&(keys.row(b.1 as usize), b.1)))
        });
        order.truncate(self.keep);
        self.threshold =
            order.last().filter(|_| order.len() == self.keep).map(|last| keys.row(last.1 as usize).data().to_vec());
        Ok((all, order.into_iter().map(|(_, row)| row).collect()))
    }
}

impl Operator for Sort {
    fn process(&mut self, mut batch: ChangeBatch, _: i64, _: Emit) -> Result<()> {
        if let Some(threshold) = &self.threshold {
            let keys = self.keys(&batch)?;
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
