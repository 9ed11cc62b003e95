//! Describes a job graph and its subtasks. No option of a table is shown, so no secret is.

use super::graph::{Head, JobGraph, Partitioner, Stage, Step};

/// The threads that a job gets.
#[derive(Clone, Copy)]
pub struct Workers {
    pub count: usize,
    pub one_because: Option<&'static str>,
}

/// A job as it runs.
#[derive(Clone, Debug)]
pub struct JobLayout {
    /// The number of threads.
    pub workers: usize,
    /// Why there is only one, if the settings allow more.
    pub one_worker_because: Option<&'static str>,
    /// Each feeds only a later one. The last is the sink.
    pub vertices: Vec<Vertex>,
}

/// A chain of operators that hand rows on by a call.
#[derive(Clone, Debug)]
pub struct Vertex {
    /// Their names, in order. There is at least one.
    pub chain: Vec<String>,
    /// How many subtasks run the chain.
    pub subtasks: usize,
    /// How its work is divided.
    pub division: Division,
    /// Where its rows go, unless it is the sink.
    pub output: Option<JobEdge>,
}

/// How the work of a vertex is divided among subtasks, or why it is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Division {
    /// Whichever worker is free takes the next chunk of input.
    AnyWorker,
    /// Each subtask has a share of the keys.
    ByKey,
    /// Each subtask of a join has all of one side, and any share of the other.
    WithCopy,
    /// Each subtask runs stateless steps on whatever it is sent.
    AsSent,
    /// It has keys, but its consumer needs rows in a repeatable order.
    KeepsOrder,
    /// One subtask must see all rows.
    Whole,
}

/// The way from a vertex to its consumer.
#[derive(Clone, Debug)]
pub struct JobEdge {
    /// The consumer's position among the vertices.
    pub to: usize,
    /// How it chooses the consumer's subtask.
    pub partitioner: Partitioner,
    /// What is hashed, if anything is.
    pub keys: Vec<String>,
    /// Which input of the consumer it is, if that has several: a side of a join, or a table.
    pub input: Option<String>,
}

impl JobLayout {
    /// `sinks` names what each of the job's plans is written to.
    pub(crate) fn of(graph: &JobGraph, workers: Workers, sinks: &[String]) -> JobLayout {
        let Workers { count: workers, one_because: one_worker_because } = workers;
        let vertex = |stage: &Stage| {
            let mut chain: Vec<String> = head_name(&stage.head, graph, sinks).into_iter().collect();
            chain.extend(stage.steps.iter().filter(|step| !step.only_picks_columns()).map(|it| step_name(it).into()));
            if chain.is_empty() {
                chain.push("Project".into());
            }
            let output = stage.consumer.map(|to| edge(graph, stage, to, sinks));
            Vertex { chain, subtasks: stage.subtasks(workers), division: division(stage), output }
        };
        JobLayout { workers, one_worker_because, vertices: graph.stages.iter().map(vertex).collect() }
    }
}

fn edge(graph: &JobGraph, stage: &Stage, to: usize, sinks: &[String]) -> JobEdge {
    let partitioner = graph.partitioner(stage);
    let keys = if let Partitioner::Hash(keys) = partitioner { keys } else { 0 };
    let input = match graph.stages[to].head {
        Head::Sink => sinks.get(stage.port).filter(|_| sinks.len() > 1).cloned(),
        _ => (graph.stages.iter().any(|other| other.consumer == Some(to) && other.port > 0))
            .then(|| if stage.port == 0 { "left" } else { "right" }.into()),
    };
    JobEdge { to, partitioner, keys: stage.names.columns.iter().take(keys).cloned().collect(), input }
}

fn division(stage: &Stage) -> Division {
    match &stage.head {
        _ if stage.is_source() => Division::AnyWorker,
        _ if stage.broadcast_port.is_some() => Division::WithCopy,
        _ if stage.partition_keys.is_some() => Division::ByKey,
        Head::Relay { .. } => Division::AsSent,
        head if has_keys(head) => Division::KeepsOrder,
        _ => Division::Whole,
    }
}

/// Whether it could be divided by key.
fn has_keys(head: &Head) -> bool {
    match head {
        Head::Aggregate { aggregate, .. } => !aggregate.keys.is_empty() && aggregate.certain.is_empty(),
        Head::Join(join) => !join.keys.is_empty(),
        Head::AsOf(join) => !join.keys.is_empty(),
        Head::Session(sessions) => !sessions.keys.is_empty(),
        Head::Over(stage) => !stage.over.partition.is_empty(),
        Head::Match(matcher) => matcher.pattern.keys > 0,
        Head::Rank { rank, .. } => !rank.partition.is_empty(),
        Head::FirstRow { keys, .. } | Head::Normalize { keys, .. } => !keys.is_empty(),
        Head::PerWindow(_, head) => has_keys(head),
        _ => false,
    }
}

fn head_name(head: &Head, graph: &JobGraph, sinks: &[String]) -> Option<String> {
    Some(match head {
        Head::Relay { .. } => return None,
        Head::Scan(scan) => format!("Scan {}", scan.table.name.text),
        Head::SharedScan(first) => {
            format!("{} (shared with {})", head_name(&graph.stages[*first].head, graph, sinks)?, first + 1)
        }
        Head::Values(..) => "Values".into(),
        Head::Aggregate { aggregate, .. } if aggregate.window.is_some() => "Window aggregate".into(),
        Head::Aggregate { .. } => "Aggregate".into(),
        Head::Join(join) if join.deadlines.is_some() => "Interval join".into(),
        Head::Join(_) => "Join".into(),
        Head::AsOf(join) if join.versioning.is_some() => "Temporal join".into(),
        Head::AsOf(_) => "Lookup join".into(),
        Head::Session(_) => "Sessions".into(),
        Head::Over(_) => "Over".into(),
        Head::Match(_) => "Match".into(),
        Head::Rank { .. } => "Rank".into(),
        Head::FirstRow { .. } => "First row".into(),
        Head::PerWindow(_, head) => format!("Window {}", head_name(head, graph, sinks)?.to_lowercase()),
        Head::Sort { .. } => "Sort".into(),
        Head::TimeSort { .. } => "Sort by time".into(),
        Head::Limit { .. } => "Limit".into(),
        Head::Normalize { .. } => "Normalize changes".into(),
        Head::Materialize(_) => "Final rows".into(),
        Head::Remember { .. } => "Remember values".into(),
        Head::Sink => format!("Sink {}", sinks.join(", ")).trim_end().into(),
    })
}

fn step_name(step: &Step) -> &'static str {
    match step {
        Step::Project(_) => "Project",
        Step::Filter(_) => "Filter",
        Step::Expand { .. } => "Expand",
        Step::Unnest { .. } => "Unnest",
        Step::Window { .. } | Step::Panes { .. } => "Assign windows",
        Step::Deadlines { .. } => "Set deadlines",
        Step::Arrivals { .. } => "Mark late rows",
        Step::RequireTime(..) => "Check time",
        Step::ToChangelog(_) => "To changelog",
        Step::FromChangelog(..) => "From changelog",
        Step::Enforce { .. } => "Check NOT NULL",
    }
}
