//! What a function's code is written against: readers for its arguments, and loops that build its result.
//!
//! The loops skip each row that has a NULL argument or that a surrounding CASE, AND or OR does not need. So a
//! kernel handles no NULLs, and never fails on a row whose result is not used.

use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, Decimal128Array, Float64Array, Int64Array, UInt32Array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};

use crate::data::{Arrival, ColumnBuilder, TextBuilder, TypeKind, Value, column};
use crate::error::{Error, Result};

/// The longest string that a function may make.
pub const MAX_TEXT_BYTES: usize = 64 << 20;

/// The most that all the strings made for one batch may add up to.
const MAX_BATCH_BYTES: usize = 1 << 30;

type Run = dyn Fn(&Args) -> Result<ArrayRef> + Send + Sync;

pub struct Kernel {
    pub run: Box<Run>,
    /// Whether the same arguments may give another result next time.
    pub volatile: bool,
    /// Whether a row's result depends on how many rows came before it.
    pub sequential: bool,
}

/// Never fails. It returns a `Result` because it is the last step of `prepare` functions, which may.
pub fn kernel(run: impl Fn(&Args) -> Result<ArrayRef> + Send + Sync + 'static) -> Result<Kernel> {
    Ok(Kernel { run: Box::new(run), volatile: false, sequential: false })
}

pub fn volatile_kernel(run: impl Fn(&Args) -> Result<ArrayRef> + Send + Sync + 'static) -> Result<Kernel> {
    Ok(Kernel { run: Box::new(run), volatile: true, sequential: false })
}

/// The values of an expression. A constant is held once for all rows.
#[derive(Clone)]
pub struct Operand {
    pub array: ArrayRef,
    pub constant: bool,
}

impl Operand {
    /// What to AND a row's number with to find its value.
    pub fn mask(&self) -> usize {
        if self.constant { 0 } else { usize::MAX }
    }

    pub fn into_column(self, rows: usize) -> Result<ArrayRef> {
        if self.constant && rows != 1 { column::take(&self.array, &vec![0; rows].into()) } else { Ok(self.array) }
    }
}

/// A type that a kernel's loop can produce.
pub trait Output: Copy + Default {
    fn column(values: Vec<Self>, nulls: Option<NullBuffer>) -> ArrayRef;
}

macro_rules! output {
    ($($type:ty => $array:ty),+) => {$(
        impl Output for $type {
            fn column(values: Vec<Self>, nulls: Option<NullBuffer>) -> ArrayRef {
                Arc::new(<$array>::new(values.into(), nulls))
            }
        }
    )+};
}
output!(bool => BooleanArray, i64 => Int64Array, f64 => Float64Array, i128 => Decimal128Array);

/// The arguments of one call, for a batch of rows.
#[derive(Clone, Copy)]
pub struct Args<'a> {
    pub operands: &'a [Operand],
    pub rows: usize,
    /// The processing time of the batch, in milliseconds since 1970.
    pub now: i64,
    pub arrivals: Option<&'a [Arrival]>,
    pub(super) needed: Option<&'a BooleanBuffer>,
    pub(super) skip_nulls: bool,
}

