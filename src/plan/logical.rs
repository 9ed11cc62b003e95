//! The logical plan: a tree of relational operators, each with the properties of its output.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::Windows;
use super::as_of::AsOfJoin;
use super::over::{Over, OverCall, OverTiming};
use super::pattern::Match;
use crate::catalog::{SourceTraits, Table};
use crate::data::{Column, RowKind, SqlType, Value};
use crate::error::Span;
use crate::expr::Expr;
use crate::function::aggregate::AggregateCall;
use crate::sql::ast::RankFunction;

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
    Scan(Box<Scan>),
    Values(Vec<Vec<Expr>>),
    Project(Vec<Expr>),
    Filter(Expr),
    /// Emits each row once for each list of expressions, for grouping sets.
    Expand(Vec<Vec<Expr>>),
    /// Emits each row once for each window that its time falls in, with the three window columns added.
    Window {
        windows: Arc<Windows>,
        time: usize,
        /// Only sessions have one.
        partition: Vec<usize>,
    },
    /// Emits each row once for each element of a list, with the element and its position added. An integer stands
    /// for the numbers up to it. With `outer`, a row that has no element gets NULLs.
    Unnest {
        list: Expr,
        outer: bool,
    },
    /// Emits the keys, then the results, then the three window columns if it has windows.
    Aggregate(Aggregate),
    Join(Join),
    AsOf(AsOfJoin),
    /// Emits the rows whose rank is in range, with the rank added if it is numbered.
    Rank(Rank),
    /// Emits each row with a column added for each call.
    Over(Over),
    /// MATCH_RECOGNIZE. Its columns are all its own.
    Match(Box<Match>),
    Union,
    Sort(Sort),
    /// The first rows to arrive, of an input that only grows.
    Limit {
        offset: u64,
        count: Option<u64>,
    },
    /// Makes a changelog with a key whole: every retraction is of the row that the key has.
    Normalize {
        keys: Vec<usize>,
        drop_duplicates: bool,
    },
    /// Makes each change a new row, with its kind's code in a new first column. A kind without one is dropped.
    ToChangelog(Vec<(RowKind, String)>),
    /// Takes the last column off each row, and gives the row the kind that has that code.
    FromChangelog(Vec<(RowKind, String)>, Span),
    /// Fails on a NULL in this column, which the span names.
    RequireTime(usize, Span),
    /// Fails on a NULL in a column of this table that is NOT NULL, or else drops and counts the row.
    Enforce {
        table: Arc<Table>,
        drops: bool,
    },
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

impl Scan {
    /// The columns of the primary key, among all the table's physical ones.
    pub fn key(&self) -> Vec<usize> {
        let physical_before =
            |column: &usize| self.table.columns[..*column].iter().filter(|it| it.computed.is_none()).count();
        self.table.primary_key.iter().map(physical_before).collect()
    }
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

/// How many milliseconds state is kept after it was last written, if not for ever.
pub type Ttl = Option<i64>;

#[derive(Clone)]
pub struct Aggregate {
    pub keys: Vec<Expr>,
    pub calls: Vec<AggregateCall>,
    pub window: Option<WindowGrouping>,
    /// The keys of groups that have a row even when the input has none.
    pub certain: Vec<Vec<Value>>,
    pub ttl: Ttl,
    pub span: Span,
}

#[derive(Clone)]
pub struct WindowGrouping {
    pub windows: Arc<Windows>,
    /// The input column that places a row.
    pub column: usize,
    /// Whether that column is the row's time, which stands for all of its windows, or the end of one window.
    pub by_time: bool,
    /// The column of a session's start, which its end does not tell.
    pub start: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    /// The left rows that have a match.
    Semi,
    /// The left rows that have none.
    Anti,
    /// Every left row, with whether it has a match.
    Mark,
}

impl JoinKind {
    /// Whether the output has the right side's columns.
    pub fn pairs(self) -> bool {
        !matches!(self, JoinKind::Semi | JoinKind::Anti | JoinKind::Mark)
    }

    /// For the left and the right side, whether a row without a match is in the output.
    pub fn keeps_unmatched(self) -> [bool; 2] {
        use JoinKind::*;
        [matches!(self, Left | Full | Anti | Mark), matches!(self, Right | Full)]
    }
}

#[derive(Clone)]
pub struct Join {
    pub kind: JoinKind,
    /// All must hold. They are over the left columns and then the right.
    pub conditions: Vec<Expr>,
    pub ttl: [Ttl; 2],
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq)]
pub struct SortKey {
    pub column: usize,
    pub descending: bool,
    pub nulls_first: bool,
}

impl SortKey {
    pub fn ascending(column: usize) -> SortKey {
        SortKey { column, descending: false, nulls_first: true }
    }
}

#[derive(Clone)]
pub struct Sort {
    pub keys: Vec<SortKey>,
    pub offset: u64,
    pub count: Option<u64>,
    pub span: Span,
}

