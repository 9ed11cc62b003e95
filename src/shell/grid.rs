//! Lays a few rows out as a table that fits the terminal.

use std::ops::Range;

use comfy_table::{
    Attribute, Cell, CellAlignment, Color, ColumnConstraint, ContentLineStyle, LineStyle, Row, Table, TableStyle, Width,
};
use unicode_width::UnicodeWidthStr;
use weir::{Column, ResultRow};

use super::human::{clipped, visible};

/// The lines of a table that are not rows: three borders, the names and the types.
pub const FRAME_LINES: usize = 5;
/// A column is not made narrower than this to fit. It holds any timestamp of the usual precision.
const NARROWEST: usize = 24;
/// No more of a value than this is laid out, and no more columns.
const MOST_CHARACTERS: usize = 2000;
const MOST_COLUMNS: usize = 100;

const STYLE: TableStyle = TableStyle::new()
    .top_border(LineStyle::new('┌', '─', '┬', '┐'))
    .header_lines(ContentLineStyle::new('│', '│', '│'))
    .header_separator(LineStyle::new('├', '─', '┼', '┤'))
    .content_lines(ContentLineStyle::new('│', '│', '│'))
    .bottom_border(LineStyle::new('└', '─', '┴', '┘'));

pub enum Line<'a> {
    /// A row, lit in a colour or not.
    Row(&'a ResultRow, Option<Color>),
    /// Stands for rows that are left out.
    Gap,
}

pub struct Grid {
    /// The widest that each column has been. Widths only grow, so a live table does not jitter.
    widths: Vec<usize>,
    colour: bool,
    /// Whether a long value takes several lines, or is cut.
    wraps: bool,
}

fn shown(text: &str) -> String {
    match text.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => visible(&text[..end]) + "…",
        None => visible(text),
    }
}

impl Grid {
    pub fn new(columns: &[Column], colour: bool, wraps: bool) -> Grid {
        let width =
            |column: &Column| shown(&column.name).width().max(column.ty.kind.to_string().width().min(NARROWEST));
        Grid { widths: columns.iter().map(width).collect(), colour, wraps }
    }

    /// The widths of the columns from `first` on that fit. The widest are narrowed before any is left out.
    fn fit(&self, first: usize, available: usize) -> Vec<usize> {
        let total = |widths: &[usize], most: usize| 1 + widths.iter().map(|width| most.min(*width) + 3).sum::<usize>();
        let mut widths = &self.widths[first..self.widths.len().min(first + MOST_COLUMNS)];
        while widths.len() > 1 && total(widths, NARROWEST) > available {
            widths = &widths[..widths.len() - 1];
        }
        let most = (1..available).rfind(|most| total(widths, *most) <= available).unwrap_or(1);
        widths.iter().map(|width| most.min(*width)).collect()
    }

    /// The table's lines, and which columns they show.
    pub fn lay_out(
        &mut self,
        columns: &[Column],
        lines: &[Line],
        first: usize,
        available: usize,
    ) -> (Vec<String>, Range<usize>) {
        let candidates = first..columns.len().min(first + MOST_COLUMNS);
        let texts = |line: &Line| -> Vec<Option<String>> {
            match line {
                Line::Row(row, _) => {
                    row.cells[candidates.clone()].iter().map(|cell| cell.as_deref().map(shown)).collect()
                }
                Line::Gap => vec![Some("⋮".into()); candidates.len()],
            }
        };
        let texts: Vec<_> = lines.iter().map(texts).collect();
        for (width, text) in texts.iter().flat_map(|row| candidates.clone().zip(row)) {
            self.widths[width] = self.widths[width].max(text.as_deref().unwrap_or("NULL").width());
        }
        let widths = self.fit(first, available);
        let columns = &columns[first..first + widths.len()];

        let mut table = Table::new();
        table.load_style(STYLE).force_no_tty();
        if self.colour {
            table.enforce_styling();
        }
        let heading = |(column, width): (&Column, &usize)| {
            let [name, kind] = [&column.name, &column.ty.kind.to_string()].map(|text| clipped(&shown(text), *width));
            Cell::new(format!("{name}\n{kind}")).add_attribute(Attribute::Bold)
        };
        table.set_header(columns.iter().zip(&widths).map(heading));
        for (line, texts) in lines.iter().zip(texts) {
            let cells = texts.into_iter().zip(&widths).map(|(text, width)| match (text, line) {
                (Some(text), Line::Row(_, light)) => {
                    let cell = Cell::new_owned(if self.wraps { text } else { clipped(&text, *width) });
                    light.iter().fold(cell, |cell, light| cell.fg(*light))
                }
                (text, _) => {
                    Cell::new(clipped(text.as_deref().unwrap_or("NULL"), *width)).add_attribute(Attribute::Dim)
                }
            });
            table.add_row(Row::from(cells));
        }
        for ((laid_out, column), width) in table.column_iter_mut().zip(columns).zip(&widths) {
            laid_out.set_constraint(ColumnConstraint::Absolute(Width::Fixed(*width as u16 + 2)));
            laid_out.set_cell_alignment(if column.ty.kind.is_numeric() {
                CellAlignment::Right
            } else {
                CellAlignment::Left
            });
        }
        (table.lines().collect(), first..first + widths.len())
    }
}
