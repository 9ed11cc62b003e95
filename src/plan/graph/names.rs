//! Keeps the names of a stage's output columns, so that EXPLAIN can name the keys of an exchange.

use super::{Stage, Step};
use crate::plan::explain::expr_texts;

/// What the columns are called after the first `steps` of a stage.
#[derive(Clone, Default)]
pub struct ColumnNames {
    steps: usize,
    pub columns: Vec<String>,
}

impl ColumnNames {
    pub fn at_head(columns: Vec<String>) -> ColumnNames {
        ColumnNames { steps: 0, columns }
    }
}

impl Stage {
    pub(super) fn name_output(&mut self, columns: Vec<String>) {
        self.names = ColumnNames { steps: self.steps.len(), columns };
    }

    /// Follows the names through the steps that prepare the rows for a consumer. Only a projection moves columns.
    pub(super) fn settle_names(&mut self) -> Vec<String> {
        let mut columns = std::mem::take(&mut self.names.columns);
        for step in self.steps.iter().skip(self.names.steps) {
            if let Step::Project(exprs) = step {
                columns = expr_texts(exprs, columns);
            }
        }
        self.name_output(columns.clone());
        columns
    }
}
