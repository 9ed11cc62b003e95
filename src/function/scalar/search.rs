//! Finding one string in another, and splitting a string where it occurs.

use super::pattern::Patterns;
use super::prelude::*;
use super::regexp::JavaRegex;
use super::text::{byte_offset, position_at};
use crate::data::ColumnBuilder;

pub static FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        names: &["POSITION", "LOCATE"],
        params: &[required("part", Family::Text), required("text", Family::Text), optional("start", Family::Integer)],
        returns: Returns::Type(TypeKind::Int),
        summary: "Where the part first occurs, or 0. POSITION is written `POSITION(part IN text)`.",
        example: ("POSITION('ea' IN 'stream')", "4"),
        prepare: |_| {
            kernel(|args| {
                let (part, text, start) = (args.texts(0), args.texts(1), args.ints_or(2, 1));
                args.map(|row| Ok(occurrence(text(row), part(row), start(row).max(1), 1)))
            })
        },
    },
    ScalarFunction {
        names: &["INSTR"],
        params: &[
            required("text", Family::Text),
            required("part", Family::Text),
            optional("start", Family::Integer),
            optional("occurrence", Family::Integer),
        ],
        returns: Returns::Type(TypeKind::Int),
        summary: "Where the part occurs for the first or a later time, or 0. A negative start searches backwards from \
            the end.",
        example: ("INSTR('a.b.c', '.', -1)", "4"),
        prepare: |_| {
            kernel(|args| {
                let (text, part, start, nth) = (args.texts(0), args.texts(1), args.ints_or(2, 1), args.ints_or(3, 1));
                args.map(|row| match nth(row) {
                    nth @ 1.. => Ok(occurrence(text(row), part(row), start(row), nth)),
                    nth => Err(Error::invalid(format!("there is no occurrence {nth}")).hint("the first is 1")),
                })
            })
        },
    },
    ScalarFunction {
        names: &["STARTSWITH", "ENDSWITH"],
        params: &[required("text", Family::TextOrBytes), required("part", Family::TextOrBytes)],
        returns: Returns::Type(TypeKind::Boolean),
        summary: "Whether the text starts or ends with the part.",
        example: ("ENDSWITH('data.csv', '.csv')", "TRUE"),
        prepare: |site| {
            let at_start = site.name == "STARTSWITH";
            kernel(move |args| {
                let (text, part) = (args.text_or_bytes(0), args.text_or_bytes(1));
                args.test(
                    |row| if at_start { text(row).starts_with(part(row)) } else { text(row).ends_with(part(row)) },
                )
            })
        },
    },
    ScalarFunction {
        names: &["SPLIT"],
        params: &[required("text", Family::Text), required("separator", Family::Text)],
        returns: Returns::Derived(|_| Ok(TypeKind::Array(TypeKind::STRING.nullable().into()))),
        summary: "The pieces between separators, empty ones too. An empty separator gives the characters.",
        example: ("SPLIT('a.b.c', '.')", "[a, b, c]"),
        prepare: |site| {
            let kind = site.result.clone();
            kernel(move |args| {
                let (text, separator) = (args.texts(0), args.texts(1));
                args.build(&kind, |row, out| {
                    let push = |piece| out.children()[0].push_text(piece);
                    match (text(row), separator(row)) {
                        ("", _) => {}
                        (text, "") => text.split_inclusive(|_| true).for_each(push),
                        (text, separator) => pieces(text, separator).for_each(push),
                    }
                    out.close_nested();
                    Ok(())
                })
            })
        },
    },
    ScalarFunction {
        names: &["SPLIT_INDEX"],
        params: &[
            required("text", Family::Text),
            required("separator", Family::Text),
            required("index", Family::Integer),
        ],
        returns: Returns::Nullable(TypeKind::STRING),
        summary: "One piece between separators, counted from 0, or NULL. An empty separator is any white space.",
        example: ("SPLIT_INDEX('a/b/c', '/', 1)", "b"),
        prepare: |_| {
            kernel(|args| {
                let (text, separator, index) = (args.texts(0), args.texts(1), args.ints(2));
                args.map_slices(|row| Ok(piece(text(row), separator(row), index(row))))
            })
        },
    },
    ScalarFunction {
        names: &["SPLIT_INDEX"],
        params: &[
            required("text", Family::Text),
            required("code", Family::Integer),
            required("index", Family::Integer),
        ],
        returns: Returns::Nullable(TypeKind::STRING),
        summary: "The same, with the separator's code from 1 to 255.",
        example: ("SPLIT_INDEX('a,b', 44, 0)", "a"),
        prepare: |_| {
            kernel(|args| {
                let (text, code, index) = (args.texts(0), args.ints(1), args.ints(2));
                args.map_slices(|row| {
                    let separator = u8::try_from(code(row)).ok().filter(|code| *code > 0).map(char::from);
                    Ok(separator.and_then(|ch| piece(text(row), ch.encode_utf8(&mut [0; 4]), index(row))))
                })
            })
        },
    },
    ScalarFunction {
        names: &["STR_TO_MAP"],
        params: &[
            required("text", Family::Text),
            optional("between_pairs", Family::Text),
            optional("after_key", Family::Text),
        ],
        returns: Returns::Exactly(|_| {
            Ok(TypeKind::Map(TypeKind::STRING.nullable().into(), TypeKind::STRING.nullable().into()).nullable())
        }),
        summary: "The map of the pairs in a text. The separators are regular expressions, `,` and `=` by default.",
        example: ("STR_TO_MAP('a=1&b=2', '&', '=')['b']", "2"),
        prepare: to_map,
    },
];