#[derive(Clone)]
pub struct Rank {
    pub function: RankFunction,
    pub partition: Vec<usize>,
    pub keys: Vec<SortKey>,
    pub range: RangeInclusive<u64>,
    pub numbered: bool,
    pub ttl: Ttl,
    pub span: Span,
}

impl Rank {
    /// The clock of the only key, if that is a time attribute of an input that only grows.
    pub fn clock(&self, input: &Plan) -> Option<Clock> {
        let [only] = self.keys[..] else { return None };
        let clock = input.fields[only.column].clock;
        (clock != Clock::EndOfInput && self.function == RankFunction::RowNumber && !input.updating).then_some(clock)
    }

    /// Whether it keeps each key's first row in time, which no later row can displace.
    pub fn keeps_first(&self, input: &Plan) -> bool {
        self.clock(input).is_some()
            && !self.keys[0].descending
            && self.range == (1..=1)
            && self.windows(input).is_none()
    }

    pub fn has_end(&self) -> bool {
        *self.range.end() != u64::MAX
    }
}

impl Sort {
    /// Whether a watermark can release the rows in order.
    pub fn follows_time(&self, input: &Plan) -> bool {
        let by_time = |key: &SortKey| input.fields[key.column].clock == Clock::Event && !key.descending;
        self.keys.first().is_some_and(by_time) && self.count.is_none() && self.offset == 0 && !input.updating
    }
}

impl Plan {
    pub fn new(node: Node, inputs: Vec<Plan>, fields: Vec<Field>) -> Plan {
        let any_updating = inputs.iter().any(|input| input.updating);
        let all_bounded = inputs.iter().all(|input| input.bounded);
        let bounded = match &node {
            Node::Scan(scan) => scan.traits.bounded,
            Node::Limit { count, .. } => all_bounded || count.is_some(),
            _ => all_bounded,
        };
        let updating = match &node {
            Node::Scan(scan) => scan.traits.updating,
            Node::Aggregate(aggregate) => aggregate.window.is_none() && (any_updating || !aggregate.calls.is_empty()),
            Node::Join(join) => {
                any_updating || (join.kind.keeps_unmatched().contains(&true) && join.timing(&inputs).is_none())
            }
            Node::AsOf(_) => inputs[0].updating,
            Node::Normalize { .. } => true,
            Node::Over(over) => over.timing(&inputs[0]) == OverTiming::Revised,
            Node::Rank(rank) if rank.windows(&inputs[0]).is_some() || rank.as_over(&inputs[0]).is_some() => false,
            // Without an end to the ranks or the rows, these two wait for their input's final rows if they can.
            Node::Rank(rank) => !rank.keeps_first(&inputs[0]) && (rank.has_end() || !bounded),
            Node::Sort(sort) => sort.count.is_some() || (any_updating && !bounded),
            Node::ToChangelog(_) | Node::Match(_) => false,
            Node::FromChangelog(codes, _) => codes.iter().any(|(kind, _)| *kind != RowKind::Insert),
            _ => any_updating,
        };
        Plan { node, inputs, fields, bounded, updating }
    }

    /// Works out the properties again, after the node or its inputs have changed.
    pub fn rebuilt(self) -> Plan {
        let Plan { node, inputs, mut fields, .. } = self;
        let timing = if let Node::Join(join) = &node { join.timing(&inputs) } else { None };
        let of_over = match &node {
            Node::Over(over) => Some(over.fields(&inputs[0])),
            Node::Rank(rank) => rank.as_over(&inputs[0]).map(|over| over.fields(&inputs[0])),
            _ => None,
        };
        for (index, field) in fields.iter_mut().enumerate() {
            let source = match &node {
                Node::Project(columns) => Field::of("", &columns[index], &inputs[0].fields),
                Node::Filter(_) => inputs[0].fields[index].clone(),
                _ if let Some(of_over) = &of_over => of_over[index].clone(),
                Node::Rank(rank) if rank.keeps_first(&inputs[0]) && index < inputs[0].fields.len() => {
                    Field { window: None, ..inputs[0].fields[index].clone() }
                }
                Node::Rank(rank) if rank.windows(&inputs[0]).is_some() => inputs[0]
                    .fields
                    .get(index)
                    .filter(|field| field.window.is_some())
                    .cloned()
                    .unwrap_or(field.without_time()),
                Node::Rank(_) => field.without_time(),
                Node::Join(join) => timing
                    .as_ref()
                    .and_then(|timing| join.timed_field(&inputs, timing, index))
                    .unwrap_or(field.without_time()),
                _ => continue,
            };
            (field.clock, field.window) = (source.clock, source.window);
        }
        Plan::new(node, inputs, fields)
    }

