//! Binds the frame of an OVER clause.

use super::expr::ExprBinder;
use crate::data::time::{MILLIS_PER_DAY, ticks_per_second};
use crate::data::{Layout, TypeKind, Value, decimal};
use crate::error::{Error, Result};
use crate::expr::Expr;
use crate::plan::over::{Edge, Frame};
use crate::sql::ast::{self, FrameEdge};

/// No table has more rows, and no sum with a row's number overflows.
const MOST_ROWS: i64 = i64::MAX / 4;

impl ExprBinder<'_, '_, '_> {
    /// `keys` are those of the clause's ORDER BY.
    pub(super) fn frame(&self, written: Option<&ast::Frame>, keys: &[Expr]) -> Result<Frame> {
        let Some(ast::Frame { by_value, start, end }) = written else {
            return Ok(Frame { start: Edge::Unbounded, end: Edge::PEERS });
        };
        let edge = |edge: &FrameEdge, is_start: bool| {
            let (distance, sign) = match edge {
                FrameEdge::Unbounded => return Ok(Edge::Unbounded),
                FrameEdge::CurrentRow => return Ok(if *by_value { Edge::PEERS } else { Edge::Rows(0) }),
                FrameEdge::Preceding(distance) => (distance, -1),
                FrameEdge::Following(distance) => (distance, 1),
            };
            let bound = self.plain("a frame").bind(distance)?;
            let edge = match by_value {
                true => range(&bound, sign, keys, is_start),
                false => row_count(&bound, 0).map(|rows| Edge::Rows(sign * rows)),
            };
            edge.map_err(|error| error.at(&distance.span))
        };
        Ok(Frame { start: edge(start, true)?, end: edge(end, false)? })
    }
}

/// A constant number of rows.
pub fn row_count(count: &Expr, least: i64) -> Result<i64> {
    let rows = count.constant().and_then(Value::as_int).filter(|rows| count.ty.kind.is_integer() && *rows >= least);
    let bound = if least < 0 { String::new() } else { format!(", {least} or more") };
    let error = Error::invalid(format!("expected a constant number of rows{bound}"));
    let error = if count.ty.kind.is_interval() { error.hint("an interval goes with RANGE") } else { error };
    rows.map(|rows| rows.clamp(-MOST_ROWS, MOST_ROWS)).ok_or(error)
}

fn range(distance: &Expr, sign: i64, keys: &[Expr], is_start: bool) -> Result<Edge> {
    let [key] = keys else {
        return Err(Error::invalid("RANGE with a distance needs ORDER BY one key").hint("use ROWS to count rows"));
    };
    let (kind, of_distance) = (&key.ty.kind, &distance.ty.kind);
    // Both as a number of units in so many milliseconds, or in one.
    let (units, per) = match kind {
        _ if kind.is_numeric() && of_distance.is_numeric() => (decimal::pow10(kind.scale()), 1),
        _ if *of_distance == TypeKind::IntervalMonths => {
            return Err(Error::unsupported("RANGE in months or years").hint("write it in days"));
        }
        TypeKind::Date if of_distance.is_interval() => (1, MILLIS_PER_DAY.into()),
        TypeKind::Time(precision) | TypeKind::Timestamp(precision) | TypeKind::TimestampLtz(precision)
            if of_distance.is_interval() =>
        {
            (ticks_per_second(*precision).into(), 1000)
        }
        _ => {
            let error = Error::invalid(format!("RANGE cannot measure {kind} in {of_distance}"));
            return Err(error.hint("give a number for a number and an interval for a time, or use ROWS"));
        }
    };
    let exact = match distance.constant() {
        Some(Value::Int(whole)) => Some((i128::from(*whole), 0)),
        Some(Value::Decimal(digits)) => Some((*digits, i64::from(of_distance.scale()))),
        Some(Value::Float(real)) => decimal::shortest(real.0),
        _ => None,
    };
    let (digits, scale) =
        exact.filter(|(digits, _)| *digits >= 0).ok_or_else(|| Error::invalid("expected a constant, zero or more"))?;
    if kind.layout() == Layout::Float {
        return Ok(Edge::RealRange(sign as f64 * decimal::nearest_float(digits, scale)));
    }
    let power = |exponent: i64| 10_i128.saturating_pow(exponent.max(0) as u32);
    let (dividend, divisor) =
        (digits.saturating_mul(units).saturating_mul(power(-scale)), power(scale).saturating_mul(per));
    // A distance that the key cannot hold is rounded towards the inside of the frame.
    let inwards = if is_start { -1 } else { 1 };
    Ok(Edge::Range(inwards * (inwards * i128::from(sign) * dividend).div_euclid(divisor)))
}
