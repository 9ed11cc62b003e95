//! Binds expressions.

use super::grouping::Grouping;
use super::scope::{self, Scope, ScopeColumn};
use super::{Binder, Context, over};
use crate::catalog::find_name;
use crate::data::{Layout, SqlType, TypeKind, Value, Zone};
use crate::error::{Error, Result, Span};
use crate::expr::{Expr, Op};
use crate::function::scalar;
use crate::plan::current_watermark;
use crate::sql::ast::{self, ExprKind, Ident};

/// Whether the names of the SELECT list may be used, and whether they hide the input's columns.
#[derive(Clone, Copy, Default)]
pub enum Aliases<'a> {
    #[default]
    None,
    /// In HAVING, a column beats an alias.
    After(&'a [(String, Expr)]),
    /// In ORDER BY, an alias beats a column.
    Before(&'a [(String, Expr)]),
}

pub struct ExprBinder<'a, 'g, 'c> {
    pub scope: &'a Scope,
    pub(super) context: Context<'c>,
    pub zone: Zone,
    /// The clause, for the message that an aggregate cannot stand in it.
    pub clause: &'static str,
    pub aliases: Aliases<'a>,
    /// Present above GROUP BY, where expressions are over the keys and aggregates.
    pub grouping: Option<&'g mut Grouping>,
    /// Present where a subquery may stand.
    pub query: Option<&'g mut Binder<'c>>,
    /// Whether OVER may.
    pub takes_over: bool,
}

impl<'c> Binder<'c> {
    /// A binder for a clause that may have subqueries. Its expressions must go through [`Self::resolve`].
    pub(super) fn exprs<'a, 'g>(&'g mut self, scope: &'a Scope, clause: &'static str) -> ExprBinder<'a, 'g, 'c> {
        let plain = ExprBinder::new(scope, self.context(), clause);
        ExprBinder { query: Some(self), ..plain }
    }
}

impl<'a, 'c> ExprBinder<'a, '_, 'c> {
    pub(super) fn new(scope: &'a Scope, context: Context<'c>, clause: &'static str) -> Self {
        let (zone, aliases) = (context.zone, Aliases::None);
        ExprBinder { scope, context, zone, clause, aliases, grouping: None, query: None, takes_over: false }
    }

