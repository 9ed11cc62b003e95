//! Rounding, powers, trigonometry and random numbers.

use super::arithmetic::{rounding_of, unary};
use super::prelude::*;
use crate::data::decimal::{self, MAX_PRECISION};
use crate::expr::kernel::overflow;

/// A function from DOUBLE to DOUBLE.
macro_rules! of_double {
    ($name:literal, $compute:expr, $summary:literal, $example:literal => $result:literal) => {
        ScalarFunction {
            names: &[$name],
            params: &[required("x", Family::Double)],
            returns: Returns::Type(TypeKind::Double),
            summary: $summary,
            example: ($example, $result),
            prepare: |_| one_double($compute),
        }
    };
}

pub static FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        names: &["ABS"],
        params: &[required("x", Family::Numeric)],
        returns: Returns::First,
        summary: "The number without its sign.",
        example: ("ABS(-2.5)", "2.5"),
        prepare: |site| unary(site, i64::checked_abs, f64::abs, |x, _| x.abs()),
    },
    ScalarFunction {
        names: &["SIGN"],
        params: &[required("x", Family::Numeric)],
        returns: Returns::First,
        summary: "-1, 0 or 1.",
        example: ("SIGN(-8)", "-1"),
        prepare: |site| {
            unary(site, |x| Some(x.signum()), |x| if x == 0.0 { x } else { x.signum() }, |x, one| x.signum() * one)
        },
    },
    ScalarFunction {
        names: &["FLOOR"],
        params: &[required("x", Family::Numeric)],
        returns: Returns::Derived(whole_type),
        summary: "The greatest whole number that is not above `x`.",
        example: ("FLOOR(-2.5)", "-3"),
        prepare: |site| unary(site, Some, f64::floor, i128::div_euclid),
    },
    ScalarFunction {
        names: &["CEIL", "CEILING"],
        params: &[required("x", Family::Numeric)],
        returns: Returns::Derived(whole_type),
        summary: "The least whole number that is not below `x`.",
        example: ("CEIL(2.1)", "3"),
        prepare: |site| unary(site, Some, f64::ceil, |x, one| -(-x).div_euclid(one)),
    },
    ScalarFunction {
        names: &["ROUND"],
        params: &[required("x", Family::Numeric), optional("places", Family::Integer)],
        returns: Returns::Derived(rounded_type),
        summary: "Rounds half away from zero. Negative places round to tens, hundreds and so on.",
        example: ("ROUND(2.345, 2)", "2.35"),
        prepare: |site| round(site, true),
    },
    ScalarFunction {
        names: &["TRUNCATE"],
        params: &[required("x", Family::Numeric), optional("places", Family::Integer)],
        returns: Returns::Derived(rounded_type),
        summary: "Cuts off the digits after so many places.",
        example: ("TRUNCATE(2.349, 2)", "2.34"),
        prepare: |site| round(site, false),
    },
    ScalarFunction {
        names: &["POWER", "POW"],
        params: &[required("base", Family::Double), required("exponent", Family::Double)],
        returns: Returns::Type(TypeKind::Double),
        summary: "The base to the power of the exponent.",
        example: ("POWER(2, 10)", "1024.0"),
        // C makes an exception for a base of 1, and Java does not.
        prepare: |_| {
            two_doubles(
                |base, exponent| {
                    if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { base.powf(exponent) }
                },
            )
        },
    },
    of_double!("SQRT", f64::sqrt, "The square root.", "SQRT(9)" => "3.0"),
    of_double!("EXP", f64::exp, "e to the power of `x`.", "EXP(0)" => "1.0"),
    of_double!("LN", f64::ln, "The natural logarithm.", "LN(1)" => "0.0"),
    of_double!("LOG", f64::ln, "The natural logarithm.", "LOG(1)" => "0.0"),
    ScalarFunction {
        names: &["LOG"],
        params: &[required("base", Family::Double), required("x", Family::Double)],
        returns: Returns::Type(TypeKind::Double),
        summary: "The logarithm to a base.",
        example: ("LOG(2, 8)", "3.0"),
        prepare: |_| two_doubles(|base, x| x.ln() / base.ln()),
    },
    of_double!("LOG2", |x| x.ln() / 2_f64.ln(), "The logarithm to base 2.", "LOG2(8)" => "3.0"),
    of_double!("LOG10", f64::log10, "The logarithm to base 10.", "LOG10(1000)" => "3.0"),
    of_double!("SIN", f64::sin, "The sine of an angle in radians.", "SIN(0)" => "0.0"),
    of_double!("COS", f64::cos, "The cosine of an angle in radians.", "COS(0)" => "1.0"),
    of_double!("TAN", f64::tan, "The tangent of an angle in radians.", "TAN(0)" => "0.0"),
    of_double!("COT", |x| 1.0 / x.tan(), "The cotangent of an angle in radians.", "ROUND(COT(1), 3)" => "0.642"),
    of_double!("ASIN", f64::asin, "The angle with this sine.", "ASIN(0)" => "0.0"),
    of_double!("ACOS", f64::acos, "The angle with this cosine.", "ACOS(1)" => "0.0"),
    of_double!("ATAN", f64::atan, "The angle with this tangent.", "ATAN(0)" => "0.0"),
    ScalarFunction {
        names: &["ATAN2"],
        params: &[required("y", Family::Double), required("x", Family::Double)],
        returns: Returns::Type(TypeKind::Double),
        summary: "The angle of the point (x, y).",
        example: ("DEGREES(ATAN2(1, 1))", "45.0"),
        prepare: |_| two_doubles(f64::atan2),
    },
    of_double!("SINH", f64::sinh, "The hyperbolic sine.", "SINH(0)" => "0.0"),
    of_double!("COSH", f64::cosh, "The hyperbolic cosine.", "COSH(0)" => "1.0"),
    of_double!("TANH", f64::tanh, "The hyperbolic tangent.", "TANH(0)" => "0.0"),
    of_double!("DEGREES", f64::to_degrees, "Radians as degrees.", "DEGREES(PI())" => "180.0"),
    of_double!("RADIANS", f64::to_radians, "Degrees as radians.", "RADIANS(180)" => "3.141592653589793"),
    ScalarFunction {
        names: &["PI", "E"],
        params: &[],
        returns: Returns::NotNull(TypeKind::Double),
        summary: "The constants π and e.",
        example: ("E()", "2.718281828459045"),
        prepare: |site| {
            let value = if site.name == "PI" { std::f64::consts::PI } else { std::f64::consts::E };
            kernel(move |args| args.map(|_| Ok(value)))
        },
    },
];

