//! Everything that goes to standard error: errors, warnings, confirmations and progress.

use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use weir::{Error, Metrics, Span, Timing, mask_secrets};

use super::human::{self, counted, visible};
use super::terminal;

/// A hint up to this long stands beside the caret.
const LONGEST_LABEL: usize = 50;
/// How much of a long line is shown on each side of the place.
const CONTEXT_BYTES: usize = 300;

fn write(text: &str) {
    // There is nowhere left to report that this failed.
    io::stderr().write_all(text.as_bytes()).ok();
}

pub fn say(line: &str) {
    write(&(visible(line) + "\n"));
}

fn render(group: Group) {
    let renderer = if terminal::takes_colour(&io::stderr()) { Renderer::styled() } else { Renderer::plain() };
    write(&(renderer.render(&[group]) + "\n"));
}

/// The lines that a span touches, without their secrets.
struct Excerpt {
    text: String,
    first_line: usize,
    range: std::ops::Range<usize>,
}

impl Excerpt {
    fn of(Span { source, range }: &Span) -> Excerpt {
        let text = mask_secrets(&source.text);
        let start = text.floor_char_boundary(range.start);
        let end = text.floor_char_boundary(range.end.clamp(start, start + 4 * CONTEXT_BYTES));
        let from = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let to = text[end..]
            .find('\n')
            .map_or(text.len(), |newline| end + newline)
            .min(text.floor_char_boundary(end + CONTEXT_BYTES));
        // What is left out before the place becomes spaces, so that its column stays true.
        let kept = text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES).max(from));
        let indent = text[from..kept].chars().count() + if from == 0 { source.column - 1 } else { 0 };
        Excerpt {
            text: " ".repeat(indent) + &text[kept..to].replace(|ch| ('\u{80}'..='\u{9F}').contains(&ch), "¤"),
            first_line: source.line + text[..from].matches('\n').count(),
            range: indent + start - kept..indent + end - kept,
        }
    }
}

fn diagnose(level: Level, title: &str, error: &Error) {
    let (excerpt, hint) =
        (error.span.as_ref().map(|span| (Excerpt::of(span), span)), error.hint.as_deref().map(visible));
    let label = hint.clone().filter(|hint| excerpt.is_some() && hint.len() <= LONGEST_LABEL);
    let mut group = Group::with_title(level.primary_title(visible(title)));
    if let Some(place) = &error.data {
        let origin = Origin::path(visible(&place.file)).line(place.line as usize);
        group =
            group.element(place.column.into_iter().fold(origin, |origin, column| origin.char_column(column as usize)));
    }
    if let Some((excerpt, span)) = &excerpt {
        let caret = AnnotationKind::Primary.span(excerpt.range.clone()).label(label.clone());
        group = group.element(
            Snippet::source(&excerpt.text)
                .line_start(excerpt.first_line)
                .path(visible(&span.source.name))
                .annotation(caret),
        );
    }
    render(group.elements(hint.filter(|_| label.is_none()).map(|hint| Level::HELP.message(hint))));
}

pub fn error(error: &Error) {
    diagnose(Level::ERROR, &error.message, error);
}

/// The shortest round interval that is at least this long.
fn interval(millis: i64) -> String {
    let units = [("DAY", 86_400_000), ("HOUR", 3_600_000), ("MINUTE", 60_000)];
    let (unit, length) = units.into_iter().find(|(_, length)| millis >= 5 * length).unwrap_or(("SECOND", 1000));
    format!("INTERVAL '{}' {unit}", (millis + length - 1) / length)
}

/// Warns of the rows that a job left out or changed.
pub fn losses(Metrics { late, rows_with_nulls, damage, .. }: &Metrics, timing: &Timing) {
    if late.rows > 0 {
        let remedy = match timing.delay {
            Some(delay) => {
                format!("a watermark delay of {} would have kept them all", interval(delay + late.shortfall))
            }
            None => {
                format!("a watermark that is further behind by {} would have kept them all", interval(late.shortfall))
            }
        };
        let loss = match timing.clock {
            Some(_) => "had closed a window, and did not count in it",
            None => "had passed, and so too late for a join, OVER, a pattern, a rank or a sort",
        };
        let title = format!("{} came after the watermark {loss}", counted(late.rows, "late row"));
        render(
            Group::with_title(Level::WARNING.primary_title(title))
                .element(Level::HELP.message(remedy + "; SHOW LATE ROWS lists them")),
        );
    }
    if *rows_with_nulls > 0 {
        let title =
            format!("not-null-enforcer dropped {} with NULL in a NOT NULL column", counted(*rows_with_nulls, "row"));
        render(Group::with_title(Level::WARNING.primary_title(title)));
    }
    if let Some(first) = &damage.first {
        let (skipped, nulled) = (counted(damage.skipped_rows, "row"), counted(damage.nulled_values, "value"));
        let title = format!(
            "ignore-parse-errors skipped {skipped} and read {nulled} as NULL; the first fault: {}",
            first.message
        );
        diagnose(Level::WARNING, &title, &first.data.iter().cloned().fold(Error::invalid(""), Error::in_data));
    }
}

/// A line that is written over, and goes when this is dropped.
#[derive(Default)]
pub struct ProgressLine {
    width: usize,
}

impl ProgressLine {
    pub fn show(&mut self, text: &str) {
        let text = human::clipped(text, terminal::size().0 - 1);
        write(&format!("\r{text:width$}", width = self.width));
        self.width = text.chars().count();
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        if self.width > 0 {
            // Two more cells, for the ^C that the terminal may have echoed.
            write(&format!("\r{:width$}\r", "", width = (self.width + 2).min(terminal::size().0)));
        }
    }
}
