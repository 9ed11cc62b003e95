//! Runs statements. This is the library's front door.

mod background;
mod definitions;
mod descriptions;
mod explain;
mod inserts;
mod late_rows;
mod listings;
mod query;
mod reference;
mod result_table;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::catalog::{Address, Catalog, Object, Settings};
use crate::connector;
use crate::error::{Error, Result, Source};
use crate::plan::{Binder, Plan};
use crate::runtime::{Ending, Job, LateLog};
use crate::sql::ast::{CreateTable, Ident, ObjectKind, Statement};

pub use background::BackgroundJob;
pub use explain::{Explain, Explanation};
pub use inserts::RunningInsert;
pub use query::{Query, Timing};
pub use reference::{OptionsDoc, options_docs};
pub use result_table::{ResultRow, ResultTable};

/// Planning recurses as deep as the SQL does. The memory is only reserved until it is used.
fn with_deep_stack<T>(plan: impl FnOnce() -> T) -> T {
    stacker::grow(256 << 20, plan)
}

/// What a statement leads to.
pub enum Outcome {
    /// It is done. The text says so, for someone at a prompt.
    Done(String),
    /// It has rows to show, and has not started.
    Query(Box<Query>),
    /// It is an INSERT, and has started.
    Insert(RunningInsert),
    /// It is an EXPLAIN, for [`Session::explain`].
    Explain(Box<Explain>),
}

/// A catalog, its settings, and the jobs that run in the background.
#[derive(Default)]
pub struct Session {
    catalog: Catalog,
    settings: Settings,
    jobs: Vec<BackgroundJob>,
    /// That of the last SELECT or INSERT.
    late: LateLog,
    /// A table that CREATE TABLE AS has made, and that goes again if its INSERT does not finish.
    provisional: Option<(Address, Option<Object>, Arc<Job>)>,
}

impl Session {
    /// The current settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Says that statements come from standard input, so that a table that would read it is refused.
    pub fn reserve_stdin(&mut self) {
        self.settings.stdin_is_taken = true;
    }

    /// Runs one statement.
    pub fn execute(&mut self, source: Source) -> Result<Outcome> {
        self.settle_provisional_table();
        let run = || with_deep_stack(|| self.run(crate::sql::parse(&Arc::new(source))?));
        catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
    }

    fn binder(&self) -> Binder<'_> {
        Binder::new(&self.catalog, &self.settings, connector::describe_source)
    }

    fn rows(&self, plan: Plan) -> Result<Outcome> {
        Ok(Outcome::Query(Query::new(plan, &self.settings)?.into()))
    }

    fn run(&mut self, statement: Statement) -> Result<Outcome> {
        let done = |text: String| Ok(Outcome::Done(text));
        match statement {
            Statement::Query(query) => {
                let query = Query::new(self.binder().query(&query)?, &self.settings)?;
                self.late = query.late.clone();
                Ok(Outcome::Query(query.into()))
            }
            Statement::Inserts(inserts) => self.start_inserts(self.plan_inserts(&inserts)?).map(Outcome::Insert),
            Statement::Explain { explained, analyzes } => {
                Ok(Outcome::Explain(self.plan_explain(&explained, analyzes)?.into()))
            }
            Statement::CreateTable(create) => self.create_table(*create),
            Statement::Define(definition) => self.define(*definition).map(Outcome::Done),
            Statement::Show(show) => self.rows(self.show(&show)?),
            Statement::ShowSettings => self.rows(self.show_settings()),
            Statement::ShowJobs => self.rows(self.show_jobs()),
            Statement::ShowLateRows => self.rows(self.show_late_rows()),
            Statement::StopJob(id) => self.stop_job(&id).map(Outcome::Done),
            Statement::Set { key, value } => {
                let text = format!("Set '{}'.", key.text);
                self.settings.set(key, value).and_then(|()| done(text))
            }
            Statement::Reset(key) => self.settings.reset(key.as_ref()).and_then(|()| done("Reset.".into())),
        }
    }

    fn create_table(&mut self, create: CreateTable) -> Result<Outcome> {
        let CreateTable { creation, mut definition, like, query, column_order } = create;
        let name = &creation.name.name;
        let Some(address) = self.catalog.place_for(&creation, ObjectKind::Table)? else {
            return Ok(Outcome::Done(format!("`{}` already exists.", name.text)));
        };
        if let Some(like) = &like {
            definition = definition.like(self.catalog.table(&like.table)?.1.definition.clone(), like)?;
        }
        let plan = query.map(|query| self.binder().query(&query)).transpose()?;
        let queried = plan.as_ref().map(Plan::columns).unwrap_or_default();
        definition.add_query_columns(&queried, &column_order, name)?;
        let table = Arc::new(self.binder().declare(name, definition)?);
        connector::check_new_options(&table, table.options.iter())?;
        let targets: Vec<_> = queried.into_iter().map(|column| Ident { text: column.name, ..name.clone() }).collect();
        let insert = plan.map(|plan| self.plan_insert(plan, &table, &targets, false, &name.span)).transpose()?;
        let insert = insert.map(|insert| self.start_inserts(vec![insert])).transpose()?;
        let replaced = self.catalog.put(address.clone(), Some(Object::Table(table)));
        let Some(insert) = insert else { return Ok(Outcome::Done(format!("Created table `{}`.", name.text))) };
        self.provisional = insert.bounded.then(|| (address, replaced, insert.job.clone()));
        Ok(Outcome::Insert(insert))
    }

    /// Takes back a CREATE TABLE AS that failed, so that the statement can be corrected and run again.
    fn settle_provisional_table(&mut self) {
        let Some((address, replaced, job)) = self.provisional.take() else { return };
        if matches!(job.wait_for(Default::default()), Some(Err(_) | Ok(Ending::Stopped))) {
            self.catalog.put(address, replaced);
        }
    }
}
