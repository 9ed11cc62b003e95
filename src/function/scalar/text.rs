//! Strings. Positions and lengths count code points, from 1.

use arrow_array::ArrayRef;

use super::prelude::*;
use super::search::pieces;
use crate::data::MAX_LENGTH;
use crate::expr::kernel::check_length;

pub static FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        names: &["||"],
        params: &[required("a", Family::Text), required("b", Family::Text)],
        returns: Returns::Derived(joined_type),
        summary: "The two strings joined; NULL if either is NULL.",
        example: ("'up' || 'stream'", "upstream"),
        prepare: concat,
    },
    ScalarFunction {
        names: &["CONCAT"],
        params: &[repeated("text", Family::Text)],
        returns: Returns::Type(TypeKind::STRING),
        summary: "The strings joined; NULL if any is NULL.",
        example: ("CONCAT('a', '-', 'b')", "a-b"),
        prepare: concat,
    },
    ScalarFunction {
        names: &["CONCAT_WS"],
        params: &[required("separator", Family::Text), any_number("text", Family::Text)],
        returns: Returns::Exactly(|args| Ok(TypeKind::STRING.nullable_if(args[0].ty.nullable))),
        summary: "The strings that are not NULL, joined by the separator.",
        example: ("CONCAT_WS('-', 'a', NULL, 'b')", "a-b"),
        prepare: |_| {
            kernel(|args| {
                let parts: Vec<_> = (0..args.operands.len()).map(|index| args.texts(index)).collect();
                args.first(1).map_texts(|row, out| {
                    let given = (1..parts.len()).filter(|index| !args.is_null(*index, row));
                    join(given.map(|index| parts[index](row)), parts[0](row), out)
                })
            })
        },
    },
    ScalarFunction {
        names: &["CHAR_LENGTH", "CHARACTER_LENGTH", "LENGTH"],
        params: &[required("text", Family::Text)],
        returns: Returns::Type(TypeKind::Int),
        summary: "The number of characters.",
        example: ("CHAR_LENGTH('서울')", "2"),
        prepare: |_| {
            kernel(|args| {
                let text = args.texts(0);
                args.map(|row| Ok(text(row).chars().count() as i64))
            })
        },
    },
    ScalarFunction {
        names: &["UPPER"],
        params: &[required("text", Family::Text)],
        returns: Returns::First,
        summary: "In upper case.",
        example: ("UPPER('Huế')", "HUẾ"),
        prepare: |_| change_case(str::make_ascii_uppercase, str::to_uppercase),
    },
    ScalarFunction {
        names: &["LOWER"],
        params: &[required("text", Family::Text)],
        returns: Returns::First,
        summary: "In lower case.",
        example: ("LOWER('WEIR')", "weir"),
        prepare: |_| change_case(str::make_ascii_lowercase, str::to_lowercase),
    },
    ScalarFunction {
        names: &["SUBSTRING", "SUBSTR"],
        params: &[
            required("text", Family::Text),
            required("start", Family::Integer),
            optional("length", Family::Integer),
        ],
        returns: Returns::Exactly(|args| Ok(shortened_type(args)?.nullable())),
        summary: "A part of the string, also written `SUBSTRING(text FROM start FOR length)`. A negative start counts \
            from the end.",
        example: ("SUBSTRING('stream', 2, 3)", "tre"),
        prepare: |_| {
            kernel(|args| {
                let (text, start, length) = (args.texts(0), args.ints(1), args.ints_or(2, i64::MAX));
                args.map_slices(|row| Ok(substring(text(row), start(row), length(row))))
            })
        },
    },
    ScalarFunction {
        names: &["LEFT", "RIGHT"],
        params: &[required("text", Family::Text), required("length", Family::Integer)],
        returns: Returns::Derived(shortened_type),
        summary: "The first or last so many characters.",
        example: ("RIGHT('stream', 4)", "ream"),
        prepare: |site| {
            let left = site.name == "LEFT";
            kernel(move |args| {
                let (text, length) = (args.texts(0), args.ints(1));
                args.map_slices(|row| {
                    let (text, length) = (text(row), length(row).max(0));
                    Ok(Some(match left {
                        true => &text[..byte_offset(text, length)],
                        false => &text[byte_offset(text, text.chars().count() as i64 - length)..],
                    }))
                })
            })
        },
    },
    ScalarFunction {
        names: &["LPAD", "RPAD"],
        params: &[required("text", Family::Text), required("length", Family::Integer), required("pad", Family::Text)],
        returns: Returns::Nullable(TypeKind::STRING),
        summary: "Fills at the start or the end up to a length, or cuts to it. NULL if the length is negative or the \
            pad is empty.",
        example: ("LPAD('7', 3, '0')", "007"),
        prepare: |site| {
            let at_start = site.name == "LPAD";
            kernel(move |args| {
                let (text, length, with) = (args.texts(0), args.ints(1), args.texts(2));
                args.map_texts(|row, out| pad(text(row), length(row), with(row), at_start, out))
            })
        },
    },
    ScalarFunction {
        names: &["BTRIM", "LTRIM", "RTRIM"],
        params: &[required("text", Family::Text), optional("characters", Family::Text)],
        returns: Returns::Derived(shortened_type),
        summary: "Removes spaces, or any of the characters, from both ends, the start or the end. Also written \
            `TRIM([BOTH | LEADING | TRAILING] [characters] FROM text)`.",
        example: ("TRIM(LEADING '0' FROM '0070')", "70"),
        prepare: |site| {
            let (start, end) = (site.name != "RTRIM", site.name != "LTRIM");
            kernel(move |args| {
                let (text, characters) = (args.texts(0), args.texts_or(1, " "));
                args.map_slices(|row| {
                    let unwanted = |ch| characters(row).chars().any(|other| other == ch);
                    let text = if start { text(row).trim_start_matches(unwanted) } else { text(row) };
                    Ok(Some(if end { text.trim_end_matches(unwanted) } else { text }))
                })
            })
        },
    },
    ScalarFunction {
        names: &["REPLACE"],
        params: &[required("text", Family::Text), required("part", Family::Text), required("with", Family::Text)],
        returns: Returns::Type(TypeKind::STRING),
        summary: "Replaces every occurrence of the part.",
        example: ("REPLACE('a-b-c', '-', '')", "abc"),
        prepare: |_| {
            kernel(|args| {
                let (text, part, with) = (args.texts(0), args.texts(1), args.texts(2));
                args.map_texts(|row, out| match part(row) {
                    "" => join(text(row).split(""), with(row), out),
                    part => join(pieces(text(row), part), with(row), out),
                })
            })
        },
    },
    ScalarFunction {
        names: &["REPEAT"],
        params: &[required("text", Family::Text), required("times", Family::Integer)],
        returns: Returns::Type(TypeKind::STRING),
        summary: "The string so many times over.",
        example: ("REPEAT('ab', 3)", "ababab"),
        prepare: |_| {
            kernel(|args| {
                let (text, times) = (args.texts(0), args.ints(1));
                args.map_texts(|row, out| {
                    let times = if text(row).is_empty() { 0 } else { times(row).max(0) as usize };
                    check_length(text(row).len().saturating_mul(times))?;
                    out.extend(std::iter::repeat_n(text(row), times));
                    Ok(true)
                })
            })
        },
    },
    ScalarFunction {
        names: &["REVERSE"],
        params: &[required("text", Family::Text)],
        returns: Returns::Type(TypeKind::STRING),
        summary: "The characters in reverse order.",
        example: ("REVERSE('flow')", "wolf"),
        prepare: |_| rewrite(|text, out| out.extend(text.chars().rev())),
    },
    ScalarFunction {
        names: &["INITCAP"],
        params: &[required("text", Family::Text)],
        returns: Returns::First,
        summary: "Each word with a capital and then small letters. A word is a run of ASCII letters and digits.",
        example: ("INITCAP('hello WORLD')", "Hello World"),
        prepare: |_| {
            rewrite(|text, out| {
                let mut in_word = false;
                for ch in text.chars() {
                    out.push(if in_word { ch.to_ascii_lowercase() } else { ch.to_ascii_uppercase() });
                    in_word = ch.is_ascii_alphanumeric();
                }
            })
        },
    },
    ScalarFunction {
        names: &["OVERLAY"],
        params: &[
            required("text", Family::Text),
            required("with", Family::Text),
            required("start", Family::Integer),
            optional("length", Family::Integer),
        ],
        returns: Returns::Derived(|args| Ok(TypeKind::VarChar(joined_type(&args[..2])?.length()))),
        summary: "Replaces a part, written `OVERLAY(text PLACING with FROM start [FOR length])`. A start outside the \
            string changes nothing, and a length below 1 replaces all the rest.",
        example: ("OVERLAY('stream' PLACING 'c' FROM 2)", "scream"),
        prepare: |_| {
            kernel(|args| {
                let (text, with, start) = (args.texts(0), args.texts(1), args.ints(2));
                let length = (args.operands.len() > 3).then(|| args.ints(3));
                args.map_texts(|row, out| {
                    let length = length.as_ref().map_or_else(|| with(row).chars().count() as i64, |length| length(row));
                    let (head, rest) = text(row).split_at(byte_offset(text(row), start(row).saturating_sub(1)));
                    match start(row) < 1 || rest.is_empty() {
                        true => out.push_str(text(row)),
                        false => out.extend([
                            head,
                            with(row),
                            if length > 0 { &rest[byte_offset(rest, length)..] } else { "" },
                        ]),
                    }
                    Ok(true)
                })
            })
        },
    },
    ScalarFunction {
        names: &["TRANSLATE", "TRANSLATE3"],
        params: &[required("text", Family::Text), required("from", Family::Text), required("to", Family::Text)],
        returns: Returns::Exactly(|args| Ok(TypeKind::STRING.nullable_if(args[0].ty.nullable))),
        summary: "Replaces each character of `from` by the one at its position in `to`, or removes it if there is \
            none. A NULL `from` or `to` counts as empty.",
        example: ("TRANSLATE('a-b.c', '.-', '/')", "ab/c"),
        prepare: |_| kernel(translate),
    },
    ScalarFunction {
        names: &["ELT"],
        params: &[required("position", Family::Integer), repeated("text", Family::Common)],
        returns: Returns::Exactly(|args| match args[1].ty.kind.layout() {
            Layout::Text | Layout::Bytes => Ok(args[1].ty.with_nullable(true)),
            _ => Err(Error::invalid(format!("ELT chooses among strings or bytes, not {}", args[1].ty.kind))
                .hint("write ARRAY[a, b, ...][position]")),
        }),
        summary: "The string at a position among those that follow, or NULL.",
        example: ("ELT(2, 'a', 'b')", "b"),
        prepare: |_| {
            kernel(|args| {
                let (position, choices) = (args.ints(0), super::lists::Lists::of_values(&args.operands[1..])?);
                let chosen =
                    |row| usize::try_from(position(row)).ok().filter(|at| (1..args.operands.len()).contains(at));
                choices.pick(&args.first(1), |row| Ok(chosen(row).map(|at| choices.range(at - 1, row).start)))
            })
        },
    },
];

