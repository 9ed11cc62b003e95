//! Statements.

use std::sync::Arc;

use super::{Expr, Ident, ObjectName, Query};
use crate::data::SqlType;

#[derive(Clone, Debug)]
pub enum Statement {
    Query(Box<Query>),
    Insert(Box<Insert>),
    CreateTable(Box<CreateTable>),
    CreateView(CreateView),
    Drop {
        kind: ObjectKind,
        name: ObjectName,
        temporary: bool,
        if_exists: bool,
    },
    Describe(ObjectName),
    /// SHOW TABLES, which lists views too, or SHOW VIEWS. The flag is set for NOT LIKE.
    ShowObjects {
        kind: ObjectKind,
        like: Option<(Ident, bool)>,
    },
    ShowJobs,
    StopJob(Ident),
    ShowSettings,
    Set {
        key: Ident,
        value: Ident,
    },
    Reset(Option<Ident>),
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

/// What CREATE does when the name is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    Fail,
    Keep,
    Replace,
}

#[derive(Clone, Debug)]
pub struct Creation {
    pub name: ObjectName,
    pub temporary: bool,
    pub if_exists: IfExists,
}

#[derive(Clone, Debug)]
pub struct CreateTable {
    pub creation: Creation,
    pub columns: Vec<ColumnDef>,
    pub watermark: Option<Watermark>,
    pub primary_key: Vec<Ident>,
    pub options: Vec<(Ident, Ident)>,
    pub query: Option<Query>,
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
    Computed(Expr),
}

#[derive(Clone, Debug)]
pub struct Watermark {
    pub column: Ident,
    pub expr: Expr,
}

#[derive(Clone, Debug)]
pub struct CreateView {
    pub creation: Creation,
    pub columns: Vec<Ident>,
    pub query: Arc<Query>,
}

#[derive(Clone, Debug)]
pub struct Insert {
    pub table: ObjectName,
    pub columns: Vec<Ident>,
    pub overwrite: bool,
    pub query: Query,
}
