//! What SET changes.

use std::sync::OnceLock;

use super::OptionType::{AtLeast, Choice, Duration, Flag, Text};
use super::{OptionSpec, Options};
use crate::data::Zone;
use crate::error::{Error, Result, quoted};
use crate::sql::ast::Ident;

const MAX_PARALLELISM: u64 = 256;
const MAX_CHUNK_BYTES: u64 = 64 << 20;

const RUNTIME_MODE: OptionSpec = OptionSpec::new(
    "execution.runtime-mode",
    Choice(&["streaming", "batch"]),
    "`batch` emits only final rows and ignores watermarks. It needs bounded input.",
)
.or("streaming");
const PARALLELISM: OptionSpec =
    OptionSpec::new("parallelism.default", AtLeast(1), "The number of worker threads: one for each core, unless set.");
const TIME_ZONE: OptionSpec = OptionSpec::new(
    "table.local-time-zone",
    Text,
    "The zone in which a TIMESTAMP_LTZ is shown and its windows are cut; `default` is the machine's.",
)
.or("default");
const RESULT_MODE: OptionSpec = OptionSpec::new(
    "sql-client.execution.result-mode",
    Choice(&["table", "changelog", "tableau"]),
    "How a terminal shows a query: the live table, the live changelog, or the changelog printed line by line.",
)
.or("table");
const DML_SYNC: OptionSpec =
    OptionSpec::new("table.dml-sync", Flag, "Wait for an unbounded INSERT instead of running it in the background.")
        .or("false");
const MINI_BATCH: OptionSpec = OptionSpec::new(
    "table.exec.mini-batch.enabled",
    Flag,
    "Let a changelog have one net change for each key and batch of input, and not one for each row.",
)
.or("false");
const STATE_TTL: OptionSpec = OptionSpec::new(
    "table.exec.state.ttl",
    Duration,
    "How long an aggregate, a join or a rank keeps a key that is not written to. `0` keeps it for ever.",
)
.or("0");
const CDC_DUPLICATES: OptionSpec = OptionSpec::new(
    "table.exec.source.cdc-events-duplicate",
    Flag,
    "Drop the repeated events of a changelog table that has a primary key.",
)
.or("false");
const JOB_NAME: OptionSpec = OptionSpec::new("pipeline.name", Text, "The name under which SHOW JOBS lists an INSERT.");
const CHUNK_BYTES: OptionSpec = OptionSpec::new(
    "weir.source.chunk-bytes",
    AtLeast(1),
    "How much of a file a worker takes at a time. It does not change a query's final table.",
)
.or("524288");
const NO_EFFECT: &str = "Accepted for scripts written for Flink, where it tunes only speed.";

/// Every setting.
pub static SETTINGS: &[OptionSpec] = &[
    RUNTIME_MODE,
    PARALLELISM,
    TIME_ZONE,
    RESULT_MODE,
    DML_SYNC,
    MINI_BATCH,
    STATE_TTL,
    CDC_DUPLICATES,
    JOB_NAME,
    CHUNK_BYTES,
    OptionSpec::new("table.exec.mini-batch.size", AtLeast(1), NO_EFFECT),
    OptionSpec::new("table.exec.mini-batch.allow-latency", Duration, NO_EFFECT),
    OptionSpec::new("pipeline.object-reuse", Flag, NO_EFFECT),
];

/// How a terminal shows a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultMode {
    /// The live table.
    Table,
    /// The live changelog.
    Changelog,
    /// The changelog, printed line by line.
    Tableau,
}

/// The settings of a session.
#[derive(Clone, Default)]
pub struct Settings {
    values: Options,
    /// Whether statements come from standard input, so that no table can.
    pub(crate) stdin_is_taken: bool,
}

