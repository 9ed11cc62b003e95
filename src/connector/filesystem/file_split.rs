//! Reads one file with every worker.
//!
//! A chunk is the lines that start in a range of bytes. A worker decodes them on the guess that the first one
//! starts a record. When the chunk's turn comes, the file's reader knows whether the chunk before ended inside
//! quotes, and if it did the lines are decoded again. A file that is not UTF-8 is read wholly in turn.
//!
//! No descriptor stays open between chunks, so a table may have any number of files.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::task::Waker;

use arrow_buffer::Buffer;
use encoding_rs::{Encoding, UTF_8};

use super::Decoding;
use crate::connector::{Chunk, Poll, Settled, Split};
use crate::data::ChangeBatch;
use crate::error::{DataPlace, Error, Result};
use crate::format::{Block, MAX_RECORD_BYTES, Opener, Opening, TextReader};

/// How far past its range a chunk first looks for the end of its last line.
const OVERRUN: u64 = 4096;

struct TextFile {
    path: PathBuf,
    /// As it was when the query began. What is added later is not read.
    size: u64,
    decoding: Arc<Decoding>,
    /// `None` for a file that must be read in order.
    opening: OnceLock<Result<Option<Opening>>>,
    reader: Mutex<TextReader>,
}

pub fn open(path: PathBuf, size: u64, decoding: &Arc<Decoding>) -> Box<dyn Split> {
    let reader = Mutex::new(TextReader::new(path.to_string_lossy().into(), decoding.opener.clone(), decoding.encoding));
    Box::new(FileSplit {
        file: Arc::new(TextFile { path, size, decoding: decoding.clone(), opening: OnceLock::new(), reader }),
        next: 0,
    })
}

/// Appends a range of the file to `bytes`.
fn read(path: &Path, range: Range<u64>, bytes: &mut Vec<u8>) -> Result<()> {
    let length = range.end - range.start;
    bytes.reserve_exact(length as usize);
    let attempt = |bytes| {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(range.start))?;
        let whole = file.take(length).read_to_end(bytes)? as u64 == length;
        if whole { Ok(()) } else { Err(io::Error::other("it became shorter while it was being read")) }
    };
    attempt(bytes).map_err(|error| Error::io(format!("read {}", path.display()), &error))
}

/// How a UTF-8 file is read. `None` if it is in another encoding or has no line in its first 64 MB.
pub fn opening_of(path: &Path, size: u64, opener: &dyn Opener, encoding: &'static Encoding) -> Result<Option<Opening>> {
    let mut head = Vec::new();
    while head.len() <= MAX_RECORD_BYTES {
        let start = head.len() as u64;
        read(path, start..size.min(start + start.max(OVERRUN)), &mut head)?;
        if opener.binary().is_none() && Encoding::for_bom(&head).map_or(encoding, |(marked, _)| marked) != UTF_8 {
            break;
        }
        if let Some(opening) = Opening::find(opener, &path.to_string_lossy(), &head, head.len() as u64 == size)? {
            return Ok(Some(opening));
        }
    }
    Ok(None)
}

impl TextFile {
    fn opening(&self) -> Result<Option<&Opening>> {
        let find = || opening_of(&self.path, self.size, &*self.decoding.opener, self.decoding.encoding);
        self.opening.get_or_init(find).as_ref().map(Option::as_ref).map_err(Error::clone)
    }

    /// The lines of data that start in `range`. One that is longer than a record may be is cut short, and the
    /// reader refuses it.
    fn lines(&self, range: &Range<u64>, opening: &Opening) -> Result<Buffer> {
        let (data, line_end) = (opening.skip as u64, opening.line_end);
        if range.end <= data {
            return Ok(Buffer::default());
        }
        // A line starts in the range if the byte before it, from one before the range, ends a line.
        let from = if range.start <= data { data } else { range.start - 1 };
        let (last, mut bytes) = ((range.end - 1 - from) as usize, Vec::new());
        read(&self.path, from..self.size.min(range.end + OVERRUN), &mut bytes)?;
        let first =
            if range.start <= data { Some(0) } else { memchr::memchr(line_end, &bytes[..last]).map(|end| end + 1) };
        let Some(first) = first else { return Ok(Buffer::default()) };
        let end = loop {
            let reached = from + bytes.len() as u64;
            match memchr::memchr(line_end, &bytes[last..]) {
                Some(end) => break last + end + 1,
                None if reached == self.size || bytes.len() - last > MAX_RECORD_BYTES => break bytes.len(),
                None => read(&self.path, reached..self.size.min(reached + bytes.len() as u64), &mut bytes)?,
            }
        };
        Ok(Buffer::from(bytes).slice_with_length(first, end - first))
    }
}

struct FileSplit {
    file: Arc<TextFile>,
    next: u64,
}

impl Split for FileSplit {
    fn size(&self) -> Option<u64> {
        Some(self.file.size)
    }

    fn poll(&mut self, _: &Waker) -> Poll {
        let range = self.next..self.file.size.min(self.next + self.file.decoding.chunk_bytes);
        self.next = range.end;
        Poll::Ready {
            chunk: Box::new(FileChunk { file: self.file.clone(), range, block: Ok(None) }),
            is_last: self.next == self.file.size,
        }
    }
}

struct FileChunk {
    file: Arc<TextFile>,
    range: Range<u64>,
    block: Result<Option<Block>>,
}

impl Chunk for FileChunk {
    fn decode(&mut self) -> ChangeBatch {
        let decode = |opening: &Opening| Ok(opening.decode(self.file.lines(&self.range, opening)?));
        self.block = self.file.opening().and_then(|opening| opening.map(decode).transpose());
        self.block.iter().flatten().next().map(Block::batch).unwrap_or_default()
    }

    fn settle(&mut self) -> Result<Settled> {
        let (file, is_last) = (&*self.file, self.range.end == self.file.size);
        let mut reader = file.reader.lock().unwrap_or_else(PoisonError::into_inner);
        file.opening()?.into_iter().for_each(|opening| reader.resume(opening));
        let guess = std::mem::replace(&mut self.block, Ok(None))?;
        let was_right = guess.is_some() && reader.is_between_records();
        let block = match guess {
            Some(block) if was_right => Some(reader.accept(block, is_last)?),
            Some(block) => reader.feed(block.bytes(), is_last)?,
            None => {
                let mut bytes = Vec::new();
                read(&file.path, self.range.clone(), &mut bytes)?;
                reader.feed(&bytes, is_last)?
            }
        };
        let settled = Settled::of(block.as_ref(), !was_right, self.range.end - self.range.start);
        self.block = Ok(block);
        Ok(settled)
    }

    fn place_of_row(&self, row: usize) -> Option<DataPlace> {
        self.block.as_ref().ok()?.as_ref()?.place_of_row(row)
    }

    fn lines_of(&self, rows: &[usize]) -> Vec<u64> {
        self.block.iter().flatten().flat_map(|block| block.lines_of(rows)).collect()
    }
}
