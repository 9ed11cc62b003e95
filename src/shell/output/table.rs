//! A table that is printed as it comes. `comfy-table` would need every row first.
//!
//! The first rows decide the widths. A later cell that is wider is never cut: it pushes its row's border out.

use std::sync::{Arc, OnceLock};

use unicode_width::UnicodeWidthStr;
use weir::{CellWriter, ChangeBatch, Column, Encoder, Result, Sink, Zone};

use super::{print, with_kinds};

const ROWS_TO_MEASURE: usize = 1000;
/// One huge value should not pad every other row to its size.
const MOST_PADDING: usize = 200;

struct Layout {
    columns: Vec<Column>,
    zone: Zone,
    widths: OnceLock<Vec<usize>>,
}

/// Makes the cell at the end of `out` safe to show, and gives its width.
fn finish_cell(out: &mut Vec<u8>, start: usize) -> usize {
    if out[start..].iter().fold(true, |plain, byte| plain & (b' '..=b'~').contains(byte)) {
        return out.len() - start;
    }
    weir::escape_controls(out, start);
    String::from_utf8_lossy(&out[start..]).width()
}

fn write_cell(cells: &CellWriter, row: usize, column: usize, out: &mut Vec<u8>) {
    if !cells.write(row, column, out) {
        out.extend(b"NULL");
    }
}

impl Layout {
    fn widen(&self, widths: &mut [usize], batch: &ChangeBatch) {
        let (cells, mut text) = (CellWriter::new(batch, &self.columns, self.zone), Vec::new());
        for row in 0..batch.len() {
            for (column, width) in widths.iter_mut().enumerate() {
                text.clear();
                write_cell(&cells, row, column, &mut text);
                *width = finish_cell(&mut text, 0).min(MOST_PADDING).max(*width);
            }
        }
    }

    #[inline]
    fn line(&self, widths: &[usize], out: &mut Vec<u8>, write: impl Fn(usize, &mut Vec<u8>)) {
        out.extend_from_slice("│".as_bytes());
        for (index, (column, width)) in self.columns.iter().zip(widths).enumerate() {
            out.push(b' ');
            let start = out.len();
            write(index, out);
            let (padding, end) = (width.saturating_sub(finish_cell(out, start)), out.len());
            out.resize(end + padding, b' ');
            if padding > 0 && column.ty.kind.is_numeric() {
                out.copy_within(start..end, start + padding);
                out[start..start + padding].fill(b' ');
            }
            out.extend_from_slice(" │".as_bytes());
        }
        out.push(b'\n');
    }

    fn rows(&self, widths: &[usize], batch: &ChangeBatch, out: &mut Vec<u8>) {
        let cells = CellWriter::new(batch, &self.columns, self.zone);
        (0..batch.len()).for_each(|row| self.line(widths, out, |column, out| write_cell(&cells, row, column, out)));
    }
}

/// Workers lay rows out once the widths are fixed. Until then they leave that to the printer.
impl Encoder for Layout {
    fn encode(&self, batch: &ChangeBatch, out: &mut Vec<u8>) -> Result<()> {
        self.widths.get().into_iter().for_each(|widths| self.rows(widths, batch, out));
        Ok(())
    }
}

fn border([left, middle, right]: [&str; 3], widths: &[usize]) -> Vec<u8> {
    format!("{left}{}{right}\n", widths.iter().map(|width| "─".repeat(width + 2)).collect::<Vec<_>>().join(middle))
        .into()
}

pub struct TablePrinter {
    layout: Arc<Layout>,
    widths: Vec<usize>,
    changelog: bool,
    /// Live rows cannot wait to be measured, so there the widths grow as rows come.
    is_live: bool,
    has_begun: bool,
    waiting: Vec<ChangeBatch>,
}

impl TablePrinter {
    pub fn new(columns: Vec<Column>, zone: Zone, changelog: bool, is_live: bool) -> Self {
        let widths = columns.iter().map(|column| finish_cell(&mut column.name.clone().into(), 0)).collect();
        let layout = Arc::new(Layout { columns, zone, widths: OnceLock::new() });
        TablePrinter { layout, widths, changelog, is_live, has_begun: false, waiting: Vec::new() }
    }

    fn print_waiting(&mut self) -> Result<()> {
        let (layout, mut out) = (&self.layout, Vec::new());
        if layout.widths.get().is_none() {
            self.waiting.iter().for_each(|batch| layout.widen(&mut self.widths, batch));
        }
        if !self.is_live {
            layout.widths.get_or_init(|| self.widths.clone());
        }
        if !std::mem::replace(&mut self.has_begun, true) {
            out.extend(border(["┌", "┬", "┐"], &self.widths));
            layout.line(&self.widths, &mut out, |column, out| out.extend(layout.columns[column].name.as_bytes()));
            out.extend(border(["├", "┼", "┤"], &self.widths));
        }
        self.waiting.drain(..).for_each(|batch| layout.rows(&self.widths, &batch, &mut out));
        print(&out)
    }
}

impl Sink for TablePrinter {
    fn encoder(&self) -> Option<Arc<dyn Encoder>> {
        Some(with_kinds(self.layout.clone(), self.changelog))
    }

    fn write(&mut self, batch: &ChangeBatch, encoded: &[u8]) -> Result<()> {
        if !encoded.is_empty() {
            return print(encoded);
        }
        self.waiting.push(if self.changelog { batch.with_kind_column() } else { batch.clone() }.detach());
        let is_enough = self.waiting.iter().map(ChangeBatch::len).sum::<usize>() >= ROWS_TO_MEASURE;
        if self.has_begun || self.is_live || is_enough { self.print_waiting() } else { Ok(()) }
    }

    fn finish(&mut self, complete: bool) -> Result<()> {
        if !complete && !self.has_begun && self.waiting.is_empty() {
            return Ok(());
        }
        self.print_waiting()?;
        print(&border(["└", "┴", "┘"], &self.widths))
    }
}
