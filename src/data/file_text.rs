//! The text forms that files and JSON use in place of those of results.

use arrow_array::ArrayRef;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::text::{self, Style, Writer};
use super::time::Moment;
use super::{TypeKind, Zone, column};

/// Flink's forms in files: `true`, base64, no zeros at the end of a fraction, and instants in UTC with a `Z`.
pub fn file_style(iso_8601: bool) -> Style {
    let special = if iso_8601 { in_file::<b'T'> } else { in_file::<b' '> };
    Style { special, ..Style::of_results(Zone::UTC) }
}

fn in_file<'a, const BEFORE_CLOCK: u8>(array: &'a ArrayRef, kind: &TypeKind) -> Option<Writer<'a>> {
    Some(match kind.clone() {
        TypeKind::Boolean => text::booleans(array, ["false", "true"]),
        TypeKind::Binary(_) | TypeKind::VarBinary(_) => {
            text::each_bytes(array, |bytes, out| out.extend(BASE64.encode(bytes).as_bytes()))
        }
        kind @ (TypeKind::Time(_) | TypeKind::Timestamp(_) | TypeKind::TimestampLtz(_)) => {
            text::each(column::ints(array), move |value, out| {
                let moment = Moment::from_stored(value, &kind);
                if !matches!(kind, TypeKind::Time(_)) {
                    text::write_date(moment, out);
                    out.push(BEFORE_CLOCK);
                }
                text::write_clock(moment, if moment.nanos == 0 { 0 } else { 9 }, out);
                while moment.nanos != 0 && out.pop_if(|digit| *digit == b'0').is_some() {}
                out.extend(matches!(kind, TypeKind::TimestampLtz(_)).then_some(b'Z'));
            })
        }
        _ => return None,
    })
}
