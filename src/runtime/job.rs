//! Builds a running job from its graph, and is the handle to it.

use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::dealer::{Dealer, LAG, Source};
use super::late_log::{LateLog, Origin};
use super::route::{Route, connect};
use super::scheduler::{Consumer, Scheduler, Subtask};
use super::watermarks::Timeline;
use super::worker::{Shared, State};
use super::{Metrics, SubtaskMetrics};
use crate::catalog::Settings;
use crate::connector::{self, Reading, Sink, Split};
use crate::data::{ChangeBatch, ColumnBuilder, TypeKind, time};
use crate::error::{Error, Result};
use crate::expr::Expr;
use crate::operator;
use crate::plan::graph::{Head, InputSize, JobGraph};
use crate::plan::{JobLayout, Workers};

/// Expressions and steps recurse. The memory is only reserved until it is used.
const WORKER_STACK_BYTES: usize = 64 << 20;
/// How long a job that is asked to stop may take over the rows that it has already read.
const GRACE: Duration = Duration::from_millis(100);
/// Input of no more chunks than this is not worth a second thread.
const FEW_CHUNKS: u64 = 2;

/// How a job that did not fail came to an end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Its input ended, and its output is complete.
    Finished,
    /// It was asked to stop.
    Stopped,
}

/// A job whose sources are open, and that has not started.
pub struct JobSpec {
    graph: JobGraph,
    sources: Vec<Source>,
    source_stages: Vec<Vec<usize>>,
    workers: Workers,
}

fn values(rows: &[Vec<Expr>], kinds: &[TypeKind]) -> Result<Box<dyn Split>> {
    let now = time::now_millis();
    let columns = kinds.iter().enumerate().map(|(index, kind)| {
        let mut column = ColumnBuilder::new(kind, rows.len());
        for cell in rows.iter().map(|row| &row[index]) {
            column.push(&cell.constant().map_or_else(|| cell.value(now), |value| Ok(value.clone()))?);
        }
        Ok(column.finish())
    });
    Ok(connector::single_batch(ChangeBatch::inserts(columns.collect::<Result<_>>()?, rows.len())))
}

/// In bytes, or `u64::MAX` if that is not known.
fn size(source: &Source) -> u64 {
    source.splits.iter().map(|split| split.size()).sum::<Option<u64>>().unwrap_or(u64::MAX)
}

/// The job's sources, and the stages that each feeds.
fn open_sources(graph: &JobGraph, settings: &Settings) -> Result<(Vec<Source>, Vec<Vec<usize>>)> {
    let (mut sources, mut source_stages) = (Vec::new(), Vec::<Vec<usize>>::new());
    for (index, stage) in graph.stages.iter().enumerate() {
        sources.push(match &stage.head {
            Head::Scan(scan) => {
                let reading = Reading { table: &scan.table, columns: &scan.columns, settings };
                let timeline = scan.event_time.as_ref().map(|event| Timeline {
                    origin: Origin {
                        table: scan.table.name.text.clone(),
                        file: None,
                        zone: settings.zone().of(&event.time.ty.kind),
                    },
                    delay: event.delay.unwrap_or(0),
                    idle_timeout: reading.idle_timeout(),
                    circle: graph.reach_of_watermark(index),
                });
                Source { splits: (connector::source_of(&scan.table)?.open)(&reading)?, timeline, goes_first: false }
            }
            Head::Values(rows, kinds) => {
                Source { splits: vec![values(rows, kinds)?], timeline: None, goes_first: false }
            }
            Head::SharedScan(first) => {
                source_stages.iter_mut().filter(|stages| stages[0] == *first).for_each(|stages| stages.push(index));
                continue;
            }
            _ => continue,
        });
        source_stages.push(vec![index]);
    }
    // Once a join's small side has ended, the rows of its large side need not be kept.
    let largest = sources.iter().map(size).max().unwrap_or(0);
    for (source, stages) in sources.iter_mut().zip(&source_stages) {
        source.goes_first = size(source) < largest / 2 && stages.iter().all(|stage| graph.is_held_by_a_join(*stage))
            || stages.iter().all(|stage| graph.is_awaited(*stage));
    }
    Ok((sources, source_stages))
}

