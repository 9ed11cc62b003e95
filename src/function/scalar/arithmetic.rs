//! The arithmetic operators, with Flink's rules for the precision and scale of a decimal result.

use super::prelude::*;
use crate::data::decimal::{self, MAX_PRECISION, Scaled};
use crate::expr::kernel::overflow;
use crate::function::signature::Param;

const OPERANDS: &[Param] = &[required("a", Family::Operand), required("b", Family::Operand)];

pub static FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        names: &["+"],
        params: OPERANDS,
        returns: Returns::Derived(sum_type),
        summary: "The sum. In all arithmetic, a result that does not fit its type is an error.",
        example: ("0.1 + 0.2", "0.3"),
        prepare: plus,
    },
    ScalarFunction {
        names: &["-"],
        params: OPERANDS,
        returns: Returns::Derived(sum_type),
        summary: "The difference.",
        example: ("5 - 7", "-2"),
        prepare: minus,
    },
    ScalarFunction {
        names: &["*"],
        params: OPERANDS,
        returns: Returns::Derived(|args| result_type(args, |(p1, s1), (p2, s2)| (p1 + p2 + 1, s1 + s2))),
        summary: "The product.",
        example: ("1.50 * 2.0", "3.000"),
        prepare: |site| operator(site, i64::checked_mul, |a, b| a * b, decimal::multiply),
    },
    ScalarFunction {
        names: &["/"],
        params: OPERANDS,
        returns: Returns::Derived(|args| {
            result_type(args, |(p1, s1), (p2, s2)| {
                let scale = (s1 + p2 + 1).max(6);
                (p1 - s1 + s2 + scale, scale)
            })
        }),
        summary: "The quotient, cut to a whole number when both sides are integers. An exact zero divisor is an error.",
        example: ("7 / 2", "3"),
        prepare: |site| {
            operator(
                site,
                i64::checked_div,
                |a, b| a / b,
                |a, b, scale| (b.0 != 0).then(|| decimal::divide(a, b, scale))?,
            )
        },
    },
    ScalarFunction {
        names: &["%", "MOD"],
        params: OPERANDS,
        returns: Returns::Derived(|args| match args[1].ty.kind.is_integer() {
            true => Ok(args[1].ty.kind.clone()),
            false => result_type(args, |(p1, s1), (p2, s2)| ((p1 - s1).min(p2 - s2) + s1.max(s2), s1.max(s2))),
        }),
        summary: "The remainder, with the sign of `a`.",
        example: ("MOD(-7, 3)", "-1"),
        prepare: |site| {
            let of_ints = |a: i64, b| (b != 0).then(|| a.wrapping_rem(b));
            operator(site, of_ints, |a, b| a % b, |a, b, _| decimal::remainder(a, b))
        },
    },
    ScalarFunction {
        names: &["-"],
        params: &[required("a", Family::Numeric)],
        returns: Returns::First,
        summary: "The number with the other sign.",
        example: ("-(1 + 2)", "-3"),
        prepare: |site| unary(site, i64::checked_neg, |a| -a, |a, _| -a),
    },
    ScalarFunction {
        names: &["+"],
        params: &[required("a", Family::Numeric)],
        returns: Returns::First,
        summary: "The number itself.",
        example: ("+3", "3"),
        prepare: |_| kernel(|args| args.column(0)),
    },
    ScalarFunction {
        names: &["AGG_DECIMAL_PLUS"],
        params: OPERANDS,
        returns: Returns::Derived(total_type),
        summary: "One step of Flink's SUM: `a + b` with 38 digits and the scale of `b`.",
        example: ("AGG_DECIMAL_PLUS(1.123, 2.2)", "3.3"),
        prepare: plus,
    },
    ScalarFunction {
        names: &["AGG_DECIMAL_MINUS"],
        params: OPERANDS,
        returns: Returns::Derived(total_type),
        summary: "The same for `a - b`.",
        example: ("AGG_DECIMAL_MINUS(1.1, 2.225)", "-1.125"),
        prepare: minus,
    },
    ScalarFunction {
        names: &["HIVE_AGG_DECIMAL_PLUS"],
        params: OPERANDS,
        returns: Returns::Derived(|args| Ok(args[1].ty.kind.clone())),
        summary: "One step of Hive's SUM: `a + b` in the type of `b`.",
        example: ("HIVE_AGG_DECIMAL_PLUS(1.1, 2.25)", "3.35"),
        prepare: plus,
    },
];

fn plus(site: &Site) -> Result<Kernel> {
    operator(site, i64::checked_add, |a, b| a + b, decimal::add)
}

fn minus(site: &Site) -> Result<Kernel> {
    operator(site, i64::checked_sub, |a, b| a - b, |a, (b, s), scale| decimal::add(a, (-b, s), scale))
}

