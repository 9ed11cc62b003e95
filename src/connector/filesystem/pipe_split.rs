//! Reads standard input or a named pipe. A thread waits for bytes, so that no worker does.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Waker;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags};

use super::{Decoding, STDIN};
use crate::connector::{Chunk, Poll, Settled, Split};
use crate::data::ChangeBatch;
use crate::error::{DataPlace, Error, Result};
use crate::format::{Block, TextReader};

/// How soon the thread notices that the query has ended. It reads nothing after that.
const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };

/// The pipes that are being read, by device and inode. Two readers would each get some of the rows.
static IN_USE: Mutex<Vec<(u64, u64)>> = Mutex::new(Vec::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn stdin() -> io::Result<File> {
    io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

pub fn stdin_is_a_file() -> bool {
    stdin().and_then(|stdin| stdin.metadata()).is_ok_and(|found| found.is_file())
}

#[derive(Default)]
struct Inbox {
    bytes: Vec<u8>,
    end: Option<Result<()>>,
    waker: Option<Waker>,
    abandoned: bool,
}

#[derive(Default)]
struct Mailbox {
    inbox: Mutex<Inbox>,
    emptied: Condvar,
}

pub fn open(path: &Path, decoding: &Decoding) -> Result<Box<dyn Split>> {
    let name: Arc<str> = if path == STDIN { "standard input".into() } else { path.to_string_lossy().into() };
    let failed = {
        let name = name.clone();
        move |error: io::Error| Error::io(format!("read {name}"), &error)
    };
    // A plain open would wait for a writer, and could not be cancelled.
    let open =
        || Ok(rustix::fs::open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?.into());
    let pipe: File = if path == STDIN { stdin() } else { open() }.map_err(&failed)?;
    let identity = pipe.metadata().map(|found| (found.dev(), found.ino())).map_err(&failed)?;
    let mut in_use = lock(&IN_USE);
    if in_use.contains(&identity) {
        return Err(Error::invalid(format!("{name} is already being read, and its rows come only once"))
            .hint("copy it to a file first"));
    }
    in_use.push(identity);
    drop(in_use);

    let reader = Arc::new(Mutex::new(TextReader::new(name, decoding.opener.clone(), decoding.encoding)));
    let split = PipeSplit { mailbox: Arc::default(), reader, identity };
    let (mailbox, most) = (split.mailbox.clone(), decoding.chunk_bytes as usize);
    let spawn_failed = failed.clone();
    let pump = move || {
        let end = mailbox.pump(pipe, most).map_err(failed);
        mailbox.deliver(lock(&mailbox.inbox), |inbox| inbox.end = Some(end));
    };
    std::thread::Builder::new().name("weir-pipe".into()).spawn(pump).map_err(spawn_failed)?;
    Ok(Box::new(split))
}

impl Mailbox {
    /// Moves bytes from the pipe to the inbox, while that holds fewer than `most`.
    fn pump(&self, mut pipe: File, most: usize) -> io::Result<()> {
        let mut bytes = vec![0; most.min(1 << 16)];
        loop {
            let ready = rustix::event::poll(&mut [PollFd::new(&pipe, PollFlags::IN)], Some(&PATIENCE));
            let inbox =
                self.emptied.wait_while(lock(&self.inbox), |inbox| inbox.bytes.len() >= most && !inbox.abandoned);
            if inbox.unwrap_or_else(PoisonError::into_inner).abandoned {
                return Ok(());
            }
            let read = ready
                .map_err(io::Error::from)
                .and_then(|ready| if ready > 0 { pipe.read(&mut bytes).map(Some) } else { Ok(None) });
            match read {
                Ok(Some(0)) => return Ok(()),
                Ok(Some(length)) => {
                    self.deliver(lock(&self.inbox), |inbox| inbox.bytes.extend_from_slice(&bytes[..length]))
                }
                Err(error) if !matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock) => {
                    return Err(error);
                }
                _ => {}
            }
        }
    }

    /// The waker takes the job's lock, under which the split takes the inbox's. So it is called with neither.
    fn deliver(&self, mut inbox: MutexGuard<Inbox>, put: impl FnOnce(&mut Inbox)) {
        put(&mut inbox);
        let waker = inbox.waker.take();
        drop(inbox);
        waker.into_iter().for_each(Waker::wake);
    }
}

struct PipeSplit {
    mailbox: Arc<Mailbox>,
    reader: Arc<Mutex<TextReader>>,
    identity: (u64, u64),
}

impl Split for PipeSplit {
    fn size(&self) -> Option<u64> {
        None
    }

    fn poll(&mut self, waker: &Waker) -> Poll {
        let mut inbox = lock(&self.mailbox.inbox);
        if inbox.bytes.is_empty() && inbox.end.is_none() {
            inbox.waker = Some(waker.clone());
            return Poll::Waiting;
        }
        self.mailbox.emptied.notify_one();
        let chunk = PipeChunk {
            reader: self.reader.clone(),
            bytes: std::mem::take(&mut inbox.bytes),
            end: inbox.end.take(),
            block: None,
        };
        Poll::Ready { is_last: chunk.end.is_some(), chunk: Box::new(chunk) }
    }
}

impl Drop for PipeSplit {
    fn drop(&mut self) {
        lock(&self.mailbox.inbox).abandoned = true;
        self.mailbox.emptied.notify_one();
        lock(&IN_USE).retain(|identity| *identity != self.identity);
    }
}

/// Bytes that are cut anywhere, so they can only be decoded in turn.
struct PipeChunk {
    reader: Arc<Mutex<TextReader>>,
    bytes: Vec<u8>,
    end: Option<Result<()>>,
    block: Option<Block>,
}

impl Chunk for PipeChunk {
    fn decode(&mut self) -> ChangeBatch {
        ChangeBatch::default()
    }

    fn settle(&mut self) -> Result<Settled> {
        let is_last = self.end.take().transpose()?.is_some();
        self.block = lock(&self.reader).feed(&self.bytes, is_last)?;
        Ok(Settled::of(self.block.as_ref(), true, 0))
    }

    fn place_of_row(&self, row: usize) -> Option<DataPlace> {
        self.block.as_ref()?.place_of_row(row)
    }

    fn lines_of(&self, rows: &[usize]) -> Vec<u64> {
        self.block.iter().flat_map(|block| block.lines_of(rows)).collect()
    }
}
