//! What may run next. This is a plain state machine: the workers call it under one lock and do the work outside.
//!
//! The oldest chunk goes first, and only so many chunks are in flight. That is the backpressure. A subtask's state
//! and a chunk's rows are in one core's cache, so a worker takes another's task only when it has nothing else to do.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::dealer::{Deal, Dealer, Dealt};
use super::late_log::LateLog;
use super::source_work::SourceWork;
use super::{Metrics, SubtaskMetrics};
use crate::connector::Sink;
use crate::data::{Arrival, ChangeBatch, time};
use crate::error::Error;
use crate::operator::{END_OF_INPUT, NO_WATERMARK, Operator, StepContext};

/// How often a job with processing-time windows looks at the clock while no row arrives.
const TICK: Duration = Duration::from_millis(20);
/// In a [`Rank`], the work on a chunk before it reaches any subtask.
pub const SOURCE: usize = usize::MAX;

/// A chunk's number, and a subtask's or [`SOURCE`]. Subtasks are numbered from the sink up, so the lesser rank is
/// always the nearer to leaving the job.
pub type Rank = (u64, usize);

const LAST: Rank = (u64::MAX, 0);

/// A watermark for a subtask's first input, and one for any others.
pub type Watermarks = [i64; 2];

/// The watermarks that a producer gives at its port.
pub fn at_port(port: usize, watermark: i64) -> Watermarks {
    if port == 0 { [watermark, END_OF_INPUT] } else { [END_OF_INPUT, watermark] }
}

fn lowest(all: impl Iterator<Item = Watermarks>) -> Watermarks {
    all.fold([END_OF_INPUT; 2], |a, b| [a[0].min(b[0]), a[1].min(b[1])])
}

pub struct Part {
    pub port: usize,
    pub batch: ChangeBatch,
    pub encoded: Vec<u8>,
}

/// What one producer made of one chunk for one subtask.
#[derive(Default)]
struct Lane {
    parts: Vec<Part>,
    /// The producer's watermark, once it is done with the chunk.
    closed: Option<Watermarks>,
}

struct Slot {
    lanes: Vec<Lane>,
    /// Lanes are taken in order. This is the first that is not used up.
    current: usize,
}

pub enum Consumer {
    Operator(Box<dyn Operator>),
    /// One for each port.
    Sinks(Vec<Box<dyn Sink>>),
    /// An operator that has emitted all it will, and whose state is freed.
    Ended,
}

pub struct Subtask {
    pub stage: usize,
    /// Its position among the subtasks of its stage.
    pub index: usize,
    /// The worker that it prefers, if its stage has a subtask for each.
    pub worker: Option<usize>,
    /// Taken while a worker runs it.
    pub consumer: Option<Consumer>,
    /// The sources that feed it, each with its port. They share its first lane, since a chunk comes from only one.
    pub sources: Vec<(usize, usize)>,
    pub lanes: usize,
    /// Its lane in the subtasks that it feeds.
    pub lane: usize,
    inbox: VecDeque<Slot>,
    next_chunk: u64,
    /// That of its output, after the last chunk.
    pub watermark: i64,
    /// Since when it has had nothing to do, because no more chunks may be in flight.
    held_since: Option<Instant>,
    pub next_window_close: Option<i64>,
}

impl Subtask {
    pub fn new(stage: usize, index: usize, consumer: Consumer) -> Subtask {
        let (sources, inbox) = Default::default();
        Subtask {
            stage,
            index,
            worker: None,
            consumer: Some(consumer),
            sources,
            lanes: 1,
            lane: 0,
            inbox,
            next_chunk: 0,
            watermark: NO_WATERMARK,
            held_since: None,
            next_window_close: None,
        }
    }
}

enum Phase {
    Busy,
    /// A chunk with no work only moves time on.
    Decoded(Option<Box<SourceWork>>),
    /// With what is known of how its first row arrives.
    Settled(Box<SourceWork>, Arrival),
}

