//! Writes names, types and expressions as SQL, in the style of Flink's DESCRIBE and SHOW CREATE.

use std::sync::Arc;

use hashbrown::HashSet;
use sqlparser::tokenizer::Token;

use super::ast::{ColumnBody, Expr, ExprKind, Ident};
use super::dialect::FlinkDialect;
use super::tokens::tokenize;
use crate::data::{SqlType, TypeKind};
use crate::error::{Result, Source};

pub fn name(text: &str) -> String {
    format!("`{}`", text.replace('`', "``"))
}

pub fn string(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// A type without the short names that results use.
pub fn full_type(ty: &SqlType) -> String {
    let kind = match &ty.kind {
        TypeKind::VarChar(length) => format!("VARCHAR({length})"),
        TypeKind::VarBinary(length) => format!("VARBINARY({length})"),
        TypeKind::TimestampLtz(precision) => format!("TIMESTAMP({precision}) WITH LOCAL TIME ZONE"),
        TypeKind::Array(element) => format!("ARRAY<{}>", full_type(element)),
        TypeKind::Map(key, value) => format!("MAP<{}, {}>", full_type(key), full_type(value)),
        TypeKind::Row(fields) => {
            let fields = fields.iter().map(|field| format!("{} {}", name(&field.name), full_type(&field.ty)));
            format!("ROW<{}>", fields.collect::<Vec<_>>().join(", "))
        }
        kind => kind.to_string(),
    };
    kind + if ty.nullable { "" } else { " NOT NULL" }
}

/// Where a column's value comes from, if not from the row itself.
pub fn column_origin(body: &ColumnBody) -> Result<Option<String>> {
    Ok(match body {
        ColumnBody::Physical(_) => None,
        ColumnBody::Computed(computed) => Some(format!("AS {}", expr(computed)?)),
        ColumnBody::Metadata { key, is_virtual, .. } => {
            let key = key.as_ref().map_or(String::new(), |key| format!(" FROM {}", string(&key.text)));
            Some(format!("METADATA{key}{}", if *is_virtual { " VIRTUAL" } else { "" }))
        }
    })
}

/// An expression's own tokens, evenly spaced, with names in backticks and other words in upper case.
pub fn expr(expr: &Expr) -> Result<String> {
    let names: HashSet<usize> = expr.names().into_iter().flatten().map(|name| name.span.range.start).collect();
    let (tokens, positions) = tokenize(&Arc::new(Source::new(expr.span.text())), &FlinkDialect::default())?;
    let (mut shown, mut is_glued, mut after_operand, mut end) = (String::new(), true, false, 0);
    for token in &tokens {
        let span = positions.span(token.span);
        let clings = match token.token {
            Token::RParen | Token::RBracket | Token::LBracket | Token::Comma | Token::Period => true,
            Token::LParen => after_operand && span.range.start == end,
            _ => false,
        };
        shown.extend((!is_glued && !clings).then_some(' '));
        shown += &match &token.token {
            Token::Word(word) => {
                let is_name = names.contains(&(expr.span.range.start + span.range.start)) || shown.ends_with('.');
                if is_name || word.quote_style.is_some() { name(&word.value) } else { word.value.to_uppercase() }
            }
            _ => span.text().into(),
        };
        let is_sign = matches!(token.token, Token::Minus | Token::Plus) && !after_operand;
        is_glued = matches!(token.token, Token::LParen | Token::LBracket | Token::Period)
            || (is_sign && expr.span.text()[span.range.end..].starts_with(|next: char| next.is_ascii_digit()));
        after_operand = shown.ends_with(|last: char| last.is_alphanumeric() || "`')]".contains(last));
        end = span.range.end;
    }
    Ok(shown)
}

impl Expr {
    /// The dotted names in it.
    pub fn names(&self) -> Vec<&[Ident]> {
        let (mut names, mut unvisited) = (Vec::new(), vec![self]);
        while let Some(expr) = unvisited.pop() {
            if let ExprKind::Name(parts) = &expr.kind {
                names.push(&parts[..]);
            }
            unvisited.extend(expr.children());
        }
        names
    }
}
