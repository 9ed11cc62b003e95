//! Lowers `sqlparser`'s expressions. Operators and special syntax become calls.

use sqlparser::ast::{self as parsed, BinaryOperator, FunctionArg, FunctionArgExpr, UnaryOperator};

use super::ast::{Call, Expr, ExprKind, Ident};
use super::dialect::SYMMETRIC;
use super::literal::{self, Literal};
use super::query::{Lowering, refuse};
use super::string;
use crate::data::Value;
use crate::error::{Error, Result, Span};

/// How many operators may stand one above the other, as in `a + b + c`. AND, OR and IN do not count their terms.
const MAX_OPERATOR_DEPTH: usize = 2000;
/// How many parts the operands of BETWEEN SYMMETRIC may have. They are repeated, so nesting it multiplies them.
const MAX_REPEATED_PARTS: usize = 10_000;

pub fn call(name: &str, args: Vec<Expr>, span: Span) -> Expr {
    let name = Ident { text: name.into(), span: span.clone() };
    Expr { kind: ExprKind::Call(Call { name, args, distinct: false, ignore_nulls: false, filter: None }), span }
}

pub fn constant((value, kind): Literal, span: Span) -> Expr {
    let ty = kind.nullable_if(value == Value::Null);
    Expr { kind: ExprKind::Literal(value, ty), span }
}

pub fn negate_if(negated: bool, expr: Expr) -> Expr {
    let span = expr.span.clone();
    if negated { call("NOT", vec![expr], span) } else { expr }
}

/// The span of all of a list that is not empty.
fn span_of(exprs: &[Expr]) -> Span {
    exprs.iter().fold(exprs[0].span.clone(), |span, expr| span.to(&expr.span))
}

fn count_parts(expr: &Expr) -> usize {
    1 + expr.children().into_iter().map(count_parts).sum::<usize>()
}

/// `span` with the operator before it, whose place `sqlparser` does not keep.
fn with_leading(operator: &str, mut span: Span) -> Span {
    let before = span.source.text[..span.range.start].trim_end();
    let start = before.len().saturating_sub(operator.len());
    if before.get(start..).is_some_and(|found| found.eq_ignore_ascii_case(operator)) {
        span.range.start = start;
    }
    span
}

/// The arguments of a call that has no other clause.
pub fn plain_arguments(function: &parsed::Function) -> Result<&[FunctionArg]> {
    match &function.args {
        parsed::FunctionArguments::List(parsed::FunctionArgumentList { duplicate_treatment: None, args, clauses })
            if clauses.is_empty() && function.filter.is_none() && function.over.is_none() =>
        {
            Ok(args)
        }
        _ => Err(Error::invalid("expected a plain list of arguments")),
    }
}

