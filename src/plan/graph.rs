//! Cuts a plan into stages. A stage is a source or a stateful operator, with the stateless steps that follow it.
//!
//! What the consumer needs is passed down the plan, and decides how each aggregate emits and whether it may be
//! spread over several subtasks.

use std::sync::Arc;

use super::logical::WindowGrouping;
use super::{Aggregate, Node, Plan, Scan, SortKey, Windows};
use crate::catalog::Table;
use crate::data::TypeKind;
use crate::expr::Expr;

/// What a consumer needs to see of a result that updates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// Flink's changelog: the effect of each input row, in order.
    Changelog,
    /// Enough changes to keep the current table: one net change for each key and batch of input.
    Table,
    /// Only the final rows, as inserts. The input must be bounded.
    Final,
}

#[derive(Clone, Copy)]
pub struct Demand {
    pub delivery: Delivery,
    /// Whether rows must come in the same order at every parallelism.
    pub ordered: bool,
}

/// Stages feed only later ones. The last is the sink.
pub struct JobGraph {
    pub stages: Vec<Stage>,
}

pub struct Stage {
    pub head: Head,
    pub steps: Vec<Step>,
    /// The stage that takes the output.
    pub consumer: Option<usize>,
    /// With this many leading input columns as a key, the stage may have a subtask for each worker.
    pub partition_keys: Option<usize>,
}

pub enum Head {
    Scan(Scan),
    Values(Vec<Vec<Expr>>, Vec<TypeKind>),
    /// Its input is the keys, then the columns that the calls refer to, then the two ends of a pane if it has
    /// windows.
    Aggregate {
        aggregate: Aggregate,
        delivery: Delivery,
        retracts: bool,
    },
    /// `keep` is how many of the first rows are wanted.
    Sort {
        keys: Vec<SortKey>,
        kinds: Vec<TypeKind>,
        keep: Option<u64>,
    },
    Limit {
        offset: u64,
        count: Option<u64>,
    },
    /// Adds columns that are random or timed, and gives a retraction the values that its row was given.
    Remember {
        input: Vec<TypeKind>,
        exprs: Vec<Expr>,
    },
    Sink,
}

#[derive(Clone)]
pub enum Step {
    Project(Vec<Expr>),
    Filter(Expr),
    Expand(Vec<Vec<Expr>>),
    Window {
        windows: Arc<Windows>,
        time: usize,
    },
    /// Replaces the last column by the two ends of each row's pane, and drops and counts what is late.
    Panes {
        windows: Arc<Windows>,
        by_time: bool,
    },
    Enforce(Arc<Table>),
}

/// The stages that make a plan's output: several after a union.
struct Stream {
    stages: Vec<usize>,
    updating: bool,
}

impl JobGraph {
    pub fn new(plan: Plan, demand: Demand) -> JobGraph {
        let mut graph = JobGraph { stages: Vec::new() };
        let stream = graph.add(plan, demand, None);
        graph.stage(Head::Sink, stream.stages, None, false);
        graph
    }

    fn stage(&mut self, head: Head, inputs: Vec<usize>, partition_keys: Option<usize>, updating: bool) -> Stream {
        let index = self.stages.len();
        inputs.into_iter().for_each(|input| self.stages[input].consumer = Some(index));
        self.stages.push(Stage { head, steps: Vec::new(), consumer: None, partition_keys });
        Stream { stages: vec![index], updating }
    }

    fn step(&mut self, stream: Stream, step: Step) -> Stream {
        stream.stages.iter().for_each(|stage| self.stages[*stage].steps.push(step.clone()));
        stream
    }