struct Flight {
    /// The one that decodes it.
    worker: usize,
    now: i64,
    phase: Phase,
    /// The watermark of each subtask's sources after this chunk.
    watermarks: Vec<Watermarks>,
    /// Each watermark that its rows led to, if the job needs them.
    marks: Arc<[i64]>,
}

pub struct Task {
    pub rank: Rank,
    /// The chunk's processing time.
    pub now: i64,
    pub work: Work,
}

pub enum Work {
    Decode(Dealt),
    Settle(Box<SourceWork>),
    Steps(Box<SourceWork>, Arrival),
    /// With the watermark if these are the chunk's last parts.
    Consume(Consumer, Vec<Part>, Option<Watermarks>),
}

impl Work {
    /// The source that it is done for, unless it is a subtask's.
    pub fn source(&self) -> Option<usize> {
        match self {
            Work::Decode(dealt) => Some(dealt.ticket.source),
            Work::Settle(work) | Work::Steps(work, _) => Some(work.ticket.source),
            Work::Consume(..) => None,
        }
    }
}

pub struct Scheduler {
    pub dealer: Dealer,
    pub subtasks: Vec<Subtask>,
    pub metrics: Metrics,
    pub late: LateLog,
    flights: VecDeque<Flight>,
    most_flights: usize,
    oldest: u64,
    next_to_settle: u64,
    ready: BTreeSet<Rank>,
    /// When the next chunk is due even if no row arrives.
    next_tick: Option<Instant>,
    dealing: bool,
    now: i64,
    /// The failure in the earliest chunk. Chunks before it still run, so which error is reported is no race.
    pub failure: Option<(u64, Error)>,
    /// Whether the sink has heard the end of its input.
    pub complete: bool,
}

impl Scheduler {
    pub fn new(dealer: Dealer, subtasks: Vec<Subtask>, late: LateLog, most_flights: usize, ticks: bool) -> Scheduler {
        let (metrics, flights, ready) = Default::default();
        let next_tick = ticks.then(Instant::now);
        Scheduler {
            dealer,
            subtasks,
            metrics,
            late,
            flights,
            most_flights,
            oldest: 0,
            next_to_settle: 0,
            ready,
            next_tick,
            dealing: true,
            now: 0,
            failure: None,
            complete: false,
        }
    }

    pub fn is_over(&self) -> bool {
        let failed = self.failure.as_ref().is_some_and(|(chunk, _)| *chunk <= self.oldest);
        self.complete || failed || (!self.dealing && self.flights.is_empty())
    }

    /// Whether the sources must wait for a chunk to leave the job.
    pub fn is_full(&self) -> bool {
        self.dealing && self.flights.len() >= self.most_flights
    }

    pub fn figures(&mut self, subtask: usize) -> &mut SubtaskMetrics {
        let Subtask { stage, index, .. } = self.subtasks[subtask];
        &mut self.metrics.vertices[stage][index]
    }

    /// Starts no more chunks.
    pub fn stop_dealing(&mut self) {
        self.dealing = false;
        self.dealer.close();
    }

    pub fn fail(&mut self, chunk: u64, error: Error) {
        self.stop_dealing();
        if self.failure.as_ref().is_none_or(|(earliest, _)| chunk < *earliest) {
            self.failure = Some((chunk, error));
        }
    }

    pub fn add_losses(&mut self, context: StepContext) {
        self.metrics.rows_with_nulls += context.rows_with_nulls;
        if context.late.rows > 0 {
            self.late.add(context.late);
        }
    }

    pub fn marks(&mut self, chunk: u64) -> &mut Arc<[i64]> {
        &mut self.flight(chunk).marks
    }

    fn flight(&mut self, chunk: u64) -> &mut Flight {
        &mut self.flights[(chunk - self.oldest) as usize]
    }

    fn preferred_worker(&self, (chunk, subtask): Rank) -> Option<usize> {
        let flight = &self.flights[(chunk - self.oldest) as usize];
        match subtask {
            // Later chunks wait for this one to settle, so anyone does that.
            SOURCE => matches!(flight.phase, Phase::Settled(..)).then_some(flight.worker),
            _ => self.subtasks[subtask].worker,
        }
    }

