//! COUNT, SUM and AVG. Integers are added in 128 bits, so only a result can overflow.

use arrow_buffer::i256;

use super::prelude::*;
use crate::data::decimal::{self, MAX_PRECISION};
use crate::expr::kernel::overflow;

pub static FUNCTIONS: &[AggregateFunction] = &[
    AggregateFunction {
        names: &["COUNT"],
        params: &[optional("value", Family::Any)],
        returns: Returns::NotNull(TypeKind::BigInt),
        summary: "The number of values that are not NULL; `COUNT(*)` is the number of rows.",
        example: ("COUNT(DISTINCT x)", "3"),
        ordered: false,
        input: as_given,
        prepare: |_| Count.boxed(),
    },
    AggregateFunction {
        names: &["COUNT"],
        params: &[required("value", Family::Any), repeated("other", Family::Any)],
        returns: Returns::NotNull(TypeKind::BigInt),
        summary: "The number of rows in which none of the values is NULL.",
        example: ("COUNT(DISTINCT x, x > 1)", "3"),
        ordered: false,
        input: |call| call.packed(usize::MAX),
        prepare: |_| Count.boxed(),
    },
    AggregateFunction {
        names: &["SUM", "$SUM0"],
        params: &[required("value", Family::Numeric)],
        returns: Returns::Derived(|args| Ok(widened(args, 0))),
        summary: "The sum, in the values' own type. One that does not fit is an error. `$SUM0` of no values is 0.",
        example: ("SUM(x)", "12"),
        ordered: false,
        input: as_given,
        prepare: |site| total(site, false),
    },
    AggregateFunction {
        names: &["AVG"],
        params: &[required("value", Family::Numeric)],
        returns: Returns::Derived(|args| Ok(widened(args, 6))),
        summary: "The mean. That of integers is cut to an integer.",
        example: ("AVG(x * 1.0)", "3.000000"),
        ordered: false,
        input: as_given,
        prepare: |site| total(site, true),
    },
];

/// The argument's type, but a decimal has every digit and at least `places` after the point.
pub fn widened(args: &[Expr], places: u8) -> TypeKind {
    match &args[0].ty.kind {
        TypeKind::Decimal(_, scale) => TypeKind::Decimal(MAX_PRECISION, places.max(*scale)),
        kind => kind.clone(),
    }
}

pub struct Count;

impl Fold for Count {
    type Item = ();
    type State = i64;

    fn apply(&self, count: &mut i64, _: Cow<()>, weight: i64) -> Result<()> {
        *count += weight;
        Ok(())
    }

    fn merge(&self, count: &mut i64, from: &i64) -> Result<()> {
        self.apply(count, Cow::Owned(()), *from)
    }

    fn finish(&self, count: &i64, out: &mut ColumnBuilder) -> Result<()> {
        out.push_int(*count);
        Ok(())
    }
}

fn total(site: &Site, mean: bool) -> Box<dyn Accumulate> {
    let (result, scale) = (site.result.clone(), site.args[0].ty.kind.scale());
    let shape = Shape { result, scale, mean, zero_if_empty: site.name == "$SUM0" };
    match site.result.layout() {
        Layout::Int => Total::<i64>(shape, Default::default()).boxed(),
        Layout::Decimal => Total::<i128>(shape, Default::default()).boxed(),
        _ => Total::<Real>(shape, Default::default()).boxed(),
    }
}

struct Shape {
    result: TypeKind,
    /// Of the input.
    scale: u8,
    mean: bool,
    zero_if_empty: bool,
}

/// A number that can be added up without overflow.
trait Addend: Item<Owned = Self> + Copy + Send {
    type Sum: Copy + Default + Send + std::ops::AddAssign;

    fn weighted(self, weight: i64) -> Self::Sum;
    /// `None` if the result does not fit.
    fn push_result(sum: Self::Sum, count: i64, shape: &Shape, out: &mut ColumnBuilder) -> Option<()>;
}

