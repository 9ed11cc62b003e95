//! Queries.

use super::{Expr, Ident, MatchRecognize, ObjectName};
use crate::error::Span;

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
    /// INTERSECT, or EXCEPT if `except` is set.
    Comparison {
        inputs: Box<[QueryBody; 2]>,
        except: bool,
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
            QueryBody::Comparison { inputs, .. } => inputs[0].span(),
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
    pub qualify: Option<Expr>,
    /// From a STATE_TTL hint: the names of relations in FROM, and durations.
    pub state_ttl: Vec<(Ident, Ident)>,
}

#[derive(Clone, Debug)]
pub enum SelectItem {
    Expr {
        expr: Expr,
        alias: Option<Ident>,
    },
    /// `qualifier` names a table or a ROW column, or is empty.
    Star {
        qualifier: Vec<Ident>,
        except: Vec<Ident>,
        span: Span,
    },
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
    /// With the options of an OPTIONS hint.
    Named(ObjectName, Vec<(Ident, Ident)>),
    Subquery(Box<Query>),
    Window(Box<WindowCall>),
    Changelog(Box<ChangelogCall>),
    Match(Box<MatchRecognize>),
    Unnest {
        collection: Expr,
        ordinality: bool,
    },
    Join(Box<Join>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinType {
    Inner,
    Left,
    Right,
    Full,
}

#[derive(Clone, Debug)]
pub struct Join {
    pub ty: JoinType,
    pub left: Relation,
    pub right: Relation,
    /// Whether the right side may use the left's columns.
    pub lateral: bool,
    /// The right side's FOR SYSTEM_TIME AS OF.
    pub as_of: Option<Expr>,
    pub condition: JoinCondition,
    /// The right side.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum JoinCondition {
    None,
    On(Expr),
    Using(Vec<Ident>),
    Natural,
}

/// TO_CHANGELOG or FROM_CHANGELOG.
#[derive(Clone, Debug)]
pub struct ChangelogCall {
    pub name: Ident,
    pub input: Relation,
    pub column: Option<Ident>,
    pub mapping: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowKind {
    Tumble,
    Hop,
    Cumulate,
    Session,
}

/// A window table function, with its arguments in their positional order.
#[derive(Clone, Debug)]
pub struct WindowCall {
    pub kind: WindowKind,
    pub input: Relation,
    pub partition_by: Vec<Ident>,
    pub time: Ident,
    /// HOP's slide, CUMULATE's step, or else the size again.
    pub step: Expr,
    pub size: Expr,
    pub offset: Option<Expr>,
}
