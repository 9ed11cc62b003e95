//! Time zones: from an instant to the time on a wall clock, and back.

use std::fmt::Write;

use chrono::{LocalResult, Offset, TimeZone};
use chrono_tz::{OffsetName, Tz};

use super::TypeKind;
use super::time::{Moment, SECONDS_PER_DAY};
use crate::error::{Error, Result, quoted};

/// Java's short names for regions.
const ALIASES: &[(&str, Tz)] = &[
    ("ACT", Tz::Australia__Darwin),
    ("AET", Tz::Australia__Sydney),
    ("AGT", Tz::America__Argentina__Buenos_Aires),
    ("ART", Tz::Africa__Cairo),
    ("AST", Tz::America__Anchorage),
    ("BET", Tz::America__Sao_Paulo),
    ("BST", Tz::Asia__Dhaka),
    ("CAT", Tz::Africa__Harare),
    ("CNT", Tz::America__St_Johns),
    ("CST", Tz::America__Chicago),
    ("CTT", Tz::Asia__Shanghai),
    ("EAT", Tz::Africa__Addis_Ababa),
    ("ECT", Tz::Europe__Paris),
    ("IET", Tz::America__Indiana__Indianapolis),
    ("IST", Tz::Asia__Kolkata),
    ("JST", Tz::Asia__Tokyo),
    ("MIT", Tz::Pacific__Apia),
    ("NET", Tz::Asia__Yerevan),
    ("NST", Tz::Pacific__Auckland),
    ("PLT", Tz::Asia__Karachi),
    ("PNT", Tz::America__Phoenix),
    ("PRT", Tz::America__Puerto_Rico),
    ("PST", Tz::America__Los_Angeles),
    ("SST", Tz::Pacific__Guadalcanal),
    ("VST", Tz::Asia__Ho_Chi_Minh),
];

/// Hours east of UTC.
const ABBREVIATIONS: &[(&str, i64)] = &[
    ("PST", -8),
    ("PDT", -7),
    ("MST", -7),
    ("MDT", -6),
    ("CST", -6),
    ("CDT", -5),
    ("EST", -5),
    ("EDT", -4),
    ("BST", 1),
    ("CET", 1),
    ("CEST", 2),
    ("EET", 2),
    ("EEST", 3),
    ("ICT", 7),
    ("KST", 9),
];

/// A time zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Zone(Rule);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rule {
    /// Seconds east of UTC.
    Fixed(i64),
    Named(Tz),
}

impl Zone {
    pub(crate) const UTC: Zone = Zone(Rule::Fixed(0));

    /// The zone in which values of a type are read, if this is the local one: only instants have any.
    pub(crate) fn of(self, kind: &TypeKind) -> Zone {
        if let TypeKind::TimestampLtz(_) = kind { self } else { Zone::UTC }
    }

