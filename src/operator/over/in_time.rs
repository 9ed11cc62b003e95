//! OVER in the order of event time or processing time. Each row is emitted once, when its frames are complete.
//!
//! The state is the rows that wait for the watermark, and each key's frames. Where all frames are bounded RANGEs a
//! key is freed when time has left them behind; otherwise only when it expires.
//!
//! Late rows go as in Flink. With an unbounded frame, those are the rows at or behind the watermark. Otherwise they
//! are the rows that are no later than the last one emitted for their key, for as long as the key is remembered.

use std::collections::VecDeque;
use std::ops::Range;

use super::frames::Frames;
use super::lifetime::Lifetime;
use super::position::{Position, Positions};
use crate::data::{ChangeBatch, MAX_BATCH_ROWS, TypeKind, column};
use crate::error::Result;
use crate::operator::expiry::Expiry;
use crate::operator::held_rows::HeldRows;
use crate::operator::key_table::KeyTable;
use crate::operator::time_sort::{TimeColumn, TimeSort, Turn};
use crate::operator::{END_OF_INPUT, Emit, LateRows, NO_WATERMARK, Operator};
use crate::plan::Clock;
use crate::plan::graph::{Lateness, OverStage};
use crate::plan::over::{Edge, Frame};

#[derive(Clone, Copy)]
struct Key {
    last: Turn,
    /// The number of the lifetime in which that row arrived.
    life: u32,
    /// How many of its rows have arrived and are not yet emitted.
    waiting: u32,
}

const NEW_KEY: Key = Key { last: Turn::BEFORE_ALL, life: 0, waiting: 0 };

/// The rows that wait for later ones.
struct Lookahead {
    /// How many rows must follow a row, and how far time must have gone past it.
    rows: i64,
    range: Option<Position>,
    held: HeldRows,
    by_key: Vec<VecDeque<u32>>,
    /// The keys that only wait for time to pass.
    timers: Expiry,
    complete: Vec<u32>,
}

/// All that comes after the sort.
struct Ordered {
    clock: Clock,
    time: TimeColumn,
    arguments: Range<usize>,
    positions: Positions,
    frames: Frames,
    keys: Vec<Key>,
    /// How many milliseconds back the frames reach, if all are bounded RANGEs.
    reach: Option<i64>,
    lookahead: Option<Lookahead>,
    late: LateRows,
}

pub struct OverInTime {
    key_table: KeyTable,
    /// Absent on processing time. Its rows have one more column: their key, and its life in the upper half.
    sort: Option<TimeSort>,
    ordered: Ordered,
    lifetimes: Vec<Lifetime>,
    watermark: i64,
    by_watermark: Expiry,
    by_ttl: Expiry,
}

