//! The statements that list what the session holds. Each makes a plan of constant rows.

use super::Session;
use crate::catalog::{Object, Table};
use crate::data::{TypeKind, Value};
use crate::error::Result;
use crate::expr::Expr;
use crate::function::scalar::like_regex;
use crate::plan::{Clock, Field, Node, Plan};
use crate::sql::ast::{self, ExprKind, Ident, ObjectKind, ObjectName};

pub fn listing<'a>(
    columns: impl IntoIterator<Item = (&'a str, TypeKind)>,
    rows: impl Iterator<Item = Vec<Value>>,
) -> Plan {
    let fields: Vec<Field> = columns.into_iter().map(|(name, kind)| Field::new(name, kind.nullable())).collect();
    let literals = |row: Vec<Value>| {
        row.into_iter().zip(&fields).map(|(value, field)| Expr::literal(value, field.ty.clone())).collect()
    };
    Plan::new(Node::Values(rows.map(literals).collect()), Vec::new(), fields.clone())
}

/// An expression as it was written, with its names in backticks as Flink shows them.
fn with_quoted_names(expr: &ast::Expr) -> String {
    fn names<'a>(expr: &'a ast::Expr, found: &mut Vec<&'a Ident>) {
        if let ExprKind::Name(parts) = &expr.kind {
            found.extend(parts);
        }
        expr.children().into_iter().for_each(|child| names(child, found));
    }
    let mut found = Vec::new();
    names(expr, &mut found);
    found.sort_by_key(|name| name.span.range.start);
    let (text, mut shown, mut copied) = (&expr.span.source.text, String::new(), expr.span.range.start);
    for name in found {
        shown += &format!("{}`{}`", &text[copied..name.span.range.start], name.text.replace('`', "``"));
        copied = name.span.range.end;
    }
    shown + &text[copied..expr.span.range.end]
}

/// A column's key, extras, watermark and comment.
fn declaration(table: &Table, index: usize) -> [Option<String>; 4] {
    let key = || table.primary_key.iter().map(|key| table.columns[*key].name.as_str()).collect::<Vec<_>>().join(", ");
    [
        table.primary_key.contains(&index).then(|| format!("PRI({})", key())),
        table.columns[index].computed.as_ref().map(|expr| format!("AS {}", with_quoted_names(expr))),
        table.watermark.as_ref().filter(|(column, _)| *column == index).map(|(_, expr)| with_quoted_names(expr)),
        table.columns[index].comment.clone(),
    ]
}

impl Session {
    pub(super) fn describe(&self, name: &ObjectName) -> Result<Plan> {
        let (fields, table) = match self.catalog.get(name)? {
            Object::Table(table) => (self.binder().table_fields(table)?, Some(table)),
            Object::View(_) => (self.binder().stored(name, &[])?.fields, None),
        };
        let rows = fields.iter().enumerate().map(|(index, field)| {
            let role = match field.clock {
                Clock::Event => " *ROWTIME*",
                Clock::Processing => " *PROCTIME*",
                Clock::EndOfInput => "",
            };
            let first = [
                field.name.as_str().into(),
                Value::Text(format!("{}{role}", field.ty.kind)),
                Value::Bool(field.ty.nullable),
            ];
            first
                .into_iter()
                .chain(table.map(|table| declaration(table, index)).unwrap_or_default().map(Value::from))
                .collect()
        });
        let has_comments = table.is_some_and(|table| table.columns.iter().any(|column| column.comment.is_some()));
        let names =
            ["name", "type", "null", "key", "extras", "watermark"].into_iter().chain(has_comments.then_some("comment"));
        Ok(listing(names.map(|name| (name, if name == "null" { TypeKind::Boolean } else { TypeKind::STRING })), rows))
    }

    pub(super) fn show_objects(&self, kind: ObjectKind, like: Option<&(Ident, bool)>) -> Result<Plan> {
        let mut names = self.catalog.names(kind);
        if let Some((pattern, negated)) = like {
            let regex = like_regex(&pattern.text, None, false).map_err(|error| error.at(&pattern.span))?;
            names.retain(|name| regex.is_match(name) != *negated);
        }
        Ok(listing(
            [(format!("{} name", kind.noun()).as_str(), TypeKind::STRING)],
            names.into_iter().map(|name| vec![name.into()]),
        ))
    }

    pub(super) fn show_settings(&self) -> Plan {
        let rows = self.settings.listing().map(|(key, value)| vec![key.into(), value.into()]);
        listing(["key", "value"].map(|name| (name, TypeKind::STRING)), rows)
    }
}
