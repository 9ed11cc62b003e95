//! Binds TO_CHANGELOG and FROM_CHANGELOG, which turn kinds of change into a column and back.

use super::Binder;
use super::expr::ExprBinder;
use super::scope::Scope;
use crate::data::{RowKind, TypeKind, Value};
use crate::error::{Error, Result, listed, quoted};
use crate::plan::{Field, Node, Plan};
use crate::sql::ast::{self, Ident};

const KINDS: [(RowKind, &str); 4] = [
    (RowKind::Insert, "INSERT"),
    (RowKind::UpdateBefore, "UPDATE_BEFORE"),
    (RowKind::UpdateAfter, "UPDATE_AFTER"),
    (RowKind::Delete, "DELETE"),
];

impl Binder<'_> {
    pub(super) fn changelog_function(&mut self, call: &ast::ChangelogCall) -> Result<Plan> {
        let (input, scope) = self.from(&call.input, &[])?;
        let is_to = call.name.text == "TO_CHANGELOG";
        let codes = match &call.mapping {
            Some(mapping) => self.codes(mapping, is_to).map_err(|error| error.at(&mapping.span))?,
            None => KINDS.map(|(kind, name)| (kind, name.to_owned())).into(),
        };
        let name = call.column.clone().unwrap_or_else(|| Ident { text: "op".into(), ..call.name.clone() });
        let column = scope.column(None, &name)?.and_then(|column| column.expr.as_column());
        if is_to {
            if input.fields.iter().any(|field| field.name == name.text) {
                let error = Error::invalid(format!("the input already has a column `{}`", name.text)).at(&name.span);
                return Err(error.hint("choose another name with op => DESCRIPTOR(name)"));
            }
            let fields = [Field::new(name.text, TypeKind::STRING.nullable())]
                .into_iter()
                .chain(input.fields.iter().map(Field::without_time));
            let fields = fields.collect();
            return Ok(Plan::new(Node::ToChangelog(codes), vec![input], fields));
        }
        let column = column.ok_or_else(|| scope.missing(std::slice::from_ref(&name)))?;
        if !input.fields[column].ty.kind.is_text() || input.updating {
            let error =
                Error::invalid("FROM_CHANGELOG takes a table that only grows, with its codes in a STRING column");
            return Err(error.at(&name.span));
        }
        let others: Vec<usize> = (0..input.fields.len()).filter(|other| *other != column).collect();
        let fields = others.iter().map(|other| input.fields[*other].without_time()).collect();
        Ok(Plan::new(
            Node::FromChangelog(codes, name.span),
            vec![input.pick(others.into_iter().chain([column]))],
            fields,
        ))
    }

    /// The keys of the map are lists, with commas: of kinds for TO_CHANGELOG, and of codes for FROM_CHANGELOG.
    fn codes(&self, mapping: &ast::Expr, is_to: bool) -> Result<Vec<(RowKind, String)>> {
        let bound = ExprBinder::new(&Scope::default(), self.context(), "op_mapping").bind(mapping)?;
        let not_a_map = || Error::invalid("op_mapping must be a constant MAP from strings to strings");
        let entries = bound.constant().filter(|_| matches!(bound.ty.kind, TypeKind::Map(..))).ok_or_else(not_a_map)?;
        let mut codes: Vec<(RowKind, String)> = Vec::new();
        for entry in entries.clone().into_parts() {
            let [Value::Text(keys), Value::Text(value)] = &entry.into_parts()[..] else { return Err(not_a_map()) };
            for key in keys.split(',').map(str::trim) {
                let (name, code) = if is_to { (key, value.as_str()) } else { (value.trim(), key) };
                let Some((kind, _)) = KINDS.iter().find(|(_, known)| *known == name) else {
                    let error = Error::invalid(format!("{} is not a kind of change", quoted(name)));
                    return Err(error.hint(format!("the kinds are {}", listed(KINDS.map(|(_, name)| name)))));
                };
                if codes.iter().any(|known| if is_to { known.0 == *kind } else { known.1 == code }) {
                    return Err(Error::invalid(format!("op_mapping has {} twice", quoted(key))));
                }
                codes.push((*kind, code.to_owned()));
            }
        }
        let has = |kind| codes.iter().any(|(known, _)| *known == kind);
        if !is_to && has(RowKind::UpdateAfter) && !has(RowKind::UpdateBefore) {
            return Err(Error::invalid("without UPDATE_BEFORE, an update would add a row and remove none")
                .hint("map a code to it too"));
        }
        Ok(codes)
    }
}
