//! Finds what slows a job down, from its subtasks' figures.

use std::time::Duration;

use super::Metrics;
use crate::plan::{Division, JobLayout};

/// A subtask is skewed if it takes this many times the mean of the others in its vertex.
const SKEW_FACTOR: u64 = 3;
/// Fewer rows than this are uneven by chance, and cost nothing.
const FEWEST_SKEWED_ROWS: u64 = 1000;

/// A subtask, by its place in [`Metrics::vertices`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SubtaskId {
    /// The position of its vertex.
    pub vertex: usize,
    /// Its position in that vertex.
    pub index: usize,
}

/// A subtask that takes far more rows than the others of its vertex.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Skew {
    /// The subtask.
    pub subtask: SubtaskId,
    /// Its part of the vertex's rows, from 0 to 1.
    pub share: f64,
}

impl Metrics {
    /// The subtask that has been busy for longest. There is none if the job mostly waits for live input.
    pub fn bottleneck(&self) -> Option<SubtaskId> {
        let all = self.vertices.iter().enumerate().flat_map(|(vertex, subtasks)| {
            subtasks.iter().enumerate().map(move |(index, subtask)| (SubtaskId { vertex, index }, subtask.busy))
        });
        let busy: Duration = all.clone().map(|(_, busy)| busy).sum();
        let waits_for_input = self.bytes_total.is_none() && busy < self.elapsed / 2;
        all.max_by_key(|(_, busy)| *busy).filter(|_| !waits_for_input).map(|(subtask, _)| subtask)
    }

    /// The skew of each vertex that is divided by key, and has any.
    pub fn skews(&self, layout: &JobLayout) -> Vec<Skew> {
        let vertices = self.vertices.iter().zip(&layout.vertices).enumerate();
        let keyed = vertices.filter(|(_, (_, vertex))| vertex.division == Division::ByKey && vertex.subtasks > 1);
        let skews = keyed.filter_map(|(vertex, (subtasks, _))| {
            let rows = subtasks.iter().map(|subtask| subtask.rows_in);
            let (total, (index, most)) = (rows.clone().sum::<u64>(), rows.enumerate().max_by_key(|(_, rows)| *rows)?);
            let mean_of_others = (total - most) / (subtasks.len() as u64 - 1);
            (most >= FEWEST_SKEWED_ROWS.max(SKEW_FACTOR * mean_of_others))
                .then(|| Skew { subtask: SubtaskId { vertex, index }, share: most as f64 / total as f64 })
        });
        skews.collect()
    }
}
