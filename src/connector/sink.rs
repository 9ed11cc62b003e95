//! What the runtime asks of whatever takes a job's output.

use std::sync::Arc;

use crate::data::ChangeBatch;
use crate::error::Result;
use crate::format::Encoder;

/// Takes a job's changes, in order and on one thread at a time. While it blocks, the job waits.
pub trait Sink: Send {
    /// If there is one, every worker uses it on the batches that it makes for this sink.
    fn encoder(&self) -> Option<Arc<dyn Encoder>> {
        None
    }

    /// Takes a batch that is not empty, with what the encoder made of it.
    fn write(&mut self, batch: &ChangeBatch, encoded: &[u8]) -> Result<()>;

    /// Called when nothing more is ready for now.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Called once, at the end. The output is not `complete` if the job failed or was stopped.
    fn finish(&mut self, _complete: bool) -> Result<()> {
        self.flush()
    }
}
