//! Recognises the ranks and joins that time bounds. They only add rows, and their state goes as time passes.

use std::sync::Arc;

use super::logical::Bound;
use super::{Clock, Field, Join, Plan, Rank, Windows};
use crate::data::TypeKind;
use crate::data::time::MILLIS_PER_DAY;
use crate::expr::{Expr, Op};

pub enum JoinTiming {
    /// Only rows of the same window match. The columns are each side's `window_end`.
    Window { windows: Arc<Windows>, ends: [usize; 2] },
    /// Only rows that are close on this clock match.
    Interval(Clock, Band),
}

/// A row of one side matches rows of the other only up to `reach` milliseconds after its own time.
#[derive(Clone, Copy)]
pub struct Band {
    pub times: [usize; 2],
    pub reach: [i64; 2],
}

/// The windows whose start and end are both among the columns, and the column of the end.
pub fn windows_among(fields: &[Field], columns: impl Iterator<Item = usize> + Clone) -> Option<(Arc<Windows>, usize)> {
    let bounds = columns.filter_map(|column| Some((column, fields[column].window.as_ref()?)));
    let has_start =
        |windows: &Arc<Windows>| bounds.clone().any(|(_, (bound, other))| *bound == Bound::Start && other == windows);
    let mut ends = bounds.clone().filter(|(_, (bound, windows))| *bound == Bound::End && has_start(windows));
    ends.next().map(|(column, (_, windows))| (windows.clone(), column))
}

impl Rank {
    /// If it ranks the rows of each window: the windows, and the input column of their end.
    pub fn windows(&self, input: &Plan) -> Option<(Arc<Windows>, usize)> {
        windows_among(&input.fields, self.partition.iter().copied()).filter(|_| !input.updating)
    }
}

/// A column, and the milliseconds that are added to it.
fn shifted_column(expr: &Expr) -> Option<(usize, i64)> {
    let length = |expr: &Expr| {
        expr.constant()?.as_int().filter(|_| expr.ty.kind.is_interval() && expr.ty.kind != TypeKind::IntervalMonths)
    };
    let shift = |time: &Expr, millis: i64| {
        shifted_column(time).and_then(|(column, before)| Some((column, before.checked_add(millis)?)))
    };
    let Op::Call(callee) = &expr.op else { return expr.as_column().map(|column| (column, 0)) };
    match (callee.name.as_str(), &expr.args[..]) {
        ("+", [a, b]) => length(b).and_then(|millis| shift(a, millis)).or_else(|| shift(b, length(a)?)),
        ("-", [a, b]) => shift(a, length(b)?.checked_neg()?),
        ("TIMESTAMPADD", [unit, count, time]) => {
            let millis = match unit.constant()?.as_text()? {
                "SECOND" => 1000,
                "MINUTE" => 60_000,
                "HOUR" => 3_600_000,
                // A local day is not always as long.
                "DAY" if matches!(time.ty.kind, TypeKind::Timestamp(_)) => MILLIS_PER_DAY,
                _ => return None,
            };
            shift(time, count.constant()?.as_int()?.checked_mul(millis)?)
        }
        (name, [inner]) if name.starts_with("CAST") => match (&inner.ty.kind, &expr.ty.kind) {
            (TypeKind::Timestamp(from), TypeKind::Timestamp(to))
            | (TypeKind::TimestampLtz(from), TypeKind::TimestampLtz(to))
                if from <= to =>
            {
                shifted_column(inner)
            }
            _ => None,
        },
        _ => None,
    }
}

/// A condition that sets a left column against a right one.
struct Comparison {
    columns: [usize; 2],
    /// For each side, how far past its value the other side's may be, if there is a limit.
    reach: [Option<i64>; 2],
}

