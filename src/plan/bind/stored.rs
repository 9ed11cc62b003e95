//! Binds what the catalog holds under a name: a table or a view.

use super::Binder;
use super::query::renamed;
use crate::catalog::Object;
use crate::error::Result;
use crate::plan::Plan;
use crate::sql::ast::{self, Ident, ObjectName};

impl Binder<'_> {
    /// `_options` are those of an OPTIONS hint.
    pub fn stored(&mut self, name: &ObjectName, _options: &[(Ident, Ident)]) -> Result<Plan> {
        match self.catalog.get(name)? {
            Object::Table(table) => self.scan(table, &name.name.span),
            Object::View(view) => self.view(&view.query, &view.columns),
        }
    }

    /// A view sees none of the WITH queries around its use.
    pub fn view(&mut self, query: &ast::Query, columns: &[Ident]) -> Result<Plan> {
        let outer = std::mem::take(&mut self.named);
        let plan = self.query(query);
        self.named = outer;
        renamed(plan?, columns)
    }
}