impl Lowering<'_> {
    pub fn exprs<'e>(&self, exprs: impl IntoIterator<Item = &'e parsed::Expr>) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn boxed(&self, expr: &parsed::Expr) -> Result<Box<Expr>> {
        self.expr(expr).map(Box::new)
    }

    pub fn expr(&self, expr: &parsed::Expr) -> Result<Expr> {
        if self.depth.get() >= MAX_OPERATOR_DEPTH {
            let error = Error::invalid(format!("an expression chains more than {MAX_OPERATOR_DEPTH} operators"));
            return Err(error.hint("group its terms in parentheses"));
        }
        self.depth.update(|depth| depth + 1);
        let lowered = self.any_expr(expr);
        self.depth.update(|depth| depth - 1);
        lowered
    }

    fn any_expr(&self, expr: &parsed::Expr) -> Result<Expr> {
        use parsed::Expr as Parsed;
        match expr {
            Parsed::Identifier(name) => Ok(self.name(std::slice::from_ref(name))),
            Parsed::CompoundIdentifier(parts) => Ok(self.name(parts)),
            Parsed::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Parsed::Value(value) => self.literal(literal::plain(&value.value), self.positions.span(value.span)),
            Parsed::Prefixed { prefix, value } => self.prefixed(self.ident(prefix), value),
            Parsed::Nested(inner) => {
                let inner = self.expr(inner)?;
                Ok(Expr { span: self.positions.parenthesized(&inner.span), ..inner })
            }
            Parsed::Tuple(fields) if !fields.is_empty() => {
                let fields = self.exprs(fields)?;
                let span = self.positions.parenthesized(&span_of(&fields));
                Ok(call("ROW", fields, span))
            }
            Parsed::UnaryOp { op, expr } => self.unary(op, expr),
            Parsed::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => self.chain(op, expr),
            Parsed::BinaryOp { left, op: BinaryOperator::Overlaps, right } => self.overlaps([left, right]),
            Parsed::BinaryOp { left, op, right } => self.operator(&op.to_string(), [&**left, right]),
            Parsed::Function(function) => self.function(function),
            Parsed::Cast { kind, expr, data_type, format: None } => {
                let input = self.boxed(expr)?;
                let (to, unit) = self.dialect.type_of(data_type).ok_or_else(|| Error::invalid("expected a type"))?;
                let span = match kind {
                    parsed::CastKind::DoubleColon => input.span.clone(),
                    _ => self.positions.call_around(&input.span),
                };
                // As in Flink, only a literal is counted in the unit of an interval.
                if let (Some(unit), ExprKind::Literal(Value::Int(count), ty)) = (unit, &input.kind)
                    && ty.kind.is_integer()
                {
                    return self.literal(literal::interval(&count.to_string(), &unit, &unit), span);
                }
                let or_null = matches!(kind, parsed::CastKind::TryCast | parsed::CastKind::SafeCast);
                Ok(Expr { kind: ExprKind::Cast { input, to, or_null }, span })
            }
            Parsed::Case { case_token, end_token, operand, conditions, else_result } => {
                let branches = conditions.iter().map(|parsed::CaseWhen { condition, result }| {
                    let tests =
                        if let Parsed::Tuple(tests) = condition { tests } else { std::slice::from_ref(condition) };
                    Ok((self.exprs(tests)?, self.expr(result)?))
                });
                let kind = ExprKind::Case {
                    operand: operand.as_ref().map(|operand| self.boxed(operand)).transpose()?,
                    branches: branches.collect::<Result<_>>()?,
                    otherwise: else_result.as_ref().map(|otherwise| self.boxed(otherwise)).transpose()?,
                };
                Ok(Expr { kind, span: self.span(&case_token.0).to(&self.span(&end_token.0)) })
            }
            _ => self.predicate(expr),
        }
    }

    fn predicate(&self, expr: &parsed::Expr) -> Result<Expr> {
        use parsed::Expr as Parsed;
        let like = |name, text: &Parsed, pattern: &Parsed, escape: &Option<Box<Parsed>>| {
            self.operator(name, [text, pattern].into_iter().chain(escape.as_deref()))
        };
        let (negated, positive) = match expr {
            Parsed::IsNull(input) | Parsed::IsUnknown(input) => (false, self.operator("IS NULL", [&**input])),
            Parsed::IsNotNull(input) | Parsed::IsNotUnknown(input) => (true, self.operator("IS NULL", [&**input])),
            Parsed::IsTrue(input) => (false, self.operator("IS TRUE", [&**input])),
            Parsed::IsNotTrue(input) => (true, self.operator("IS TRUE", [&**input])),
            Parsed::IsFalse(input) => (false, self.operator("IS FALSE", [&**input])),
            Parsed::IsNotFalse(input) => (true, self.operator("IS FALSE", [&**input])),
            Parsed::IsDistinctFrom(a, b) => (false, self.operator("IS DISTINCT FROM", [&**a, b])),
            Parsed::IsNotDistinctFrom(a, b) => (true, self.operator("IS DISTINCT FROM", [&**a, b])),
            Parsed::Like { negated, any: false, expr, pattern, escape_char } => {
                (*negated, like("LIKE", expr, pattern, escape_char))
            }
            Parsed::ILike { negated, any: false, expr, pattern, escape_char } => {
                (*negated, like("ILIKE", expr, pattern, escape_char))
            }
            Parsed::SimilarTo { negated, expr, pattern, escape_char } => {
                (*negated, like("SIMILAR TO", expr, pattern, escape_char))
            }
            Parsed::IsJson { expr, kind, unique_keys: None, negated } => {
                let kind = kind.filter(|kind| *kind != parsed::JsonPredicateType::Value);
                (*negated, self.operator(&kind.map_or("IS JSON".into(), |kind| format!("IS JSON {kind}")), [&**expr]))
            }
            Parsed::Between { expr, negated, low, high } => (*negated, self.between(expr, low, high)),
            Parsed::In { expr, target: parsed::InTarget::List(list), negated, global: false } if !list.is_empty() => {
                let (input, list) = (self.boxed(expr)?, self.exprs(list)?);
                let span = input.span.to(&self.positions.parenthesized(&span_of(&list)));
                (*negated, Ok(Expr { kind: ExprKind::In { input, list }, span }))
            }
            _ => return self.special_call(expr),
        };
        Ok(negate_if(negated, positive?))
    }

    fn between(&self, input: &parsed::Expr, low: &parsed::Expr, high: &parsed::Expr) -> Result<Expr> {
        let (is_symmetric, low) = match low {
            parsed::Expr::Prefixed { prefix, value } if prefix.value.eq_ignore_ascii_case(SYMMETRIC) => {
                (true, &**value)
            }
            _ => (false, low),
        };
        let (input, low, high) = (self.boxed(input)?, self.boxed(low)?, self.boxed(high)?);
        let span = input.span.to(&high.span);
        let within = |input, low, high| Expr { kind: ExprKind::Between { input, low, high }, span: span.clone() };
        if !is_symmetric {
            return Ok(within(input, low, high));
        }
        if count_parts(&input) + count_parts(&low) + count_parts(&high) > MAX_REPEATED_PARTS {
            let error = Error::invalid("the operands of BETWEEN SYMMETRIC are too large").at(&span);
            return Err(error.hint("name them in a subquery"));
        }
        let either = vec![within(input.clone(), low.clone(), high.clone()), within(input, high, low)];
        Ok(Expr { kind: ExprKind::Or(either), span })
    }

    /// Each period is `(start, end)`, perhaps after the word PERIOD or ROW.
    fn overlaps(&self, periods: [&parsed::Expr; 2]) -> Result<Expr> {
        let periods = self.exprs(periods)?;
        let (span, mut bounds) = (span_of(&periods), Vec::new());
        for period in periods {
            match period.kind {
                ExprKind::Call(Call { name, args, distinct: false, ignore_nulls: false, filter: None, .. })
                    if matches!(name.text.as_str(), "ROW" | "PERIOD") && args.len() == 2 =>
                {
                    bounds.extend(args)
                }
                _ => {
                    let error = Error::invalid("OVERLAPS needs a period on each side").at(&period.span);
                    return Err(error.hint("write it as (start, end) or (start, interval)"));
                }
            }
        }
        Ok(call("OVERLAPS", bounds, span))
    }

    /// Functions with keywords between their arguments. A unit of time becomes a string.
    fn special_call(&self, expr: &parsed::Expr) -> Result<Expr> {
        use parsed::{CeilFloorKind, DateTimeField, Expr as Parsed, TrimWhereField};
        let (name, args, unit): (_, Vec<&Parsed>, _) = match expr {
            Parsed::Extract { field, expr, .. } => ("EXTRACT", vec![expr], Some(field)),
            Parsed::Floor { expr, field: CeilFloorKind::DateTimeField(unit) } => ("FLOOR", vec![expr], Some(unit)),
            Parsed::Ceil { expr, field: CeilFloorKind::DateTimeField(unit) } => ("CEIL", vec![expr], Some(unit)),
            Parsed::Substring { expr, substring_from: Some(from), substring_for, .. } => {
                ("SUBSTRING", [&**expr, from].into_iter().chain(substring_for.as_deref()).collect(), None)
            }
            Parsed::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
                let args = [&**expr, overlay_what, overlay_from].into_iter().chain(overlay_for.as_deref());
                ("OVERLAY", args.collect(), None)
            }
            Parsed::Trim { trim_where, trim_what, expr, trim_characters: None } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "LTRIM",
                    Some(TrimWhereField::Trailing) => "RTRIM",
                    _ => "BTRIM",
                };
                (name, [&**expr].into_iter().chain(trim_what.as_deref()).collect(), None)
            }
            Parsed::Subquery(_)
            | Parsed::Exists { .. }
            | Parsed::In { .. }
            | Parsed::AnyOp { .. }
            | Parsed::AllOp { .. } => {
                return self.subquery(expr);
            }
            _ => return Err(Error::unsupported("this form of expression").at(&self.span(expr))),
        };
        let mut args = self.exprs(args)?;
        let span = self.positions.call_around(&span_of(&args));
        if let Some(unit) = unit.filter(|unit| **unit != DateTimeField::NoDateTime) {
            let unit = constant(literal::string(&unit.to_string()), span.clone());
            args.insert(if name == "EXTRACT" { 0 } else { 1 }, unit);
        }
        Ok(call(name, args, span))
    }

    fn name(&self, parts: &[parsed::Ident]) -> Expr {
        let parts: Vec<Ident> = parts.iter().map(|part| self.ident(part)).collect();
        Expr { span: parts[0].span.to(&parts[parts.len() - 1].span), kind: ExprKind::Name(parts) }
    }

    /// `a.b[1].c`.
    fn access(&self, root: &parsed::Expr, chain: &[parsed::AccessExpr]) -> Result<Expr> {
        refuse(&[(chain.len() > super::MAX_NESTING, "so long a chain of fields and subscripts")])?;
        chain.iter().try_fold(self.expr(root)?, |mut input, access| match access {
            parsed::AccessExpr::Dot(parsed::Expr::Identifier(name)) => {
                let name = self.ident(name);
                let span = input.span.to(&name.span);
                if let ExprKind::Name(parts) = &mut input.kind {
                    parts.push(name);
                    return Ok(Expr { span, ..input });
                }
                Ok(Expr { kind: ExprKind::Field { input: input.into(), name }, span })
            }
            parsed::AccessExpr::Subscript(parsed::Subscript::Index { index }) => {
                let index = self.expr(index)?;
                let span = input.span.to(&self.positions.parenthesized(&index.span));
                Ok(call("[]", vec![input, index], span))
            }
            _ => Err(Error::invalid("expected a field's name or one subscript after this").at(&input.span)),
        })
    }

    pub fn literal(&self, literal: Result<Literal>, span: Span) -> Result<Expr> {
        Ok(constant(literal.map_err(|error| error.at(&span))?, span))
    }

    /// The forms that the dialect made.
    fn prefixed(&self, word: Ident, value: &parsed::Expr) -> Result<Expr> {
        match value {
            parsed::Expr::TypedString(typed) => {
                let text = typed.value.value.clone().into_string().unwrap_or_default();
                self.literal(literal::temporal(&word.text, &text), word.span.to(&self.positions.span(typed.value.span)))
            }
            parsed::Expr::Interval(interval) => self.interval(&word.text, interval, word.span),
            parsed::Expr::Tuple(pieces) if word.text.starts_with(string::MARK) => {
                self.compound_string(&word.text, pieces, word.span)
            }
            parsed::Expr::Array(array) => {
                Ok(call(&word.text.to_uppercase(), self.exprs(&array.elem)?, self.positions.call_named(&word.span)))
            }
            _ => Err(Error::invalid(format!("expected an expression, not {}", word.text)).at(&word.span)),
        }
    }

    fn unary(&self, op: &UnaryOperator, input: &parsed::Expr) -> Result<Expr> {
        // The least BIGINT has no positive twin to negate.
        if let (UnaryOperator::Minus, parsed::Expr::Value(value)) = (op, input)
            && let parsed::Value::Number(digits, false) = &value.value
        {
            let span = with_leading("-", self.positions.span(value.span));
            return self.literal(literal::number(&format!("-{digits}")), span);
        }
        let (name, input) = (op.to_string(), self.expr(input)?);
        let span = with_leading(&name, input.span.clone());
        Ok(call(&name, vec![input], span))
    }

    fn operator<'e>(&self, name: &str, operands: impl IntoIterator<Item = &'e parsed::Expr>) -> Result<Expr> {
        let operands = self.exprs(operands)?;
        let span = span_of(&operands);
        Ok(call(name, operands, span))
    }

    /// Flattens a run of ANDs or ORs with a loop, so that its length costs no stack.
    fn chain(&self, operator: &BinaryOperator, mut expr: &parsed::Expr) -> Result<Expr> {
        let mut terms = Vec::new();
        while let parsed::Expr::BinaryOp { left, op, right } = expr
            && op == operator
        {
            terms.push(&**right);
            expr = left;
        }
        let terms = self.exprs([expr].into_iter().chain(terms.into_iter().rev()))?;
        let span = span_of(&terms);
        Ok(Expr {
            kind: if *operator == BinaryOperator::And { ExprKind::And(terms) } else { ExprKind::Or(terms) },
            span,
        })
    }

    pub fn function_name(&self, function: &parsed::Function) -> Result<Ident> {
        match &function.name.0[..] {
            [parsed::ObjectNamePart::Identifier(name)] => {
                Ok(Ident { text: name.value.to_uppercase(), ..self.ident(name) })
            }
            _ => Err(Error::unsupported("qualified function names").at(&self.span(&function.name))),
        }
    }

    fn function(&self, function: &parsed::Function) -> Result<Expr> {
        let name = self.function_name(function)?;
        let span = self.positions.call_named(&name.span);
        let call = self.call(name, function).map_err(|error| error.at(&span))?;
        if let Some(window) = &function.over {
            return self.over(call, window, span);
        }
        Ok(Expr { kind: ExprKind::Call(call), span })
    }

    fn call(&self, name: Ident, function: &parsed::Function) -> Result<Call> {
        let parsed::Function {
            name: _,
            uses_odbc_syntax: _,
            parameters,
            args,
            within_group,
            filter,
            null_treatment,
            over: _,
        } = function;
        refuse(&[
            (!within_group.is_empty(), "WITHIN GROUP"),
            (*parameters != parsed::FunctionArguments::None, "a second list of arguments"),
            (matches!(args, parsed::FunctionArguments::Subquery(_)), "subqueries in expressions"),
        ])?;
        let filter = filter.as_ref().map(|filter| self.boxed(filter)).transpose()?;
        let ignore_nulls = null_treatment.as_ref().map_or(Ok(false), |treatment| ignores_nulls(&name, treatment))?;
        let mut call = Call { name, args: Vec::new(), distinct: false, ignore_nulls, filter };
        let parsed::FunctionArguments::List(list) = args else { return Ok(call) };
        call.distinct = list.duplicate_treatment == Some(parsed::DuplicateTreatment::Distinct);
        for clause in &list.clauses {
            let parsed::FunctionArgumentClause::IgnoreOrRespectNulls(treatment) = clause else {
                return Err(Error::unsupported(format!("this clause in {}", call.name.text)));
            };
            call.ignore_nulls = ignores_nulls(&call.name, treatment)?;
        }
        let takes_unit = matches!(call.name.text.as_str(), "TIMESTAMPADD" | "TIMESTAMPDIFF");
        for arg in &list.args {
            match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(parsed::Expr::Identifier(unit)))
                    if takes_unit && call.args.is_empty() =>
                {
                    call.args.push(constant(literal::string(&unit.value), self.ident(unit).span));
                }
                FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) => call.args.push(self.expr(arg)?),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard)
                    if call.name.text == "COUNT" && list.args.len() == 1 && !call.distinct => {}
                FunctionArg::Unnamed(_) => return Err(Error::invalid("* is an argument only in COUNT(*)")),
                _ => return Err(Error::unsupported(format!("named arguments to {}", call.name.text))),
            }
        }
        Ok(call)
    }
}

/// RESPECT NULLS is accepted where it says what the function does anyway.
fn ignores_nulls(function: &Ident, treatment: &parsed::NullTreatment) -> Result<bool> {
    match (treatment, function.text.as_str()) {
        (parsed::NullTreatment::IgnoreNulls, _) => Ok(true),
        (_, "ARRAY_AGG" | "LAG" | "LEAD") => Ok(false),
        (_, name) => {
            Err(Error::unsupported(format!("RESPECT NULLS in {name}")).hint("only ARRAY_AGG, LAG and LEAD keep NULLs"))
        }
    }
}
