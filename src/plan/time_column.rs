//! Checks a column that an operator takes for its time, and says where a missing watermark was lost.

use super::{Clock, Field, Node, Plan};
use crate::error::{Error, Result, Span};
use crate::expr::Op;

impl Plan {
    /// Fails on a row whose time is NULL, which has no place in a window or an order. A watermark has seen to that.
    pub fn with_known_time(self, column: usize, span: &Span) -> Plan {
        let Field { clock, ty, .. } = &self.fields[column];
        if *clock != Clock::EndOfInput || !ty.nullable {
            self
        } else {
            self.then(Node::RequireTime(column, span.clone()))
        }
    }

    /// What releases rows in the order of a column. Fails if nothing ever would. `span` is where the query names the
    /// column, and `waiter` is what would wait, such as "its windows".
    pub fn clock_of(&self, column: usize, span: &Span, waiter: &str) -> Result<Clock> {
        let (Field { clock, ty, .. }, name) = (&self.fields[column], span.text());
        if !ty.kind.is_date_or_timestamp() {
            let error = Error::invalid(format!("expected a timestamp, but `{name}` is {}", ty.kind)).at(span);
            return Err(error.hint("convert it in a computed column or a subquery, with CAST or TO_TIMESTAMP_LTZ"));
        }
        if *clock != Clock::EndOfInput || self.bounded {
            return Ok(*clock);
        }
        Err(self
            .lacks_watermark(column, format!("`{name}` has no watermark, so {waiter} would wait for ever"))
            .at(span))
    }

    pub fn lacks_watermark(&self, column: usize, message: String) -> Error {
        Error::invalid(message).hint(self.remedy_for_time(column))
    }

    /// Follows a column that has no clock down to where it could have had one.
    fn remedy_for_time(&self, column: usize) -> String {
        let is_timed = |plan: &Plan, column: usize| plan.fields[column].clock != Clock::EndOfInput;
        let lost_in = |what: &str, instead: &str| format!("it was lost in {what}; {instead}");
        let before = "use the time before that step";
        // Which input has the column, and where, if it is passed on.
        let mut starts = self
            .inputs
            .iter()
            .scan(0, |start, input| Some((input, std::mem::replace(start, *start + input.fields.len()))));
        let passed = starts
            .find(|(input, start)| column < start + input.fields.len())
            .map(|(input, start)| (input, column - start));
        match (&self.node, passed) {
            (Node::Project(columns), _) => {
                let (input, expr) = (&self.inputs[0], &columns[column]);
                let mut reads_time = false;
                expr.for_each_column(&mut |read| reads_time |= is_timed(input, read));
                let scan = std::iter::successors(Some(input), |plan| {
                    plan.inputs.first().filter(|_| matches!(plan.node, Node::Filter(_)))
                })
                .last();
                match (&expr.op, scan.map(|plan| &plan.node)) {
                    (_, Some(Node::Scan(scan))) => declaration(&self.fields[column].name, &scan.table.name.text),
                    (Op::Column(read), _) => input.remedy_for_time(*read),
                    (op, _) => {
                        let what = if let Op::Call(callee) = op {
                            format!("`{}`", callee.span.text())
                        } else {
                            "an expression".into()
                        };
                        let instead = "make it a computed column of the table, with a WATERMARK on it";
                        if reads_time { lost_in(&what, instead) } else { format!("it comes from {what}; {instead}") }
                    }
                }
            }
            (Node::Union, _) => match self.inputs.iter().find(|input| !is_timed(input, column)) {
                Some(input) => input.remedy_for_time(column),
                None => {
                    lost_in("a UNION of different kinds of time", "give all its inputs the same type of event time")
                }
            },
            (Node::Aggregate(aggregate), _) if aggregate.window.is_some() => {
                lost_in("a window aggregate", "group by window_time too, and use that")
            }
            (Node::Aggregate(_), _) => lost_in("GROUP BY or DISTINCT", "group by a window, and use its window_time"),
            (Node::Match(_), _) => lost_in("MATCH_RECOGNIZE", "add MATCH_ROWTIME() to its MEASURES, and use that"),
            (_, Some((input, own))) if !is_timed(input, own) => input.remedy_for_time(own),
            (Node::Window { .. }, _) => "of a window's columns, only window_time has one".into(),
            (Node::Join(_), _) => lost_in(
                "a join",
                "only an interval, window or temporal join keeps the time of a side that it does not pad",
            ),
            (Node::AsOf(_), _) => lost_in("a temporal join", "use the time that follows its AS OF"),
            (Node::Over(_), _) => lost_in("an OVER that looks ahead, or is ordered by something else", before),
            (Node::Rank(_) | Node::Sort(_), _) => lost_in("a ranking or a sort", before),
            _ => "read it from a table that declares a WATERMARK for it".into(),
        }
    }
}

fn declaration(column: &str, table: &str) -> String {
    format!("declare WATERMARK FOR {column} AS {column} - INTERVAL '5' SECOND in table `{table}`")
}
