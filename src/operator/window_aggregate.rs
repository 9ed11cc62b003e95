//! GROUP BY over TUMBLE, HOP or CUMULATE windows.
//!
//! Each row is aggregated once, in its pane: the run of windows that it counts in. A window's result is the merge
//! of the panes that reach it, emitted once, when it closes. The state is a set of accumulators for each key and
//! pane, freed when the pane's last window closes.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;

use super::groups::Groups;
use super::ids::Ids;
use super::key_table::KeyTable;
use super::{Emit, Operator};
use crate::data::{ChangeBatch, ColumnBuilder, MAX_BATCH_ROWS, column};
use crate::error::Result;
use crate::expr::kinds_of;
use crate::function::aggregate::Retraction;
use crate::plan::{Aggregate, Pane, Windows};

/// The group of each key in a pane or a window.
#[derive(Default)]
struct Members {
    /// Keys and their groups, in order of arrival.
    list: Vec<(u32, u32)>,
    group_of: HashMap<u32, u32>,
}

/// Closed windows, gathered so that many small ones make one batch.
struct Output {
    keys: Vec<u32>,
    results: Vec<ColumnBuilder>,
    bounds: [Vec<i64>; 3],
}

pub struct WindowAggregate {
    windows: Arc<Windows>,
    key_count: usize,
    keys: KeyTable,
    /// How many groups each key has.
    key_uses: Vec<u32>,
    /// Keys that have no group any more, but may still be in the output.
    unused_keys: Vec<u32>,
    group_ids: Ids,
    groups: Groups,
    /// The first window of every pane is open.
    panes: BTreeMap<Pane, Members>,
    output: Output,
}

impl Output {
    fn new(groups: &Groups) -> Output {
        let results = groups.result_kinds().map(|kind| ColumnBuilder::new(kind, 0)).collect();
        Output { keys: Vec::new(), results, bounds: Default::default() }
    }
}

impl Members {
    #[inline]
    fn group(&mut self, key: u32, ids: &mut Ids, key_uses: &mut [u32]) -> u32 {
        *self.group_of.entry(key).or_insert_with(|| {
            let group = ids.take();
            key_uses[key as usize] += 1;
            self.list.push((key, group));
            group
        })
    }
}

impl WindowAggregate {
    pub fn new(aggregate: &Aggregate, windows: Arc<Windows>, retracts: bool) -> Result<Self> {
        let groups = Groups::new(&aggregate.calls, Retraction::any_if(retracts));
        Ok(WindowAggregate {
            windows,
            key_count: aggregate.keys.len(),
            keys: KeyTable::new(&kinds_of(&aggregate.keys))?,
            key_uses: Vec::new(),
            unused_keys: Vec::new(),
            group_ids: Ids::default(),
            output: Output::new(&groups),
            groups,
            panes: BTreeMap::new(),
        })
    }

    fn merge(&mut self, from: &Members, into: &mut Members) -> Result<()> {
        let pair = |(key, group): &(u32, u32)| (*group, into.group(*key, &mut self.group_ids, &mut self.key_uses));
        let pairs: Vec<(u32, u32)> = from.list.iter().map(pair).collect();
        self.groups.grow(self.group_ids.end());
        self.groups.merge(&pairs)
    }

    fn free(&mut self, members: Members) {
        for (key, group) in &members.list {
            self.group_ids.give_back(*group);
            self.key_uses[*key as usize] -= 1;
            if self.key_uses[*key as usize] == 0 {
                self.unused_keys.push(*key);
            }
        }
        self.groups.clear(&members.list.iter().map(|(_, group)| *group).collect::<Vec<_>>());
    }

