//! The `weir` command.

mod shell;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use crate::shell::{Halt, OutputFormat, Shell};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A shell for streaming SQL that speaks Apache Flink's dialect.
///
/// With no script it opens a prompt, or runs the statements that are piped into it.
#[derive(Parser)]
#[command(name = "weir", version)]
struct Arguments {
    /// Run this script
    #[arg(group = "statements")]
    script: Option<PathBuf>,
    /// Run this script
    #[arg(short, long, group = "statements")]
    file: Option<PathBuf>,
    /// Run these statements, and leave standard input free for a table whose path is '-'
    #[arg(short, long, group = "statements", value_name = "SQL", allow_hyphen_values = true)]
    command: Option<String>,
    /// Run this script first
    #[arg(short, long, value_name = "FILE")]
    init: Vec<PathBuf>,
    /// Change a setting, as SET does
    #[arg(short = 'D', value_name = "KEY=VALUE", value_parser = as_set_statement)]
    define: Vec<String>,
    /// How to print results
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: OutputFormat,
    /// Print every change, with +I, -U, +U or -D in a first column
    #[arg(long)]
    changelog: bool,
}

fn as_set_statement(definition: &str) -> Result<String, &'static str> {
    let (key, value) = definition.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok(format!("SET '{}' = '{}'", key.replace('\'', "''"), value.replace('\'', "''")))
}

fn run(shell: &mut Shell, arguments: &Arguments) -> Result<(), Halt> {
    arguments.define.iter().try_for_each(|set| shell.run_text("-D", set)).map_err(|_| Halt::BadUsage)?;
    arguments.init.iter().try_for_each(|path| shell.run_file(path))?;
    match (arguments.file.as_ref().or(arguments.script.as_ref()), &arguments.command) {
        (Some(path), _) => shell.run_file(path),
        (None, Some(statements)) => shell.run_text("<command>", statements),
        (None, None) if std::io::stdin().is_terminal() => shell.prompt(),
        (None, None) => shell.run_stdin(),
    }
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let mut shell = Shell::new(arguments.output, arguments.changelog);
    let ran = run(&mut shell, &arguments);
    ExitCode::from(match shell.finish(ran) {
        Ok(()) | Err(Halt::Quit | Halt::OutputClosed) => 0,
        Err(Halt::Failed) => 1,
        Err(Halt::BadUsage) => 2,
        Err(Halt::Interrupted) => 130,
    })
}
