//! What the runtime must know of a job's stages.

use super::{HashJoin, Head, JobGraph, Stage, Step};
use crate::expr::Expr;
use crate::plan::{Clock, current_watermark};

impl Stage {
    /// Its expressions that may be volatile.
    fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let in_head = match &self.head {
            Head::Remember { exprs, .. } => exprs,
            Head::Join(join) => join.condition.as_slice(),
            Head::AsOf(join) => join.condition.as_slice(),
            _ => &[],
        };
        let in_steps = self.steps.iter().flat_map(|step| match step {
            Step::Project(exprs) => exprs.iter().collect(),
            Step::Expand { copies, .. } => copies.iter().flatten().collect(),
            Step::Filter(condition) => vec![condition],
            _ => Vec::new(),
        });
        in_head.iter().chain(in_steps)
    }
}

impl JobGraph {
    /// The heads that a stage's rows go through, each with the port at which they come in.
    fn downstream(&self, stage: usize) -> impl Iterator<Item = (usize, &Head, usize)> {
        let next =
            |stage: usize| self.stages[stage].consumer.map(|to| (to, &self.stages[to].head, self.stages[stage].port));
        std::iter::successors(next(stage), move |(stage, ..)| next(*stage))
    }

    /// Whether time that passes can make output while no row arrives.
    pub fn follows_the_clock(&self) -> bool {
        let is_timed = |step: &Step| matches!(step, Step::Panes { windows, .. } if windows.clock == Clock::Processing);
        self.stages.iter().any(|stage| {
            stage.steps.iter().any(is_timed)
                || match &stage.head {
                    Head::Join(join) => join.deadlines == Some(Clock::Processing),
                    Head::Session(sessions) => sessions.windows.clock == Clock::Processing,
                    Head::Match(matcher) => matcher.follows_the_clock(),
                    _ => false,
                }
        })
    }

    /// Whether the first join that a stage's rows reach keeps them, however much time passes.
    pub fn is_held_by_a_join(&self, stage: usize) -> bool {
        let mut holds = self.downstream(stage).filter_map(|(_, head, _)| match head {
            Head::Join(join) => Some(join.deadlines.is_none()),
            Head::AsOf(_) | Head::PerWindow(..) | Head::TimeSort { .. } | Head::Over(_) | Head::Match(_) => Some(false),
            _ => None,
        });
        holds.next() == Some(true)
    }

    /// Whether a join can emit nothing until a stage has ended.
    pub fn is_awaited(&self, stage: usize) -> bool {
        self.downstream(stage).any(|it| matches!(it, (_, Head::AsOf(join), 1) if !join.watermarked[1]))
    }

    /// The last stage that a stage's watermark can hold up: the one before a sink or a regular join.
    pub fn reach_of_watermark(&self, stage: usize) -> usize {
        let uses_time =
            |(_, head, _): &(_, &Head, _)| !matches!(head, Head::Sink | Head::Join(HashJoin { deadlines: None, .. }));
        self.downstream(stage).take_while(uses_time).last().map_or(stage, |(last, ..)| last)
    }

    /// Whether a stage's changes may reach the operators after it later than its watermark does.
    pub fn may_hold_changes(&self, stage: usize) -> bool {
        self.downstream(stage).all(|(_, head, _)| match head {
            Head::Aggregate { aggregate, .. } => aggregate.window.is_none(),
            Head::Join(join) => join.deadlines.is_none(),
            Head::Rank { .. } | Head::Limit { .. } | Head::Remember { .. } | Head::Relay { .. } | Head::Sink => true,
            _ => false,
        })
    }

    /// Whether its answer is repeatable only on one worker.
    pub fn is_sequential(&self) -> bool {
        self.stages.iter().flat_map(Stage::exprs).any(Expr::is_sequential)
    }

    /// For each stage, whether all its rows must carry their arrivals, and not only batches in which one is late.
    pub fn needs_arrivals(&self) -> Vec<bool> {
        let mut needs = vec![false; self.stages.len()];
        for (index, stage) in self.stages.iter().enumerate().rev() {
            let tells_files_apart =
                |head: &Head| matches!(head, Head::AsOf(join) if join.versioning.is_some_and(|it| it.only_newer));
            needs[index] = stage.exprs().any(|expr| expr.any(&current_watermark::is_call))
                || stage
                    .consumer
                    .is_some_and(|to| needs[to] || stage.port == 1 && tells_files_apart(&self.stages[to].head));
        }
        needs
    }
}
