//! How long an OVER whose frames are all bounded RANGEs remembers a key. That decides what becomes of the key's late
//! rows, so it follows Flink's timers, and goes by each row's own watermark.

use smallvec::SmallVec;

use crate::operator::NO_WATERMARK;
use crate::operator::time_sort::Turn;

#[derive(Clone)]
pub struct Lifetime {
    /// The watermark at which the key is forgotten.
    pub end: i64,
    /// How often that has happened.
    pub number: u32,
    /// The ends that were put off, in order. Once passed, each counts as the time of an emitted row.
    put_off: SmallVec<i64, 2>,
}

impl Default for Lifetime {
    fn default() -> Self {
        Lifetime { end: NO_WATERMARK, number: 0, put_off: SmallVec::new() }
    }
}

impl Lifetime {
    /// Takes a row at `time`, in milliseconds, unless it is late. The frames reach so many `back` and `ahead`.
    #[inline]
    pub fn admits(&mut self, time: i64, turn: Turn, watermark: i64, [back, ahead]: [i64; 2]) -> bool {
        if self.end <= watermark {
            self.number = self.number.wrapping_add(1);
            self.put_off.clear();
        }
        while self.put_off.get(1).is_some_and(|end| *end <= watermark) {
            self.put_off.remove(0);
        }
        if self.put_off.first().is_some_and(|end| time <= *end && *end <= watermark) {
            return false;
        }
        let needed = time.saturating_add(back + 1).saturating_add(ahead);
        if self.end < needed.max(turn.release) {
            let before = std::mem::replace(&mut self.end, needed.saturating_add(back / 2).max(turn.release));
            self.put_off.extend(Some(before).filter(|before| *before > watermark));
        }
        true
    }
}
