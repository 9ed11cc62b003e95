//! The `filesystem` connector: files, directories of files, and pipes.

mod chained_split;
mod file_columns;
mod file_split;
mod listing;
mod partition;
mod partitioned_sink;
mod pipe_split;
mod sink;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};

use self::file_columns::{FileColumns, METADATA, is_in_files};
use super::{Connector, NAME, Reading, SinkFactory, SourceFactory, Splits, unknown};
use crate::catalog::OptionType::{Choice, Duration, Flag, Text};
use crate::catalog::{NO_EFFECT, OptionSpec, Settings, SourceTraits, Table};
use crate::data::Column;
use crate::error::{Error, Result};
use crate::format::{FORMATS, Format, Opener, Shape, encoding_named};

pub use partition::name as partition_name;

/// The path that means standard input.
const STDIN: &str = "-";

const PATH: OptionSpec =
    OptionSpec::new("path", Text, "A file, a directory of files, a named pipe, or `-` for standard input.");
const FORMAT: OptionSpec =
    OptionSpec::new("format", Text, "The name of a format, such as `csv`. Unless set, the path's extension decides.");
const ENCODING: OptionSpec = OptionSpec::new(
    "encoding",
    Text,
    "The encoding of files that have no byte-order mark, such as `EUC-KR`. Only for reading.",
)
.or("UTF-8");
const PATTERN: OptionSpec = OptionSpec::new(
    "source.path.regex-pattern",
    Text,
    "Read only the files whose whole absolute path matches this regular expression.",
);
const DEFAULT_PARTITION: OptionSpec = OptionSpec::new(
    "partition.default-name",
    Text,
    "What stands for NULL or an empty string in a partition's directory.",
)
.or("__DEFAULT_PARTITION__");
const COMMIT_POLICY: OptionSpec = OptionSpec::new(
    "sink.partition-commit.policy.kind",
    Choice(&["success-file"]),
    "Put an empty file in each partition that an INSERT wrote, when it ends. It needs bounded input.",
);
const SUCCESS_FILE: OptionSpec =
    OptionSpec::new("sink.partition-commit.success-file.name", Text, "The name of that file.").or("_SUCCESS");
const AT_THE_END: &str = "Has no effect, since partitions are committed when the input ends.";
const ONE_PART: &str =
    "Has no effect: an INSERT writes one part file to a directory, whose rows are readable without rolling it.";

pub const CONNECTOR: Connector = Connector {
    name: "filesystem",
    summary: "Reads and writes files. Its METADATA keys are `file.path`, `file.name`, `file.size` and `file.modification-time`.",
    options: &[
        PATH,
        FORMAT,
        ENCODING,
        PATTERN,
        DEFAULT_PARTITION,
        COMMIT_POLICY,
        SUCCESS_FILE,
        OptionSpec::new("sink.partition-commit.trigger", Choice(&["process-time", "partition-time"]), AT_THE_END),
        OptionSpec::new("sink.partition-commit.delay", Duration, AT_THE_END),
        OptionSpec::new("sink.partition-commit.watermark-time-zone", Text, AT_THE_END),
        OptionSpec::new("partition.time-extractor.kind", Choice(&["default"]), AT_THE_END),
        OptionSpec::new("partition.time-extractor.timestamp-pattern", Text, AT_THE_END),
        OptionSpec::new("partition.time-extractor.timestamp-formatter", Text, AT_THE_END),
        OptionSpec::new("sink.rolling-policy.file-size", Text, ONE_PART),
        OptionSpec::new("sink.rolling-policy.rollover-interval", Duration, ONE_PART),
        OptionSpec::new("sink.rolling-policy.inactivity-interval", Duration, ONE_PART),
        OptionSpec::new("sink.rolling-policy.check-interval", Duration, ONE_PART),
        OptionSpec::new("auto-compaction", Flag, ONE_PART),
        OptionSpec::new("compaction.file-size", Text, ONE_PART),
        OptionSpec::new("sink.shuffle-by-partition.enable", Flag, NO_EFFECT),
        OptionSpec::new("source.report-statistics", Choice(&["ALL", "NONE"]), NO_EFFECT),
    ],
    format: |table| format_of(table).map(Some),
    source: Some(SourceFactory { metadata: METADATA, describe, open }),
    sink: Some(SinkFactory { takes_updates: false, keeps_history: true, prints: false, open: sink::open }),
};

fn path_of(table: &Table) -> Result<PathBuf> {
    let given = table.options.required(&PATH, &table.name.span)?;
    let path = given.text.strip_prefix("file://").or(given.text.strip_prefix("file:")).unwrap_or(&given.text);
    if let Some((scheme, _)) = path.split_once("://") {
        return Err(Error::unsupported(format!("{scheme}:// paths"))
            .at(&given.span)
            .hint("use a path on this machine"));
    }
    if path.is_empty() {
        return Err(Error::invalid("the path is empty").at(&given.span).hint("the working directory is '.'"));
    }
    let in_home = Path::new(path).strip_prefix("~").ok().zip(std::env::home_dir());
    Ok(in_home.map_or_else(|| path.into(), |(rest, home)| home.join(rest)))
}

