//! Statements.

use std::sync::Arc;

use super::{Expr, Ident, ObjectName, Query};
use crate::data::{Column, SqlType};
use crate::error::Span;

#[derive(Clone, Debug)]
pub enum Statement {
    Query(Box<Query>),
    /// One, or those of a statement set.
    Inserts(Vec<Insert>),
    Explain {
        explained: Explained,
        analyzes: bool,
    },
    CreateTable(Box<CreateTable>),
    Define(Box<Definition>),
    Show(Show),
    ShowJobs,
    ShowLateRows,
    StopJob(Ident),
    ShowSettings,
    Set {
        key: Ident,
        value: Ident,
    },
    Reset(Option<Ident>),
}

/// What follows EXPLAIN.
#[derive(Clone, Debug)]
pub enum Explained {
    Query(Box<Query>),
    Inserts(Vec<Insert>),
}

/// The pairs of a WITH clause.
pub type OptionList = Vec<(Ident, Ident)>;
/// Partition columns, each with a value.
pub type PartitionSpec = Vec<(Ident, Expr)>;

/// A statement that changes only the catalog.
#[derive(Clone, Debug)]
pub enum Definition {
    CreateView(Creation, ViewDefinition),
    CreateFunction(Creation, SqlFunction),
    CreateDatabase(Creation, Properties),
    CreateCatalog(Creation, Properties),
    AlterTable { name: ObjectName, if_exists: bool, change: TableChange },
    AlterView(ObjectName, ViewDefinition),
    AlterDatabase(ObjectName, PropertyChange),
    AlterCatalog(Ident, PropertyChange),
    Rename { kind: ObjectKind, name: ObjectName, if_exists: bool, to: Ident },
    Drop { kind: ObjectKind, name: ObjectName, lifetime: Lifetime, if_exists: bool },
    DropFunction { name: ObjectName, lifetime: Lifetime, if_exists: bool },
    DropDatabase { name: ObjectName, if_exists: bool, cascade: bool },
    DropCatalog { name: Ident, if_exists: bool },
    UseDatabase(ObjectName),
    UseCatalog(Ident),
}

/// A statement that tells what the catalog holds.
#[derive(Clone, Debug)]
pub enum Show {
    /// `within` is a catalog or a database.
    Names {
        of: Listed,
        within: Option<ObjectName>,
        pattern: Option<NamePattern>,
    },
    /// DESCRIBE, or SHOW COLUMNS.
    Columns(ObjectName, Option<NamePattern>),
    Partitions(ObjectName, PartitionSpec),
    Create(ObjectKind, ObjectName),
    CreateCatalog(Ident),
    Catalog {
        name: Ident,
        extended: bool,
    },
    Database {
        name: ObjectName,
        extended: bool,
    },
    Function(ObjectName),
    CurrentCatalog,
    CurrentDatabase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listed {
    Catalogs,
    Databases,
    /// Tables and views, or views alone.
    Objects(ObjectKind),
    Functions,
    UserFunctions,
}

/// `[NOT] LIKE` or `ILIKE`.
#[derive(Clone, Debug)]
pub struct NamePattern {
    pub pattern: Ident,
    pub negated: bool,
    pub any_case: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Table,
    View,
}

impl ObjectKind {
    pub fn noun(self) -> &'static str {
        match self {
            ObjectKind::Table => "table",
            ObjectKind::View => "view",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    Permanent,
    Temporary,
    /// A temporary function that belongs to no database.
    System,
}

/// What CREATE does when the name is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    Fail,
    Keep,
    Replace,
    /// REPLACE TABLE, for which the name must be taken.
    MustReplace,
}

#[derive(Clone, Debug)]
pub struct Creation {
    pub name: ObjectName,
    pub lifetime: Lifetime,
    pub if_exists: IfExists,
}

/// The COMMENT and WITH clauses of a table, a database or a catalog.
#[derive(Clone, Debug, Default)]
pub struct Properties {
    pub comment: Option<String>,
    pub options: OptionList,
}

#[derive(Clone, Debug)]
pub enum PropertyChange {
    Set(OptionList),
    Reset(Vec<Ident>),
    Comment(String),
}

#[derive(Clone, Debug)]
pub struct CreateTable {
    pub creation: Creation,
    pub definition: TableDefinition,
    pub like: Option<Like>,
    pub query: Option<Query>,
    /// A list of names alone, which puts the query's columns in that order.
    pub column_order: Vec<Ident>,
}

#[derive(Clone, Debug, Default)]
pub struct TableDefinition {
    pub schema: Schema,
    pub partition_keys: Vec<Ident>,
    pub properties: Properties,
}

/// What stands between a table's parentheses.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub columns: Vec<ColumnDef>,
    pub watermark: Option<Watermark>,
    pub primary_key: Option<PrimaryKey>,
}

#[derive(Clone, Debug)]
pub struct ColumnDef {
    pub name: Ident,
    pub body: ColumnBody,
    pub comment: Option<String>,
}

#[derive(Clone, Debug)]
pub enum ColumnBody {
    Physical(SqlType),
    /// Without a key, the column's name is the key.
    Metadata {
        ty: SqlType,
        key: Option<Ident>,
        is_virtual: bool,
    },
    Computed(Expr),
}

#[derive(Clone, Debug)]
pub struct Watermark {
    pub column: Ident,
    pub expr: Expr,
}

#[derive(Clone, Debug)]
pub struct PrimaryKey {
    /// The constraint's name.
    pub name: Ident,
    pub columns: Vec<Ident>,
}

#[derive(Clone, Debug)]
pub struct Like {
    pub table: ObjectName,
    /// No feature is ALL.
    pub rules: Vec<(Merging, Option<Feature>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merging {
    Including,
    Excluding,
    Overwriting,
}

/// A part of a table that LIKE may leave out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Constraints,
    Distribution,
    Generated,
    Metadata,
    Options,
    Partitions,
    Watermarks,
}

#[derive(Clone, Debug)]
pub enum TableChange {
    /// With where each column goes, if that is said.
    Add(Schema, Vec<Option<Position>>),
    Modify(Schema, Vec<Option<Position>>),
    DropColumns(Vec<Ident>),
    /// With the constraint's name, if that is given.
    DropPrimaryKey(Option<Ident>),
    DropWatermark,
    RenameColumn {
        from: Ident,
        to: Ident,
    },
    Properties(PropertyChange),
    /// ADD or DROP PARTITION. `lenient` is IF NOT EXISTS or IF EXISTS.
    Partitions {
        add: bool,
        lenient: bool,
        specs: Vec<PartitionSpec>,
    },
}

#[derive(Clone, Debug)]
pub enum Position {
    First,
    After(Ident),
}

#[derive(Clone, Debug)]
pub struct ViewDefinition {
    pub columns: Vec<Ident>,
    pub comment: Option<String>,
    pub query: Arc<Query>,
    /// The query as it was written.
    pub text: Span,
}

/// A function whose body is an expression over its parameters.
#[derive(Clone, Debug)]
pub struct SqlFunction {
    pub params: Vec<Column>,
    pub returns: SqlType,
    pub body: Expr,
}

#[derive(Clone, Debug)]
pub struct Insert {
    pub table: ObjectName,
    /// Those of an OPTIONS hint.
    pub options: OptionList,
    pub partition: PartitionSpec,
    pub columns: Vec<Ident>,
    pub overwrite: bool,
    pub query: Query,
}
