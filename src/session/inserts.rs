//! Plans and starts INSERTs. Those of a statement set are one job, which reads each table once.

use std::sync::Arc;

use super::Session;
use super::query::{self, Query, Timing};
use crate::catalog::{Object, Table};
use crate::connector::{self, Writing};
use crate::error::{Error, Result, Span};
use crate::plan::Plan;
use crate::plan::graph::Delivery;
use crate::runtime::Job;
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
    pub plan: Plan,
    pub table: Arc<Table>,
    overwrite: bool,
    span: Span,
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
        Ok(PlannedInsert { plan, table, overwrite, span: span.clone() })
    }

    pub(super) fn start_inserts(&mut self, inserts: Vec<PlannedInsert>) -> Result<RunningInsert> {
        let bounded = inserts.iter().all(|insert| insert.plan.bounded);
        let timing = Timing::of(inserts.iter().map(|insert| &insert.plan), self.settings.zone());
        let mut names: Vec<&str> = inserts.iter().map(|insert| insert.table.name.text.as_str()).collect();
        names.dedup();
        let (names, mut plans, mut targets) = (names.join(", "), Vec::new(), Vec::new());
        for PlannedInsert { plan, table, overwrite, span } in inserts {
            let (sink, query) = (connector::sink_of(&table)?, Query::new(plan, &self.settings)?);
            let delivery = match (sink.takes_updates, sink.keeps_history) {
                (false, _) if query.is_updating() => Delivery::Final,
                (_, true) => Delivery::Changelog,
                (_, false) => Delivery::Table,
            };
            plans.push(query.demand(delivery, sink.keeps_history)?);
            targets.push((sink, table, overwrite, span));
        }
        let spec = query::open(plans, &self.settings)?;
        let sinks = targets.iter().map(|(sink, table, overwrite, span)| {
            let writing = Writing { table, overwrite: *overwrite, bounded, settings: &self.settings };
            (sink.open)(&writing).map_err(|error| error.at(span))
        });
        let sinks = sinks.collect::<Result<_>>()?;
        self.late = Default::default();
        let job = spec.start(sinks, self.late.clone())?.into();
        Ok(RunningInsert { job, table: names, bounded, prints: targets.iter().any(|(sink, ..)| sink.prints), timing })
    }
}
