//! Finds the state whose time is up: it has a deadline, or has not been written for its time to live.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use crate::data::lengthen;
use crate::plan::Ttl;

#[derive(Clone, Copy, Default)]
struct Entry {
    /// `None` once the state is gone.
    deadline: Option<i64>,
    is_queued: bool,
}

/// State is known by number. State that is kept for ever costs nothing here.
pub struct Expiry {
    ttl: Ttl,
    entries: Vec<Entry>,
    /// Each number at most once, under a deadline that may since have moved on.
    queue: BTreeMap<i64, SmallVec<u32, 4>>,
}

impl Expiry {
    pub fn new(ttl: Ttl) -> Self {
        Expiry { ttl, entries: Vec::new(), queue: BTreeMap::new() }
    }

    pub fn is_on(&self) -> bool {
        self.ttl.is_some()
    }

    #[inline]
    pub fn written(&mut self, id: u32, now: i64) {
        self.ttl.into_iter().for_each(|ttl| self.keep_until(id, now.saturating_add(ttl)));
    }

    /// A number's deadline may only move on.
    #[inline]
    pub fn keep_until(&mut self, id: u32, deadline: i64) {
        lengthen(&mut self.entries, id as usize + 1);
        let before =
            std::mem::replace(&mut self.entries[id as usize], Entry { deadline: Some(deadline), is_queued: true });
        if !before.is_queued {
            self.queue.entry(deadline).or_default().push(id);
        }
    }

    pub fn forget(&mut self, id: u32) {
        if let Some(entry) = self.entries.get_mut(id as usize) {
            entry.deadline = None;
        }
    }

    /// No time is up before this.
    pub fn earliest(&self) -> Option<i64> {
        self.queue.keys().next().copied()
    }

    /// The numbers whose time is up. They are forgotten.
    pub fn take_expired(&mut self, now: i64) -> Vec<u32> {
        let mut expired = Vec::new();
        while let Some(due) = self.queue.first_entry().filter(|due| *due.key() <= now) {
            for id in due.remove() {
                match self.entries[id as usize].deadline {
                    Some(deadline) if deadline > now => self.queue.entry(deadline).or_default().push(id),
                    deadline => {
                        expired.extend(deadline.map(|_| id));
                        self.entries[id as usize] = Entry::default();
                    }
                }
            }
        }
        expired
    }
}
