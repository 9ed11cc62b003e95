//! Functions that take a regular expression, in Java's syntax.

mod engine;
mod similar;
mod syntax;

use super::pattern::{Patterns, escape_character};
use super::prelude::*;
use crate::data::ColumnBuilder;
use crate::expr::kernel::check_length;
use crate::function::signature::Param;

pub use engine::JavaRegex;

const TEXT_AND_REGEX: &[Param] = &[required("text", Family::Text), required("regex", Family::Text)];
const WITH_GROUP: &[Param] =
    &[required("text", Family::Text), required("regex", Family::Text), optional("group", Family::Integer)];

pub static FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        names: &["REGEXP"],
        params: TEXT_AND_REGEX,
        returns: Returns::Type(TypeKind::Boolean),
        summary: "Whether any part of the string matches. The syntax is Java's, so `\\w`, `\\d` and `\\s` are ASCII.",
        example: (r"REGEXP('order 66', '\d+$')", "TRUE"),
        prepare: |site| test(Patterns::new(site, 1, JavaRegex::new)?),
    },
    ScalarFunction {
        names: &["SIMILAR TO"],
        params: &[
            required("text", Family::Text),
            required("pattern", Family::Text),
            optional("escape", Family::ConstantText),
        ],
        returns: Returns::Type(TypeKind::Boolean),
        summary: "Whether the whole string fits a LIKE pattern that may also have alternatives, groups, classes and \
            quantifiers.",
        example: ("'ab12' SIMILAR TO '(a|b)+[0-9]%'", "TRUE"),
        prepare: |site| {
            let escape = escape_character(site)?;
            test(Patterns::new(site, 1, move |pattern| similar::similar_regex(pattern, escape))?)
        },
    },
    ScalarFunction {
        names: &["REGEXP_EXTRACT"],
        params: WITH_GROUP,
        returns: Returns::Nullable(TypeKind::STRING),
        summary: "A group of the first match, or by default all of it. NULL without a match, or for an invalid regex \
            or group.",
        example: (r"REGEXP_EXTRACT('id=42', '(\w+)=(\d+)', 2)", "42"),
        prepare: extract,
    },
    ScalarFunction {
        names: &["REGEXP_SUBSTR"],
        params: TEXT_AND_REGEX,
        returns: Returns::Nullable(TypeKind::STRING),
        summary: "The first match. NULL without one, or for an invalid regex.",
        example: (r"REGEXP_SUBSTR('id=42', '\d+')", "42"),
        prepare: extract,
    },
    ScalarFunction {
        names: &["REGEXP_EXTRACT_ALL"],
        params: WITH_GROUP,
        returns: Returns::Exactly(|_| Ok(TypeKind::Array(TypeKind::STRING.nullable().into()).nullable())),
        summary: "A group, by default the first, of every match. NULL for an invalid regex or group.",
        example: (r"REGEXP_EXTRACT_ALL('a=1, b=2', '(\w)=')", "[a, b]"),
        prepare: |site| {
            let (regexes, kind) = (Patterns::new(site, 1, JavaRegex::if_valid)?, site.result.clone());
            kernel(move |args| {
                let (text, mut regex, group) = (args.texts(0), regexes.own_reader(args), args.ints_or(2, 1));
                args.build(&kind, |row, out| match regex.at(row)? {
                    Some(regex) if regex.has_group(group(row)) => push_all(regex, text(row), group(row) as usize, out),
                    _ => {
                        out.push_null();
                        Ok(())
                    }
                })
            })
        },
    },
    ScalarFunction {
        names: &["REGEXP_COUNT"],
        params: TEXT_AND_REGEX,
        returns: Returns::Nullable(TypeKind::Int),
        summary: "The number of matches. NULL for an invalid regex.",
        example: ("REGEXP_COUNT('banana', 'an')", "2"),
        prepare: |site| {
            measure(site, |regex, text| {
                let mut count = 0;
                regex.for_each(text, 0, |_| {
                    count += 1;
                    Ok(())
                })?;
                Ok(count)
            })
        },
    },
    ScalarFunction {
        names: &["REGEXP_INSTR"],
        params: TEXT_AND_REGEX,
        returns: Returns::Nullable(TypeKind::Int),
        summary: "Where the first match starts, or 0. NULL for an invalid regex.",
        example: (r"REGEXP_INSTR('id=42', '\d')", "4"),
        prepare: |site| {
            measure(site, |regex, text| {
                Ok(regex.find(text, 0, 0)?.map_or(0, |found| super::text::position_at(text, found.whole.start)))
            })
        },
    },
    ScalarFunction {
        names: &["REGEXP_REPLACE"],
        params: &[required("text", Family::Text), required("regex", Family::Text), required("with", Family::Text)],
        returns: Returns::Type(TypeKind::STRING),
        summary: "Replaces every match. The replacement is plain text: `$1` is not a group.",
        example: (r"REGEXP_REPLACE('a1b22', '\d+', '#')", "a#b#"),
        prepare: |site| {
            let regexes = Patterns::new(site, 1, JavaRegex::new)?;
            kernel(move |args| {
                let (texts, mut regex, with) = (args.texts(0), regexes.own_reader(args), args.texts(2));
                args.map_texts(|row, out| {
                    let (text, mut copied) = (texts(row), 0);
                    regex.at(row)?.for_each(text, 0, |found| {
                        out.extend([&text[copied..found.whole.start], with(row)]);
                        copied = found.whole.end;
                        check_length(out.len())
                    })?;
                    out.push_str(&text[copied..]);
                    Ok(true)
                })
            })
        },
    },
];

fn test(regexes: Patterns<JavaRegex>) -> Result<Kernel> {
    kernel(move |args| {
        let (text, mut regex) = (args.texts(0), regexes.own_reader(args));
        args.map(|row| regex.at(row)?.is_match(text(row)))
    })
}

fn extract(site: &Site) -> Result<Kernel> {
    let regexes = Patterns::new(site, 1, JavaRegex::if_valid)?;
    kernel(move |args| {
        let (text, mut regex, group) = (args.texts(0), regexes.own_reader(args), args.ints_or(2, 0));
        args.map_slices(|row| {
            let Some(regex) = regex.at(row)?.as_ref().filter(|regex| regex.has_group(group(row))) else {
                return Ok(None);
            };
            Ok(regex.find(text(row), 0, group(row) as usize)?.and_then(|found| text(row).get(found.group?)))
        })
    })
}

fn push_all(regex: &JavaRegex, text: &str, group: usize, out: &mut ColumnBuilder) -> Result<()> {
    let (items, mut bytes) = (&mut out.children()[0], 0);
    regex.for_each(text, group, |found| {
        // Groups inside a lookahead may overlap, and so add up to far more than the text.
        bytes += found.group.as_ref().map_or(0, |range| range.len());
        match found.group.and_then(|range| text.get(range)) {
            Some(part) => items.push_text(part),
            None => items.push_null(),
        }
        check_length(bytes)
    })?;
    out.close_nested();
    Ok(())
}

fn measure(site: &Site, compute: fn(&JavaRegex, &str) -> Result<i64>) -> Result<Kernel> {
    let regexes = Patterns::new(site, 1, JavaRegex::if_valid)?;
    kernel(move |args| {
        let (text, mut regex) = (args.texts(0), regexes.own_reader(args));
        args.map_or_null(|row| regex.at(row)?.as_ref().map(|regex| compute(regex, text(row))).transpose())
    })
}
