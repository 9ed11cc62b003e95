//! Typed expressions over the columns of a batch. Names are gone: a column is a position.

mod cast;
mod eval;
pub mod kernel;

use std::sync::Arc;

use arrow_array::ArrayRef;

use self::kernel::Kernel;
use crate::data::{ChangeBatch, SqlType, TypeKind, Value};
use crate::error::{Error, Result, Span};

pub use cast::can_assign;

/// The most nodes in one expression. BETWEEN and its like repeat their operand, so nesting them multiplies.
const MAX_SIZE: usize = 1_000_000;

#[derive(Clone, PartialEq)]
pub struct Expr {
    pub op: Op,
    pub args: Vec<Expr>,
    pub ty: SqlType,
    /// The number of nodes.
    pub size: usize,
}

#[derive(Clone, PartialEq)]
pub enum Op {
    Column(usize),
    /// The value, and a column that holds it once.
    Literal(Value, ArrayRef),
    Call(Arc<Callee>),
    And,
    Or,
    /// Conditions and results in turn, then the result for all other rows.
    Case,
    Coalesce,
    /// While binding: a column of the query so many levels in from the outermost. No plan that runs has one.
    Outer {
        level: usize,
        column: usize,
    },
    /// While binding: the value of a subquery or a rank, which is still to become a column.
    Pending(usize),
}

/// A function, prepared for the types and constants of one call.
pub struct Callee {
    pub name: String,
    kernel: Kernel,
    pub span: Span,
}

impl PartialEq for Callee {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Expr {
    pub fn column(index: usize, ty: SqlType) -> Expr {
        Expr::leaf(Op::Column(index), ty)
    }

    /// For a step that only picks columns, and so has no use for their types.
    pub fn any_column(index: usize) -> Expr {
        Expr::column(index, TypeKind::Null.nullable())
    }

    pub fn leaf(op: Op, ty: SqlType) -> Expr {
        Expr { op, args: Vec::new(), ty, size: 1 }
    }

    pub fn boolean(value: bool) -> Expr {
        Expr::literal(Value::Bool(value), TypeKind::Boolean.not_null())
    }

    pub fn literal(value: Value, ty: SqlType) -> Expr {
        let column = value.repeat(&ty.kind, 1);
        Expr::leaf(Op::Literal(value, column), ty)
    }

    pub fn null(kind: TypeKind) -> Expr {
        Expr::literal(Value::Null, kind.nullable())
    }

    pub fn call(name: impl Into<String>, args: Vec<Expr>, ty: SqlType, kernel: Kernel, span: &Span) -> Result<Expr> {
        Expr::new(Op::Call(Callee { name: name.into(), kernel, span: span.clone() }.into()), args, ty)
    }

    /// A node, computed at once if its arguments are constants. One that fails is left for when a row needs it.
    pub fn new(op: Op, args: Vec<Expr>, ty: SqlType) -> Result<Expr> {
        let size = 1 + args.iter().map(|arg| arg.size).sum::<usize>();
        if size > MAX_SIZE {
            return Err(Error::invalid("the expression is too large").hint("name its repeated parts in a subquery"));
        }
        let expr = Expr { op, args, ty, size };
        if expr.args.iter().all(|arg| arg.constant().is_some())
            && !expr.is_volatile()
            && let Ok(value) = expr.value(0)
        {
            return Ok(Expr::literal(value, expr.ty));
        }
        Ok(expr)
    }

    /// AND or OR of any number of conditions.
    pub fn connect(op: Op, mut terms: Vec<Expr>) -> Result<Expr> {
        if terms.len() <= 1 {
            return Ok(terms.pop().unwrap_or_else(|| Expr::boolean(op == Op::And)));
        }
        let ty = TypeKind::Boolean.nullable_if(terms.iter().any(|term| term.ty.nullable));
        Expr::new(op, terms, ty)
    }

    /// The value of an expression that reads no column, at the time `now`.
    pub fn value(&self, now: i64) -> Result<Value> {
        Ok(Value::at(&self.eval(&ChangeBatch::inserts(Vec::new(), 1), now)?, 0))
    }

