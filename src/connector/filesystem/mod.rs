//! The `filesystem` connector: files, directories of files, and pipes.

mod chained_split;
mod file_split;
mod listing;
mod pipe_split;
mod sink;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};

use super::{Connector, Reading, SinkFactory, SourceFactory, Splits, shape};
use crate::catalog::OptionType::Text;
use crate::catalog::{OptionSpec, SourceTraits, Table};
use crate::error::{Error, Result, listed, quoted};
use crate::format::{FORMATS, Format, Opener};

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

pub const CONNECTOR: Connector = Connector {
    name: "filesystem",
    summary: "Reads and writes files.",
    options: &[PATH, FORMAT, ENCODING, PATTERN],
    format: |table| format_of(table).map(Some),
    source: Some(SourceFactory { describe, open }),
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
    let (name, names) =
        (table.options.required(&FORMAT, &table.name.span)?, || FORMATS.iter().map(|format| format.name));
    FORMATS.iter().find(|format| format.name == name.text).ok_or_else(|| {
        Error::invalid(format!("weir has no format {}", quoted(&name.text)))
            .at(&name.span)
            .suggest(&name.text, names())
            .hint(format!("the formats are {}", listed(names())))
    })
}

fn encoding_of(table: &Table) -> Result<&'static Encoding> {
    let Some(name) = table.options.given(ENCODING.key) else { return Ok(UTF_8) };
    Encoding::for_label_no_replacement(name.text.as_bytes()).ok_or_else(|| {
        let error = Error::invalid(format!("{} is not an encoding", quoted(&name.text))).at(&name.span);
        error.hint("use a name such as 'windows-1252', 'EUC-KR' or 'UTF-16LE'")
    })
}

/// Whether the path is something other than a file or a directory, whose bytes come as they are written.
fn is_pipe(path: &Path) -> bool {
    path == STDIN || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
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
    let Reading { table, columns, settings } = reading;
    let opener =
        (format_of(table)?.opener)(&shape(table, settings), columns).map_err(|error| error.at(&table.name.span))?;
    let decoding = Arc::new(Decoding { opener, encoding: encoding_of(table)?, chunk_bytes: settings.chunk_bytes() });
    let (path, at_path) = (path_of(table)?, |error: Error| {
        table.options.given(PATH.key).into_iter().fold(error, |error, path| error.at(&path.span))
    });
    if settings.stdin_is_taken && (path == Path::new(STDIN) || path == Path::new("/dev/stdin")) {
        let error = Error::invalid("the statements come from standard input, so a table cannot");
        return Err(at_path(error.hint("pass the statements with -c or -f")));
    }
    if is_pipe(&path) {
        return Ok(vec![pipe_split::open(&path, &decoding).map_err(at_path)?]);
    }
    let files = listing::files(&path, table.options.given(PATTERN.key)).map_err(at_path)?;
    let splits = files.into_iter().map(|(path, size)| file_split::open(path, size, &decoding)).collect();
    Ok(if format_of(table)?.is_changelog { chained_split::chain(splits) } else { splits })
}
