//! The changelog formats. Each record is a JSON message that says what happened to a row of a database's table.
//!
//! They differ only in their [`Envelope`]. The rows inside are read and written as the `json` format does it.

mod decode;
mod encode;
mod logical_types;

use std::sync::Arc;

use super::json::{self, JsonDecoder};
use super::{Format, Opener, Shape};
use crate::catalog::OptionSpec;
use crate::catalog::OptionType::{Flag, Text};
use crate::error::Result;
use crate::sql::ast::Ident;

/// What a message does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Insert,
    Update,
    Delete,
    /// It changes no row.
    Nothing,
}

/// Where a message has its rows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Images {
    /// The whole row in `before` and in `after`.
    BeforeAndAfter,
    /// The row in `data`, and in `old` the earlier values of the columns that changed.
    DataAndOld,
    /// The same, with an array of rows in each.
    DataAndOldArrays,
}

struct Envelope {
    name: &'static str,
    operation_key: &'static str,
    /// Of several words for one operation, the first is written.
    operations: &'static [(&'static str, Operation)],
    images: Images,
    /// Whether a message may come inside Kafka Connect's `schema` and `payload`, and use its logical types.
    is_connect: bool,
    /// The keys of a message that an option may ask to match a pattern.
    filters: &'static [(&'static str, OptionSpec)],
    /// How to make the database log the old row.
    remedy: &'static str,
}

const DATABASES: OptionSpec =
    OptionSpec::new("canal-json.database.include", Text, "Read only the databases that match this regular expression.");
const TABLES: OptionSpec =
    OptionSpec::new("canal-json.table.include", Text, "Read only the tables that match this regular expression.");
const SCHEMA_INCLUDE: OptionSpec = OptionSpec::new(
    "debezium-json.schema-include",
    Flag,
    "Not needed: a `schema` and `payload` around a message are recognised. They are never written.",
)
.or("false");

/// The format of an envelope. It has the options of `json` under its own name.
macro_rules! changelog_format {
    ($name:literal, $summary:literal, [$($option:expr),*], $($field:ident: $value:expr),+ $(,)?) => {{
        const ENVELOPE: Envelope = Envelope { name: $name, $($field: $value),+ };
        Format {
            name: $name,
            summary: $summary,
            extensions: &["json"],
            is_changelog: true,
            options: &[
                $($option,)*
                OptionSpec { key: concat!($name, ".ignore-parse-errors"), ..json::LENIENT },
                OptionSpec { key: concat!($name, ".timestamp-format.standard"), ..json::TIMESTAMPS },
                OptionSpec { key: concat!($name, ".map-null-key.mode"), ..json::NULL_KEYS },
                OptionSpec { key: concat!($name, ".map-null-key.literal"), ..json::NULL_KEY },
                OptionSpec { key: concat!($name, ".encode.ignore-null-fields"), ..json::OMIT_NULLS },
                OptionSpec { key: concat!($name, ".encode.decimal-as-plain-number"), ..json::PLAIN_DECIMALS },
            ],
            opener: |shape, wanted| ENVELOPE.opener(shape, wanted),
            encoder: |shape| encode::for_files(&ENVELOPE, shape),
        }
    }};
}

pub const DEBEZIUM: Format = changelog_format!(
    "debezium-json",
    "Debezium's change events, with or without their schema. Tombstones are passed over, and base64 decimals and \
     integer dates and times are decoded.",
    [SCHEMA_INCLUDE],
    operation_key: "op",
    operations: &[("c", Operation::Insert), ("r", Operation::Insert), ("u", Operation::Update), ("d", Operation::Delete)],
    images: Images::BeforeAndAfter,
    is_connect: true,
    filters: &[],
    remedy: "in PostgreSQL, with ALTER TABLE ... REPLICA IDENTITY FULL",
);

pub const CANAL: Format = changelog_format!(
    "canal-json",
    "Canal's change events. One may hold several rows.",
    [DATABASES, TABLES],
    operation_key: "type",
    operations: &[
        ("INSERT", Operation::Insert),
        ("UPDATE", Operation::Update),
        ("DELETE", Operation::Delete),
        ("CREATE", Operation::Nothing),
    ],
    images: Images::DataAndOldArrays,
    is_connect: false,
    filters: &[("database", DATABASES), ("table", TABLES)],
    remedy: "in MySQL, with binlog_row_image = FULL",
);

pub const MAXWELL: Format = changelog_format!(
    "maxwell-json",
    "Maxwell's change events.",
    [],
    operation_key: "type",
    operations: &[("insert", Operation::Insert), ("update", Operation::Update), ("delete", Operation::Delete)],
    images: Images::DataAndOld,
    is_connect: false,
    filters: &[],
    remedy: "in MySQL, with binlog_row_image = FULL",
);

pub const OGG: Format = changelog_format!(
    "ogg-json",
    "Oracle GoldenGate's change events.",
    [],
    operation_key: "op_type",
    operations: &[("I", Operation::Insert), ("U", Operation::Update), ("D", Operation::Delete)],
    images: Images::BeforeAndAfter,
    is_connect: false,
    filters: &[],
    remedy: "in GoldenGate, with GETUPDATEBEFORES",
);

impl Envelope {
    /// The keys of the row as it was and as it is.
    fn image_keys(&self) -> [&'static str; 2] {
        if self.images == Images::BeforeAndAfter { ["before", "after"] } else { ["old", "data"] }
    }

    /// The table, with this format's options under the names that `json` has for them.
    fn as_json(&self, shape: &Shape) -> Shape {
        let mut renamed = shape.clone();
        for (key, value) in shape.options.iter() {
            if let Some(rest) = key.text.strip_prefix(self.name) {
                renamed.options.set(Ident { text: format!("json{rest}"), span: key.span.clone() }, value.clone());
            }
        }
        renamed
    }

    fn opener(&'static self, shape: &Shape, wanted: &[usize]) -> Result<Arc<dyn Opener>> {
        let messages = decode::Messages::new(self, shape)?;
        Ok(Arc::new(JsonDecoder::new(self.name, &self.as_json(shape), wanted, messages)))
    }
}
