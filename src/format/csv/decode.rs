//! Converts the cells of the columns that a query reads.

use arrow_array::ArrayRef;
use arrow_buffer::Buffer;

use super::careful::{self, Raggedness, Rewritten};
use super::grid::{Cell, Grid, MISSING};
use super::header::Header;
use super::{
    DECIMAL_MARK, DROP_EXTRA, Dialect, ELEMENTS, EMPTY_IS_NULL, LENIENT, NULL, SKIP_SHORT, TRAILING_COMMA, TRIM, scan,
};
use crate::data::{ChangeBatch, Column, ColumnBuilder, TypeKind, Zone};
use crate::error::{Error, Result};
use crate::format::cell::{bad_cell, push_cell, push_common};
use crate::format::{Decoded, Decoder, Fault, Shape, Tolerated};

pub struct CsvDecoder {
    dialect: Dialect,
    width: usize,
    /// Each column to decode, with its place in a row.
    columns: Vec<(Column, usize)>,
    rules: Raggedness,
    null: Option<String>,
    elements: String,
    trim: bool,
    empty_is_null: bool,
    decimal_mark: Option<char>,
    zone: Zone,
}

impl CsvDecoder {
    pub(super) fn new(shape: &Shape, dialect: Dialect, wanted: &[usize], header: Option<&Header>) -> Self {
        let options = &shape.options;
        let place = |column: usize| header.map_or(column, |header| header.cells[column]);
        CsvDecoder {
            dialect,
            width: header.map_or(shape.columns.len(), |header| header.width),
            columns: wanted.iter().map(|column| (shape.columns[*column].clone(), place(*column))).collect(),
            rules: Raggedness {
                lenient: options.flag(&LENIENT),
                skip_short: options.flag(&SKIP_SHORT),
                drop_extra: options.flag(&DROP_EXTRA),
                drop_empty_extra: options.flag(&TRAILING_COMMA),
                has_header: header.is_some(),
            },
            null: options.text(&NULL).map(String::from),
            elements: options.text(&ELEMENTS).unwrap_or_default().into(),
            trim: options.flag(&TRIM),
            empty_is_null: options.flag(&EMPTY_IS_NULL),
            decimal_mark: options.character(&DECIMAL_MARK).map(char::from),
            zone: shape.zone,
        }
    }

    fn column(
        &self,
        buffer: &Buffer,
        grid: &Grid,
        (column, place): &(Column, usize),
        tolerated: &mut Tolerated,
    ) -> Result<ArrayRef, Fault> {
        let (kind, mut scratch) = (&column.ty.kind, String::new());
        let rows = grid.rows();
        let mut out = ColumnBuilder::over(buffer, kind, rows);
        let has_options = self.null.is_some() || self.trim || self.empty_is_null || self.decimal_mark.is_some();
        // A cell that its row lacks looks empty, and only a lenient table has those.
        let is_plain = !has_options && !(self.rules.lenient && grid.origins.is_some());
        while out.len() < rows {
            if is_plain {
                let cells = grid.simple_cells(out.len(), *place);
                push_common(&mut out, kind, &grid.text, cells);
            }
            let row = out.len();
            if row == rows {
                break;
            }
            let cell = grid.cell(row, *place, &mut scratch);
            let offset = grid.origin(row, *place);
            if offset == MISSING {
                out.push_null();
            } else if !self.push(&mut out, kind, &cell) {
                let error = || self.bad_cell(column, cell.text);
                if !self.rules.lenient {
                    return Err(Fault { offset: offset as usize, error: error() });
                }
                tolerated.nulled_values += 1;
                tolerated.note(offset as usize, error);
                out.truncate(row);
                out.push_null();
            }
        }
        Ok(out.finish())
    }

    fn push(&self, out: &mut ColumnBuilder, kind: &TypeKind, cell: &Cell) -> bool {
        let text = if self.trim && !cell.quoted { cell.text.trim_ascii() } else { cell.text };
        let is_null = (!cell.quoted && self.null.as_deref() == Some(text)) || (self.empty_is_null && text.is_empty());
        if is_null || (kind.is_nested() && text.is_empty() && !cell.quoted) {
            out.push_null();
            return true;
        }
        let parts = || text.split(&self.elements).map(|text| Cell { text, quoted: false });
        let pushed = match kind {
            TypeKind::Array(element) => {
                text.is_empty() || parts().all(|part| self.push(&mut out.children()[0], &element.kind, &part))
            }
            TypeKind::Row(fields) => {
                let mut fields = fields.iter().zip(out.children());
                parts().count() == fields.len()
                    && parts().zip(&mut fields).all(|(part, (field, out))| self.push(out, &field.ty.kind, &part))
            }
            _ => {
                return match self.decimal_mark.filter(|_| kind.is_numeric()) {
                    Some(mark) => {
                        plain_number(text.trim_ascii(), mark).is_some_and(|text| push_cell(out, kind, &text, self.zone))
                    }
                    None => push_cell(out, kind, text, self.zone),
                };
            }
        };
        pushed.then(|| out.close_nested()).is_some()
    }

