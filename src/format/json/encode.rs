//! Writes each row as a JSON object on a line.

use std::cell::Cell;
use std::sync::Arc;

use super::{NULL_KEY, NULL_KEYS, OMIT_NULLS, TIMESTAMPS};
use crate::catalog::Options;
use crate::data::json::{JsonWriter, NullKey};
use crate::data::text::Style;
use crate::data::{ChangeBatch, Column, Zone, file_style};
use crate::error::{Error, Result};
use crate::format::{Encoder, Shape};

struct JsonEncoder {
    columns: Vec<Column>,
    style: Style,
    options: Options,
}

pub fn for_files(shape: &Shape) -> Arc<dyn Encoder> {
    let style = file_style(shape.options.is(&TIMESTAMPS, "ISO-8601"));
    Arc::new(JsonEncoder { columns: shape.columns.clone(), style, options: shape.options.clone() })
}

/// An encoder of one JSON object a line, as the `json` format writes them.
pub fn for_results(columns: &[Column], zone: Zone) -> Arc<dyn Encoder> {
    for_files(&Shape { columns: columns.into(), options: Options::default(), zone, has_primary_key: false })
}

impl Encoder for JsonEncoder {
    fn encode(&self, batch: &ChangeBatch, out: &mut Vec<u8>) -> Result<()> {
        let (options, has_null_key) = (&self.options, Cell::new(false));
        let null_key = if options.is(&NULL_KEYS, "FAIL") {
            NullKey::Flag(&has_null_key)
        } else if options.is(&NULL_KEYS, "DROP") {
            NullKey::Drop
        } else {
            NullKey::Spell(options.text(&NULL_KEY).unwrap_or_default())
        };
        let writer =
            JsonWriter { style: self.style, sorts_keys: false, omits_nulls: options.flag(&OMIT_NULLS), null_key };
        let write = writer.object(&batch.columns, &self.columns);
        for row in 0..batch.rows {
            write(row, out);
            out.push(b'\n');
        }
        if has_null_key.get() {
            let error = Error::invalid("a map has a NULL key, which JSON cannot hold");
            return Err(error.hint("in a table's options, set 'json.map-null-key.mode' to 'DROP' or 'LITERAL'"));
        }
        Ok(())
    }
}
