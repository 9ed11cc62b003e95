//! The stage of an OVER.

use super::build::{Stream, spread};
use super::{Delivery, Demand, Head, JobGraph, Step};
use crate::data::TypeKind;
use crate::error::Result;
use crate::expr::{Expr, kinds_of};
use crate::plan::over::{Edge, Over, OverCall, OverTiming};
use crate::plan::{Clock, Plan, SortKey};
use crate::sql::ast::RankFunction;

/// Its input is the partition's columns, then the `arguments` that the calls read, then the columns that are
/// passed on. The sort keys are positions among all of those, and the calls' columns among the arguments.
pub struct OverStage {
    pub over: Over,
    pub timing: OverTiming,
    pub kinds: Vec<TypeKind>,
    pub arguments: std::ops::Range<usize>,
    /// Rows that were updated have no order of arrival, so their ties go by their other columns.
    pub ties_by_value: bool,
}

/// No two rows are processed at the same time, though the clock cannot tell them apart.
fn without_peers(call: &mut OverCall) {
    match call {
        OverCall::Aggregate(_, frame) => {
            [&mut frame.start, &mut frame.end]
                .into_iter()
                .filter(|edge| **edge == Edge::PEERS)
                .for_each(|edge| *edge = Edge::Rows(0));
        }
        OverCall::Place(function) => *function = RankFunction::RowNumber,
        OverCall::Shift(..) => {}
    }
}

impl JobGraph {
    pub(super) fn over(&mut self, input: Plan, mut over: Over, demand: Demand) -> Result<Stream> {
        let (timing, updating) = match (over.timing(&input), input.updating) {
            (OverTiming::Revised, updating) if demand.delivery == Delivery::Final => (OverTiming::AtEnd, updating),
            other => other,
        };
        let delivery = if timing == OverTiming::Revised { demand.delivery } else { Delivery::Final };
        let input = self.meeting(input, Demand { delivery, ordered: !updating })?;
        if timing == OverTiming::InTime(Clock::Processing) {
            over.calls.iter_mut().for_each(without_peers);
        }
        let (partition, mut arguments) = (input.pick(&over.partition), Vec::new());
        for argument in over.calls.iter_mut().flat_map(OverCall::inputs_mut) {
            *argument = Expr::column(argument.place_in(&mut arguments), argument.ty.clone());
        }
        let first_passed = partition.len() + arguments.len();
        let mut columns = [partition, arguments, input.references()].concat();
        over.partition = (0..over.partition.len()).collect();
        over.keys.iter_mut().for_each(|key: &mut SortKey| key.column += first_passed);
        over.ttl = over.ttl.filter(|_| demand.delivery != Delivery::Final);
        let (input, kinds) = (self.stabilize(input, columns.iter_mut()), kinds_of(&columns));
        let input = self.step(input, Step::Project(columns));
        let (partition_keys, arguments) = (spread(over.partition.len(), demand), over.partition.len()..first_passed);
        let head = Head::Over(OverStage { over, timing, kinds, arguments, ties_by_value: updating }.into());
        Ok(self.stage(head, vec![input], partition_keys, timing == OverTiming::Revised))
    }
}
