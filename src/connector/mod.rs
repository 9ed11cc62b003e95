//! Sources and sinks. Each connector declares its options once, for checking and for the manual.

mod blackhole;
mod datagen;
mod filesystem;
mod print;
mod sink;
mod source;

use crate::catalog::{OptionSpec, OptionType, Settings, SourceTraits, Table};
use crate::error::{Error, Result, listed, quoted};
use crate::format::{Format, Shape};

pub use sink::Sink;
pub use source::{Chunk, Poll, Settled, Split, Splits, single_batch};

pub static CONNECTORS: &[Connector] =
    &[filesystem::CONNECTOR, datagen::CONNECTOR, print::CONNECTOR, blackhole::CONNECTOR];

const NAME: OptionSpec = OptionSpec::new("connector", OptionType::Text, "add WITH ('connector' = ...)");

pub struct Connector {
    pub name: &'static str,
    pub summary: &'static str,
    pub options: &'static [OptionSpec],
    /// The table's format, whose options it then takes too.
    pub format: fn(&Table) -> Result<Option<&'static Format>>,
    pub source: Option<SourceFactory>,
    pub sink: Option<SinkFactory>,
}

pub struct SourceFactory {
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

pub struct Writing<'a> {
    pub table: &'a Table,
    pub overwrite: bool,
    /// Whether the rows come to an end.
    pub bounded: bool,
    pub settings: &'a Settings,
}

fn shape(table: &Table, settings: &Settings) -> Shape {
    Shape {
        columns: table.physical_columns(),
        options: table.options.clone(),
        zone: settings.zone(),
        has_primary_key: !table.primary_key.is_empty(),
    }
}

fn connector_of(table: &Table) -> Result<&'static Connector> {
    let name = table.options.required(&NAME, &table.name.span)?;
    let names = || CONNECTORS.iter().map(|connector| connector.name);
    CONNECTORS.iter().find(|connector| connector.name == name.text).ok_or_else(|| {
        Error::invalid(format!("weir has no connector {}", quoted(&name.text)))
            .at(&name.span)
            .suggest(&name.text, names())
            .hint(format!("the connectors are {}", listed(names())))
    })
}

/// Refuses an option that the table's connector and format do not have, or a value that they cannot take.
pub fn check_options(table: &Table) -> Result<()> {
    if table.options.iter().next().is_none() {
        return Ok(());
    }
    let connector = connector_of(table)?;
    let of_format = (connector.format)(table)?.map_or(&[][..], |format| format.options);
    let specs: Vec<&OptionSpec> = connector.options.iter().chain(of_format).collect();
    let owner = format!("this {} table", connector.name);
    let mut options = table.options.iter().filter(|(key, _)| key.text != NAME.key);
    options.try_for_each(|(key, value)| OptionSpec::check(&specs, key, value, &owner))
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
    let writes_changes = (connector.format)(table)?.is_some_and(|format| format.is_changelog);
    Ok(SinkFactory { takes_updates: sink.takes_updates || writes_changes, ..sink })
}

pub fn describe_source(table: &Table) -> Result<SourceTraits> {
    (source_of(table)?.describe)(table)
}

fn refuse_overwrite(writing: &Writing) -> Result<()> {
    if writing.overwrite {
        Err(Error::invalid("only a filesystem table can be overwritten").hint("use INSERT INTO"))
    } else {
        Ok(())
    }
}
