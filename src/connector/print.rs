//! The `print` connector, with values in the forms that Java gives them in Flink's.

use std::io::{IsTerminal, Write};
use std::sync::Arc;

use arrow_array::ArrayRef;

use super::{Connector, Sink, SinkFactory, Writing, refuse_overwrite};
use crate::catalog::{OptionSpec, OptionType};
use crate::data::text::{self, Style, Writer};
use crate::data::time::Moment;
use crate::data::{ChangeBatch, Column, TypeKind, Zone, column};
use crate::error::{Error, Result};
use crate::format::Encoder;

const IDENTIFIER: OptionSpec =
    OptionSpec::new("print-identifier", OptionType::Text, "A label to put before each line.");
const TO_STDERR: OptionSpec =
    OptionSpec::new("standard-error", OptionType::Flag, "Print to standard error.").or("false");

pub const CONNECTOR: Connector = Connector {
    name: "print",
    summary: "Prints each change on a line, as in `+I[1, tea]`.",
    options: &[IDENTIFIER, TO_STDERR],
    format: |_| Ok(None),
    source: None,
    sink: Some(SinkFactory { takes_updates: true, keeps_history: true, prints: true, open }),
};

#[derive(Clone)]
struct Print {
    columns: Vec<Column>,
    prefix: String,
    to_stderr: bool,
    on_terminal: bool,
}

fn open(writing: &Writing) -> Result<Box<dyn Sink>> {
    refuse_overwrite(writing)?;
    let options = &writing.table.options;
    let to_stderr = options.flag(&TO_STDERR);
    Ok(Box::new(Print {
        columns: writing.table.physical_columns(),
        prefix: options.text(&IDENTIFIER).map_or(String::new(), |label| format!("{label}> ")),
        to_stderr,
        on_terminal: if to_stderr { std::io::stderr().is_terminal() } else { std::io::stdout().is_terminal() },
    }))
}

impl Sink for Print {
    fn encoder(&self) -> Option<Arc<dyn Encoder>> {
        Some(Arc::new(self.clone()))
    }

    fn write(&mut self, _: &ChangeBatch, lines: &[u8]) -> Result<()> {
        let written =
            if self.to_stderr { std::io::stderr().write_all(lines) } else { std::io::stdout().write_all(lines) };
        written.map_err(|error| Error::io("print", &error))
    }
}

impl Encoder for Print {
    fn encode(&self, batch: &ChangeBatch, out: &mut Vec<u8>) -> Result<()> {
        let style = Style { zone: Zone::UTC, null: "null", row: ["+I[", "]"], special: as_in_java };
        let writers = batch.columns.iter().zip(&self.columns);
        let writers: Vec<_> = writers
            .map(|(array, column)| text::or_null(array, style.null, text::writer(array, &column.ty.kind, style)))
            .collect();
        for row in 0..batch.rows {
            let start = out.len();
            out.extend(self.prefix.bytes().chain(batch.kind(row).symbol().bytes()));
            text::write_joined(["[", ", ", "]"], &writers, |write, out| write(row, out), out);
            if self.on_terminal {
                text::escape_controls(out, start);
            }
            out.push(b'\n');
        }
        Ok(())
    }
}

fn as_in_java<'a>(array: &'a ArrayRef, kind: &TypeKind) -> Option<Writer<'a>> {
    Some(match kind.clone() {
        TypeKind::Boolean => text::booleans(array, ["false", "true"]),
        TypeKind::Binary(_) | TypeKind::VarBinary(_) => text::each_bytes(array, |bytes, out| {
            text::write_joined(
                ["[", ", ", "]"],
                bytes,
                |byte, out| text::write_integer((*byte as i8).into(), out),
                out,
            );
        }),
        kind @ (TypeKind::Time(_) | TypeKind::Timestamp(_) | TypeKind::TimestampLtz(_)) => {
            text::each(column::ints(array), move |value, out| {
                let (moment, is_instant) =
                    (Moment::from_stored(value, &kind), matches!(kind, TypeKind::TimestampLtz(_)));
                if !matches!(kind, TypeKind::Time(_)) {
                    text::write_date(moment, out);
                    out.push(b'T');
                }
                let digits = [0, 3, 6]
                    .into_iter()
                    .find(|digits| moment.nanos.is_multiple_of(10_u32.pow(9 - u32::from(*digits))));
                text::write_clock(moment, digits.unwrap_or(9), out);
                if is_instant {
                    out.push(b'Z');
                } else if moment.nanos == 0 && moment.seconds % 60 == 0 {
                    out.truncate(out.len() - ":00".len());
                }
            })
        }
        _ => return None,
    })
}
