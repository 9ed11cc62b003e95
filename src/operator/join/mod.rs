//! Every kind of join: inner, outer, semi and anti.
//!
//! After each batch, the changes emitted so far fold to the join of the two sides as they are. The state is the
//! rows of each side, with how many matches each has. A side's rows are freed when they are retracted or expire,
//! or in an interval join when time passes their deadline. They go all at once when the other side ends, since
//! nothing can match them after that.

mod lists;
mod output;
mod rows;

use arrow_array::{Array, ArrayRef, new_null_array};

use self::lists::Lists;
use self::output::{Output, pick};
use self::rows::Rows;
use super::expiry::Expiry;
use super::ids::{NONE, distinct};
use super::{END_OF_INPUT, Emit, NO_WATERMARK, Operator};
use crate::data::{ChangeBatch, MAX_BATCH_ROWS, RowKind, TypeKind, column};
use crate::error::Result;
use crate::expr::Expr;
use crate::plan::graph::{HashJoin, JoinSide};
use crate::plan::{Clock, JoinKind};

struct Side {
    kinds: Vec<TypeKind>,
    held: Rows,
    expiry: Expiry,
    watermark: i64,
}

impl Side {
    fn new(JoinSide { kinds, retracts, ttl }: &JoinSide) -> Result<Side> {
        Ok(Side {
            kinds: kinds.clone(),
            held: Rows::new(kinds, *retracts)?,
            expiry: Expiry::new(*ttl),
            watermark: NO_WATERMARK,
        })
    }
}

/// What must hold besides the keys, over only the columns that it reads.
struct Condition {
    expr: Expr,
    /// Of each side.
    columns: [Vec<usize>; 2],
}

impl Condition {
    fn new(mut expr: Expr, left_width: usize) -> Condition {
        let mut read = Vec::new();
        expr.for_each_column(&mut |column| read.push(column));
        read.sort_unstable();
        read.dedup();
        expr.renumber(&|column| read.partition_point(|other| *other < column));
        let right = read.split_off(read.partition_point(|column| *column < left_width));
        Condition { expr, columns: [read, right.into_iter().map(|column| column - left_width).collect()] }
    }
}

fn nulls(kinds: &[TypeKind]) -> Vec<ArrayRef> {
    kinds.iter().map(|kind| new_null_array(&kind.arrow(), 1)).collect()
}

pub struct Join {
    kind: JoinKind,
    /// For each key, whether NULL matches NULL.
    matches_null: Vec<bool>,
    condition: Option<Condition>,
    is_final: bool,
    deadlines: Option<Clock>,
    delay: i64,
    lists: Lists,
    sides: [Side; 2],
}

/// What became of a row that came in.
#[derive(Clone, Copy, PartialEq)]
enum Arrived {
    Held(u32),
    /// It is matched against the other side, and let go.
    Passing,
    /// A NULL in its key or its time matches nothing.
    Unmatchable,
    /// It retracts a row that the side does not have.
    Unknown,
}

/// Rows of a batch, and the held row that each is paired with.
type Pairs = [Vec<u32>; 2];

/// The work on one batch.
struct Probe<'a> {
    port: usize,
    batch: &'a ChangeBatch,
    arrived: Vec<Arrived>,
    /// The first row whose matches are not all known, and how many it has so far.
    current: (u32, u64),
    /// One of its matches, or [`NONE`].
    witness: u32,
    output: Output,
    now: i64,
}

impl Join {
    pub fn new(join: &HashJoin) -> Result<Self> {
        let matches_null = join.keys.iter().map(|(_, matches_null)| *matches_null).collect();
        let sides = [Side::new(&join.sides[0])?, Side::new(&join.sides[1])?];
        let (kind, is_final) = (join.kind, join.is_final);
        let condition = join.condition.clone().map(|expr| Condition::new(expr, sides[0].kinds.len()));
        Ok(Join {
            kind,
            matches_null,
            condition,
            is_final,
            deadlines: join.deadlines,
            delay: join.delay,
            lists: Lists::new(join)?,
            sides,
        })
    }