fn one_double(compute: fn(f64) -> f64) -> Result<Kernel> {
    kernel(move |args| {
        let x = args.floats(0);
        args.map(|row| Ok(compute(x(row))))
    })
}

fn two_doubles(compute: fn(f64, f64) -> f64) -> Result<Kernel> {
    kernel(move |args| {
        let (a, b) = (args.floats(0), args.floats(1));
        args.map(|row| Ok(compute(a(row), b(row))))
    })
}

fn whole_type(args: &[Expr]) -> Result<TypeKind> {
    Ok(match &args[0].ty.kind {
        TypeKind::Decimal(precision, _) => TypeKind::Decimal(*precision, 0),
        kind => kind.clone(),
    })
}

/// A decimal loses the places that a constant rounds away, and gains a digit for the carry.
fn rounded_type(args: &[Expr]) -> Result<TypeKind> {
    let places = args.get(1).map_or(Some(0), |places| places.constant()?.as_int());
    Ok(match (&args[0].ty.kind, places) {
        (TypeKind::Decimal(precision, scale), Some(places)) if places < i64::from(*scale) => {
            let places = places.max(0) as u8;
            TypeKind::Decimal((precision - scale + places + 1).min(MAX_PRECISION), places)
        }
        (kind, _) => kind.clone(),
    })
}

/// Makes the last `digits` digits of an integer zero.
fn drop_digits(value: i128, digits: i64, to_nearest: bool) -> Option<i128> {
    match digits {
        ..=0 => Some(value),
        39.. => Some(0),
        _ if to_nearest => decimal::rescale(decimal::rescale(value, digits as u8, 0)?, 0, digits as u8),
        _ => Some(value - value % decimal::pow10(digits as u8)),
    }
}

/// Rounds the decimal that a double prints as, as Java's BigDecimal does: so 2.675 becomes 2.68.
fn round_double(value: f64, places: i64, to_nearest: bool) -> f64 {
    if let 0..=15 = places {
        // Away from the boundary, the error of the multiplication cannot change the outcome.
        let unit = decimal::pow10(places as u8) as f64;
        let (scaled, boundary) = (value * unit, if to_nearest { 0.5 } else { 0.0 });
        let fraction = scaled.fract().abs();
        if scaled.abs() < 1e11 && (fraction - boundary).abs() > 1e-4 && fraction < 0.9999 {
            return (if to_nearest { scaled.round() } else { scaled.trunc() }) / unit + 0.0;
        }
    }
    let exactly = |(digits, scale): (i128, i64)| {
        Some(decimal::nearest_float(drop_digits(digits, scale.saturating_sub(places), to_nearest)?, scale))
    };
    decimal::shortest(value).and_then(exactly).unwrap_or(value)
}

fn round(site: &Site, to_nearest: bool) -> Result<Kernel> {
    let (result, scale) = (site.result.clone(), site.kind(0).scale());
    kernel(move |args| {
        let places = args.ints_or(1, 0);
        let exact = |value: i128, row| drop_digits(value, i64::from(scale).saturating_sub(places(row)), to_nearest);
        match result {
            TypeKind::Decimal(precision, new_scale) => {
                let value = args.decimals(0);
                let rounded =
                    |row| decimal::fit(decimal::rescale(exact(value(row), row)?, scale, new_scale)?, precision);
                args.map(|row| rounded(row).ok_or_else(|| overflow(&result)))
            }
            TypeKind::Float | TypeKind::Double => {
                let (value, narrow) = (args.floats(0), rounding_of(&result));
                args.map(|row| Ok(narrow(round_double(value(row), places(row), to_nearest))))
            }
            _ => {
                let (value, range) = (args.ints(0), result.integer_range());
                let rounded =
                    |row| i64::try_from(exact(value(row).into(), row)?).ok().filter(|value| range.contains(value));
                args.map(|row| rounded(row).ok_or_else(|| overflow(&result)))
            }
        }
    })
}
