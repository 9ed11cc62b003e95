//! Packs rows into bytes that compare as the rows do, for keys, sorting and stored rows.

use arrow_array::ArrayRef;
use arrow_row::{RowConverter, Rows, SortField};
use arrow_schema::SortOptions;

use super::TypeKind;
use crate::error::Result;

pub struct RowCodec(RowConverter);

impl RowCodec {
    pub fn new<'a>(kinds: impl IntoIterator<Item = &'a TypeKind>) -> Result<Self> {
        Self::sorted(kinds.into_iter().map(|kind| (kind, SortOptions::default())))
    }

    pub fn sorted<'a>(keys: impl IntoIterator<Item = (&'a TypeKind, SortOptions)>) -> Result<Self> {
        let fields = keys.into_iter().map(|(kind, options)| SortField::new_with_options(kind.arrow(), options));
        Ok(RowCodec(RowConverter::new(fields.collect())?))
    }

    pub fn pack(&self, columns: &[ArrayRef]) -> Result<Rows> {
        Ok(self.0.convert_columns(columns)?)
    }

    /// The columns of rows that this codec packed.
    pub fn unpack<'a>(&self, rows: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<ArrayRef>> {
        let parser = self.0.parser();
        let rows: Vec<&[u8]> = rows.into_iter().collect();
        Ok(self.0.convert_rows(rows.iter().map(|bytes| parser.parse(bytes)))?)
    }
}
