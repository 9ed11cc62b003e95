//! The arithmetic of TUMBLE, HOP and CUMULATE, and the axis that SESSION shares with them.
//!
//! A window is known by its end on an axis: the local clock less the offset, in milliseconds or, for calendar
//! windows, in months. The ends of one row's windows are evenly spaced, so two numbers name them all.

use super::logical::{Bound, Clock, Field};
use crate::data::time::Moment;
use crate::data::{TypeKind, Zone};

use crate::sql::ast::WindowKind;

/// A run of windows that a row counts in, by the ends of the first and the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pane {
    pub first: i64,
    pub last: i64,
}

#[derive(Clone, Debug)]
pub struct Windows {
    pub kind: WindowKind,
    /// From one end to the next.
    pub step: i64,
    /// Or a session's gap.
    pub size: i64,
    pub offset: i64,
    pub in_months: bool,
    pub clock: Clock,
    /// The type of the time column.
    pub time: TypeKind,
    /// UTC, unless that column holds instants.
    pub zone: Zone,
}

impl PartialEq for Windows {
    fn eq(&self, other: &Self) -> bool {
        let shape = |w: &Self| (w.kind, w.step, w.size, w.offset, w.in_months, w.clock, w.zone, w.is_on_instants());
        shape(self) == shape(other)
    }
}

impl Windows {
    fn is_on_instants(&self) -> bool {
        matches!(self.time, TypeKind::TimestampLtz(_))
    }

    /// `window_start`, `window_end` and `window_time`.
    pub fn fields(self: &std::sync::Arc<Self>) -> [Field; 3] {
        let time = if self.is_on_instants() { TypeKind::TimestampLtz(3) } else { TypeKind::Timestamp(3) };
        let field = |name, kind: TypeKind, clock, bound| Field {
            clock,
            window: Some((bound, self.clone())),
            ..Field::new(name, kind.not_null())
        };
        [
            field("window_start", TypeKind::Timestamp(3), Clock::EndOfInput, Bound::Start),
            field("window_end", TypeKind::Timestamp(3), Clock::EndOfInput, Bound::End),
            field("window_time", time, self.clock, Bound::Time),
        ]
    }

    /// Where a reading of the local clock falls on the axis.
    #[inline]
    pub fn position(&self, wall: Moment) -> i64 {
        (if self.in_months { wall.months() } else { wall.millis() }) - self.offset
    }

    /// Where a stored time falls.
    #[inline(always)]
    pub fn position_of(&self, stored: i64) -> i64 {
        if matches!(self.time, TypeKind::Timestamp(..=3)) && !self.in_months {
            return stored - self.offset;
        }
        self.position(self.zone.wall_clock(Moment::from_stored(stored, &self.time)))
    }

    /// The local clock at a point of the axis.
    #[inline]
    fn wall_millis(&self, position: i64) -> i64 {
        let position = position + self.offset;
        if self.in_months { Moment::from_months(position).map_or(0, Moment::millis) } else { position }
    }

    /// Gives the windows that a stored time falls in. A HOP with gaps may have none, and sessions are not known by it.
    #[inline(always)]
    pub fn panes(&self) -> impl FnMut(i64) -> Option<Pane> {
        // Times mostly lie within a step or two of one another, and then need no division.
        let (mut base, odd_part) = (0_i64, self.size.checked_rem(self.step).unwrap_or(0));
        #[inline(always)]
        move |stored| {
            let at = self.position_of(stored);
            if at.wrapping_sub(base) as u64 >= 2 * self.step as u64 {
                base = at - at.rem_euclid(self.step) - self.step;
            }
            self.pane_at(at, base + if at - base < self.step { 0 } else { self.step }, odd_part)
        }
    }

    /// `stepped` is the last multiple of the step up to `at`, and `odd_part` what the step leaves of the size.
    #[inline(always)]
    fn pane_at(&self, at: i64, stepped: i64, odd_part: i64) -> Option<Pane> {
        match self.kind {
            WindowKind::Tumble => Some(Pane { first: stepped + self.size, last: stepped + self.size }),
            WindowKind::Hop => {
                let first = stepped + odd_part + if at < stepped + odd_part { 0 } else { self.step };
                (at < stepped + self.size).then_some(Pane { first, last: stepped + self.size })
            }
            WindowKind::Session => None,
            WindowKind::Cumulate => {
                Some(Pane { first: stepped + self.step, last: at - at.rem_euclid(self.size) + self.size })
            }
        }
    }

    /// The windows of a pane that end after `position`.
    #[inline]
    pub fn after(&self, pane: Pane, position: i64) -> Option<Pane> {
        if position < pane.first {
            return Some(pane);
        }
        (position < pane.last)
            .then(|| Pane { first: position + self.step - (position - pane.first) % self.step, ..pane })
    }

    /// The point up to which windows are closed, given the watermark and the time.
    pub fn closed_through(&self, watermark: i64, now: i64) -> i64 {
        match (self.clock, watermark) {
            (_, i64::MAX) => i64::MAX,
            (Clock::EndOfInput, _) | (Clock::Event, i64::MIN) => i64::MIN,
            (Clock::Event, _) => self.position(self.zone.earliest_wall_clock_from(Moment::from_millis(watermark + 1))),
            (Clock::Processing, _) => self.position(self.zone.earliest_wall_clock_from(Moment::from_millis(now))),
        }
    }

    /// The window's last millisecond, which is also the watermark that closes it.
    #[inline]
    pub fn last_millisecond(&self, end: i64) -> i64 {
        self.zone.last_instant(Moment::from_millis(self.wall_millis(end) - 1)).millis()
    }

    /// The values of the three window columns. A session's start is not known by its end.
    #[inline]
    pub fn bounds(&self, end: i64) -> [i64; 3] {
        let start =
            if self.kind == WindowKind::Cumulate { end - 1 - (end - 1).rem_euclid(self.size) } else { end - self.size };
        [self.wall_millis(start), self.wall_millis(end), self.last_millisecond(end)]
    }
}
