//! The plan of the calls that share an OVER clause's partition and order, and when their results can be known.

use super::{Clock, Field, Plan, Rank, SortKey, Ttl};
use crate::data::{SqlType, TypeKind};
use crate::error::Span;
use crate::expr::Expr;
use crate::function::aggregate::AggregateCall;
use crate::sql::ast::RankFunction;

#[derive(Clone)]
pub struct Over {
    pub partition: Vec<usize>,
    pub keys: Vec<SortKey>,
    pub calls: Vec<OverCall>,
    pub ttl: Ttl,
    pub span: Span,
}

#[derive(Clone, PartialEq)]
pub enum OverCall {
    Aggregate(AggregateCall, Frame),
    /// The value so many rows later, or NULL if there is no such row.
    Shift(Expr, i64),
    Place(RankFunction),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Frame {
    pub start: Edge,
    pub end: Edge,
}

/// A bound of a frame. What precedes the row is at a negative distance.
#[derive(Clone, Copy, PartialEq)]
pub enum Edge {
    Unbounded,
    Rows(i64),
    /// In the units in which the only key is stored. With any keys, zero is the rows that tie.
    Range(i128),
    /// Over a key that is a floating-point number.
    RealRange(f64),
}

impl Edge {
    pub const PEERS: Edge = Edge::Range(0);

    pub fn follows(self) -> bool {
        matches!(self, Edge::Rows(1..) | Edge::Range(1..)) || matches!(self, Edge::RealRange(by) if by > 0.0)
    }

    pub fn precedes(self) -> bool {
        matches!(self, Edge::Rows(..0) | Edge::Range(..0)) || matches!(self, Edge::RealRange(by) if by < 0.0)
    }
}

/// When a row gets its results.
#[derive(Clone, Copy, PartialEq)]
pub enum OverTiming {
    /// As time reaches it, or the rows that it looks ahead to.
    InTime(Clock),
    AtEnd,
    /// At once, and again whenever they change.
    Revised,
}

impl OverCall {
    pub fn ty(&self) -> SqlType {
        match self {
            OverCall::Aggregate(call, _) => call.ty.clone(),
            OverCall::Shift(value, _) => value.ty.with_nullable(true),
            OverCall::Place(_) => TypeKind::BigInt.not_null(),
        }
    }

    /// The rows that its result depends on.
    pub fn frame(&self) -> Frame {
        match self {
            OverCall::Aggregate(_, frame) => *frame,
            OverCall::Shift(_, by) => Frame { start: Edge::Unbounded, end: Edge::Rows((*by).max(0)) },
            OverCall::Place(_) => Frame { start: Edge::Unbounded, end: Edge::Rows(0) },
        }
    }

    /// The expressions that read the input's columns.
    pub fn inputs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            OverCall::Aggregate(call, _) => call.inputs_mut().collect(),
            OverCall::Shift(value, _) => vec![value],
            OverCall::Place(_) => Vec::new(),
        }
    }
}

impl Over {
    fn ends(&self) -> impl Iterator<Item = Edge> + Clone {
        self.calls.iter().map(|call| call.frame().end)
    }

    /// Whether a row must wait for later ones.
    pub fn looks_ahead(&self) -> bool {
        self.ends().any(|end| end.follows() || end == Edge::Unbounded)
    }

    pub fn timing(&self, input: &Plan) -> OverTiming {
        let first = self.keys.first().filter(|key| !key.descending && !input.updating);
        let clock = first.map_or(Clock::EndOfInput, |key| input.fields[key.column].clock);
        let can_stream = match clock {
            Clock::Event => self.ends().all(|end| end != Edge::Unbounded),
            Clock::Processing => {
                self.keys.len() == 1 && !self.ends().any(|end| matches!(end, Edge::Unbounded | Edge::Range(1..)))
            }
            Clock::EndOfInput => false,
        };
        // Flink runs other forms only in batch mode, where no row is late.
        let streams_in_flink =
            self.keys.len() == 1 && self.ends().all(|end| matches!(end, Edge::Rows(0) | Edge::PEERS));
        match can_stream && (streams_in_flink || !input.bounded || input.is_live()) {
            true => OverTiming::InTime(clock),
            false if input.bounded => OverTiming::AtEnd,
            false => OverTiming::Revised,
        }
    }

    /// The input's columns, and then one for each call.
    pub fn fields(&self, input: &Plan) -> Vec<Field> {
        let is_prompt = matches!(self.timing(input), OverTiming::InTime(_)) && !self.looks_ahead();
        let passed = input.fields.iter().enumerate().map(|(column, field)| {
            let holds = |key: &SortKey| input.fields[key.column].clock == Clock::Event && key.column != column;
            let keeps_time = is_prompt && !(field.clock == Clock::Event && holds(&self.keys[0]));
            if keeps_time { Field { window: None, ..field.clone() } } else { field.without_time() }
        });
        passed.chain(self.calls.iter().map(|call| Field::new("", call.ty()))).collect()
    }
}

impl Rank {
    /// A rank by time that has no last place only counts rows as they come, as any OVER by time does.
    pub fn as_over(&self, input: &Plan) -> Option<Over> {
        let Rank { partition, keys, ttl, span, .. } = self.clone();
        let over = Over { partition, keys, calls: vec![OverCall::Place(self.function)], ttl, span };
        let counts = !self.has_end() && self.windows(input).is_none();
        (counts && matches!(over.timing(input), OverTiming::InTime(_))).then_some(over)
    }
}
