//! Runs the attempts of all partitions, in rounds.
//!
//! A round starts attempts at the first rows of some partitions, and takes them forward in waves. In each wave the
//! conditions of all of them are evaluated together, so columns are long even if there is only one partition. Then
//! the attempts are concluded in order. Those behind an open one, or inside a match, were speculation and are dropped.

use super::attempt::{Attempt, Attempts, Rules, Status};
use super::conditions::Conditions;
use super::foresight::Foresight;
use super::measures::Measures;
use super::partition::{Instant, Partition, Row};
use crate::data::{ChangeBatch, TypeKind};
use crate::error::{Error, Result, Span};
use crate::operator::expiry::Expiry;
use crate::operator::held_rows::HeldRows;
use crate::operator::ids::NONE;
use crate::operator::key_table::KeyTable;
use crate::operator::{END_OF_INPUT, Emit};
use crate::plan::pattern::{Match, Term, Variable};
use crate::sql::ast::Skip;

/// No more partitions join a round that has this many attempts. Its state then stays in the processor's cache.
const ROUND_ATTEMPTS: usize = 1024;
/// An attempt with more threads goes on only once it is known to be needed.
const MOST_SPECULATIVE_THREADS: usize = 32;

pub struct Search {
    rules: Rules,
    foresight: Foresight,
    conditions: Conditions,
    measures: Measures,
    skip: Skip<(Variable, Span)>,
    numbers_matches: bool,
    key_columns: usize,
    keys: KeyTable,
    partitions: Vec<Partition>,
    store: HeldRows,
    /// The deadline of each partition's open attempt.
    expiry: Expiry,
    rows_seen: u64,
    rows_held: usize,
    /// The partitions that can go on.
    due: Vec<u32>,
    /// Attempts that are over, whose room is used again.
    spare: Attempts,
    /// The rows that leave the store once the measures are computed.
    released: Vec<u32>,
    /// Off after a condition has failed, which is an error only for an attempt that is needed.
    speculates: bool,
    horizon: i64,
    now: i64,
}

impl Search {
    pub fn new(pattern: &Match, kinds: &[TypeKind]) -> Result<Search> {
        let rules = Rules::new(pattern);
        Ok(Search {
            foresight: Foresight::new(pattern, &rules.layout),
            conditions: Conditions::new(pattern, &rules.layout)?,
            rules,
            measures: Measures::new(pattern),
            skip: pattern.skip.clone(),
            numbers_matches: pattern.terms.contains(&Term::Number),
            key_columns: pattern.keys,
            keys: KeyTable::new(&kinds[..pattern.keys])?,
            partitions: Vec::new(),
            store: HeldRows::new(kinds),
            expiry: Expiry::new(None),
            rows_seen: 0,
            rows_held: 0,
            due: Vec::new(),
            spare: Vec::new(),
            released: Vec::new(),
            speculates: true,
            horizon: i64::MIN,
            now: 0,
        })
    }

    /// Takes rows in order, with their times.
    pub fn add(&mut self, batch: &ChangeBatch, times: &[i64], now: i64) -> Result<()> {
        let keys = self.keys.intern(&batch.columns[..self.key_columns], batch.rows)?;
        self.partitions.resize_with(self.keys.end(), Partition::default);
        let ids = self.store.add(batch)?;
        let before =
            keys.iter().zip(&ids).map(|(key, id)| self.partitions[*key as usize].latest.replace(*id).unwrap_or(NONE));
        let holding = self.foresight.evaluate(batch, &before.collect::<Vec<_>>(), &mut self.store, now)?;
        for (row, key) in keys.into_iter().enumerate() {
            self.rows_seen += 1;
            let instant = Instant { time: times[row], sequence: self.rows_seen };
            self.partitions[key as usize].push(Row { id: ids[row], instant, holding: holding[row] });
            self.wake(key);
        }
        self.rows_held += batch.rows;
        Ok(())
    }

    #[inline]
    fn wake(&mut self, key: u32) {
        if !std::mem::replace(&mut self.partitions[key as usize].is_due, true) {
            self.due.push(key);
        }
    }

    /// Emits every match that is certain, given that no row to come is before `horizon`.
    pub fn run(&mut self, horizon: i64, now: i64, emit: Emit) -> Result<()> {
        (self.horizon, self.now, self.speculates) = (horizon, now, true);
        self.expiry.take_expired(horizon).into_iter().for_each(|key| self.wake(key));
        if self.ends_attempts() {
            let open = self.partitions.iter().filter_map(|partition| Some(partition.leader.as_ref()?.key));
            open.collect::<Vec<_>>().into_iter().for_each(|key| self.wake(key));
        }
        // The round's attempts are in the order of their starts, and those of one partition are a team.
        let (mut attempts, mut teams) = (Vec::new(), Vec::new());
        while !self.due.is_empty() {
            while attempts.len() < ROUND_ATTEMPTS
                && let Some(key) = self.due.pop()
            {
                let (first, before) = (self.partitions[key as usize].first, attempts.len());
                self.launch(key, &mut attempts, emit)?;
                teams.push((key, first, attempts.len() - before));
            }
            self.run_waves(&mut attempts)?;
            let mut all = attempts.drain(..);
            for (key, first, size) in teams.drain(..) {
                self.settle(key, first, all.by_ref().take(size), emit)?;
            }
        }
        self.measures.finish(&mut self.store, now, emit)?;
        self.rows_held -= self.released.len();
        self.released.drain(..).for_each(|id| self.store.release(id));
        Ok(())
    }

