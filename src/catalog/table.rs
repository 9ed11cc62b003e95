//! A table as it was declared.

use std::collections::BTreeSet;

use super::Options;
use crate::data::{Column, SqlType};
use crate::error::{Error, Result};
use crate::sql::ast::{ColumnBody, Expr, Ident, TableDefinition};

#[derive(Clone)]
pub struct Table {
    pub name: Ident,
    pub columns: Vec<TableColumn>,
    /// The position of the event-time column, and its watermark.
    pub watermark: Option<(usize, Expr)>,
    pub primary_key: Vec<usize>,
    pub partition_keys: Vec<usize>,
    pub options: Options,
    /// What all that was made from, with LIKE, AS and ALTER worked in.
    pub definition: TableDefinition,
    /// The names of the partitions that ALTER TABLE has added.
    pub added_partitions: BTreeSet<String>,
}

#[derive(Clone)]
pub struct TableColumn {
    pub name: String,
    pub ty: SqlType,
    /// Kept unbound, since its meaning depends on the session's time zone.
    pub computed: Option<Expr>,
    /// The key of a METADATA column.
    pub metadata: Option<Ident>,
}

impl TableColumn {
    /// Whether it is a part of the rows themselves, and so is written too.
    pub fn is_stored(&self) -> bool {
        self.computed.is_none() && self.metadata.is_none()
    }
}

impl Table {
    /// The columns that the connector reads and writes, METADATA ones included.
    pub fn physical_columns(&self) -> Vec<Column> {
        let physical = self.columns.iter().filter(|column| column.computed.is_none());
        physical.map(|column| Column::new(&column.name, column.ty.clone())).collect()
    }

    /// The table as one reference with an OPTIONS hint sees it.
    pub fn with_options(&self, options: &[(Ident, Ident)]) -> Table {
        let mut table = self.clone();
        options.iter().for_each(|(key, value)| table.options.set(key.clone(), value.clone()));
        table
    }

    /// The table as an INSERT sees it: without the columns that are only read.
    pub fn for_writing(&self) -> Result<Table> {
        let mut declared = self.definition.schema.columns.iter();
        if let Some(column) =
            declared.find(|column| matches!(column.body, ColumnBody::Metadata { is_virtual: false, .. }))
        {
            let error = Error::invalid(format!("METADATA column `{}` cannot be written", column.name.text));
            return Err(error.at(&column.name.span).hint("declare it VIRTUAL, and INSERT will leave it out"));
        }
        let is_written = |column: &&TableColumn| column.is_stored();
        let renumbered = |positions: &[usize]| {
            positions.iter().map(|position| self.columns[..*position].iter().filter(is_written).count()).collect()
        };
        Ok(Table {
            columns: self.columns.iter().filter(is_written).cloned().collect(),
            watermark: None,
            primary_key: renumbered(&self.primary_key),
            partition_keys: renumbered(&self.partition_keys),
            ..self.clone()
        })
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
