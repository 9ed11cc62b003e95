//! JSON text and VARIANT values.

mod build;
mod filter;
mod path;
mod query;
mod select;
mod text;
mod variant;

use arrow_array::ArrayRef;

use super::prelude::*;

pub static FUNCTIONS: &[ScalarFunction] = &[
    text::IS_JSON,
    query::JSON_EXISTS,
    query::JSON_VALUE,
    query::JSON_QUERY,
    query::JSON_QUERY_ARRAY,
    build::JSON_STRING,
    build::JSON_OBJECT,
    build::JSON_ARRAY,
    build::EMPTY,
    build::JSON,
    text::JSON_QUOTE,
    text::JSON_UNQUOTE,
    variant::PARSE_JSON,
    variant::TRY_PARSE_JSON,
    variant::ITEM,
];

/// For a string that is written as UTF-8 bytes into an empty buffer. `false` makes the row NULL.
fn map_written(args: &Args, mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<bool>) -> Result<ArrayRef> {
    let mut bytes = Vec::new();
    args.map_texts(|row, out| {
        bytes.clear();
        let valid = write(row, &mut bytes)?;
        out.push_str(str::from_utf8(&bytes).map_err(Error::internal)?);
        Ok(valid)
    })
}
