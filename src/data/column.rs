//! Typed views of a column, and the few whole-column operations that every layer needs.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, Int64Array, ListArray, StructArray, UInt32Array};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};

use super::types::arrow_fields;
use super::{Real, Value};
use crate::error::Result;

pub fn ints(array: &dyn Array) -> &[i64] {
    array.as_primitive::<Int64Type>().values()
}

pub fn floats(array: &dyn Array) -> &[f64] {
    array.as_primitive::<Float64Type>().values()
}

pub fn decimals(array: &dyn Array) -> &[i128] {
    array.as_primitive::<Decimal128Type>().values()
}

pub fn from_ints(values: Vec<i64>) -> ArrayRef {
    Arc::new(Int64Array::from(values))
}

pub fn from_items(items: ArrayRef, offsets: OffsetBuffer<i32>, nulls: Option<NullBuffer>) -> ArrayRef {
    Arc::new(ListArray::new(Field::new_list_field(items.data_type().clone(), true).into(), offsets, items, nulls))
}

/// A column of rows. There must be at least one field.
pub fn from_fields(fields: Vec<ArrayRef>, nulls: Option<NullBuffer>) -> ArrayRef {
    Arc::new(StructArray::new(arrow_fields(fields.iter().map(|field| field.data_type().clone())), fields, nulls))
}

/// Where the items of one list lie in the list's values.
pub fn items(list: &ListArray, row: usize) -> Range<usize> {
    let offsets = list.value_offsets();
    offsets[row] as usize..offsets[row + 1] as usize
}

/// The rows at which a BOOLEAN column is neither false nor NULL.
pub fn is_true(array: &dyn Array) -> BooleanBuffer {
    let values = array.as_boolean().values();
    array.nulls().map_or_else(|| values.clone(), |nulls| values & nulls.inner())
}

pub fn is_valid(array: &dyn Array) -> BooleanBuffer {
    array.nulls().map_or_else(|| BooleanBuffer::new_set(array.len()), |nulls| nulls.inner().clone())
}

/// Whether taking these rows from so many would change nothing.
pub fn is_every_row(rows: &[u32], length: usize) -> bool {
    rows.len() == length && rows.iter().copied().eq(0..length as u32)
}

pub fn take(array: &dyn Array, rows: &UInt32Array) -> Result<ArrayRef> {
    Ok(arrow_select::take::take(array, rows, None)?)
}

/// Whether two rows of one column hold the same value. NULL is the same as NULL.
pub fn same_value(array: &ArrayRef) -> Box<dyn Fn(usize, usize) -> bool + '_> {
    fn or_both_null<'a>(
        array: &'a ArrayRef,
        same: impl Fn(usize, usize) -> bool + 'a,
    ) -> Box<dyn Fn(usize, usize) -> bool + 'a> {
        match array.nulls() {
            None => Box::new(same),
            Some(nulls) => {
                Box::new(move |a, b| nulls.is_null(a) == nulls.is_null(b) && (nulls.is_null(a) || same(a, b)))
            }
        }
    }
    match array.data_type() {
        DataType::Int64 => {
            let values = ints(array);
            or_both_null(array, |a, b| values[a] == values[b])
        }
        DataType::Float64 => {
            let values = floats(array);
            or_both_null(array, |a, b| Real(values[a]) == Real(values[b]))
        }
        DataType::Decimal128(..) => {
            let values = decimals(array);
            or_both_null(array, |a, b| values[a] == values[b])
        }
        DataType::Utf8View => {
            let values = array.as_string_view();
            or_both_null(array, |a, b| values.value(a) == values.value(b))
        }
        _ => Box::new(|a, b| Value::at(array, a) == Value::at(array, b)),
    }
}

/// The same values, without the rest of the input buffer that their strings may point into.
pub fn detach(array: &ArrayRef) -> ArrayRef {
    match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            from_items(detach(list.values()), list.offsets().clone(), list.nulls().cloned())
        }
        DataType::Struct(_) => {
            from_fields(array.as_struct().columns().iter().map(detach).collect(), array.nulls().cloned())
        }
        _ => array.clone(),
    }
}
