//! Cuts plans into stages.
//!
//! What the consumer needs is passed down the plan, and decides how each operator emits and whether it may be
//! spread over several subtasks.

use std::sync::Arc;

use super::names::ColumnNames;
use super::{
    Delivery, Demand, Head, JobGraph, SessionContents, SessionStage, Stage, Step, grouping_sets, shared_scans,
};
use crate::data::{RowKind, TypeKind};
use crate::error::{Error, Result};
use crate::expr::{Expr, kinds_of};
use crate::plan::explain::column_names;
use crate::plan::logical::WindowGrouping;
use crate::plan::{Aggregate, Node, Plan, Windows, current_watermark};
use crate::sql::ast::WindowKind;

const EVERY_CHANGE_IN_ORDER: Demand = Demand { delivery: Delivery::Changelog, ordered: true };

/// The stages that make a plan's output: several after a union.
pub struct Stream {
    stages: Vec<usize>,
    pub kinds: Vec<TypeKind>,
    pub updating: bool,
}

impl Stream {
    pub fn references(&self) -> Vec<Expr> {
        self.kinds.iter().enumerate().map(|(index, kind)| Expr::column(index, kind.clone().nullable())).collect()
    }

    pub fn pick(&self, columns: &[usize]) -> Vec<Expr> {
        let all = self.references();
        columns.iter().map(|column| all[*column].clone()).collect()
    }
}

impl JobGraph {
    /// A job that gives each plan's rows to a sink of its own.
    pub fn new(plans: Vec<(Plan, Demand)>) -> Result<JobGraph> {
        let mut graph = JobGraph { stages: Vec::new() };
        let streams = plans.into_iter().map(|(plan, demand)| graph.meeting(plan, demand)).collect::<Result<_>>()?;
        graph.stage(Head::Sink, streams, None, false);
        shared_scans::merge(&mut graph.stages);
        Ok(graph)
    }

    pub(super) fn stage(
        &mut self,
        head: Head,
        inputs: Vec<Stream>,
        partition_keys: Option<usize>,
        updating: bool,
    ) -> Stream {
        let (index, mut names) = (self.stages.len(), ColumnNames::default());
        for (port, input) in inputs.iter().enumerate() {
            for stage in &input.stages {
                names = ColumnNames::at_head(self.stages[*stage].settle_names());
                (self.stages[*stage].consumer, self.stages[*stage].port) = (Some(index), port);
            }
        }
        self.stages.push(Stage {
            head,
            steps: Vec::new(),
            consumer: None,
            port: 0,
            partition_keys,
            broadcast_port: None,
            names,
        });
        let kinds = inputs.into_iter().next().map(|input| input.kinds).unwrap_or_default();
        Stream { stages: vec![index], kinds, updating }
    }

    pub(super) fn step(&mut self, stream: Stream, step: Step) -> Stream {
        stream.stages.iter().for_each(|stage| self.stages[*stage].steps.push(step.clone()));
        stream
    }

    /// Puts keys before the columns. They are computed before the exchange, where any worker can do it.
    pub(super) fn keyed(&mut self, stream: Stream, keys: Vec<Expr>) -> Stream {
        let columns = [keys, stream.references()].concat();
        self.step(stream, Step::Project(columns))
    }

