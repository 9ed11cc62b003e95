//! The syntax tree. Every node that can be at fault has a span.

use std::sync::Arc;

use crate::data::{SqlType, Value};
use crate::error::Span;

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

#[derive(Clone, Debug)]
pub struct Query {
    pub with: Vec<(Alias, Query)>,
    pub body: QueryBody,
    pub order_by: Vec<OrderKey>,
    pub limit: Option<Limit>,
}

#[derive(Clone, Debug)]
pub enum QueryBody {
    Select(Box<Select>),
    /// Each row, and where it stands.
    Values(Vec<(Vec<Expr>, Span)>),
    Union {
        inputs: Vec<QueryBody>,
        distinct: bool,
    },
    Nested(Box<Query>),
}

impl QueryBody {
    /// Where the body begins.
    pub fn span(&self) -> &Span {
        match self {
            QueryBody::Select(select) => &select.span,
            QueryBody::Values(rows) => &rows[0].1,
            QueryBody::Union { inputs, .. } => inputs[0].span(),
            QueryBody::Nested(query) => query.body.span(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct OrderKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug)]
pub struct Limit {
    pub offset: u64,
    pub count: Option<u64>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Select {
    /// The keyword SELECT.
    pub span: Span,
    pub distinct: bool,
    pub items: Vec<SelectItem>,
    pub from: Option<Relation>,
    pub filter: Option<Expr>,
    pub group_by: Option<GroupBy>,
    pub having: Option<Expr>,
}

#[derive(Clone, Debug)]
pub enum SelectItem {
    Expr { expr: Expr, alias: Option<Ident> },
    Star { table: Option<Ident>, except: Vec<Ident>, span: Span },
}

#[derive(Clone, Debug)]
pub enum GroupBy {
    All,
    /// Every key as written, and the grouping sets as positions among them. A plain list is one set.
    Sets {
        keys: Vec<Expr>,
        sets: Vec<Vec<usize>>,
    },
}

#[derive(Clone, Debug)]
pub struct Alias {
    pub name: Ident,
    pub columns: Vec<Ident>,
}

#[derive(Clone, Debug)]
pub struct Relation {
    pub kind: RelationKind,
    pub alias: Option<Alias>,
}

#[derive(Clone, Debug)]
pub enum RelationKind {
    Named(ObjectName),
    Subquery(Box<Query>),
    Window(Box<WindowCall>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowKind {
    Tumble,
    Hop,
    Cumulate,
}

/// A window table function, with its arguments in their positional order.
#[derive(Clone, Debug)]
pub struct WindowCall {
    pub kind: WindowKind,
    pub input: Relation,
    pub time: Ident,
    /// HOP's slide, CUMULATE's step, or TUMBLE's size again.
    pub step: Expr,
    pub size: Expr,
    pub offset: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// A column, perhaps after its table and before fields of its own.
    Name(Vec<Ident>),
    Literal(Value, SqlType),
    Call(Call),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    /// With an operand, each branch lists values to compare it with; without, it has one condition.
    Case {
        operand: Option<Box<Expr>>,
        branches: Vec<(Vec<Expr>, Expr)>,
        otherwise: Option<Box<Expr>>,
    },
    Cast {
        input: Box<Expr>,
        to: SqlType,
        or_null: bool,
    },
    Between {
        input: Box<Expr>,
        low: Box<Expr>,
        high: Box<Expr>,
    },
    In {
        input: Box<Expr>,
        list: Vec<Expr>,
    },
    Field {
        input: Box<Expr>,
        name: Ident,
    },
}

/// A function, an aggregate or an operator. Special syntax such as `EXTRACT(DAY FROM t)` is a call too.
#[derive(Clone, Debug)]
pub struct Call {
    /// In upper case.
    pub name: Ident,
    /// Empty for `COUNT(*)`.
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub ignore_nulls: bool,
    pub filter: Option<Box<Expr>>,
}

impl Expr {
    /// The expressions directly below this one.
    pub fn children(&self) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Name(_) | ExprKind::Literal(..) => Vec::new(),
            ExprKind::Call(call) => call.args.iter().chain(call.filter.as_deref()).collect(),
            ExprKind::And(terms) | ExprKind::Or(terms) => terms.iter().collect(),
            ExprKind::Case { operand, branches, otherwise } => {
                let branches = branches.iter().flat_map(|(tests, result)| tests.iter().chain([result]));
                operand.as_deref().into_iter().chain(branches).chain(otherwise.as_deref()).collect()
            }
            ExprKind::Cast { input, .. } | ExprKind::Field { input, .. } => vec![input],
            ExprKind::Between { input, low, high } => vec![input, low, high],
            ExprKind::In { input, list } => [&**input].into_iter().chain(list).collect(),
        }
    }
}
