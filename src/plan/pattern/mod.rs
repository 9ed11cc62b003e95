//! The plan of a MATCH_RECOGNIZE.

mod automaton;

use super::{Clock, SortKey};
use crate::error::Span;
use crate::expr::Expr;
use crate::function::aggregate::AggregateCall;
use crate::sql::ast::Skip;

pub use automaton::{Automaton, Edge, MAX_VARIABLES, Variable, Variables};

/// Everything in it but `sources` names a column by its position in `sources`.
#[derive(Clone)]
pub struct Match {
    /// The columns that it reads. The partition's come first.
    pub sources: Vec<Source>,
    pub keys: usize,
    /// The time, and then what breaks its ties.
    pub order: Vec<SortKey>,
    pub clock: Clock,
    pub automaton: Automaton,
    pub names: Vec<String>,
    /// For each variable.
    pub conditions: Vec<Condition>,
    /// The output's columns, over `terms`.
    pub measures: Vec<Expr>,
    pub terms: Vec<Term>,
    pub all_rows: bool,
    pub skip: Skip<(Variable, Span)>,
    /// In milliseconds. A match's last row is less than this after its first.
    pub within: Option<i64>,
    /// The pattern, as it was written.
    pub span: Span,
}

/// An input column, from the row that is so many places back in the partition.
#[derive(Clone, Copy, PartialEq)]
pub struct Source {
    pub column: usize,
    pub back: usize,
}

/// An expression whose columns are these terms. The row that is tested counts as the variable's last.
#[derive(Clone)]
pub struct Condition {
    pub expr: Expr,
    pub terms: Vec<Term>,
}

/// The rows of a match that a term ranges over.
#[derive(Clone, Copy, PartialEq)]
pub struct Rows {
    /// Without one, the rows of every variable.
    pub variable: Option<Variable>,
    /// Whether it stops at the row that is tested or emitted.
    pub running: bool,
}

impl Rows {
    #[inline]
    pub fn has(self, variable: Variable) -> bool {
        self.variable.is_none_or(|own| own == variable)
    }
}

/// One row, counted from the first or the last of some.
#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    pub rows: Rows,
    pub from_first: bool,
    pub offset: usize,
}

#[derive(Clone, PartialEq)]
pub struct Total {
    pub rows: Rows,
    /// Over `columns`.
    pub call: AggregateCall,
    pub columns: Vec<usize>,
}

/// A value that is read from the rows of a match.
#[derive(Clone, PartialEq)]
pub enum Term {
    Column(Place, usize),
    Total(Box<Total>),
    /// The name of a row's variable.
    Classifier(Place),
    /// The match's number in its partition.
    Number,
    /// The time, in milliseconds, at which the match was known to be one.
    Time,
}

impl Match {
    /// Its expressions over the input's columns.
    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        Vec::new()
    }

    /// The input columns that it names by position.
    pub fn positions_mut(&mut self) -> Vec<&mut usize> {
        self.sources.iter_mut().map(|source| &mut source.column).collect()
    }

    /// Its line in EXPLAIN, given the names of the input's columns.
    pub fn describe(&self, names: &[String]) -> String {
        let name = |column: usize| names[self.sources[column].column].clone();
        let key = |key: &SortKey| name(key.column) + if key.descending { " DESC" } else { "" };
        let mut line = format!("Match {}", self.span.text().split_whitespace().collect::<Vec<_>>().join(" "));
        if self.keys > 0 {
            line += &format!(" for each {}", (0..self.keys).map(name).collect::<Vec<_>>().join(", "));
        }
        line += &format!(" by {}", self.order.iter().map(key).collect::<Vec<_>>().join(", "));
        line.extend(self.within.map(|millis| format!(" within {millis} ms")));
        line + &match &self.skip {
            Skip::PastLastRow => ", skipping past the last row".into(),
            Skip::ToNextRow => ", skipping to the next row".into(),
            Skip::ToFirst((variable, _)) => format!(", skipping to the first {}", self.names[usize::from(*variable)]),
            Skip::ToLast((variable, _)) => format!(", skipping to the last {}", self.names[usize::from(*variable)]),
        }
    }
}
