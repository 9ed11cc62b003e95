//! The OVER clause.

use super::{Expr, OrderKey};

#[derive(Clone, Debug, Default)]
pub struct OverClause {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<OrderKey>,
    pub frame: Option<Frame>,
}

#[derive(Clone, Debug)]
pub struct Frame {
    /// RANGE, and not ROWS.
    pub by_value: bool,
    pub start: FrameEdge,
    pub end: FrameEdge,
}

#[derive(Clone, Debug)]
pub enum FrameEdge {
    Unbounded,
    Preceding(Expr),
    CurrentRow,
    Following(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RankFunction {
    RowNumber,
    Rank,
    DenseRank,
}
