//! The plan of a MATCH_RECOGNIZE.

use crate::expr::Expr;

#[derive(Clone)]
pub struct Match {}

impl Match {
    /// Its expressions over the input's columns.
    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        Vec::new()
    }

    /// The input columns that it names by position.
    pub fn positions_mut(&mut self) -> Vec<&mut usize> {
        Vec::new()
    }

    /// Its line in EXPLAIN, given the names of the input's columns.
    pub fn describe(&self, _names: &[String]) -> String {
        String::new()
    }
}
