//! Binds what the catalog holds under a name: a table, a view or a function.

use super::Binder;
use super::query::renamed;
use crate::catalog::{Object, SqlFunction, View};
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::sql::ast::{Ident, ObjectName, ViewDefinition};

impl Binder<'_> {
    /// `options` are those of an OPTIONS hint.
    pub fn stored(&mut self, name: &ObjectName, options: &[(Ident, Ident)]) -> Result<Plan> {
        match (self.catalog.get(name)?, options.first()) {
            (Object::Table(table), None) => self.scan(table, &name.name.span),
            (Object::Table(table), Some(_)) => self.scan(&table.with_options(options).into(), &name.name.span),
            (Object::View(view), None) => self.view(view, &name.name),
            (Object::View(_), Some((key, _))) => {
                let error = Error::invalid(format!("`{}` is a view, so it has no options", name.name.text));
                Err(error.at(&key.span).hint("put the hint on the table in the view's query"))
            }
        }
    }

    /// Checks a definition and makes its view.
    pub fn declare_view(&mut self, definition: ViewDefinition) -> Result<View> {
        let plan = self.query(&definition.query)?;
        let selected = plan.fields.iter().map(|field| field.name.clone()).collect();
        renamed(plan, &definition.columns)?;
        Ok(View { definition, home: self.catalog.home(), selected })
    }

    /// A view sees none of the WITH queries around its use.
    fn view(&mut self, view: &View, name: &Ident) -> Result<Plan> {
        let (outer, catalog) = (std::mem::take(&mut self.named), self.catalog);
        let plan = catalog.within(&view.home, || self.query(&view.definition.query));
        self.named = outer;
        let mut plan = plan?;
        if !plan.fields.iter().map(|field| &field.name).eq(&view.selected) {
            let available = plan.named_references();
            let columns = view.selected.iter().map(|wanted| {
                available.iter().find(|(name, _)| name == wanted).cloned().ok_or_else(|| {
                    let message = format!("view `{}` reads a column `{wanted}` that no longer exists", name.text);
                    Error::invalid(message).at(&name.span).hint("make it again with CREATE OR REPLACE VIEW")
                })
            });
            plan = plan.project(columns.collect::<Result<_>>()?);
        }
        renamed(plan, &view.definition.columns)
    }

    /// Checks that a function's body makes its result from its parameters.
    pub fn check_function(&self, function: &SqlFunction) -> Result<()> {
        self.context().body_of(function).map(drop)
    }
}
