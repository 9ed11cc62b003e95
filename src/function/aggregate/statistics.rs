//! Variance, standard deviation and correlation, by Welford's method, which stays accurate far from zero.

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
        input: as_given,
        prepare: spread,
    },
    AggregateFunction {
        names: &["STDDEV_SAMP", "STDDEV", "STDDEV_POP"],
        params: &[required("value", Family::Numeric)],
        returns: Returns::Exactly(spread_type),
        summary: "The square root of the variance.",
        example: ("ROUND(STDDEV_POP(x), 3)", "2.345"),
        ordered: false,
        input: as_given,
        prepare: spread,
    },
    AggregateFunction {
        names: &["CORR"],
        params: &[required("a", Family::Double), required("b", Family::Double)],
        returns: Returns::Nullable(TypeKind::Double),
        summary: "Pearson's correlation, over the rows that have both values. NULL if either does not vary.",
        example: ("ROUND(CORR(x, x * x), 3)", "0.994"),
        ordered: false,
        input: |call| call.packed(2),
        prepare: |_| Correlation.boxed(),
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
    /// How many values are NaN or infinite. They are kept out of the other fields, so that they can be retracted.
    not_finite: i64,
}

impl Moments {
    fn of(value: f64, weight: i64) -> Moments {
        match value.is_finite() {
            true => Moments { count: weight as f64, mean: value, ..Moments::default() },
            false => Moments { not_finite: weight, ..Moments::default() },
        }
    }

    fn add(&mut self, from: &Moments) {
        let (count, distance) = (self.count + from.count, from.mean - self.mean);
        let squares = self.squares + from.squares + distance * distance * self.count * from.count / count;
        self.squares = if count <= 1.0 || squares < 0.0 { 0.0 } else { squares };
        self.mean = if count > 0.0 { self.mean + distance * from.count / count } else { 0.0 };
        self.count = count.max(0.0);
        self.not_finite += from.not_finite;
    }
}

impl<T: Item + ?Sized> Fold for Spread<T> {
    type Item = T;
    type State = Moments;

    fn apply(&self, state: &mut Moments, value: Cow<T>, weight: i64) -> Result<()> {
        self.merge(state, &Moments::of((self.read)(&value, self.scale), weight))
    }

    fn merge(&self, state: &mut Moments, from: &Moments) -> Result<()> {
        state.add(from);
        Ok(())
    }

    fn finish(&self, state: &Moments, out: &mut ColumnBuilder) -> Result<()> {
        let divisor = state.count + state.not_finite as f64 - f64::from(u8::from(self.sample));
        let result = if self.root { (state.squares / divisor).sqrt() } else { state.squares / divisor };
        match self.result {
            _ if divisor <= 0.0 => out.push_null(),
            _ if state.not_finite > 0 => out.push_float(f64::NAN),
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

struct Correlation;

#[derive(Default)]
pub struct JointMoments {
    a: Moments,
    b: Moments,
    /// The sum of the products of the two distances from the means.
    products: f64,
}

impl Fold for Correlation {
    type Item = (Real, Real);
    type State = JointMoments;

    fn apply(&self, state: &mut JointMoments, pair: Cow<(Real, Real)>, weight: i64) -> Result<()> {
        let (Real(a), Real(b)) = *pair;
        // Both sides must count the same rows.
        let [a, b] = if a.is_finite() && b.is_finite() { [a, b] } else { [f64::NAN; 2] };
        self.merge(state, &JointMoments { a: Moments::of(a, weight), b: Moments::of(b, weight), products: 0.0 })
    }

    fn merge(&self, state: &mut JointMoments, from: &JointMoments) -> Result<()> {
        let count = state.a.count + from.a.count;
        let shift = (from.a.mean - state.a.mean) * (from.b.mean - state.b.mean) * state.a.count * from.a.count / count;
        state.products = if count <= 1.0 { 0.0 } else { state.products + from.products + shift };
        state.a.add(&from.a);
        state.b.add(&from.b);
        Ok(())
    }

    fn finish(&self, JointMoments { a, b, products }: &JointMoments, out: &mut ColumnBuilder) -> Result<()> {
        let spread = a.squares.sqrt() * b.squares.sqrt();
        match spread {
            _ if a.not_finite > 0 => out.push_float(f64::NAN),
            0.0 => out.push_null(),
            _ => out.push_float((products / spread).clamp(-1.0, 1.0)),
        }
        Ok(())
    }
}
