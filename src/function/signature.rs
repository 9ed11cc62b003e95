//! What a function takes and returns, and how a call's arguments are fitted to that.

use crate::data::{Layout, SqlType, TypeKind, Value, Zone};
use crate::error::{Error, Result, Span, listed};
use crate::expr::Expr;

/// The types that a parameter takes, and what they are converted to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Any,
    Boolean,
    Integer,
    Numeric,
    /// Any number, converted to DOUBLE.
    Double,
    /// Any number. All of a call's operands are brought to one layout, but decimals keep their own scales.
    Operand,
    Text,
    /// A string that is the same for every row.
    ConstantText,
    Bytes,
    /// A string or bytes, which are read alike.
    TextOrBytes,
    /// DATE, TIME or either timestamp.
    DateTime,
    Interval,
    Array,
    Map,
    /// Anything. All such arguments of a call are converted to their common type.
    Common,
    /// Like `Common`, for arrays only.
    CommonArray,
    /// Like `Common`, for maps only.
    CommonMap,
    /// A value that is brought to one type with the elements of the call's `CommonArray`.
    Element,
    /// Like `Common`, but numbers are treated as operands and a string constant takes the type of the others.
    Comparable,
}

impl Family {
    fn accepts(self, arg: &Expr) -> bool {
        let kind = &arg.ty.kind;
        match self {
            Family::ConstantText => arg.constant().is_some_and(|value| value.as_text().is_some()),
            _ if *kind == TypeKind::Null => true,
            Family::Any | Family::Common | Family::Element | Family::Comparable => true,
            Family::Boolean => *kind == TypeKind::Boolean,
            Family::Integer => kind.is_integer(),
            Family::Numeric | Family::Double | Family::Operand => kind.is_numeric(),
            Family::Text => kind.is_text(),
            Family::Bytes => matches!(kind, TypeKind::Binary(_) | TypeKind::VarBinary(_)),
            Family::TextOrBytes => Family::Text.accepts(arg) || Family::Bytes.accepts(arg),
            Family::DateTime => kind.is_datetime(),
            Family::Interval => kind.is_interval(),
            Family::Array | Family::CommonArray => matches!(kind, TypeKind::Array(_)),
            Family::Map | Family::CommonMap => matches!(kind, TypeKind::Map(..)),
        }
    }

