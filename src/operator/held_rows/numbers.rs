//! Holds a column of numbers or times in one vector, by the number of the row.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};

use crate::data::{Layout, TypeKind, lengthen};
use crate::operator::ids::NONE;

pub trait Numbers: Send {
    /// The rows' numbers are below `end`.
    fn put(&mut self, array: &ArrayRef, ids: &[u32], end: usize);
    /// `has_none` says whether any of them is [`NONE`].
    fn gather(&self, ids: &[u32], has_none: bool) -> ArrayRef;
    fn size(&self) -> usize;
}

pub fn of_kind(kind: &TypeKind) -> Option<Box<dyn Numbers>> {
    fn empty<T: ArrowPrimitiveType>() -> Option<Box<dyn Numbers>> {
        Some(Box::new(Column::<T> { values: Vec::new(), is_null: Vec::new() }))
    }
    match kind.layout() {
        Layout::Int => empty::<Int64Type>(),
        Layout::Float => empty::<Float64Type>(),
        Layout::Decimal => empty::<Decimal128Type>(),
        _ => None,
    }
}

struct Column<T: ArrowPrimitiveType> {
    values: Vec<T::Native>,
    /// Empty until there is a NULL.
    is_null: Vec<bool>,
}

impl<T: ArrowPrimitiveType> Numbers for Column<T> {
    fn put(&mut self, array: &ArrayRef, ids: &[u32], end: usize) {
        lengthen(&mut self.values, end);
        let values = &mut self.values[..];
        ids.iter().zip(array.as_primitive::<T>().values()).for_each(|(id, value)| values[*id as usize] = *value);
        if array.null_count() > 0 || !self.is_null.is_empty() {
            self.is_null.resize(end, false);
            let nulls = array.nulls();
            for (row, id) in ids.iter().enumerate() {
                self.is_null[*id as usize] = nulls.is_some_and(|nulls| nulls.is_null(row));
            }
        }
    }

    fn gather(&self, ids: &[u32], has_none: bool) -> ArrayRef {
        let values: Vec<T::Native> =
            ids.iter().map(|id| self.values.get(*id as usize).copied().unwrap_or_default()).collect();
        let is_valid = |row: usize| ids[row] != NONE && self.is_null.get(ids[row] as usize) != Some(&true);
        let nulls = (has_none || !self.is_null.is_empty())
            .then(|| NullBuffer::new(BooleanBuffer::collect_bool(ids.len(), is_valid)));
        Arc::new(PrimitiveArray::<T>::new(values.into(), nulls.filter(|nulls| nulls.null_count() > 0)))
    }

    fn size(&self) -> usize {
        size_of_val(&self.values[..]) + self.is_null.len()
    }
}