    /// Whether a row of this side is in the output by itself while it has a match.
    fn shows_matched(&self, port: usize) -> bool {
        port == 0 && matches!(self.kind, JoinKind::Semi | JoinKind::Mark)
    }

    /// Adds and retracts the batch's rows on their own side. Gives the lists that they are in too.
    fn hold(
        &mut self,
        port: usize,
        keys: &[ArrayRef],
        batch: &ChangeBatch,
        now: i64,
    ) -> Result<(Vec<Arrived>, Vec<u32>)> {
        let mut arrived = vec![Arrived::Passing; batch.rows];
        let strict = keys.iter().zip(&self.matches_null).filter_map(|(key, lax)| key.nulls().filter(|_| !lax));
        for nulls in strict.chain(self.lists.time_column(port).and_then(|time| batch.columns[time].nulls())) {
            (!nulls.inner()).set_indices().for_each(|row| arrived[row] = Arrived::Unmatchable);
        }
        // A row is held only while the other side may still bring a match.
        let (passed, by_event_time) = (self.sides[1 - port].watermark, self.deadlines == Some(Clock::Event));
        if passed == END_OF_INPUT {
            return Ok((arrived, Vec::new()));
        }
        let deadlines = self.deadlines.map(|_| column::ints(&batch.columns[batch.columns.len() - 2]));
        let waits = |row: usize| deadlines.filter(|_| by_event_time).is_none_or(|deadlines| deadlines[row] >= passed);
        let rows = (0..batch.rows).filter(|row| waits(*row) && arrived[*row] == Arrived::Passing);
        let rows: Vec<u32> = rows.map(|row| row as u32).collect();
        let waiting = ChangeBatch { arrivals: None, ..batch.clone() }.take(rows.clone())?;
        let lists = self.lists.of(port, &pick(keys, &rows)?, &waiting)?;
        let Side { held, expiry, .. } = &mut self.sides[port];
        for (row, id) in rows.into_iter().map(|row| row as usize).zip(held.apply(&waiting, &lists)?) {
            arrived[row] = if id == NONE { Arrived::Unknown } else { Arrived::Held(id) };
            match deadlines {
                _ if batch.kind(row).retracts() => {}
                Some(deadlines) => expiry.keep_until(id, deadlines[row].saturating_add(1)),
                None => expiry.written(id, now),
            }
        }
        Ok((arrived, lists))
    }

    fn receive(&mut self, port: usize, mut batch: ChangeBatch, now: i64, emit: Emit) -> Result<()> {
        if self.deadlines.is_none() {
            self.expire([now; 2], emit)?;
        }
        let keys: Vec<ArrayRef> = batch.columns.drain(..self.matches_null.len()).collect();
        let to_search = self.lists.to_search(port, &keys, &batch)?;
        let (arrived, lists) = self.hold(port, &keys, &batch, now)?;
        let mut probe =
            Probe { port, batch: &batch, arrived, current: (0, 0), witness: NONE, output: Output::default(), now };
        let mut pairs: Pairs = [Vec::with_capacity(batch.rows), Vec::with_capacity(batch.rows)];
        for (row, lists) in to_search.into_iter().enumerate() {
            if !matches!(probe.arrived[row], Arrived::Held(_) | Arrived::Passing) {
                continue;
            }
            for list in lists {
                let Some(first) = self.sides[1 - port].held.first(list) else { continue };
                let mut next = Some(first);
                while let Some(id) = next {
                    pairs[0].push(row as u32);
                    pairs[1].push(id);
                    if pairs[0].len() == MAX_BATCH_ROWS {
                        self.apply(&mut probe, std::mem::take(&mut pairs), emit)?;
                    }
                    next = self.sides[1 - port].held.after(id, first);
                }
            }
        }
        self.apply(&mut probe, pairs, emit)?;
        if self.kind != JoinKind::Inner {
            self.finish_rows(&mut probe, batch.rows as u32);
        }
        emit(probe.output.take(self.kind, port, &batch.columns, &mut self.sides[1 - port].held)?)?;
        if batch.kinds.is_some() {
            self.remove_retracted(port, &probe.arrived);
            self.release_unused(lists);
        }
        Ok(())
    }

