//! Times one task of one worker. The clock is read for each task and each wait, and never for a row.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// How a stretch of a task's time went.
#[derive(Clone, Copy)]
pub struct Lap {
    pub busy: Duration,
    /// Spent until a consumer had taken the task's output.
    pub waited: Duration,
}

pub struct Stopwatch {
    pub worker: usize,
    began: Cell<Instant>,
    waited: Cell<Duration>,
}

impl Stopwatch {
    pub fn start(worker: usize) -> Stopwatch {
        Stopwatch { worker, began: Instant::now().into(), waited: Cell::default() }
    }

    pub fn waiting<T>(&self, wait: impl FnOnce() -> T) -> T {
        let (began, outcome) = (Instant::now(), wait());
        self.waited.set(self.waited.get() + began.elapsed());
        outcome
    }

    /// The time since the last lap.
    pub fn lap(&self) -> Lap {
        let (now, waited) = (Instant::now(), self.waited.take());
        Lap { busy: (now - self.began.replace(now)).saturating_sub(waited), waited }
    }
}
