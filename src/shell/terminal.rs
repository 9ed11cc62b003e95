//! Takes over the terminal, and gives it back on every way out: a return, a panic or a signal.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, OnceLock, PoisonError};

use crossterm::terminal::{self, DisableLineWrap, EnableLineWrap, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, event, execute};
use rustix::termios::{self, OptionalActions, Termios};

/// The terminal, and its modes when weir started.
static ORIGINAL: OnceLock<(File, Termios)> = OnceLock::new();
/// Whether the alternate screen is in use. It is locked while a frame is drawn.
static TAKEN: Mutex<bool> = Mutex::new(false);

pub fn remember() {
    let found = File::options()
        .read(true)
        .write(true)
        .open("/dev/tty")
        .ok()
        .and_then(|tty| Some((termios::tcgetattr(&tty).ok()?, tty)));
    found.map(|(modes, tty)| ORIGINAL.set((tty, modes)));
    // The library turns its own panics into errors, which are reported like any other.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if std::env::var_os("RUST_BACKTRACE").is_some()
            || panic.location().is_none_or(|place| place.file().contains("shell"))
        {
            report(panic);
        }
    }));
}

/// Whether `stream` is a terminal that may be given colour.
pub fn takes_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) && !is_dumb()
}

pub fn is_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|name| name == "dumb")
}

/// Columns and rows.
pub fn size() -> (usize, usize) {
    terminal::size()
        .ok()
        .filter(|(columns, rows)| *columns > 0 && *rows > 0)
        .map_or((80, 24), |(columns, rows)| (columns.into(), rows.into()))
}

fn leave_screen() {
    if std::mem::take(&mut *TAKEN.lock().unwrap_or_else(PoisonError::into_inner)) {
        execute!(io::stdout(), EnableLineWrap, cursor::Show, LeaveAlternateScreen).ok();
        terminal::disable_raw_mode().ok();
    }
}

/// For a process that is about to end, perhaps in the middle of the prompt.
pub fn restore() {
    leave_screen();
    if let Some((tty, original)) = ORIGINAL.get()
        && (io::stdin().is_terminal() || io::stdout().is_terminal())
        && termios::tcgetattr(tty).is_ok_and(|now| now.local_modes != original.local_modes)
    {
        termios::tcsetattr(tty, OptionalActions::Now, original).ok();
        execute!(&mut &*tty, event::DisableBracketedPaste).ok();
    }
}

/// The alternate screen, with keys read as they are pressed.
pub struct Screen {
    shown: Vec<String>,
}

impl Screen {
    pub fn take() -> io::Result<Screen> {
        let mut taken = TAKEN.lock().unwrap_or_else(PoisonError::into_inner);
        terminal::enable_raw_mode()?;
        *taken = true;
        drop(taken);
        let screen = Screen { shown: Vec::new() };
        execute!(io::stdout(), EnterAlternateScreen, cursor::Hide, DisableLineWrap)?;
        Ok(screen)
    }

    /// Makes the next frame draw every line.
    pub fn forget(&mut self) {
        self.shown.clear();
    }

    /// Writes only the lines that changed, in one piece, so that nothing flickers.
    pub fn draw(&mut self, lines: Vec<String>) -> io::Result<()> {
        let mut frame = Vec::new();
        for (line, row) in lines.iter().zip(0..).filter(|(line, row)| self.shown.get(usize::from(*row)) != Some(line)) {
            crossterm::queue!(frame, cursor::MoveTo(0, row), terminal::Clear(terminal::ClearType::UntilNewLine))?;
            frame.extend(line.as_bytes());
        }
        self.shown = lines;
        let taken = TAKEN.lock().unwrap_or_else(PoisonError::into_inner);
        if frame.is_empty() || !*taken {
            return Ok(());
        }
        let mut whole = Vec::new();
        crossterm::queue!(whole, terminal::BeginSynchronizedUpdate)?;
        whole.append(&mut frame);
        crossterm::queue!(whole, terminal::EndSynchronizedUpdate)?;
        io::stdout().write_all(&whole).and_then(|()| io::stdout().flush())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        leave_screen();
    }
}
