//! Each split's watermark, and each source's: the lowest among its splits that have not ended.
//!
//! A split that has gone idle is carried along by the splits that it would hold up. Its watermark is then the one
//! that operators have seen, so its next rows are judged late or not like any others.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::late_log::{LateLog, Origin};
use crate::operator::{END_OF_INPUT, NO_WATERMARK};

/// How long a split must have been quiet to be named as the one that holds the watermark.
const NOTICEABLY_QUIET: Duration = Duration::from_secs(1);

/// The event time of a source that has one.
pub struct Timeline {
    /// With no file.
    pub origin: Origin,
    /// How far the watermark runs behind the latest time, if that is known, or else zero.
    pub delay: i64,
    pub idle_timeout: Option<Duration>,
    /// Sources whose watermarks hold up the same operator have the same number here.
    pub circle: usize,
}

/// A split with nothing to read, whose watermark is behind the others.
#[derive(Clone, Debug)]
pub struct QuietSplit {
    /// The name of its table.
    pub table: String,
    /// Its file, if it has read from one.
    pub file: Option<String>,
    /// How long ago its last row came, or the job started.
    pub quiet_for: Duration,
    /// Whether an idle timeout will release it.
    pub times_out: bool,
}

struct SourceState {
    timeline: Option<Timeline>,
    /// Its splits that have not ended, by watermark.
    open: BTreeSet<(i64, usize)>,
    /// The highest watermark of any of its splits, or the latest time of one that has ended.
    furthest: i64,
}

struct SplitState {
    source: usize,
    /// After its last settled chunk.
    watermark: i64,
    unsettled: usize,
    last_heard: Instant,
    /// The file of its last rows, and that file's number in the log.
    origin: Option<(Option<String>, u32)>,
}

#[derive(Default)]
pub struct SplitWatermarks {
    sources: Vec<SourceState>,
    splits: Vec<SplitState>,
    idle: BTreeSet<usize>,
}

impl SplitWatermarks {
    /// Splits are numbered on from those of the source before.
    pub fn add_source(&mut self, timeline: Option<Timeline>, splits: usize) {
        let (source, first, last_heard) = (self.sources.len(), self.splits.len(), Instant::now());
        let open = (first..first + splits).map(|split| (NO_WATERMARK, split)).collect();
        self.sources.push(SourceState { timeline, open, furthest: NO_WATERMARK });
        let split = || SplitState { source, watermark: NO_WATERMARK, unsettled: 0, last_heard, origin: None };
        self.splits.resize_with(first + splits, split);
    }

    fn timeline(&self, split: usize) -> Option<&Timeline> {
        self.sources[self.splits[split].source].timeline.as_ref()
    }

    /// The sources that a split holds up, its own included.
    fn circle(&self, split: usize) -> impl Iterator<Item = &SourceState> {
        let own = self.timeline(split).map(|timeline| timeline.circle);
        self.sources.iter().filter(move |source| source.timeline.as_ref().map(|timeline| timeline.circle) == own)
    }

    pub fn dealt(&mut self, split: usize) {
        self.splits[split].unsettled += 1;
        self.idle.remove(&split);
    }

    /// When a split that has nothing ready will go idle.
    pub fn idle_at(&self, split: usize) -> Option<Instant> {
        let SplitState { unsettled: 0, last_heard, .. } = self.splits[split] else { return None };
        last_heard.checked_add(self.timeline(split)?.idle_timeout.filter(|_| !self.idle.contains(&split))?)
    }

    pub fn set_idle(&mut self, split: usize) {
        self.idle.insert(split);
    }

    fn raise(&mut self, split: usize, watermark: i64) {
        let state = &mut self.splits[split];
        let source = &mut self.sources[state.source];
        source.open.remove(&(state.watermark, split));
        state.watermark = state.watermark.max(watermark);
        source.open.insert((state.watermark, split));
        source.furthest = source.furthest.max(watermark);
    }

    /// Notes the highest watermark among a chunk's rows. Gives the split's watermark before them and after.
    pub fn settle(&mut self, split: usize, highest: i64, is_last: bool) -> [i64; 2] {
        let before = self.splits[split].watermark;
        self.raise(split, highest);
        let state = &mut self.splits[split];
        (state.unsettled, state.last_heard) = (state.unsettled - 1, Instant::now());
        if is_last {
            let source = &mut self.sources[state.source];
            source.open.remove(&(state.watermark, split));
            let delay = source.timeline.as_ref().filter(|_| state.watermark != NO_WATERMARK).map_or(0, |it| it.delay);
            source.furthest = source.furthest.max(state.watermark.saturating_add(delay));
        }
        [before, state.watermark]
    }

    /// Brings each idle split up to the slowest that is not idle, or if there is none to the furthest.
    pub fn carry_idle_splits(&mut self) {
        for split in self.idle.clone() {
            let slowest =
                |source: &SourceState| source.open.iter().find(|(_, other)| !self.idle.contains(other)).copied();
            let active = self.circle(split).filter_map(slowest).map(|(watermark, _)| watermark).min();
            let furthest = || self.circle(split).map(|source| source.furthest).max();
            self.raise(split, active.or_else(furthest).unwrap_or(NO_WATERMARK));
        }
    }

    /// The number in the log of the file that a split's rows now come from.
    pub fn origin(&mut self, split: usize, file: Option<String>, log: &LateLog) -> Option<u32> {
        if self.splits[split].origin.as_ref().is_none_or(|(known, _)| file.is_some() && *known != file) {
            let number = log.register(Origin { file: file.clone(), ..self.timeline(split)?.origin.clone() });
            self.splits[split].origin = Some((file, number));
        }
        self.splits[split].origin.as_ref().map(|(_, number)| *number)
    }

    pub fn of_source(&self, source: usize) -> i64 {
        self.sources[source].open.first().map_or(END_OF_INPUT, |(watermark, _)| *watermark)
    }

    /// The first open split of each source that has a watermark.
    fn slowest_splits(&self) -> impl Iterator<Item = (i64, usize)> {
        self.sources.iter().filter(|source| source.timeline.is_some()).filter_map(|source| source.open.first().copied())
    }

    /// The watermark to show a user.
    pub fn lowest(&self) -> Option<i64> {
        self.slowest_splits().map(|(watermark, _)| watermark).min().filter(|lowest| *lowest != NO_WATERMARK)
    }

    pub fn quiet_split(&self) -> Option<QuietSplit> {
        let is_behind =
            |(watermark, split): &(i64, usize)| self.circle(*split).any(|source| source.furthest > *watermark);
        let (_, split) = self.slowest_splits().filter(is_behind).min()?;
        let (SplitState { last_heard, origin, .. }, timeline) = (&self.splits[split], self.timeline(split)?);
        (last_heard.elapsed() >= NOTICEABLY_QUIET).then(|| QuietSplit {
            table: timeline.origin.table.clone(),
            file: origin.as_ref().and_then(|(file, _)| file.clone()),
            quiet_for: last_heard.elapsed(),
            times_out: timeline.idle_timeout.is_some(),
        })
    }
}
