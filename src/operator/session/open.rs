//! The bounds of the sessions that are open. Each is known by a number, which is used again once it is freed.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::ArrayRef;

use crate::data::{ChangeBatch, TypeKind, column};
use crate::error::Result;
use crate::operator::expiry::Expiry;
use crate::operator::ids::{Ids, store};
use crate::operator::key_table::KeyTable;
use crate::operator::{LateRows, NO_WATERMARK};
use crate::plan::{Clock, Windows};

#[derive(Clone, Copy)]
struct Session {
    key: u32,
    start: i64,
    end: i64,
    /// How many sessions were opened before it.
    serial: u64,
    /// The session that has absorbed it, or its own number.
    part_of: u32,
}

/// The open sessions of one key.
#[derive(Default)]
struct OfKey {
    /// The one that ends last, which most rows join.
    latest: Option<u32>,
    /// The others, by their end.
    earlier: BTreeSet<(i64, u32)>,
}

#[derive(Default)]
pub struct Placed {
    /// The rows that are not late, and the session of each.
    pub rows: Vec<u32>,
    pub sessions: Vec<u32>,
    /// In each pair, the first session has become a part of the second.
    pub merges: Vec<(u32, u32)>,
}

pub struct OpenSessions {
    windows: Arc<Windows>,
    keys: KeyTable,
    by_key: Vec<OfKey>,
    sessions: Vec<Session>,
    ids: Ids,
    opened: u64,
    /// By end. An absorbed session keeps its number until it is due here.
    ends: Expiry,
    pub late: LateRows,
}

impl OpenSessions {
    pub fn new(windows: Arc<Windows>, keys: &[TypeKind]) -> Result<Self> {
        let (by_key, sessions, ids, late) = Default::default();
        Ok(OpenSessions {
            windows,
            keys: KeyTable::new(keys)?,
            by_key,
            sessions,
            ids,
            opened: 0,
            ends: Expiry::new(None),
            late,
        })
    }

    /// One more than the highest number so far.
    pub fn end(&self) -> usize {
        self.ids.end()
    }

    /// The key is the batch's first columns.
    pub fn place(&mut self, batch: &ChangeBatch, key_width: usize, times: &ArrayRef) -> Result<Placed> {
        let mut keys = self.keys.intern(&batch.columns[..key_width], batch.rows)?;
        self.by_key.resize_with(self.keys.end(), OfKey::default);
        let (mut placed, gap) = (Placed::default(), self.windows.size);
        // The last watermark that was looked at, and the point up to which it closes sessions.
        let mut closed = (NO_WATERMARK, i64::MIN);
        for (row, time) in column::ints(times).iter().enumerate() {
            let (start, arrival) = (self.windows.position_of(*time), batch.arrival(row));
            if closed.0 != arrival.watermark && self.windows.clock == Clock::Event {
                closed = (arrival.watermark, self.windows.closed_through(arrival.watermark, 0));
            }
            match self.join(keys[row], (start, start + gap), closed.1, &mut placed.merges) {
                Some(session) => {
                    placed.rows.push(row as u32);
                    placed.sessions.push(session);
                }
                None => self.late.count(arrival, self.windows.last_millisecond(start + gap) - 1),
            }
        }
        for (from, into) in placed.merges.iter().rev() {
            self.sessions[*from as usize].part_of = self.sessions[*into as usize].part_of;
        }
        if !placed.merges.is_empty() {
            placed.sessions.iter_mut().for_each(|session| *session = self.sessions[*session as usize].part_of);
        }
        if placed.rows.len() < batch.rows {
            keys.retain(|key| self.by_key[*key as usize].latest.is_none());
            self.keys.release_each(keys);
        }
        Ok(placed)
    }

