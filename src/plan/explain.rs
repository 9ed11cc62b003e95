//! Describes a plan for EXPLAIN. No option of a table is shown, so no secret is.

use super::as_of::AsOfJoin;
use super::over::{Edge, Over, OverCall, OverTiming};
use super::timed::JoinTiming;
use super::{Aggregate, JoinKind, Node, Plan, SortKey, Ttl};
use crate::data::text::CellWriter;
use crate::data::{ChangeBatch, Column, Zone};
use crate::expr::{Expr, Op};
use crate::function::aggregate::AggregateCall;

/// The kinds of change that a node may emit besides inserts.
#[derive(Clone, Copy, Default)]
struct Mode {
    updates: bool,
    deletes: bool,
}

impl Mode {
    fn of(plan: &Plan, inputs: &[Mode]) -> Mode {
        let passed =
            Mode { updates: inputs.iter().any(|mode| mode.updates), deletes: inputs.iter().any(|mode| mode.deletes) };
        let retracts = passed.updates || passed.deletes;
        match &plan.node {
            _ if !plan.updating => Mode::default(),
            Node::Aggregate(aggregate) => Mode { updates: !aggregate.calls.is_empty(), deletes: retracts },
            Node::Join(join) if join.kind != JoinKind::Inner => {
                Mode { updates: passed.updates && !join.kind.pairs(), deletes: true }
            }
            Node::Rank(rank) if *rank.range.end() == 1 && !retracts && rank.clock(&plan.inputs[0]).is_some() => {
                Mode { updates: true, deletes: false }
            }
            Node::AsOf(_) => inputs[0],
            Node::Normalize { .. }
            | Node::Scan(_)
            | Node::Over(_)
            | Node::Rank(_)
            | Node::Sort(_)
            | Node::FromChangelog(..) => Mode { updates: true, deletes: true },
            _ => passed,
        }
    }

    /// As Flink writes it.
    fn text(self) -> String {
        format!("I{}{}", if self.updates { ",UB,UA" } else { "" }, if self.deletes { ",D" } else { "" })
    }
}

/// A line for each node, indented under its consumer, with the node's changelog mode. `sink` is the top line.
pub fn explain(plan: &Plan, sink: Option<&str>, zone: Zone) -> Vec<[String; 2]> {
    let mut lines: Vec<[String; 2]> = sink.iter().map(|name| [format!("Insert into {name}"), String::new()]).collect();
    let depth = lines.len();
    let mode = add_lines(plan, depth, zone, &mut lines);
    lines[0][1] = mode.text();
    lines
}

fn add_lines(plan: &Plan, depth: usize, zone: Zone, lines: &mut Vec<[String; 2]>) -> Mode {
    let sides = if let Node::Join(_) | Node::AsOf(_) = plan.node { ["left.", "right."] } else { [""; 2] };
    let inputs = plan.inputs.iter().zip(sides);
    let names: Vec<String> = inputs
        .flat_map(|(input, side)| column_names(input).into_iter().map(move |name| format!("{side}{name}")))
        .collect();
    let keeps_all = matches!(&plan.node, Node::Project(columns) if columns.iter().map(Expr::as_column).eq((0..names.len()).map(Some)));
    if keeps_all && column_names(plan) == names {
        return add_lines(&plan.inputs[0], depth, zone, lines);
    }
    let own = lines.len();
    lines.push([format!("{}{}", "  ".repeat(depth), Words { names, zone }.node(plan)), String::new()]);
    let inputs: Vec<Mode> = plan.inputs.iter().map(|input| add_lines(input, depth + 1, zone, lines)).collect();
    let mode = Mode::of(plan, &inputs);
    lines[own][1] = mode.text();
    mode
}

/// A column that the planner added goes by its position.
pub(super) fn column_names(plan: &Plan) -> Vec<String> {
    let name = |(index, field): (usize, &super::Field)| {
        if field.name.is_empty() { format!("${index}") } else { field.name.clone() }
    };
    plan.fields.iter().enumerate().map(name).collect()
}

/// Expressions over columns of these names, as they are written in a plan.
pub(super) fn expr_texts(exprs: &[Expr], names: Vec<String>) -> Vec<String> {
    let words = Words { names, zone: Zone::UTC };
    exprs.iter().map(|expr| words.expr(expr)).collect()
}

