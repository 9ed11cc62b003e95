//! The syntax tree. Every node that can be at fault has a span.

mod expr;
mod over;
mod pattern;
mod query;
mod statement;

use crate::error::Span;

pub use expr::*;
pub use over::*;
pub use pattern::*;
pub use query::*;
pub use statement::*;

/// A name, or a string that stands where only a string can.
#[derive(Clone, Debug)]
pub struct Ident {
    pub text: String,
    pub span: Span,
}

/// The name of a table or a view.
#[derive(Clone, Debug)]
pub struct ObjectName {
    /// The catalog and the database, or the database, or neither.
    pub qualifiers: Vec<Ident>,
    pub name: Ident,
}