    /// The most urgent task that is ready and ranks before `before`. With `worker`, it is none that prefers another.
    pub fn take_ready(&mut self, before: Rank, worker: Option<usize>) -> Option<Task> {
        let before = self.failure.as_ref().map_or(before, |(chunk, _)| before.min((*chunk, 0)));
        let suits =
            |rank: &&Rank| worker.is_none() || self.preferred_worker(**rank).is_none_or(|it| Some(it) == worker);
        let rank @ (chunk, subtask) = *self.ready.range(..before).find(suits)?;
        self.ready.remove(&rank);
        let now = self.flight(chunk).now;
        if subtask != SOURCE {
            return Some(Task { rank, now, work: self.take_input(subtask)? });
        }
        match std::mem::replace(&mut self.flight(chunk).phase, Phase::Busy) {
            Phase::Decoded(Some(work)) => Some(Task { rank, now, work: Work::Settle(work) }),
            Phase::Settled(work, incoming) => Some(Task { rank, now, work: Work::Steps(work, incoming) }),
            Phase::Decoded(None) | Phase::Busy => {
                self.settled(chunk, None);
                self.close_sources(chunk);
                self.take_ready(before, worker)
            }
        }
    }

    fn take_input(&mut self, subtask: usize) -> Option<Work> {
        let subtask = &mut self.subtasks[subtask];
        let (slot, mut parts) = (subtask.inbox.front_mut()?, Vec::new());
        while let Some(lane) = slot.lanes.get_mut(slot.current) {
            parts.append(&mut lane.parts);
            if lane.closed.is_none() {
                return Some(Work::Consume(subtask.consumer.take()?, parts, None));
            }
            slot.current += 1;
        }
        let watermarks = lowest(slot.lanes.iter().filter_map(|lane| lane.closed));
        Some(Work::Consume(subtask.consumer.take()?, parts, Some(watermarks)))
    }

    /// A task of the worker's own, or else a new chunk, or else any task, or else how long to wait at most.
    pub fn next_task(&mut self, waker: &Waker, worker: usize) -> Result<Task, Option<Instant>> {
        if let Some(task) = self.take_ready(LAST, Some(worker)) {
            return Ok(task);
        }
        if !self.dealing || self.is_full() {
            return self.take_ready(LAST, None).ok_or(None);
        }
        let chunk = self.oldest + self.flights.len() as u64;
        match self.dealer.deal(waker) {
            Deal::Chunk(dealt) => {
                return Ok(Task { rank: (chunk, SOURCE), now: self.launch(worker), work: Work::Decode(dealt) });
            }
            Deal::Wait(until) if self.next_tick.is_none_or(|tick| tick > Instant::now()) => {
                return self.take_ready(LAST, None).ok_or(until.into_iter().chain(self.next_tick).min());
            }
            Deal::Wait(_) | Deal::Idled => {}
            // One more chunk carries the end, in case there was no other.
            Deal::Exhausted => self.dealing = false,
        }
        self.launch(worker);
        self.decoded(chunk, None);
        self.next_task(waker, worker)
    }

    /// Puts a new chunk in flight, and gives its processing time.
    fn launch(&mut self, worker: usize) -> i64 {
        self.now = self.now.max(time::now_millis());
        self.next_tick = self.next_tick.map(|_| Instant::now() + TICK);
        self.flights.push_back(Flight {
            worker,
            now: self.now,
            phase: Phase::Busy,
            watermarks: Vec::new(),
            marks: Arc::default(),
        });
        for subtask in &mut self.subtasks {
            subtask.inbox.push_back(Slot { lanes: (0..subtask.lanes).map(|_| Lane::default()).collect(), current: 0 });
        }
        self.now
    }

    pub fn decoded(&mut self, chunk: u64, work: Option<Box<SourceWork>>) {
        self.flight(chunk).phase = Phase::Decoded(work);
        self.ready.extend((chunk == self.next_to_settle).then_some((chunk, SOURCE)));
    }

