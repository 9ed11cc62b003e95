//! How many subtasks a stage has, and how rows get from those of one stage to those of the next. The runtime and
//! EXPLAIN both go by this.

use super::{Head, JobGraph, Stage};

/// How an edge of the job graph chooses the subtask that takes a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Partitioner {
    /// Each subtask feeds the one with its own number.
    Forward,
    /// Rows go by the hash of this many leading columns.
    Hash(usize),
    /// The subtasks take whole chunks in turn.
    Rebalance,
    /// Every subtask takes every row.
    Broadcast,
    /// All subtasks feed a single one.
    Global,
}

impl Stage {
    pub fn is_source(&self) -> bool {
        matches!(self.head, Head::Scan(_) | Head::SharedScan(_) | Head::Values(..))
    }

    /// Whether it has a subtask for each worker.
    pub fn is_parallel(&self) -> bool {
        self.is_source() || self.partition_keys.is_some() || matches!(self.head, Head::Relay { is_parallel: true })
    }

    pub fn subtasks(&self, workers: usize) -> usize {
        if self.is_parallel() { workers } else { 1 }
    }
}

impl JobGraph {
    /// That of the edge from a stage to its consumer.
    pub fn partitioner(&self, stage: &Stage) -> Partitioner {
        match stage.consumer.map(|consumer| &self.stages[consumer]) {
            Some(Stage { broadcast_port: Some(port), .. }) if *port == stage.port => Partitioner::Broadcast,
            Some(Stage { broadcast_port: Some(_), .. }) => Partitioner::Forward,
            Some(Stage { partition_keys: Some(keys), .. }) => Partitioner::Hash(*keys),
            Some(Stage { head: Head::Relay { .. }, .. }) if stage.is_source() => Partitioner::Rebalance,
            Some(consumer) if stage.is_parallel() && !consumer.is_parallel() => Partitioner::Global,
            _ => Partitioner::Forward,
        }
    }
}
