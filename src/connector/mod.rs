//! Sources and sinks. Each connector declares its options once, for checking and for the manual.

mod blackhole;
mod datagen;
mod filesystem;
mod print;
mod sink;
mod source;

use std::time::Duration;

use crate::catalog::{NO_EFFECT, OptionSpec, OptionType, Settings, SourceTraits, Table};
use crate::data::{TypeKind, Zone};
use crate::error::{Error, ErrorKind, Result, listed, quoted};
use crate::expr::Expr;
use crate::format::Format;
use crate::sql::ast::Ident;

pub use blackhole::Blackhole;
pub use filesystem::{partition_name, reads_a_pipe, stored_partitions};
pub use sink::Sink;
pub use source::{Chunk, Poll, Settled, Split, Splits, single_batch};

pub static CONNECTORS: &[Connector] =
    &[filesystem::CONNECTOR, datagen::CONNECTOR, print::CONNECTOR, blackhole::CONNECTOR];

const NAME: OptionSpec = OptionSpec::new("connector", OptionType::Text, "add WITH ('connector' = ...)");

const IDLE_TIMEOUT: OptionSpec = OptionSpec::new(
    "scan.watermark.idle-timeout",
    OptionType::Duration,
    "As the setting `table.exec.source.idle-timeout`, for this table.",
);

/// The options that every connector takes.
pub static COMMON_OPTIONS: &[OptionSpec] = &[
    IDLE_TIMEOUT,
    OptionSpec::new("scan.parallelism", OptionType::AtLeast(1), NO_EFFECT),
    OptionSpec::new("sink.parallelism", OptionType::AtLeast(1), NO_EFFECT),
    OptionSpec::new(
        "scan.watermark.emit.strategy",
        OptionType::Choice(&["on-event", "on-periodic"]),
        "Has no effect, since watermarks advance after every row.",
    ),
    OptionSpec::new(
        "scan.watermark.alignment.#",
        OptionType::Text,
        "Has no effect, since splits are always read in step.",
    ),
];
/// Well-known connectors and formats of Flink's, as against misspelt ones.
const FLINK_ONLY: [&str; 12] = [
    "kafka",
    "upsert-kafka",
    "jdbc",
    "kinesis",
    "mongodb",
    "mysql-cdc",
    "postgres-cdc",
    "avro",
    "avro-confluent",
    "orc",
    "parquet",
    "protobuf",
];
/// Flink has these, and they would change what a table gives or does.
const UNSUPPORTED_OPTIONS: [&str; 4] = [
    "source.monitor-interval",
    "sink.partition-commit.policy.class",
    "partition.time-extractor.class",
    "raw.line-delimiter",
];

pub struct Connector {
    pub name: &'static str,
    pub summary: &'static str,
    pub options: &'static [OptionSpec],
    /// The table's format, whose options it then takes too.
    pub format: fn(&Table) -> Result<Option<&'static Format>>,
    pub source: Option<SourceFactory>,
    pub sink: Option<SinkFactory>,
}

/// Something that a METADATA column can read.
pub struct Metadata {
    pub key: &'static str,
    pub kind: TypeKind,
}

pub struct SourceFactory {
    pub metadata: &'static [Metadata],
    pub describe: fn(&Table) -> Result<SourceTraits>,
    pub open: fn(&Reading) -> Result<Splits>,
}

#[derive(Clone, Copy)]
pub struct SinkFactory {
    /// Whether it can take rows back. With a changelog format, any sink can.
    pub takes_updates: bool,
    /// Whether it shows or stores each change, so that their order matters.
    pub keeps_history: bool,
    /// Whether it writes to the terminal.
    pub prints: bool,
    pub open: fn(&Writing) -> Result<Box<dyn Sink>>,
}

pub struct Reading<'a> {
    pub table: &'a Table,
    /// The positions of the physical columns that are wanted, in rising order.
    pub columns: &'a [usize],
    pub settings: &'a Settings,
}

impl Reading<'_> {
    /// How long a split may have nothing to read before the watermark goes on without it.
    pub fn idle_timeout(&self) -> Option<Duration> {
        self.table.options.duration(&IDLE_TIMEOUT).or(self.settings.idle_timeout()).filter(|time| !time.is_zero())
    }
}

pub struct Writing<'a> {
    pub table: &'a Table,
    pub overwrite: bool,
    /// Whether the rows come to an end.
    pub bounded: bool,
    pub settings: &'a Settings,
}