    /// Where rows may be retracted, moves the volatile ones of `exprs` into columns that are remembered.
    pub(super) fn stabilize<'e>(&mut self, stream: Stream, exprs: impl Iterator<Item = &'e mut Expr>) -> Stream {
        let mut volatile = Vec::new();
        for expr in exprs.filter(|expr| stream.updating && expr.is_volatile()) {
            volatile.push(std::mem::replace(expr, Expr::column(stream.kinds.len() + volatile.len(), expr.ty.clone())));
        }
        if volatile.is_empty() {
            return stream;
        }
        self.stage(Head::Remember { input: stream.kinds.clone(), exprs: volatile }, vec![stream], None, true)
    }

    /// As [`Self::add`], but final rows are sure to be only inserts, even those of a changelog table.
    pub(super) fn meeting(&mut self, plan: Plan, demand: Demand) -> Result<Stream> {
        let is_final = demand.delivery == Delivery::Final && plan.bounded;
        let stream = self.add(plan, demand)?;
        if !is_final || !stream.updating {
            return Ok(stream);
        }
        Ok(self.stage(Head::Materialize(stream.kinds.clone()), vec![stream], None, false))
    }

    pub(super) fn add(&mut self, plan: Plan, mut demand: Demand) -> Result<Stream> {
        if demand.delivery == Delivery::Final && !plan.bounded {
            demand.delivery = Delivery::Changelog;
        }
        let names = column_names(&plan);
        let Plan { mut node, mut inputs, fields, .. } = plan;
        current_watermark::check(&mut node, &inputs)?;
        let kinds: Vec<TypeKind> = fields.into_iter().map(|field| field.ty.kind).collect();
        let stream = match node {
            Node::Scan(scan) => {
                let updating = scan.traits.updating;
                self.stage(Head::Scan(*scan), Vec::new(), None, updating)
            }
            Node::Values(rows) => self.stage(Head::Values(rows, kinds.clone()), Vec::new(), None, false),
            Node::Union => {
                let streams = inputs.into_iter().map(|input| self.add(input, demand)).collect::<Result<Vec<_>>>()?;
                let updating = streams.iter().any(|stream| stream.updating);
                Stream {
                    stages: streams.into_iter().flat_map(|stream| stream.stages).collect(),
                    kinds: Vec::new(),
                    updating,
                }
            }
            Node::AsOf(join) => self.as_of(inputs, join, demand)?,
            Node::Join(join) => self.join(inputs, join, demand)?,
            node => self.unary(node, inputs.remove(0), demand)?,
        };
        stream.stages.iter().for_each(|stage| self.stages[*stage].name_output(names.clone()));
        Ok(Stream { kinds, ..stream })
    }

    fn unary(&mut self, mut node: Node, input: Plan, demand: Demand) -> Result<Stream> {
        let asked = match node {
            Node::Aggregate(aggregate) => return self.aggregate(input, aggregate, demand),
            Node::Rank(rank) => return self.rank(input, rank, demand),
            Node::Sort(sort) => return self.sort(input, sort, demand),
            Node::Window { windows, time, partition } if windows.kind == WindowKind::Session => {
                return self.session_rows(input, windows, (time, &partition), demand);
            }
            Node::Over(over) => return self.over(input, over, demand),
            Node::Match(pattern) => return self.pattern(input, *pattern, demand),
            Node::ToChangelog(_) => EVERY_CHANGE_IN_ORDER,
            Node::Limit { .. } => Demand { delivery: Delivery::Table, ordered: true },
            Node::FromChangelog(..) => Demand { ordered: true, ..demand },
            _ => demand,
        };
        let input = self.add(input, asked)?;
        let passed_on = input.references();
        let input = self.stabilize(input, node.exprs_mut().into_iter());
        Ok(match node {
            Node::Project(columns) => self.step(input, Step::Project(columns)),
            Node::Filter(condition) => {
                let input = self.step(input, Step::Filter(condition));
                self.step(input, Step::Project(passed_on))
            }
            Node::Expand(copies) => {
                let in_order = demand.ordered || demand.delivery == Delivery::Changelog;
                self.step(input, Step::Expand { copies, in_order })
            }
            Node::Unnest { list, outer } => {
                let input = self.step(input, Step::Project([passed_on, vec![list]].concat()));
                self.step(input, Step::Unnest { outer })
            }
            Node::Window { windows, time, .. } => self.step(input, Step::Window { windows, time }),
            Node::RequireTime(time, span) => self.step(input, Step::RequireTime(time, span)),
            Node::Enforce { table, drops } => self.step(input, Step::Enforce { table, drops }),
            Node::ToChangelog(codes) => Stream { updating: false, ..self.step(input, Step::ToChangelog(codes)) },
            Node::FromChangelog(codes, span) => {
                let updating = codes.iter().any(|(kind, _)| *kind != RowKind::Insert);
                Stream { updating, ..self.step(input, Step::FromChangelog(codes, span)) }
            }
            Node::Limit { offset, count } => self.stage(Head::Limit { offset, count }, vec![input], None, false),
            Node::Normalize { keys, drop_duplicates } => {
                let (columns, kinds) = (input.pick(&keys), input.kinds.clone());
                let head = Head::Normalize { keys: kinds_of(&columns), kinds, drop_duplicates };
                let input = self.keyed(input, columns);
                self.stage(head, vec![input], spread(keys.len(), demand), true)
            }
            _ => return Err(Error::internal("this node has no single input")),
        })
    }

    fn aggregate(&mut self, mut input: Plan, mut aggregate: Aggregate, demand: Demand) -> Result<Stream> {
        let sets = grouping_sets::merge_instead(&mut input, &aggregate, demand);
        let by_arrival = aggregate.calls.iter().any(|call| call.is_ordered());
        let input = self.add(input, if by_arrival { EVERY_CHANGE_IN_ORDER } else { demand })?;
        let start = aggregate.window.as_ref().and_then(|window| window.start);
        aggregate.keys.extend(input.pick(start.as_slice()));
        let mut columns = aggregate.keys.clone();
        for argument in aggregate.calls.iter_mut().flat_map(|call| call.inputs_mut()) {
            *argument = Expr::column(argument.place_in(&mut columns), argument.ty.clone());
        }
        columns.extend(aggregate.window.iter().flat_map(|window| input.pick(&[window.column])));
        let mut input = self.stabilize(input, columns.iter_mut());
        input = self.step(input, Step::Project(columns));
        let (keys, calls) = (aggregate.keys.len(), aggregate.calls.len());
        let partition_keys = spread(keys, demand).filter(|_| aggregate.certain.is_empty());
        match aggregate.window.clone() {
            Some(WindowGrouping { windows, by_time: true, .. }) if windows.kind == WindowKind::Session => {
                let contents = SessionContents::Aggregates { calls: aggregate.calls, retracts: input.updating };
                let head = Head::Session(SessionStage { windows, keys: kinds_of(&aggregate.keys), contents });
                return Ok(self.stage(head, vec![input], partition_keys, false));
            }
            Some(WindowGrouping { windows, by_time, .. }) => input = self.step(input, Step::Panes { windows, by_time }),
            None => {}
        }
        let changes = aggregate.window.is_none() && (input.updating || !aggregate.calls.is_empty());
        let head = Head::Aggregate { aggregate, sets, delivery: demand.delivery, retracts: input.updating };
        let output = self.stage(head, vec![input], partition_keys, changes && demand.delivery != Delivery::Final);
        if start.is_none() {
            return Ok(output);
        }
        // A session's start was the last key, and takes its place among the window columns.
        let columns = (0..keys - 1).chain(keys..keys + calls).chain([keys - 1, keys + calls + 1, keys + calls + 2]);
        Ok(self.step(output, Step::Project(columns.map(Expr::any_column).collect())))
    }

    /// Makes each row's last two columns the pane of the window whose end is in this column. Late rows go.
    pub(super) fn in_windows(&mut self, stream: Stream, keys: Vec<Expr>, windows: &Arc<Windows>, end: usize) -> Stream {
        let columns = [keys, stream.references(), stream.pick(&[end])].concat();
        let stream = self.step(stream, Step::Project(columns));
        self.step(stream, Step::Panes { windows: windows.clone(), by_time: false })
    }
}

/// How many leading columns choose the subtask, if there may be several.
pub fn spread(keys: usize, demand: Demand) -> Option<usize> {
    (keys > 0 && !demand.ordered).then_some(keys)
}
