//! Binds calls with OVER. All are made of three kinds: an aggregate of a frame, a shift and a place.

use super::Binder;
use super::expr::ExprBinder;
use super::frame::row_count;
use super::pending::Pending;
use crate::data::{TypeKind, Value};
use crate::error::{Error, Result, Span};
use crate::expr::{Expr, Op};
use crate::function::aggregate::{self, AggregateCall};
use crate::function::scalar;
use crate::plan::over::{Edge, Frame, Over, OverCall};
use crate::plan::{Clock, Field, Node, Plan, Rank, SortKey};
use crate::sql::ast::{self, RankFunction};

/// The functions that have a value only with OVER.
pub const FUNCTIONS: [&str; 8] =
    ["ROW_NUMBER", "RANK", "DENSE_RANK", "PERCENT_RANK", "CUME_DIST", "NTILE", "LAG", "LEAD"];

const WHOLE_PARTITION: Frame = Frame { start: Edge::Unbounded, end: Edge::Unbounded };

/// The partition and the order of an OVER clause.
#[derive(Clone, PartialEq)]
pub struct Arrangement {
    /// The partition's, and then one for each key.
    pub exprs: Vec<Expr>,
    /// Their columns are positions among those expressions.
    keys: Vec<SortKey>,
}

impl Arrangement {
    /// The plan with a column for each expression, the partition's columns, and the keys.
    fn place(self, plan: Plan) -> (Plan, Vec<usize>, Vec<SortKey>) {
        let (plan, mut columns) = plan.with_columns(self.exprs);
        let keys: Vec<SortKey> = self.keys.iter().map(|key| SortKey { column: columns[key.column], ..*key }).collect();
        columns.truncate(columns.len() - keys.len());
        (plan, columns, keys)
    }

    pub fn is_by_time(&self, input: &Plan) -> bool {
        let first = self.keys.first().and_then(|key| self.exprs[key.column].as_column());
        first.is_some_and(|column| input.fields[column].clock != Clock::EndOfInput)
    }
}

/// Builds the expression of one call.
struct Builder<'b, 'a, 'g, 'c> {
    binder: &'b mut ExprBinder<'a, 'g, 'c>,
    arrangement: Arrangement,
    span: &'b Span,
}

