//! The difference of two times as an interval of days and their parts.

use super::prelude::*;
use crate::data::time::Moment;

pub static FUNCTIONS: &[ScalarFunction] = &[ScalarFunction {
    names: &["TIME_BETWEEN"],
    params: &[required("from", Family::Comparable), required("to", Family::Comparable)],
    returns: Returns::Derived(|args| match &args[0].ty.kind {
        kind if kind.is_datetime() => Ok(TypeKind::IntervalMillis),
        kind => Err(Error::invalid(format!("an interval lies between dates or times, not between values of {kind}"))
            .hint("for a number of days, write INTERVAL (a - b) DAY")),
    }),
    summary: "The interval between two times, written `(to - from) DAY TO SECOND`. `(to - from) YEAR TO MONTH` gives \
              whole months.",
    example: ("(TIMESTAMP '2024-03-01 06:00:00' - DATE '2024-02-28') DAY TO SECOND", "+2 06:00:00.000"),
    prepare: |site| {
        let kind = site.kind(0);
        kernel(move |args| {
            let (from, to, millis) = (args.ints(0), args.ints(1), |time| Moment::from_stored(time, &kind).millis());
            args.map(|row| Ok(millis(to(row)) - millis(from(row))))
        })
    },
}];
