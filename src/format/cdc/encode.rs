//! Writes each change as a message. As in Flink, an update is a delete and an insert.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_buffer::{NullBuffer, OffsetBuffer};

use super::{Envelope, Images, Operation, SCHEMA_INCLUDE};
use crate::data::{ChangeBatch, Column, TextBuilder, TypeKind, column};
use crate::error::{Error, Result};
use crate::format::{Encoder, Shape, json};

struct MessageEncoder {
    envelope: &'static Envelope,
    /// Takes the keys of a message as its columns.
    json: Arc<dyn Encoder>,
}

pub(super) fn for_files(envelope: &'static Envelope, shape: &Shape) -> Result<Arc<dyn Encoder>> {
    if shape.options.flag(&SCHEMA_INCLUDE) {
        let error = Error::invalid("Debezium messages cannot be written with a schema");
        return Err(error.hint(format!("remove '{}' from the table", SCHEMA_INCLUDE.key)));
    }
    let (row, [earlier, later]) = (TypeKind::Row(shape.columns[..].into()).nullable(), envelope.image_keys());
    let mut columns = match envelope.images {
        Images::BeforeAndAfter => vec![Column::new(earlier, row.clone()), Column::new(later, row)],
        Images::DataAndOld => vec![Column::new(later, row)],
        Images::DataAndOldArrays => vec![Column::new(later, TypeKind::Array(row.into()).not_null())],
    };
    columns.push(Column::new(envelope.operation_key, TypeKind::STRING.not_null()));
    let json = (json::FORMAT.encoder)(&Shape { columns, ..envelope.as_json(shape) })?;
    Ok(Arc::new(MessageEncoder { envelope, json }))
}

impl Encoder for MessageEncoder {
    fn encode(&self, batch: &ChangeBatch, out: &mut Vec<u8>) -> Result<()> {
        let Envelope { name, operations, images, .. } = self.envelope;
        let retracts = || (0..batch.rows).map(|row| batch.kind(row).retracts());
        let rows = |present: Option<NullBuffer>| column::from_fields(batch.columns.clone(), present);
        let mut columns: Vec<ArrayRef> = match images {
            Images::BeforeAndAfter => {
                vec![rows(Some(retracts().collect())), rows(Some(retracts().map(|retracts| !retracts).collect()))]
            }
            Images::DataAndOld => vec![rows(None)],
            Images::DataAndOldArrays => {
                vec![column::from_items(rows(None), OffsetBuffer::from_repeated_length(1, batch.rows), None)]
            }
        };
        let [insert, delete] = [Operation::Insert, Operation::Delete]
            .map(|wanted| operations.iter().find(|(_, operation)| *operation == wanted).map_or("", |(word, _)| word));
        let mut words = TextBuilder::new(batch.rows);
        retracts().for_each(|retracts| words.push(if retracts { delete } else { insert }));
        columns.push(words.finish(None));
        self.json.encode(&ChangeBatch::inserts(columns, batch.rows), out).map_err(|error| match &error.hint {
            Some(hint) => Error::invalid(&error.message).hint(hint.replace("'json.", &format!("'{name}."))),
            None => error,
        })
    }
}
