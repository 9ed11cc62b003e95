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
        prepare: |_| Count.boxed(),
    },
    AggregateFunction {
        names: &["SUM"],
        params: &[required("value", Family::Numeric)],
        returns: Returns::Derived(|args| Ok(widened(args, 0))),
        summary: "The sum, in the values' own type. One that does not fit is an error.",
        example: ("SUM(x)", "12"),
        ordered: false,
        prepare: |site| total(site, false),
    },
    AggregateFunction {
        names: &["AVG"],
        params: &[required("value", Family::Numeric)],
        returns: Returns::Derived(|args| Ok(widened(args, 6))),
        summary: "The mean. That of integers is cut to an integer.",
        example: ("AVG(x * 1.0)", "3.000000"),
        ordered: false,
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

struct Count;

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
    let shape = Shape { result: site.result.clone(), scale: site.args[0].ty.kind.scale(), mean };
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

impl Addend for Real {
    type Sum = f64;

    fn weighted(self, weight: i64) -> f64 {
        self.0 * weight as f64
    }

    fn push_result(sum: f64, count: i64, shape: &Shape, out: &mut ColumnBuilder) -> Option<()> {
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
        if *count <= 0 {
            out.push_null();
            return Ok(());
        }
        T::push_result(*sum, *count, &self.0, out).ok_or_else(|| overflow(&self.0.result))
    }
}