    fn remove_retracted(&mut self, port: usize, arrived: &[Arrived]) {
        let Side { held, expiry, .. } = &mut self.sides[port];
        let ids = arrived.iter().filter_map(|arrived| if let Arrived::Held(id) = arrived { Some(*id) } else { None });
        for id in distinct(ids.filter(|id| held.rows[*id as usize].copies == 0).collect()) {
            held.remove(id);
            expiry.forget(id);
        }
    }

    /// The pairs for which the condition holds.
    fn matching(&mut self, probe: &Probe, pairs: Pairs) -> Result<Pairs> {
        let Some(Condition { expr, columns }) = self.condition.as_ref().filter(|_| !pairs[0].is_empty()) else {
            return Ok(pairs);
        };
        let own: Vec<ArrayRef> =
            columns[probe.port].iter().map(|column| probe.batch.columns[*column].clone()).collect();
        let held = &mut self.sides[1 - probe.port].held.columns;
        let others = columns[1 - probe.port].iter().map(|column| held.gather_column(*column, &pairs[1]));
        let mut sides = [pick(&own, &pairs[0])?, others.collect::<Result<_>>()?];
        sides.swap(0, probe.port);
        let holds = column::is_true(&expr.eval(&ChangeBatch::inserts(sides.concat(), pairs[0].len()), probe.now)?);
        let holds: Vec<u32> = holds.set_indices_u32().collect();
        Ok(pairs.map(|side| holds.iter().map(|index| side[*index as usize]).collect()))
    }

    fn apply(&mut self, probe: &mut Probe, pairs: Pairs, emit: Emit) -> Result<()> {
        let [rows, ids] = self.matching(probe, pairs)?;
        for (row, id) in rows.into_iter().zip(ids) {
            if self.kind == JoinKind::Inner {
                // As in Flink, only an inner join passes updates on as such.
                let copies = self.sides[1 - probe.port].held.rows[id as usize].copies;
                probe.output.push(probe.batch.kind(row as usize), row, id, copies);
            } else {
                self.count_match(probe, row, id);
            }
            if probe.output.len() >= MAX_BATCH_ROWS {
                let other = &mut self.sides[1 - probe.port].held;
                emit(probe.output.take(self.kind, probe.port, &probe.batch.columns, other)?)?;
            }
        }
        // An empty batch lets the runtime stop a long search that finds nothing.
        emit(ChangeBatch::default())
    }

    /// Takes a match in a join whose output depends on whether a row has any.
    #[inline]
    fn count_match(&mut self, probe: &mut Probe, row: u32, id: u32) {
        let port = probe.port;
        let (pads_other, shows_other) =
            (self.kind.keeps_unmatched()[1 - port] && !self.is_final, self.shows_matched(1 - port));
        self.finish_rows(probe, row);
        let (other, kind) = (&mut self.sides[1 - port].held.rows[id as usize], probe.batch.kind(row as usize));
        let had_matches = other.matches > 0;
        other.matches = other.matches.saturating_add_signed(if kind.retracts() { -1 } else { 1 });
        let (gained, lost) = (!had_matches && other.matches > 0, had_matches && other.matches == 0);
        if gained && pads_other {
            probe.output.push(RowKind::Delete, NONE, id, other.copies);
        }
        if self.kind.pairs() || shows_other && (gained || lost) {
            probe.output.push(plain(kind), row, id, other.copies);
        }
        if lost && pads_other {
            probe.output.push(RowKind::Insert, NONE, id, other.copies);
        }
        (probe.current.1, probe.witness) = (probe.current.1 + u64::from(other.copies), id);
    }

