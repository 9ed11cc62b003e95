//! The numbers that a pattern's letters stand for.

use chrono::{Datelike, NaiveDate};

use crate::data::time::Moment;

/// Those of the date come first. A field that has names counts from 1.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    WeekYear,
    WeekOfYear,
    WeekOfMonth,
    /// Of weeks that start on the first of the month.
    AlignedWeek,
    DayOfAlignedWeek,
    Era,
    Year,
    Quarter,
    Month,
    DayOfYear,
    Day,
    /// Days since 17 November 1858.
    JulianDay,
    /// 1 on Monday.
    Weekday,
    WeekdayFromSunday,
    HalfDay,
    Period,
    Hour,
    HourFromOne,
    HourOfHalf,
    HourOfHalfFromOne,
    Minute,
    Second,
    /// The leading digits of `Nano`.
    Fraction,
    Milli,
    Nano,
    MilliOfDay,
    NanoOfDay,
}

pub const FIELD_COUNT: usize = Field::NanoOfDay as usize + 1;
pub const JULIAN_DAY_OF_1970: i64 = 40_587;

impl Field {
    pub fn counts_weeks(self) -> bool {
        self <= Field::DayOfAlignedWeek
    }

    pub fn is_of_date(self) -> bool {
        self <= Field::WeekdayFromSunday
    }

    /// `date` is the moment's own, worked out once for all fields.
    #[inline]
    pub fn of(self, moment: Moment, date: NaiveDate) -> i64 {
        let (second, nanos) = (moment.second_of_day(), i64::from(moment.nanos));
        let after_sunday = || i64::from(date.weekday().num_days_from_sunday());
        // A week belongs to the year of its last day.
        let saturday = || date.checked_add_days(chrono::Days::new(6 - after_sunday() as u64)).unwrap_or(date);
        match self {
            Field::WeekYear => saturday().year().into(),
            Field::WeekOfYear => i64::from(saturday().ordinal0()) / 7 + 1,
            Field::WeekOfMonth => (i64::from(date.day0()) + 6 - after_sunday()) / 7 + 1,
            Field::AlignedWeek => i64::from(date.day0()) / 7 + 1,
            Field::DayOfAlignedWeek => i64::from(date.day0()) % 7 + 1,
            Field::Era => i64::from(date.year() > 0) + 1,
            Field::Year => date.year_ce().1.into(),
            Field::Quarter => date.quarter().into(),
            Field::Month => date.month().into(),
            Field::DayOfYear => date.ordinal().into(),
            Field::Day => date.day().into(),
            Field::JulianDay => moment.days() + JULIAN_DAY_OF_1970,
            Field::Weekday => date.weekday().number_from_monday().into(),
            Field::WeekdayFromSunday => after_sunday() + 1,
            Field::HalfDay => second / 43_200 + 1,
            Field::Period => match second / 60 {
                0 => 1,
                360..720 => 3,
                720 => 4,
                721..1080 => 5,
                1080..1260 => 6,
                _ => 2,
            },
            Field::Hour => second / 3600,
            Field::HourFromOne => (second / 3600 + 23) % 24 + 1,
            Field::HourOfHalf => second / 3600 % 12,
            Field::HourOfHalfFromOne => (second / 3600 + 11) % 12 + 1,
            Field::Minute => second / 60 % 60,
            Field::Second => second % 60,
            Field::Fraction | Field::Nano => nanos,
            Field::Milli => nanos / 1_000_000,
            Field::MilliOfDay => second * 1000 + nanos / 1_000_000,
            Field::NanoOfDay => second * 1_000_000_000 + nanos,
        }
    }
}
