//! Making VARIANT values, and reading their parts.

use crate::data::json::{Form, Node};
use crate::error::quoted;
use crate::function::scalar::prelude::*;

pub const PARSE_JSON: ScalarFunction = ScalarFunction {
    names: &["PARSE_JSON"],
    params: &[required("json", Family::Text), optional("allow_duplicate_keys", Family::Boolean)],
    returns: Returns::Type(TypeKind::Variant),
    summary: "The VARIANT that JSON text spells. A repeated key is an error unless allowed; then the last counts.",
    example: (r#"PARSE_JSON('{"b": 1.50, "a": null}')"#, r#"{"a":null,"b":1.5}"#),
    prepare: |_| parse(false),
};

pub const TRY_PARSE_JSON: ScalarFunction = ScalarFunction {
    names: &["TRY_PARSE_JSON"],
    returns: Returns::Nullable(TypeKind::Variant),
    summary: "Like PARSE_JSON, but NULL in place of an error.",
    example: ("TRY_PARSE_JSON('{oops')", "NULL"),
    prepare: |_| parse(true),
    ..PARSE_JSON
};

pub const ITEM: ScalarFunction = ScalarFunction {
    names: &["[]"],
    params: &[required("variant", Family::Any), required("key", Family::Any)],
    returns: Returns::Exactly(|args| match (&args[0].ty.kind, &args[1].ty.kind) {
        (TypeKind::Variant, key) if key.is_text() || key.is_integer() => Ok(TypeKind::Variant.nullable()),
        (whole, key) => Err(Error::invalid(format!("cannot compute {whole}[{key}]"))
            .hint("an ARRAY takes a position, a MAP a key, and a VARIANT a position or a string")),
    }),
    summary: "In a VARIANT, the value of an object's key or an array's element counted from 1, or NULL.",
    example: (r#"PARSE_JSON('{"a": [7, 8]}')['a'][2]"#, "8"),
    prepare: |site| {
        let by_key = site.kind(1).is_text();
        kernel(move |args| {
            let variant = args.bytes(0);
            let (key, position) = (by_key.then(|| args.texts(1)), (!by_key).then(|| args.ints(1)));
            args.build(&TypeKind::Variant, |row, out| {
                let node = Node::written(str::from_utf8(variant(row)).map_err(Error::internal)?);
                let part = match (&key, &position) {
                    (Some(key), _) if node.is_object() => node.get(key(row)),
                    (_, Some(position)) if node.is_array() => {
                        usize::try_from(position(row)).ok().and_then(|at| node.elements().nth(at.checked_sub(1)?))
                    }
                    _ => return Err(has_no_such_part(node, by_key)),
                };
                match part {
                    Some(part) => out.push_bytes(part.text().into()),
                    None => out.push_null(),
                }
                Ok(())
            })
        })
    },
};

fn has_no_such_part(node: Node, by_key: bool) -> Error {
    let (kind, parts) = if by_key { ("object", "keys") } else { ("array", "positions") };
    Error::invalid(format!("the VARIANT {} is not an {kind}, so it has no {parts}", quoted(node.text())))
        .hint(format!("test it first with JSON_STRING(v) IS JSON {}", kind.to_uppercase()))
}

fn parse(or_null: bool) -> Result<Kernel> {
    kernel(move |args| {
        let (json, allows_repeats) = (args.texts(0), (args.operands.len() > 1).then(|| args.bools(1)));
        args.build(&TypeKind::Variant, |row, out| {
            let form = Form::Variant { unique_keys: allows_repeats.as_ref().is_none_or(|allows| !allows(row)) };
            let mut stored = Vec::with_capacity(json(row).len());
            match form.rewrite(json(row), &mut stored) {
                Ok(()) => out.push_bytes(stored),
                Err(_) if or_null => out.push_null(),
                Err(fault) => return Err(fault.of(json(row)).hint("TRY_PARSE_JSON gives NULL for such text")),
            }
            Ok(())
        })
    })
}
