//! SESSION windows. A row opens a session that lasts one gap, and sessions of one key that touch become one.
//!
//! As in Flink, sessions are cut on the local clock, a closed one is never joined, and a retraction neither shortens
//! nor splits one. The state is each open session's rows or aggregates, freed when it closes.

mod contents;
mod open;

use self::contents::{Aggregates, Contents, Rows};
use self::open::OpenSessions;
use super::{Emit, LateRows, Operator};
use crate::data::{ChangeBatch, MAX_BATCH_ROWS};
use crate::error::Result;
use crate::plan::graph::{SessionContents, SessionStage};

struct Sessions {
    key_width: usize,
    open: OpenSessions,
    contents: Box<dyn Contents>,
}

pub fn create(SessionStage { windows, keys, contents }: &SessionStage) -> Result<Box<dyn Operator>> {
    let contents: Box<dyn Contents> = match contents {
        SessionContents::Rows(kinds) => Box::new(Rows::new(keys.len(), kinds)),
        SessionContents::Aggregates { calls, retracts } => Box::new(Aggregates::new(calls, *retracts)),
    };
    Ok(Box::new(Sessions { key_width: keys.len(), open: OpenSessions::new(windows.clone(), keys)?, contents }))
}

impl Operator for Sessions {
    fn process(&mut self, mut batch: ChangeBatch, _: i64, _: Emit) -> Result<()> {
        let times = batch.columns.remove(batch.columns.len() - 1);
        let placed = self.open.place(&batch, self.key_width, &times)?;
        self.contents.merge(&placed.merges, self.open.end())?;
        batch.arrivals = None;
        self.contents.add(batch.take(placed.rows)?, &placed.sessions)
    }

    fn advance(&mut self, watermark: i64, now: i64, emit: Emit) -> Result<()> {
        for sessions in self.open.close(watermark, now).chunks(MAX_BATCH_ROWS) {
            self.contents.emit(sessions, &self.open, emit)?;
            self.open.free(sessions);
        }
        Ok(())
    }

    fn take_late(&mut self) -> LateRows {
        std::mem::take(&mut self.open.late)
    }

    fn state_bytes(&self) -> usize {
        self.open.size() + self.contents.size()
    }

    fn next_window_close(&self) -> Option<i64> {
        self.open.next_close()
    }
}
