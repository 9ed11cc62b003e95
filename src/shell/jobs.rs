//! Waits for jobs, and says how they ended.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use weir::{Ending, Job, Metrics, Result, RunningInsert, Timing};

use super::{Halt, Shell, human, live, report, signals};

/// How often a wait looks for Ctrl-C.
pub const HEARTBEAT: Duration = Duration::from_millis(50);
/// A job may be stuck writing to a pipe that nobody reads.
const MOST_TIME_TO_STOP: Duration = Duration::from_secs(1);

pub fn stop(job: &Job) -> Result<Ending> {
    job.stop();
    job.wait_for(MOST_TIME_TO_STOP).unwrap_or(Ok(Ending::Stopped))
}

/// Waits until the job ends or Ctrl-C stops it, and calls `beat` now and then.
pub fn wait(job: &Job, mut beat: impl FnMut(&Metrics)) -> Result<Ending> {
    let _listening = signals::listen();
    loop {
        match job.wait_for(HEARTBEAT) {
            Some(ending) => return ending,
            None if signals::take_interrupt() => return stop(job),
            None => beat(&job.metrics()),
        }
    }
}

/// As [`wait`], with a line of progress on a terminal unless the job `prints` there.
pub fn wait_with_progress(job: &Job, timing: &Timing, prints: bool) -> Result<Ending> {
    let shows_progress = std::io::stderr().is_terminal() && !prints;
    let mut line = report::ProgressLine::default();
    wait(job, |metrics| {
        if shows_progress && metrics.elapsed > live::PATIENCE {
            line.show(&live::status::summary("running", metrics, timing));
        }
    })
}

/// Reports the rows that a job left out, and its error.
pub fn conclude(job: &Job, timing: &Timing, ending: Result<Ending>) -> Result<(), Halt> {
    report::losses(&job.metrics(), timing);
    match ending? {
        Ending::Finished => Ok(()),
        Ending::Stopped => Err(Halt::Interrupted),
    }
}

impl Shell {
    pub(super) fn insert(&mut self, insert: RunningInsert) -> Result<(), Halt> {
        // In the background, a job that prints would bury the prompt.
        if !(insert.bounded || self.session.settings().waits_for_inserts() || (insert.prints && self.interactive)) {
            let id = self.session.put_in_background(insert);
            self.confirm(&format!("Job {id} runs in the background. STOP JOB '{id}'; ends it."));
            return Ok(());
        }
        let ending = wait_with_progress(&insert.job, &insert.timing, insert.prints);
        let metrics = insert.job.metrics();
        if let Ok(Ending::Finished) = ending {
            let (rows, time) = (human::counted(metrics.changes_out, "row"), human::duration(metrics.elapsed));
            self.confirm(&format!("Wrote {rows} to `{}` in {time}.", insert.table));
        }
        conclude(&insert.job, &insert.timing, ending)
    }

    /// Fails if a background job has.
    pub(super) fn report_ended_jobs(&mut self) -> Result<(), Halt> {
        let mut outcome = Ok(());
        while let Some((ended, ending)) = self.session.take_ended_job() {
            let how = if ending.is_ok() { "has stopped" } else { "has failed" };
            if self.interactive || ending.is_err() {
                report::say(&format!("Job {} (into `{}`) {how}.", ended.id, ended.insert.table));
            }
            outcome = outcome.and(conclude(&ended.insert.job, &ended.insert.timing, ending.map(|_| Ending::Finished)));
        }
        outcome
    }

    /// A script that ran to its end waits for its background jobs. Any that are left are then stopped.
    pub fn finish(&mut self, ran: Result<(), Halt>) -> Result<(), Halt> {
        let _listening = signals::listen();
        let mut outcome = ran;
        while outcome.is_ok() {
            let Some(first) = self.session.background_jobs().next() else { break };
            first.insert.job.wait_for(HEARTBEAT);
            outcome = if signals::take_interrupt() { Err(Halt::Interrupted) } else { self.report_ended_jobs() };
        }
        self.session.background_jobs().for_each(|running| running.insert.job.stop());
        let deadline = Instant::now() + MOST_TIME_TO_STOP;
        for running in self.session.background_jobs() {
            running.insert.job.wait_for(deadline.saturating_duration_since(Instant::now()));
        }
        self.report_ended_jobs().and(outcome)
    }
}
