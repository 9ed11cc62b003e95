//! The Rust types in which aggregates see values.

use std::borrow::Cow;
use std::hash::Hash;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;

use crate::data::{ColumnBuilder, Real, Value, column};

pub trait Item: ToOwned<Owned: Ord + Hash + Clone + Send> + Ord + Hash + 'static {
    fn reader<'a>(array: &'a ArrayRef) -> impl Fn(usize) -> Cow<'a, Self>;
    fn push(&self, out: &mut ColumnBuilder);
}

/// Runs `$body` with `$item` as the [`Item`] that suits a type.
macro_rules! by_item {
    ($kind:expr, $item:ident => $body:expr) => {{
        macro_rules! with {
            ($type:ty) => {{
                type $item = $type;
                $body
            }};
        }
        match $kind.layout() {
            Layout::Int => with!(i64),
            Layout::Float => with!(Real),
            Layout::Decimal => with!(i128),
            Layout::Text => with!(str),
            _ => with!(Value),
        }
    }};
}
pub(crate) use by_item;

/// For COUNT, which reads no value.
impl Item for () {
    fn reader<'a>(_: &'a ArrayRef) -> impl Fn(usize) -> Cow<'a, Self> {
        |_| Cow::Owned(())
    }

    fn push(&self, out: &mut ColumnBuilder) {
        out.push_null();
    }
}

impl Item for i64 {
    fn reader<'a>(array: &'a ArrayRef) -> impl Fn(usize) -> Cow<'a, Self> {
        let values = column::ints(array);
        |row| Cow::Owned(values[row])
    }

    fn push(&self, out: &mut ColumnBuilder) {
        out.push_int(*self);
    }
}

impl Item for Real {
    fn reader<'a>(array: &'a ArrayRef) -> impl Fn(usize) -> Cow<'a, Self> {
        let values = column::floats(array);
        |row| Cow::Owned(Real(values[row]))
    }

    fn push(&self, out: &mut ColumnBuilder) {
        out.push_float(self.0);
    }
}

impl Item for i128 {
    fn reader<'a>(array: &'a ArrayRef) -> impl Fn(usize) -> Cow<'a, Self> {
        let values = column::decimals(array);
        |row| Cow::Owned(values[row])
    }

    fn push(&self, out: &mut ColumnBuilder) {
        out.push_decimal(*self);
    }
}

impl Item for str {
    fn reader<'a>(array: &'a ArrayRef) -> impl Fn(usize) -> Cow<'a, Self> {
        let values = array.as_string_view();
        |row| Cow::Borrowed(values.value(row))
    }

    fn push(&self, out: &mut ColumnBuilder) {
        out.push_text(self);
    }
}

impl Item for [u8] {
    fn reader<'a>(array: &'a ArrayRef) -> impl Fn(usize) -> Cow<'a, Self> {
        let values = array.as_binary_view();
        |row| Cow::Borrowed(values.value(row))
    }

    fn push(&self, out: &mut ColumnBuilder) {
        out.push_bytes(self.to_vec());
    }
}

/// Two arguments that were packed into a row. The first leads the order, and the second is what a result shows.
impl<A: Item<Owned = A> + Clone + Send, B: Item<Owned = B> + Clone + Send> Item for (A, B) {
    fn reader<'a>(array: &'a ArrayRef) -> impl Fn(usize) -> Cow<'a, Self> {
        let (first, second) = (A::reader(array.as_struct().column(0)), B::reader(array.as_struct().column(1)));
        move |row| Cow::Owned((first(row).into_owned(), second(row).into_owned()))
    }

    fn push(&self, out: &mut ColumnBuilder) {
        self.1.push(out);
    }
}

impl Item for Value {
    fn reader<'a>(array: &'a ArrayRef) -> impl Fn(usize) -> Cow<'a, Self> {
        move |row| Cow::Owned(Value::at(array, row))
    }

    fn push(&self, out: &mut ColumnBuilder) {
        out.push(self);
    }
}
