//! Every kind of join: inner, outer, semi and anti.
//!
//! After each batch, the changes emitted so far fold to the join of the two sides as they are. The state is the
//! rows of each side, with how many matches each has. A side's rows are freed when they are retracted or expire,
//! or in an interval join when time passes their deadline. They go all at once when the other side ends, since
//! nothing can match them after that.

mod lists;
mod output;
mod rows;

use arrow_array::{Array, ArrayRef, UInt32Array, new_null_array};

use self::lists::Lists;
use self::output::Output;
use self::rows::Rows;
use super::expiry::Expiry;
use super::key_table::distinct;
use super::{END_OF_INPUT, Emit, NO_WATERMARK, Operator};
use crate::data::{ChangeBatch, MAX_BATCH_ROWS, RowCodec, RowKind, TypeKind, column};
use crate::error::Result;
use crate::expr::Expr;
use crate::plan::graph::{HashJoin, JoinSide};
use crate::plan::{Clock, JoinKind};

struct Side {
    kinds: Vec<TypeKind>,
    codec: RowCodec,
    /// A row of NULLs.
    padding: Vec<u8>,
    held: Rows,
    expiry: Expiry,
    watermark: i64,
}

impl Side {
    fn new(JoinSide { kinds, retracts, ttl }: &JoinSide) -> Result<Side> {
        let codec = RowCodec::new(kinds)?;
        let padding = codec.pack(&nulls(kinds), 1)?.row(0).data().to_vec();
        Ok(Side {
            kinds: kinds.clone(),
            codec,
            padding,
            held: Rows::new(*retracts),
            expiry: Expiry::new(*ttl),
            watermark: NO_WATERMARK,
        })
    }

    fn columns(&self, ids: &[Option<u32>]) -> Result<Vec<ArrayRef>> {
        self.codec.unpack(ids.iter().map(|id| id.map_or(&self.padding[..], |id| &self.held.rows[id as usize].packed)))
    }
}

fn nulls(kinds: &[TypeKind]) -> Vec<ArrayRef> {
    kinds.iter().map(|kind| new_null_array(&kind.arrow(), 1)).collect()
}

pub struct Join {
    kind: JoinKind,
    /// For each key, whether NULL matches NULL.
    matches_null: Vec<bool>,
    condition: Option<Expr>,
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

/// The work on one batch.
struct Probe<'a> {
    port: usize,
    batch: &'a ChangeBatch,
    arrived: Vec<Arrived>,
    /// The first row whose matches are not all known, and how many it has so far.
    current: (u32, u64),
    /// One of its matches.
    witness: Option<u32>,
    output: Output,
    now: i64,
}

