//! Prints a result as it stands, to stay on the screen.

use std::io::{self, Write};

use weir::{Ending, Error, Metrics, Result, ResultTable, Timing};

use super::status;
use crate::shell::grid::{Grid, Line};
use crate::shell::{human, report, terminal};

/// A longer result is cut to so many of its first and of its last rows.
const MOST_ROWS: usize = 100;
const ROWS_AT_EACH_END: usize = 20;

pub fn print(table: &ResultTable, ending: &Result<Ending>, metrics: &Metrics, timing: &Timing) -> Result<()> {
    let (total, columns) = (table.len() as u64 + table.dropped().0, table.columns());
    let is_cut = total > MOST_ROWS as u64;
    let first = table.rows(0..if is_cut { ROWS_AT_EACH_END } else { MOST_ROWS })?;
    let last = table.rows(if is_cut { table.len() - ROWS_AT_EACH_END..table.len() } else { 0..0 })?;
    let row = |row| Line::Row(row, None);
    let lines: Vec<Line> =
        first.iter().map(row).chain(is_cut.then_some(Line::Gap)).chain(last.iter().map(row)).collect();

    // Columns that do not fit beside the others go in another table below.
    let (mut grid, mut text, mut next) =
        (Grid::new(columns, terminal::takes_colour(&io::stdout()), true), String::new(), 0);
    while next < columns.len() {
        let (laid_out, shown) = grid.lay_out(columns, &lines, next, terminal::size().0);
        text += &(laid_out.join("\n") + "\n");
        next = shown.end;
    }
    io::stdout().write_all(text.as_bytes()).map_err(|error| Error::io("print the result", &error))?;

    let shown = if is_cut { format!(" (the first and last {ROWS_AT_EACH_END} shown)") } else { String::new() };
    let how = match ending {
        Ok(Ending::Finished) => human::duration(metrics.elapsed),
        Ok(Ending::Stopped) => {
            status::summary("stopped after", &Metrics { state_bytes: 0, watermark: None, ..metrics.clone() }, timing)
        }
        Err(_) => "incomplete".into(),
    };
    report::say(&format!("{}{shown} · {how}", human::counted(total, "row")));
    Ok(())
}
