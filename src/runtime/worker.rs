//! The loop that each worker thread runs, and the work of each kind of task.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use super::job::Ending;
use super::route::Route;
use super::scheduler::{Consumer, Part, Rank, SOURCE, Scheduler, Subtask, Task, Watermarks, Work, at_port};
use super::source_work::SourceWork;
use super::stopwatch::{Lap, Stopwatch};
use crate::data::{Arrival, ChangeBatch};
use crate::error::{Error, Result};
use crate::operator::{END_OF_INPUT, StepContext, run_steps};
use crate::plan::EventTime;

/// How many batches a producer may be ahead of its consumer within one chunk.
const MOST_BACKLOG: usize = 4;

/// The subtask that a task's output comes from.
#[derive(Clone, Copy)]
struct Sender<'a> {
    rank: Rank,
    stage: usize,
    /// Its position in its stage. In a source that is the worker's number.
    index: usize,
    lane: usize,
    watch: &'a Stopwatch,
}

pub struct State {
    pub scheduler: Scheduler,
    /// The tasks that are being worked on, and not waiting.
    pub active: Vec<Rank>,
    pub sleepers: usize,
    pub workers: usize,
    /// When a job that was asked to stop gives up on the chunks in flight.
    pub deadline: Option<Instant>,
    pub ending: Option<Result<Ending>>,
}

pub struct Shared {
    /// By stage.
    pub routes: Vec<Route>,
    /// The stages that each source feeds. The first has its event time.
    pub source_stages: Vec<Vec<usize>>,
    pub started: Instant,
    pub state: Mutex<State>,
    pub changed: Condvar,
    pub ended: Condvar,
}

/// Weak, since a source's own thread may outlive the job.
struct JobWaker(Weak<Shared>);

impl Wake for JobWaker {
    fn wake(self: Arc<Self>) {
        if let Some(shared) = self.0.upgrade() {
            shared.notify(&shared.lock());
        }
    }
}

type Guard<'a> = MutexGuard<'a, State>;

impl State {
    fn is_over(&self) -> bool {
        self.scheduler.is_over() || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn set_active(&mut self, rank: Rank, active: bool) {
        self.active.retain(|other| *other != rank);
        self.active.extend(active.then_some(rank));
    }
}

impl Shared {
    pub fn lock(&self) -> Guard<'_> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn notify(&self, state: &State) {
        if state.sleepers > 0 {
            self.changed.notify_all();
        }
    }