impl ExprBinder<'_, '_, '_> {
    pub(super) fn over(&mut self, call: &ast::Call, window: &ast::OverClause, span: &Span) -> Result<Expr> {
        if !std::mem::take(&mut self.takes_over) {
            return Err(Error::invalid(format!("OVER cannot be used here in {}", self.clause))
                .hint("filter by it with QUALIFY, or compute it in a subquery"));
        }
        let bound = self.over_call(call, window, span);
        self.takes_over = true;
        bound
    }

    fn over_call(&mut self, call: &ast::Call, window: &ast::OverClause, span: &Span) -> Result<Expr> {
        let (name, ast::OverClause { partition_by, order_by, frame }) = (call.name.text.as_str(), window);
        let exprs = self.bind_all(partition_by.iter().chain(order_by.iter().map(|key| &key.expr)))?;
        let key = |(key, column): (&ast::OrderKey, usize)| SortKey {
            column,
            descending: key.descending,
            nulls_first: key.nulls_first,
        };
        let keys = order_by.iter().zip(partition_by.len()..).map(key).collect();
        let (args, bound_frame) =
            (self.bind_all(&call.args)?, self.frame(frame.as_ref(), &exprs[partition_by.len()..])?);
        let filter = call.filter.as_ref().map(|filter| self.condition(filter)).transpose()?;
        let mut builder = Builder { binder: self, arrangement: Arrangement { exprs, keys }, span };
        if aggregate::exists(name) {
            // With no order every row is a peer of every other.
            let whole = order_by.is_empty() && bound_frame.end == Edge::PEERS;
            let frame = if whole { WHOLE_PARTITION } else { bound_frame };
            let may_be_empty = filter.is_some() || frame.start.follows() || frame.end.precedes();
            let mut bound = AggregateCall::new(name, args, may_be_empty, builder.binder.zone, span)?;
            (bound.filter, bound.distinct, bound.ignore_nulls) = (filter, call.distinct, call.ignore_nulls);
            return builder.defer(OverCall::Aggregate(bound, frame));
        }
        if !FUNCTIONS.contains(&name) {
            let names = aggregate::all().flat_map(|function| function.names).chain(&FUNCTIONS);
            let error = Error::invalid(format!("{name} cannot be used with OVER")).suggest(name, names);
            return Err(error.hint(format!("OVER follows an aggregate, or {}", FUNCTIONS.join(", "))));
        }
        let is_shift = matches!(name, "LAG" | "LEAD");
        if call.distinct || filter.is_some() || call.ignore_nulls && !is_shift {
            let clauses = if is_shift { "DISTINCT or FILTER" } else { "DISTINCT, FILTER or IGNORE NULLS" };
            return Err(Error::invalid(format!("{name} takes no {clauses}")));
        }
        if frame.is_some() {
            return Err(Error::invalid(format!("{name} takes no ROWS or RANGE")).hint("remove the frame"));
        }
        match (name, &args[..]) {
            ("ROW_NUMBER", []) => builder.rank(RankFunction::RowNumber),
            ("RANK", []) => builder.rank(RankFunction::Rank),
            ("DENSE_RANK", []) => builder.rank(RankFunction::DenseRank),
            ("PERCENT_RANK", []) => builder.percent_rank(),
            ("CUME_DIST", []) => {
                // As in Flink, rows that tie get different shares.
                let (so_far, all) = (builder.defer(OverCall::Place(RankFunction::RowNumber))?, builder.count_all()?);
                builder.ratio(so_far, all)
            }
            ("NTILE", [buckets]) => {
                builder.bucket(row_count(buckets, 1).map_err(|error| error.at(&call.args[0].span))?)
            }
            (_, [value, rest @ ..]) if is_shift && rest.len() <= 2 => {
                let rows = rest.first().map_or(Ok(1), |rows| row_count(rows, i64::MIN));
                let rows = rows.map_err(|error| error.at(&call.args[1].span))?;
                builder.shift(value, if name == "LAG" { -rows } else { rows }, rest.get(1), call.ignore_nulls)
            }
            _ => {
                let parameters = if is_shift {
                    "value [, rows [, default]]"
                } else if name == "NTILE" {
                    "buckets"
                } else {
                    ""
                };
                Err(Error::invalid(format!("{name} has the wrong number of arguments"))
                    .hint(format!("write {name}({parameters})")))
            }
        }
    }
}

fn number(value: i64) -> Expr {
    Expr::literal(Value::Int(value), TypeKind::BigInt.not_null())
}

impl Builder<'_, '_, '_, '_> {
    fn defer(&mut self, call: OverCall) -> Result<Expr> {
        let ty = call.ty();
        self.binder.defer(Pending::Over(self.arrangement.clone(), call, self.span.clone()), ty)
    }

    fn call<const N: usize>(&self, name: &str, args: [Expr; N]) -> Result<Expr> {
        scalar::call(name, args.into(), self.binder.zone, self.span)
    }

    /// A rank has a node of its own, since a filter on it makes a top-N.
    fn rank(&mut self, function: RankFunction) -> Result<Expr> {
        let (partition, keys, span) = (Vec::new(), Vec::new(), self.span.clone());
        let rank = Rank { function, partition, keys, range: 1..=u64::MAX, numbered: true, ttl: None, span };
        self.binder.defer(Pending::Rank(self.arrangement.clone(), rank), TypeKind::BigInt.not_null())
    }

    fn count_all(&mut self) -> Result<Expr> {
        let count = AggregateCall::new("COUNT", Vec::new(), false, self.binder.zone, self.span)?;
        self.defer(OverCall::Aggregate(count, WHOLE_PARTITION))
    }

    fn ratio(&self, part: Expr, whole: Expr) -> Result<Expr> {
        self.call("/", [part.cast(&TypeKind::Double, self.binder.zone, self.span)?, whole])
    }

    fn percent_rank(&mut self) -> Result<Expr> {
        let (rank, all) = (self.defer(OverCall::Place(RankFunction::Rank))?, self.count_all()?);
        let others = self.call("GREATEST", [self.call("-", [all, number(1)])?, number(1)])?;
        self.ratio(self.call("-", [rank, number(1)])?, others)
    }

