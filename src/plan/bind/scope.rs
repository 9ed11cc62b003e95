//! The columns that an expression can name.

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
}

#[derive(Clone, Default)]
pub struct Scope {
    pub columns: Vec<ScopeColumn>,
}

impl Scope {
    pub fn new(table: Option<&str>, columns: impl IntoIterator<Item = (String, Expr)>) -> Scope {
        let column = |(name, expr)| ScopeColumn { table: table.map(String::from), name, expr };
        Scope { columns: columns.into_iter().map(column).collect() }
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

    pub fn column(&self, table: Option<&str>, name: &Ident) -> Result<Option<&ScopeColumn>> {
        let columns = self.columns.iter().filter(|column| table.is_none() || column.table.as_deref() == table);
        find_name(name, columns.map(|column| (column.name.as_str(), column)))
    }

    /// The column that a dotted name starts with, and the parts after it.
    pub fn find<'p>(&self, parts: &'p [Ident]) -> Result<Option<(&ScopeColumn, &'p [Ident])>> {
        if let [table, name, fields @ ..] = parts
            && let Some(table) = self.table(table)?
            && let Some(column) = self.column(Some(table), name)?
        {
            return Ok(Some((column, fields)));
        }
        Ok(self.column(None, &parts[0])?.map(|column| (column, &parts[1..])))
    }

    /// The error for a name that [`Self::find`] did not find.
    pub fn missing(&self, parts: &[Ident]) -> Error {
        let name = match parts {
            [table, name, ..] if matches!(self.table(table), Ok(Some(_))) => name,
            [table, _, ..] => {
                let error =
                    Error::invalid(format!("there is no table or column `{}` here", table.text)).at(&table.span);
                return match self.columns.iter().find_map(|column| column.table.as_deref()) {
                    Some(known) => error.hint(format!("the table in FROM is called `{known}`")),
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