impl Join {
    pub fn new(join: &HashJoin) -> Result<Self> {
        let matches_null = join.keys.iter().map(|(_, matches_null)| *matches_null).collect();
        let sides = [Side::new(&join.sides[0])?, Side::new(&join.sides[1])?];
        let (kind, condition, is_final) = (join.kind, join.condition.clone(), join.is_final);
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

    /// Adds and retracts the batch's rows on their own side.
    fn hold(
        &mut self,
        port: usize,
        keys: &[ArrayRef],
        ids: &[u32],
        batch: &ChangeBatch,
        now: i64,
    ) -> Result<Vec<Arrived>> {
        let strict = keys.iter().zip(&self.matches_null).filter_map(|(key, lax)| key.nulls().filter(|_| !lax));
        let strict: Vec<_> =
            strict.chain(self.lists.time_column(port).and_then(|time| batch.columns[time].nulls())).collect();
        let deadlines = self.deadlines.map(|_| column::ints(&batch.columns[batch.columns.len() - 2]));
        // A row is held only while the other side may still bring a match.
        let (passed, by_event_time) = (self.sides[1 - port].watermark, self.deadlines == Some(Clock::Event));
        let waits =
            |row: usize| deadlines.filter(|_| by_event_time).map_or(passed != END_OF_INPUT, |all| all[row] >= passed);
        let packed =
            (0..batch.rows).any(waits).then(|| self.sides[port].codec.pack(&batch.columns, batch.rows)).transpose()?;
        let Side { held, expiry, .. } = &mut self.sides[port];
        let arrived = ids.iter().enumerate().map(|(row, key)| match packed.as_ref().filter(|_| waits(row)) {
            _ if strict.iter().any(|nulls| nulls.is_null(row)) => Arrived::Unmatchable,
            None => Arrived::Passing,
            Some(packed) if batch.kind(row).retracts() => {
                held.retract(*key, packed.row(row).data()).map_or(Arrived::Unknown, Arrived::Held)
            }
            Some(packed) => {
                let id = held.add(*key, packed.row(row).data());
                match deadlines {
                    Some(deadlines) => expiry.keep_until(id, deadlines[row].saturating_add(1)),
                    None => expiry.written(id, now),
                }
                Arrived::Held(id)
            }
        });
        Ok(arrived.collect())
    }

    fn receive(&mut self, port: usize, mut batch: ChangeBatch, now: i64, emit: Emit) -> Result<()> {
        if self.deadlines.is_none() {
            self.expire([now; 2], emit)?;
        }
        let keys: Vec<ArrayRef> = batch.columns.drain(..self.matches_null.len()).collect();
        let listed = self.lists.of(port, &keys, &batch)?;
        let arrived = self.hold(port, &keys, &listed.own, &batch, now)?;
        let mut probe =
            Probe { port, batch: &batch, arrived, current: (0, 0), witness: None, output: Output::default(), now };
        let mut pairs = Vec::new();
        for row in 0..batch.rows {
            let can_match = matches!(probe.arrived[row], Arrived::Held(_) | Arrived::Passing);
            for list in listed.to_search(row).into_iter().flatten().filter(|_| can_match) {
                let mut next = self.sides[1 - port].held.first(list);
                while let Some(id) = next {
                    pairs.push((row as u32, id));
                    if pairs.len() == MAX_BATCH_ROWS {
                        self.apply(&mut probe, std::mem::take(&mut pairs), emit)?;
                    }
                    next = self.sides[1 - port].held.after(id);
                }
            }
        }
        self.apply(&mut probe, pairs, emit)?;
        self.finish_rows(&mut probe, batch.rows as u32);
        emit(probe.output.take(self.kind, port, &batch.columns, &self.sides[1 - port])?)?;

        let Side { held, expiry, .. } = &mut self.sides[port];
        let gone =
            probe.arrived.iter().filter_map(|arrived| if let Arrived::Held(id) = arrived { Some(*id) } else { None });
        for id in distinct(gone.filter(|id| held.rows[*id as usize].copies == 0).collect()) {
            held.remove(id);
            expiry.forget(id);
        }
        self.release_unused(listed.own);
        Ok(())
    }

    /// Of pairs of an input row and a held row, those for which the condition holds.
    fn matching(&self, probe: &Probe, pairs: Vec<(u32, u32)>) -> Result<Vec<(u32, u32)>> {
        let Some(condition) = self.condition.as_ref().filter(|_| !pairs.is_empty()) else { return Ok(pairs) };
        let rows = UInt32Array::from_iter_values(pairs.iter().map(|(row, _)| *row));
        let mut sides = [
            probe.batch.columns.iter().map(|values| column::take(values, &rows)).collect::<Result<_>>()?,
            self.sides[1 - probe.port].columns(&pairs.iter().map(|(_, id)| Some(*id)).collect::<Vec<_>>())?,
        ];
        sides.swap(0, probe.port);
        let holds = column::is_true(&condition.eval(&ChangeBatch::inserts(sides.concat(), pairs.len()), probe.now)?);
        Ok(holds.set_indices().map(|index| pairs[index]).collect())
    }

    fn apply(&mut self, probe: &mut Probe, pairs: Vec<(u32, u32)>, emit: Emit) -> Result<()> {
        let (port, keeps) = (probe.port, self.kind.keeps_unmatched());
        let (pads_other, shows_other) = (keeps[1 - port] && !self.is_final, self.shows_matched(1 - port));
        for (row, id) in self.matching(probe, pairs)? {
            self.finish_rows(probe, row);
            let (other, kind) = (&mut self.sides[1 - port].held.rows[id as usize], probe.batch.kind(row as usize));
            let had_matches = other.matches > 0;
            other.matches = other.matches.saturating_add_signed(if kind.retracts() { -1 } else { 1 });
            let (gained, lost) = (!had_matches && other.matches > 0, had_matches && other.matches == 0);
            if gained && pads_other {
                probe.output.push(RowKind::Delete, None, Some(id), other.copies);
            }
            if self.kind.pairs() || shows_other && (gained || lost) {
                // As in Flink, only an inner join passes updates on as such.
                let kind = if self.kind == JoinKind::Inner { kind } else { plain(kind) };
                probe.output.push(kind, Some(row), Some(id), other.copies);
            }
            if lost && pads_other {
                probe.output.push(RowKind::Insert, None, Some(id), other.copies);
            }
            (probe.current.1, probe.witness) = (probe.current.1 + u64::from(other.copies), Some(id));
            if probe.output.len() >= MAX_BATCH_ROWS {
                emit(probe.output.take(self.kind, port, &probe.batch.columns, &self.sides[1 - port])?)?;
            }
        }
        // An empty batch lets the runtime stop a long search that finds nothing.
        emit(ChangeBatch::default())
    }

    /// Deals with the rows before `end`, whose matches are all known.
    #[inline]
    fn finish_rows(&mut self, probe: &mut Probe, end: u32) {
        while probe.current.0 < end {
            let ((row, matches), witness) = (probe.current, probe.witness.take());
            probe.current = (row + 1, 0);
            let arrived = probe.arrived[row as usize];
            if let Arrived::Held(id) = arrived {
                self.sides[probe.port].held.rows[id as usize].matches = matches;
            }
            let may_get_match = self.is_final && matches!(arrived, Arrived::Held(_));
            let is_shown = match witness {
                Some(_) => self.shows_matched(probe.port),
                None => self.kind.keeps_unmatched()[probe.port] && !may_get_match && arrived != Arrived::Unknown,
            };
            if is_shown {
                let kind = probe.batch.kind(row as usize);
                probe.output.push(if self.kind.pairs() { plain(kind) } else { kind }, Some(row), witness, 1);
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
    fn pad_unmatched(&self, port: usize, ids: impl Iterator<Item = u32>, emit: Emit) -> Result<()> {
        if !self.is_final || !self.kind.keeps_unmatched()[port] {
            return Ok(());
        }
        let (side, padding, mut output) = (&self.sides[port], nulls(&self.sides[1 - port].kinds), Output::default());
        for (id, row) in ids.map(|id| (id, &side.held.rows[id as usize])).filter(|(_, row)| row.matches == 0) {
            output.push(RowKind::Insert, None, Some(id), row.copies);
            if output.len() >= MAX_BATCH_ROWS {
                emit(output.take(self.kind, 1 - port, &padding, side)?)?;
            }
        }
        emit(output.take(self.kind, 1 - port, &padding, side)?)
    }

    fn release_unused(&mut self, mut keys: Vec<u32>) {
        keys.retain(|key| self.sides.iter().all(|side| side.held.first(*key).is_none()));
        self.lists.release(keys);
    }

    /// Lets go of the rows that waited for matches from the input at `port`.
    fn end_input(&mut self, port: usize, emit: Emit) -> Result<()> {
        self.pad_unmatched(1 - port, 0..self.sides[1 - port].held.rows.len() as u32, emit)?;
        let other = &mut self.sides[1 - port];
        let (held, both_ended) = (std::mem::take(&mut other.held), other.watermark == END_OF_INPUT);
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
