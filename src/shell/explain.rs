//! Writes EXPLAIN's three graphs, and the figures of EXPLAIN ANALYZE.

use std::time::Duration;

use unicode_width::UnicodeWidthStr;
use weir::{
    Division, Ending, Explain, Explanation, JobEdge, JobLayout, Metrics, Partitioner, Skew, SubtaskId, SubtaskMetrics,
    Timing,
};

use super::human::{bytes, clipped, counted, duration, number, visible};
use super::{Halt, OutputFormat, Shell, jobs, output};

/// With this much of an operator's name, a line of figures fits in 100 columns.
const NAME_WIDTH: usize = 18;

impl Shell {
    pub(super) fn explain(&mut self, explain: Explain) -> Result<(), Halt> {
        let display = self.display();
        let Explanation { operators, layout, timing, job, prints } =
            self.session.explain(explain, |query| display.prepare(query))?;
        let mut lines = [logical_plan(&operators), job_graph(&layout), execution_graph(&layout)].join(&String::new());
        let Some(job) = job else { return self.print_lines(lines) };
        let ending = jobs::wait_with_progress(&job, &timing, prints);
        if let Ok(ending) = ending {
            let metrics = job.metrics();
            lines.push(String::new());
            lines.extend(figures(&layout, &metrics, &timing, ending));
            lines.push(String::new());
            lines.extend(findings(&layout, &metrics));
            self.print_lines(lines)?;
        }
        jobs::conclude(&job, &timing, ending)
    }

    /// A border would only make long lines harder to read, so the table format has none here.
    fn print_lines(&self, lines: Vec<String>) -> Result<(), Halt> {
        if self.format != OutputFormat::Table {
            return self.show(self.session.lines_as_query("plan", lines)?);
        }
        Ok(output::print(lines.iter().map(|line| visible(line) + "\n").collect::<String>().as_bytes())?)
    }
}

/// A title, and under it rows whose cells line up. The columns in `numeric` are set to the right.
fn section(title: String, rows: Vec<Vec<String>>, numeric: std::ops::Range<usize>) -> Vec<String> {
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
            let padding = " ".repeat(width - cell.width());
            if numeric.contains(&column) { format!("  {padding}{cell}") } else { format!("  {cell}{padding}") }
        });
        cells.collect::<String>().trim_end().to_owned()
    };
    [title].into_iter().chain(rows.iter().map(line)).collect()
}

fn logical_plan(operators: &[[String; 2]]) -> Vec<String> {
    let rows = operators.iter().map(|[operator, mode]| vec![mode.clone(), operator.clone()]);
    section("Logical plan, with each operator's changelog mode".into(), rows.collect(), 0..0)
}

fn edge(JobEdge { to, partitioner, keys, input }: &JobEdge) -> String {
    let how = match partitioner {
        Partitioner::Forward => "forward".into(),
        Partitioner::Hash(_) => format!("hash({})", keys.join(", ")),
        Partitioner::Rebalance => "rebalance".into(),
        Partitioner::Broadcast => "broadcast".into(),
        Partitioner::Global => "global".into(),
    };
    format!("└ {how} to {}{}", to + 1, input.as_ref().map(|input| format!(" ({input})")).unwrap_or_default())
}

fn job_graph(layout: &JobLayout) -> Vec<String> {
    let rows = layout.vertices.iter().zip(1..).flat_map(|(vertex, number)| {
        let output = vertex.output.iter().map(|output| vec![String::new(), edge(output)]);
        [vec![format!("{number}"), vertex.chain.join(" → ")]].into_iter().chain(output)
    });
    section("Job graph".into(), rows.collect(), 0..1)
}

fn label(SubtaskId { vertex, index }: SubtaskId) -> String {
    format!("{}.{}", vertex + 1, index + 1)
}

fn short_name(layout: &JobLayout, vertex: usize) -> String {
    let name = &layout.vertices[vertex].chain[0];
    clipped(name.split_once(" (").map_or(name, |(name, _)| name), NAME_WIDTH)
}