/// Whether it may have to wait for input.
fn reads_a_stream(graph: &JobGraph) -> bool {
    let is_stream =
        |head: &Head| matches!(head, Head::Scan(scan) if scan.traits.live || connector::reads_a_pipe(&scan.table));
    graph.stages.iter().any(|stage| is_stream(&stage.head))
}

fn bytes_total(sources: &[Source]) -> Option<u64> {
    sources.iter().flat_map(|source| &source.splits).map(|split| split.size()).sum()
}

/// Without `sources`, the input is taken to be large.
fn workers(graph: &JobGraph, sources: Option<&[Source]>, settings: &Settings) -> Workers {
    let is_small = sources.is_some_and(|sources| {
        bytes_total(sources).is_some_and(|bytes| bytes <= FEW_CHUNKS * settings.chunk_bytes())
            && sources.iter().map(|source| source.splits.len()).sum::<usize>() <= LAG
    });
    let one_because = match settings.parallelism() {
        1 => None,
        _ if graph.is_sequential() => Some("a function must see the rows in order"),
        _ => is_small.then_some("the input is small"),
    };
    Workers { count: if one_because.is_some() { 1 } else { settings.parallelism() }, one_because }
}

/// Suits a job to the size of its input.
fn fit(graph: &mut JobGraph, sources: &[Source], source_stages: &[Vec<usize>], settings: &Settings) -> Workers {
    let (workers, mut sizes) =
        (workers(graph, Some(sources), settings), vec![InputSize::default(); graph.stages.len()]);
    for (source, stages) in sources.iter().zip(source_stages) {
        stages
            .iter()
            .for_each(|stage| sizes[*stage] = InputSize { bytes: size(source), goes_first: source.goes_first });
    }
    // EXPLAIN opens no stream, and must show the job as it would run.
    if !reads_a_stream(graph) {
        graph.broadcast_small_sides(&sizes, workers.count);
    }
    workers
}

impl JobSpec {
    /// Lists the files that the job will read. So a table can be read and written in one statement.
    pub fn open(mut graph: JobGraph, settings: &Settings) -> Result<JobSpec> {
        let (sources, source_stages) = open_sources(&graph, settings)?;
        Ok(JobSpec { workers: fit(&mut graph, &sources, &source_stages, settings), graph, sources, source_stages })
    }

    /// The layout that a job would get now. No row is taken from a pipe, and a file need not exist yet.
    pub fn foresee_layout(mut graph: JobGraph, sinks: &[String], settings: &Settings) -> JobLayout {
        let workers = match (!reads_a_stream(&graph)).then(|| open_sources(&graph, settings).ok()).flatten() {
            Some((sources, source_stages)) => fit(&mut graph, &sources, &source_stages, settings),
            None => workers(&graph, None, settings),
        };
        JobLayout::of(&graph, workers, sinks)
    }

    /// `sinks` names what each of the job's plans is written to.
    pub fn layout(&self, sinks: &[String]) -> JobLayout {
        JobLayout::of(&self.graph, self.workers, sinks)
    }

    /// The subtasks, the sink first, and the range of them that each stage has. A source has none to schedule.
    fn subtasks(&self, sinks: Vec<Box<dyn Sink>>) -> Result<(Vec<Subtask>, Vec<Range<usize>>)> {
        let stages = &self.graph.stages;
        let (mut subtasks, mut ranges) =
            (vec![Subtask::new(stages.len() - 1, 0, Consumer::Sinks(sinks))], vec![0..1; stages.len()]);
        for (position, stage) in stages.iter().enumerate().rev().skip(1) {
            let first = subtasks.len();
            for index in 0..stage.subtasks(self.workers.count) {
                let operator = operator::create(&stage.head)?;
                subtasks.extend(operator.map(|operator| Subtask::new(position, index, Consumer::Operator(operator))));
            }
            if stage.is_parallel() {
                subtasks[first..].iter_mut().for_each(|subtask| subtask.worker = Some(subtask.index));
            }
            ranges[position] = first..subtasks.len();
        }
        Ok((subtasks, ranges))
    }