/// The position, in characters from 1, of what starts at a byte.
pub fn position_at(text: &str, offset: usize) -> i64 {
    text[..offset].chars().count() as i64 + 1
}

/// Writes the parts with the separator between them, for `map_texts`.
pub fn join<'t>(parts: impl Iterator<Item = &'t str>, separator: &str, out: &mut String) -> Result<bool> {
    for (index, part) in parts.enumerate() {
        check_length(out.len())?;
        out.extend([if index > 0 { separator } else { "" }, part]);
    }
    Ok(true)
}

/// A function from one string to another.
pub fn rewrite(write: impl Fn(&str, &mut String) + Send + Sync + 'static) -> Result<Kernel> {
    kernel(move |args| {
        let text = args.texts(0);
        args.map_texts(|row, out| {
            write(text(row), out);
            Ok(true)
        })
    })
}

/// Where the string is after so many characters, or its end.
pub fn byte_offset(text: &str, characters: i64) -> usize {
    let characters = (characters.max(0) as usize).min(text.len());
    if text.as_bytes()[..characters].is_ascii() {
        return characters;
    }
    text.char_indices().nth(characters).map_or(text.len(), |(offset, _)| offset)
}

fn substring(text: &str, start: i64, length: i64) -> Option<&str> {
    let skipped = if start < 0 { text.chars().count() as i64 + start } else { (start - 1).max(0) };
    let rest = if skipped < 0 { "" } else { &text[byte_offset(text, skipped)..] };
    (length >= 0).then(|| &rest[..byte_offset(rest, length)])
}

