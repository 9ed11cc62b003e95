//! Comparisons and tests of truth. AND, OR, CASE and COALESCE are lazy, so they are expressions of their own.

use std::cmp::Ordering;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;

use super::prelude::*;
use crate::data::{MAX_LENGTH, Real, column, decimal};
use crate::expr::kernel::Operand;

pub static FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        names: &["=", "<>", "<", "<=", ">", ">="],
        params: &[required("a", Family::Comparable), required("b", Family::Comparable)],
        returns: Returns::Type(TypeKind::Boolean),
        summary: "Compares two values. `!=` is `<>`. A string constant is read as the other side's type.",
        example: ("DATE '2024-03-01' > '2024-02-29'", "TRUE"),
        prepare: |site| {
            let (less, equal, greater) = (site.name.contains('<'), site.name.contains('='), site.name.contains('>'));
            let kinds = [site.kind(0), site.kind(1)];
            kernel(move |args| compare(args, &kinds, [less, equal, greater, less && greater]))
        },
    },
    ScalarFunction {
        names: &["IS DISTINCT FROM"],
        params: &[required("a", Family::Comparable), required("b", Family::Comparable)],
        returns: Returns::NotNull(TypeKind::Boolean),
        summary: "Like `<>`, but NULL is a value like any other.",
        example: ("1 IS DISTINCT FROM NULL", "TRUE"),
        prepare: |site| {
            let kinds = [site.kind(0), site.kind(1)];
            kernel(move |args| {
                let differ = column::is_true(&compare(args, &kinds, [true, false, true, true])?);
                args.with_nulls().test(|row| differ.value(row) || args.is_null(0, row) != args.is_null(1, row))
            })
        },
    },
    ScalarFunction {
        names: &["IN"],
        params: &[required("value", Family::Comparable), repeated("candidate", Family::Comparable)],
        returns: Returns::Type(TypeKind::Boolean),
        summary: "Whether the value equals any candidate; NULL if it equals none and one of them is NULL.",
        example: ("'b' IN ('a', 'b')", "TRUE"),
        prepare: membership,
    },
    ScalarFunction {
        names: &["IS NULL"],
        params: &[required("value", Family::Any)],
        returns: Returns::NotNull(TypeKind::Boolean),
        summary: "Whether the value is NULL. Every IS test has an IS NOT form.",
        example: ("1 + NULL IS NULL", "TRUE"),
        prepare: |_| kernel(|args| args.with_nulls().test(|row| args.is_null(0, row))),
    },
    ScalarFunction {
        names: &["IS TRUE", "IS FALSE"],
        params: &[required("condition", Family::Boolean)],
        returns: Returns::NotNull(TypeKind::Boolean),
        summary: "Whether the condition has that value; FALSE for NULL.",
        example: ("(1 = NULL) IS TRUE", "FALSE"),
        prepare: |site| {
            let wanted = site.name == "IS TRUE";
            kernel(move |args| {
                let value = args.bools(0);
                args.with_nulls().test(|row| value(row) == wanted && !args.is_null(0, row))
            })
        },
    },
    ScalarFunction {
        names: &["NOT"],
        params: &[required("condition", Family::Boolean)],
        returns: Returns::First,
        summary: "The opposite; NULL for NULL.",
        example: ("NOT 1 > 2", "TRUE"),
        prepare: |_| {
            kernel(|args| {
                let value = args.bools(0);
                args.test(|row| !value(row))
            })
        },
    },
    ScalarFunction {
        names: &["GREATEST", "LEAST"],
        params: &[repeated("value", Family::Common)],
        returns: Returns::First,
        summary: "The greatest or least value; NULL if any is NULL.",
        example: ("GREATEST(1, 2.5, 2)", "2.5"),
        prepare: |site| {
            let (kinds, greatest) = ([site.kind(0), site.kind(0)], site.name == "GREATEST");
            kernel(move |args| extreme(args, &kinds, greatest))
        },
    },
    ScalarFunction {
        names: &["TYPEOF"],
        params: &[required("value", Family::Any), optional("in_full", Family::Boolean)],
        returns: Returns::Nullable(TypeKind::STRING),
        summary: "The name of the value's type. In full, STRING and BYTES are spelt out with their lengths.",
        example: ("TYPEOF(1.50)", "DECIMAL(3, 2) NOT NULL"),
        prepare: |site| {
            let name = site.args[0].ty.to_string();
            let full_name = spelt_out(&name);
            kernel(move |args| {
                let in_full = (args.operands.len() > 1).then(|| args.bools(1));
                let is_full = |row| in_full.as_ref().is_some_and(|in_full| in_full(row) && !args.is_null(1, row));
                args.with_nulls().map_slices(|row| Ok(Some(if is_full(row) { &full_name } else { &name })))
            })
        },
    },
];

