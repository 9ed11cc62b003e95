//! A fold reads one value from each row. These make that value of a call's arguments.

use crate::data::{Column, TypeKind, Zone, column};
use crate::error::{Result, Span};
use crate::expr::Expr;
use crate::expr::kernel::kernel;

/// The arguments of a call, fitted to its parameters.
pub struct Arguments<'a> {
    pub name: &'a str,
    pub args: Vec<Expr>,
    pub zone: Zone,
    pub span: &'a Span,
}

/// For a function whose arguments after the first are constants.
pub fn as_given(call: Arguments) -> Result<Vec<Expr>> {
    Ok(call.args)
}

impl Arguments<'_> {
    /// One ROW of all the arguments. It is NULL, and so skipped, where any of the first `needed` is.
    pub fn packed(self, needed: usize) -> Result<Vec<Expr>> {
        let (width, needed) = (self.args.len(), needed.min(self.args.len()));
        let ty = TypeKind::Row(self.args.iter().map(|arg| Column::new("", arg.ty.clone())).collect()).nullable();
        let pack = kernel(move |args| {
            let fields = (0..width).map(|index| args.column(index)).collect::<Result<_>>()?;
            Ok(column::from_fields(fields, args.first(needed).live()))
        })?;
        Ok(vec![Expr::call(format!("ARGUMENTS {needed}"), self.args, ty, pack, self.span)?])
    }
}
