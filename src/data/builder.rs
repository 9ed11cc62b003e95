//! Builds a column a value at a time. Unlike Arrow's builders, these can take back a half-read row.

use std::sync::Arc;

use arrow_array::builder::make_view;
use arrow_array::{
    ArrayRef, BinaryViewArray, BooleanArray, Decimal128Array, Float64Array, Int64Array, StringViewArray,
};
use arrow_buffer::{Buffer, NullBuffer, NullBufferBuilder, OffsetBuffer};

use super::{Layout, TypeKind, Value, column, digits};

/// A view holds strings up to this length itself.
pub const INLINE_BYTES: usize = 12;
/// A view's offset has 32 bits, so copied text goes into buffers well below that.
const BUFFER_BYTES: usize = 1 << 30;

/// Collects strings. One that lies inside the builder's input buffer is pointed at, not copied.
pub struct TextBuilder {
    views: Vec<u128>,
    /// The input buffer, then each full buffer of copied text.
    buffers: Vec<Buffer>,
    copied: Vec<u8>,
}

/// By a string's length, the bits that its view takes of its first four bytes, of the next eight, and of its offset.
const MASKS: [[u64; 3]; INLINE_BYTES + 2] = {
    let (mut masks, mut length) = ([[u64::MAX, 0, u64::MAX]; INLINE_BYTES + 2], 0);
    while length <= INLINE_BYTES {
        let bits = (1_u128 << (8 * length)) - 1;
        masks[length] = [bits as u64, (bits >> 32) as u64, 0];
        length += 1;
    }
    masks
};

/// The view of a string that lies in the first buffer, and not at its very end. Its length costs no branch.
#[inline(always)]
fn view_into(input: &[u8], text: &[u8]) -> Option<u128> {
    let offset = text.as_ptr().addr().wrapping_sub(input.as_ptr().addr());
    let ahead = input.get(offset..offset.checked_add(INLINE_BYTES).filter(|_| offset < BUFFER_BYTES)?)?;
    let (prefix, rest) = (digits::load(&ahead[..4]), digits::load(&ahead[4..]));
    let [prefix_mask, rest_mask, offset_mask] = MASKS[text.len().min(INLINE_BYTES + 1)];
    let second_half = rest & rest_mask | (offset as u64) << 32 & offset_mask;
    Some(u128::from(second_half) << 64 | u128::from((prefix & prefix_mask) << 32 | text.len() as u64))
}

impl TextBuilder {
    pub fn new(capacity: usize) -> Self {
        Self::over(&Buffer::default(), capacity)
    }

    fn over(input: &Buffer, capacity: usize) -> Self {
        TextBuilder { views: Vec::with_capacity(capacity), buffers: vec![input.clone()], copied: Vec::new() }
    }

    #[inline(always)]
    pub fn push(&mut self, text: &str) {
        let view = match view_into(&self.buffers[0], text.as_bytes()) {
            Some(view) => view,
            None => self.copy(text),
        };
        self.views.push(view);
    }

    pub fn push_copies(&mut self, text: &str, count: usize) {
        let view = self.copy(text);
        self.views.extend(std::iter::repeat_n(view, count));
    }

    #[inline]
    fn copy(&mut self, text: &str) -> u128 {
        if text.len() <= INLINE_BYTES {
            let (first, rest) = text.as_bytes().split_at(text.len().min(8));
            return (u128::from(digits::load(rest)) << 64 | u128::from(digits::load(first))) << 32 | text.len() as u128;
        }
        if self.copied.len() > BUFFER_BYTES {
            self.buffers.push(std::mem::take(&mut self.copied).into());
        }
        let view = make_view(text.as_bytes(), self.buffers.len() as u32, self.copied.len() as u32);
        self.copied.extend_from_slice(text.as_bytes());
        view
    }

    #[allow(unsafe_code, reason = "each string was a `&str`, and Arrow would check its UTF-8 a second time")]
    pub fn finish(mut self, nulls: Option<NullBuffer>) -> ArrayRef {
        assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == self.views.len()));
        self.buffers.push(self.copied.into());
        // SAFETY: `view_into` and `copy` are the only sources of views. They make each from a whole `&str` that is
        // inline, lies in the immutable input buffer, or was copied to the buffer and offset that the view names.
        Arc::new(unsafe { StringViewArray::new_unchecked(self.views.into(), self.buffers.into(), nulls) })
    }
}

enum Values {
    Bool(Vec<bool>),
    Int(Vec<i64>),
    Float(Vec<f64>),
    Decimal(Vec<i128>),
    Text(TextBuilder),
    Bytes(Vec<Vec<u8>>),
    /// Where each list starts and the last one ends, and the items.
    List(Vec<i32>, Box<ColumnBuilder>),
    Struct(Vec<ColumnBuilder>),
}

/// Collects the values of a column of any type. Each `push_*` must match the type's layout.
pub struct ColumnBuilder {
    values: Values,
    nulls: NullBufferBuilder,
}

macro_rules! push_as {
    ($name:ident $(and $extend:ident $(<$life:lifetime>)? of $item:ty)?, $variant:ident, $type:ty) => {
        $(
            // A loop of its own keeps its values in registers.
            #[inline(never)]
            pub fn $extend$(<$life>)?(&mut self, new: impl Iterator<Item = $item>) -> usize {
                let Values::$variant(values) = &mut self.values else { unreachable!("the column has another layout") };
                let mut count = 0;
                for value in new {
                    values.push(value);
                    count += 1;
                }
                self.nulls.append_n_non_nulls(count);
                count
            }
        )?

        #[inline(always)]
        pub fn $name(&mut self, value: $type) {
            let Values::$variant(values) = &mut self.values else { unreachable!("the column has another layout") };
            values.push(value);
            self.nulls.append_non_null();
        }
    };
}

