//! One value, for literals, nested data and other places that are not hot.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;

use super::{ColumnBuilder, TypeKind, column};

/// A float with Java's total order, in which NaN is the greatest value and equals itself.
#[derive(Clone, Copy, Debug)]
pub struct Real(pub f64);

impl Real {
    fn canonical(self) -> f64 {
        if self.0.is_nan() { f64::NAN } else { self.0 }
    }
}

impl Ord for Real {
    fn cmp(&self, other: &Self) -> Ordering {
        self.canonical().total_cmp(&other.canonical())
    }
}

impl PartialOrd for Real {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Real {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Real {}

impl Hash for Real {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.canonical().to_bits().hash(state);
    }
}

/// A value in its type's layout: the type says whether an `Int` is a number or a date.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Float(Real),
    Decimal(i128),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Struct(Vec<Value>),
}

impl Value {
    pub fn at(array: &dyn Array, row: usize) -> Value {
        if array.is_null(row) {
            return Value::Null;
        }
        match array.data_type() {
            DataType::Boolean => Value::Bool(array.as_boolean().value(row)),
            DataType::Int64 => Value::Int(column::ints(array)[row]),
            DataType::Float64 => Value::Float(Real(column::floats(array)[row])),
            DataType::Decimal128(..) => Value::Decimal(column::decimals(array)[row]),
            DataType::Utf8View => Value::Text(array.as_string_view().value(row).to_owned()),
            DataType::BinaryView => Value::Bytes(array.as_binary_view().value(row).to_owned()),
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                Value::List(column::items(list, row).map(|item| Value::at(list.values(), item)).collect())
            }
            _ => Value::Struct(array.as_struct().columns().iter().map(|field| Value::at(field, row)).collect()),
        }
    }

    /// A column that holds this value `rows` times.
    pub fn repeat(&self, kind: &TypeKind, rows: usize) -> ArrayRef {
        let mut builder = ColumnBuilder::new(kind, rows);
        (0..rows).for_each(|_| builder.push(self));
        builder.finish()
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Value::Int(value) = self { Some(*value) } else { None }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Value::Text(text) = self { Some(text) } else { None }
    }

    /// The elements of a list or the fields of a struct.
    pub fn into_parts(self) -> Vec<Value> {
        if let Value::List(parts) | Value::Struct(parts) = self { parts } else { Vec::new() }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Value::Text(text.to_owned())
    }
}

impl From<Option<String>> for Value {
    fn from(text: Option<String>) -> Self {
        text.map_or(Value::Null, Value::Text)
    }
}
