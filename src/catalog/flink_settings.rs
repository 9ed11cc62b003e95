//! Flink's settings that change nothing in weir, so that a script that sets them runs.

use super::OptionType::{AtLeast, Choice, Duration, Flag, Text};
use super::{NO_EFFECT, OptionSpec};
use crate::error::{Error, quoted};

const fn cluster(key: &'static str) -> OptionSpec {
    OptionSpec::new(key, Text, "Configures Flink's cluster or its client.")
}

const fn tuning(key: &'static str) -> OptionSpec {
    OptionSpec::new(key, Text, NO_EFFECT)
}

const fn only(key: &'static str, values: &'static [&'static str]) -> OptionSpec {
    OptionSpec::new(key, Choice(values), "Another value would change results.").or(values[0])
}

/// Those that have no bearing on a result.
pub static TUNING_SETTINGS: &[OptionSpec] = &[
    cluster("taskmanager.#"),
    cluster("jobmanager.#"),
    cluster("cluster.#"),
    cluster("yarn.#"),
    cluster("kubernetes.#"),
    cluster("high-availability#"),
    cluster("resourcemanager.#"),
    cluster("slotmanager.#"),
    cluster("blob.#"),
    cluster("client.#"),
    cluster("heartbeat.#"),
    cluster("pekko.#"),
    cluster("rest.#"),
    cluster("web.#"),
    cluster("metrics.#"),
    cluster("env.java.#"),
    cluster("classloader.#"),
    cluster("io.tmp.dirs"),
    cluster("state.backend#"),
    cluster("restart-strategy#"),
    cluster("execution.target"),
    cluster("execution.attached"),
    cluster("sql-client.verbose"),
    cluster("sql-client.display.#"),
    cluster("sql-client.execution.max-table-result.rows"),
    cluster("table.display.max-column-width"),
    OptionSpec::new("table.exec.mini-batch.size", AtLeast(1), NO_EFFECT),
    OptionSpec::new("table.exec.mini-batch.allow-latency", Duration, NO_EFFECT),
    OptionSpec::new("pipeline.object-reuse", Flag, NO_EFFECT),
    OptionSpec::new("pipeline.auto-watermark-interval", Duration, "weir advances watermarks after every row."),
    OptionSpec::new("table.rtas-ctas.atomicity-enabled", Flag, "A CREATE TABLE AS that fails is always undone."),
    OptionSpec::new("table.exec.sink.require-on-conflict", Flag, "weir never asks an INSERT for ON CONFLICT."),
    tuning("pipeline.max-parallelism"),
    tuning("pipeline.operator-chaining.chain-operators-with-different-max-parallelism"),
    tuning("execution.buffer-timeout#"),
    tuning("execution.batch-shuffle-mode"),
    tuning("execution.batch.#"),
    tuning("table.optimizer.#"),
    tuning("table.generated-code.#"),
    tuning("table.exec.resource.#"),
    tuning("table.exec.async-#"),
    tuning("table.exec.spill-compression.#"),
    tuning("table.exec.local-hash-agg.#"),
    tuning("table.exec.uid.#"),
    tuning("table.exec.unbounded-over.version"),
    tuning("table.exec.disabled-operators"),
    tuning("table.exec.operator-fusion-codegen.enabled"),
    tuning("table.exec.simplify-operator-name-enabled"),
    tuning("table.exec.rank.topn-cache-size"),
    tuning("table.exec.sort.async-merge-enabled"),
    tuning("table.exec.sort.max-num-file-handles"),
    tuning("table.exec.window-agg.buffer-size-limit"),
    tuning("table.exec.sink.keyed-shuffle"),
];

/// Those of which weir has one behaviour. They are looked at before [`TUNING_SETTINGS`].
pub static FIXED_SETTINGS: &[OptionSpec] = &[
    only("table.sql-dialect", &["default"]),
    only("table.dynamic-table-options.enabled", &["true"]),
    only("table.exec.legacy-cast-behaviour", &["DISABLED"]),
    only("table.exec.sink.nested-constraint-enforcer", &["IGNORE"]),
    only("table.exec.sink.upsert-materialize", &["AUTO", "NONE"]),
    only("table.exec.sink.rowtime-inserter", &["ENABLED"]),
    only("table.exec.sort.default-limit", &["-1"]),
    only("table.exec.deduplicate.insert-update-after-sensitive-enabled", &["true"]),
    only("table.exec.deduplicate.mini-batch.compact-changes-enabled", &["false"]),
    only("table.exec.emit.early-fire.enabled", &["false"]),
    only("table.exec.emit.late-fire.enabled", &["false"]),
    only("table.optimizer.non-deterministic-update.strategy", &["IGNORE"]),
];

const CHECKPOINTS: [&str; 5] = [
    "execution.checkpointing.",
    "execution.savepoint",
    "execution.state-recovery.",
    "state.checkpoint",
    "state.savepoints.",
];
const WOULD_CHANGE_RESULTS: [&str; 5] = [
    "table.exec.emit.",
    "table.exec.interval-join.",
    "table.column-expansion-strategy",
    "table.builtin-",
    "table.legacy-",
];

/// The error for a setting that Flink has and weir cannot honour.
pub(super) fn refusal(key: &str) -> Option<Error> {
    let is_among = |starts: &[&str]| starts.iter().any(|start| key.starts_with(start));
    let hint = match () {
        () if is_among(&CHECKPOINTS) => "weir has no checkpoints or savepoints; remove the setting",
        () if is_among(&WOULD_CHANGE_RESULTS) => "it would change results, so it cannot be passed over; remove it",
        () => return None,
    };
    Some(Error::unsupported(format!("the setting {}", quoted(key))).hint(hint))
}
