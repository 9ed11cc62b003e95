//! Runs each function's example, and keeps the two reference pages equal to the declarations.

use std::fmt::Write;
use std::path::Path;

use libtest_mimic::Trial;
use weir::{OptionType, function_docs, options_docs};

use crate::sandbox::{PROJECT, Sandbox};

const FUNCTIONS_INTRODUCTION: &str = "\
# Functions

A function gives NULL when an argument is NULL, unless its entry says otherwise. `[x]` is optional. NUMERIC is any
number, INT any integer, and DATETIME a DATE, TIME or timestamp. Examples are in UTC.

Besides these there are `AND`, `OR`, `BETWEEN`, `CASE`, `COALESCE`, `IFNULL`, `NULLIF`, `IF`, `CAST`, `TRY_CAST` and
`x::TYPE`. They evaluate only the arguments that a row needs.

Aggregates skip NULLs, and take `DISTINCT` and `FILTER (WHERE ...)`. Their examples read a column `x` that holds 1, 2,
2 and 7. `GROUPING(key, ...)` tells the rows of grouping sets apart. [Time](time.md) has OVER, the functions that go
only with it, and `CURRENT_WATERMARK`.
";
const OPTIONS_INTRODUCTION: &str = "\
# Options and settings

A table's `WITH` clause takes the options of its connector and its format. Any other option is refused.
";

fn cell(text: &str) -> String {
    text.replace('|', "\\|")
}

fn code(text: &str) -> String {
    if text.contains('`') { format!("`` {} ``", cell(text)) } else { format!("`{}`", cell(text)) }
}

fn functions_page() -> String {
    let (mut page, mut group) = (FUNCTIONS_INTRODUCTION.to_owned(), "");
    for function in function_docs() {
        if std::mem::replace(&mut group, function.group) != group {
            write!(page, "\n## {group}\n\n| function | what it gives | example |\n|---|---|---|\n").unwrap();
        }
        let usages: Vec<String> = function.usages.iter().map(|usage| code(usage)).collect();
        let (example, result) = (code(function.example), code(function.result));
        writeln!(page, "| {} | {} | {example} → {result} |", usages.join("<br>"), cell(function.summary)).unwrap();
    }
    page
}

fn options_page() -> String {
    let mut page = OPTIONS_INTRODUCTION.to_owned();
    for owner in options_docs() {
        write!(page, "\n## {}\n\n{}\n", owner.title, owner.summary).unwrap();
        if !owner.options.is_empty() {
            page += "\n| key | values | default | meaning |\n|---|---|---|---|\n";
        }
        for option in owner.options {
            let values = match option.ty {
                OptionType::Text => "text".into(),
                OptionType::Flag => "`true`, `false`".into(),
                OptionType::AtLeast(least) => format!("{least} or more"),
                OptionType::Character => "a character".into(),
                OptionType::Duration => "a duration, as `5 s`".into(),
                OptionType::Choice(words) => words.iter().map(|word| code(word)).collect::<Vec<_>>().join(", "),
            };
            let default = option.default.map(code).unwrap_or_default();
            writeln!(page, "| {} | {values} | {default} | {} |", code(option.key), cell(option.summary)).unwrap();
        }
    }
    page
}

/// Compares a file with what the program makes. `WEIR_BLESS=1 cargo test` writes it instead.
pub fn assert_current(file: &str, made: &str) {
    let path = Path::new(PROJECT).join(file);
    if std::env::var_os("WEIR_BLESS").is_some() {
        std::fs::write(&path, made).unwrap();
    }
    let stored = std::fs::read_to_string(path).unwrap_or_default();
    assert!(stored == made, "{file} is out of date; WEIR_BLESS=1 cargo test rewrites it as:\n{made}");
}

pub fn trials() -> Vec<Trial> {
    let examples = function_docs().into_iter().map(|function| {
        Trial::test(format!("reference::{}", function.example), move || {
            let from = if function.is_aggregate { " FROM (VALUES (1), (2), (2), (7)) AS t (x)" } else { "" };
            let ran = Sandbox::new().sql(&format!("SELECT {}{from}", function.example));
            let expected = if function.result == "NULL" { r"\N".into() } else { function.result.replace('\\', r"\\") };
            assert_eq!(ran.lines()[1..], [expected]);
            Ok(())
        })
    });
    let pages = [("docs/functions.md", functions_page as fn() -> String), ("docs/options.md", options_page)].map(
        |(file, make)| {
            Trial::test(format!("reference::{file}"), move || {
                assert_current(file, &make());
                Ok(())
            })
        },
    );
    examples.chain(pages).collect()
}