fn connector_of(table: &Table) -> Result<&'static Connector> {
    let name = table.options.required(&NAME, &table.name.span)?;
    let found = CONNECTORS.iter().find(|connector| connector.name == name.text);
    found.ok_or_else(|| unknown("connector", name, CONNECTORS.iter().map(|connector| connector.name)))
}

/// The error for a connector or a format that is not among `names`.
fn unknown<'a>(noun: &str, name: &Ident, names: impl Iterator<Item = &'a str> + Clone) -> Error {
    let error = match FLINK_ONLY.contains(&name.text.as_str()) {
        true => Error::unsupported(format!("the {noun} {}", quoted(&name.text))),
        false => {
            Error::invalid(format!("weir has no {noun} {}", quoted(&name.text))).suggest(&name.text, names.clone())
        }
    };
    error.at(&name.span).hint(format!("the {noun}s are {}", listed(names)))
}

/// Refuses an option that the table's connector and format do not have, or a value that they cannot take.
fn check_options<'a>(table: &Table, options: impl IntoIterator<Item = &'a (Ident, Ident)>) -> Result<()> {
    let connector = connector_of(table)?;
    let of_format = (connector.format)(table)?.map_or(&[][..], |format| format.options);
    let specs: Vec<&OptionSpec> = of_format.iter().chain(connector.options).chain(COMMON_OPTIONS).collect();
    let owner = format!("this {} table", connector.name);
    options.into_iter().filter(|(key, _)| key.text != NAME.key).try_for_each(|(key, value)| {
        if UNSUPPORTED_OPTIONS.contains(&key.text.as_str()) {
            return Err(Error::unsupported(format!("the option {}", quoted(&key.text)))
                .at(&key.span)
                .hint("remove it"));
        }
        OptionSpec::check(&specs, key, value, &owner)
    })
}

/// Checks options as they are declared. A table that has no connector, or needs something of Flink's that weir lacks,
/// is refused only when it is used: until then it can be described, and lend its parts to a LIKE.
pub fn check_new_options<'a>(table: &Table, options: impl IntoIterator<Item = &'a (Ident, Ident)>) -> Result<()> {
    match check_options(table, options) {
        Err(error) if error.kind == ErrorKind::Unsupported || table.options.given(NAME.key).is_none() => Ok(()),
        checked => checked,
    }
}

fn check_metadata(table: &Table, source: &SourceFactory) -> Result<()> {
    let declared = table.columns.iter().filter_map(|column| Some((column.metadata.as_ref()?, &column.ty.kind)));
    for (key, kind) in declared {
        let keys = || source.metadata.iter().map(|metadata| metadata.key);
        let Some(metadata) = source.metadata.iter().find(|metadata| metadata.key == key.text) else {
            let error = Error::invalid(format!("the table's connector has no metadata {}", quoted(&key.text)));
            let hint = if source.metadata.is_empty() {
                "remove the column".into()
            } else {
                format!("it has {}", listed(keys()))
            };
            return Err(error.at(&key.span).suggest(&key.text, keys()).hint(hint));
        };
        Expr::column(0, metadata.kind.clone().not_null())
            .cast(kind, Zone::UTC, &key.span)
            .map_err(|error| error.at(&key.span))?;
    }
    Ok(())
}

fn cannot(table: &Table, connector: &Connector, what: &str) -> Error {
    Error::invalid(format!("table `{}` uses the {} connector, which cannot be {what}", table.name.text, connector.name))
}

pub fn source_of(table: &Table) -> Result<&'static SourceFactory> {
    let connector = connector_of(table)?;
    connector.source.as_ref().ok_or_else(|| cannot(table, connector, "read"))
}

pub fn sink_of(table: &Table) -> Result<SinkFactory> {
    let connector = connector_of(table)?;
    let sink = connector.sink.ok_or_else(|| cannot(table, connector, "written to"))?;
    check_options(table, table.options.iter())?;
    let writes_changes = (connector.format)(table)?.is_some_and(|format| format.is_changelog);
    Ok(SinkFactory { takes_updates: sink.takes_updates || writes_changes, ..sink })
}

pub fn describe_source(table: &Table) -> Result<SourceTraits> {
    let source = source_of(table)?;
    check_options(table, table.options.iter())?;
    check_metadata(table, source)?;
    (source.describe)(table)
}

fn refuse_overwrite(writing: &Writing) -> Result<()> {
    if writing.overwrite {
        Err(Error::invalid("only a filesystem table can be overwritten").hint("use INSERT INTO"))
    } else {
        Ok(())
    }
}
