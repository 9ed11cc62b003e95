//! The logical plan: a tree of relational operators, each with the properties of its output.

use std::sync::Arc;

use super::Windows;
use crate::catalog::{SourceTraits, Table};
use crate::data::{Column, SqlType, Value};
use crate::error::Span;
use crate::expr::Expr;
use crate::function::aggregate::AggregateCall;

/// What tells a window over a column that it is complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// The watermark.
    Event,
    /// The machine's clock.
    Processing,
    /// Only the end of the input.
    EndOfInput,
}

/// The three columns that a window function adds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bound {
    Start,
    End,
    Time,
}

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub ty: SqlType,
    pub clock: Clock,
    pub window: Option<(Bound, Arc<Windows>)>,
}

impl Field {
    pub fn new(name: impl Into<String>, ty: SqlType) -> Self {
        Field { name: name.into(), ty, clock: Clock::EndOfInput, window: None }
    }

    /// The field that an expression over `input` makes. Only a column that is passed on keeps its part in time.
    pub fn of(name: impl Into<String>, expr: &Expr, input: &[Field]) -> Self {
        let plain = Field::new(name, expr.ty.clone());
        match expr.as_column() {
            Some(index) => Field { clock: input[index].clock, window: input[index].window.clone(), ..plain },
            None if expr.is_call_of("PROCTIME") => Field { clock: Clock::Processing, ..plain },
            None => plain,
        }
    }

    /// The same column, after an operator that holds rows back or takes them back.
    pub fn without_time(&self) -> Field {
        Field::new(&self.name, self.ty.clone())
    }
}

#[derive(Clone)]
pub struct Plan {
    pub node: Node,
    pub inputs: Vec<Plan>,
    pub fields: Vec<Field>,
    /// Whether the output comes to an end.
    pub bounded: bool,
    /// Whether rows may be taken back.
    pub updating: bool,
}

#[derive(Clone)]
pub enum Node {
    Scan(Scan),
    Values(Vec<Vec<Expr>>),
    Project(Vec<Expr>),
    Filter(Expr),
    /// Emits each row once for each list of expressions, for grouping sets.
    Expand(Vec<Vec<Expr>>),
    /// Emits each row once for each window that its time falls in, with the three window columns added.
    Window {
        windows: Arc<Windows>,
        time: usize,
    },
    /// Emits the keys, then the results, then the three window columns if it has windows.
    Aggregate(Aggregate),
    Union,
    Sort(Vec<SortKey>),
    Limit {
        offset: u64,
        count: Option<u64>,
    },
    /// Fails on a NULL in a column of this table that is NOT NULL.
    Enforce(Arc<Table>),
}

/// Reads physical columns of a table. With a watermark, the event time follows them as one more column.
#[derive(Clone)]
pub struct Scan {
    pub table: Arc<Table>,
    pub traits: SourceTraits,
    /// Positions among the table's physical columns.
    pub columns: Vec<usize>,
    pub event_time: Option<EventTime>,
}

#[derive(Clone)]
pub struct EventTime {
    pub name: String,
    /// Over the columns that are read.
    pub time: Expr,
    /// Over those and the event time.
    pub watermark: Expr,
    /// In milliseconds, if the watermark is the time less a constant.
    pub delay: Option<i64>,
}

#[derive(Clone)]
pub struct Aggregate {
    pub keys: Vec<Expr>,
    pub calls: Vec<AggregateCall>,
    pub window: Option<WindowGrouping>,
    /// The keys of groups that have a row even when the input has none.
    pub certain: Vec<Vec<Value>>,
    pub span: Span,
}

#[derive(Clone)]
pub struct WindowGrouping {
    pub windows: Arc<Windows>,
    /// The input column that places a row.
    pub column: usize,
    /// Whether that column is the row's time, which stands for all of its windows, or the end of one window.
    pub by_time: bool,
}

#[derive(Clone, Copy)]
pub struct SortKey {
    pub column: usize,
    pub descending: bool,
    pub nulls_first: bool,
}

impl Plan {
    pub fn new(node: Node, inputs: Vec<Plan>, fields: Vec<Field>) -> Plan {
        let any_updating = inputs.iter().any(|input| input.updating);
        let all_bounded = inputs.iter().all(|input| input.bounded);
        let (bounded, updating) = match &node {
            Node::Scan(scan) => (scan.traits.bounded, scan.traits.updating),
            Node::Aggregate(aggregate) => (all_bounded, aggregate.window.is_none()),
            // These two ask their input for its final rows.
            Node::Sort(_) => (all_bounded, false),
            Node::Limit { count, .. } => (all_bounded || count.is_some(), false),
            _ => (all_bounded, any_updating),
        };
        Plan { node, inputs, fields, bounded, updating }
    }

    /// Puts a node that keeps the columns on top.
    pub fn then(self, node: Node) -> Plan {
        let fields = self.fields.clone();
        Plan::new(node, vec![self], fields)
    }

    pub fn project(self, columns: Vec<(String, Expr)>) -> Plan {
        let fields = columns.iter().map(|(name, expr)| Field::of(name, expr, &self.fields)).collect();
        Plan::new(Node::Project(columns.into_iter().map(|(_, expr)| expr).collect()), vec![self], fields)
    }

    /// An expression for each output column.
    pub fn references(&self) -> impl Iterator<Item = Expr> + Clone {
        self.fields.iter().enumerate().map(|(index, field)| Expr::column(index, field.ty.clone()))
    }

    /// Each output column's name and an expression for it.
    pub fn named_references(&self) -> Vec<(String, Expr)> {
        self.fields.iter().map(|field| field.name.clone()).zip(self.references()).collect()
    }

    pub fn columns(&self) -> Vec<Column> {
        self.fields.iter().map(|field| Column::new(&field.name, field.ty.clone())).collect()
    }

    /// This node and all below it.
    pub fn nodes(&self) -> Vec<&Node> {
        let (mut nodes, mut unvisited) = (Vec::new(), vec![self]);
        while let Some(plan) = unvisited.pop() {
            nodes.push(&plan.node);
            unvisited.extend(&plan.inputs);
        }
        nodes
    }

    /// Where the operator is that makes the output update.
    pub fn cause_of_updates(&self) -> Option<&Span> {
        match &self.node {
            _ if !self.updating => None,
            Node::Aggregate(aggregate) => Some(&aggregate.span),
            _ => self.inputs.iter().find_map(Plan::cause_of_updates),
        }
    }

    /// The number of nodes, and of those on the longest path.
    pub fn size_and_depth(&self) -> (usize, usize) {
        let below = self.inputs.iter().map(Plan::size_and_depth);
        below.fold((1, 1), |(size, depth), input| (size + input.0, depth.max(input.1 + 1)))
    }
}
