//! A window onto a table that may be far larger than the screen. Only the rows in view are read and laid out.

use std::ops::Range;
use std::time::Duration;

use comfy_table::Color;
use crossterm::event::KeyCode;
use weir::{Column, Result, ResultRow, ResultTable};

use crate::shell::grid::{FRAME_LINES, Grid, Line};
use crate::shell::human::{counted, number};

/// How long a row stays lit after it changes.
const GLOW: Duration = Duration::from_millis(350);

pub struct Pane {
    columns: Vec<Column>,
    grid: Grid,
    is_changelog: bool,
    /// The first row in view, counting those that were let go. `None` follows the newest rows.
    top: Option<u64>,
    first_column: usize,
    /// What was last read and laid out.
    rows: Vec<ResultRow>,
    in_view: Range<u64>,
    page: u64,
    total: u64,
    dropped: u64,
    hides_columns_after: bool,
}

impl Pane {
    pub fn new(columns: &[Column], colour: bool, follows: bool, is_changelog: bool) -> Pane {
        Pane {
            columns: columns.into(),
            grid: Grid::new(columns, colour, false),
            is_changelog,
            top: (!follows).then_some(0),
            first_column: 0,
            rows: Vec::new(),
            in_view: 0..0,
            page: 1,
            total: 0,
            dropped: 0,
            hides_columns_after: false,
        }
    }

    pub fn scroll(&mut self, key: KeyCode) {
        let top = self.top.unwrap_or(self.in_view.start);
        let down = |rows: u64| Some(top + rows).filter(|top| top + self.page < self.total);
        match key {
            KeyCode::Up => self.top = Some(top.saturating_sub(1)),
            KeyCode::PageUp => self.top = Some(top.saturating_sub(self.page)),
            KeyCode::Home => self.top = Some(0),
            KeyCode::Down => self.top = down(1),
            KeyCode::PageDown => self.top = down(self.page),
            KeyCode::End => self.top = None,
            KeyCode::Left => self.first_column = self.first_column.saturating_sub(1),
            KeyCode::Right if self.hides_columns_after => {
                self.first_column = (self.first_column + 1).min(self.columns.len() - 1)
            }
            _ => {}
        }
    }

    /// Copies the rows that fit in `height` lines. This is all that is done while the job is kept from writing.
    pub fn read(&mut self, table: &ResultTable, height: usize) -> Result<()> {
        let ((dropped, before_gap), page) = (table.dropped(), height.saturating_sub(FRAME_LINES).max(1));
        // From a row's number to its place among those that are kept, and back.
        let place = |top: u64| {
            if top < before_gap as u64 { top as usize } else { (top.saturating_sub(dropped) as usize).max(before_gap) }
        };
        let number = |place: usize| place as u64 + if place < before_gap { 0 } else { dropped };
        let start = self.top.map_or(usize::MAX, place).min(table.len().saturating_sub(page));
        self.rows = table.rows(start..start + page)?;
        self.in_view = number(start)..(start + self.rows.len()).checked_sub(1).map_or(0, |last| number(last) + 1);
        (self.page, self.total, self.dropped) = (page as u64, table.len() as u64 + dropped, dropped);
        Ok(())
    }

    /// The table's lines, and words for which part of it they show.
    pub fn lay_out(&mut self, width: usize) -> (Vec<String>, String) {
        let light = |row: &ResultRow| match row.cells[0].as_deref() {
            Some(kind) if self.is_changelog => Some(if kind.starts_with('-') { Color::Red } else { Color::Green }),
            _ => (row.changed.elapsed() < GLOW).then_some(Color::Yellow),
        };
        let lines: Vec<Line> = self.rows.iter().map(|row| Line::Row(row, light(row))).collect();
        let (lines, shown) = self.grid.lay_out(&self.columns, &lines, self.first_column, width);
        self.hides_columns_after = shown.end < self.columns.len();

        let mut position = counted(self.total, if self.is_changelog { "change" } else { "row" });
        if self.rows.len() as u64 != self.total {
            position = format!("{}–{} of {position}", number(self.in_view.start + 1), number(self.in_view.end));
        }
        if self.dropped > 0 {
            position += &format!(", {} let go", number(self.dropped));
        }
        if shown.len() < self.columns.len() {
            position += &format!(", columns {}–{} of {}", shown.start + 1, shown.end, self.columns.len());
        }
        (lines, position)
    }
}
