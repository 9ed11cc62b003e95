//! The prompt, scripts, the live view and the output formats. It is a part of the binary, so it can use only what
//! the library exports.

mod display;
mod explain;
mod grid;
mod human;
mod jobs;
mod live;
mod output;
mod prompt;
mod report;
mod script;
mod signals;
mod terminal;

use weir::{Delivery, Error, ErrorKind, Outcome, Query, Session, Source};

pub use output::OutputFormat;

const HELP: &str = "\
End a statement with a semicolon.

  CREATE TABLE clicks (page INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
    WITH ('connector' = 'datagen', 'fields.page.min' = '1', 'fields.page.max' = '3');
  SELECT page, COUNT(*) AS n FROM clicks GROUP BY page;
  SELECT window_end, COUNT(*) AS n
    FROM TUMBLE(TABLE clicks, DESCRIPTOR(ts), INTERVAL '2' SECOND) GROUP BY window_start, window_end;

Also: CREATE VIEW, CREATE TABLE AS, INSERT, ALTER, DROP, DESCRIBE, EXPLAIN, SHOW TABLES, SHOW JOBS, STOP JOB, SET.
Ctrl-C cancels a query or a line. QUIT or Ctrl-D leaves.";

/// Why no more statements are run. Whatever had to be said about it has been.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    Quit,
    OutputClosed,
    Failed,
    BadUsage,
    Interrupted,
}

impl From<Error> for Halt {
    /// Reports the error.
    fn from(error: Error) -> Halt {
        if error.kind == ErrorKind::OutputClosed {
            return Halt::OutputClosed;
        }
        report::error(&error);
        Halt::Failed
    }
}

/// The words that the shell handles itself. At the prompt they need no semicolon.
#[derive(Clone, Copy)]
enum Command {
    Quit,
    Help,
}

impl Command {
    fn named(text: &str) -> Option<Command> {
        let commands = [("quit", Command::Quit), ("exit", Command::Quit), ("help", Command::Help)];
        commands.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim())).map(|(_, command)| *command)
    }
}

pub struct Shell {
    session: Session,
    format: OutputFormat,
    changelog: bool,
    /// Whether someone is typing the statements.
    interactive: bool,
}

impl Shell {
    pub fn new(format: OutputFormat, changelog: bool) -> Shell {
        terminal::remember();
        signals::watch();
        Shell { session: Session::default(), format, changelog, interactive: false }
    }

    /// Tells someone at the prompt what happened. A script stays quiet.
    fn confirm(&self, text: &str) {
        if self.interactive && !text.is_empty() {
            report::say(text);
        }
    }

    fn run(&mut self, source: Source) -> Result<(), Halt> {
        match Command::named(&source.text) {
            Some(Command::Quit) => return Err(Halt::Quit),
            Some(Command::Help) => HELP.lines().for_each(report::say),
            None => match self.session.execute(source)? {
                Outcome::Done(text) => self.confirm(&text),
                Outcome::Query(query) => self.show(*query)?,
                Outcome::Insert(insert) => self.insert(insert)?,
                Outcome::Explain(explain) => self.explain(*explain)?,
            },
        }
        self.report_ended_jobs()
    }

    fn show(&self, mut query: Query) -> Result<(), Halt> {
        let display = self.display();
        let delivery = display.prepare(&mut query);
        if display.redraws {
            return live::show(query, delivery, display.changelog);
        }
        let sink = output::printer(&query, self.format, delivery == Delivery::Changelog);
        let timing = query.timing().clone();
        let job = query.start(delivery, sink)?;
        jobs::conclude(&job, &timing, jobs::wait(&job, |_| {}))
    }
}
