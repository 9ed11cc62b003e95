//! The prompt.

use std::path::PathBuf;

use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, Config, Editor, Helper};
use weir::{Error, Splitter, mask_secrets};

use super::{Command, Halt, Shell, report, signals};

const HISTORY_ENTRIES: usize = 5000;

/// Makes Enter start a new line until the statement has its semicolon.
struct UntilSemicolon;

impl Validator for UntilSemicolon {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let mut splitter = Splitter::new("");
        splitter.push(context.input());
        let is_whole = splitter.unfinished().is_none_or(|rest| Command::named(rest).is_some());
        Ok(if is_whole { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl rustyline::completion::Completer for UntilSemicolon {
    type Candidate = String;
}

impl rustyline::hint::Hinter for UntilSemicolon {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for UntilSemicolon {}

impl Helper for UntilSemicolon {}

fn history_file() -> Option<PathBuf> {
    let data = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let folder = data.or_else(|| Some(std::env::home_dir()?.join(".local/share")))?.join("weir");
    std::fs::create_dir_all(&folder).ok().map(|()| folder.join("history"))
}

fn editor_error(error: ReadlineError) -> Error {
    Error::io("read from the terminal", &std::io::Error::other(error))
}

fn editor() -> rustyline::Result<Editor<UntilSemicolon, DefaultHistory>> {
    // The prompt stays on the terminal when results are redirected.
    let mut editor = Editor::with_config(
        Config::builder().behavior(Behavior::PreferTerm).max_history_size(HISTORY_ENTRIES)?.build(),
    )?;
    editor.set_helper(Some(UntilSemicolon));
    // A tab in pasted or typed-ahead SQL is only a space.
    editor.bind_sequence(rustyline::KeyEvent::from('\t'), rustyline::Cmd::Insert(1, "  ".into()));
    Ok(editor)
}

impl Shell {
    /// Returns only with the reason to leave.
    pub fn prompt(&mut self) -> Result<(), Halt> {
        self.interactive = true;
        self.session.reserve_stdin();
        signals::survive_interrupts();
        let (mut editor, history) = (editor().map_err(editor_error)?, history_file());
        // The shell works without a history, so trouble with the file is not worth a message.
        history.iter().for_each(|file| drop(editor.load_history(file)));
        report::say(concat!(
            "weir ",
            env!("CARGO_PKG_VERSION"),
            ". End a statement with a semicolon; HELP shows an example."
        ));
        loop {
            let entry = match editor.readline("weir> ") {
                Ok(entry) => entry,
                Err(ReadlineError::Interrupted) => String::new(),
                Err(ReadlineError::Eof) => return Err(Halt::Quit),
                Err(ReadlineError::Io(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
                    report::error(&Error::invalid("the terminal sent text that is not UTF-8"));
                    continue;
                }
                Err(error) => return Err(editor_error(error).into()),
            };
            if editor.add_history_entry(mask_secrets(entry.trim())).unwrap_or(false) {
                history.iter().for_each(|file| drop(editor.append_history(file)));
            }
            signals::take_interrupt();
            // The rest of a paste is not run after an error.
            match self.run_text("<prompt>", &entry).and_then(|()| self.report_ended_jobs()) {
                Err(halt @ (Halt::Quit | Halt::OutputClosed)) => return Err(halt),
                Err(Halt::Interrupted) => report::say("Cancelled."),
                _ => {}
            }
        }
    }
}
