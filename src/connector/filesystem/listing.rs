//! Finds the files of a table.

use std::fs;
use std::path::{Path, PathBuf};

use crate::catalog::whole_match;
use crate::error::{Error, Result};
use crate::sql::ast::Ident;

/// Each file at or under `path` with its size, in name order. A name with a `shown` start is never hidden.
pub fn files(path: &Path, pattern: Option<&Ident>, shown: &[Vec<u8>]) -> Result<Vec<(PathBuf, u64)>> {
    let mut found = Vec::new();
    walk(path, shown, &mut Vec::new(), &mut found).map_err(|error| match path.exists() {
        true => error,
        false => missing(path, error),
    })?;
    if let Some(pattern) = pattern {
        let pattern = whole_match(pattern)?;
        found.retain(|(path, _)| std::path::absolute(path).is_ok_and(|path| pattern.is_match(&path.to_string_lossy())));
    }
    Ok(found)
}

fn missing(path: &Path, error: Error) -> Error {
    let parent = path.parent().unwrap_or(path);
    let siblings = fs::read_dir(Path::new(".").join(parent)).into_iter().flatten().flatten();
    let error = error.suggest(
        &path.to_string_lossy(),
        siblings.map(|entry| parent.join(entry.file_name()).to_string_lossy().into_owned()),
    );
    match std::env::current_dir() {
        _ if path.to_string_lossy().contains(['*', '?']) => {
            error.hint("name the directory, and choose files with 'source.path.regex-pattern'")
        }
        Ok(here) if path.is_relative() => error.hint(format!("a relative path starts from {}", here.display())),
        _ => error,
    }
}

/// Whether a table leaves out an entry of its directory, as it does with work in progress.
fn is_hidden(entry: &fs::DirEntry, shown: &[Vec<u8>]) -> bool {
    let name = entry.file_name().into_encoded_bytes();
    matches!(name.first(), Some(b'.' | b'_')) && !shown.iter().any(|start| name.starts_with(start))
}

/// `within` holds the directories that are being walked, so that a link back to one is not followed.
fn walk(path: &Path, shown: &[Vec<u8>], within: &mut Vec<PathBuf>, found: &mut Vec<(PathBuf, u64)>) -> Result<()> {
    let failed = |error| Error::io(format!("read {}", path.display()), &error);
    let metadata = path.metadata().map_err(failed)?;
    if metadata.is_file() {
        found.push((path.into(), metadata.len()));
        return Ok(());
    }
    let real = path.canonicalize().map_err(failed)?;
    if !metadata.is_dir() || within.contains(&real) {
        return Ok(());
    }
    let entries = fs::read_dir(path).and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(failed)?;
    let mut children: Vec<PathBuf> =
        entries.iter().filter(|entry| !is_hidden(entry, shown)).map(fs::DirEntry::path).collect();
    children.sort_unstable();
    within.push(real);
    children.iter().try_for_each(|child| walk(child, shown, within, found))?;
    within.pop();
    Ok(())
}