/// A precision and a scale.
type Digits = (u8, u8);

fn sum_type(args: &[Expr]) -> Result<TypeKind> {
    result_type(args, |(p1, s1), (p2, s2)| ((p1 - s1).max(p2 - s2) + s1.max(s2) + 1, s1.max(s2)))
}

fn total_type(args: &[Expr]) -> Result<TypeKind> {
    result_type(args, |_, (_, scale)| (MAX_PRECISION, scale))
}

/// `exact` gives the precision and scale that would hold any result of two decimals. Past 38 digits, the scale
/// gives way, down to six.
fn result_type(args: &[Expr], exact: fn(Digits, Digits) -> Digits) -> Result<TypeKind> {
    Ok(match (&args[0].ty.kind, &args[1].ty.kind) {
        (TypeKind::Decimal(p1, s1), TypeKind::Decimal(p2, s2)) => match exact((*p1, *s1), (*p2, *s2)) {
            (precision @ ..=MAX_PRECISION, scale) => TypeKind::Decimal(precision, scale),
            (precision, scale) => {
                TypeKind::Decimal(MAX_PRECISION, MAX_PRECISION.saturating_sub(precision - scale).max(scale.min(6)))
            }
        },
        (a, b) => a.common(b).unwrap_or(TypeKind::Double),
    })
}

/// The exact forms give `None` for a zero divisor or a result too large.
fn operator(
    site: &Site,
    of_ints: impl Fn(i64, i64) -> Option<i64> + Send + Sync + 'static,
    of_floats: impl Fn(f64, f64) -> f64 + Send + Sync + 'static,
    of_decimals: impl Fn(Scaled, Scaled, u8) -> Option<i128> + Send + Sync + 'static,
) -> Result<Kernel> {
    let (result, range) = (site.result.clone(), site.result.integer_range());
    let failure = move |zero: bool| match zero {
        true => division_by_zero(),
        false => overflow(&result),
    };
    let (a_scale, b_scale) = (site.kind(0).scale(), site.kind(1).scale());
    match *site.result {
        TypeKind::Decimal(precision, scale) => kernel(move |args| {
            let (a, b) = (args.decimals(0), args.decimals(1));
            args.map(
                #[inline(always)]
                |row| {
                    let result = of_decimals((a(row), a_scale), (b(row), b_scale), scale);
                    result.and_then(|result| decimal::fit(result, precision)).ok_or_else(|| failure(b(row) == 0))
                },
            )
        }),
        TypeKind::Float | TypeKind::Double => {
            let round = rounding_of(site.result);
            kernel(move |args| {
                let (a, b) = (args.floats(0), args.floats(1));
                args.map(|row| Ok(round(of_floats(a(row), b(row)))))
            })
        }
        _ => kernel(move |args| {
            let (a, b) = (args.ints(0), args.ints(1));
            args.map(
                #[inline(always)]
                |row| {
                    of_ints(a(row), b(row)).filter(|result| range.contains(result)).ok_or_else(|| failure(b(row) == 0))
                },
            )
        }),
    }
}

#[cold]
pub fn division_by_zero() -> Error {
    Error::invalid("division by zero").hint("divide by NULLIF(divisor, 0) to get NULL instead")
}

/// A FLOAT is held as a double, so each result must be rounded to one.
pub fn rounding_of(kind: &TypeKind) -> impl Fn(f64) -> f64 + use<> {
    let single = *kind == TypeKind::Float;
    move |value| if single { f64::from(value as f32) } else { value }
}

/// A function of one number that keeps its layout. A decimal comes with the unscaled value of one.
pub fn unary(
    site: &Site,
    of_int: impl Fn(i64) -> Option<i64> + Send + Sync + 'static,
    of_float: impl Fn(f64) -> f64 + Send + Sync + 'static,
    of_decimal: impl Fn(i128, i128) -> i128 + Send + Sync + 'static,
) -> Result<Kernel> {
    let (result, one) = (site.result.clone(), decimal::pow10(site.kind(0).scale()));
    kernel(move |args| match result {
        TypeKind::Decimal(precision, _) => {
            let value = args.decimals(0);
            args.map(|row| decimal::fit(of_decimal(value(row), one), precision).ok_or_else(|| overflow(&result)))
        }
        TypeKind::Float | TypeKind::Double => {
            let value = args.floats(0);
            args.map(|row| Ok(of_float(value(row))))
        }
        _ => {
            let (value, range) = (args.ints(0), result.integer_range());
            args.map(|row| of_int(value(row)).filter(|value| range.contains(value)).ok_or_else(|| overflow(&result)))
        }
    })
}