fn joined_type(args: &[Expr]) -> Result<TypeKind> {
    let length = args.iter().fold(0, |sum: u32, arg| sum.saturating_add(arg.ty.kind.length())).min(MAX_LENGTH);
    let all_fixed = args.iter().all(|arg| matches!(arg.ty.kind, TypeKind::Char(_)));
    Ok(if all_fixed { TypeKind::Char(length) } else { TypeKind::VarChar(length) })
}

fn shortened_type(args: &[Expr]) -> Result<TypeKind> {
    Ok(TypeKind::VarChar(args[0].ty.kind.length()))
}

fn concat(_: &Site) -> Result<Kernel> {
    kernel(|args| {
        let parts: Vec<_> = (0..args.operands.len()).map(|index| args.texts(index)).collect();
        args.map_texts(|row, out| {
            out.extend(parts.iter().map(|part| part(row)));
            Ok(true)
        })
    })
}

fn change_case(of_ascii: fn(&mut str), of_any: fn(&str) -> String) -> Result<Kernel> {
    rewrite(move |text, out| {
        if text.is_ascii() {
            out.push_str(text);
            of_ascii(out)
        } else {
            *out = of_any(text)
        }
    })
}

fn pad(text: &str, length: i64, with: &str, at_start: bool, out: &mut String) -> Result<bool> {
    if length < 0 || with.is_empty() {
        return Ok(false);
    }
    let text = &text[..byte_offset(text, length)];
    let missing = length as usize - text.chars().count();
    check_length(missing)?;
    out.push_str(if at_start { "" } else { text });
    out.extend(with.chars().cycle().take(missing));
    out.push_str(if at_start { text } else { "" });
    Ok(true)
}