fn commas(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

/// A labelled part of a line, or nothing if it is empty.
fn part(label: &str, text: String) -> String {
    if text.is_empty() { text } else { format!(" {label} {text}") }
}

fn ttl(ttls: &[Ttl]) -> String {
    let each = ttls.iter().map(|ttl| ttl.map_or("none".into(), |millis| format!("{millis} ms")));
    part("with state TTL", if ttls.iter().any(Option::is_some) { commas(each) } else { String::new() })
}

/// Writes a node over input columns of these names.
struct Words {
    names: Vec<String>,
    zone: Zone,
}

impl Words {
    fn node(&self, plan: &Plan) -> String {
        let limit = |offset: &u64, count: &Option<u64>| {
            let offset = Some(offset).filter(|offset| **offset > 0);
            part("limit", commas(count.map(|count| count.to_string())))
                + &part("offset", commas(offset.map(u64::to_string)))
        };
        match &plan.node {
            Node::Scan(scan) => {
                let columns = column_names(plan).into_iter().take(scan.columns.len());
                let watermark = commas(scan.event_time.iter().map(|event| event.name.clone()));
                format!(
                    "Scan {} ({}){}",
                    scan.table.name.text,
                    commas(columns),
                    part("with a watermark for", watermark)
                )
            }
            Node::Values(rows) => format!("Values, {}", crate::error::counted(rows.len(), "row")),
            Node::Project(columns) => {
                let named = columns.iter().map(|column| self.expr(column)).zip(column_names(plan));
                format!(
                    "Project {}",
                    commas(named.map(|(expr, name)| if expr == name { name } else { format!("{expr} AS {name}") }))
                )
            }
            Node::Filter(condition) => format!("Filter {}", self.expr(condition)),
            Node::Expand(copies) => format!("Expand into {} grouping sets", copies.len()),
            Node::Window { windows, time, partition } => format!(
                "{:?} windows on {}{}",
                windows.kind,
                self.names[*time],
                part("for each", self.columns(partition))
            ),
            Node::RequireTime(time, _) => format!("Check that {} is not NULL", self.names[*time]),
            Node::AsOf(AsOfJoin { outer, keys, conditions, versioning }) => {
                let keys = keys[0].iter().zip(&keys[1]).map(|(a, b)| format!("({} = {})", self.expr(a), self.expr(b)));
                let on = part(
                    "on",
                    keys.chain(conditions.iter().map(|condition| self.expr(condition)))
                        .collect::<Vec<_>>()
                        .join(" AND "),
                );
                let kind = if *outer { "Left" } else { "Inner" };
                match versioning {
                    Some(it) => format!("{kind} temporal join as of {}{on}{}", self.names[it.times[0]], ttl(&[it.ttl])),
                    None => format!("{kind} lookup join{on}"),
                }
            }
            Node::Unnest { list, outer } => {
                format!("{} {}", if *outer { "Left unnest" } else { "Unnest" }, self.expr(list))
            }
            Node::Aggregate(aggregate) => self.aggregate(aggregate),
            Node::Join(join) => {
                let conditions: Vec<String> = join.conditions.iter().map(|condition| self.expr(condition)).collect();
                let (timing, ttl) = match join.timing(&plan.inputs) {
                    Some(JoinTiming::Window { .. }) => (" window", String::new()),
                    Some(JoinTiming::Interval(..)) => (" interval", String::new()),
                    None => ("", ttl(&join.ttl)),
                };
                format!("{:?}{timing} join{}{ttl}", join.kind, part("on", conditions.join(" AND ")))
            }
            Node::Rank(rank) => {
                let places = if rank.has_end() {
                    format!("{} to {}", rank.range.start(), rank.range.end())
                } else {
                    String::new()
                };
                let clauses = part("for each", self.columns(&rank.partition)) + &part("by", self.order(&rank.keys));
                format!("{:?}{}{clauses}{}", rank.function, part("places", places), ttl(&[rank.ttl]))
            }
            Node::Over(over) => self.over(over, &plan.inputs[0]),
            Node::Match(pattern) => pattern.describe(&self.names),
            Node::Union => "Union all".into(),
            Node::Sort(sort) => {
                format!("Sort{}{}", part("by", self.order(&sort.keys)), limit(&sort.offset, &sort.count))
            }
            Node::Limit { offset, count } => format!("First rows{}", limit(offset, count)),
            Node::Normalize { keys, .. } => format!("Normalize changes by {}", self.columns(keys)),
            Node::ToChangelog(_) => "To changelog".into(),
            Node::FromChangelog(..) => "From changelog".into(),
            Node::Enforce { .. } => "Check NOT NULL".into(),
        }
    }

    fn call(&self, call: &AggregateCall) -> String {
        let (distinct, filter) = (if call.distinct { "DISTINCT " } else { "" }, self.list(call.filter.as_slice()));
        let args = if call.args.is_empty() { "*".into() } else { self.list(&call.args) };
        format!("{}({distinct}{args}){}", call.name, part("FILTER", filter))
    }

    fn over(&self, over: &Over, input: &Plan) -> String {
        let edge = |edge| match edge {
            Edge::Unbounded => "unbounded".into(),
            Edge::Rows(by) => format!("row {by:+}"),
            Edge::Range(by) => format!("value {by:+}"),
            Edge::RealRange(by) => format!("value {by:+}"),
        };
        let calls = over.calls.iter().map(|call| match call {
            OverCall::Aggregate(call, frame) => {
                format!("{} from {} to {}", self.call(call), edge(frame.start), edge(frame.end))
            }
            OverCall::Shift(value, by) => format!("{} at {}", self.expr(value), edge(Edge::Rows(*by))),
            OverCall::Place(function) => format!("{function:?}"),
        });
        let (timing, ttl) = match over.timing(input) {
            OverTiming::InTime(_) => ("in time", ttl(&[over.ttl])),
            OverTiming::AtEnd => ("at the end", String::new()),
            OverTiming::Revised => ("with revisions", ttl(&[over.ttl])),
        };
        let clauses = part("for each", self.columns(&over.partition)) + &part("by", self.order(&over.keys));
        format!("Over {timing}: {}{clauses}{ttl}", commas(calls))
    }

    fn aggregate(&self, Aggregate { keys, calls, window, ttl: time_to_live, .. }: &Aggregate) -> String {
        let calls = calls.iter().map(|call| self.call(call));
        let last = match window {
            Some(window) => format!(" in {:?} windows on {}", window.windows.kind, self.names[window.column]),
            None => ttl(&[*time_to_live]),
        };
        format!("Aggregate{}{}{last}", part("to", commas(calls)), part("by", self.list(keys)))
    }

    fn columns(&self, positions: &[usize]) -> String {
        commas(positions.iter().map(|position| self.names[*position].clone()))
    }

    fn order(&self, keys: &[SortKey]) -> String {
        commas(
            keys.iter().map(|key| format!("{}{}", self.names[key.column], if key.descending { " DESC" } else { "" })),
        )
    }

    fn list(&self, exprs: &[Expr]) -> String {
        commas(exprs.iter().map(|expr| self.expr(expr)))
    }

    fn expr(&self, expr: &Expr) -> String {
        let infix = |operator: &str| {
            format!(
                "({})",
                expr.args.iter().map(|arg| self.expr(arg)).collect::<Vec<_>>().join(&format!(" {operator} "))
            )
        };
        match &expr.op {
            Op::Column(index) => self.names.get(*index).cloned().unwrap_or_else(|| format!("${index}")),
            Op::Literal(_, array) => {
                let (batch, mut bytes) = (ChangeBatch::inserts(vec![array.clone()], 1), Vec::new());
                let is_known =
                    CellWriter::new(&batch, &[Column::new("", expr.ty.clone())], self.zone).write(0, 0, &mut bytes);
                match String::from_utf8_lossy(&bytes) {
                    _ if !is_known => "NULL".into(),
                    text if expr.ty.kind.is_numeric() => text.into(),
                    text => format!("'{}'", text.replace('\'', "''")),
                }
            }
            Op::Call(callee) if expr.args.len() == 2 && !callee.name.starts_with(char::is_alphabetic) => {
                infix(&callee.name)
            }
            Op::Call(callee) => format!("{}({})", callee.name, self.list(&expr.args)),
            Op::And => infix("AND"),
            Op::Or => infix("OR"),
            Op::Case => format!("CASE({})", self.list(&expr.args)),
            Op::Coalesce => format!("COALESCE({})", self.list(&expr.args)),
            Op::Outer { .. } | Op::Pending(_) => "?".into(),
        }
    }
}
