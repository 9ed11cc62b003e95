//! Plans and starts INSERTs. Those of a statement set are one job, which reads each table once.

use std::sync::Arc;

use super::Session;
use super::query::{self, Query, Timing};
use crate::catalog::{Object, Settings, Table};
use crate::connector::{self, Sink, Writing};
use crate::error::{Error, Result, Span};
use crate::plan::Plan;
use crate::plan::graph::{Delivery, Demand};
use crate::runtime::{Job, JobSpec};
use crate::sql::ast::{Ident, Insert};

/// An INSERT, a statement set, or the INSERT in a CREATE TABLE AS.
pub struct RunningInsert {
    /// The job. It stops when the last handle is dropped.
    pub job: Arc<Job>,
    /// The name of the table that it writes. Several have commas between them.
    pub table: String,
    /// Whether it comes to an end by itself.
    pub bounded: bool,
    /// Whether it writes to standard output or standard error.
    pub prints: bool,
    /// How it uses time.
    pub timing: Timing,
}

/// Rows that fit a table, and that the table can take.
pub struct PlannedInsert {
    plan: Plan,
    target: Target,
}

struct Target {
    table: Arc<Table>,
    overwrite: bool,
    span: Span,
}

/// The tables that one job writes, in the order of its plans.
pub struct Targets {
    each: Vec<Target>,
    bounded: bool,
    pub prints: bool,
}

/// INSERTs that are optimised. No source or sink of theirs is open.
pub struct PreparedInserts {
    pub plans: Vec<(Plan, Demand)>,
    pub targets: Targets,
    pub timing: Timing,
}

impl Targets {
    pub fn names(&self) -> Vec<String> {
        self.each.iter().map(|target| target.table.name.text.clone()).collect()
    }

    pub fn open(&self, settings: &Settings) -> Result<Vec<Box<dyn Sink>>> {
        let open = |Target { table, overwrite, span }: &Target| {
            let writing = Writing { table, overwrite: *overwrite, bounded: self.bounded, settings };
            (connector::sink_of(table)?.open)(&writing).map_err(|error| error.at(span))
        };
        self.each.iter().map(open).collect()
    }
}

impl Session {
    pub(super) fn plan_inserts(&self, inserts: &[Insert]) -> Result<Vec<PlannedInsert>> {
        let mut written: Vec<(&Arc<Table>, bool)> = Vec::new();
        let planned = inserts.iter().map(|insert| {
            let name = &insert.table.name;
            let Object::Table(table) = self.catalog.get(&insert.table)? else {
                let message = format!("`{}` is a view, and only a table can be inserted into", name.text);
                return Err(Error::invalid(message).at(&name.span));
            };
            if written.iter().any(|(other, overwrites)| Arc::ptr_eq(other, table) && (*overwrites || insert.overwrite))
            {
                let error =
                    Error::invalid(format!("`{}` is overwritten and also written by another INSERT", name.text));
                return Err(error.at(&name.span).hint("make them one INSERT with UNION ALL"));
            }
            written.push((table, insert.overwrite));
            let table = table.with_options(&insert.options);
            connector::check_new_options(&table, insert.options.iter())?;
            let (plan, columns) = self.binder().rows_to_insert(insert, &table)?;
            self.plan_insert(plan, &table, &columns, insert.overwrite, &name.span)
        });
        planned.collect()
    }

    pub(super) fn plan_insert(
        &self,
        plan: Plan,
        table: &Table,
        columns: &[Ident],
        overwrite: bool,
        span: &Span,
    ) -> Result<PlannedInsert> {
        let sink = connector::sink_of(table).map_err(|error| error.at(span))?;
        plan.check_sort_can_end()?;
        let table = Arc::new(table.for_writing()?);
        let plan = self.binder().fit_to_table(plan, &table, columns, &self.settings, span)?;
        if let Some((cause, place)) = plan.cause_of_updates().filter(|_| !plan.bounded && !sink.takes_updates) {
            let message = format!(
                "this {cause} updates its rows for ever, and table `{}` can only have rows added",
                table.name.text
            );
            return Err(Error::invalid(message).at(place).hint(
                "group by a window, bound the input, or insert into a print or blackhole table or one in a format such as debezium-json",
            ));
        }
        Ok(PlannedInsert { plan, target: Target { table, overwrite, span: span.clone() } })
    }

    pub(super) fn prepare_inserts(&self, inserts: Vec<PlannedInsert>) -> Result<PreparedInserts> {
        let bounded = inserts.iter().all(|insert| insert.plan.bounded);
        let timing = Timing::of(inserts.iter().map(|insert| &insert.plan), self.settings.zone());
        let (mut plans, mut targets) = (Vec::new(), Targets { each: Vec::new(), bounded, prints: false });
        for PlannedInsert { plan, target } in inserts {
            let (sink, query) = (connector::sink_of(&target.table)?, Query::new(plan, &self.settings)?);
            let delivery = match (sink.takes_updates, sink.keeps_history) {
                (false, _) if query.is_updating() => Delivery::Final,
                (_, true) => Delivery::Changelog,
                (_, false) => Delivery::Table,
            };
            plans.push(query.demand(delivery, sink.keeps_history)?);
            targets.prints |= sink.prints;
            targets.each.push(target);
        }
        Ok(PreparedInserts { plans, targets, timing })
    }

    pub(super) fn start_inserts(&mut self, inserts: Vec<PlannedInsert>) -> Result<RunningInsert> {
        let PreparedInserts { plans, targets, timing } = self.prepare_inserts(inserts)?;
        let spec = JobSpec::open(query::graph(plans, &self.settings)?, &self.settings)?;
        let (sinks, mut names) = (targets.open(&self.settings)?, targets.names());
        names.dedup();
        self.late = Default::default();
        let job = spec.start(sinks, self.late.clone())?.into();
        Ok(RunningInsert { job, table: names.join(", "), bounded: targets.bounded, prints: targets.prints, timing })
    }
}