    /// A binder for the same columns, with no grouping, aliases or subqueries.
    pub fn plain<'g>(&self, clause: &'static str) -> ExprBinder<'a, 'g, 'c> {
        ExprBinder::new(self.scope, self.context, clause)
    }

    pub fn bind(&mut self, expr: &ast::Expr) -> Result<Expr> {
        self.any(expr).map_err(|error| error.at(&expr.span))
    }

    pub fn bind_all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e ast::Expr>) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.bind(expr)).collect()
    }

    pub fn condition(&mut self, expr: &ast::Expr) -> Result<Expr> {
        as_condition(self.bind(expr)?, self.zone, &expr.span)
    }

    fn any(&mut self, expr: &ast::Expr) -> Result<Expr> {
        if let ExprKind::Name(parts) = &expr.kind
            && let Some(aliased) = self.alias(parts)?
        {
            return Ok(aliased);
        }
        if let Some(key) = self.grouping.as_ref().and_then(|grouping| grouping.key_for(expr, self.plain(""))) {
            return Ok(key);
        }
        let span = &expr.span;
        match &expr.kind {
            ExprKind::Name(parts) => self.name(parts),
            ExprKind::Literal(value, ty) => Ok(Expr::literal(value.clone(), ty.clone())),
            ExprKind::Call(call) => self.call(call, span),
            ExprKind::And(terms) | ExprKind::Or(terms) => {
                let terms = terms.iter().map(|term| self.condition(term)).collect::<Result<_>>()?;
                Expr::connect(if let ExprKind::And(_) = expr.kind { Op::And } else { Op::Or }, terms)
            }
            ExprKind::Case { operand, branches, otherwise } => {
                self.case(operand.as_deref(), branches, otherwise.as_deref(), span)
            }
            ExprKind::Cast { input, to, or_null: false } => self.bind(input)?.cast(&to.kind, self.zone, span),
            ExprKind::Cast { input, to, or_null: true } => self.bind(input)?.try_cast(&to.kind, self.zone, span),
            ExprKind::Between { input, low, high } => {
                let (input, low, high) = (self.bind(input)?, self.bind(low)?, self.bind(high)?);
                let above = scalar::call(">=", vec![input.clone(), low], self.zone, span)?;
                Expr::connect(Op::And, vec![above, scalar::call("<=", vec![input, high], self.zone, span)?])
            }
            ExprKind::In { input, list } => {
                let input = self.bind(input)?;
                self.is_among(input, list, span)
            }
            ExprKind::Subquery(query, usage) => self.subquery(query, usage, span),
            ExprKind::Over(call, window) => self.over(call, window, span),
            ExprKind::Field { input, name } => scope::field(self.bind(input)?, name),
        }
    }

    fn alias(&self, parts: &[Ident]) -> Result<Option<Expr>> {
        let (outputs, name) = match (self.aliases, parts) {
            (Aliases::Before(outputs), [name]) => (outputs, name),
            (Aliases::After(outputs), [name]) if self.scope.column(None, name)?.is_none() => (outputs, name),
            _ => return Ok(None),
        };
        Ok(find_name(name, outputs.iter().map(|(name, expr)| (name.as_str(), expr)))?.cloned())
    }

    fn name(&mut self, parts: &[Ident]) -> Result<Expr> {
        let Some((column, fields)) = self.scope.find(parts)? else {
            return match parts {
                [name] if name.span.text().eq_ignore_ascii_case("PI") => {
                    scalar::call("PI", Vec::new(), self.zone, &name.span)
                }
                [name] if name.span.text().eq_ignore_ascii_case("UNKNOWN") => Ok(Expr::null(TypeKind::Boolean)),
                _ => Err(self.scope.missing(parts)),
            };
        };
        self.part_of(column, fields)
    }

    /// A column, or a field inside it.
    pub fn part_of(&self, column: &ScopeColumn, fields: &[Ident]) -> Result<Expr> {
        let root = match &self.grouping {
            Some(grouping) => grouping.grouped(column)?,
            None => column.expr.clone(),
        };
        fields.iter().try_fold(root, scope::field)
    }

    fn call(&mut self, call: &ast::Call, span: &Span) -> Result<Expr> {
        let name = call.name.text.as_str();
        if Grouping::computes(name) {
            let plain = self.plain("an aggregate");
            let Some(grouping) = &mut self.grouping else {
                let error = Error::invalid(format!("{name} cannot be used in {}", self.clause));
                return Err(match self.clause {
                    "WHERE" => error.hint("use HAVING to filter groups"),
                    _ => error.hint("compute it in a subquery"),
                });
            };
            let below = ExprBinder { query: self.query.as_deref_mut(), ..plain };
            return grouping.call(call, below, span);
        }
        if matches!(name, "TUMBLE" | "HOP" | "CUMULATE" | "SESSION") {
            let error = Error::invalid(format!("{name} cannot be used here"));
            return Err(error.hint(
                "write FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE), or the same with HOP, CUMULATE or SESSION",
            ));
        }
        if over::FUNCTIONS.contains(&name) {
            return Err(
                Error::invalid(format!("{name} needs OVER")).hint(format!("write {name}(...) OVER (ORDER BY ...)"))
            );
        }
        let is_lazy = matches!(name, "COALESCE" | "IFNULL" | "NULLIF" | "IF");
        let is_built_in =
            is_lazy || matches!(name, "CURRENT_DATABASE" | current_watermark::NAME) || scalar::exists(name);
        let created = self.context.catalog.function(name).filter(|_| !is_built_in);
        if !is_built_in && created.is_none() {
            return Err(crate::function::unknown(name).at(&call.name.span));
        }
        if call.distinct || call.ignore_nulls || call.filter.is_some() {
            return Err(Error::invalid(format!(
                "{name} is not an aggregate, so it takes no DISTINCT, FILTER or IGNORE NULLS"
            )));
        }
        let args = self.bind_all(&call.args)?;
        if let Some(function) = created {
            return self.context.call(name, function, args, span);
        }
        match (name, &args[..]) {
            ("CURRENT_DATABASE", []) => {
                Ok(Expr::literal(self.context.catalog.current().1.into(), TypeKind::STRING.not_null()))
            }
            (current_watermark::NAME, _) => current_watermark::call(args, span),
            ("COALESCE", [_, ..]) | ("IFNULL", [_, _]) => {
                let nullable = args.iter().all(|arg| arg.ty.nullable);
                let (args, ty) = self.unify(args, span)?;
                Expr::new(Op::Coalesce, args, ty.with_nullable(nullable))
            }
            ("NULLIF", [value, _]) => {
                let results = vec![Expr::null(TypeKind::Null), value.clone()];
                self.choice(vec![scalar::call("=", args, self.zone, span)?], results, span)
            }
            ("IF", [condition, then, otherwise]) => {
                let condition = as_condition(condition.clone(), self.zone, &call.args[0].span)?;
                self.choice(vec![condition], vec![then.clone(), otherwise.clone()], span)
            }
            _ if is_lazy => Err(Error::invalid(format!("{name} has the wrong number of arguments"))
                .hint("write COALESCE(a, ...), IFNULL(a, b), NULLIF(a, b) or IF(condition, a, b)")),
            ("TYPEOF", [value]) => {
                scalar::call(name, vec![Expr::literal(Value::Null, value.ty.clone())], self.zone, span)
            }
            ("[]", [row, key]) if row.ty.kind.layout() == Layout::Struct => subscripted_field(row, key, span),
            ("=", [a, b]) => self.equal(a, b, span),
            ("<>", [a, b]) if a.ty.kind.layout() == Layout::Struct => {
                scalar::call("NOT", vec![self.equal(a, b, span)?], self.zone, span)
            }
            _ => scalar::call(name, args, self.zone, span),
        }
    }

    /// Rows are equal field by field, so a NULL field makes the answer unknown.
    pub fn equal(&self, a: &Expr, b: &Expr, span: &Span) -> Result<Expr> {
        let width = a.ty.kind.fields().len();
        if width == 0 || width != b.ty.kind.fields().len() {
            return scalar::call("=", vec![a.clone(), b.clone()], self.zone, span);
        }
        let field = |row: &Expr, index| scalar::field_of(row.clone(), index, span);
        Expr::connect(
            Op::And,
            (0..width).map(|index| self.equal(&field(a, index)?, &field(b, index)?, span)).collect::<Result<_>>()?,
        )
    }

    fn is_among(&mut self, input: Expr, list: &[ast::Expr], span: &Span) -> Result<Expr> {
        let candidates = self.bind_all(list)?;
        let is_hashable =
            |expr: &Expr| matches!(expr.ty.kind.layout(), Layout::Int | Layout::Text) || expr.ty.kind == TypeKind::Null;
        let all_constant = candidates.iter().all(|candidate| candidate.constant().is_some() && is_hashable(candidate));
        if all_constant && candidates.len() > 2 && is_hashable(&input) && input.ty.kind != TypeKind::Null {
            return scalar::call("IN", [input].into_iter().chain(candidates).collect(), self.zone, span);
        }
        let tests =
            candidates.iter().zip(list).map(|(candidate, written)| self.equal(&input, candidate, &written.span));
        Expr::connect(Op::Or, tests.collect::<Result<_>>()?)
    }

    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        branches: &[(Vec<ast::Expr>, ast::Expr)],
        otherwise: Option<&ast::Expr>,
        span: &Span,
    ) -> Result<Expr> {
        let operand = operand.map(|operand| self.bind(operand)).transpose()?;
        let conditions = branches.iter().map(|(tests, _)| match &operand {
            Some(operand) => self.is_among(operand.clone(), tests, span),
            None => self.condition(&tests[0]),
        });
        let conditions = conditions.collect::<Result<_>>()?;
        let mut results = self.bind_all(branches.iter().map(|(_, result)| result))?;
        results.push(otherwise.map_or(Ok(Expr::null(TypeKind::Null)), |otherwise| self.bind(otherwise))?);
        self.choice(conditions, results, span)
    }

    /// CASE, with one more result than conditions.
    fn choice(&self, conditions: Vec<Expr>, results: Vec<Expr>, span: &Span) -> Result<Expr> {
        let (results, ty) = self.unify(results, span)?;
        let mut conditions = conditions.into_iter();
        Expr::new(
            Op::Case,
            results.into_iter().flat_map(|result| conditions.next().into_iter().chain([result])).collect(),
            ty,
        )
    }

    /// Converts expressions to their common type.
    pub fn unify(&self, exprs: Vec<Expr>, span: &Span) -> Result<(Vec<Expr>, SqlType)> {
        let ty = SqlType::common_of(exprs.iter().map(|expr| &expr.ty)).map_err(|error| error.at(span))?;
        Ok((exprs.into_iter().map(|expr| expr.cast(&ty.kind, self.zone, span)).collect::<Result<_>>()?, ty))
    }
}