fn spelt_out(type_name: &str) -> String {
    // Every other part is the name of a field.
    let parts = type_name.split('`').enumerate().map(|(index, part)| match index % 2 {
        0 => part
            .replace("STRING", &format!("VARCHAR({MAX_LENGTH})"))
            .replace("BYTES", &format!("VARBINARY({MAX_LENGTH})")),
        _ => part.into(),
    });
    parts.collect::<Vec<_>>().join("`")
}

/// `holds` says whether the test passes when the first is less, equal or greater, or when either is NaN.
fn compare(args: &Args, kinds: &[TypeKind; 2], holds: [bool; 4]) -> Result<ArrayRef> {
    let passes = |order: Ordering| holds[(order as i8 + 1) as usize];
    match kinds[0].layout() {
        Layout::Int => {
            let (a, b) = (args.ints(0), args.ints(1));
            args.test(|row| passes(a(row).cmp(&b(row))))
        }
        Layout::Float => {
            let (a, b) = (args.floats(0), args.floats(1));
            args.test(|row| a(row).partial_cmp(&b(row)).map_or(holds[3], passes))
        }
        Layout::Decimal => {
            let (a, b, scales) = (args.decimals(0), args.decimals(1), kinds.each_ref().map(TypeKind::scale));
            args.test(|row| passes(decimal::compare((a(row), scales[0]), (b(row), scales[1]))))
        }
        Layout::Text => {
            let (a, b) = (args.texts(0), args.texts(1));
            if holds[0] == holds[2] {
                args.test(|row| holds[usize::from(a(row) == b(row))])
            } else {
                args.test(|row| passes(a(row).cmp(b(row))))
            }
        }
        _ => args.test(|row| passes(args.value(0, row).cmp(&args.value(1, row)))),
    }
}

/// Looks a value up among candidates that are all constant integers, times or strings. The binder makes an OR of
/// any other list.
fn membership(site: &Site) -> Result<Kernel> {
    let candidates: Vec<Value> = site.args[1..].iter().map(|arg| arg.value(0)).collect::<Result<_>>()?;
    let otherwise = (!candidates.contains(&Value::Null)).then_some(false);
    let ints: hashbrown::HashSet<i64> = candidates.iter().filter_map(Value::as_int).collect();
    let texts: hashbrown::HashSet<String> = candidates.iter().filter_map(Value::as_text).map(String::from).collect();
    let is_text = site.kind(0).is_text();
    kernel(move |args| {
        let args = args.first(1);
        if is_text {
            let value = args.texts(0);
            args.map_or_null(|row| Ok(texts.contains(value(row)).then_some(true).or(otherwise)))
        } else {
            let value = args.ints(0);
            args.map_or_null(|row| Ok(ints.contains(&value(row)).then_some(true).or(otherwise)))
        }
    })
}

fn extreme(args: &Args, kinds: &[TypeKind; 2], greatest: bool) -> Result<ArrayRef> {
    let mut best = args.operands[0].clone();
    for next in &args.operands[1..] {
        let pair = [best, next.clone()];
        let pair = args.with_operands(&pair);
        let beaten = if kinds[0].layout() == Layout::Float {
            let (a, b) = (pair.floats(0), pair.floats(1));
            pair.test(|row| (Real(a(row)) < Real(b(row))) == greatest)?
        } else {
            compare(&pair, kinds, [greatest, false, !greatest, false])?
        };
        let array = arrow_select::zip::zip(beaten.as_boolean(), &pair.column(1)?, &pair.column(0)?)?;
        best = Operand { array, constant: false };
    }
    args.masked(&best.into_column(args.rows)?)
}