impl OverInTime {
    pub fn new(OverStage { over, kinds, arguments, .. }: &OverStage, clock: Clock) -> Result<Self> {
        let time = TimeColumn::new(over.keys[0].column, kinds);
        let frames = || over.calls.iter().map(|call| call.frame());
        let reach = |Frame { start, .. }| match start {
            Edge::Range(by) => Some(time.millis(by.saturating_neg().clamp(0, (i64::MAX / 4).into()) as i64)),
            _ => None,
        };
        let reach = frames().map(reach).collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max());
        let edges = || frames().flat_map(|frame| [frame.start, frame.end]);
        let lookahead = over.looks_ahead().then(|| Lookahead {
            rows: edges().filter_map(|edge| if let Edge::Rows(by) = edge { Some(by) } else { None }).fold(0, i64::max),
            range: edges().filter_map(|edge| if let Edge::Range(by @ 1..) = edge { Some(by) } else { None }).max(),
            held: HeldRows::new(&kinds[arguments.end..]),
            by_key: Vec::new(),
            timers: Expiry::new(None),
            complete: Vec::new(),
        });
        let by_key = lookahead.is_none() && frames().all(|frame| frame.start != Edge::Unbounded);
        let (lateness, tagged) = (
            if by_key { Lateness::Deferred } else { Lateness::AtWatermark },
            [kinds, &[TypeKind::BigInt][..]].concat(),
        );
        Ok(OverInTime {
            key_table: KeyTable::new(&kinds[..arguments.start])?,
            sort: (clock == Clock::Event).then(|| TimeSort::new(&over.keys, &tagged, lateness)).transpose()?,
            ordered: Ordered {
                clock,
                time,
                arguments: arguments.clone(),
                positions: Positions::new(&over.keys, kinds)?,
                frames: Frames::new(&over.calls, &kinds[arguments.clone()]),
                keys: Vec::new(),
                reach,
                lookahead,
                late: LateRows::default(),
            },
            lifetimes: Vec::new(),
            watermark: NO_WATERMARK,
            by_watermark: Expiry::new(None),
            by_ttl: Expiry::new(over.ttl.filter(|_| reach.is_none())),
        })
    }

    /// Adds the column that says whose the rows are, and drops those that their key's lifetime makes late.
    fn tagged(&mut self, mut batch: ChangeBatch, now: i64) -> Result<ChangeBatch> {
        let Ordered { keys, time, reach, lookahead, arguments, late, .. } = &mut self.ordered;
        let ids = self.key_table.intern(&batch.columns[..arguments.start], batch.rows)?;
        keys.resize(self.key_table.end(), NEW_KEY);
        self.lifetimes.resize_with(reach.map_or(0, |_| keys.len()), Lifetime::default);
        let ahead = lookahead.as_ref().and_then(|ahead| ahead.range).map_or(0, |range| time.millis(clamped(range)));
        let (mut kept, mut tags) = (Vec::with_capacity(batch.rows), Vec::with_capacity(batch.rows));
        for (row, (id, turn)) in ids.into_iter().zip(time.turns(&batch)).enumerate() {
            let mut life = 0;
            if let Some(back) = *reach {
                let (lifetime, millis) = (&mut self.lifetimes[id as usize], time.millis(turn.time));
                let (end, watermark) = (lifetime.end, batch.arrival(row).watermark.max(self.watermark));
                if !lifetime.admits(millis, turn, watermark, [back, ahead]) {
                    late.count(batch.arrival(row), millis - 1);
                    continue;
                }
                if lifetime.end != end {
                    self.by_watermark.keep_until(id, lifetime.end);
                }
                life = lifetime.number;
            }
            keys[id as usize].waiting += 1;
            self.by_ttl.written(id, now);
            kept.push(row as u32);
            tags.push(i64::from(life) << 32 | i64::from(id));
        }
        batch = batch.take(kept)?;
        batch.columns.push(column::from_ints(tags));
        Ok(batch)
    }

    fn forget(&mut self, mut ids: Vec<u32>, now: i64) {
        let keys = &mut self.ordered.keys;
        // Rows that have arrived keep their key until they are emitted.
        ids.extract_if(.., |id| keys[*id as usize].waiting > 0).for_each(|id| self.by_ttl.written(id, now));
        for id in &ids {
            keys[*id as usize] = NEW_KEY;
            self.lifetimes.get_mut(*id as usize).map(std::mem::take);
            self.key_table.release(*id);
        }
        self.ordered.frames.forget(&ids);
    }
}