/// Where the part first occurs, in bytes. Separators are mostly one byte, which needs no searcher to be set up.
#[inline]
pub fn find(text: &str, part: &str) -> Option<usize> {
    match part.as_bytes() {
        [byte] => memchr::memchr(*byte, text.as_bytes()),
        part => memchr::memmem::find(text.as_bytes(), part),
    }
}

/// The pieces between separators. The separator must not be empty.
pub fn pieces<'t>(text: &'t str, separator: &str) -> impl Iterator<Item = &'t str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = find(text, separator);
        rest = end.map(|end| &text[end + separator.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

fn piece<'t>(text: &'t str, separator: &str, index: i64) -> Option<&'t str> {
    let index = usize::try_from(index).ok().filter(|_| !text.is_empty())?;
    match separator.as_bytes() {
        [] => text.split(char::is_whitespace).nth(index),
        // In a short text, a search for each separator costs more than a look at each byte.
        [byte] if text.len() <= 128 => {
            let piece = text.as_bytes().split(|other| other == byte).nth(index)?;
            text.get(piece.as_ptr().addr() - text.as_ptr().addr()..)?.get(..piece.len())
        }
        _ => pieces(text, separator).nth(index),
    }
}

/// The position of the `nth` occurrence, or 0. Occurrences may overlap.
fn occurrence(text: &str, part: &str, start: i64, nth: i64) -> i64 {
    let search = || match start {
        0 => None,
        _ if part.is_empty() => Some(if start > 0 { 0 } else { text.len() }),
        1.. => {
            let at_or_after = |from: usize| Some(from + find(&text[from..], part)?);
            let first = at_or_after(byte_offset(text, start - 1))?;
            (1..nth).try_fold(first, |found, _| at_or_after(text.ceil_char_boundary(found + 1)))
        }
        _ => {
            let end = byte_offset(text, (text.chars().count() as i64 + 1).saturating_add(start));
            let last = text[..end].rfind(part)?;
            (1..nth).try_fold(last, |found, _| text[..text.floor_char_boundary(found + part.len() - 1)].rfind(part))
        }
    };
    search().map_or(0, |offset| position_at(text, offset))
}

/// A regular expression to split at. Most are plain text.
#[derive(Clone)]
enum Separator {
    Plain(String),
    Regex(JavaRegex),
}

impl Separator {
    fn new(source: &str) -> Result<Separator> {
        match source.is_empty() || source.contains(|ch| r".$|()[{^?*+\".contains(ch)) {
            true => JavaRegex::new(source).map(Separator::Regex),
            false => Ok(Separator::Plain(source.into())),
        }
    }

    /// The text before the first separator, and that after it if there is one. An empty match at the start is none.
    fn split<'t>(&self, text: &'t str) -> Result<(&'t str, Option<&'t str>)> {
        let found = match self {
            Separator::Plain(plain) => find(text, plain).map(|at| at..at + plain.len()),
            Separator::Regex(regex) => match regex.find(text, 0, 0)? {
                Some(found) if found.whole.end == 0 => regex.find(text, byte_offset(text, 1), 0)?,
                found => found,
            }
            .map(|found| found.whole),
        };
        Ok(found.filter(|found| found.end > 0).map_or((text, None), |at| (&text[..at.start], Some(&text[at.end..]))))
    }
}

fn to_map(site: &Site) -> Result<Kernel> {
    let between_pairs = Patterns::or_default(site, 1, ",", Separator::new)?;
    let (after_key, kind) = (Patterns::or_default(site, 2, "=", Separator::new)?, site.result.clone());
    kernel(move |args| {
        let (text, mut between_pairs, mut after_key) =
            (args.texts(0), between_pairs.own_reader(args), after_key.own_reader(args));
        let (mut pairs, mut last_values) = (Vec::new(), hashbrown::HashMap::new());
        args.build(&kind, |row, out| {
            let mut rest = Some(text(row));
            pairs.clear();
            while let Some(text) = rest {
                let (pair, after) = between_pairs.at(row)?.split(text)?;
                pairs.push(after_key.at(row)?.split(pair)?);
                rest = after;
            }
            // As Java's `split` does, drop the empty pieces at the end.
            pairs.truncate(pairs.iter().rposition(|pair| *pair != ("", None)).map_or(0, |last| last + 1));
            last_values.extend(pairs.iter().copied());
            for (key, _) in &pairs {
                last_values.remove(key).into_iter().for_each(|value| push_entry(key, value, &mut out.children()[0]));
            }
            out.close_nested();
            Ok(())
        })
    })
}

fn push_entry(key: &str, value: Option<&str>, entries: &mut ColumnBuilder) {
    entries.children()[0].push_text(key);
    match value {
        Some(value) => entries.children()[1].push_text(value),
        None => entries.children()[1].push_null(),
    }
    entries.close_nested();
}