    /// Emits the earliest open window, and moves each of its panes on to the next.
    fn close(&mut self, end: i64, emit: Emit) -> Result<()> {
        let mut panes = Vec::new();
        while let Some(entry) = self.panes.first_entry().filter(|entry| entry.key().first == end) {
            panes.push(entry.remove_entry());
        }
        if let [(_, only)] = &panes[..] {
            self.output(end, only, emit)?;
        } else {
            let mut window = Members::default();
            panes.iter().try_for_each(|(_, members)| self.merge(members, &mut window))?;
            self.output(end, &window, emit)?;
            self.free(window);
        }
        for (pane, mut members) in panes {
            let Some(rest) = self.windows.after(pane, end) else {
                self.free(members);
                continue;
            };
            // This is how CUMULATE comes to hold one running pane.
            if let Some(newer) = self.panes.remove(&rest) {
                self.merge(&newer, &mut members)?;
                self.free(newer);
            }
            self.panes.insert(rest, members);
        }
        Ok(())
    }

    fn output(&mut self, end: i64, members: &Members, emit: Emit) -> Result<()> {
        for members in members.list.chunks(MAX_BATCH_ROWS) {
            let (keys, groups): (Vec<u32>, Vec<u32>) =
                members.iter().filter(|(_, group)| self.groups.rows[*group as usize] > 0).copied().unzip();
            let output = &mut self.output;
            output.keys.extend(keys);
            let mut results = self.groups.accumulators.iter().zip(&mut output.results);
            results.try_for_each(|(accumulator, out)| accumulator.push_results(&groups, out))?;
            let bounds = output.bounds.iter_mut().zip(self.windows.bounds(end));
            bounds.for_each(|(column, value)| column.resize(output.keys.len(), value));
            if output.keys.len() >= MAX_BATCH_ROWS {
                self.flush(emit)?;
            }
        }
        Ok(())
    }

    fn flush(&mut self, emit: Emit) -> Result<()> {
        if !self.output.keys.is_empty() {
            let Output { keys, results, bounds } = std::mem::replace(&mut self.output, Output::new(&self.groups));
            let mut columns = self.keys.columns(&keys)?;
            columns.extend(results.into_iter().map(ColumnBuilder::finish).chain(bounds.map(column::from_ints)));
            emit(ChangeBatch::inserts(columns, keys.len()))?;
        }
        self.unused_keys.drain(..).for_each(|key| self.keys.release(key));
        Ok(())
    }
}

impl Operator for WindowAggregate {
    fn process(&mut self, batch: ChangeBatch, _: i64, _: Emit) -> Result<()> {
        // Each row's key is replaced by its group.
        let mut groups = self.keys.intern(&batch.columns[..self.key_count], batch.rows)?;
        self.key_uses.resize(self.keys.end(), 0);
        let [firsts, lasts] = [2, 1].map(|back| column::ints(&batch.columns[batch.columns.len() - back]));
        let pane_at = |row: usize| Pane { first: firsts[row], last: lasts[row] };
        let mut row = 0;
        while row < batch.rows {
            let pane = pane_at(row);
            let members = self.panes.entry(pane).or_default();
            while row < batch.rows && pane_at(row) == pane {
                groups[row] = members.group(groups[row], &mut self.group_ids, &mut self.key_uses);
                row += 1;
            }
        }
        self.groups.grow(self.group_ids.end());
        self.groups.apply(&batch, &groups)
    }

    fn advance(&mut self, watermark: i64, now: i64, emit: Emit) -> Result<()> {
        let closed = self.windows.closed_through(watermark, now);
        while let Some(end) = self.panes.keys().next().map(|pane| pane.first).filter(|end| *end <= closed) {
            self.close(end, emit)?;
        }
        self.flush(emit)
    }

    fn state_bytes(&self) -> usize {
        let members =
            self.panes.len() * size_of::<(Pane, Members)>() + self.group_ids.end() * 2 * size_of::<(u32, u32)>();
        self.keys.size() + self.groups.size() + members
    }

    fn next_window_close(&self) -> Option<i64> {
        self.panes.keys().next().map(|pane| self.windows.last_millisecond(pane.first))
    }
}
