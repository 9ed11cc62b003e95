//! Numbers and text, as people read them.

use std::time::Duration;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// `1,204`.
pub fn number(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", self::number(thousands), number % 1000),
    }
}

/// `1 row`, `1,204 rows`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{} ms", duration.as_millis()),
        1..10 => format!("{:.1} s", duration.as_secs_f64()),
        seconds @ 10..120 => format!("{seconds} s"),
        seconds @ 120..7200 => format!("{} min", seconds / 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn bytes(bytes: usize) -> String {
    match bytes {
        ..1_000 => format!("{bytes} B"),
        1_000..1_000_000 => format!("{} kB", bytes / 1_000),
        1_000_000..1_000_000_000 => format!("{} MB", bytes / 1_000_000),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

/// Text that is safe to send to a terminal.
pub fn visible(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    weir::escape_controls(&mut bytes, 0);
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Text cut to so many terminal cells, with a mark if it was longer.
pub fn clipped(text: &str, cells: usize) -> String {
    if text.width() <= cells {
        return text.into();
    }
    let mut used = 0;
    let fitting = text.chars().take_while(|ch| {
        used += ch.width().unwrap_or(0);
        used < cells
    });
    let mut cut: String = fitting.collect();
    // A sequence of emoji can be wider than its parts.
    while cut.width() >= cells && cut.pop().is_some() {}
    cut + "…"
}