impl Settings {
    pub(crate) fn set(&mut self, key: Ident, value: Ident) -> Result<()> {
        OptionSpec::check(&[Self::declared(&key)?], &key, &value, "SET")?;
        let most = [(PARALLELISM.key, MAX_PARALLELISM), (CHUNK_BYTES.key, MAX_CHUNK_BYTES)];
        if let Some((_, most)) =
            most.iter().find(|(name, most)| key.text == *name && value.text.parse().is_ok_and(|n: u64| n > *most))
        {
            return Err(Error::invalid(format!("'{}' must be at most {most}", key.text)).at(&value.span));
        }
        if key.text == TIME_ZONE.key && Some(value.text.as_str()) != TIME_ZONE.default {
            Zone::parse(&value.text).map_err(|error| error.at(&value.span))?;
        }
        self.values.set(key, value);
        Ok(())
    }

    /// Returns one setting, or all, to the default.
    pub(crate) fn reset(&mut self, key: Option<&Ident>) -> Result<()> {
        match key {
            Some(key) => self.values.remove(Self::declared(key)?.key),
            None => self.values = Options::default(),
        }
        Ok(())
    }

    fn declared(key: &Ident) -> Result<&'static OptionSpec> {
        SETTINGS.iter().find(|spec| spec.key == key.text).ok_or_else(|| {
            Error::invalid(format!("weir has no setting {}", quoted(&key.text)))
                .at(&key.span)
                .suggest(&key.text, SETTINGS.iter().map(|spec| spec.key))
                .hint("SET; lists the settings")
        })
    }

    /// Every setting with the value that is in force.
    pub(crate) fn listing(&self) -> impl Iterator<Item = (&'static str, Option<String>)> {
        SETTINGS.iter().map(|spec| match spec.key {
            key if key == PARALLELISM.key => (key, Some(self.parallelism().to_string())),
            key if key == TIME_ZONE.key => (key, Some(self.zone().to_string())),
            key => (key, self.values.text(spec).map(String::from)),
        })
    }

    /// The local time zone.
    pub fn zone(&self) -> Zone {
        static OF_MACHINE: OnceLock<Zone> = OnceLock::new();
        let set = self.values.given(TIME_ZONE.key).and_then(|name| Zone::parse(&name.text).ok());
        set.unwrap_or_else(|| *OF_MACHINE.get_or_init(Zone::of_machine))
    }

    /// How a terminal shows a query.
    pub fn result_mode(&self) -> ResultMode {
        let modes = [("changelog", ResultMode::Changelog), ("tableau", ResultMode::Tableau)];
        // A batch result has no changes to show.
        modes
            .iter()
            .find(|(word, _)| self.values.is(&RESULT_MODE, word) && !self.is_batch())
            .map_or(ResultMode::Table, |(_, mode)| *mode)
    }

    /// Whether an unbounded INSERT is waited for.
    pub fn waits_for_inserts(&self) -> bool {
        self.values.flag(&DML_SYNC)
    }

    pub(crate) fn is_batch(&self) -> bool {
        self.values.is(&RUNTIME_MODE, "batch")
    }

    pub(crate) fn mini_batch(&self) -> bool {
        self.values.flag(&MINI_BATCH)
    }

    /// In milliseconds; zero is for ever.
    pub(crate) fn state_ttl(&self) -> i64 {
        self.values.duration(&STATE_TTL).unwrap_or_default().as_millis() as i64
    }

    pub(crate) fn drops_duplicate_events(&self) -> bool {
        self.values.flag(&CDC_DUPLICATES)
    }

    pub(crate) fn job_name(&self) -> Option<&str> {
        self.values.text(&JOB_NAME)
    }

    pub(crate) fn parallelism(&self) -> usize {
        static CORES: OnceLock<usize> = OnceLock::new();
        let cores = || *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from));
        self.values.number(&PARALLELISM).map_or_else(cores, |workers| workers as usize)
    }

    pub(crate) fn chunk_bytes(&self) -> u64 {
        self.values.number(&CHUNK_BYTES).unwrap_or(MAX_CHUNK_BYTES)
    }
}
