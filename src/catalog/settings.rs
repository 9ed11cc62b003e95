//! What SET changes.

use std::sync::OnceLock;

use super::OptionType::{AtLeast, Choice, Duration, Flag, Text};
use super::flink_settings::refusal;
use super::{FIXED_SETTINGS, OptionSpec, Options, TUNING_SETTINGS};
use crate::data::Zone;
use crate::error::{Error, Result, quoted};
use crate::sql::ast::Ident;
use crate::sql::masked_value;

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
const CHAINING: OptionSpec = OptionSpec::new(
    "pipeline.operator-chaining.enabled",
    Flag,
    "`false` gives each operator subtasks of its own, so that EXPLAIN ANALYZE times each apart.",
)
.or("true");
/// Flink still takes this older key.
const CHAINING_ALIAS: &str = "pipeline.operator-chaining";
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
    "Let a changelog have one net change for each key and stretch of input, and not one for each row.",
)
.or("false");
const STATE_TTL: OptionSpec = OptionSpec::new(
    "table.exec.state.ttl",
    Duration,
    "How long an aggregate, a join, a rank or OVER keeps a key that is not written to. `0` keeps it for ever.",
)
.or("0");
const IDLE_TIMEOUT: OptionSpec = OptionSpec::new(
    "table.exec.source.idle-timeout",
    Duration,
    "How long a pipe or a generator may give no row before the watermark goes on without it. `0` waits for ever.",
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
    "How much of a file a worker takes at a time. It changes a final table only through the order in which several files interleave.",
)
.or("524288");
const NOT_NULL_ENFORCER: OptionSpec = OptionSpec::new(
    "table.exec.sink.not-null-enforcer",
    Choice(&["ERROR", "DROP"]),
    "What INSERT does with a row that has NULL for a NOT NULL column.",
)
.or("ERROR");
const LENGTH_ENFORCER: OptionSpec = OptionSpec::new(
    "table.exec.sink.type-length-enforcer",
    Choice(&["IGNORE", "TRIM_PAD", "ERROR"]),
    "What INSERT does with a string that has its column's type but not its length. One of a wider type is always cut.",
)
.or("IGNORE");

/// Every setting that has an effect.
pub static SETTINGS: &[OptionSpec] = &[
    RUNTIME_MODE,
    PARALLELISM,
    CHAINING,
    TIME_ZONE,
    RESULT_MODE,
    DML_SYNC,
    MINI_BATCH,
    STATE_TTL,
    IDLE_TIMEOUT,
    CDC_DUPLICATES,
    JOB_NAME,
    CHUNK_BYTES,
    NOT_NULL_ENFORCER,
    LENGTH_ENFORCER,
];

/// What INSERT does with a string that does not fit its column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LengthRule {
    Ignore,
    TrimOrPad,
    Fail,
}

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

fn without_alias(key: Ident) -> Ident {
    if key.text == CHAINING_ALIAS { Ident { text: CHAINING.key.into(), ..key } } else { key }
}

impl Settings {
    pub(crate) fn set(&mut self, key: Ident, value: Ident) -> Result<()> {
        let key = without_alias(key);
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
        match key.cloned().map(without_alias) {
            Some(key) => Self::declared(&key).map(|_| self.values.remove(&key.text))?,
            None => self.values = Options::default(),
        }
        Ok(())
    }

    fn declared(key: &Ident) -> Result<&'static OptionSpec> {
        let specs = || SETTINGS.iter().chain(FIXED_SETTINGS).chain(TUNING_SETTINGS);
        specs().find(|spec| spec.covers(&key.text)).ok_or_else(|| {
            // A family of keys is suggested with the ending that was typed.
            let ending = |start: &str| key.text.splitn(start.matches('.').count() + 1, '.').last().unwrap_or_default();
            let spellings = specs().map(|spec| match spec.key.strip_suffix('#') {
                Some(start) if start.ends_with('.') => format!("{start}{}", ending(start)),
                start => start.unwrap_or(spec.key).into(),
            });
            let unknown = || Error::invalid(format!("weir has no setting {}", quoted(&key.text)));
            let error = refusal(&key.text).unwrap_or_else(unknown).at(&key.span);
            error.suggest(&key.text, spellings).hint("SET; lists the settings")
        })
    }

    /// Every setting that has an effect with the value that is in force, and then the others that were set.
    pub(crate) fn listing(&self) -> impl Iterator<Item = (&str, Option<String>)> {
        let own = SETTINGS.iter().map(|spec| match spec.key {
            key if key == PARALLELISM.key => (key, Some(self.parallelism().to_string())),
            key if key == TIME_ZONE.key => (key, Some(self.zone().to_string())),
            key => (key, self.values.text(spec).map(String::from)),
        });
        let others = self.values.iter().filter(|(key, _)| SETTINGS.iter().all(|spec| spec.key != key.text));
        own.chain(others.map(|(key, value)| (key.text.as_str(), Some(masked_value(&key.text, &value.text)))))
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

    pub(crate) fn idle_timeout(&self) -> Option<std::time::Duration> {
        self.values.duration(&IDLE_TIMEOUT)
    }

    pub(crate) fn drops_duplicate_events(&self) -> bool {
        self.values.flag(&CDC_DUPLICATES)
    }

    pub(crate) fn drops_rows_with_nulls(&self) -> bool {
        self.values.is(&NOT_NULL_ENFORCER, "DROP")
    }

    pub(crate) fn length_rule(&self) -> LengthRule {
        let rules = [("TRIM_PAD", LengthRule::TrimOrPad), ("ERROR", LengthRule::Fail)];
        rules
            .iter()
            .find(|(word, _)| self.values.is(&LENGTH_ENFORCER, word))
            .map_or(LengthRule::Ignore, |(_, rule)| *rule)
    }

    pub(crate) fn job_name(&self) -> Option<&str> {
        self.values.text(&JOB_NAME)
    }

    pub(crate) fn parallelism(&self) -> usize {
        static CORES: OnceLock<usize> = OnceLock::new();
        let cores = || *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from));
        self.values.number(&PARALLELISM).map_or_else(cores, |workers| workers as usize)
    }

    pub(crate) fn chains_operators(&self) -> bool {
        self.values.flag(&CHAINING)
    }

    pub(crate) fn chunk_bytes(&self) -> u64 {
        self.values.number(&CHUNK_BYTES).unwrap_or(MAX_CHUNK_BYTES)
    }
}