impl Addend for i64 {
    type Sum = i128;

    fn weighted(self, weight: i64) -> i128 {
        i128::from(self) * i128::from(weight)
    }

    fn push_result(sum: i128, count: i64, shape: &Shape, out: &mut ColumnBuilder) -> Option<()> {
        let result = match i64::try_from(sum) {
            Ok(sum) if shape.mean => sum / count,
            Err(_) if shape.mean => (sum / i128::from(count)) as i64,
            sum => sum.ok()?,
        };
        shape.result.integer_range().contains(&result).then(|| out.push_int(result))
    }
}

impl Addend for i128 {
    type Sum = i256;

    fn weighted(self, weight: i64) -> i256 {
        i256::from_i128(if weight < 0 { -self } else { self })
    }

    fn push_result(sum: i256, count: i64, shape: &Shape, out: &mut ColumnBuilder) -> Option<()> {
        let result = match sum.to_i128() {
            Some(sum) if shape.mean => decimal::divide((sum, shape.scale), (count.into(), 0), shape.result.scale()),
            None if shape.mean => {
                let scaled = sum * i256::from_i128(decimal::pow10(shape.result.scale() - shape.scale));
                decimal::wide_divide_rounding(scaled, count.into())
            }
            sum => sum,
        };
        decimal::fit(result?, MAX_PRECISION).map(|result| out.push_decimal(result))
    }
}

/// Infinities are counted and not added, so that they can be retracted. A NaN counts as one of each sign.
#[derive(Clone, Copy, Default)]
struct FloatSum {
    finite: f64,
    above: i64,
    below: i64,
}

impl std::ops::AddAssign for FloatSum {
    #[inline]
    fn add_assign(&mut self, other: FloatSum) {
        self.finite += other.finite;
        self.above += other.above;
        self.below += other.below;
    }
}

impl Addend for Real {
    type Sum = FloatSum;

    #[inline]
    fn weighted(self, weight: i64) -> FloatSum {
        if self.0.is_finite() {
            return FloatSum { finite: self.0 * weight as f64, above: 0, below: 0 };
        }
        let unless = |opposite: f64| if self.0 == opposite { 0 } else { weight };
        FloatSum { finite: 0.0, above: unless(f64::NEG_INFINITY), below: unless(f64::INFINITY) }
    }

    fn push_result(sum: FloatSum, count: i64, shape: &Shape, out: &mut ColumnBuilder) -> Option<()> {
        let sum = match (sum.above > 0, sum.below > 0) {
            (false, false) => sum.finite,
            (true, false) => f64::INFINITY,
            (false, true) => f64::NEG_INFINITY,
            (true, true) => f64::NAN,
        };
        let result = if shape.mean { sum / count as f64 } else { sum };
        out.push_float(if shape.result == TypeKind::Float { f64::from(result as f32) } else { result });
        Some(())
    }
}

struct Total<T>(Shape, std::marker::PhantomData<T>);

impl<T: Addend> Fold for Total<T> {
    type Item = T;
    /// The sum, and the number of values.
    type State = (T::Sum, i64);

    #[inline]
    fn apply(&self, state: &mut Self::State, value: Cow<T>, weight: i64) -> Result<()> {
        self.merge(state, &(value.weighted(weight), weight))
    }

    #[inline]
    fn merge(&self, (sum, count): &mut Self::State, from: &Self::State) -> Result<()> {
        *sum += from.0;
        *count += from.1;
        if *count == 0 {
            // Retracted floats leave a residue.
            *sum = Default::default();
        }
        Ok(())
    }

    #[inline]
    fn finish(&self, (sum, count): &Self::State, out: &mut ColumnBuilder) -> Result<()> {
        if *count <= 0 && !self.0.zero_if_empty {
            out.push_null();
            return Ok(());
        }
        T::push_result(*sum, *count, &self.0, out).ok_or_else(|| overflow(&self.0.result))
    }
}
