//! The `json` format: a sequence of objects, or of arrays of objects.

mod decode;
mod encode;
mod uniform;
mod value;

use std::sync::Arc;

use super::Format;
use crate::catalog::OptionType::{Choice, Flag, Text};
use crate::catalog::{NO_EFFECT, OptionSpec};

pub(super) use decode::{Convention, JsonDecoder, Records, Rows};
pub use encode::for_results;
pub(super) use value::{Failure, ValueReader};

pub(super) const LENIENT: OptionSpec = OptionSpec::new(
    "json.ignore-parse-errors",
    Flag,
    "Read a value of the wrong type as NULL and skip a line that is not JSON. Both are counted and reported.",
)
.or("false");
const FAIL_ON_MISSING: OptionSpec =
    OptionSpec::new("json.fail-on-missing-field", Flag, "Make a missing key an error instead of NULL.").or("false");
pub(super) const TIMESTAMPS: OptionSpec = OptionSpec::new(
    "json.timestamp-format.standard",
    Choice(&["SQL", "ISO-8601"]),
    "Whether a space or a `T` is written between date and time. Both are read.",
)
.or("SQL");
pub(super) const NULL_KEYS: OptionSpec =
    OptionSpec::new("json.map-null-key.mode", Choice(&["FAIL", "DROP", "LITERAL"]), "How to write a map's NULL key.")
        .or("FAIL");
pub(super) const NULL_KEY: OptionSpec =
    OptionSpec::new("json.map-null-key.literal", Text, "What LITERAL writes for a NULL key.").or("null");
pub(super) const OMIT_NULLS: OptionSpec =
    OptionSpec::new("json.encode.ignore-null-fields", Flag, "Leave out fields that are NULL.").or("false");
pub(super) const PLAIN_DECIMALS: OptionSpec =
    OptionSpec::new("json.encode.decimal-as-plain-number", Choice(&["true"]), "Decimals are always written plainly.")
        .or("true");

pub const FORMAT: Format = Format {
    name: "json",
    summary: "Objects whose keys are the columns' names, one to a line or pretty-printed. A top-level array is many rows.",
    extensions: &["json", "jsonl", "ndjson"],
    is_changelog: false,
    options: &[
        LENIENT,
        FAIL_ON_MISSING,
        TIMESTAMPS,
        NULL_KEYS,
        NULL_KEY,
        OMIT_NULLS,
        PLAIN_DECIMALS,
        OptionSpec::new("json.decode.json-parser.enabled", Flag, NO_EFFECT),
    ],
    opener: |shape, wanted| Ok(Arc::new(JsonDecoder::new(FORMAT.name, shape, wanted, decode::Objects))),
    encoder: |shape| Ok(encode::for_files(shape)),
};
