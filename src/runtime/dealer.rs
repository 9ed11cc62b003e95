//! Chooses the split that gives the next chunk.
//!
//! The choice is the split whose watermark is lowest, which keeps few windows open. It goes only by what was known
//! a fixed number of chunks ago, so over files it is the same on every run and at every parallelism. Only a
//! split's first chunk is waited for, since without it the split could be read far ahead of the others.

use std::collections::{BTreeSet, VecDeque};
use std::task::Waker;
use std::time::Instant;

use super::watermarks::{SplitWatermarks, Timeline};
use crate::connector::{Chunk, Poll, Split};
use crate::operator::NO_WATERMARK;

/// How old the knowledge behind a choice is, in chunks. No more than this many may be unsettled.
pub const LAG: usize = 64;

const TIMED_QUEUE: usize = 1;
const FIRST_QUEUE: usize = 2;

pub struct Source {
    pub splits: Vec<Box<dyn Split>>,
    pub timeline: Option<Timeline>,
    /// Whether it is read to its end before the others.
    pub goes_first: bool,
}

struct SplitState {
    /// Until its last chunk is dealt.
    split: Option<Box<dyn Split>>,
    source: usize,
    queue: usize,
    dealt: u64,
    /// The watermark as it was known `LAG` chunks ago, how many of its chunks that covers, and its rise for each.
    known: (i64, u64, i64),
}

/// A split's place in its queue: its expected watermark, the chunks it has given, and its number.
type Turn = (i64, u64, usize);

impl SplitState {
    fn turn(&self, number: usize) -> Turn {
        let (watermark, chunks, rise) = self.known;
        (watermark.saturating_add(rise.saturating_mul((self.dealt - chunks) as i64)), self.dealt, number)
    }
}

pub struct Dealt {
    pub chunk: Box<dyn Chunk>,
    pub ticket: Ticket,
}

#[derive(Clone, Copy)]
pub struct Ticket {
    pub source: usize,
    pub split: usize,
    is_last: bool,
}

pub enum Deal {
    Chunk(Dealt),
    /// Nothing is ready. Something will be at this time, or else when the waker is called.
    Wait(Option<Instant>),
    /// Nothing is ready, but a split has gone idle, which may move the watermark.
    Idled,
    Exhausted,
}

pub struct Dealer {
    splits: Vec<SplitState>,
    pub watermarks: SplitWatermarks,
    /// Splits without a watermark and those with one, which take turns, and the splits that go first.
    queues: [BTreeSet<Turn>; 3],
    last_queue: usize,
    /// For each settled chunk that the choice does not yet go by: its split, and the watermarks at its two ends.
    news: VecDeque<(usize, [i64; 2])>,
    unknown_chunks: usize,
}

impl Dealer {
    pub fn new(sources: Vec<Source>) -> Dealer {
        let (splits, watermarks, queues, news) = Default::default();
        let mut dealer = Dealer { splits, watermarks, queues, last_queue: 1, news, unknown_chunks: 0 };
        for (source, Source { splits, timeline, goes_first }) in sources.into_iter().enumerate() {
            let queue = if goes_first { FIRST_QUEUE } else { usize::from(timeline.is_some()) };
            dealer.watermarks.add_source(timeline, splits.len());
            for split in splits {
                let state = SplitState { split: Some(split), source, queue, dealt: 0, known: (NO_WATERMARK, 0, 0) };
                dealer.queues[queue].insert(state.turn(dealer.splits.len()));
                dealer.splits.push(state);
            }
        }
        dealer
    }

    /// Changes a split, and keeps its place in its queue true.
    fn update(&mut self, number: usize, change: impl FnOnce(&mut SplitState)) {
        let state = &mut self.splits[number];
        let queue = &mut self.queues[state.queue];
        queue.remove(&state.turn(number));
        change(state);
        queue.extend(state.split.is_some().then(|| state.turn(number)));
    }

    /// Takes the oldest settled chunk into account, if there is one.
    fn learn(&mut self) -> bool {
        let Some((number, [start, end])) = self.news.pop_front() else { return false };
        self.unknown_chunks -= 1;
        self.update(number, |state| {
            let (before, chunks, usual) = state.known;
            let rise = if start == NO_WATERMARK { 0 } else { end.saturating_sub(start) };
            state.known = (end, chunks + 1, if before == NO_WATERMARK { rise } else { usual.midpoint(rise) });
        });
        true
    }

    /// Whether the next of several splits would give a second chunk while nothing is known of its first.
    fn is_blind(&self) -> bool {
        let queue = &self.queues[TIMED_QUEUE];
        queue.len() > 1
            && queue.first().is_some_and(|(_, dealt, number)| *dealt > 0 && self.splits[*number].known.1 == 0)
    }

    pub fn deal(&mut self, waker: &Waker) -> Deal {
        if self.unknown_chunks == LAG {
            self.learn();
        }
        while self.is_blind() {
            if !self.learn() {
                return Deal::Wait(None);
            }
        }
        let (mut soonest, mut idled) = (None, false);
        for queue in [FIRST_QUEUE, 1 - self.last_queue, self.last_queue] {
            let ready = self.queues[queue].iter().find_map(|(_, _, number)| {
                let due = match self.splits[*number].split.as_mut()?.poll(waker) {
                    Poll::Ready { chunk, is_last } => return Some((*number, chunk, is_last)),
                    Poll::NotBefore(time) => Some(time),
                    Poll::Waiting => None,
                };
                let idle_at = self.watermarks.idle_at(*number);
                if idle_at.is_some_and(|time| time <= Instant::now()) {
                    self.watermarks.set_idle(*number);
                    idled = true;
                }
                soonest = [soonest, due, idle_at].into_iter().flatten().min();
                None
            });
            if let Some((split, chunk, is_last)) = ready {
                self.watermarks.dealt(split);
                self.update(split, |state| {
                    state.dealt += 1;
                    state.split.take_if(|_| is_last);
                });
                (self.last_queue, self.unknown_chunks) = (queue.min(1), self.unknown_chunks + 1);
                return Deal::Chunk(Dealt {
                    chunk,
                    ticket: Ticket { source: self.splits[split].source, split, is_last },
                });
            }
        }
        match self.queues.iter().all(BTreeSet::is_empty) {
            true => Deal::Exhausted,
            false if idled => Deal::Idled,
            false => Deal::Wait(soonest),
        }
    }

    /// Notes the first and the highest watermark among a chunk's rows, and gives its split's watermark before them.
    pub fn settle(&mut self, ticket: Ticket, [first, highest]: [i64; 2]) -> i64 {
        let [before, after] = self.watermarks.settle(ticket.split, highest, ticket.is_last);
        self.news.push_back((ticket.split, [if before == NO_WATERMARK { first } else { before }, after]));
        before
    }

    /// Lets go of whatever the splits hold, such as a pipe.
    pub fn close(&mut self) {
        (0..self.splits.len()).for_each(|number| self.update(number, |state| state.split = None));
    }
}