/// `row['name']` or `row[position]`.
fn subscripted_field(row: &Expr, key: &Expr, span: &Span) -> Result<Expr> {
    let width = row.ty.kind.fields().len();
    if let Some(name) = key.constant().and_then(Value::as_text) {
        return scope::field(row.clone(), &Ident { text: name.into(), span: span.clone() });
    }
    match key.constant().and_then(Value::as_int).filter(|_| key.ty.kind.is_integer()) {
        Some(position) if (1..=width as i64).contains(&position) => {
            scalar::field_of(row.clone(), position as usize - 1, span)
        }
        _ => Err(Error::invalid(format!(
            "a row's subscript is a constant: a field's name, or a position from 1 to {width}"
        ))),
    }
}

fn as_condition(expr: Expr, zone: Zone, span: &Span) -> Result<Expr> {
    if !matches!(expr.ty.kind, TypeKind::Boolean | TypeKind::Null) {
        let error = Error::invalid(format!("expected a condition, but this is {}", expr.ty.kind)).at(span);
        return Err(error.hint("compare it with something"));
    }
    expr.cast(&TypeKind::Boolean, zone, span)
}

/// Whether an expression makes its query an aggregate.
pub fn has_aggregate(expr: &ast::Expr) -> bool {
    matches!(&expr.kind, ExprKind::Call(call) if Grouping::computes(&call.name.text))
        || expr.children().into_iter().any(has_aggregate)
}