impl ColumnBuilder {
    pub fn new(kind: &TypeKind, capacity: usize) -> Self {
        Self::over(&Buffer::default(), kind, capacity)
    }

    /// A builder whose strings may point into `input`.
    pub fn over(input: &Buffer, kind: &TypeKind, capacity: usize) -> Self {
        let values = match kind.layout() {
            Layout::Bool => Values::Bool(Vec::with_capacity(capacity)),
            Layout::Int => Values::Int(Vec::with_capacity(capacity)),
            Layout::Float => Values::Float(Vec::with_capacity(capacity)),
            Layout::Decimal => Values::Decimal(Vec::with_capacity(capacity)),
            Layout::Text => Values::Text(TextBuilder::over(input, capacity)),
            Layout::Bytes => Values::Bytes(Vec::with_capacity(capacity)),
            Layout::List => Values::List(vec![0], Box::new(Self::over(input, &kind.element().kind, capacity))),
            Layout::Struct => {
                Values::Struct(kind.fields().iter().map(|field| Self::over(input, &field.ty.kind, capacity)).collect())
            }
        };
        ColumnBuilder { values, nulls: NullBufferBuilder::new(capacity) }
    }

    push_as!(push_bool, Bool, bool);
    push_as!(push_int and push_ints of i64, Int, i64);
    push_as!(push_float and push_floats of f64, Float, f64);
    push_as!(push_decimal and push_decimals of i128, Decimal, i128);
    push_as!(push_text and push_texts<'a> of &'a str, Text, &str);
    push_as!(push_bytes, Bytes, Vec<u8>);

    pub fn push_null(&mut self) {
        match &mut self.values {
            Values::Bool(values) => values.push(false),
            Values::Int(values) => values.push(0),
            Values::Float(values) => values.push(0.0),
            Values::Decimal(values) => values.push(0),
            Values::Text(values) => values.push(""),
            Values::Bytes(values) => values.push(Vec::new()),
            Values::List(offsets, items) => offsets.push(items.len() as i32),
            Values::Struct(fields) => fields.iter_mut().for_each(ColumnBuilder::push_null),
        }
        self.nulls.append_null();
    }

    pub fn push(&mut self, value: &Value) {
        match value {
            Value::Null => self.push_null(),
            Value::Bool(value) => self.push_bool(*value),
            Value::Int(value) => self.push_int(*value),
            Value::Float(value) => self.push_float(value.0),
            Value::Decimal(value) => self.push_decimal(*value),
            Value::Text(value) => self.push_text(value),
            Value::Bytes(value) => self.push_bytes(value.clone()),
            Value::List(items) => {
                items.iter().for_each(|item| self.children()[0].push(item));
                self.close_nested();
            }
            Value::Struct(fields) => {
                self.children().iter_mut().zip(fields).for_each(|(builder, field)| builder.push(field));
                self.close_nested();
            }
        }
    }

    /// The builder of a list's items, or those of a struct's fields.
    pub fn children(&mut self) -> &mut [ColumnBuilder] {
        match &mut self.values {
            Values::List(_, items) => std::slice::from_mut(items),
            Values::Struct(fields) => fields,
            _ => &mut [],
        }
    }

    /// Makes one list or struct of what was pushed to the children since the last one.
    pub fn close_nested(&mut self) {
        if let Values::List(offsets, items) = &mut self.values {
            offsets.push(items.len() as i32);
        }
        self.nulls.append_non_null();
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.nulls.len()
    }

    /// Forgets the values from `len` on, and any that was begun and not closed.
    pub fn truncate(&mut self, len: usize) {
        let len = len.min(self.len());
        match &mut self.values {
            Values::Bool(values) => values.truncate(len),
            Values::Int(values) => values.truncate(len),
            Values::Float(values) => values.truncate(len),
            Values::Decimal(values) => values.truncate(len),
            Values::Text(values) => values.views.truncate(len),
            Values::Bytes(values) => values.truncate(len),
            Values::List(offsets, items) => {
                offsets.truncate(len + 1);
                items.truncate(offsets[len] as usize);
            }
            Values::Struct(fields) => fields.iter_mut().for_each(|field| field.truncate(len)),
        }
        self.nulls.truncate(len);
    }

    pub fn finish(mut self) -> ArrayRef {
        let nulls = self.nulls.finish();
        match self.values {
            Values::Bool(values) => Arc::new(BooleanArray::new(values.into(), nulls)),
            Values::Int(values) => Arc::new(Int64Array::new(values.into(), nulls)),
            Values::Float(values) => Arc::new(Float64Array::new(values.into(), nulls)),
            Values::Decimal(values) => Arc::new(Decimal128Array::new(values.into(), nulls)),
            Values::Text(values) => values.finish(nulls),
            Values::Bytes(values) => {
                let (views, buffers, _) = BinaryViewArray::from_iter_values(values).into_parts();
                Arc::new(BinaryViewArray::new(views, buffers, nulls))
            }
            Values::List(offsets, items) => {
                column::from_items(items.finish(), OffsetBuffer::new(offsets.into()), nulls)
            }
            Values::Struct(fields) => column::from_fields(fields.into_iter().map(Self::finish).collect(), nulls),
        }
    }
}