    /// Whether the end of the input decides the open attempts. In Flink it does not, so an open one hides all later.
    fn ends_attempts(&self) -> bool {
        self.horizon == END_OF_INPUT && !self.rules.automaton.follows_flink
    }

    /// Adds a partition's attempts to the round. Those that need no wave are concluded at once.
    fn launch(&mut self, key: u32, attempts: &mut Attempts, emit: Emit) -> Result<()> {
        let width = if self.speculates { self.partitions[key as usize].pace.width } else { 1 };
        let mut launched = 0;
        while launched < width {
            let partition = &mut self.partitions[key as usize];
            let start = partition.first + launched;
            let Some(time) = partition.row(start).map(|row| row.instant.time) else { break };
            let mut attempt = partition.leader.take().unwrap_or_else(|| {
                let mut attempt = self.spare.pop().unwrap_or_default();
                attempt.begin(key, start, time, &self.rules);
                attempt
            });
            attempt.leads = launched == 0;
            self.proceed(&mut attempt)?;
            if let (Status::Decided(instant), true) = (attempt.status, attempt.leads) {
                self.conclude(attempt, instant, emit)?;
                continue;
            }
            launched = if attempt.status == Status::Waiting && attempt.leads { width } else { launched + 1 };
            attempts.push(attempt);
        }
        Ok(())
    }

    /// Takes an attempt as far as it goes without a wave.
    #[inline]
    fn proceed(&mut self, attempt: &mut Attempt) -> Result<()> {
        let (ends_attempts, partition) = (self.ends_attempts(), &mut self.partitions[attempt.key as usize]);
        while !matches!(attempt.status, Status::Decided(_)) {
            let row = partition.row(attempt.next).copied();
            let time = row.map_or(self.horizon, |row| row.instant.time);
            if let Some(deadline) = attempt.deadline.filter(|deadline| *deadline <= time) {
                attempt.time_out(deadline);
                break;
            }
            let Some(row) = row else {
                let last = partition.last().filter(|_| ends_attempts);
                attempt.status = last.map_or(Status::Waiting, |row| Status::Decided(row.instant));
                break;
            };
            let is_costly = attempt.next - attempt.start >= partition.pace.patience
                || attempt.threads.len() > MOST_SPECULATIVE_THREADS;
            if is_costly && !attempt.leads {
                break;
            }
            let mut unknown = 0;
            for thread in &mut attempt.threads {
                thread.truths = self.foresight.truths(thread.state, row.holding);
                unknown |= self.foresight.on_demand(thread.state);
            }
            if unknown != 0 || !self.conditions.totals.is_empty() {
                attempt.status = Status::Asking;
                break;
            }
            attempt.step(&row, &mut self.rules, &mut partition.hindsight)?;
        }
        Ok(())
    }

    fn run_waves(&mut self, attempts: &mut Attempts) -> Result<()> {
        let all = attempts.iter().zip(0..);
        let mut asking: Vec<u32> = all.filter(|(it, _)| it.status == Status::Asking).map(|(_, index)| index).collect();
        while !asking.is_empty() {
            asking.iter().for_each(|index| self.ask(&attempts[*index as usize], *index));
            if let Err(error) = self.conditions.answer(attempts, &mut self.store, self.now) {
                if asking.iter().all(|index| attempts[*index as usize].leads) {
                    return Err(error);
                }
                self.speculates = false;
                asking.retain(|index| attempts[*index as usize].leads);
                continue;
            }
            let mut still_asking = 0;
            for position in 0..asking.len() {
                let attempt = &mut attempts[asking[position] as usize];
                self.take_row(attempt)?;
                self.proceed(attempt)?;
                asking[still_asking] = asking[position];
                still_asking += usize::from(attempt.status == Status::Asking);
            }
            asking.truncate(still_asking);
            self.conditions.totals.update(&mut self.store, self.now)?;
        }
        Ok(())
    }

    #[inline]
    fn ask(&mut self, attempt: &Attempt, index: u32) {
        let Some(row) = self.partitions[attempt.key as usize].row(attempt.next) else { return };
        for (thread, position) in attempt.threads.iter().zip(0..) {
            self.conditions.ask(self.foresight.on_demand(thread.state), (index, position), thread, row.id);
        }
    }