fn format_by_extension(path: &Path) -> Option<&'static Format> {
    let extension = path.extension()?.to_str()?.to_lowercase();
    FORMATS.iter().find(|format| format.extensions.contains(&extension.as_str()))
}

fn format_of(table: &Table) -> Result<&'static Format> {
    let by_extension = || format_by_extension(Path::new(table.options.text(&PATH)?));
    if let Some(format) = table.options.given(FORMAT.key).is_none().then(by_extension).flatten() {
        return Ok(format);
    }
    let name = table.options.required(&FORMAT, &table.name.span)?;
    let found = FORMATS.iter().find(|format| format.name == name.text);
    found.ok_or_else(|| unknown("format", name, FORMATS.iter().map(|format| format.name)))
}

fn encoding_of(table: &Table) -> Result<&'static Encoding> {
    table.options.given(ENCODING.key).map_or(Ok(UTF_8), encoding_named)
}

/// The table as its files hold it.
fn shape(table: &Table, settings: &Settings) -> Result<Shape> {
    partition::check_types(table)?;
    let in_files = table.columns.iter().enumerate().filter(|(position, _)| is_in_files(table, *position));
    Ok(Shape {
        columns: in_files.map(|(_, column)| Column::new(&column.name, column.ty.clone())).collect(),
        options: table.options.clone(),
        zone: settings.zone(),
        has_primary_key: !table.primary_key.is_empty(),
    })
}

/// The table's files at or under `path`, with their sizes.
fn list(table: &Table, path: &Path) -> Result<Vec<(PathBuf, u64)>> {
    // As in Flink, a partitioned table has no directory until it has a partition.
    if !table.partition_keys.is_empty() && path.try_exists().is_ok_and(|exists| !exists) {
        return Ok(Vec::new());
    }
    let partitions: Vec<_> = table.partition_keys.iter().map(|key| partition::prefix(&table.columns[*key])).collect();
    listing::files(path, table.options.given(PATTERN.key), &partitions)
}

/// The names of the partitions that have a file.
pub fn stored_partitions(table: &Table, settings: &Settings) -> Result<BTreeSet<String>> {
    match table.options.is(&NAME, CONNECTOR.name) {
        true => partition::stored(table, &path_of(table)?, settings.zone()),
        false => Ok(BTreeSet::new()),
    }
}

/// Whether the path is something other than a file or a directory, whose bytes come as they are written.
fn is_pipe(path: &Path) -> bool {
    path == STDIN || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Whether rows are gone from a table's path once they are read.
pub fn reads_a_pipe(table: &Table) -> bool {
    path_of(table).is_ok_and(|path| is_pipe(&path))
}

fn describe(table: &Table) -> Result<SourceTraits> {
    let path = path_of(table)?;
    let live = if path == Path::new(STDIN) { !pipe_split::stdin_is_a_file() } else { is_pipe(&path) };
    Ok(SourceTraits { bounded: !live, live, updating: format_of(table)?.is_changelog })
}

/// What every split of one scan shares.
struct Decoding {
    opener: Arc<dyn Opener>,
    encoding: &'static Encoding,
    chunk_bytes: u64,
}

fn open(reading: &Reading) -> Result<Splits> {
    let (Reading { table, settings, .. }, columns) = (reading, FileColumns::new(reading));
    let opener = shape(table, settings).and_then(|shape| (format_of(table)?.opener)(&shape, &columns.decoded));
    let opener = opener.map_err(|error| error.at(&table.name.span))?;
    let decoding = Arc::new(Decoding { opener, encoding: encoding_of(table)?, chunk_bytes: settings.chunk_bytes() });
    let (path, at_path) = (path_of(table)?, |error: Error| {
        table.options.given(PATH.key).into_iter().fold(error, |error, path| error.at(&path.span))
    });
    if settings.stdin_is_taken && (path == Path::new(STDIN) || path == Path::new("/dev/stdin")) {
        let error = Error::invalid("the statements come from standard input, so a table cannot");
        return Err(at_path(error.hint("pass the statements with -c or -f")));
    }
    if is_pipe(&path) {
        let split = pipe_split::open(&path, &decoding).and_then(|split| columns.add_to(split, &path, &path));
        return Ok(vec![split.map_err(at_path)?]);
    }
    let open =
        |(file, size): (PathBuf, u64)| columns.add_to(file_split::open(file.clone(), size, &decoding), &path, &file);
    let splits = list(table, &path).and_then(|files| files.into_iter().map(open).collect()).map_err(at_path)?;
    Ok(if format_of(table)?.is_changelog { chained_split::chain(splits) } else { splits })
}