    /// The first buckets have one row more than the rest. Counting either from the start or from the end as if all
    /// were that size comes out too low, except in the part that is.
    fn bucket(&mut self, buckets: i64) -> Result<Expr> {
        let (place, all) = (self.defer(OverCall::Place(RankFunction::RowNumber))?, self.count_all()?);
        let buckets = self.call("LEAST", [number(buckets), all.clone()])?;
        let small = self.call("/", [all.clone(), buckets.clone()])?;
        let large = self.call("+", [small.clone(), number(1)])?;
        let large_before = self.call("/", [self.call("-", [place.clone(), number(1)])?, large])?;
        let small_after = self.call("/", [self.call("-", [all, place])?, small])?;
        self.call("GREATEST", [self.call("+", [large_before, number(1)])?, self.call("-", [buckets, small_after])?])
    }

    fn shift(&mut self, value: &Expr, by: i64, default: Option<&Expr>, ignore_nulls: bool) -> Result<Expr> {
        let shifted = match by {
            _ if !ignore_nulls || by == 0 => self.defer(OverCall::Shift(value.clone(), by))?,
            -1 => self.nearest("LAST_VALUE", value, Frame { start: Edge::Unbounded, end: Edge::Rows(by) })?,
            1 => self.nearest("FIRST_VALUE", value, Frame { start: Edge::Rows(by), end: Edge::Unbounded })?,
            _ => return Err(Error::unsupported("IGNORE NULLS with a distance of more than one row")),
        };
        let Some(default) = default else { return Ok(shifted) };
        let has_row = match ignore_nulls && by != 0 {
            true => self.call("IS NOT NULL", [shifted.clone()])?,
            false => self.defer(OverCall::Shift(Expr::boolean(true), by))?,
        };
        let (results, ty) = self.binder.unify(vec![shifted, default.clone()], self.span)?;
        Expr::new(
            Op::Case,
            [vec![has_row], results].concat(),
            ty.with_nullable(value.ty.nullable || default.ty.nullable),
        )
    }

    fn nearest(&mut self, name: &str, value: &Expr, frame: Frame) -> Result<Expr> {
        let call = AggregateCall::new(name, vec![value.clone()], true, self.binder.zone, self.span)?;
        self.defer(OverCall::Aggregate(call, frame))
    }
}

/// A sliding frame over the time of an endless stream needs a watermark, or no row could ever be forgotten.
fn check_frames_can_close(over: &Over, input: &Plan) -> Result<()> {
    let slides = over.calls.iter().any(|call| call.frame().start != Edge::Unbounded);
    let Some(key) = over.keys.first().filter(|key| slides && !key.descending && !input.bounded && !input.updating)
    else {
        return Ok(());
    };
    let time = &input.fields[key.column];
    if time.clock != Clock::EndOfInput || !time.ty.kind.is_date_or_timestamp() {
        return Ok(());
    }
    let message = "the time in this ORDER BY has no watermark, so its frames would never be complete";
    Err(input.lacks_watermark(key.column, message.into()).at(&over.span))
}

impl Binder<'_> {
    /// Adds a column for each call.
    pub(super) fn attach_over(
        &mut self,
        plan: Plan,
        mut arrangement: Arrangement,
        mut calls: Vec<OverCall>,
        span: Span,
    ) -> Result<Plan> {
        let exprs = arrangement.exprs.iter_mut().chain(calls.iter_mut().flat_map(OverCall::inputs_mut));
        let plan = self.resolve(plan, exprs.collect())?;
        let (input, partition, keys) = arrangement.place(plan);
        let over = Over { partition, keys, calls, ttl: self.ttl, span };
        check_frames_can_close(&over, &input)?;
        let fields = over.fields(&input);
        Ok(Plan::new(Node::Over(over), vec![input], fields))
    }

    pub(super) fn attach_rank(&mut self, plan: Plan, mut arrangement: Arrangement, mut rank: Rank) -> Result<Plan> {
        let plan = self.resolve(plan, arrangement.exprs.iter_mut().collect())?;
        let input;
        (input, rank.partition, rank.keys) = arrangement.place(plan);
        let place = Field::new("", TypeKind::BigInt.not_null());
        let fields = input.fields.iter().cloned().chain([place]).collect();
        Ok(Plan::new(Node::Rank(rank), vec![input], fields).rebuilt())
    }
}