    /// One row with no columns.
    pub fn unit() -> Plan {
        Plan::new(Node::Values(vec![Vec::new()]), Vec::new(), Vec::new())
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

    /// Adds columns that have no names, and gives their positions.
    pub fn extend(self, exprs: impl IntoIterator<Item = Expr>) -> (Plan, std::ops::Range<usize>) {
        let (width, mut columns) = (self.fields.len(), self.named_references());
        columns.extend(exprs.into_iter().map(|expr| (String::new(), expr)));
        let added = width..columns.len();
        (self.project(columns), added)
    }

    /// The column of each expression. One that is not a column already is added.
    pub fn with_columns(self, exprs: Vec<Expr>) -> (Plan, Vec<usize>) {
        let computed: Vec<Expr> = exprs.iter().filter(|expr| expr.as_column().is_none()).cloned().collect();
        let (plan, mut added) = self.extend(computed);
        (plan, exprs.iter().filter_map(|expr| expr.as_column().or_else(|| added.next())).collect())
    }

    /// Keeps these columns, in this order.
    pub fn pick(self, positions: impl IntoIterator<Item = usize>) -> Plan {
        let all = self.named_references();
        self.project(positions.into_iter().map(|position| all[position].clone()).collect())
    }

    pub fn reference(&self, column: usize) -> Expr {
        Expr::column(column, self.fields[column].ty.clone())
    }

    /// An expression for each output column.
    pub fn references(&self) -> impl Iterator<Item = Expr> + Clone {
        (0..self.fields.len()).map(|column| self.reference(column))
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

    /// Whether any input arrives over time, and not as fast as it can be read.
    pub fn is_live(&self) -> bool {
        self.nodes().iter().any(|node| matches!(node, Node::Scan(scan) if scan.traits.live))
    }

    /// The first operator that makes the output update: what it is, and where.
    pub fn cause_of_updates(&self) -> Option<(&'static str, &Span)> {
        let passed_on = if let Node::AsOf(_) = self.node { &self.inputs[..1] } else { &self.inputs };
        let below = passed_on.iter().find_map(Plan::cause_of_updates);
        let own = match &self.node {
            Node::Scan(scan) => Some(("changelog table", &scan.table.name.span)),
            Node::Aggregate(aggregate) => Some(("GROUP BY", &aggregate.span)),
            Node::Join(join) => Some(("join or subquery", &join.span)),
            Node::Rank(rank) => Some(("ranking", &rank.span)),
            Node::Over(over) => Some(("OVER that is not ordered by time", &over.span)),
            Node::Sort(sort) => Some(("ORDER BY with LIMIT", &sort.span)),
            Node::FromChangelog(_, span) => Some(("FROM_CHANGELOG", span)),
            _ => None,
        };
        below.or(own).filter(|_| self.updating)
    }

    /// The number of nodes, and of those on the longest path.
    pub fn size_and_depth(&self) -> (usize, usize) {
        let below = self.inputs.iter().map(Plan::size_and_depth);
        below.fold((1, 1), |(size, depth), input| (size + input.0, depth.max(input.1 + 1)))
    }
}

impl Node {
    /// The node's own expressions. Those of a scan are over its table, and are left out.
    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Node::Values(rows) | Node::Expand(rows) => rows.iter_mut().flatten().collect(),
            Node::Project(exprs) | Node::Join(Join { conditions: exprs, .. }) => exprs.iter_mut().collect(),
            Node::Filter(expr) | Node::Unnest { list: expr, .. } => vec![expr],
            Node::Over(over) => over.calls.iter_mut().flat_map(OverCall::inputs_mut).collect(),
            Node::AsOf(join) => join.keys.iter_mut().flatten().chain(&mut join.conditions).collect(),
            Node::Match(pattern) => pattern.exprs_mut(),
            Node::Aggregate(Aggregate { keys, calls, .. }) => {
                keys.iter_mut().chain(calls.iter_mut().flat_map(|call| call.inputs_mut())).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The input columns that the node names by position.
    pub fn positions_mut(&mut self) -> Vec<&mut usize> {
        match self {
            Node::Window { time, partition, .. } => partition.iter_mut().chain([time]).collect(),
            Node::RequireTime(time, _) => vec![time],
            Node::AsOf(join) => join.versioning.iter_mut().flat_map(|versioning| &mut versioning.times).collect(),
            Node::Aggregate(Aggregate { window, .. }) => {
                window.iter_mut().flat_map(|window| window.start.iter_mut().chain([&mut window.column])).collect()
            }
            Node::Rank(Rank { partition, keys, .. }) | Node::Over(Over { partition, keys, .. }) => {
                partition.iter_mut().chain(keys.iter_mut().map(|key| &mut key.column)).collect()
            }
            Node::Sort(Sort { keys, .. }) => keys.iter_mut().map(|key| &mut key.column).collect(),
            Node::Normalize { keys, .. } => keys.iter_mut().collect(),
            Node::Match(pattern) => pattern.positions_mut(),
            _ => Vec::new(),
        }
    }
}
