//! Shows a query on a terminal: redrawn in place while it runs, and left in the scrollback when it ends.

mod pane;
mod scrollback;
pub mod status;

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use crossterm::style::Stylize;
use weir::{ChangeBatch, Column, Delivery, Ending, Error, Job, Query, Result, ResultTable, Sink, Timing};

use self::pane::Pane;
use super::terminal::{self, Screen};
use super::{Halt, human, jobs, signals};

/// A result that is complete this soon is just printed.
pub const PATIENCE: Duration = Duration::from_millis(150);
/// The lines under the table: the status, the reason for waiting, and the keys.
const FOOTER_LINES: usize = 3;

/// What the job writes and the view reads.
struct Results {
    table: ResultTable,
    changelog: ResultTable,
}

#[derive(Clone)]
struct SharedResults(Arc<Mutex<Results>>);

impl SharedResults {
    fn lock(&self) -> MutexGuard<'_, Results> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Sink for SharedResults {
    fn write(&mut self, batch: &ChangeBatch, _: &[u8]) -> Result<()> {
        let (changes, now) = (batch.with_kind_column(), Instant::now());
        let mut results = self.lock();
        results.table.apply(batch, now)?;
        results.changelog.apply(&changes, now)
    }
}

/// Why the user left a query that was still running.
#[derive(PartialEq)]
enum Exit {
    Quit,
    Interrupt,
}

struct View<'a> {
    job: &'a Job,
    timing: &'a Timing,
    results: &'a SharedResults,
    /// The table and the changelog.
    panes: [Pane; 2],
    shows_changelog: bool,
    /// Whether the changelog has only net changes.
    is_compact: bool,
    colour: bool,
}

pub fn show(query: Query, delivery: Delivery, as_changelog: bool) -> Result<(), Halt> {
    let (columns, zone, timing) = (query.columns().to_vec(), query.zone(), query.timing().clone());
    let with_kinds: Vec<Column> = [Column::of_kinds()].into_iter().chain(columns.clone()).collect();
    let (table, changelog) = (ResultTable::of(&query)?, ResultTable::log(&with_kinds, zone));
    let only_grows = table.only_grows();
    let results = SharedResults(Arc::new(Mutex::new(Results { table, changelog })));
    let (colour, is_updating) = (terminal::takes_colour(&io::stdout()), query.is_updating());
    let panes = [Pane::new(&columns, colour, only_grows, false), Pane::new(&with_kinds, colour, true, true)];

    let _listening = signals::listen();
    let job = query.start(delivery, Box::new(results.clone()))?;
    let is_compact = is_updating && delivery == Delivery::Table;
    let mut view = View {
        job: &job,
        timing: &timing,
        results: &results,
        panes,
        shows_changelog: as_changelog,
        is_compact,
        colour,
    };
    let exit = match job.wait_for(PATIENCE).is_none().then(|| Screen::take().ok().filter(|_| !terminal::is_dumb())) {
        None => None,
        Some(Some(screen)) => view.run(screen)?,
        // Without keys to read, the result is printed when it is complete.
        Some(None) => matches!(jobs::wait(&job, |_| {}), Ok(Ending::Stopped)).then_some(Exit::Interrupt),
    };
    let ending = jobs::stop(&job);
    let results = results.lock();
    let left = if as_changelog { &results.changelog } else { &results.table };
    if ending.is_ok() || !left.is_empty() {
        scrollback::print(left, &ending, &job.metrics(), &timing)?;
    }
    jobs::conclude(&job, &timing, ending.map(|ending| if exit == Some(Exit::Quit) { Ending::Finished } else { ending }))
}

fn terminal_error(error: io::Error) -> Error {
    Error::io("use the terminal", &error)
}

impl View<'_> {
    /// Runs until the user leaves, or until the job ends.
    fn run(&mut self, mut screen: Screen) -> Result<Option<Exit>> {
        loop {
            screen.draw(self.frame()?).map_err(terminal_error)?;
            if self.job.wait_for(jobs::HEARTBEAT).is_some() {
                return Ok(None);
            }
            if signals::take_interrupt() {
                return Ok(Some(Exit::Interrupt));
            }
            while event::poll(Duration::ZERO).map_err(terminal_error)? {
                match event::read().map_err(terminal_error)? {
                    Event::Key(key) if key.kind != KeyEventKind::Release => {
                        if let Some(exit) = self.press(key) {
                            return Ok(Some(exit));
                        }
                    }
                    Event::Resize(..) => screen.forget(),
                    _ => {}
                }
            }
        }
    }

    fn press(&mut self, key: KeyEvent) -> Option<Exit> {
        match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => return Some(Exit::Interrupt),
            KeyCode::Char('q' | 'Q') | KeyCode::Esc => return Some(Exit::Quit),
            KeyCode::Char('c') => self.shows_changelog ^= true,
            KeyCode::Char('t') => self.shows_changelog = false,
            code => self.panes[usize::from(self.shows_changelog)].scroll(code),
        }
        None
    }

    /// A line for each row of the terminal.
    fn frame(&mut self) -> Result<Vec<String>> {
        let ((width, height), metrics) = (terminal::size(), self.job.metrics());
        let pane = &mut self.panes[usize::from(self.shows_changelog)];
        let results = self.results.lock();
        pane.read(
            if self.shows_changelog { &results.changelog } else { &results.table },
            height.saturating_sub(FOOTER_LINES),
        )?;
        drop(results);
        let (mut lines, position) = pane.lay_out(width);

        let note = match self.shows_changelog && self.is_compact {
            true => "net changes only; SET 'sql-client.execution.result-mode' = 'changelog' shows each".into(),
            false => status::reason_for_waiting(&metrics, self.timing),
        };
        let keys = format!("q quit  {}  ↑↓←→ scroll", if self.shows_changelog { "t table" } else { "c changelog" });
        let footer = [status::summary("running", &metrics, self.timing), note, format!("{keys}  ·  {position}")];
        let [summary, note, keys] = footer.map(|line| human::clipped(&line, width));
        lines.truncate(height.saturating_sub(FOOTER_LINES));
        lines.extend([summary, note, if self.colour { keys.dim().to_string() } else { keys }]);
        lines.resize(height, String::new());
        Ok(lines)
    }
}
