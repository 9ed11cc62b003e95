//! Writes a part file in the directory of each partition that gets rows.
//!
//! The rows of a bounded INSERT go to a hidden directory, and are moved into place only when they are all there. If
//! a move fails, the earlier ones are taken back. No file stays open, so there may be any number of partitions.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashbrown::HashMap;
use tempfile::TempDir;

use super::file_columns::is_in_files;
use super::sink::{HIDDEN_PREFIX, NewFolders, append};
use super::{COMMIT_POLICY, SUCCESS_FILE, list, partition};
use crate::catalog::Table;
use crate::connector::{Sink, Writing};
use crate::data::ChangeBatch;
use crate::error::{Error, Result};
use crate::format::Encoder;

/// Rows are gathered up to this size, so that each file is not opened for each batch.
const MAX_PENDING_BYTES: usize = 32 << 20;

struct PartitionedSink {
    table: Table,
    encoder: Arc<dyn Encoder>,
    root: PathBuf,
    /// The name of the part file, which is the same in every partition.
    part: String,
    overwrite: bool,
    /// Absent if the rows never end. Each partition's file in it is named by the partition's number.
    staging: Option<TempDir>,
    /// By directory, from the root.
    numbers: HashMap<Vec<u8>, usize>,
    partitions: Vec<Partition>,
    pending_bytes: usize,
    created: NewFolders,
}

struct Partition {
    folder: PathBuf,
    /// Rows that are not yet in a file.
    pending: Vec<u8>,
}

fn cannot_write(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| match Error::io(format!("write {}", path.display()), &error) {
        failed if error.kind() == io::ErrorKind::InvalidFilename => failed.hint("partition by a shorter value"),
        failed => failed,
    }
}

pub fn open(writing: &Writing, root: PathBuf, part: String, encoder: Arc<dyn Encoder>) -> Result<Box<dyn Sink>> {
    let Writing { table, overwrite, bounded, .. } = *writing;
    if let Some(policy) = table.options.given(COMMIT_POLICY.key).filter(|_| !bounded) {
        let error = Error::unsupported("committing partitions while the input goes on").at(&policy.span);
        return Err(error.hint(format!("remove '{}', or bound the input", COMMIT_POLICY.key)));
    }
    if let Some(name) = table
        .options
        .given(SUCCESS_FILE.key)
        .filter(|name| !name.text.starts_with(['_', '.']) || name.text.contains('/'))
    {
        let error =
            Error::invalid("the success file would be read as data, or lie outside its partition").at(&name.span);
        return Err(error.hint("give it a name that starts with `_` or `.` and has no `/`"));
    }
    let mut created = NewFolders::default();
    let stage = || tempfile::Builder::new().prefix(HIDDEN_PREFIX).tempdir_in(&root);
    let staging = created.make(&root).and_then(|()| bounded.then(stage).transpose()).map_err(cannot_write(&root))?;
    let (table, (numbers, partitions, pending_bytes)) = (table.clone(), Default::default());
    Ok(Box::new(PartitionedSink {
        table,
        encoder,
        root,
        part,
        overwrite,
        staging,
        numbers,
        partitions,
        pending_bytes,
        created,
    }))
}

impl PartitionedSink {
    /// The rows of each partition, by its number.
    fn group(&mut self, batch: &ChangeBatch) -> HashMap<usize, Vec<u32>> {
        let write =
            partition::writer(&self.table, self.table.partition_keys.iter().map(|key| (*key, &batch.columns[*key])));
        let (mut groups, mut name) = (HashMap::<_, Vec<u32>>::new(), Vec::new());
        for row in 0..batch.rows {
            name.clear();
            write(row, &mut name);
            let number = self.numbers.entry_ref(&name[..]).or_insert_with(|| {
                self.partitions
                    .push(Partition { folder: self.root.join(OsStr::from_bytes(&name)), pending: Vec::new() });
                self.partitions.len() - 1
            });
            groups.entry(*number).or_default().push(row as u32);
        }
        groups
    }

    fn write_pending(&mut self) -> Result<()> {
        let waiting = self.partitions.iter_mut().enumerate().filter(|(_, partition)| !partition.pending.is_empty());
        for (number, Partition { folder, pending }) in waiting {
            let file = match &self.staging {
                Some(staging) => Ok(staging.path().join(number.to_string())),
                None => self.created.make(folder).map(|()| folder.join(&self.part)),
            };
            let rows = std::mem::take(pending);
            file.and_then(|file| append(&file, &[], &mut &rows[..])).map_err(cannot_write(folder))?;
        }
        self.pending_bytes = 0;
        Ok(())
    }

    /// Moves each staged file into place. `placed` gets the files that are new in the table.
    fn place(&mut self, staging: &Path, placed: &mut Vec<PathBuf>) -> Result<()> {
        let options = &self.table.options;
        let marker = options.given(COMMIT_POLICY.key).and(options.text(&SUCCESS_FILE));
        for (number, Partition { folder, .. }) in self.partitions.iter().enumerate() {
            let (staged, target) = (staging.join(number.to_string()), folder.join(&self.part));
            // The old rows go, so the new ones must first be safe from a crash.
            let synced = if self.overwrite { File::open(&staged).and_then(|file| file.sync_data()) } else { Ok(()) };
            synced
                .and_then(|()| self.created.make(folder))
                .and_then(|()| fs::rename(&staged, &target))
                .map_err(cannot_write(folder))?;
            placed.push(target);
            if let Some(marker) = marker.map(|name| folder.join(name)).filter(|marker| !marker.is_file()) {
                File::create_new(&marker).map_err(cannot_write(&marker))?;
                placed.push(marker);
            }
        }
        Ok(())
    }

    fn commit(&mut self, staging: &Path) -> Result<()> {
        let mut replaced = Vec::new();
        for partition in self.partitions.iter().filter(|partition| self.overwrite && partition.folder.is_dir()) {
            replaced.extend(list(&self.table, &partition.folder)?);
        }
        let mut placed = Vec::new();
        self.place(staging, &mut placed).inspect_err(|_| placed.iter().for_each(|file| drop(fs::remove_file(file))))?;
        replaced.iter().try_for_each(|(file, _)| fs::remove_file(file).map_err(cannot_write(file)))
    }
}

impl Sink for PartitionedSink {
    fn write(&mut self, batch: &ChangeBatch, _: &[u8]) -> Result<()> {
        let in_files = batch.columns.iter().enumerate().filter(|(position, _)| is_in_files(&self.table, *position));
        let stored = ChangeBatch { columns: in_files.map(|(_, values)| values.clone()).collect(), ..batch.clone() };
        for (number, rows) in self.group(batch) {
            let pending = &mut self.partitions[number].pending;
            let before = pending.len();
            self.encoder.encode(&stored.take(rows)?, pending).inspect_err(|_| pending.truncate(before))?;
            self.pending_bytes += pending.len() - before;
        }
        if self.staging.is_none() || self.pending_bytes > MAX_PENDING_BYTES { self.write_pending() } else { Ok(()) }
    }

    fn finish(&mut self, complete: bool) -> Result<()> {
        let written = if complete { self.write_pending() } else { Ok(()) };
        let staging = self.staging.take().filter(|_| complete);
        let committed = written.and_then(|()| staging.map_or(Ok(()), |staging| self.commit(staging.path())));
        if !complete || committed.is_err() {
            self.created.remove_empty();
        }
        committed
    }
}
