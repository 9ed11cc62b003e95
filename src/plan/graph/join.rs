//! The stages of joins: regular, window and interval.

use super::build::{Stream, spread};
use super::{Delivery, Demand, HashJoin, Head, JobGraph, JoinSide, Step};
use crate::data::{TypeKind, Zone};
use crate::error::Result;
use crate::expr::Expr;
use crate::function::scalar;
use crate::plan::timed::JoinTiming;
use crate::plan::{Band, Clock, Join, Plan, join_keys};

/// How many columns [`Step::Deadlines`] adds.
const ADDED: usize = 2;

impl JobGraph {
    pub(super) fn join(&mut self, inputs: Vec<Plan>, mut join: Join, demand: Demand) -> Result<Stream> {
        let (timing, mut widths) = (join.timing(&inputs), [0, 1].map(|side| inputs[side].fields.len()));
        let (band, mut deadlines, mut delay) = (join.band(&inputs), None, 0);
        if let Some(JoinTiming::Interval(clock, Band { reach, .. })) = timing {
            add_deadline_conditions(&mut join, widths)?;
            (deadlines, delay) = (Some(clock), reach[0].max(reach[1]).max(0).saturating_add(1));
            widths = widths.map(|width| width + ADDED);
        }
        let (keys, condition) = join_keys::split(join.conditions, widths[0], &join.span)?;
        let is_final = demand.delivery == Delivery::Final || timing.is_some();
        let windows = match &timing {
            Some(JoinTiming::Window { windows, ends }) if windows.clock != Clock::EndOfInput => Some((windows, ends)),
            _ => None,
        };
        let (mut streams, mut sides) = (Vec::new(), Vec::new());
        for (port, input) in inputs.into_iter().enumerate() {
            // Without a key, each change on one side would change every row of the other.
            let waits = keys.is_empty() && input.updating && input.bounded && !input.is_live();
            let mut stream =
                self.meeting(input, if waits { Demand { delivery: Delivery::Final, ..demand } } else { demand })?;
            if let Some(JoinTiming::Interval(_, Band { times, reach })) = timing {
                let precision = stream.kinds[times[port]].timestamp_precision().unwrap_or(3);
                stream = self.step(stream, Step::Deadlines { time: times[port], precision, reach: reach[port] });
                stream.kinds.resize(widths[port], TypeKind::BigInt);
            }
            sides.push(JoinSide {
                kinds: stream.kinds.clone(),
                retracts: stream.updating,
                ttl: join.ttl[port].filter(|_| !is_final),
            });
            let keys = keys.iter().map(|key| key.sides[port].clone()).collect();
            streams.push(match windows {
                Some((windows, ends)) => self.in_windows(stream, keys, windows, ends[port]),
                None => self.keyed(stream, keys),
            });
        }
        let pads = !is_final && join.kind.keeps_unmatched().contains(&true);
        let (updating, partition_keys) = (pads || sides.iter().any(|side| side.retracts), spread(keys.len(), demand));
        let keys = keys.into_iter().map(|key| (key.sides[0].ty.kind.clone(), key.matches_null)).collect();
        let sides = [sides.remove(0), sides.remove(0)];
        let mut head =
            Head::Join(HashJoin { kind: join.kind, keys, condition, sides, band, is_final, deadlines, delay });
        if let Some((windows, _)) = windows {
            head = Head::PerWindow(windows.clone(), head.into());
        }
        let joined = self.stage(head, streams, partition_keys, updating);
        let Some(JoinTiming::Interval(_, Band { reach, .. })) = timing else { return Ok(joined) };
        let ends = [widths[0], widths[0] + widths[1]];
        let joined = self.step(joined, Step::Arrivals { watermarks: ends.map(|end| end - 1), reach, delay });
        let own = (0..ends[0] - ADDED).chain(ends[0]..ends[1] - ADDED);
        Ok(self.step(joined, Step::Project(own.map(Expr::any_column).collect())))
    }
}

/// Makes room for the added columns, and requires that neither row's watermark is past the other's deadline.
fn add_deadline_conditions(join: &mut Join, widths: [usize; 2]) -> Result<()> {
    join.conditions
        .iter_mut()
        .for_each(|condition| condition.renumber(&|column| column + if column < widths[0] { 0 } else { ADDED }));
    let deadlines = [widths[0], widths[0] + ADDED + widths[1]];
    for side in 0..2 {
        let columns =
            [deadlines[side] + 1, deadlines[1 - side]].map(|column| Expr::column(column, TypeKind::BigInt.not_null()));
        join.conditions.push(scalar::call("<=", columns.into(), Zone::UTC, &join.span)?);
    }
    Ok(())
}
