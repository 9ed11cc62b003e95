//! Writes keys as a fixed number of words, which are quick to hash and to compare.
//!
//! Most keys are no more than that. The others have extra bytes too: a bit for each column that says whether it
//! has the rare value that looks like [`NULL`], and then the long strings.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray};

use crate::data::{ColumnBuilder, INLINE_BYTES, Layout, RowCodec, TypeKind, column};
use crate::error::{Error, Result};

/// The first word of a NULL. Any unlikely number will do, but its lower half must be no length of a string.
pub const NULL: u64 = 0x8000_5EED_FFFF_FFFF;

/// The keys of a batch.
pub struct Packed {
    /// Row by row.
    pub words: Vec<u64>,
    extras: Vec<u8>,
    /// Where each row's extra bytes start, and the last one's end. Empty if no row has any.
    bounds: Vec<usize>,
}

impl Packed {
    pub fn extra_bytes(&self) -> usize {
        self.extras.len()
    }

    #[inline(always)]
    pub fn extra(&self, row: usize) -> &[u8] {
        &self.extras[self.bounds[row]..self.bounds[row + 1]]
    }
}

pub struct KeyCodec {
    /// Each column's type and first word.
    columns: Vec<(TypeKind, usize)>,
    pub width: usize,
    /// Makes one string of bytes of a key that has a nested or binary column.
    nested: Option<RowCodec>,
}

fn words_of(layout: Layout) -> usize {
    if matches!(layout, Layout::Bool | Layout::Int | Layout::Float) { 1 } else { 2 }
}

fn as_bytes(array: &dyn Array) -> Option<BinaryViewArray> {
    let of_texts = array.as_string_view_opt().map(|texts| texts.clone().to_binary_view());
    of_texts.or_else(|| array.as_binary_view_opt().cloned())
}

impl KeyCodec {
    pub fn new(kinds: &[TypeKind]) -> Result<Self> {
        let is_nested = |kind: &TypeKind| matches!(kind.layout(), Layout::Bytes | Layout::List | Layout::Struct);
        let nested = kinds.iter().any(is_nested).then(|| RowCodec::new(kinds)).transpose()?;
        let (mut columns, mut width) = (Vec::new(), 0);
        for kind in if nested.is_some() { &[TypeKind::BYTES][..] } else { kinds } {
            columns.push((kind.clone(), width));
            width += words_of(kind.layout());
        }
        Ok(KeyCodec { columns, width, nested })
    }

    pub fn pack(&self, columns: &[ArrayRef], rows: usize) -> Result<Packed> {
        let Some(nested) = &self.nested else { return Ok(self.pack_flat(columns, rows)) };
        let bytes = BinaryViewArray::from_iter_values(nested.pack(columns, rows)?.iter().map(|row| row.data()));
        Ok(self.pack_flat(&[Arc::new(bytes)], rows))
    }

