//! Intervals: their units, `INTERVAL n DAY`, `(a - b) DAY TO SECOND`, and what they are lowered to.

use sqlparser::ast::{self as parsed, BinaryOperator, DateTimeField, UnaryOperator};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{self, Token};

use super::ast::{Expr, ExprKind};
use super::dialect::Parsed;
use super::expr::{call, constant};
use super::literal;
use super::query::Lowering;
use crate::data::{TypeKind, Value};
use crate::error::{Error, Result, Span};

/// The word that marks a difference of times in `sqlparser`'s tree.
const DIFFERENCE: &str = "-";

/// The unit that a token names, if it is one of those in the SQL standard.
pub fn unit(token: &Token) -> Option<DateTimeField> {
    let Token::Word(word) = token else { return None };
    Some(match word.keyword {
        Keyword::YEAR => DateTimeField::Year,
        Keyword::MONTH => DateTimeField::Month,
        Keyword::DAY => DateTimeField::Day,
        Keyword::HOUR => DateTimeField::Hour,
        Keyword::MINUTE => DateTimeField::Minute,
        Keyword::SECOND => DateTimeField::Second,
        _ => return None,
    })
}

/// `DAY`, or `DAY(2) TO SECOND(3)`: the first and the last unit. No interval is held to its precisions.
pub fn parse_units(parser: &mut Parser) -> Parsed<(DateTimeField, DateTimeField)> {
    let unit = |parser: &mut Parser| {
        if !parser.next_token_is_temporal_unit() {
            return parser.expected_ref("a unit of time, as in INTERVAL '5' MINUTE", parser.peek_token_ref());
        }
        let unit = parser.parse_date_time_field()?;
        parser.parse_optional_precision_scale().map(|_| unit)
    };
    let first = unit(parser)?;
    let last = if parser.parse_keyword(Keyword::TO) { unit(parser)? } else { first.clone() };
    Ok((first, last))
}

/// Reads the units after `value`. The word's span reaches from `start` to their end.
fn with_units(parser: &mut Parser, word: &str, start: tokenizer::Span, value: parsed::Expr) -> Parsed<parsed::Expr> {
    let (first, last) = parse_units(parser)?;
    let interval = parsed::Interval {
        value: value.into(),
        leading_field: Some(first),
        leading_precision: None,
        last_field: Some(last),
        fractional_seconds_precision: None,
    };
    let prefix = parsed::Ident::with_span(start.union(&parser.get_current_token().span), word);
    Ok(parsed::Expr::Prefixed { prefix, value: parsed::Expr::Interval(interval).into() })
}

/// What starts with the word INTERVAL, which may also be a column's name.
pub fn parse_interval(parser: &mut Parser) -> Parsed<parsed::Expr> {
    let is_name = |word: Keyword| {
        use Keyword::*;
        !matches!(word, AS | AND | OR | FROM | WHEN | THEN | ELSE | BETWEEN | LIKE)
    };
    let is_interval = match parser.peek_tokens_ref().map(|token| &token.token) {
        [_, Token::SingleQuotedString(_) | Token::Number(..) | Token::LParen, _, _, _] => true,
        [_, Token::Minus | Token::Plus, Token::SingleQuotedString(_), _, _] => true,
        [_, Token::Word(word), Token::Period, _, after] | [_, Token::Word(word), after, _, _] => {
            is_name(word.keyword) && unit(after).is_some()
        }
        [_, Token::Minus | Token::Plus, _, after, _] => unit(after).is_some(),
        _ => false,
    };
    if !is_interval {
        return parser.parse_identifier().map(parsed::Expr::Identifier);
    }
    let start = parser.next_token().span;
    let value = match parser.consume_token(&Token::LParen) {
        true => parser.parse_expr().and_then(|value| parser.expect_token(&Token::RParen).map(|_| value))?,
        false => parser.parse_subexpr(u8::MAX)?,
    };
    with_units(parser, "INTERVAL", start, value)
}

/// Reads an expression in parentheses if a unit follows it. After anything but a difference, that is an alias.
pub fn parse_difference(parser: &mut Parser) -> Option<Parsed<parsed::Expr>> {
    let (mut index, mut depth) = (parser.index() + 1, 1);
    let is_query = |word: Keyword| matches!(word, Keyword::SELECT | Keyword::WITH | Keyword::VALUES | Keyword::TABLE);
    while depth > 0 {
        match &parser.token_at(index).token {
            Token::LParen | Token::LBracket => depth += 1,
            Token::RParen | Token::RBracket => depth -= 1,
            Token::Comma if depth == 1 => return None,
            Token::Word(word) if depth == 1 && is_query(word.keyword) => return None,
            Token::EOF => return None,
            _ => {}
        }
        index += 1;
    }
    unit(&parser.token_at(index).token).map(|_| {
        let start = parser.next_token().span;
        let inner = parser.parse_expr()?;
        parser.expect_token(&Token::RParen)?;
        match inner {
            parsed::Expr::BinaryOp { op: BinaryOperator::Minus, .. } => with_units(parser, DIFFERENCE, start, inner),
            _ => Ok(parsed::Expr::Nested(inner.into())),
        }
    })
}

impl Lowering<'_> {
    /// `word` says which form it is.
    pub fn interval(&self, word: &str, interval: &parsed::Interval, span: Span) -> Result<Expr> {
        let parsed::Interval { value, leading_field: Some(first), last_field: Some(last), .. } = interval else {
            return Err(Error::internal("an interval is read with its units"));
        };
        let (sign, value) = match &**value {
            parsed::Expr::UnaryOp { op, expr } if matches!(**expr, parsed::Expr::Value(_)) => (Some(*op), &**expr),
            value => (None, value),
        };
        let of_text = |text: &str| self.literal(literal::interval(text, first, last), span.clone());
        let interval = match value {
            parsed::Expr::BinaryOp { left, right, .. } if word == DIFFERENCE => {
                let kind = literal::interval_kind(first, last).map_err(|error| error.at(&span))?;
                Ok(difference(self.expr(right)?, self.expr(left)?, kind, span))
            }
            parsed::Expr::Value(parsed::ValueWithSpan { value: parsed::Value::SingleQuotedString(text), .. }) => {
                of_text(text)
            }
            parsed::Expr::Value(parsed::ValueWithSpan { value: parsed::Value::Number(text, _), .. }) => of_text(text),
            count => Ok(call("*", vec![self.expr(count)?, of_text("1")?], span)),
        }?;
        Ok(if sign == Some(UnaryOperator::Minus) { negated(interval) } else { interval })
    }
}

/// A literal stays one, since window sizes and delays must be literals.
fn negated(interval: Expr) -> Expr {
    match interval.kind {
        ExprKind::Literal(Value::Int(amount), ty) => constant((Value::Int(-amount), ty.kind), interval.span),
        _ => {
            let span = interval.span.clone();
            call("-", vec![interval], span)
        }
    }
}

fn difference(from: Expr, to: Expr, kind: TypeKind, span: Span) -> Expr {
    if kind == TypeKind::IntervalMillis {
        return call("TIME_BETWEEN", vec![from, to], span);
    }
    let months = call("TIMESTAMPDIFF", vec![constant(literal::string("MONTH"), span.clone()), from, to], span.clone());
    Expr { kind: ExprKind::Cast { input: months.into(), to: kind.nullable(), or_null: false }, span }
}