    /// `work` comes with the number of its rows, and the first and the highest watermark among them.
    pub fn settled(&mut self, chunk: u64, work: Option<(Box<SourceWork>, usize, [i64; 2])>) {
        if let Some((work, rows, marks)) = work {
            let mut first = Arrival::made(self.dealer.settle(work.ticket, marks), 0, 0);
            first.origin =
                self.dealer.watermarks.origin(work.ticket.split, work.file(), &self.late).unwrap_or(first.origin);
            first.number = self.metrics.rows_in;
            self.metrics.rows_in += rows as u64;
            self.flight(chunk).phase = Phase::Settled(work, first);
            self.ready.insert((chunk, SOURCE));
        }
        self.dealer.watermarks.carry_idle_splits();
        let of_sources = |subtask: &Subtask| {
            lowest(
                subtask.sources.iter().map(|(source, port)| at_port(*port, self.dealer.watermarks.of_source(*source))),
            )
        };
        self.flight(chunk).watermarks = self.subtasks.iter().map(of_sources).collect();
        self.next_to_settle = chunk + 1;
        if let Some(Flight { phase: Phase::Decoded(_), .. }) =
            self.flights.get((self.next_to_settle - self.oldest) as usize)
        {
            self.ready.insert((self.next_to_settle, SOURCE));
        }
    }

    /// Tells every subtask that the sources have nothing more for it in this chunk.
    pub fn close_sources(&mut self, chunk: u64) {
        let watermarks = std::mem::take(&mut self.flight(chunk).watermarks);
        watermarks.into_iter().enumerate().for_each(|(subtask, watermark)| self.close((chunk, subtask), 0, watermark));
    }

    fn lane(&mut self, (chunk, subtask): Rank, lane: usize) -> &mut Lane {
        let subtask = &mut self.subtasks[subtask];
        &mut subtask.inbox[(chunk - subtask.next_chunk) as usize].lanes[lane]
    }

    pub fn push(&mut self, to: Rank, lane: usize, part: Part) {
        self.lane(to, lane).parts.push(part);
        self.wake(to.1);
    }

    /// How many parts are waiting in a lane that is still open.
    pub fn backlog(&mut self, to: Rank, lane: usize) -> usize {
        self.lane(to, lane).parts.len()
    }

    pub fn close(&mut self, to: Rank, lane: usize, watermarks: Watermarks) {
        self.lane(to, lane).closed = Some(watermarks);
        self.wake(to.1);
    }

    /// Marks a subtask ready if it is idle and has something to take.
    fn wake(&mut self, number: usize) {
        let subtask = &self.subtasks[number];
        let lane = subtask.inbox.front().and_then(|slot| slot.lanes.get(slot.current));
        if subtask.consumer.is_some() && lane.is_some_and(|lane| lane.closed.is_some() || !lane.parts.is_empty()) {
            self.ready.insert((subtask.next_chunk, number));
        }
    }

    /// Takes back a subtask's consumer. `watermark` is given if it is done with its chunk.
    pub fn consumed(&mut self, number: usize, consumer: Consumer, watermark: Option<i64>) {
        let (is_full, is_sink) = (self.is_full(), matches!(consumer, Consumer::Sinks(_)));
        let subtask = &mut self.subtasks[number];
        subtask.consumer = Some(consumer);
        if let Some(watermark) = watermark {
            subtask.watermark = watermark;
            subtask.inbox.pop_front();
            subtask.next_chunk += 1;
            subtask.held_since = (is_full && !is_sink && subtask.inbox.is_empty()).then(Instant::now);
            self.figures(number).reach(watermark);
            if is_sink {
                self.release_held_subtasks();
                self.flights.pop_front();
                self.oldest += 1;
                self.complete = watermark == END_OF_INPUT;
            }
        }
        self.wake(number);
    }

    fn release_held_subtasks(&mut self) {
        for number in 0..self.subtasks.len() {
            if let Some(since) = self.subtasks[number].held_since.take() {
                self.figures(number).backpressured += since.elapsed();
            }
        }
    }
}