    fn pack_flat(&self, columns: &[ArrayRef], rows: usize) -> Packed {
        let (mut words, mut long, mut ambiguous) = (vec![0; rows * self.width], Vec::new(), Vec::new());
        for (index, (array, (kind, first))) in columns.iter().zip(&self.columns).enumerate() {
            let (keys, layout) = (words.chunks_exact_mut(self.width).map(|key| &mut key[*first..]), kind.layout());
            let split = |key: &mut [u64], value: u128| (key[0], key[1]) = (value as u64, (value >> 64) as u64);
            match layout {
                Layout::Bool => keys.zip(array.as_boolean().values()).for_each(|(key, value)| key[0] = value.into()),
                Layout::Int => keys.zip(column::ints(array)).for_each(|(key, value)| key[0] = *value as u64),
                Layout::Float => keys.zip(column::floats(array)).for_each(|(key, value)| key[0] = value.to_bits()),
                Layout::Decimal => {
                    keys.zip(column::decimals(array)).for_each(|(key, value)| split(key, *value as u128))
                }
                _ => {
                    let (bytes, mut any_long) = (as_bytes(array), false);
                    for (key, view) in keys.zip(bytes.as_ref().map_or(&[][..], |bytes| bytes.views())) {
                        // The second half of a long string's view says only where the string is.
                        let is_long = *view as u32 as usize > INLINE_BYTES;
                        split(key, if is_long { u128::from(*view as u64) } else { *view });
                        any_long |= is_long;
                    }
                    long.extend(bytes.filter(|_| any_long));
                }
            }
            let can_look_null = matches!(layout, Layout::Int | Layout::Float | Layout::Decimal);
            if can_look_null && words.chunks_exact(self.width).any(|key| key[*first] == NULL) {
                ambiguous.push((index, *first, array));
            }
            let last = first + words_of(layout) - 1;
            for row in array.nulls().iter().flat_map(|nulls| (!nulls.inner()).set_indices().collect::<Vec<_>>()) {
                (words[row * self.width + last], words[row * self.width + first]) = (0, NULL);
            }
        }
        if ambiguous.is_empty() && long.is_empty() {
            return Packed { words, extras: Vec::new(), bounds: Vec::new() };
        }
        let (mut extras, mut bounds, flags) = (Vec::new(), Vec::with_capacity(rows + 1), columns.len().div_ceil(8));
        for row in 0..rows {
            let (start, mut is_needed) = (extras.len(), false);
            bounds.push(start);
            (0..flags).for_each(|_| extras.push(0));
            for (index, first, array) in &ambiguous {
                let looks_null = words[row * self.width + first] == NULL && array.is_valid(row);
                extras[start + index / 8] |= u8::from(looks_null) << (index % 8);
                is_needed |= looks_null;
            }
            for bytes in
                long.iter().filter(|bytes| bytes.views()[row] as u32 as usize > INLINE_BYTES && bytes.is_valid(row))
            {
                extras.extend_from_slice(bytes.value(row));
                is_needed = true;
            }
            extras.truncate(if is_needed { extras.len() } else { start });
        }
        bounds.push(extras.len());
        Packed { words, extras, bounds }
    }

    /// Columns of keys, each given as its words and its extra bytes.
    pub fn unpack(&self, keys: &[(&[u64], &[u8])]) -> Result<Vec<ArrayRef>> {
        // For each key, where its next long string starts.
        let mut next = vec![self.columns.len().div_ceil(8); keys.len()];
        let mut columns = Vec::new();
        for (index, (kind, first)) in self.columns.iter().enumerate() {
            let (mut out, layout) = (ColumnBuilder::new(kind, keys.len()), kind.layout());
            for ((words, extra), next) in keys.iter().zip(&mut next) {
                let wide = || u128::from(words[*first]) | u128::from(words[first + 1]) << 64;
                match layout {
                    _ if words[*first] == NULL
                        && extra.get(index / 8).is_none_or(|flags| flags >> (index % 8) & 1 == 0) =>
                    {
                        out.push_null()
                    }
                    Layout::Bool => out.push_bool(words[*first] == 1),
                    Layout::Int => out.push_int(words[*first] as i64),
                    Layout::Float => out.push_float(f64::from_bits(words[*first])),
                    Layout::Decimal => out.push_decimal(wide() as i128),
                    _ => {
                        let (view, length) = (wide().to_le_bytes(), words[*first] as u32 as usize);
                        let bytes = match length {
                            ..=INLINE_BYTES => &view[4..4 + length],
                            _ => &extra[std::mem::replace(next, *next + length)..*next],
                        };
                        match layout {
                            Layout::Text => out.push_text(std::str::from_utf8(bytes).map_err(Error::internal)?),
                            _ => out.push_bytes(bytes.to_vec()),
                        }
                    }
                }
            }
            columns.push(out.finish());
        }
        match &self.nested {
            Some(nested) => nested.unpack(columns[0].as_binary_view().bytes_iter()),
            None => Ok(columns),
        }
    }
}