    /// Steps an attempt whose questions are answered.
    #[inline]
    fn take_row(&mut self, attempt: &mut Attempt) -> Result<()> {
        let (partition, totals) = (&mut self.partitions[attempt.key as usize], &mut self.conditions.totals);
        let row = *partition.row(attempt.next).ok_or_else(|| Error::internal("an attempt asks about a held row"))?;
        totals.retire(&attempt.threads);
        attempt.step(&row, &mut self.rules, &mut partition.hindsight)?;
        if !totals.is_empty() && attempt.status == Status::Ready {
            attempt.threads.iter_mut().for_each(|thread| totals.took(thread, row.id));
        }
        Ok(())
    }

    /// Concludes a partition's attempts in order, up to the first that is open. The round began at `first`.
    fn settle(&mut self, key: u32, first: usize, team: impl Iterator<Item = Box<Attempt>>, emit: Emit) -> Result<()> {
        let (mut longest, mut was_spared) = (0, false);
        for attempt in team {
            let partition = &mut self.partitions[key as usize];
            match attempt.status {
                _ if partition.leader.is_some() || attempt.start < partition.first => self.discard(attempt),
                Status::Decided(instant) => {
                    was_spared |= attempt.was_spared;
                    let (taken, moved) = (attempt.next - attempt.start, self.conclude(attempt, instant, emit)?);
                    longest = longest.max(if moved == 1 { taken } else { taken / moved });
                }
                _ => partition.leader = Some(attempt),
            }
        }
        let partition = &mut self.partitions[key as usize];
        // Where hindsight works, one long attempt spares those after it.
        partition.pace.adjust(partition.first - first, if was_spared { 0 } else { longest });
        match partition.leader.as_deref() {
            Some(Attempt { status: Status::Waiting, deadline, .. }) => {
                deadline.iter().for_each(|deadline| self.expiry.keep_until(key, *deadline));
            }
            _ if partition.last().is_some() => {
                self.due.push(key);
                return Ok(());
            }
            _ if self.numbers_matches => self.expiry.forget(key),
            _ => {
                self.expiry.forget(key);
                self.keys.release(key);
                partition.reset();
            }
        }
        partition.rest();
        Ok(())
    }

    /// Ends a partition's earliest attempt. Gives the number of rows to the start of the next.
    #[inline]
    fn conclude(&mut self, mut attempt: Box<Attempt>, decided: Instant, emit: Emit) -> Result<usize> {
        let partition = &mut self.partitions[attempt.key as usize];
        partition.settled = partition.settled.max(decided);
        partition.hindsight.note_dead_ends(&mut attempt.trail);
        let mut resume = attempt.start + 1;
        if let Some(end) = attempt.end() {
            resume = after_match(&self.skip, &attempt, end)?;
            partition.matches += 1;
            self.measures.add(&attempt, partition);
            self.measures.make_room(&mut self.store, self.now, emit)?;
        }
        partition.count_rereading(attempt.read_up_to().saturating_sub(resume)).map_err(|it| it.at(&self.rules.span))?;
        partition.skip_to(resume, &mut self.released);
        let moved = resume - attempt.start;
        self.discard(attempt);
        Ok(moved)
    }

    #[inline]
    fn discard(&mut self, attempt: Box<Attempt>) {
        self.conditions.totals.retire(&attempt.threads);
        if self.spare.len() < 2 * ROUND_ATTEMPTS && !attempt.is_bulky() {
            self.spare.push(attempt);
        }
    }

    pub fn size(&self) -> usize {
        let partitions = size_of_val(&self.partitions[..]) + self.rows_held * size_of::<Row>();
        partitions + self.keys.size() + self.store.size() + self.conditions.totals.size()
    }
}

/// Where the next attempt starts.
fn after_match(skip: &Skip<(Variable, Span)>, attempt: &Attempt, end: usize) -> Result<usize> {
    let rows_of = |wanted: Variable| attempt.runs().filter(move |(variable, _)| *variable == wanted).map(|run| run.1);
    let (target, span) = match skip {
        Skip::PastLastRow => return Ok(end),
        Skip::ToNextRow => return Ok(attempt.start + 1),
        Skip::ToFirst((variable, span)) => (rows_of(*variable).last().map(|rows| rows.start), span),
        Skip::ToLast((variable, span)) => (rows_of(*variable).next().map(|rows| rows.end - 1), span),
    };
    let problem = match target {
        Some(target) if target > attempt.start => return Ok(target),
        Some(_) => "it is the first row of a match, which would be found again",
        None => "a match has no such row",
    };
    let error = Error::invalid(format!("cannot skip to `{}`: {problem}", span.text())).at(span);
    Err(error.hint("skip to a variable that always has a row after the first, or use SKIP TO NEXT ROW"))
}
