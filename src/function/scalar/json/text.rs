//! Testing, quoting and unquoting JSON text.

use std::fmt::Write;

use crate::data::json::Node;
use crate::function::scalar::prelude::*;

pub const IS_JSON: ScalarFunction = ScalarFunction {
    names: &["IS JSON", "IS JSON OBJECT", "IS JSON ARRAY", "IS JSON SCALAR"],
    params: &[required("text", Family::Text)],
    returns: Returns::NotNull(TypeKind::Boolean),
    summary: "Whether the text is JSON, or JSON of that kind; FALSE for NULL. `IS JSON VALUE` is `IS JSON`.",
    example: ("'[1, 2]' IS JSON ARRAY", "TRUE"),
    prepare: |site| {
        let is_of_kind: fn(Node) -> bool = match site.name {
            "IS JSON OBJECT" => |node| node.is_object(),
            "IS JSON ARRAY" => |node| node.is_array(),
            "IS JSON SCALAR" => |node| node.is_scalar(),
            _ => |_| true,
        };
        kernel(move |args| {
            let text = args.texts(0);
            args.with_nulls().map(|row| Ok(!args.is_null(0, row) && Node::parse(text(row)).is_ok_and(is_of_kind)))
        })
    },
};

pub const JSON_QUOTE: ScalarFunction = ScalarFunction {
    names: &["JSON_QUOTE"],
    params: &[required("text", Family::Text)],
    returns: Returns::Type(TypeKind::STRING),
    summary: "The text as a JSON string in ASCII, with `/` escaped too.",
    example: ("JSON_QUOTE('a/é')", r#""a\/\u00e9""#),
    prepare: |_| {
        kernel(|args| {
            let text = args.texts(0);
            args.map_texts(|row, out| quote(text(row), out).map(|()| true).map_err(Error::internal))
        })
    },
};

pub const JSON_UNQUOTE: ScalarFunction = ScalarFunction {
    names: &["JSON_UNQUOTE"],
    params: &[required("json", Family::Text)],
    returns: Returns::Type(TypeKind::STRING),
    summary: "The characters of a JSON string. Any other text is left as it is.",
    example: (r#"JSON_UNQUOTE('"caf\u00e9"')"#, "café"),
    prepare: |_| {
        kernel(|args| {
            let json = args.texts(0);
            args.map_texts(|row, out| {
                let whole = Node::parse(json(row)).ok().filter(|node| node.text().len() == json(row).len());
                out.push_str(whole.and_then(Node::string).as_deref().unwrap_or(json(row)));
                Ok(true)
            })
        })
    },
};

fn quote(text: &str, out: &mut String) -> std::fmt::Result {
    out.push('"');
    for ch in text.chars() {
        match ch {
            '"' | '\\' | '/' => out.extend(['\\', ch]),
            ' '..='\x7F' => out.push(ch),
            '\n' | '\r' | '\t' => out.extend(ch.escape_default()),
            '\x08' => out.push_str(r"\b"),
            '\x0C' => out.push_str(r"\f"),
            _ => ch.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(out, r"\u{unit:04x}"))?,
        }
    }
    out.write_char('"')
}
