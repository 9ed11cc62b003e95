//! Variance and standard deviation, by Welford's method, which stays accurate far from zero.

use super::prelude::*;
use crate::data::SqlType;
use crate::data::decimal::{self, MAX_PRECISION};
use crate::expr::kernel::overflow;

pub static FUNCTIONS: &[AggregateFunction] = &[
    AggregateFunction {
        names: &["VAR_SAMP", "VARIANCE", "VAR_POP"],
        params: &[required("value", Family::Numeric)],
        returns: Returns::Exactly(spread_type),
        summary: "The variance of a sample, or with `_POP` of a whole population. That of integers is a DOUBLE.",
        example: ("VAR_POP(x)", "5.5"),
        ordered: false,
        prepare: spread,
    },
    AggregateFunction {
        names: &["STDDEV_SAMP", "STDDEV", "STDDEV_POP"],
        params: &[required("value", Family::Numeric)],
        returns: Returns::Exactly(spread_type),
        summary: "The square root of the variance.",
        example: ("ROUND(STDDEV_POP(x), 3)", "2.345"),
        ordered: false,
        prepare: spread,
    },
];

fn spread_type(args: &[Expr]) -> Result<SqlType> {
    Ok(if args[0].ty.kind.is_integer() { TypeKind::Double } else { super::sum::widened(args, 6) }.nullable())
}

fn spread(site: &Site) -> Box<dyn Accumulate> {
    fn of<T: Item + ?Sized>(site: &Site, read: fn(&T, u8) -> f64) -> Box<dyn Accumulate> {
        let (sample, root) = (!site.name.ends_with("_POP"), site.name.starts_with("STDDEV"));
        Spread { result: site.result.clone(), scale: site.args[0].ty.kind.scale(), sample, root, read }.boxed()
    }
    match site.args[0].ty.kind.layout() {
        Layout::Int => of::<i64>(site, |value, _| *value as f64),
        Layout::Decimal => of::<i128>(site, |value, scale| decimal::to_float(*value, scale)),
        _ => of::<Real>(site, |value, _| value.0),
    }
}

struct Spread<T: ?Sized> {
    result: TypeKind,
    scale: u8,
    sample: bool,
    root: bool,
    read: fn(&T, u8) -> f64,
}

#[derive(Default)]
pub struct Moments {
    count: f64,
    mean: f64,
    /// The sum of squared distances from the mean.
    squares: f64,
}

impl<T: Item + ?Sized> Fold for Spread<T> {
    type Item = T;
    type State = Moments;

    fn apply(&self, state: &mut Moments, value: Cow<T>, weight: i64) -> Result<()> {
        self.merge(state, &Moments { count: weight as f64, mean: (self.read)(&value, self.scale), squares: 0.0 })
    }

    fn merge(&self, state: &mut Moments, from: &Moments) -> Result<()> {
        let (count, distance) = (state.count + from.count, from.mean - state.mean);
        let squares = state.squares + from.squares + distance * distance * state.count * from.count / count;
        let squares = if count <= 1.0 || squares < 0.0 { 0.0 } else { squares };
        let mean = state.mean + distance * from.count / count;
        *state = if count > 0.0 { Moments { count, mean, squares } } else { Moments::default() };
        Ok(())
    }

    fn finish(&self, state: &Moments, out: &mut ColumnBuilder) -> Result<()> {
        let divisor = state.count - f64::from(u8::from(self.sample));
        let result = if self.root { (state.squares / divisor).sqrt() } else { state.squares / divisor };
        match self.result {
            _ if divisor <= 0.0 => out.push_null(),
            TypeKind::Decimal(_, scale) => {
                let result = decimal::from_float(result, scale).and_then(|result| decimal::fit(result, MAX_PRECISION));
                out.push_decimal(result.ok_or_else(|| overflow(&self.result))?);
            }
            TypeKind::Float => out.push_float(f64::from(result as f32)),
            _ => out.push_float(result),
        }
        Ok(())
    }
}