    /// Where rows may be retracted, moves the volatile ones of `exprs` into columns that are remembered.
    fn stabilize<'e>(
        &mut self,
        stream: Stream,
        input: &[TypeKind],
        exprs: impl Iterator<Item = &'e mut Expr>,
    ) -> Stream {
        let mut volatile = Vec::new();
        for expr in exprs.filter(|expr| stream.updating && expr.is_volatile()) {
            volatile.push(std::mem::replace(expr, Expr::column(input.len() + volatile.len(), expr.ty.clone())));
        }
        if volatile.is_empty() {
            return stream;
        }
        self.stage(Head::Remember { input: input.to_vec(), exprs: volatile }, stream.stages, None, true)
    }

    /// `keep` is how many of the first rows a LIMIT above wants.
    fn add(&mut self, plan: Plan, demand: Demand, keep: Option<u64>) -> Stream {
        let kinds = |plan: &Plan| plan.fields.iter().map(|field| field.ty.kind.clone()).collect::<Vec<_>>();
        let (output, input_kinds) = (kinds(&plan), plan.inputs.first().map(kinds).unwrap_or_default());
        let passed_on: Vec<Expr> = plan.references().collect();
        let (asked, kept) = match &plan.node {
            Node::Project(_) => (demand, keep),
            Node::Sort(_) => (Demand { delivery: Delivery::Final, ordered: true }, None),
            Node::Limit { offset, count } => {
                (Demand { delivery: Delivery::Final, ordered: true }, count.map(|count| count.saturating_add(*offset)))
            }
            Node::Aggregate(aggregate) if aggregate.calls.iter().any(|call| call.is_ordered()) => {
                (Demand { delivery: Delivery::Changelog, ordered: true }, None)
            }
            _ => (demand, None),
        };
        let inputs: Vec<Stream> = plan.inputs.into_iter().map(|input| self.add(input, asked, kept)).collect();
        let updating = inputs.iter().any(|input| input.updating);
        let input = Stream { stages: inputs.into_iter().flat_map(|input| input.stages).collect(), updating };
        match plan.node {
            Node::Scan(scan) => self.stage(Head::Scan(scan), Vec::new(), None, false),
            Node::Values(rows) => self.stage(Head::Values(rows, output), Vec::new(), None, false),
            Node::Union => input,
            Node::Project(mut columns) => {
                let input = self.stabilize(input, &input_kinds, columns.iter_mut());
                self.step(input, Step::Project(columns))
            }
            Node::Filter(mut condition) => {
                let input = self.stabilize(input, &input_kinds, [&mut condition].into_iter());
                let input = self.step(input, Step::Filter(condition));
                self.step(input, Step::Project(passed_on))
            }
            Node::Expand(mut copies) => {
                let input = self.stabilize(input, &input_kinds, copies.iter_mut().flatten());
                self.step(input, Step::Expand(copies))
            }
            Node::Window { windows, time } => self.step(input, Step::Window { windows, time }),
            Node::Enforce(table) => self.step(input, Step::Enforce(table)),
            Node::Aggregate(aggregate) => self.aggregate(input, &input_kinds, aggregate, demand),
            Node::Sort(keys) => self.stage(Head::Sort { keys, kinds: output, keep }, input.stages, None, false),
            Node::Limit { offset, count } => self.stage(Head::Limit { offset, count }, input.stages, None, false),
        }
    }

    fn aggregate(&mut self, input: Stream, kinds: &[TypeKind], mut aggregate: Aggregate, demand: Demand) -> Stream {
        // Keys and arguments are computed before the exchange, where any worker can do it.
        let mut columns = aggregate.keys.clone();
        for argument in aggregate.calls.iter_mut().flat_map(|call| call.inputs_mut()) {
            let index = columns.iter().position(|column| column == argument).unwrap_or_else(|| {
                columns.push(argument.clone());
                columns.len() - 1
            });
            *argument = Expr::column(index, argument.ty.clone());
        }
        let mut input = self.stabilize(input, kinds, columns.iter_mut());
        columns.extend(
            aggregate.window.iter().map(|window| Expr::column(window.column, kinds[window.column].clone().nullable())),
        );
        input = self.step(input, Step::Project(columns));
        if let Some(WindowGrouping { windows, by_time, .. }) = aggregate.window.clone() {
            input = self.step(input, Step::Panes { windows, by_time });
        }
        let spread = !demand.ordered && !aggregate.keys.is_empty() && aggregate.certain.is_empty();
        let partition_keys = spread.then_some(aggregate.keys.len());
        let updating = aggregate.window.is_none() && demand.delivery != Delivery::Final;
        let head = Head::Aggregate { aggregate, delivery: demand.delivery, retracts: input.updating };
        self.stage(head, input.stages, partition_keys, updating)
    }
}