fn comparison(condition: &Expr, width: usize) -> Option<Comparison> {
    let (Op::Call(callee), [a, b]) = (&condition.op, &condition.args[..]) else { return None };
    let [(a, a_shift), (b, b_shift)] = [shifted_column(a)?, shifted_column(b)?];
    let gap = a_shift.checked_sub(b_shift)?;
    let reach = match callee.name.as_str() {
        "=" => [Some(gap), gap.checked_neg()],
        ">" | ">=" => [Some(gap), None],
        "<" | "<=" => [None, gap.checked_neg()],
        _ => return None,
    };
    match (a < width, b < width) {
        (true, false) => Some(Comparison { columns: [a, b - width], reach }),
        (false, true) => Some(Comparison { columns: [b, a - width], reach: [reach[1], reach[0]] }),
        _ => None,
    }
}

impl Join {
    fn comparisons(&self, width: usize) -> Vec<Comparison> {
        self.conditions.iter().filter_map(|condition| comparison(condition, width)).collect()
    }

    /// Each pair of a left and a right column whose distance the conditions limit both ways.
    fn bands(&self, width: usize) -> Vec<Band> {
        let comparisons = self.comparisons(width);
        let band = |first: &Comparison| {
            let least = |side: usize| {
                comparisons.iter().filter(|it| it.columns == first.columns).filter_map(|it| it.reach[side]).min()
            };
            Some(Band { times: first.columns, reach: [least(0)?, least(1)?] })
        };
        comparisons.iter().filter_map(band).collect()
    }

    /// A band of times that rows can be looked up by, with a watermark or without. An equality is a key already.
    pub fn band(&self, inputs: &[Plan]) -> Option<Band> {
        let mut bands = self.bands(inputs[0].fields.len()).into_iter().filter(|band| band.reach != [0; 2]);
        bands.find_map(|band| match [0, 1].map(|side| &inputs[side].fields[band.times[side]].ty.kind) {
            [TypeKind::Timestamp(_), TypeKind::Timestamp(_)]
            | [TypeKind::TimestampLtz(_), TypeKind::TimestampLtz(_)] => Some(band),
            // A date that is moved by hours is cut to a day again.
            [TypeKind::Date, TypeKind::Date] => {
                Some(Band { reach: band.reach.map(|reach| reach.saturating_add(2 * MILLIS_PER_DAY)), ..band })
            }
            _ => None,
        })
    }

    pub fn timing(&self, inputs: &[Plan]) -> Option<JoinTiming> {
        let [left, right] = inputs else { return None };
        if left.updating || right.updating {
            return None;
        }
        let comparisons = self.comparisons(left.fields.len());
        let fields = |it: &Comparison| [&left.fields[it.columns[0]], &right.fields[it.columns[1]]];

        let same_bounds =
            comparisons.iter().filter(|it| it.reach == [Some(0); 2] && fields(it)[0].window == fields(it)[1].window);
        if let Some((windows, end)) = windows_among(&left.fields, same_bounds.clone().map(|it| it.columns[0])) {
            return same_bounds
                .clone()
                .find(|it| it.columns[0] == end)
                .map(|it| JoinTiming::Window { windows, ends: it.columns });
        }
        self.bands(left.fields.len()).into_iter().filter(|_| self.kind.pairs()).find_map(|band| {
            let [clock, other] = [left.fields[band.times[0]].clock, right.fields[band.times[1]].clock];
            (clock != Clock::EndOfInput && clock == other).then_some(JoinTiming::Interval(clock, band))
        })
    }

    /// What an output column keeps of its part in time. A column that may be padded keeps none.
    pub fn timed_field(&self, inputs: &[Plan], timing: &JoinTiming, column: usize) -> Option<Field> {
        let side = usize::from(column >= inputs[0].fields.len());
        let is_whole = !self.kind.keeps_unmatched()[1 - side] && (side == 0 || self.kind.pairs());
        let own = column - side * inputs[0].fields.len();
        let field = inputs[side].fields.get(own).filter(|_| is_whole)?;
        match timing {
            JoinTiming::Window { windows, .. } => {
                field.window.as_ref().filter(|(_, own)| own == windows).map(|_| field.clone())
            }
            JoinTiming::Interval(_, Band { times, .. }) => {
                (times[side] == own).then(|| Field { window: None, ..field.clone() })
            }
        }
    }
}