    /// The session of a row, unless it would end by `closed`. The sessions that do are out of the row's reach, even
    /// if another split still holds them open.
    #[inline]
    fn join(
        &mut self,
        key: u32,
        (mut start, mut end): (i64, i64),
        closed: i64,
        merges: &mut Vec<(u32, u32)>,
    ) -> Option<u32> {
        let of_key = &mut self.by_key[key as usize];
        if let Some(id) = of_key.latest
            && let latest = &mut self.sessions[id as usize]
            && (latest.start..=latest.end).contains(&start)
            && latest.end > closed
        {
            latest.end = latest.end.max(end);
            self.ends.keep_until(id, latest.end);
            return Some(id);
        }
        let (lowest_end, mut joined) = (start.max(closed.saturating_add(1)), None);
        loop {
            let earlier = of_key.earlier.range((lowest_end, 0)..).next().map(|(_, id)| *id);
            let touches =
                |id: &u32| self.sessions[*id as usize].end >= lowest_end && self.sessions[*id as usize].start <= end;
            let Some(id) = earlier.or(of_key.latest).filter(touches) else { break };
            let session = self.sessions[id as usize];
            of_key.remove(id, session.end);
            (start, end) = (start.min(session.start), end.max(session.end));
            // The older absorbs the newer, so that the order of results does not depend on the merges.
            joined = Some(joined.map_or(id, |other: u32| {
                let (from, into) =
                    if self.sessions[other as usize].serial < session.serial { (id, other) } else { (other, id) };
                merges.push((from, into));
                into
            }));
        }
        let id = match joined {
            Some(id) => id,
            None if end <= closed => return None,
            None => {
                let id = self.ids.take();
                store(&mut self.sessions, id, Session { key, start, end, serial: self.opened, part_of: id });
                self.opened += 1;
                id
            }
        };
        (self.sessions[id as usize].start, self.sessions[id as usize].end) = (start, end);
        self.ends.keep_until(id, end);
        let other = of_key.latest.map(|latest| (self.sessions[latest as usize].end, latest));
        of_key.latest = Some(other.map_or(id, |other| other.max((end, id)).1));
        of_key.earlier.extend(other.map(|other| other.min((end, id))));
        Some(id)
    }

    /// The sessions that are over, in order. They must be freed.
    pub fn close(&mut self, watermark: i64, now: i64) -> Vec<u32> {
        let mut due = self.ends.take_expired(self.windows.closed_through(watermark, now));
        due.extract_if(.., |id| self.sessions[*id as usize].part_of != *id).for_each(|id| self.ids.give_back(id));
        due.sort_by_cached_key(|id| (self.sessions[*id as usize].end, self.sessions[*id as usize].serial));
        due
    }

    pub fn keys(&self, sessions: &[u32]) -> Result<Vec<ArrayRef>> {
        self.keys.columns(&sessions.iter().map(|id| self.sessions[*id as usize].key).collect::<Vec<_>>())
    }

    /// The three window columns.
    pub fn bounds(&self, sessions: &[u32]) -> [ArrayRef; 3] {
        let each = |bound: &dyn Fn(&Session) -> i64| {
            column::from_ints(sessions.iter().map(|id| bound(&self.sessions[*id as usize])).collect())
        };
        [
            each(&|session| session.start),
            each(&|session| session.end),
            each(&|session| self.windows.last_millisecond(session.end)),
        ]
    }

    pub fn free(&mut self, sessions: &[u32]) {
        for id in sessions {
            let Session { key, end, .. } = self.sessions[*id as usize];
            self.ids.give_back(*id);
            self.by_key[key as usize].remove(*id, end);
            if self.by_key[key as usize].latest.is_none() {
                self.by_key[key as usize] = OfKey::default();
                self.keys.release(key);
            }
        }
    }

    /// No session closes before this watermark.
    pub fn next_close(&self) -> Option<i64> {
        self.ends.earliest().map(|end| self.windows.last_millisecond(end))
    }

    pub fn size(&self) -> usize {
        self.keys.size() + size_of_val(&self.by_key[..]) + size_of_val(&self.sessions[..])
    }
}

impl OfKey {
    fn remove(&mut self, id: u32, end: i64) {
        match self.latest == Some(id) {
            true => self.latest = self.earlier.pop_last().map(|(_, id)| id),
            false => drop(self.earlier.remove(&(end, id))),
        }
    }
}
