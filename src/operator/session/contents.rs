//! What open sessions hold: their rows, or only the aggregates of those.

use smallvec::SmallVec;

use super::open::OpenSessions;
use crate::data::{ChangeBatch, MAX_BATCH_ROWS, TypeKind};
use crate::error::Result;
use crate::function::aggregate::{AggregateCall, Retraction};
use crate::operator::Emit;
use crate::operator::groups::Groups;
use crate::operator::held_rows::HeldRows;

pub trait Contents: Send {
    /// Makes room for sessions below `end`, and for each pair moves all of the first session into the second.
    fn merge(&mut self, pairs: &[(u32, u32)], end: usize) -> Result<()>;
    fn add(&mut self, batch: ChangeBatch, sessions: &[u32]) -> Result<()>;
    /// Emits these sessions and empties them.
    fn emit(&mut self, sessions: &[u32], open: &OpenSessions, emit: Emit) -> Result<()>;
    fn size(&self) -> usize;
}

/// Each row's number in the order of arrival, and among the held rows.
type Members = SmallVec<(u64, u32), 2>;

pub struct Rows {
    key_width: usize,
    held: HeldRows,
    members: Vec<Members>,
    arrived: u64,
}

impl Rows {
    pub fn new(key_width: usize, kinds: &[TypeKind]) -> Self {
        Rows { key_width, held: HeldRows::new(kinds), members: Vec::new(), arrived: 0 }
    }
}

impl Contents for Rows {
    fn merge(&mut self, pairs: &[(u32, u32)], end: usize) -> Result<()> {
        self.members.resize_with(end, Members::new);
        for (from, into) in pairs {
            let (mut fewer, more) =
                (std::mem::take(&mut self.members[*from as usize]), &mut self.members[*into as usize]);
            if fewer.len() > more.len() {
                std::mem::swap(&mut fewer, more);
            }
            more.extend(fewer);
        }
        Ok(())
    }

    fn add(&mut self, mut batch: ChangeBatch, sessions: &[u32]) -> Result<()> {
        batch.columns.drain(..self.key_width);
        for (session, id) in sessions.iter().zip(self.held.add(&batch)?) {
            self.members[*session as usize].push((self.arrived, id));
            self.arrived += 1;
        }
        Ok(())
    }

    fn emit(&mut self, sessions: &[u32], open: &OpenSessions, emit: Emit) -> Result<()> {
        let (mut ids, mut owners) = (Vec::new(), Vec::new());
        for session in sessions {
            let mut members = std::mem::take(&mut self.members[*session as usize]);
            members.sort_unstable();
            ids.extend(members.into_iter().map(|(_, id)| id));
            owners.resize(ids.len(), *session);
        }
        ids.chunks(MAX_BATCH_ROWS).zip(owners.chunks(MAX_BATCH_ROWS)).try_for_each(|(ids, owners)| {
            let mut batch = self.held.remove(ids)?;
            batch.columns.extend(open.bounds(owners));
            emit(batch)
        })
    }

    fn size(&self) -> usize {
        self.held.size() + size_of_val(&self.members[..])
    }
}

pub struct Aggregates(Groups);

impl Aggregates {
    pub fn new(calls: &[AggregateCall], retracts: bool) -> Self {
        Aggregates(Groups::new(calls, Retraction::any_if(retracts)))
    }
}

impl Contents for Aggregates {
    fn merge(&mut self, pairs: &[(u32, u32)], end: usize) -> Result<()> {
        self.0.grow(end);
        self.0.merge(pairs)?;
        self.0.clear(&pairs.iter().map(|(from, _)| *from).collect::<Vec<_>>());
        Ok(())
    }

    fn add(&mut self, batch: ChangeBatch, sessions: &[u32]) -> Result<()> {
        self.0.apply(&batch, sessions)
    }

    fn emit(&mut self, sessions: &[u32], open: &OpenSessions, emit: Emit) -> Result<()> {
        let shown: Vec<u32> = sessions.iter().copied().filter(|session| self.0.rows[*session as usize] > 0).collect();
        let columns = [open.keys(&shown)?, self.0.results(&shown)?, open.bounds(&shown).into()].concat();
        self.0.clear(sessions);
        emit(ChangeBatch::inserts(columns, shown.len()))
    }

    fn size(&self) -> usize {
        self.0.size()
    }
}
