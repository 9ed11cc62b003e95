//! Strings. Positions and lengths count code points, from 1.

use super::prelude::*;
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
        returns: Returns::Derived(joined_type),
        summary: "The strings joined; NULL if any is NULL.",
        example: ("CONCAT('a', '-', 'b')", "a-b"),
        prepare: concat,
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
        names: &["POSITION", "LOCATE"],
        params: &[required("part", Family::Text), required("text", Family::Text), optional("start", Family::Integer)],
        returns: Returns::Type(TypeKind::Int),
        summary: "Where the part first occurs, or 0. POSITION is written `POSITION(part IN text)`.",
        example: ("POSITION('ea' IN 'stream')", "4"),
        prepare: |_| {
            kernel(|args| {
                let (part, text, start) = (args.texts(0), args.texts(1), args.ints_or(2, 1));
                args.map(|row| {
                    let from = byte_offset(text(row), start(row).saturating_sub(1));
                    let found = text(row)[from..].find(part(row));
                    Ok(found.map_or(0, |at| text(row)[..from + at].chars().count() as i64 + 1))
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
                args.map_texts(|row, out| {
                    for (index, piece) in text(row).split(part(row)).enumerate() {
                        check_length(out.len())?;
                        out.extend([if index > 0 { with(row) } else { "" }, piece]);
                    }
                    Ok(true)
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
];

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
    kernel(move |args| {
        let text = args.texts(0);
        args.map_texts(|row, out| {
            out.push_str(text(row));
            if out.is_ascii() {
                of_ascii(out)
            } else {
                *out = of_any(out)
            }
            Ok(true)
        })
    })
}