    /// There is a sink for each of the job's plans.
    pub fn start(self, sinks: Vec<Box<dyn Sink>>, late: LateLog) -> Result<Job> {
        let encoders: Vec<_> = sinks.iter().map(|sink| sink.encoder()).collect();
        let (mut subtasks, ranges) = self.subtasks(sinks)?;
        let JobSpec { graph, sources, source_stages, workers: Workers { count: workers, .. } } = self;
        let vertices = graph.stages.iter().map(|stage| vec![SubtaskMetrics::default(); stage.subtasks(workers)]);
        let metrics =
            Metrics { bytes_total: bytes_total(&sources), vertices: vertices.collect(), ..Metrics::default() };
        let (ticks, is_live) = (graph.follows_the_clock(), reads_a_stream(&graph));
        let routes = Route::of_stages(graph, &ranges, &encoders, is_live);
        connect(&mut subtasks, &routes, &ranges, &source_stages);
        let mut scheduler = Scheduler::new(Dealer::new(sources), subtasks, late, LAG.min(3 * workers + 2), ticks);
        scheduler.metrics = metrics;
        let state =
            Mutex::new(State { scheduler, active: Vec::new(), sleepers: 0, workers, deadline: None, ending: None });
        let (changed, ended) = (Condvar::new(), Condvar::new());
        let shared = Arc::new(Shared { routes, source_stages, started: Instant::now(), state, changed, ended });
        for number in 0..workers {
            let (thread, worker) =
                (std::thread::Builder::new().name("weir-worker".into()).stack_size(WORKER_STACK_BYTES), shared.clone());
            if let Err(error) = thread.spawn(move || worker.work(number)) {
                let mut state = shared.lock();
                state.scheduler.fail(0, Error::io("start a worker", &error).hint("SET 'parallelism.default' to fewer"));
                shared.notify(&state);
                shared.retire(state);
            }
        }
        Ok(Job { shared })
    }
}

/// A running query or INSERT. Dropping the handle stops it.
pub struct Job {
    shared: Arc<Shared>,
}

impl Job {
    /// Asks the job to stop, and does not wait for that.
    pub fn stop(&self) {
        let mut state = self.shared.lock();
        state.scheduler.stop_dealing();
        state.deadline.get_or_insert(Instant::now() + GRACE);
        self.shared.notify(&state);
    }

    /// How the job ended, or `None` if it is still running after `timeout`.
    pub fn wait_for(&self, timeout: Duration) -> Option<Result<Ending>> {
        let waited = self.shared.ended.wait_timeout_while(self.shared.lock(), timeout, |state| state.ending.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.ending.clone()
    }

    /// How the job ended.
    pub fn wait(&self) -> Result<Ending> {
        loop {
            if let Some(ending) = self.wait_for(Duration::from_secs(3600)) {
                return ending;
            }
        }
    }

    /// The job's progress now.
    pub fn metrics(&self) -> Metrics {
        let state = self.shared.lock();
        let Scheduler { metrics, dealer, subtasks, late, .. } = &state.scheduler;
        Metrics {
            elapsed: if state.workers > 0 { self.shared.started.elapsed() } else { metrics.elapsed },
            watermark: dealer.watermarks.lowest(),
            quiet_split: dealer.watermarks.quiet_split(),
            late: late.totals(),
            next_window_close: subtasks.iter().filter_map(|subtask| subtask.next_window_close).min(),
            state_bytes: metrics.vertices.iter().flatten().map(|subtask| subtask.state_bytes).sum(),
            ..metrics.clone()
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.stop();
    }
}
