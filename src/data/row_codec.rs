//! Packs rows into bytes that compare as the rows do, for keys, sorting and stored rows.

use arrow_array::{ArrayRef, new_null_array};
use arrow_row::{RowConverter, Rows, SortField};
use arrow_schema::{DataType, SortOptions};

use super::TypeKind;
use crate::error::Result;

pub struct RowCodec {
    converter: RowConverter,
    is_empty: bool,
}

impl RowCodec {
    pub fn new<'a>(kinds: impl IntoIterator<Item = &'a TypeKind>) -> Result<Self> {
        Self::sorted(kinds.into_iter().map(|kind| (kind, SortOptions::default())))
    }

    pub fn sorted<'a>(keys: impl IntoIterator<Item = (&'a TypeKind, SortOptions)>) -> Result<Self> {
        let fields = keys.into_iter().map(|(kind, options)| SortField::new_with_options(kind.arrow(), options));
        let fields: Vec<SortField> = fields.collect();
        // Arrow cannot count rows that have no columns, so those get one.
        let is_empty = fields.is_empty();
        Ok(RowCodec {
            converter: RowConverter::new(if is_empty { vec![SortField::new(DataType::Boolean)] } else { fields })?,
            is_empty,
        })
    }

    pub fn pack(&self, columns: &[ArrayRef], rows: usize) -> Result<Rows> {
        let filler = self.is_empty.then(|| [new_null_array(&DataType::Boolean, rows)]);
        Ok(self.converter.convert_columns(filler.as_ref().map_or(columns, |filler| filler))?)
    }

    /// The columns of rows that this codec packed.
    pub fn unpack<'a>(&self, rows: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<ArrayRef>> {
        if self.is_empty {
            return Ok(Vec::new());
        }
        let parser = self.converter.parser();
        let rows: Vec<&[u8]> = rows.into_iter().collect();
        Ok(self.converter.convert_rows(rows.iter().map(|bytes| parser.parse(bytes)))?)
    }
}
