//! Exact percentiles, which lie in proportion between the two nearest values.

use super::prelude::*;
use super::tally::{Tally, tallied};
use crate::data::decimal;

pub static FUNCTIONS: &[AggregateFunction] = &[
    AggregateFunction {
        names: &["PERCENTILE"],
        params: &[
            required("value", Family::Double),
            required("fraction", Family::Any),
            optional("frequency", Family::Integer),
        ],
        returns: Returns::Exactly(|args| {
            fractions(&args[1])?;
            let one = TypeKind::Double.nullable();
            Ok(if args[1].ty.kind.is_numeric() { one } else { TypeKind::Array(one.into()).nullable() })
        }),
        summary: "The value at a constant fraction of the way from least to greatest; for an array of fractions, an \
                  array. A row counts `frequency` times.",
        example: ("PERCENTILE(x, ARRAY[0.25, 1.0])", "[1.75, 7.0]"),
        ordered: false,
        input: |mut call| {
            let fraction = call.args.remove(1);
            let mut args = if call.args.len() == 1 { call.args } else { call.packed(2)? };
            args.push(fraction);
            Ok(args)
        },
        prepare: |site| {
            let (wanted, as_array) = (fractions(&site.args[1]).unwrap_or_default(), site.result.is_nested());
            if !site.args[0].ty.kind.is_nested() {
                return tallied::<Real>(move |counts, out| push_percentiles(runs(counts), &wanted, as_array, out));
            }
            tallied::<(Real, i64)>(move |counts, out| {
                let counted = counts.iter().filter(|((_, frequency), _)| *frequency > 0);
                let runs = counted.map(|((value, frequency), rows)| (value.0, *frequency as f64 * *rows as f64));
                push_percentiles(runs, &wanted, as_array, out)
            })
        },
    },
    AggregateFunction {
        names: &["MEDIAN"],
        params: &[required("value", Family::Double)],
        returns: Returns::Nullable(TypeKind::Double),
        summary: "The middle value, or the mean of the middle two.",
        example: ("MEDIAN(x)", "2.0"),
        ordered: false,
        input: as_given,
        prepare: |_| tallied::<Real>(|counts, out| push_percentiles(runs(counts), &[0.5], false, out)),
    },
];

fn fractions(arg: &Expr) -> Result<Vec<f64>> {
    let read = |value: &Value, kind: &TypeKind| {
        let fraction = match value {
            Value::Int(whole) if kind.is_integer() => *whole as f64,
            Value::Decimal(unscaled) => decimal::to_float(*unscaled, kind.scale()),
            Value::Float(fraction) => fraction.0,
            _ => return None,
        };
        (0.0..=1.0).contains(&fraction).then_some(fraction)
    };
    let fractions = arg.constant().and_then(|constant| match constant {
        Value::List(values) => values.iter().map(|value| read(value, &arg.ty.kind.element().kind)).collect(),
        value => Some(vec![read(value, &arg.ty.kind)?]),
    });
    fractions.ok_or_else(|| {
        Error::invalid("the fraction of PERCENTILE must be a constant from 0 to 1, or an array of them")
            .hint("the 95th percentile is PERCENTILE(x, 0.95)")
    })
}

fn runs(counts: &Tally<Real>) -> impl Iterator<Item = (f64, f64)> + Clone {
    counts.iter().map(|(value, count)| (value.0, *count as f64))
}

/// `runs` gives the values in rising order, each with the number of times that it counts.
fn push_percentiles(
    runs: impl Iterator<Item = (f64, f64)> + Clone,
    fractions: &[f64],
    as_array: bool,
    out: &mut ColumnBuilder,
) -> Result<()> {
    let total: f64 = runs.clone().map(|(_, count)| count).sum();
    let at = |fraction: &f64| value_at(runs.clone(), fraction * (total - 1.0));
    if total == 0.0 || fractions.is_empty() {
        out.push_null();
    } else if as_array {
        fractions.iter().for_each(|fraction| out.children()[0].push_float(at(fraction)));
        out.close_nested();
    } else {
        out.push_float(at(&fractions[0]));
    }
    Ok(())
}

/// The value at a position counted from 0, which may lie between two.
fn value_at(runs: impl Iterator<Item = (f64, f64)>, position: f64) -> f64 {
    let (below, above) = (position.floor(), position.ceil());
    let (mut passed, mut lower) = (0.0, f64::NAN);
    for (value, count) in runs {
        if passed <= below {
            lower = value;
        }
        passed += count;
        if passed > above {
            return if lower == value { value } else { (above - position) * lower + (position - below) * value };
        }
    }
    lower
}