    pub fn constant(&self) -> Option<&Value> {
        if let Op::Literal(value, _) = &self.op { Some(value) } else { None }
    }

    pub fn as_column(&self) -> Option<usize> {
        if let Op::Column(index) = self.op { Some(index) } else { None }
    }

    pub fn is_call_of(&self, name: &str) -> bool {
        matches!(&self.op, Op::Call(callee) if callee.name == name)
    }

    /// The two sides of `=` or IS NOT DISTINCT FROM, and whether it is the latter.
    pub fn as_equality(&self) -> Option<([&Expr; 2], bool)> {
        let matches_null = self.is_call_of("NOT") && self.args[0].is_call_of("IS DISTINCT FROM");
        let equality = if matches_null { &self.args[0] } else { Some(self).filter(|it| it.is_call_of("="))? };
        let [a, b] = &equality.args[..] else { return None };
        Some(([a, b], matches_null))
    }

    /// Its position in a list, to which it is added if it is new.
    pub fn place_in(&self, list: &mut Vec<Expr>) -> usize {
        list.iter().position(|known| known == self).unwrap_or_else(|| {
            list.push(self.clone());
            list.len() - 1
        })
    }

    /// Whether the same row may give another value next time, as with RAND() or NOW().
    pub fn is_volatile(&self) -> bool {
        self.any(&|op| matches!(op, Op::Call(callee) if callee.kernel.volatile))
    }

    /// Whether it gives repeatable values only if one thread takes the rows in order, as RAND with a seed does.
    pub fn is_sequential(&self) -> bool {
        self.any(&|op| matches!(op, Op::Call(callee) if callee.kernel.sequential))
    }

    /// The conditions that must all hold for this one to.
    pub fn into_conjuncts(self) -> Vec<Expr> {
        match self.op {
            Op::And => self.args.into_iter().flat_map(Expr::into_conjuncts).collect(),
            Op::Literal(Value::Bool(true), _) => Vec::new(),
            _ => vec![self],
        }
    }

    /// Whether this node or any below it passes the test.
    pub fn any(&self, test: &impl Fn(&Op) -> bool) -> bool {
        test(&self.op) || self.args.iter().any(|arg| arg.any(test))
    }

    pub fn for_each_column(&self, visit: &mut impl FnMut(usize)) {
        self.as_column().map(&mut *visit);
        self.args.iter().for_each(|arg| arg.for_each_column(visit));
    }

    /// Whether it reads any of the columns that are marked.
    pub fn reads_any(&self, marked: &[bool]) -> bool {
        self.any(&|op| matches!(op, Op::Column(index) if marked[*index]))
    }

    /// Whether every column that it reads is in the range.
    pub fn reads_only(&self, columns: std::ops::Range<usize>) -> bool {
        !self.any(&|op| matches!(op, Op::Column(index) if !columns.contains(index)))
    }

    /// Lets `change` alter each node that has no arguments.
    pub fn change_leaves(&mut self, change: &mut impl FnMut(&mut Op)) {
        if self.args.is_empty() {
            change(&mut self.op);
        }
        self.args.iter_mut().for_each(|arg| arg.change_leaves(change));
    }

    pub fn renumber(&mut self, position: &impl Fn(usize) -> usize) {
        self.change_leaves(&mut |op| {
            if let Op::Column(index) = op {
                *index = position(*index);
            }
        });
    }

    /// The same expression, where its columns stand so many places later.
    pub fn shifted(mut self, places: isize) -> Expr {
        self.renumber(&|index| index.wrapping_add_signed(places));
        self
    }

    /// This expression with each column replaced by the expression that makes it.
    pub fn inline(&self, columns: &[Expr]) -> Result<Expr> {
        match self.op {
            Op::Column(index) => Ok(columns[index].clone()),
            _ if self.args.is_empty() => Ok(self.clone()),
            _ => {
                let args = self.args.iter().map(|arg| arg.inline(columns)).collect::<Result<_>>()?;
                Expr::new(self.op.clone(), args, self.ty.clone())
            }
        }
    }
}

pub fn kinds_of(exprs: &[Expr]) -> Vec<TypeKind> {
    exprs.iter().map(|expr| expr.ty.kind.clone()).collect()
}