    fn bad_cell(&self, column: &Column, text: &str) -> Error {
        let error = bad_cell(&column.name, &column.ty.kind, text);
        if column.ty.kind.is_numeric() && text.contains(',') && !text.contains(char::is_alphabetic) {
            error.hint(
                "set 'csv.decimal-separator' to ',' if the comma starts a fraction, or to '.' if it groups thousands",
            )
        } else if self.rules.has_header {
            error.hint("correct the value or the type, or set 'csv.ignore-parse-errors' = 'true' to read it as NULL")
        } else {
            error.hint(
                "if this row is a header, name the columns as it does or set 'csv.ignore-first-line' = 'true'; \
                 'csv.ignore-parse-errors' = 'true' reads bad values as NULL",
            )
        }
    }
}

/// A number with a point for its decimal mark and no groups. `None` if its groups are not thousands.
fn plain_number(text: &str, mark: char) -> Option<String> {
    let (whole, fraction) = text.split_once(mark).map_or((text, None), |(whole, fraction)| (whole, Some(fraction)));
    let groups = || whole.split(if mark == ',' { '.' } else { ',' });
    let plain = groups().chain(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    groups().skip(1).all(|group| group.len() == 3).then(|| plain.collect())
}

impl Decoder for CsvDecoder {
    fn decode(&self, buffer: &Buffer, text: &str) -> Result<Decoded, Fault> {
        let mut tolerated = Tolerated::default();
        let (grid, unfinished, fault) = match scan::scan(text, self.dialect, self.width) {
            Some(grid) => (grid, None, None),
            None => {
                let Rewritten { grid, unfinished, fault } =
                    careful::rewrite(text, self.dialect, self.width, self.rules, &mut tolerated);
                (grid, unfinished, fault)
            }
        };
        let columns: Vec<_> =
            self.columns.iter().map(|column| self.column(buffer, &grid, column, &mut tolerated)).collect();
        let faults = columns.iter().filter_map(|column| column.as_ref().err()).chain(&fault);
        if let Some(first) = faults.min_by_key(|fault| fault.offset) {
            return Err(first.clone());
        }
        let batch = ChangeBatch::inserts(columns.into_iter().flatten().collect(), grid.rows());
        Ok(Decoded { batch, starts: grid.row_origins(), line_feeds: grid.line_feeds, unfinished, tolerated })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cells(grid: &Grid) -> Vec<(String, bool)> {
        let places = (0..grid.rows()).flat_map(|row| (0..grid.width).map(move |column| (row, column)));
        let read = |(row, column)| {
            let mut scratch = String::new();
            let cell = grid.cell(row, column, &mut scratch);
            (cell.text.to_owned(), cell.quoted)
        };
        places.map(read).collect()
    }

    /// The scanner may give up on any text, but what it accepts it must read as the `csv` crate does.
    #[test]
    fn both_splitters_agree_with_the_csv_crate() {
        let dialect = Dialect { delimiter: b',', quote: Some(b'"'), escape: None, comments: false };
        let rules = Raggedness {
            lenient: false,
            skip_short: false,
            drop_extra: false,
            drop_empty_extra: false,
            has_header: false,
        };
        let values = ["", "é", "plain text that is long enough to cross blocks", "\"\"", "\"a,b\"", "\"x\"\"\ny\r\""];
        let (mut random, mut scanned) = (fastrand::Rng::with_seed(7), 0);
        for _ in 0..5000 {
            let mut text = String::new();
            for _ in 0..random.usize(1..6) {
                let [a, b] = [(); 2].map(|()| values[random.usize(..values.len())]);
                text += &format!("{a},{b}{}", ["\n", "\r\n"][random.usize(..2)]);
            }
            if random.bool() {
                text.insert(
                    text.floor_char_boundary(random.usize(..text.len())),
                    ['"', '\r', '\n', ','][random.usize(..4)],
                );
            }
            let Some(fast) = scan::scan(&text, dialect, 2) else { continue };
            let careful = careful::rewrite(&text, dialect, 2, rules, &mut Tolerated::default());
            assert!(careful.fault.is_none() && careful.unfinished.is_none(), "{text:?}");
            assert_eq!(cells(&fast), cells(&careful.grid), "{text:?}");
            for (column, row) in [0, 1].into_iter().flat_map(|column| (0..fast.rows()).map(move |row| (column, row))) {
                let simple = fast.simple_cells(row, column).next().map(|cell| text[cell].to_owned());
                assert_eq!(simple, Some(cells(&fast).remove(2 * row + column).0).filter(|text| !text.contains('"')));
            }
            assert_eq!(fast.line_feeds, Some(text.matches('\n').count() as u64), "{text:?}");
            let records = ::csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes()).into_records();
            let expected: Vec<String> =
                records.flat_map(|record| record.unwrap().iter().map(String::from).collect::<Vec<_>>()).collect();
            assert_eq!(cells(&fast).into_iter().map(|(text, _)| text).collect::<Vec<_>>(), expected, "{text:?}");
            scanned += 1;
        }
        assert!(scanned > 2500, "only {scanned} texts were regular");
    }
}