    /// How the manual names the family, and the type that a bare NULL takes in it.
    fn description(self) -> (&'static str, TypeKind) {
        let unknown = || TypeKind::Null.nullable().into();
        match self {
            Family::Any | Family::Common | Family::Element | Family::Comparable => ("", TypeKind::Null),
            Family::Boolean => (" BOOLEAN", TypeKind::Boolean),
            Family::Integer => (" INT", TypeKind::Int),
            Family::Numeric | Family::Double | Family::Operand => (" NUMERIC", TypeKind::Int),
            Family::Text => (" STRING", TypeKind::STRING),
            Family::ConstantText => (" constant STRING", TypeKind::STRING),
            Family::Bytes => (" BYTES", TypeKind::BYTES),
            Family::TextOrBytes => (" STRING or BYTES", TypeKind::STRING),
            Family::DateTime => (" DATETIME", TypeKind::Timestamp(3)),
            Family::Interval => (" INTERVAL", TypeKind::IntervalMillis),
            Family::Array | Family::CommonArray => (" ARRAY", TypeKind::Array(unknown())),
            Family::Map | Family::CommonMap => (" MAP", TypeKind::Map(unknown(), unknown())),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Arity {
    Required,
    Optional,
    /// One or more; only the last parameter.
    Repeated,
    /// None or more; only the last parameter.
    AnyNumber,
}

pub struct Param {
    name: &'static str,
    family: Family,
    arity: Arity,
}

pub const fn required(name: &'static str, family: Family) -> Param {
    Param { name, family, arity: Arity::Required }
}

pub const fn optional(name: &'static str, family: Family) -> Param {
    Param { name, family, arity: Arity::Optional }
}

pub const fn repeated(name: &'static str, family: Family) -> Param {
    Param { name, family, arity: Arity::Repeated }
}

pub const fn any_number(name: &'static str, family: Family) -> Param {
    Param { name, family, arity: Arity::AnyNumber }
}

/// The type of a function's result.
pub enum Returns {
    /// This type, NULL only where an argument is.
    Type(TypeKind),
    Nullable(TypeKind),
    NotNull(TypeKind),
    /// The type of the first argument, NULL where any argument is.
    First,
    /// Worked out from the fitted arguments, NULL where any of them is.
    Derived(fn(&[Expr]) -> Result<TypeKind>),
    /// Worked out from the fitted arguments, nullability included.
    Exactly(fn(&[Expr]) -> Result<SqlType>),
}

impl Returns {
    pub fn of(&self, args: &[Expr]) -> Result<SqlType> {
        let any_nullable = args.iter().any(|arg| arg.ty.nullable);
        Ok(match self {
            Returns::Type(kind) => kind.clone().nullable_if(any_nullable),
            Returns::Nullable(kind) => kind.clone().nullable(),
            Returns::NotNull(kind) => kind.clone().not_null(),
            Returns::First => args[0].ty.with_nullable(any_nullable),
            Returns::Derived(derive) => derive(args)?.nullable_if(any_nullable),
            Returns::Exactly(derive) => derive(args)?,
        })
    }
}

fn is_operator(name: &str) -> bool {
    !name.contains(char::is_alphabetic) || name.contains(' ') || matches!(name, "NOT" | "LIKE" | "ILIKE" | "IN")
}

/// How a call is written, with `parts` for its arguments.
fn written(name: &str, parts: &[String]) -> String {
    match parts {
        [only] if name.starts_with("IS ") => format!("{only} {name}"),
        [only] if is_operator(name) => format!("{name} {only}"),
        [list, index] if name == "[]" => format!("{list}[{index}]"),
        [first, rest @ ..] if name == "IN" => format!("{first} IN ({})", listed(rest)),
        [a, b, c, d] if name == "OVERLAPS" => format!("({a}, {b}) OVERLAPS ({c}, {d})"),
        [first, second] if is_operator(name) => format!("{first} {name} {second}"),
        [first, second, escape] if is_operator(name) => format!("{first} {name} {second} ESCAPE {escape}"),
        _ if matches!(name, "ARRAY" | "MAP") => format!("{name}[{}]", listed(parts)),
        _ => format!("{name}({})", listed(parts)),
    }
}

pub fn usage(name: &str, params: &[Param]) -> String {
    let parts = params.iter().map(|param| {
        let part = format!("{}{}", param.name, param.family.description().0);
        match param.arity {
            Arity::Required => part,
            Arity::Optional => format!("[{part}]"),
            Arity::Repeated => format!("{part}, ..."),
            Arity::AnyNumber => format!("[{part}, ...]"),
        }
    });
    written(name, &parts.collect::<Vec<_>>())
}

/// The family of each argument, if the arguments suit the parameters.
fn families(params: &[Param], args: &[Expr]) -> Option<Vec<Family>> {
    let needed = params.iter().filter(|param| matches!(param.arity, Arity::Required | Arity::Repeated)).count();
    let repeated = params.last().filter(|param| matches!(param.arity, Arity::Repeated | Arity::AnyNumber));
    let family =
        |(index, arg)| params.get(index).or(repeated).map(|p: &Param| p.family).filter(|family| family.accepts(arg));
    args.iter().enumerate().map(family).collect::<Option<_>>().filter(|_| args.len() >= needed)
}

/// Picks the first overload that suits the arguments, and converts them for it.
pub fn resolve<'f, F>(
    name: &str,
    overloads: &[&'f F],
    params: fn(&F) -> &'static [Param],
    args: Vec<Expr>,
    (zone, span): (Zone, &Span),
) -> Result<(&'f F, Vec<Expr>)> {
    let mismatch = |args: &[Expr]| {
        let types: Vec<String> = args.iter().map(|arg| arg.ty.kind.to_string()).collect();
        Error::invalid(format!("cannot compute {}", written(name, &types)))
    };
    let Some((function, families)) = overloads.iter().find_map(|f| Some((*f, families(params(f), &args)?))) else {
        let usages: Vec<String> = overloads.iter().map(|function| usage(name, params(function))).collect();
        return Err(mismatch(&args).hint(format!("CAST the arguments to fit {}", usages.join(", or "))));
    };
    let targets = targets(&families, &args).ok_or_else(|| mismatch(&args).hint("CAST them to one type"))?;
    let args = args.into_iter().zip(targets).map(|(arg, target)| arg.cast(&target, zone, span));
    Ok((function, args.collect::<Result<_>>()?))
}

/// The type that each argument is converted to.
fn targets(families: &[Family], args: &[Expr]) -> Option<Vec<TypeKind>> {
    let is_shared = |family: &Family| {
        matches!(
            family,
            Family::Operand
                | Family::Common
                | Family::CommonArray
                | Family::CommonMap
                | Family::Element
                | Family::Comparable
        )
    };
    let shared = || args.iter().zip(families).filter(|(_, family)| is_shared(family));
    let adapts =
        |arg: &Expr, family: &Family| *family == Family::Comparable && matches!(arg.constant(), Some(Value::Text(_)));
    let common_of = |adapting: bool| {
        let mut args = shared().filter(|(arg, family)| adapts(arg, family) == adapting);
        args.try_fold(TypeKind::Null, |common, (arg, family)| match family {
            // A decimal that is looked for among floats must be rounded as they were.
            Family::Element if common.element().kind == TypeKind::Float && arg.ty.kind.digits().is_some() => {
                common.common(&TypeKind::Array(TypeKind::Float.nullable_if(arg.ty.nullable).into()))
            }
            Family::Element => common.common(&TypeKind::Array(arg.ty.clone().into())),
            _ => common.common(&arg.ty.kind),
        })
    };
    let common = match (common_of(false)?, common_of(true)?) {
        (kind, TypeKind::Null) => kind,
        // Comparing needs no padding or cutting, and the string may have a fraction that the column lacks.
        (kind, _) if kind.is_text() || kind == TypeKind::Null => TypeKind::STRING,
        (TypeKind::Timestamp(precision), _) => TypeKind::Timestamp(precision.max(3)),
        (TypeKind::TimestampLtz(precision), _) => TypeKind::TimestampLtz(precision.max(3)),
        (kind, _) => kind,
    };
    let target = |(arg, family): (&Expr, &Family)| match (family, arg.ty.kind.digits()) {
        (Family::Double, _) => TypeKind::Double,
        (Family::Operand | Family::Comparable, Some((precision, scale))) if common.layout() == Layout::Decimal => {
            TypeKind::Decimal(precision, scale)
        }
        (Family::Operand | Family::Comparable, Some(_)) if common.is_integer() => arg.ty.kind.clone(),
        (Family::Operand, _) if common == TypeKind::Null => TypeKind::Int,
        (Family::Element, _) => common.element().kind,
        _ if is_shared(family) && common != TypeKind::Null => common.clone(),
        _ if arg.ty.kind == TypeKind::Null => family.description().1,
        _ => arg.ty.kind.clone(),
    };
    Some(args.iter().zip(families).map(target).collect())
}
