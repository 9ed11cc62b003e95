//! INSERTs that go on while other statements run.

use std::time::Duration;

use super::listings::listing;
use super::{RunningInsert, Session};
use crate::data::time::now_millis;
use crate::data::{TypeKind, Value};
use crate::error::{Error, Result, quoted};
use crate::plan::Plan;
use crate::runtime::Ending;
use crate::sql::ast::Ident;

/// An INSERT that was put in the background.
pub struct BackgroundJob {
    /// What STOP JOB calls it.
    pub id: usize,
    /// The INSERT.
    pub insert: RunningInsert,
    name: String,
    started: i64,
    reported: bool,
}

impl Session {
    /// Lets an INSERT go on by itself, and gives its id.
    pub fn put_in_background(&mut self, insert: RunningInsert) -> usize {
        let name = self.settings.job_name().map_or_else(|| format!("insert-into_{}", insert.table), String::from);
        self.jobs.push(BackgroundJob { id: self.jobs.len() + 1, insert, name, started: now_millis(), reported: false });
        self.jobs.len()
    }

    /// The background jobs whose end [`Self::take_ended_job`] has not yet given.
    pub fn background_jobs(&self) -> impl Iterator<Item = &BackgroundJob> {
        self.jobs.iter().filter(|job| !job.reported)
    }

    /// A background job that has ended, and how. Each is given once.
    pub fn take_ended_job(&mut self) -> Option<(&BackgroundJob, Result<Ending>)> {
        self.jobs.iter_mut().filter(|job| !job.reported).find_map(|job| {
            let ending = job.insert.job.wait_for(Duration::ZERO)?;
            job.reported = true;
            Some((&*job, ending))
        })
    }

    pub(super) fn show_jobs(&self) -> Plan {
        let row = |job: &BackgroundJob| {
            let status = match job.insert.job.wait_for(Duration::ZERO) {
                None => "RUNNING",
                Some(Ok(Ending::Finished)) => "FINISHED",
                Some(Ok(Ending::Stopped)) => "CANCELED",
                Some(Err(_)) => "FAILED",
            };
            vec![Value::Text(job.id.to_string()), job.name.as_str().into(), status.into(), Value::Int(job.started)]
        };
        let columns = ["job id", "job name", "status"].map(|name| (name, TypeKind::STRING));
        listing(columns.into_iter().chain([("start time", TypeKind::TimestampLtz(3))]), self.jobs.iter().map(row))
    }

    pub(super) fn stop_job(&self, id: &Ident) -> Result<String> {
        let Some(found) = self.jobs.iter().find(|job| job.id.to_string() == id.text) else {
            return Err(Error::invalid(format!("there is no job {}", quoted(&id.text)))
                .at(&id.span)
                .hint("SHOW JOBS lists them"));
        };
        found.insert.job.stop();
        // A sink that is blocked may take longer, and the job is then reported when it does end.
        found.insert.job.wait_for(Duration::from_secs(5));
        Ok(String::new())
    }
}
