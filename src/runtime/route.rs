//! The parts of a stage that never change, and the wiring between subtasks.

use std::ops::Range;
use std::sync::Arc;

use super::exchange::partition;
use super::scheduler::Subtask;
use crate::data::ChangeBatch;
use crate::error::Result;
use crate::format::Encoder;
use crate::plan::EventTime;
use crate::plan::graph::{Head, JobGraph, Partitioner, Step};

/// Over input that is all there, net changes are gathered for so many chunks.
const CHUNKS_PER_FLUSH: u64 = 64;

pub struct Route {
    pub event_time: Option<EventTime>,
    /// Whether it must give every row its arrival.
    pub needs_arrivals: bool,
    /// Whether its operator may hold net changes back for several chunks.
    is_patient: bool,
    pub steps: Vec<Step>,
    /// The subtasks of its consumer.
    consumers: Range<usize>,
    partitioner: Partitioner,
    pub port: usize,
    pub encoder: Option<Arc<dyn Encoder>>,
}

impl Route {
    /// `ranges` has the subtasks of each stage, and `encoders` the encoder of each sink.
    pub fn of_stages(
        graph: JobGraph,
        ranges: &[Range<usize>],
        encoders: &[Option<Arc<dyn Encoder>>],
        is_live: bool,
    ) -> Vec<Route> {
        let patient: Vec<bool> =
            (0..graph.stages.len()).map(|stage| !is_live && graph.may_hold_changes(stage)).collect();
        let (sink, needs_arrivals) = (graph.stages.len() - 1, graph.needs_arrivals());
        let partitioners: Vec<Partitioner> = graph.stages.iter().map(|stage| graph.partitioner(stage)).collect();
        let stages = graph.stages.into_iter().zip(needs_arrivals).zip(partitioners).zip(patient);
        let routes = stages.map(|(((stage, needs_arrivals), partitioner), is_patient)| Route {
            is_patient: is_patient && !needs_arrivals,
            // The head of the chain that it was cut from has done so.
            needs_arrivals: needs_arrivals && !matches!(stage.head, Head::Relay { .. }),
            event_time: if let Head::Scan(scan) = stage.head { scan.event_time } else { None },
            steps: stage.steps,
            consumers: stage.consumer.map_or(0..0, |consumer| ranges[consumer].clone()),
            partitioner,
            port: stage.port,
            encoder: (stage.consumer == Some(sink)).then(|| encoders[stage.port].clone()).flatten(),
        });
        routes.collect()
    }

    /// Whether held changes go out after this chunk. The first do so sooner, so that a table shows at once.
    pub fn flushes_after(&self, chunk: u64) -> bool {
        !self.is_patient || (chunk + 1).is_power_of_two() || (chunk + 1).is_multiple_of(CHUNKS_PER_FLUSH)
    }

    /// The subtasks that hear from the stage's subtask at this position.
    pub fn targets(&self, index: usize) -> Range<usize> {
        let Range { start, end } = self.consumers;
        if self.partitioner == Partitioner::Forward { start + index..end.min(start + index + 1) } else { start..end }
    }

    /// Shares out a batch that the subtask at this position has made of a chunk. Each part comes with its target.
    pub fn share_out(&self, batch: ChangeBatch, index: usize, chunk: u64) -> Result<Vec<(usize, ChangeBatch)>> {
        let targets = self.targets(index);
        Ok(match self.partitioner {
            Partitioner::Hash(keys) if targets.len() > 1 && !batch.is_empty() => {
                targets.clone().zip(partition(&batch, keys, targets.len())?).collect()
            }
            Partitioner::Broadcast => targets.map(|target| (target, batch.clone())).collect(),
            Partitioner::Rebalance => vec![(targets.start + (chunk % targets.len() as u64) as usize, batch)],
            _ => vec![(targets.start, batch)],
        })
    }
}

/// Tells each subtask its sources, and gives it a lane for each subtask that feeds it.
pub fn connect(subtasks: &mut [Subtask], routes: &[Route], ranges: &[Range<usize>], source_stages: &[Vec<usize>]) {
    for (source, fed) in source_stages.iter().enumerate() {
        for route in fed.iter().map(|stage| &routes[*stage]) {
            route.consumers.clone().for_each(|target| subtasks[target].sources.push((source, route.port)));
        }
    }
    for producer in ranges.iter().cloned().flatten() {
        for target in routes[subtasks[producer].stage].targets(subtasks[producer].index) {
            subtasks[producer].lane = subtasks[target].lanes;
            subtasks[target].lanes += 1;
        }
    }
}
