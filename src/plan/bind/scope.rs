//! The columns that an expression can name.

use std::rc::Rc;

use crate::catalog::find_name;
use crate::error::{Error, Result, listed};
use crate::expr::Expr;
use crate::function::scalar;
use crate::plan::Plan;
use crate::sql::ast::Ident;

#[derive(Clone)]
pub struct ScopeColumn {
    pub table: Option<String>,
    pub name: String,
    pub expr: Expr,
    /// Whether USING has merged it into another column, so that only its qualified name finds it.
    pub merged: bool,
}

#[derive(Clone, Default)]
pub struct Scope {
    pub columns: Vec<ScopeColumn>,
    /// The scope of the query around a subquery.
    pub outer: Option<Rc<Scope>>,
}

impl Scope {
    pub fn new(table: Option<&str>, columns: impl IntoIterator<Item = (String, Expr)>) -> Scope {
        let column = |(name, expr)| ScopeColumn { table: table.map(String::from), name, expr, merged: false };
        Scope { columns: columns.into_iter().map(column).collect(), outer: None }
    }

    pub fn of(table: Option<&str>, plan: &Plan) -> Scope {
        Scope::new(table, plan.named_references())
    }

    /// The declared spelling of a table's name or alias.
    pub fn table(&self, name: &Ident) -> Result<Option<&str>> {
        let mut tables: Vec<&str> = self.columns.iter().filter_map(|column| column.table.as_deref()).collect();
        tables.dedup();
        find_name(name, tables.iter().map(|table| (*table, *table)))
    }

    /// The columns of one table, or those that need no table's name.
    pub fn columns_of(&self, table: Option<&str>) -> impl Iterator<Item = &ScopeColumn> + Clone {
        self.columns
            .iter()
            .filter(move |column| if table.is_some() { column.table.as_deref() == table } else { !column.merged })
    }

    pub fn column(&self, table: Option<&str>, name: &Ident) -> Result<Option<&ScopeColumn>> {
        let mut tables =
            self.columns_of(table).filter(|column| column.name == name.text).map(|column| column.table.as_deref());
        if let (Some(first), Some(_)) = (tables.next(), tables.next()) {
            let error = Error::invalid(format!("column `{}` is ambiguous", name.text)).at(&name.span);
            return Err(error.hint(format!("qualify it, as in {}.{}", first.unwrap_or("t"), name.text)));
        }
        find_name(name, self.columns_of(table).map(|column| (column.name.as_str(), column)))
    }

    /// The column that a dotted name starts with, and the parts after it.
    pub fn find<'p>(&self, parts: &'p [Ident]) -> Result<Option<(&ScopeColumn, &'p [Ident])>> {
        // A table's name may have its database and catalog before it.
        for skipped in 0..parts.len().min(3) {
            if let [table, name, fields @ ..] = &parts[skipped..]
                && let Some(table) = self.table(table)?
                && let Some(column) = self.column(Some(table), name)?
            {
                return Ok(Some((column, fields)));
            }
            if let Some(column) = self.column(None, &parts[0])? {
                return Ok(Some((column, &parts[1..])));
            }
        }
        self.outer.as_ref().map_or(Ok(None), |outer| outer.find(parts))
    }

    /// The error for a name that [`Self::find`] did not find.
    pub fn missing(&self, parts: &[Ident]) -> Error {
        let name = match parts {
            [table, name, ..] if matches!(self.table(table), Ok(Some(_))) => name,
            [table, _, ..] => {
                let error =
                    Error::invalid(format!("there is no table or column `{}` here", table.text)).at(&table.span);
                return match self.columns.iter().find_map(|column| column.table.as_deref()) {
                    Some(known) => error.hint(format!("a table in FROM is called `{known}`")),
                    None => error,
                };
            }
            _ => &parts[0],
        };
        let names = || self.columns.iter().map(|column| &column.name);
        let error = Error::invalid(format!("column `{}` does not exist", name.text))
            .at(&name.span)
            .suggest(&name.text, names());
        match name.span.text().starts_with('"') {
            true => error.hint("double quotes make a name; a string goes in single quotes"),
            false if self.columns.is_empty() => error.hint("the query has no FROM"),
            false => error.hint(format!("the columns are {}", listed(names()))),
        }
    }
}

/// `input.name`.
pub fn field(input: Expr, name: &Ident) -> Result<Expr> {
    let fields = input.ty.kind.fields();
    let names = || fields.iter().map(|field| field.name.as_str());
    let Some(index) = find_name(name, names().zip(0..))? else {
        let error = Error::invalid(format!("{} has no field `{}`", input.ty.kind, name.text));
        return Err(error.at(&name.span).suggest(&name.text, names()));
    };
    scalar::field_of(input, index, &name.span)
}
