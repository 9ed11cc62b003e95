//! Gives each step a stage of its own, for `pipeline.operator-chaining.enabled = false`.

use super::{Head, JobGraph, Stage, Step};

impl Step {
    /// Whether it only lays columns out for the next operator, and so is not counted as one.
    pub fn only_picks_columns(&self) -> bool {
        matches!(self, Step::Project(exprs) if exprs.iter().all(|expr| expr.as_column().is_some()))
    }
}

impl JobGraph {
    /// The same job, with its rows in the same order.
    pub fn unchained(self) -> JobGraph {
        let is_shared = |index: usize| {
            matches!(self.stages[index].head, Head::SharedScan(_))
                || self.stages.iter().any(|other| matches!(other.head, Head::SharedScan(first) if first == index))
        };
        let shared: Vec<bool> = (0..self.stages.len()).map(is_shared).collect();
        // A subtask takes a chunk's rows from its sources first, and then from other stages in their order.
        let mut chains: Vec<(usize, Stage)> = self.stages.into_iter().enumerate().collect();
        chains.sort_by_key(|(_, stage)| !stage.is_source());
        let (mut stages, mut firsts, mut lasts) = (Vec::new(), vec![0; chains.len()], Vec::new());
        for (index, mut stage) in chains {
            firsts[index] = stages.len();
            let is_parallel = stage.is_parallel();
            for (position, step) in std::mem::take(&mut stage.steps).into_iter().enumerate() {
                // No reader of a shared scan may stay on it, or its rows would overtake those of the others.
                if !step.only_picks_columns() || (position == 0 && shared[index]) {
                    let (head, names) = (Head::Relay { is_parallel }, std::mem::take(&mut stage.names));
                    let (consumer, port) = (stage.consumer.replace(stages.len() + 1), std::mem::take(&mut stage.port));
                    let relay = Stage {
                        head,
                        steps: Vec::new(),
                        consumer,
                        port,
                        partition_keys: None,
                        broadcast_port: None,
                        names,
                    };
                    stages.push(std::mem::replace(&mut stage, relay));
                }
                stage.steps.push(step);
            }
            lasts.push(stages.len());
            stages.push(stage);
        }
        for last in lasts {
            stages[last].consumer = stages[last].consumer.map(|consumer| firsts[consumer]);
        }
        for stage in &mut stages {
            if let Head::SharedScan(first) = &mut stage.head {
                *first = firsts[*first];
            }
        }
        JobGraph { stages }
    }
}
