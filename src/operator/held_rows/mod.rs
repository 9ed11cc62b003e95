//! Rows that an operator keeps for later, by number and still in columns.

mod numbers;
mod segments;

use arrow_array::ArrayRef;

use self::numbers::Numbers;
use self::segments::Segments;
use super::ids::{Ids, NONE};
use crate::data::{ChangeBatch, TypeKind};
use crate::error::Result;

enum Column {
    Numbers(Box<dyn Numbers>),
    /// Its position among the columns of the segments.
    InSegments(usize),
}

pub struct HeldRows {
    columns: Vec<Column>,
    segments: Segments,
    ids: Ids,
}

impl HeldRows {
    pub fn new(kinds: &[TypeKind]) -> Self {
        let mut others = Vec::new();
        let column = |kind: &TypeKind| {
            numbers::of_kind(kind).map(Column::Numbers).unwrap_or_else(|| {
                others.push(kind.clone());
                Column::InSegments(others.len() - 1)
            })
        };
        HeldRows { columns: kinds.iter().map(column).collect(), segments: Segments::new(&others), ids: Ids::default() }
    }

    /// One more than the highest number so far.
    pub fn end(&self) -> usize {
        self.ids.end()
    }

    /// Gives each row's number. Kinds and arrivals are kept too.
    pub fn add(&mut self, batch: &ChangeBatch) -> Result<Vec<u32>> {
        let (ids, mut others) = (self.ids.take_many(batch.rows), Vec::new());
        for (column, array) in self.columns.iter_mut().zip(&batch.columns) {
            match column {
                Column::Numbers(numbers) => numbers.put(array, &ids, self.ids.end()),
                Column::InSegments(_) => others.push(array.clone()),
            }
        }
        let others = ChangeBatch {
            columns: others,
            rows: batch.rows,
            kinds: batch.kinds.clone(),
            arrivals: batch.arrivals.clone(),
        };
        self.segments.add(&others, &ids, self.ids.end())?;
        Ok(ids)
    }

    /// The row may not be gathered after this, since its number is used again.
    #[inline]
    pub fn release(&mut self, id: u32) {
        self.ids.give_back(id);
        self.segments.release(id);
    }

    /// These rows as a batch. [`NONE`] gives a row of NULLs.
    pub fn gather(&mut self, ids: &[u32]) -> Result<ChangeBatch> {
        let others = if self.segments.is_unused() {
            ChangeBatch::inserts(Vec::new(), ids.len())
        } else {
            self.segments.gather(ids)?
        };
        let has_none = ids.contains(&NONE);
        let columns = self.columns.iter().map(|column| match column {
            Column::Numbers(numbers) => numbers.gather(ids, has_none),
            Column::InSegments(position) => others.columns[*position].clone(),
        });
        Ok(ChangeBatch { columns: columns.collect(), ..others })
    }

    /// One column of these rows. [`NONE`] gives NULL.
    pub fn gather_column(&mut self, column: usize, ids: &[u32]) -> Result<ArrayRef> {
        match &self.columns[column] {
            Column::Numbers(numbers) => Ok(numbers.gather(ids, ids.contains(&NONE))),
            Column::InSegments(position) => self.segments.gather_column(*position, ids),
        }
    }

    /// Gathers rows and releases them.
    pub fn remove(&mut self, ids: &[u32]) -> Result<ChangeBatch> {
        let batch = self.gather(ids)?;
        ids.iter().for_each(|id| self.release(*id));
        Ok(batch)
    }

    pub fn size(&self) -> usize {
        let of_numbers = |column: &Column| if let Column::Numbers(numbers) = column { numbers.size() } else { 0 };
        self.segments.size() + self.columns.iter().map(of_numbers).sum::<usize>()
    }
}
