//! Words for how a job is doing, and for why nothing is coming.

use weir::{Clock, Metrics, QuietSplit, Timing};

use crate::shell::human::{bytes, counted, duration, number, visible};

/// `state` is a word such as "running".
pub fn summary(state: &str, metrics: &Metrics, timing: &Timing) -> String {
    let Metrics { elapsed, rows_in, late, damage, .. } = metrics;
    let progress =
        metrics.bytes_total.filter(|total| metrics.bytes_read < *total).map(|total| metrics.bytes_read * 100 / total);
    let rate = (*rows_in as f64 / elapsed.as_secs_f64().max(1e-3)) as u64;
    let faults = damage.skipped_rows + damage.nulled_values;
    // The date is in the line below, and room is short.
    let clock = |millis| timing.show(millis).split_once(' ').map_or(String::new(), |(_, clock)| clock.to_owned());
    let parts = [
        Some(format!("{state} {}", duration(*elapsed))),
        progress.map(|percent| format!("{percent}%")),
        Some(format!("{} in ({}/s)", counted(*rows_in, "row"), number(rate))),
        (late.rows > 0).then(|| format!("{} late", number(late.rows))),
        (faults > 0).then(|| counted(faults, "parse error")),
        metrics.watermark.map(|watermark| format!("watermark {}", clock(watermark))),
        (metrics.state_bytes > 0).then(|| format!("state {}", bytes(metrics.state_bytes))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

pub fn reason_for_waiting(metrics: &Metrics, timing: &Timing) -> String {
    if let Some(QuietSplit { table, file, quiet_for, times_out }) = &metrics.quiet_split {
        let file = file.as_ref().map(|file| format!(" ({file})")).unwrap_or_default();
        let remedy = if *times_out { "" } else { "; 'table.exec.source.idle-timeout' releases it" };
        return visible(&format!("`{table}`{file} holds the watermark: quiet for {}{remedy}", duration(*quiet_for)));
    }
    match (metrics.next_window_close.map(|millis| timing.show(millis)), timing.clock) {
        _ if metrics.rows_in == 0 => "no input yet".into(),
        (Some(time), Some(Clock::Event)) => format!("next window closes when the watermark reaches {time}"),
        (Some(time), Some(Clock::Processing)) => format!("next window closes when the clock passes {time}"),
        (Some(_), _) => "without a watermark, windows close when the input ends".into(),
        _ if metrics.changes_out > 0 => String::new(),
        _ if metrics.state_bytes > 0 && metrics.bytes_total.is_some() => {
            "no row yet: the result may come only when the input ends".into()
        }
        _ => "no row has passed the query's conditions yet".into(),
    }
}
