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
}

/// A function, prepared for the types and constants of one call.
pub struct Callee {
    pub name: String,
    kernel: Kernel,
    span: Span,
}

impl PartialEq for Callee {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Expr {
    pub fn column(index: usize, ty: SqlType) -> Expr {
        Expr { op: Op::Column(index), args: Vec::new(), ty, size: 1 }
    }

    pub fn literal(value: Value, ty: SqlType) -> Expr {
        let column = value.repeat(&ty.kind, 1);
        Expr { op: Op::Literal(value, column), args: Vec::new(), ty, size: 1 }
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

    /// AND or OR of any number of conditions, at least one.
    pub fn connect(op: Op, mut terms: Vec<Expr>) -> Result<Expr> {
        if terms.len() == 1 {
            return Ok(terms.remove(0));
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

    /// Whether the same row may give another value next time, as with RAND() or NOW().
    pub fn is_volatile(&self) -> bool {
        matches!(&self.op, Op::Call(callee) if callee.kernel.volatile) || self.args.iter().any(Expr::is_volatile)
    }

    pub fn for_each_column(&self, visit: &mut impl FnMut(usize)) {
        self.as_column().map(&mut *visit);
        self.args.iter().for_each(|arg| arg.for_each_column(visit));
    }

    /// Whether it reads any of the columns that are marked.
    pub fn reads_any(&self, marked: &[bool]) -> bool {
        self.as_column().is_some_and(|index| marked[index]) || self.args.iter().any(|arg| arg.reads_any(marked))
    }

    pub fn renumber(&mut self, position: &impl Fn(usize) -> usize) {
        if let Op::Column(index) = &mut self.op {
            *index = position(*index);
        }
        self.args.iter_mut().for_each(|arg| arg.renumber(position));
    }

    /// This expression with each column replaced by the expression that makes it.
    pub fn inline(&self, columns: &[Expr]) -> Result<Expr> {
        match self.op {
            Op::Column(index) => Ok(columns[index].clone()),
            Op::Literal(..) => Ok(self.clone()),
            _ => {
                let args = self.args.iter().map(|arg| arg.inline(columns)).collect::<Result<_>>()?;
                Expr::new(self.op.clone(), args, self.ty.clone())
            }
        }
    }
}
