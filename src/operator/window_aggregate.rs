//! GROUP BY over TUMBLE, HOP or CUMULATE windows.
//!
//! Each row is aggregated once, in its pane: the run of windows that it counts in. A window's result is the merge
//! of the panes that reach it, emitted once, when it closes. The state is a set of accumulators for each key and
//! pane, freed when the pane's last window closes.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::groups::Groups;
use super::ids::{Ids, NONE};
use super::key_table::KeyTable;
use super::{Emit, Operator};
use crate::data::{ChangeBatch, ColumnBuilder, MAX_BATCH_ROWS, column};
use crate::error::Result;
use crate::expr::kinds_of;
use crate::function::aggregate::Retraction;
use crate::plan::{Aggregate, Pane, Windows};

/// Among how many panes the rows of a stream that is nearly in order go to and fro.
const NEAR_PANES: usize = 4;

/// The group of each key in a pane.
#[derive(Default)]
struct Members {
    /// Keys and their groups, in order of arrival.
    list: Vec<(u32, u32)>,
    group_of: HashMap<u32, u32>,
}

#[derive(Clone, Copy)]
struct OfKey {
    /// How many groups it has in panes.
    uses: u32,
    /// The group of its last row while that lasts, or [`NONE`], and the pane that the row was in.
    recent: (u32, Pane),
    /// While a window is merged, its group there, or [`NONE`].
    merged: u32,
}

const NEW_KEY: OfKey = OfKey { uses: 0, recent: (NONE, Pane { first: 0, last: 0 }), merged: NONE };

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
    by_key: Vec<OfKey>,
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
    fn group(&mut self, key: u32, ids: &mut Ids, by_key: &mut [OfKey]) -> u32 {
        *self.group_of.entry(key).or_insert_with(|| {
            let group = ids.take();
            by_key[key as usize].uses += 1;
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
            by_key: Vec::new(),
            unused_keys: Vec::new(),
            group_ids: Ids::default(),
            output: Output::new(&groups),
            groups,
            panes: BTreeMap::new(),
        })
    }

    fn merge(&mut self, from: &Members, into: &mut Members) -> Result<()> {
        let pair = |(key, group): &(u32, u32)| (*group, into.group(*key, &mut self.group_ids, &mut self.by_key));
        let pairs: Vec<(u32, u32)> = from.list.iter().map(pair).collect();
        self.groups.grow(self.group_ids.end());
        self.groups.merge(&pairs)
    }

    /// Each key of these panes, with a new group that has all its rows.
    fn merge_window(&mut self, panes: &[(Pane, Members)]) -> Result<Vec<(u32, u32)>> {
        let mut window = Vec::new();
        for (_, members) in panes {
            let pair = |(key, group): &(u32, u32)| {
                let merged = &mut self.by_key[*key as usize].merged;
                if *merged == NONE {
                    *merged = self.group_ids.take();
                    window.push((*key, *merged));
                }
                (*group, *merged)
            };
            let pairs: Vec<(u32, u32)> = members.list.iter().map(pair).collect();
            self.groups.grow(self.group_ids.end());
            self.groups.merge(&pairs)?;
        }
        Ok(window)
    }

    fn free(&mut self, members: Members) {
        for (key, group) in &members.list {
            self.group_ids.give_back(*group);
            let of_key = &mut self.by_key[*key as usize];
            of_key.uses -= 1;
            if of_key.recent.0 == *group {
                of_key.recent.0 = NONE;
            }
            if of_key.uses == 0 {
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
            self.output(end, &only.list, emit)?;
        } else {
            let window = self.merge_window(&panes)?;
            self.output(end, &window, emit)?;
            window.iter().for_each(|(key, _)| self.by_key[*key as usize].merged = NONE);
            let groups: Vec<u32> = window.into_iter().map(|(_, group)| group).collect();
            groups.iter().for_each(|group| self.group_ids.give_back(*group));
            self.groups.clear(&groups);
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

    fn output(&mut self, end: i64, members: &[(u32, u32)], emit: Emit) -> Result<()> {
        for members in members.chunks(MAX_BATCH_ROWS) {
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
        self.by_key.resize(self.keys.end(), NEW_KEY);
        let [firsts, lasts] = [2, 1].map(|back| column::ints(&batch.columns[batch.columns.len() - back]));
        let pane_at = |row: usize| Pane { first: firsts[row], last: lasts[row] };
        // The rows that are not in the pane of their key's last row are looked up pane by pane.
        let mut others: Vec<(Pane, SmallVec<u32, 4>)> = Vec::new();
        for (row, group) in groups.iter_mut().enumerate() {
            let ((recent, recent_pane), pane) = (self.by_key[*group as usize].recent, pane_at(row));
            if recent != NONE && recent_pane == pane {
                *group = recent;
                continue;
            }
            match others.iter_mut().rev().take(NEAR_PANES).find(|(other, _)| *other == pane) {
                Some((_, rows)) => rows.push(row as u32),
                None => others.push((pane, [row as u32].into())),
            }
        }
        for (pane, rows) in others {
            let members = self.panes.entry(pane).or_default();
            members.group_of.reserve(if members.list.is_empty() { rows.len().min(self.by_key.len()) } else { 0 });
            for row in rows {
                let key = groups[row as usize];
                groups[row as usize] = members.group(key, &mut self.group_ids, &mut self.by_key);
                self.by_key[key as usize].recent = (groups[row as usize], pane);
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
