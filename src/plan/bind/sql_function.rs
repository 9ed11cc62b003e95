//! Binds calls of the functions that CREATE FUNCTION made.

use super::Context;
use super::expr::ExprBinder;
use super::table::scope_of;
use crate::catalog::SqlFunction;
use crate::data::TypeKind;
use crate::error::{Error, Result, Span, counted};
use crate::expr::kernel::{Kernel, kernel};
use crate::expr::{Expr, can_assign};

const MAX_CALL_DEPTH: usize = 16;

impl Context<'_> {
    /// A function's result, over its parameters as columns.
    pub fn body_of(self, SqlFunction { params, returns, body }: &SqlFunction) -> Result<Expr> {
        if self.call_depth >= MAX_CALL_DEPTH {
            let error = Error::invalid(format!("functions call each other more than {MAX_CALL_DEPTH} levels deep"));
            return Err(error.hint("check whether one calls itself"));
        }
        let within = Context { call_depth: self.call_depth + 1, ..self };
        let result = ExprBinder::new(&scope_of(params), within, "a function's body").bind(body)?;
        result.cast(&returns.kind, self.zone, &body.span).map_err(|error| error.at(&body.span))
    }

    /// Each argument is computed once, however often the body uses it.
    pub fn call(self, name: &str, function: &SqlFunction, args: Vec<Expr>, span: &Span) -> Result<Expr> {
        let usage = || {
            let params: Vec<String> =
                function.params.iter().map(|param| format!("{} {}", param.name, param.ty)).collect();
            format!("it is {name}({})", params.join(", "))
        };
        if args.len() != function.params.len() {
            let message = format!("{name} takes {}, not {}", counted(function.params.len(), "argument"), args.len());
            return Err(Error::invalid(message).hint(usage()));
        }
        let args = args.into_iter().zip(&function.params).map(|(arg, param)| {
            let (from, to): (&TypeKind, _) = (&arg.ty.kind, &param.ty.kind);
            if !can_assign(from, to) {
                return Err(Error::invalid(format!("{name} takes {to} for `{}`, not {from}", param.name)).hint(usage()));
            }
            arg.cast(to, self.zone, span)
        });
        let (args, body) = (args.collect::<Result<_>>()?, [self.body_of(function)?]);
        let (volatile, sequential, ty) =
            (body[0].is_volatile(), body[0].is_sequential(), body[0].ty.with_nullable(true));
        let run = kernel(move |args| Ok(args.evaluate(&body)?.remove(0)))?;
        Expr::call(name, args, ty, Kernel { volatile, sequential, ..run }, span)
    }
}
