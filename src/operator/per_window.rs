//! Runs an operator that waits for the end of its input once for each window, and ends its input when the window
//! closes. That makes window top-N of a rank, and a window join of a join.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::{END_OF_INPUT, Emit, Operator};
use crate::data::{ChangeBatch, column};
use crate::error::{Error, Result};
use crate::plan::Windows;
use crate::plan::graph::Head;

pub struct PerWindow {
    windows: Arc<Windows>,
    head: Arc<Head>,
    /// By the window's end.
    open: BTreeMap<i64, Box<dyn Operator>>,
    state_bytes: usize,
}

impl PerWindow {
    pub fn new(windows: Arc<Windows>, head: Arc<Head>) -> Self {
        PerWindow { windows, head, open: BTreeMap::new(), state_bytes: 0 }
    }

    /// The last two columns are the ends of a pane of one window.
    fn share_out(
        &mut self,
        mut batch: ChangeBatch,
        mut give: impl FnMut(&mut dyn Operator, ChangeBatch) -> Result<()>,
    ) -> Result<()> {
        let ends = batch.columns.split_off(batch.columns.len() - 2).remove(0);
        let mut rows = BTreeMap::<i64, Vec<u32>>::new();
        let mut next = 0;
        for run in column::ints(&ends).chunk_by(|a, b| a == b) {
            rows.entry(run[0]).or_default().extend(next..next + run.len() as u32);
            next += run.len() as u32;
        }
        for (end, rows) in rows {
            let operator = match self.open.entry(end) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    let operator =
                        entry.insert(super::create(&self.head)?.ok_or_else(|| Error::internal("no operator"))?);
                    self.state_bytes += operator.state_bytes();
                    operator
                }
            };
            let before = operator.state_bytes();
            give(&mut **operator, batch.take(rows)?)?;
            self.state_bytes = (self.state_bytes + operator.state_bytes()).saturating_sub(before);
        }
        Ok(())
    }
}

impl Operator for PerWindow {
    fn process(&mut self, batch: ChangeBatch, now: i64, emit: Emit) -> Result<()> {
        self.share_out(batch, |operator, rows| operator.process(rows, now, emit))
    }

    fn process_right(&mut self, batch: ChangeBatch, now: i64, emit: Emit) -> Result<()> {
        self.share_out(batch, |operator, rows| operator.process_right(rows, now, emit))
    }

    fn advance(&mut self, watermark: i64, now: i64, emit: Emit) -> Result<()> {
        let closed = self.windows.closed_through(watermark, now);
        while let Some(entry) = self.open.first_entry().filter(|entry| *entry.key() <= closed) {
            let mut operator = entry.remove();
            self.state_bytes = self.state_bytes.saturating_sub(operator.state_bytes());
            operator.inputs_reached([END_OF_INPUT; 2], emit)?;
            operator.advance(END_OF_INPUT, now, emit)?;
        }
        Ok(())
    }

    fn state_bytes(&self) -> usize {
        self.state_bytes
    }

    fn next_window_close(&self) -> Option<i64> {
        self.open.keys().next().map(|end| self.windows.last_millisecond(*end))
    }
}