    fn sleep<'a>(&self, mut state: Guard<'a>, until: Option<Instant>) -> Guard<'a> {
        state.sleepers += 1;
        let mut state = match until.into_iter().chain(state.deadline).min() {
            Some(until) => {
                let timeout = until.saturating_duration_since(Instant::now());
                self.changed.wait_timeout(state, timeout).unwrap_or_else(PoisonError::into_inner).0
            }
            None => self.changed.wait(state).unwrap_or_else(PoisonError::into_inner),
        };
        state.sleepers -= 1;
        state
    }

    /// Sleeps while later stages are behind.
    fn sleep_held<'a>(&self, state: Guard<'a>, worker: usize) -> Guard<'a> {
        let (began, mut state) = (Instant::now(), self.sleep(state, None));
        self.hold_sources(&mut state.scheduler, worker, began.elapsed());
        state
    }

    /// Notes a time in which later stages kept a worker from reading.
    fn hold_sources(&self, scheduler: &mut Scheduler, worker: usize, time: Duration) {
        for (source, stages) in self.source_stages.iter().enumerate() {
            if scheduler.dealer.watermarks.of_source(source) != END_OF_INPUT {
                stages.iter().for_each(|stage| scheduler.metrics.vertices[*stage][worker].backpressured += time);
            }
        }
    }

    pub fn work(self: &Arc<Self>, worker: usize) {
        let waker = Waker::from(Arc::new(JobWaker(Arc::downgrade(self))));
        let mut state = self.lock();
        while !state.is_over() {
            state = match state.scheduler.next_task(&waker, worker) {
                Ok(task) => self.run(state, task, worker),
                Err(_) if state.is_over() => state,
                Err(_) if state.scheduler.is_full() => self.sleep_held(state, worker),
                Err(until) => self.sleep(state, until),
            };
        }
        self.notify(&state);
        self.retire(state);
    }

    /// The last worker to leave ends the job.
    pub fn retire(&self, mut state: Guard) {
        state.workers -= 1;
        if state.workers > 0 {
            return;
        }
        let scheduler = &mut state.scheduler;
        scheduler.stop_dealing();
        scheduler.metrics.elapsed = self.started.elapsed();
        let sinks = scheduler.subtasks[0].consumer.take();
        let mut ending = match scheduler.failure.take() {
            _ if scheduler.complete => Ok(Ending::Finished),
            Some((_, error)) => Err(error),
            None => Ok(Ending::Stopped),
        };
        drop(state);
        if let Some(Consumer::Sinks(sinks)) = sinks {
            for mut sink in sinks {
                let finished = guarded(|| sink.finish(matches!(ending, Ok(Ending::Finished))));
                ending = ending.and_then(|ending| finished.map(|()| ending));
            }
        }
        self.lock().ending = Some(ending);
        self.ended.notify_all();
    }

    fn run<'a>(&'a self, mut state: Guard<'a>, Task { rank, now, work }: Task, worker: usize) -> Guard<'a> {
        state.set_active(rank, true);
        // There may be more to do than this one task.
        self.notify(&state);
        drop(state);
        let (watch, source) = (&Stopwatch::start(worker), work.source());
        let outcome = guarded(|| match work {
            Work::Decode(dealt) => {
                let event_time = self.event_time(dealt.ticket.source);
                let work = Box::new(SourceWork::decode(dealt, event_time, now));
                Ok(self.update(|scheduler| scheduler.decoded(rank.0, Some(work))))
            }
            Work::Settle(work) => self.settle(rank.0, work, now),
            Work::Steps(work, first) => self.run_source_steps(rank.0, work, first, now, watch),
            Work::Consume(consumer, parts, watermark) => self.consume(rank, consumer, parts, watermark, now, watch),
        });
        let mut state = outcome.unwrap_or_else(|error| {
            let mut state = self.lock();
            // Once the job is over, tasks are cut short with an error that means nothing.
            if !state.is_over() {
                state.scheduler.fail(rank.0, error);
            }
            state
        });
        let (Lap { busy, waited }, scheduler) = (watch.lap(), &mut state.scheduler);
        if let Some(source) = source {
            scheduler.metrics.vertices[self.source_stages[source][0]][worker].busy += busy;
        } else {
            let figures = scheduler.figures(rank.1);
            (figures.busy, figures.backpressured) = (figures.busy + busy, figures.backpressured + waited);
            self.hold_sources(scheduler, worker, busy);
        }
        state.set_active(rank, false);
        self.notify(&state);
        state
    }

    /// Keeps the lock, so that the worker that finishes one step of a chunk is the one that takes the next.
    fn update(&self, change: impl FnOnce(&mut Scheduler)) -> Guard<'_> {
        let mut state = self.lock();
        change(&mut state.scheduler);
        state
    }

    fn event_time(&self, source: usize) -> Option<&EventTime> {
        self.routes[self.source_stages[source][0]].event_time.as_ref()
    }

    fn settle(&self, chunk: u64, mut work: Box<SourceWork>, now: i64) -> Result<Guard<'_>> {
        let (settled, rows, marks) = work.settle(self.event_time(work.ticket.source), now)?;
        Ok(self.update(|scheduler| {
            scheduler.metrics.bytes_read += settled.bytes;
            scheduler.metrics.damage.add(settled.damage);
            scheduler.settled(chunk, Some((work, rows, marks)));
        }))
    }

    fn run_source_steps(
        &self,
        chunk: u64,
        work: Box<SourceWork>,
        first: Arrival,
        now: i64,
        watch: &Stopwatch,
    ) -> Result<Guard<'_>> {
        let (source, index) = (work.ticket.source, watch.worker);
        let needs_arrivals = self.source_stages[source].iter().any(|stage| self.routes[*stage].needs_arrivals);
        let rows = work.rows(self.event_time(work.ticket.source), first, needs_arrivals);
        let mut context = StepContext::new(now);
        for &stage in &self.source_stages[source] {
            let (route, sender) = (&self.routes[stage], Sender { rank: (chunk, SOURCE), stage, index, lane: 0, watch });
            let mut output_failed = false;
            let mut send = |batch| self.send(sender, batch).inspect_err(|_| output_failed = true);
            if let Err(error) = run_steps(&route.steps, rows.clone(), &mut context, &mut send) {
                let attempt = |rows| run_steps(&route.steps, rows, &mut StepContext::new(now), &mut |_| Ok(()));
                return Err(if output_failed { error } else { work.blame(error, &rows, attempt) });
            }
            let scheduler = &mut self.lock().scheduler;
            let figures = &mut scheduler.metrics.vertices[stage][index];
            (figures.rows_in, figures.busy) = (figures.rows_in + rows.rows as u64, figures.busy + watch.lap().busy);
            figures.reach(work.watermark_after(first.watermark));
        }
        let marks = if needs_arrivals { work.rising_marks(first.watermark) } else { Arc::default() };
        drop((work, rows));
        Ok(self.update(|scheduler| {
            scheduler.add_losses(context);
            *scheduler.marks(chunk) = marks;
            scheduler.close_sources(chunk);
        }))
    }

    fn consume(
        &self,
        rank: Rank,
        mut consumer: Consumer,
        parts: Vec<Part>,
        watermarks: Option<Watermarks>,
        now: i64,
        watch: &Stopwatch,
    ) -> Result<Guard<'_>> {
        let (sender, reached, marks) = {
            let scheduler = &mut self.lock().scheduler;
            let Subtask { stage, index, lane, watermark, .. } = scheduler.subtasks[rank.1];
            (Sender { rank, stage, index, lane, watch }, Cell::new(watermark), scheduler.marks(rank.0).clone())
        };
        let (route, mut context) = (&self.routes[sender.stage], StepContext::new(now));
        let mut emit = |mut batch: ChangeBatch| {
            if route.needs_arrivals && batch.arrivals.is_none() {
                batch.arrivals =
                    Some((0..batch.rows).map(|row| Arrival::made(reached.get(), reached.get(), row)).collect());
            }
            run_steps(&route.steps, batch, &mut context, &mut |batch| self.send(sender, batch))
        };
        let rows_in: u64 = parts.iter().map(|part| part.batch.rows as u64).sum();
        let (mut status, mut bytes_before_release) = ((0, None), 0);
        let mut watermark = watermarks.map(|[first, others]| first.min(others));
        let outcome = match &mut consumer {
            Consumer::Sinks(sinks) => {
                let written = parts.into_iter().try_for_each(|part| sinks[part.port].write(&part.batch, &part.encoded));
                written.and_then(|()| sinks.iter_mut().try_for_each(|sink| sink.flush()))
            }
            Consumer::Operator(operator) => {
                parts.into_iter().try_for_each(|part| match part.port {
                    0 => operator.process(part.batch, now, &mut emit),
                    _ => operator.process_right(part.batch, now, &mut emit),
                })?;
                if let Some((each, lowest)) = watermarks.zip(watermark) {
                    bytes_before_release = operator.state_bytes();
                    if lowest == END_OF_INPUT || route.flushes_after(rank.0) {
                        operator.flush(&mut emit)?;
                    }
                    // CURRENT_WATERMARK of what is released is the one before, so none may be passed over.
                    for mark in marks.iter().filter(|mark| route.needs_arrivals && **mark < lowest) {
                        if mark.saturating_sub(operator.delay()) > reached.get() {
                            operator.advance(*mark, now, &mut emit)?;
                            reached.set(mark.saturating_sub(operator.delay()));
                        }
                    }
                    operator.inputs_reached(each, &mut emit)?;
                    operator.advance(lowest, now, &mut emit)?;
                }
                context.late.add(operator.take_late());
                status = (operator.state_bytes(), operator.next_window_close());
                watermark = watermark.map(|watermark| {
                    if operator.is_done() || watermark == END_OF_INPUT {
                        END_OF_INPUT
                    } else {
                        watermark.saturating_sub(operator.delay())
                    }
                });
                Ok(())
            }
            Consumer::Ended => {
                watermark = watermark.map(|_| END_OF_INPUT);
                Ok(())
            }
        };
        if watermark == Some(END_OF_INPUT) && matches!(consumer, Consumer::Operator(_)) {
            consumer = Consumer::Ended;
        }
        let state = self.update(|scheduler| {
            scheduler.add_losses(context);
            scheduler.metrics.changes_out += if matches!(consumer, Consumer::Sinks(_)) { rows_in } else { 0 };
            let (state_bytes, next_window_close) = status;
            scheduler.subtasks[rank.1].next_window_close = next_window_close;
            let figures = scheduler.figures(rank.1);
            (figures.rows_in, figures.state_bytes) = (figures.rows_in + rows_in, state_bytes);
            figures.peak_state_bytes = figures.peak_state_bytes.max(bytes_before_release).max(state_bytes);
            if let Some(watermark) = watermark {
                for target in route.targets(sender.index) {
                    scheduler.close((rank.0, target), sender.lane, at_port(route.port, watermark));
                }
            }
            // A sink that failed is handed back too, to be told that it is over.
            scheduler.consumed(rank.1, consumer, watermark.filter(|_| outcome.is_ok()));
            outcome.map_err(|error| scheduler.fail(rank.0, error)).ok();
        });
        Ok(state)
    }

    fn send(&self, sender: Sender, batch: ChangeBatch) -> Result<()> {
        let Sender { rank: from, stage, index, lane, .. } = sender;
        let route = &self.routes[stage];
        for (target, batch) in route.share_out(batch, index, from.0)? {
            let mut encoded = Vec::new();
            if let Some(encoder) = route.encoder.as_ref().filter(|_| !batch.is_empty()) {
                encoder.encode(&batch, &mut encoded)?;
            }
            let mut state = self.lock();
            if !batch.is_empty() {
                state.scheduler.metrics.vertices[stage][index].rows_out += batch.rows as u64;
                state.scheduler.push((from.0, target), lane, Part { port: route.port, batch, encoded });
                self.notify(&state);
            }
            self.catch_up(state, sender, target)?;
        }
        Ok(())
    }

    /// Keeps an operator that fans out from running far ahead. The worker does more urgent tasks itself, or waits
    /// while others do. If nothing more urgent can run it goes on, so it never waits for itself.
    fn catch_up<'a>(&'a self, mut state: Guard<'a>, sender: Sender, target: usize) -> Result<()> {
        let Sender { rank: from, lane, watch, .. } = sender;
        state.set_active(from, false);
        loop {
            if state.is_over() || state.scheduler.failure.as_ref().is_some_and(|(chunk, _)| *chunk <= from.0) {
                return Err(Error::internal("the job has ended"));
            }
            if state.scheduler.backlog((from.0, target), lane) <= MOST_BACKLOG {
                break;
            }
            state = match state.scheduler.take_ready(from, None) {
                Some(task) => watch.waiting(|| self.run(state, task, watch.worker)),
                None if state.active.iter().any(|other| *other < from) => {
                    watch.waiting(|| self.sleep_held(state, watch.worker))
                }
                None => break,
            };
        }
        state.set_active(from, true);
        Ok(())
    }
}

/// A panic fails the job, and not the process.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
}