fn execution_graph(layout: &JobLayout) -> Vec<String> {
    let rows = layout.vertices.iter().enumerate().map(|(position, vertex)| {
        let [first, last] = [0, vertex.subtasks - 1].map(|index| label(SubtaskId { vertex: position, index }));
        let how = match (vertex.division, vertex.subtasks) {
            (Division::KeepsOrder, _) => "not divided by key, to keep the order of its rows",
            (_, 1) => "",
            (Division::AnyWorker, _) => "any free worker takes the next chunk",
            (Division::ByKey, _) => "each has a share of the keys",
            (Division::WithCopy, _) => "each has all of the small side",
            (Division::AsSent | Division::Whole, _) => "",
        };
        let labels = if first == last { first } else { format!("{first}-{last}") };
        vec![labels, short_name(layout, position), counted(vertex.subtasks as u64, "subtask"), how.into()]
    });
    let why = match layout.one_worker_because {
        Some(reason) => format!(", since {reason}"),
        None => String::new(),
    };
    section(format!("Execution graph, on {}{why}", counted(layout.workers as u64, "worker")), rows.collect(), 0..0)
}

/// Unlike [`duration`], it tells short times apart.
fn time(time: Duration) -> String {
    match time.as_micros() {
        0 => "-".into(),
        1..10_000 => format!("{:.1} ms", time.as_secs_f64() * 1e3),
        _ => duration(time),
    }
}

fn figures(layout: &JobLayout, metrics: &Metrics, timing: &Timing, ending: Ending) -> Vec<String> {
    let header = ["", "", "rows in", "rows out", "busy", "backpressured", "state", "watermark"];
    let columns = header.len() - usize::from(!timing.has_watermark);
    let mut rows = vec![header[..columns].iter().map(|name| name.to_string()).collect()];
    for (vertex, subtasks) in metrics.vertices.iter().enumerate() {
        for (index, subtask) in subtasks.iter().enumerate() {
            let SubtaskMetrics { rows_in, rows_out, busy, backpressured, peak_state_bytes, watermark, .. } = *subtask;
            let cells = [
                label(SubtaskId { vertex, index }),
                short_name(layout, vertex),
                number(rows_in),
                if layout.vertices[vertex].output.is_some() { number(rows_out) } else { "-".into() },
                time(busy),
                time(backpressured),
                if peak_state_bytes > 0 { bytes(peak_state_bytes) } else { "-".into() },
                watermark.map_or("-".into(), |millis| timing.show(millis)),
            ];
            rows.push(cells[..columns].to_vec());
        }
    }
    let how = if ending == Ending::Finished { "finished in" } else { "stopped after" };
    section(format!("Subtasks, {how} {}", time(metrics.elapsed)), rows, 2..7)
}

fn findings(layout: &JobLayout, metrics: &Metrics) -> Vec<String> {
    let name = |subtask: SubtaskId| format!("{} {}", label(subtask), layout.vertices[subtask.vertex].chain[0]);
    let bottleneck = match metrics.bottleneck() {
        Some(subtask) => {
            let busy = metrics.vertices[subtask.vertex][subtask.index].busy;
            let share = busy.as_secs_f64() / metrics.elapsed.as_secs_f64().max(1e-9);
            format!("Bottleneck: {}, busy for {:.0}% of the run.", name(subtask), 100.0 * share.min(1.0))
        }
        None => "No bottleneck: the job mostly waited for input.".into(),
    };
    let skew = |Skew { subtask, share }| {
        let even = 100.0 / layout.vertices[subtask.vertex].subtasks as f64;
        format!("Skew: {} took {:.0}% of the rows, where an even share is {even:.0}%.", name(subtask), 100.0 * share)
    };
    [bottleneck].into_iter().chain(metrics.skews(layout).into_iter().map(skew)).collect()
}
