//! Making JSON text of SQL values.

use std::cell::Cell;

use arrow_array::ArrayRef;
use smallvec::SmallVec;

use super::map_written;
use crate::data::json::{Form, JsonWriter, Malformed, NullKey, write_big_decimal, write_string};
use crate::data::text::{self, Style, Writer};
use crate::data::{column, file_style};
use crate::function::scalar::prelude::*;

pub const JSON_STRING: ScalarFunction = ScalarFunction {
    names: &["JSON_STRING"],
    params: &[required("value", Family::Any)],
    returns: Returns::Type(TypeKind::STRING),
    summary: "The value as JSON. Keys are sorted, bytes are in base64 and times in ISO 8601.",
    example: ("JSON_STRING(MAP['b', ARRAY[1], 'a', NULL])", r#"{"a":null,"b":[1]}"#),
    prepare: |site| with_writers(site, |args, values| map_all(args, |row, out| values[0](row, out))),
};

pub const JSON_OBJECT: ScalarFunction = ScalarFunction {
    names: &["JSON_OBJECT", "JSON_OBJECT_ABSENT_ON_NULL"],
    params: &[required("key", Family::ConstantText), repeated("value", Family::Any)],
    returns: Returns::NotNull(TypeKind::STRING),
    summary: "A JSON object with its keys sorted, written `JSON_OBJECT([KEY] key VALUE value, ... [ABSENT ON NULL])`. \
              Of equal keys, the last counts.",
    example: ("JSON_OBJECT('b' VALUE JSON_ARRAY(1), 'a' VALUE NULL)", r#"{"a":null,"b":[1]}"#),
    prepare: object,
};

pub const JSON_ARRAY: ScalarFunction = ScalarFunction {
    names: &["JSON_ARRAY", "JSON_ARRAY_NULL_ON_NULL"],
    params: &[repeated("value", Family::Any)],
    returns: Returns::NotNull(TypeKind::STRING),
    summary: "A JSON array. NULLs are left out unless `NULL ON NULL` follows the values.",
    example: ("JSON_ARRAY(1, NULL, 'a')", r#"[1,"a"]"#),
    prepare: |site| {
        let keeps_nulls = site.name != "JSON_ARRAY";
        with_writers(site, move |args, values| {
            map_all(&args.with_nulls(), |row, out| {
                let present = (0..values.len()).filter(|index| keeps_nulls || !args.is_null(*index, row));
                text::write_joined(["[", ",", "]"], present, |index, out| values[index](row, out), out);
            })
        })
    },
};

pub const EMPTY: ScalarFunction = ScalarFunction {
    names: &["JSON_OBJECT", "JSON_ARRAY"],
    params: &[],
    returns: Returns::NotNull(TypeKind::STRING),
    summary: "An empty JSON object or array.",
    example: ("JSON_OBJECT()", "{}"),
    prepare: |site| {
        let json = if site.name == "JSON_OBJECT" { "{}" } else { "[]" };
        kernel(move |args| args.map_slices(|_| Ok(Some(json))))
    },
};

/// Its result is typed as a VARIANT, which is what the writers copy without quoting.
pub const JSON: ScalarFunction = ScalarFunction {
    names: &["JSON"],
    params: &[required("json", Family::Text)],
    returns: Returns::Nullable(TypeKind::Variant),
    summary: "Puts text into JSON_OBJECT or JSON_ARRAY as JSON and not as a string. Blank text is NULL.",
    example: ("JSON_ARRAY(JSON('[1, 2]'), '[1, 2]')", r#"[[1,2],"[1, 2]"]"#),
    prepare: |_| {
        kernel(|args| {
            let json = args.texts(0);
            args.build(&TypeKind::Variant, |row, out| {
                if json(row).trim_ascii().is_empty() {
                    out.push_null();
                    return Ok(());
                }
                let mut stored = Vec::with_capacity(json(row).len());
                let unreadable = |fault: Malformed| fault.of(json(row)).hint("test it first with IS JSON");
                Form::Text.rewrite(json(row), &mut stored).map_err(unreadable)?;
                out.push_bytes(stored);
                Ok(())
            })
        })
    },
};

fn object(site: &Site) -> Result<Kernel> {
    // Each key as it is written, with the index of its value.
    let mut members = Vec::new();
    for index in (0..site.args.len()).step_by(2) {
        let key = site.constant_text(index).filter(|_| index + 1 < site.args.len()).ok_or_else(|| {
            Error::invalid("each key of JSON_OBJECT must be a constant string")
                .hint("for keys that vary, write JSON_STRING(MAP[key, value])")
        })?;
        members.push((key, index + 1));
    }
    members.sort_unstable();
    let written = members.chunk_by(|(a, _), (b, _)| a == b).map(|equal| {
        let mut key = Vec::new();
        write_string(|out| out.extend(equal[0].0.as_bytes()), &mut key);
        key.push(b':');
        (key, equal.iter().rev().map(|(_, index)| *index).collect())
    });
    let (members, keeps_nulls): (Vec<(Vec<u8>, Vec<usize>)>, _) = (written.collect(), site.name == "JSON_OBJECT");
    with_writers(site, move |args, values| {
        map_all(&args.with_nulls(), |row, out| {
            let present = members.iter().filter_map(|(key, latest_first)| {
                Some((key, *latest_first.iter().find(|index| keeps_nulls || !args.is_null(**index, row))?))
            });
            let write = |(key, index): (&Vec<u8>, usize), out: &mut Vec<u8>| {
                out.extend_from_slice(key);
                values[index](row, out);
            };
            text::write_joined(["{", ",", "}"], present, write, out);
        })
    })
}

fn map_all(args: &Args, write: impl Fn(usize, &mut Vec<u8>)) -> Result<ArrayRef> {
    map_written(args, |row, out| {
        write(row, out);
        Ok(true)
    })
}

/// A kernel that is given a writer of JSON for each argument.
fn with_writers(
    site: &Site,
    run: impl Fn(&Args, &[Writer]) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Result<Kernel> {
    let kinds: Vec<TypeKind> = (0..site.args.len()).map(|index| site.kind(index)).collect();
    kernel(move |args| {
        let has_null_key = Cell::new(false);
        let style = Style { special: in_functions, ..file_style(true) };
        let json = JsonWriter { style, sorts_keys: true, omits_nulls: false, null_key: NullKey::Flag(&has_null_key) };
        let writers = args.operands.iter().zip(&kinds).map(|(operand, kind)| {
            let write = json.value(&operand.array, kind);
            if operand.constant { Box::new(move |_, out: &mut Vec<u8>| write(0, out)) } else { write }
        });
        let result = run(args, &writers.collect::<Vec<Writer>>())?;
        if has_null_key.get() {
            return Err(Error::invalid("a map has a NULL key, which JSON cannot hold").hint("COALESCE the key"));
        }
        Ok(result)
    })
}

/// As in files, but Flink's functions pass every fraction through Java's BigDecimal.
fn in_functions<'a>(array: &'a ArrayRef, kind: &TypeKind) -> Option<Writer<'a>> {
    let plain = match *kind {
        TypeKind::Float | TypeKind::Double => text::each(column::floats(array), text::write_float),
        TypeKind::Decimal(_, scale) => {
            text::each(column::decimals(array), move |value, out| text::write_decimal(value, scale, out))
        }
        _ => return (file_style(true).special)(array, kind),
    };
    Some(Box::new(move |row, out| {
        let start = out.len();
        plain(row, out);
        let number: SmallVec<u8, 48> = out.drain(start..).collect();
        write_big_decimal(&number, out);
    }))
}