fn translate(args: &Args) -> Result<ArrayRef> {
    let (text, from, to) = (args.texts(0), args.texts(1), args.texts(2));
    // The changes are sorted by the character that they replace, and kept while `from` and `to` stay the same.
    let (mut made_for, mut changes, mut changes_ascii) = (("", ""), Vec::new(), 0_u128);
    args.first(1).map_texts(|row, out| {
        let sets = (if args.is_null(1, row) { "" } else { from(row) }, if args.is_null(2, row) { "" } else { to(row) });
        if std::mem::replace(&mut made_for, sets) != sets {
            changes.clear();
            changes.extend(sets.0.chars().zip(sets.1.chars().map(Some).chain(std::iter::repeat(None))));
            changes.sort_by_key(|(old, _)| *old);
            changes.dedup_by_key(|(old, _)| *old);
            changes_ascii = sets.0.bytes().filter(u8::is_ascii).fold(0, |bits, byte| bits | 1 << byte);
        }
        out.extend(text(row).chars().filter_map(|ch| match ch.is_ascii() && changes_ascii & 1 << ch as u8 == 0 {
            true => Some(ch),
            false => changes.binary_search_by_key(&ch, |(old, _)| *old).map_or(Some(ch), |at| changes[at].1),
        }));
        Ok(true)
    })
}
