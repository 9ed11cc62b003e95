//! Makes a join's output of left rows and the right rows that were found for them.

use arrow_array::{ArrayRef, UInt32Array, new_null_array};
use arrow_buffer::BooleanBuffer;

use crate::data::{ChangeBatch, column};
use crate::error::{Error, Result};
use crate::expr::Expr;
use crate::operator::Emit;
use crate::plan::graph::AsOfStage;

/// Takes some rows of a batch, in rising order, and the right columns that go with them. A row may come again.
pub type Found<'a> = &'a mut dyn FnMut(Vec<u32>, Vec<ArrayRef>) -> Result<()>;

pub struct Pairing {
    key_width: usize,
    condition: Option<Expr>,
    /// In a LEFT JOIN, a right row of NULLs.
    padding: Option<Vec<ArrayRef>>,
}

impl Pairing {
    pub fn new(stage: &AsOfStage) -> Self {
        let padding = stage.outer.then(|| stage.kinds[1].iter().map(|kind| new_null_array(&kind.arrow(), 1)).collect());
        Pairing { key_width: stage.keys.len(), condition: stage.condition.clone(), padding }
    }

    /// `find` is given the batch's keys. The output is in the order of the batch.
    pub fn join(
        &self,
        mut left: ChangeBatch,
        now: i64,
        emit: Emit,
        find: impl FnOnce(&[ArrayRef], Found) -> Result<()>,
    ) -> Result<()> {
        let keys: Vec<ArrayRef> = left.columns.drain(..self.key_width).collect();
        let beside = |rows: Vec<u32>, right: &[ArrayRef]| {
            let mut pairs = left.take(rows)?;
            pairs.columns.extend_from_slice(right);
            Ok::<_, Error>(pairs)
        };
        let padded = |picks: Vec<(u32, Option<u32>)>, right: &[ArrayRef]| {
            let found: UInt32Array = picks.iter().map(|(_, found)| *found).collect();
            let right = right.iter().map(|values| column::take(values, &found)).collect::<Result<Vec<_>>>()?;
            beside(picks.into_iter().map(|(row, _)| row).collect(), &right)
        };
        // The rows before this have been emitted, with a match or padded.
        let mut next = 0;
        find(&keys, &mut |rows, right| {
            let pairs = beside(rows.clone(), &right)?;
            let holds = self.condition.as_ref().map(|condition| condition.eval(&pairs, now)).transpose()?;
            let holds = holds.map_or_else(|| BooleanBuffer::new_set(rows.len()), |holds| column::is_true(&holds));
            if self.padding.is_none() {
                return emit(pairs.filter(&holds)?);
            }
            let mut picks = Vec::with_capacity(rows.len());
            for pair in holds.set_indices() {
                picks.extend((next..rows[pair]).map(|row| (row, None)).chain([(rows[pair], Some(pair as u32))]));
                next = rows[pair] + 1;
            }
            emit(padded(picks, &right)?)
        })?;
        match &self.padding {
            Some(padding) => emit(padded((next..left.rows as u32).map(|row| (row, None)).collect(), padding)?),
            None => Ok(()),
        }
    }
}
