//! A table as it was declared.

use super::Options;
use crate::data::{Column, SqlType};
use crate::error::Result;
use crate::sql::ast::{Expr, Ident};

pub struct Table {
    pub name: Ident,
    pub columns: Vec<TableColumn>,
    /// The position of the event-time column, and its watermark.
    pub watermark: Option<(usize, Expr)>,
    pub primary_key: Vec<usize>,
    pub options: Options,
}

pub struct TableColumn {
    pub name: String,
    pub ty: SqlType,
    /// Kept unbound, since its meaning depends on the session's time zone.
    pub computed: Option<Expr>,
    pub comment: Option<String>,
}

impl Table {
    /// The columns that the connector reads and writes.
    pub fn physical_columns(&self) -> Vec<Column> {
        let physical = self.columns.iter().filter(|column| column.computed.is_none());
        physical.map(|column| Column::new(&column.name, column.ty.clone())).collect()
    }
}

/// What the planner must know of a table that is read.
#[derive(Clone, Copy)]
pub struct SourceTraits {
    /// Whether its rows come to an end.
    pub bounded: bool,
    /// Whether its rows arrive over time, and not as fast as they can be read.
    pub live: bool,
    /// Whether its rows may be updates and deletes.
    pub updating: bool,
}

/// How the planner asks a connector about a table.
pub type DescribeSource = fn(&Table) -> Result<SourceTraits>;
