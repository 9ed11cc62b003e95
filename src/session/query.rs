//! A planned query.

use crate::catalog::Settings;
use crate::connector::Sink;
use crate::data::time::Moment;
use crate::data::{Column, TypeKind, Zone, text};
use crate::error::Result;
use crate::plan::graph::{Delivery, Demand, JobGraph};
use crate::plan::{Clock, Node, Plan, SortKey, optimize};
use crate::runtime::{Job, JobSpec, LateLog};

/// How a query uses time, for telling a user what it waits for and what came late.
#[derive(Clone, Debug)]
pub struct Timing {
    /// Whether any of its tables has a watermark.
    pub has_watermark: bool,
    /// The watermarks' delay in milliseconds, if all have the same constant one.
    pub delay: Option<i64>,
    /// What closes its windows, if it has any.
    pub clock: Option<Clock>,
    zone: Zone,
}

impl Timing {
    pub(super) fn of<'a>(plans: impl IntoIterator<Item = &'a Plan>, local: Zone) -> Timing {
        let nodes: Vec<&Node> = plans.into_iter().flat_map(Plan::nodes).collect();
        let events: Vec<_> = nodes
            .iter()
            .filter_map(|node| if let Node::Scan(scan) = node { scan.event_time.as_ref() } else { None })
            .collect();
        let windows = nodes
            .iter()
            .find_map(|node| if let Node::Aggregate(aggregate) = node { aggregate.window.as_ref() } else { None });
        let time = windows.map(|window| &window.windows.time).or(events.first().map(|event| &event.time.ty.kind));
        Timing {
            has_watermark: !events.is_empty(),
            delay: events
                .first()
                .and_then(|first| first.delay)
                .filter(|delay| events.iter().all(|event| event.delay == Some(*delay))),
            clock: windows.map(|window| window.windows.clock),
            zone: time.map_or(Zone::UTC, |time| local.of(time)),
        }
    }

    /// A watermark or a window's end, as the query's own times are shown.
    pub fn show(&self, millis: i64) -> String {
        let mut out = Vec::new();
        text::write_timestamp(self.zone.wall_clock(Moment::from_millis(millis)), 3, &mut out);
        String::from_utf8_lossy(&out).into_owned()
    }
}

/// A query that is ready to start.
pub struct Query {
    pub(super) plan: Plan,
    columns: Vec<Column>,
    /// What a table of the result is to be sorted by, and the types of the batches' columns.
    pub(super) order: Option<(Vec<SortKey>, Vec<TypeKind>)>,
    settings: Settings,
    timing: Timing,
    pub(super) late: LateLog,
}

impl Query {
    pub(super) fn new(plan: Plan, settings: &Settings) -> Result<Query> {
        let (columns, timing) = (plan.columns(), Timing::of([&plan], settings.zone()));
        let (plan, late) = (optimize(plan, settings)?, LateLog::default());
        Ok(Query { plan, columns, order: None, settings: settings.clone(), timing, late })
    }

    /// Leaves the outermost ORDER BY to a [`ResultTable`](super::ResultTable) made for this query, which then stays
    /// sorted while rows come and go. The batches may gain columns for that.
    pub fn sort_in_table(&mut self) {
        self.order = self.plan.release_order();
    }

    /// The columns of the result.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The zone in which its instants are to be shown.
    pub fn zone(&self) -> Zone {
        self.settings.zone()
    }

    /// Whether it may take rows back.
    pub fn is_updating(&self) -> bool {
        self.plan.updating && !self.settings.is_batch()
    }

    /// Whether it comes to an end by itself.
    pub fn is_bounded(&self) -> bool {
        self.plan.bounded
    }

    /// Whether its input arrives over time, and not as fast as it can be read.
    pub fn is_live(&self) -> bool {
        self.plan.is_live()
    }

    /// How it uses time.
    pub fn timing(&self) -> &Timing {
        &self.timing
    }

    /// `keeps_history` is for a consumer that shows or stores rows in the order in which they come.
    pub(super) fn demand(self, delivery: Delivery, keeps_history: bool) -> Result<(Plan, Demand)> {
        self.plan.check_sort_can_end()?;
        let ordered = keeps_history && (delivery == Delivery::Changelog || !self.plan.updating);
        let delivery = match delivery {
            _ if self.settings.is_batch() => Delivery::Final,
            Delivery::Changelog if self.settings.mini_batch() => Delivery::Table,
            delivery => delivery,
        };
        Ok((self.plan, Demand { delivery, ordered }))
    }

    /// Starts the query. A result that only grows comes in the same order at every parallelism. If the input never
    /// ends, [`Delivery::Final`] gives the changelog.
    pub fn start(self, delivery: Delivery, sink: Box<dyn Sink>) -> Result<Job> {
        let (settings, late) = (self.settings.clone(), self.late.clone());
        JobSpec::open(graph(vec![self.demand(delivery, true)?], &settings)?, &settings)?.start(vec![sink], late)
    }
}

/// The graph of a job that runs all of these plans.
pub(super) fn graph(plans: Vec<(Plan, Demand)>, settings: &Settings) -> Result<JobGraph> {
    let graph = super::with_deep_stack(|| JobGraph::new(plans))?;
    Ok(if settings.chains_operators() { graph } else { graph.unchained() })
}
