//! The stages of ranks and sorts.

use super::build::{Stream, spread};
use super::{Delivery, Demand, Head, JobGraph, Lateness, Step};
use crate::data::{TypeKind, Value};
use crate::error::{Error, Result};
use crate::expr::{Expr, kinds_of};
use crate::plan::{Clock, Plan, Rank, Sort, SortKey};
use crate::sql::ast::RankFunction;

impl JobGraph {
    pub(super) fn rank(&mut self, input: Plan, mut rank: Rank, demand: Demand) -> Result<Stream> {
        if rank.keeps_first(&input) {
            return self.first_row(input, rank, demand);
        }
        let (clock, windows) = (rank.clock(&input), rank.windows(&input));
        let delivery = match demand.delivery {
            _ if windows.is_some() => Delivery::Final,
            delivery if rank.has_end() => delivery,
            _ if input.bounded => Delivery::Final,
            _ => {
                let error =
                    Error::unsupported("a rank without a last place, over input that never ends").at(&rank.span);
                return Err(error.hint("keep the first few with QUALIFY or an outer WHERE, such as rownum <= 10"));
            }
        };
        // Ties between rows that are only added go by arrival.
        let ordered = demand.ordered || !input.updating;
        let input = self.add(input, Demand { delivery, ordered })?;
        let latest_wins = clock.is_some() && rank.keys[0].descending && *rank.range.end() == 1;
        if clock == Some(Clock::Processing) && latest_wins {
            rank.keys.clear();
        }
        let (partition, kinds) = (input.pick(&rank.partition), input.kinds.clone());
        let partition_keys = spread(partition.len(), demand);
        let head = Head::Rank { rank, kinds, latest_wins, delivery, retracts: input.updating };
        let (head, input) = match windows.filter(|(windows, _)| windows.clock != Clock::EndOfInput) {
            Some((windows, end)) => {
                (Head::PerWindow(windows.clone(), head.into()), self.in_windows(input, partition, &windows, end))
            }
            None => (head, self.keyed(input, partition)),
        };
        Ok(self.stage(head, vec![input], partition_keys, delivery != Delivery::Final))
    }

    fn first_row(&mut self, input: Plan, rank: Rank, demand: Demand) -> Result<Stream> {
        let by_event_time = rank.clock(&input) == Some(Clock::Event);
        let mut input = self.add(input, Demand { ordered: true, ..demand })?;
        if by_event_time {
            let head =
                Head::TimeSort { keys: rank.keys, kinds: input.kinds.clone(), lateness: Lateness::BeforeWatermark };
            input = self.stage(head, vec![input], None, false);
        }
        let (keys, mut columns) = (input.pick(&rank.partition), input.references());
        columns.extend(rank.numbered.then(|| Expr::literal(Value::Int(1), TypeKind::BigInt.not_null())));
        let head =
            Head::FirstRow { keys: kinds_of(&keys), ttl: rank.ttl.filter(|_| demand.delivery != Delivery::Final) };
        let input = self.keyed(input, keys);
        let firsts = self.stage(head, vec![input], spread(rank.partition.len(), demand), false);
        Ok(self.step(firsts, Step::Project(columns)))
    }

    pub(super) fn sort(&mut self, input: Plan, sort: Sort, demand: Demand) -> Result<Stream> {
        let follows_time = sort.follows_time(&input);
        let Sort { mut keys, offset, count, span } = sort;
        let keep = count.map(|count| count.saturating_add(offset));
        if follows_time {
            let input = self.add(input, Demand { ordered: true, ..demand })?;
            let head = Head::TimeSort { keys, kinds: input.kinds.clone(), lateness: Lateness::OutOfOrder };
            return Ok(self.stage(head, vec![input], None, false));
        }
        if !input.bounded && count.is_none() {
            // The order of a subquery means nothing, and that of a result is kept by whoever shows it.
            return match offset {
                0 => self.add(input, demand),
                _ => Err(Error::invalid("OFFSET needs a LIMIT over input that never ends").at(&span)),
            };
        }
        if let Some(last) = keep.filter(|_| demand.delivery != Delivery::Final) {
            let (function, range) = (RankFunction::RowNumber, offset.saturating_add(1)..=last.min(u64::MAX - 1));
            let rank = Rank { function, partition: Vec::new(), keys, range, numbered: false, ttl: None, span };
            return self.rank(without_clocks(input), rank, demand);
        }
        // Rows that were updated have no order of arrival, so their ties go by the other columns, as in a rank.
        if input.updating {
            keys.extend((0..input.fields.len()).map(SortKey::ascending));
        }
        let asked = Demand { delivery: Delivery::Final, ordered: !input.updating };
        let input = self.meeting(input, asked)?;
        let sorted = self.stage(Head::Sort { keys, kinds: input.kinds.clone(), keep }, vec![input], None, false);
        Ok(if offset == 0 { sorted } else { self.stage(Head::Limit { offset, count }, vec![sorted], None, false) })
    }
}

/// ORDER BY with a LIMIT drops no row for being late.
fn without_clocks(mut plan: Plan) -> Plan {
    plan.fields.iter_mut().for_each(|field| field.clock = Clock::EndOfInput);
    plan
}
