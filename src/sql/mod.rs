//! Text to statements: Flink's dialect on `sqlparser`, lowered to the small tree in [`ast`].
//!
//! Lowering takes `sqlparser`'s nodes apart field by field, so a clause that weir lacks is refused here and can
//! never be ignored later.

mod alter;
pub mod ast;
mod create;
mod dialect;
mod expr;
mod grammar;
mod group_by;
mod hints;
mod interval;
mod json;
mod literal;
mod over;
mod pattern;
mod query;
mod relation;
mod script;
mod secrets;
mod show;
mod statement;
mod string;
mod subquery;
mod table_function;
mod tokens;
mod types;
pub mod unparse;
mod values;

pub use grammar::parse;
pub use script::Splitter;
pub use secrets::{mask_secrets, masked_value};

/// How deep parentheses, subqueries, views and types may nest.
pub const MAX_NESTING: usize = 200;
/// The most columns in a table or a result.
pub const MAX_COLUMNS: usize = 10_000;
