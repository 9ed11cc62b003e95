//! The stage of SESSION windows.

use std::sync::Arc;

use super::build::{Stream, spread};
use super::{Demand, Head, JobGraph, Step};
use crate::data::TypeKind;
use crate::error::Result;
use crate::expr::kinds_of;
use crate::function::aggregate::AggregateCall;
use crate::plan::{Plan, Windows};

/// Its input is the keys, then the columns of the contents, then the time.
pub struct SessionStage {
    pub windows: Arc<Windows>,
    pub keys: Vec<TypeKind>,
    pub contents: SessionContents,
}

/// What is emitted before the three window columns.
pub enum SessionContents {
    /// Each row, which has columns of these kinds.
    Rows(Vec<TypeKind>),
    /// The keys, and the results of the calls.
    Aggregates { calls: Vec<AggregateCall>, retracts: bool },
}

impl JobGraph {
    pub(super) fn session_rows(
        &mut self,
        input: Plan,
        windows: Arc<Windows>,
        (time, partition): (usize, &[usize]),
        demand: Demand,
    ) -> Result<Stream> {
        let input = self.add(input, demand)?;
        let (keys, contents) = (input.pick(partition), SessionContents::Rows(input.kinds.clone()));
        let head = Head::Session(SessionStage { windows, keys: kinds_of(&keys), contents });
        let (columns, updating) = ([keys, input.references(), input.pick(&[time])].concat(), input.updating);
        let input = self.step(input, Step::Project(columns));
        Ok(self.stage(head, vec![input], spread(partition.len(), demand), updating))
    }
}
