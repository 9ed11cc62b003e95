//! Lowers MATCH_RECOGNIZE.

use sqlparser::ast::TableFactor;

use super::ast::RelationKind;
use super::query::Lowering;
use crate::error::{Error, Result};

impl Lowering<'_> {
    pub fn match_recognize(&self, factor: &TableFactor) -> Result<RelationKind> {
        Err(Error::unsupported("MATCH_RECOGNIZE").at(&self.span(factor)))
    }
}
