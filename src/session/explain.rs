//! EXPLAIN and EXPLAIN ANALYZE. Both go through the planning of the statement itself, so they show what it runs.

use super::inserts::PreparedInserts;
use super::{Query, Session, Timing, listings, query};
use crate::connector::{Blackhole, Sink};
use crate::error::Result;
use crate::plan::graph::Delivery;
use crate::plan::{self, JobLayout};
use crate::runtime::{Job, JobSpec, LateLog};
use crate::sql::ast::Explained;

enum Subject {
    Query(Box<Query>),
    Inserts(PreparedInserts),
}

/// An EXPLAIN that is bound and optimised. [`Session::explain`] completes it.
pub struct Explain {
    subject: Subject,
    operators: Vec<[String; 2]>,
    analyzes: bool,
}

/// What EXPLAIN finds.
pub struct Explanation {
    /// A line for each logical operator, indented under its consumer, and its changelog mode.
    pub operators: Vec<[String; 2]>,
    /// The job graph and its subtasks.
    pub layout: JobLayout,
    /// How the statement uses time.
    pub timing: Timing,
    /// For EXPLAIN ANALYZE, the job, which has started. A query's rows are discarded, and an INSERT's are written.
    pub job: Option<Job>,
    /// Whether that job writes to standard output or standard error.
    pub prints: bool,
}

impl Session {
    pub(super) fn plan_explain(&self, explained: &Explained, analyzes: bool) -> Result<Explain> {
        let (subject, operators) = match explained {
            Explained::Query(query) => {
                let query = Query::new(self.binder().query(query)?, &self.settings)?;
                let operators = plan::explain(&query.plan, None, self.settings.zone());
                (Subject::Query(query.into()), operators)
            }
            Explained::Inserts(inserts) => {
                let inserts = self.prepare_inserts(self.plan_inserts(inserts)?)?;
                let each = inserts.plans.iter().zip(inserts.targets.names());
                let lines = each.flat_map(|((plan, _), name)| plan::explain(plan, Some(&name), self.settings.zone()));
                let operators = lines.collect();
                (Subject::Inserts(inserts), operators)
            }
        };
        Ok(Explain { subject, operators, analyzes })
    }

    /// A query's job depends on how it is shown. `prepare` does to the query what the caller would do before it
    /// starts one, and gives the delivery that it would ask for.
    pub fn explain(&mut self, explain: Explain, prepare: impl FnOnce(&mut Query) -> Delivery) -> Result<Explanation> {
        let Explain { subject, operators, analyzes } = explain;
        let (plans, names, timing, targets) = match subject {
            Subject::Query(mut query) => {
                let (delivery, timing) = (prepare(&mut query), query.timing().clone());
                let names = query.order.iter().map(|_| "(sorts on screen)".into()).collect();
                (vec![query.demand(delivery, true)?], names, timing, None)
            }
            Subject::Inserts(PreparedInserts { plans, targets, timing }) => {
                (plans, targets.names(), timing, Some(targets))
            }
        };
        let prints = targets.as_ref().is_some_and(|targets| targets.prints);
        let graph = query::graph(plans, &self.settings)?;
        if !analyzes {
            return Ok(Explanation {
                operators,
                layout: JobSpec::foresee_layout(graph, &names, &self.settings),
                timing,
                job: None,
                prints,
            });
        }
        let spec = JobSpec::open(graph, &self.settings)?;
        let sinks: Vec<Box<dyn Sink>> = match targets {
            Some(targets) => targets.open(&self.settings)?,
            None => vec![Box::new(Blackhole)],
        };
        self.late = LateLog::default();
        let layout = spec.layout(&names);
        Ok(Explanation { operators, layout, timing, job: Some(spec.start(sinks, self.late.clone())?), prints })
    }

    /// A query whose result is these lines, in a column of this name.
    pub fn lines_as_query(&self, column: &str, lines: Vec<String>) -> Result<Query> {
        Query::new(listings::one_column(column, lines), &self.settings)
    }
}