    /// Reads `Asia/Seoul`, `UTC` or `GMT+07:00`.
    pub(crate) fn parse(name: &str) -> Result<Zone> {
        Zone::find(name).ok_or_else(|| {
            Error::invalid(format!("{} is not a time zone", quoted(name)))
                .suggest(name, chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name()))
                .hint("use a name such as 'Asia/Seoul', or an offset such as 'GMT+07:00'")
        })
    }

    /// Like `parse`, and also reads Java's short names for regions, such as `PST`.
    pub(crate) fn parse_with_aliases(name: &str) -> Result<Zone> {
        Zone::of_alias(name).map_or_else(|| Zone::parse(name), Ok)
    }

    /// A zone as it stands beside a time, where `PST` is an offset even in summer.
    pub(crate) fn of_abbreviation(name: &str) -> Option<Zone> {
        let fixed = ABBREVIATIONS.iter().find(|(known, _)| *known == name);
        fixed
            .map(|(_, hours)| Zone(Rule::Fixed(hours * 3600)))
            .or_else(|| Zone::find(name).or_else(|| Zone::of_alias(name)))
    }

    fn of_alias(name: &str) -> Option<Zone> {
        ALIASES.iter().find(|(alias, _)| *alias == name).map(|(_, zone)| Zone(Rule::Named(*zone)))
    }

    fn find(name: &str) -> Option<Zone> {
        let offset = name.strip_prefix("GMT").or(name.strip_prefix("UTC")).unwrap_or(name);
        if matches!(name, "UTC" | "GMT" | "Etc/UTC") {
            return Some(Zone::UTC);
        }
        super::parse::offset(offset).map(Rule::Fixed).or_else(|| name.parse().ok().map(Rule::Named)).map(Zone)
    }

    /// Writes the zone's short name at an instant, such as `EDT`, or its offset if it has none.
    pub(crate) fn write_abbreviation(self, instant: Moment, out: &mut String) {
        if let Rule::Named(zone) = self.0
            && let Some(name) = zone.offset_from_utc_datetime(&instant.datetime()).abbreviation()
        {
            return out.push_str(name);
        }
        _ = write!(out, "{}", Zone(Rule::Fixed(self.offset_at(instant))));
    }

    /// The zone that `TZ` or the system names; failing that, the offset that the system has now.
    pub(crate) fn of_machine() -> Zone {
        let name = std::env::var("TZ").ok().or_else(|| iana_time_zone::get_timezone().ok());
        // POSIX reads `GMT+7` as west of Greenwich, so only names are taken from the environment.
        let named = name.and_then(|name| name.trim_start_matches(':').parse::<Tz>().ok());
        match named {
            Some(Tz::UTC | Tz::Etc__UTC) => Zone::UTC,
            Some(zone) => Zone(Rule::Named(zone)),
            None => Zone(Rule::Fixed(chrono::Local::now().offset().local_minus_utc().into())),
        }
    }

    /// Seconds east of UTC at an instant.
    #[inline]
    pub(crate) fn offset_at(self, instant: Moment) -> i64 {
        match self.0 {
            Rule::Fixed(seconds) => seconds,
            Rule::Named(zone) => zone.offset_from_utc_datetime(&instant.datetime()).fix().local_minus_utc().into(),
        }
    }

    #[inline]
    pub(crate) fn wall_clock(self, instant: Moment) -> Moment {
        instant.plus_seconds(self.offset_at(instant))
    }

    /// The instant at which the clock shows `wall`. As in Java, a repeated time is its first instant, and a
    /// skipped time moves on by the length of the gap.
    pub(crate) fn instant(self, wall: Moment) -> Moment {
        wall.plus_seconds(-self.offsets_of(wall).0)
    }

    /// The last instant at which the clock shows `wall`.
    pub(crate) fn last_instant(self, wall: Moment) -> Moment {
        wall.plus_seconds(-self.offsets_of(wall).1)
    }

    fn offsets_of(self, wall: Moment) -> (i64, i64) {
        let seconds = |offset: chrono_tz::TzOffset| i64::from(offset.fix().local_minus_utc());
        let only = match self.0 {
            Rule::Fixed(seconds) => seconds,
            Rule::Named(zone) => match zone.offset_from_local_datetime(&wall.datetime()) {
                LocalResult::Single(offset) => seconds(offset),
                LocalResult::Ambiguous(first, last) => return (seconds(first), seconds(last)),
                LocalResult::None => self.offset_at(wall.plus_seconds(-SECONDS_PER_DAY)),
            },
        };
        (only, only)
    }

    /// The earliest time that the clock shows at `instant` or after it. Before the clocks go back, that is the
    /// time they go back to.
    pub(crate) fn earliest_wall_clock_from(self, instant: Moment) -> Moment {
        let wall = self.wall_clock(instant);
        let (mut before, mut after) = (instant.seconds, self.last_instant(wall).seconds);
        if after <= before {
            return wall;
        }
        let (offset, at) = (self.offset_at(instant), |seconds| Moment { seconds, nanos: 0 });
        while after - before > 1 {
            let middle = before.midpoint(after);
            *(if self.offset_at(at(middle)) == offset { &mut before } else { &mut after }) = middle;
        }
        self.wall_clock(at(after))
    }
}

impl std::fmt::Display for Zone {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.0 {
            Rule::Fixed(0) => f.write_str("UTC"),
            Rule::Fixed(east) => {
                write!(f, "GMT{}{:02}:{:02}", if east < 0 { '-' } else { '+' }, east.abs() / 3600, east.abs() / 60 % 60)
            }
            Rule::Named(zone) => f.write_str(zone.name()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::parse;

    fn at(text: &str) -> Moment {
        parse::timestamp(text).unwrap().0
    }

    #[test]
    fn a_repeated_hour_is_not_past_until_its_second_pass() {
        let zone = Zone::parse("America/New_York").unwrap();
        assert_eq!(zone.earliest_wall_clock_from(at("2025-11-02 05:40:00")), at("2025-11-02 01:00:00"));
        assert_eq!(zone.earliest_wall_clock_from(at("2025-11-02 06:40:00")), at("2025-11-02 01:40:00"));
    }

    #[test]
    fn a_skipped_time_moves_on() {
        let zone = Zone::parse("Europe/Berlin").unwrap();
        assert_eq!(zone.instant(at("2025-03-30 02:30:00")), at("2025-03-30 01:30:00"));
    }
}