    /// Deals with the rows before `end`, whose matches are all known.
    #[inline]
    fn finish_rows(&mut self, probe: &mut Probe, end: u32) {
        while probe.current.0 < end {
            let ((row, matches), witness) = (probe.current, std::mem::replace(&mut probe.witness, NONE));
            probe.current = (row + 1, 0);
            let arrived = probe.arrived[row as usize];
            if let Arrived::Held(id) = arrived {
                self.sides[probe.port].held.rows[id as usize].matches = matches;
            }
            let may_get_match = self.is_final && matches!(arrived, Arrived::Held(_));
            let is_shown = match witness {
                NONE => self.kind.keeps_unmatched()[probe.port] && !may_get_match && arrived != Arrived::Unknown,
                _ => self.shows_matched(probe.port),
            };
            if is_shown {
                let kind = probe.batch.kind(row as usize);
                probe.output.push(if self.kind.pairs() { plain(kind) } else { kind }, row, witness, 1);
            }
        }
    }

    fn expire(&mut self, times: [i64; 2], emit: Emit) -> Result<()> {
        for (port, time) in times.into_iter().enumerate() {
            let expired = self.sides[port].expiry.take_expired(time);
            self.pad_unmatched(port, expired.iter().copied(), emit)?;
            let keys = expired.into_iter().map(|id| self.sides[port].held.remove(id)).collect();
            self.release_unused(keys);
        }
        Ok(())
    }

    /// Emits those of these rows that were held back for a match and have got none.
    fn pad_unmatched(&mut self, port: usize, ids: impl Iterator<Item = u32>, emit: Emit) -> Result<()> {
        if !self.is_final || !self.kind.keeps_unmatched()[port] {
            return Ok(());
        }
        let (padding, mut output) = (nulls(&self.sides[1 - port].kinds), Output::default());
        let held = &mut self.sides[port].held;
        for id in ids {
            let row = held.rows[id as usize];
            output.push(RowKind::Insert, NONE, id, if row.matches == 0 { row.copies } else { 0 });
            if output.len() >= MAX_BATCH_ROWS {
                emit(output.take(self.kind, 1 - port, &padding, held)?)?;
            }
        }
        emit(output.take(self.kind, 1 - port, &padding, held)?)
    }

    fn release_unused(&mut self, mut keys: Vec<u32>) {
        keys.retain(|key| self.sides.iter().all(|side| side.held.first(*key).is_none()));
        self.lists.release(keys);
    }

    /// Lets go of the rows that waited for matches from the input at `port`.
    fn end_input(&mut self, port: usize, emit: Emit) -> Result<()> {
        self.pad_unmatched(1 - port, 0..self.sides[1 - port].held.rows.len() as u32, emit)?;
        let other = &mut self.sides[1 - port];
        let held = std::mem::replace(&mut other.held, Rows::new(&other.kinds, false)?);
        let both_ended = other.watermark == END_OF_INPUT;
        other.expiry = Expiry::new(None);
        if !both_ended {
            self.release_unused(held.rows.iter().filter(|row| row.copies > 0).map(|row| row.key).collect());
        }
        Ok(())
    }
}

fn plain(kind: RowKind) -> RowKind {
    if kind.retracts() { RowKind::Delete } else { RowKind::Insert }
}

impl Operator for Join {
    fn process(&mut self, batch: ChangeBatch, now: i64, emit: Emit) -> Result<()> {
        self.receive(0, batch, now, emit)
    }

    fn process_right(&mut self, batch: ChangeBatch, now: i64, emit: Emit) -> Result<()> {
        self.receive(1, batch, now, emit)
    }

    fn inputs_reached(&mut self, watermarks: [i64; 2], emit: Emit) -> Result<()> {
        for (port, watermark) in watermarks.into_iter().enumerate() {
            let before = std::mem::replace(&mut self.sides[port].watermark, watermark);
            if watermark == END_OF_INPUT && before != END_OF_INPUT {
                self.end_input(port, emit)?;
            }
        }
        Ok(())
    }

    fn advance(&mut self, _: i64, now: i64, emit: Emit) -> Result<()> {
        let by_other_side = [1, 0].map(|other| self.sides[other].watermark);
        self.expire(if self.deadlines == Some(Clock::Event) { by_other_side } else { [now; 2] }, emit)
    }

    fn delay(&self) -> i64 {
        self.delay
    }

    fn state_bytes(&self) -> usize {
        self.lists.size() + self.sides.iter().map(|side| side.held.size()).sum::<usize>()
    }
}
