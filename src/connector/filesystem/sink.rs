//! Writes one file, or a part file in a directory.
//!
//! The rows of a bounded INSERT go to a hidden file and are moved into place only when they are all there, so a
//! failure leaves the table as it was. Those of an unbounded one are added to the table as they come.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::UTF_8;
use tempfile::NamedTempFile;

use super::file_split::opening_of;
use super::{encoding_of, format_by_extension, format_of, is_pipe, list, partitioned_sink, path_of, shape};
use crate::connector::{Sink, Writing};
use crate::data::ChangeBatch;
use crate::error::{Error, Result};
use crate::format::{Encoder, Format, Shape, csv};

/// What the names of work in progress start with, so that no table reads it.
pub const HIDDEN_PREFIX: &str = ".weir-";

/// The directories that an INSERT has made, the innermost last.
#[derive(Default)]
pub struct NewFolders(Vec<PathBuf>);

impl NewFolders {
    pub fn make(&mut self, folder: &Path) -> io::Result<()> {
        let new: Vec<&Path> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
        self.0.extend(new.into_iter().rev().map(PathBuf::from));
        fs::create_dir_all(folder)
    }

    /// Only an empty directory can be removed, so rows that were added stay.
    pub fn remove_empty(&self) {
        self.0.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
    }
}

/// Names sort by time, so a table is read in the order in which it was written.
fn part_name(format: &Format) -> String {
    let (time, extension) = (chrono::Utc::now().format("%Y%m%dT%H%M%S%6f"), format.extensions[0]);
    format!("part-{time}-{:08x}.{extension}", fastrand::u32(..))
}

/// Adds rows to a file: all of them, or none. An empty file gets the header first.
pub fn append(target: &Path, header: &[u8], rows: &mut impl io::Read) -> io::Result<()> {
    let mut file = File::options().read(true).append(true).create(true).open(target)?;
    file.lock()?;
    let (length, mut last) = (file.metadata()?.len(), [0]);
    let lead: &[u8] = match length.checked_sub(1) {
        None => header,
        Some(end) => file.read_exact_at(&mut last, end).map(|()| if last == *b"\n" { &b""[..] } else { b"\n" })?,
    };
    let added = file.write_all(lead).and_then(|()| io::copy(rows, &mut file));
    added.map(drop).inspect_err(|_| drop(file.set_len(length)))
}

struct FileSink {
    encoder: Arc<dyn Encoder>,
    target: PathBuf,
    /// Empty for a part file.
    header: Vec<u8>,
    staged: Option<NamedTempFile>,
    /// With INSERT OVERWRITE, the files that go once the new one is in place.
    replaced: Option<Vec<PathBuf>>,
    created: NewFolders,
}

pub fn open(writing: &Writing) -> Result<Box<dyn Sink>> {
    let Writing { table, overwrite, bounded, settings } = *writing;
    let (path, format, mut shape) = (path_of(table)?, format_of(table)?, shape(table, settings)?);
    if is_pipe(&path) || encoding_of(table)? != UTF_8 {
        let what = if is_pipe(&path) { "writing to a pipe or a device" } else { "writing any encoding but UTF-8" };
        return Err(Error::unsupported(what).hint("SELECT the rows and redirect weir's output"));
    }
    if overwrite && !bounded {
        return Err(Error::invalid("INSERT OVERWRITE needs input that ends").hint("use INSERT INTO"));
    }
    if !table.partition_keys.is_empty() {
        return partitioned_sink::open(writing, path, part_name(format), (format.encoder)(&shape)?);
    }
    let is_one_file = path.is_file() || (!path.is_dir() && format_by_extension(&path).is_some());
    if is_one_file {
        csv::default_to_tabs(&path, &mut shape, &table.name.span);
    }
    let encoder = (format.encoder)(&shape)?;
    let (target, header) = if is_one_file {
        // Through a link, so that the link stays one.
        (path.canonicalize().unwrap_or(path.clone()), encoder.header())
    } else {
        (path.join(part_name(format)), Vec::new())
    };
    let replaced = match overwrite {
        true if path.is_dir() => Some(list(table, &path)?.into_iter().map(|(file, _)| file).collect()),
        true => Some(Vec::new()),
        false => check_appendable(&target, format, &shape).map(|()| None)?,
    };
    let folder = Path::new(".").join(target.parent().unwrap_or(&target));
    let mut sink = FileSink { encoder, target, header, staged: None, replaced, created: NewFolders::default() };
    sink.prepare(&folder, bounded).map_err(|error| sink.failed(&error))?;
    Ok(Box::new(sink))
}

/// New rows must not be laid out differently from those that a file has.
fn check_appendable(path: &Path, format: &Format, shape: &Shape) -> Result<()> {
    let Some(size) = path.metadata().ok().map(|found| found.len()).filter(|size| *size > 0) else { return Ok(()) };
    match opening_of(path, size, &*(format.opener)(shape, &[])?, UTF_8)? {
        Some(opening) if opening.appendable && opening.line_end == b'\n' => Ok(()),
        _ => Err(Error::invalid(format!(
            "{} has other columns, delimiters or encoding than this table writes",
            path.display()
        ))
        .hint("declare the table as the file is laid out, or write to another path")),
    }
}

impl FileSink {
    fn failed(&self, error: &io::Error) -> Error {
        Error::io(format!("write {}", self.target.display()), error)
    }

    fn prepare(&mut self, folder: &Path, bounded: bool) -> io::Result<()> {
        self.created.make(folder)?;
        if !bounded {
            return self.append(&mut io::empty());
        }
        let mut builder = tempfile::Builder::new();
        let mut staged =
            builder.prefix(HIDDEN_PREFIX).permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
        if let Ok(existing) = self.target.metadata() {
            staged.as_file().set_permissions(existing.permissions())?;
        }
        staged.write_all(&self.header)?;
        self.staged = Some(staged);
        Ok(())
    }

    fn append(&self, rows: &mut impl io::Read) -> io::Result<()> {
        append(&self.target, &self.header, rows)
    }

    fn commit(&mut self, staged: NamedTempFile) -> io::Result<()> {
        if let Some(replaced) = &self.replaced {
            // The old rows go, so the new ones must first be safe from a crash.
            staged.as_file().sync_data()?;
            staged.persist(&self.target)?;
            return replaced.iter().try_for_each(fs::remove_file);
        }
        match staged.persist_noclobber(&self.target) {
            Ok(_) => Ok(()),
            Err(mut taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => {
                taken.file.seek(SeekFrom::Start(self.header.len() as u64))?;
                self.append(taken.file.as_file_mut())
            }
            Err(failed) => Err(failed.error),
        }
    }
}

impl Sink for FileSink {
    fn encoder(&self) -> Option<Arc<dyn Encoder>> {
        Some(self.encoder.clone())
    }

    fn write(&mut self, _: &ChangeBatch, mut rows: &[u8]) -> Result<()> {
        let written = match &mut self.staged {
            Some(staged) => staged.as_file_mut().write_all(rows),
            None => self.append(&mut rows),
        };
        written.map_err(|error| self.failed(&error))
    }

    fn finish(&mut self, complete: bool) -> Result<()> {
        match self.staged.take().filter(|_| complete) {
            Some(staged) => self.commit(staged).map_err(|error| self.failed(&error)),
            None => {
                self.created.remove_empty();
                Ok(())
            }
        }
    }
}