impl<'a> Args<'a> {
    /// The same arguments, with loops that visit rows with NULLs too.
    pub fn with_nulls(&self) -> Args<'a> {
        Args { skip_nulls: false, ..*self }
    }

    /// The same rows with other arguments.
    pub fn with_operands(&self, operands: &'a [Operand]) -> Args<'a> {
        Args { operands, ..*self }
    }

    /// Only the first arguments, so that a NULL in a later one skips no row.
    pub fn first(&self, count: usize) -> Args<'a> {
        self.with_operands(&self.operands[..count])
    }

    fn read<T: Copy>(&self, index: usize, values: fn(&'a dyn Array) -> &'a [T]) -> impl Fn(usize) -> T + use<'a, T> {
        let (values, mask) = (values(&self.operands[index].array), self.operands[index].mask());
        move |row| values[row & mask]
    }

    pub fn ints(&self, index: usize) -> impl Fn(usize) -> i64 + use<'a> {
        self.read(index, column::ints)
    }

    pub fn floats(&self, index: usize) -> impl Fn(usize) -> f64 + use<'a> {
        self.read(index, column::floats)
    }

    pub fn decimals(&self, index: usize) -> impl Fn(usize) -> i128 + use<'a> {
        self.read(index, column::decimals)
    }

    pub fn bools(&self, index: usize) -> impl Fn(usize) -> bool + use<'a> {
        let (values, mask) = (self.operands[index].array.as_boolean(), self.operands[index].mask());
        move |row| values.value(row & mask)
    }

    pub fn texts(&self, index: usize) -> impl Fn(usize) -> &'a str + use<'a> {
        let (values, mask) = (self.operands[index].array.as_string_view(), self.operands[index].mask());
        move |row| values.value(row & mask)
    }

    pub fn bytes(&self, index: usize) -> impl Fn(usize) -> &'a [u8] + use<'a> {
        let (values, mask) = (self.operands[index].array.as_binary_view(), self.operands[index].mask());
        move |row| values.value(row & mask)
    }

    /// The bytes of an argument that is either a string or binary.
    pub fn text_or_bytes(&self, index: usize) -> impl Fn(usize) -> &'a [u8] + use<'a> {
        let is_text = self.operands[index].array.as_string_view_opt().is_some();
        let reader = if is_text { Ok(self.texts(index)) } else { Err(self.bytes(index)) };
        move |row| reader.as_ref().map_or_else(|bytes| bytes(row), |text| text(row).as_bytes())
    }

    /// An optional integer argument.
    pub fn ints_or(&self, index: usize, default: i64) -> impl Fn(usize) -> i64 + use<'a> {
        let given = (index < self.operands.len()).then(|| self.ints(index));
        move |row| given.as_ref().map_or(default, |given| given(row))
    }

    /// An optional text argument.
    pub fn texts_or(&self, index: usize, default: &'a str) -> impl Fn(usize) -> &'a str + use<'a> {
        let given = (index < self.operands.len()).then(|| self.texts(index));
        move |row| given.as_ref().map_or(default, |given| given(row))
    }

    /// A value of any type. It allocates, so it is for nested types.
    pub fn value(&self, index: usize, row: usize) -> Value {
        Value::at(&self.operands[index].array, row & self.operands[index].mask())
    }

    pub fn is_null(&self, index: usize, row: usize) -> bool {
        self.operands[index].array.is_null(row & self.operands[index].mask())
    }

    /// An argument with a value for every row, for kernels that work on whole columns.
    pub fn column(&self, index: usize) -> Result<ArrayRef> {
        self.operands[index].clone().into_column(self.rows)
    }

    /// The rows to compute.
    pub fn live(&self) -> Option<NullBuffer> {
        let mut live = self.needed.cloned().map(NullBuffer::new);
        for operand in self.operands.iter().filter(|operand| self.skip_nulls && operand.array.null_count() > 0) {
            if operand.constant {
                return Some(NullBuffer::new_null(self.rows));
            }
            live = NullBuffer::union(live.as_ref(), operand.array.nulls());
        }
        live
    }

    /// A result that was computed as a whole column, made NULL in the rows that are not live.
    pub fn masked(&self, result: &ArrayRef) -> Result<ArrayRef> {
        match self.live() {
            Some(live) => column::take(result, &UInt32Array::new((0..self.rows as u32).collect(), Some(live))),
            None => Ok(result.clone()),
        }
    }

    /// For a test that is cheap and cannot fail. It runs on every row, without a branch.
    pub fn test(&self, test: impl FnMut(usize) -> bool) -> Result<ArrayRef> {
        Ok(Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(self.rows, test), self.live())))
    }

    #[inline]
    pub fn map<T: Output>(&self, mut compute: impl FnMut(usize) -> Result<T>) -> Result<ArrayRef> {
        self.map_or_null(
            #[inline(always)]
            |row| compute(row).map(Some),
        )
    }

    /// `None` makes the row NULL.
    #[inline]
    pub fn map_or_null<T: Output>(&self, mut compute: impl FnMut(usize) -> Result<Option<T>>) -> Result<ArrayRef> {
        let mut values = vec![T::default(); self.rows];
        let nulls = self.for_each_row(
            #[inline(always)]
            |row, live| {
                let Some(value) = (if live { compute(row)? } else { None }) else { return Ok(false) };
                values[row] = value;
                Ok(true)
            },
        )?;
        Ok(T::column(values, nulls))
    }

    /// For a result that is a part of an argument. `None` makes the row NULL.
    pub fn map_slices<'t>(&self, mut compute: impl FnMut(usize) -> Result<Option<&'t str>>) -> Result<ArrayRef> {
        let (mut texts, mut made) = (TextBuilder::new(self.rows), 0);
        let nulls = self.for_each_row(|row, live| {
            let text = if live { compute(row)? } else { None };
            count_bytes(&mut made, text.map_or(0, str::len))?;
            texts.push(text.unwrap_or_default());
            Ok(text.is_some())
        })?;
        Ok(texts.finish(nulls))
    }

    /// For a result that is written into an empty string. `false` makes the row NULL.
    pub fn map_texts(&self, mut write: impl FnMut(usize, &mut String) -> Result<bool>) -> Result<ArrayRef> {
        let (mut texts, mut text, mut made) = (TextBuilder::new(self.rows), String::new(), 0);
        let nulls = self.for_each_row(|row, live| {
            text.clear();
            let valid = live && write(row, &mut text)?;
            check_length(text.len())?;
            count_bytes(&mut made, text.len())?;
            texts.push(&text);
            Ok(valid)
        })?;
        Ok(texts.finish(nulls))
    }

    /// Like `map_texts`, for a binary result.
    pub fn map_bytes(&self, mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<bool>) -> Result<ArrayRef> {
        let (mut values, mut bytes, mut made) = (BinaryViewBuilder::with_capacity(self.rows), Vec::new(), 0);
        self.for_each_row(|row, live| {
            bytes.clear();
            let valid = live && write(row, &mut bytes)?;
            check_length(bytes.len())?;
            count_bytes(&mut made, bytes.len())?;
            values.append_option(valid.then_some(&bytes));
            Ok(valid)
        })?;
        Ok(Arc::new(values.finish()))
    }

    /// For a result of any type. `push` must add exactly one value.
    pub fn build(
        &self,
        kind: &TypeKind,
        mut push: impl FnMut(usize, &mut ColumnBuilder) -> Result<()>,
    ) -> Result<ArrayRef> {
        let mut builder = ColumnBuilder::new(kind, self.rows);
        self.for_each_row(|row, live| {
            if live {
                push(row, &mut builder)?
            } else {
                builder.push_null()
            }
            Ok(live)
        })?;
        Ok(builder.finish())
    }

    /// Tells `visit` whether each row is live, and hears back whether it has a value.
    #[inline]
    pub fn for_each_row(&self, mut visit: impl FnMut(usize, bool) -> Result<bool>) -> Result<Option<NullBuffer>> {
        let live = self.live();
        let mut valid = BooleanBufferBuilder::new(self.rows);
        valid.append_n(self.rows, true);
        for row in 0..self.rows {
            if !visit(row, live.as_ref().is_none_or(|live| live.is_valid(row)))? {
                valid.set_bit(row, false);
            }
        }
        Ok(Some(NullBuffer::new(valid.finish())).filter(|nulls| nulls.null_count() > 0))
    }
}

/// Refuses a string before it is made, where an argument decides its length.
#[inline]
pub fn check_length(bytes: usize) -> Result<()> {
    if bytes > MAX_TEXT_BYTES { Err(Error::invalid("the string would be longer than 64 MB")) } else { Ok(()) }
}

#[inline]
fn count_bytes(made: &mut usize, bytes: usize) -> Result<()> {
    *made += bytes;
    match *made {
        ..=MAX_BATCH_BYTES => Ok(()),
        _ => Err(Error::invalid("the strings made for one batch of rows would take more than 1 GB")
            .hint("make them shorter, or filter the rows first")),
    }
}

/// A result that does not fit its numeric type. Flink would wrap it around or give NULL.
#[cold]
pub fn overflow(kind: &TypeKind) -> Error {
    let wider = match kind {
        TypeKind::TinyInt | TypeKind::SmallInt | TypeKind::Int => "BIGINT",
        TypeKind::BigInt => "DECIMAL(38, 0)",
        TypeKind::Decimal(..38, _) => "a DECIMAL with more digits",
        _ => "DOUBLE",
    };
    Error::invalid(format!("the result does not fit in {kind}"))
        .hint(format!("use a wider type: CAST the value to {wider}"))
}