fn clamped(position: Position) -> i64 {
    position.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

impl Ordered {
    /// Whether a row may follow those that its key has had.
    #[inline]
    fn admits(&mut self, tag: i64, turn: Turn, millis: i64) -> bool {
        let (key, life) = (&mut self.keys[tag as u32 as usize], (tag >> 32) as u32);
        // The watermark of the row's own split had forgotten the key, whether or not that has been acted on.
        let is_forgotten =
            |reach| life != key.life && self.time.millis(key.last.time).saturating_add(reach) < turn.release;
        if turn.release > millis && self.reach.is_some_and(is_forgotten) {
            self.frames.restart(tag as u32);
        } else if self.clock == Clock::Event && turn.is_out_of_order(key.last) {
            return false;
        }
        (key.last, key.life) = (turn, life);
        true
    }

    fn take(&mut self, mut batch: ChangeBatch, emit: Emit) -> Result<()> {
        let tags = batch.columns.remove(batch.columns.len() - 1);
        let (tags, turns): (_, Vec<Turn>) = (column::ints(&tags), self.time.turns(&batch).collect());
        let held = self.frames.hold(&batch.columns[self.arguments.clone()], batch.rows, self.keys.len())?;
        let positions = self.positions.of(&batch)?;
        batch.columns.drain(..self.arguments.end);
        if let Some(lookahead) = &mut self.lookahead {
            lookahead.by_key.resize_with(self.keys.len(), VecDeque::new);
            for (row, id) in lookahead.held.add(&ChangeBatch { arrivals: None, ..batch })?.into_iter().enumerate() {
                self.frames.push(tags[row] as u32, positions[row], held[row]);
                lookahead.by_key[tags[row] as u32 as usize].push_back(id);
            }
            let reached = turns.last().map_or(NO_WATERMARK, |turn| turn.release - 1);
            return self.release(tags.iter().map(|tag| *tag as u32), reached, emit);
        }
        let (mut kept, mut start) = (Vec::with_capacity(batch.rows), 0);
        for tied in turns.chunk_by(|a, b| a == b) {
            let (first, millis) = (kept.len(), self.time.millis(tied[0].time));
            for row in start..start + tied.len() {
                self.keys[tags[row] as u32 as usize].waiting -= 1;
                if self.admits(tags[row], tied[0], millis) {
                    self.frames.push(tags[row] as u32, positions[row], held[row]);
                    kept.push(row as u32);
                } else {
                    self.frames.discard(held[row]);
                    self.late.count(batch.arrival(row), millis - 1);
                }
            }
            kept[first..].iter().for_each(|row| self.frames.step(tags[*row as usize] as u32));
            start += tied.len();
        }
        let mut output = batch.take(kept)?;
        output.columns.extend(self.frames.take_results()?);
        emit(output)
    }

    /// Emits the rows of these keys that have all that they look ahead to. No row up to `watermark` is still to come.
    fn release(&mut self, keys: impl Iterator<Item = u32>, watermark: i64, emit: Emit) -> Result<()> {
        let Some(Lookahead { rows, range, held, by_key, timers, complete }) = &mut self.lookahead else {
            return Ok(());
        };
        let mut flush = |complete: &mut Vec<u32>, frames: &mut Frames| {
            let mut output = held.remove(&std::mem::take(complete))?;
            output.columns.extend(frames.take_results()?);
            emit(output)
        };
        for key in keys {
            while let Some((position, following)) = self.frames.next_row(key) {
                let due = range.map_or(NO_WATERMARK, |range| self.time.millis(clamped(position.saturating_add(range))));
                if due > watermark {
                    timers.keep_until(key, due);
                }
                if due > watermark || following < *rows && watermark != END_OF_INPUT {
                    break;
                }
                self.frames.step(key);
                self.keys[key as usize].waiting -= 1;
                complete.extend(by_key[key as usize].pop_front());
                if complete.len() == MAX_BATCH_ROWS {
                    flush(complete, &mut self.frames)?;
                }
            }
        }
        flush(complete, &mut self.frames)
    }
}

impl Operator for OverInTime {
    fn process(&mut self, mut batch: ChangeBatch, now: i64, emit: Emit) -> Result<()> {
        let expired = self.by_ttl.take_expired(now);
        self.forget(expired, now);
        let arrivals = batch.arrivals.take_if(|_| self.sort.is_none());
        if let Some(sort) = &mut self.sort {
            batch = sort.on_time(batch)?;
        }
        let batch = self.tagged(batch, now)?;
        match &mut self.sort {
            Some(sort) => sort.hold(&batch),
            // On processing time no row is dropped, so its event time is as late as it was.
            None if self.ordered.lookahead.is_none() => {
                self.ordered.take(batch, &mut |output| emit(ChangeBatch { arrivals: arrivals.clone(), ..output }))
            }
            None => self.ordered.take(batch, emit),
        }
    }

    fn advance(&mut self, watermark: i64, now: i64, emit: Emit) -> Result<()> {
        if let Some(sort) = &mut self.sort {
            sort.advance(watermark, now, &mut |batch| self.ordered.take(batch, emit))?;
        }
        if let Some(lookahead) = &mut self.ordered.lookahead {
            let all = || (0..lookahead.by_key.len() as u32).collect();
            let keys = if watermark == END_OF_INPUT { all() } else { lookahead.timers.take_expired(watermark) };
            self.ordered.release(keys.into_iter(), watermark, emit)?;
        }
        if watermark != END_OF_INPUT {
            // More rows may yet be processed in this millisecond.
            self.watermark = if self.sort.is_some() { watermark } else { now - 1 };
            let forgotten = self.by_watermark.take_expired(self.watermark);
            self.forget(forgotten, now);
        }
        Ok(())
    }

    fn take_late(&mut self) -> LateRows {
        let mut late = std::mem::take(&mut self.ordered.late);
        self.sort.iter_mut().for_each(|sort| late.add(sort.take_late()));
        late
    }

    fn state_bytes(&self) -> usize {
        let Ordered { frames, keys, lookahead, .. } = &self.ordered;
        let waiting =
            self.sort.as_ref().map_or(0, TimeSort::state_bytes) + lookahead.as_ref().map_or(0, |it| it.held.size());
        self.key_table.size() + frames.size() + size_of_val(&keys[..]) + size_of_val(&self.lifetimes[..]) + waiting
    }
}
