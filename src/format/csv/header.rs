//! Finds a file's delimiter, and its header if it has one.
//!
//! The header is a row that holds the names of all the columns and comes before any data. Rows above it, such as
//! a title, are skipped.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::careful::{Next, Record, Records};
use super::decode::CsvDecoder;
use super::{DELIMITER, DROP_EXTRA, Dialect, LENIENT, SKIP_FIRST};
use crate::data::{Column, ColumnBuilder};
use crate::error::{Error, Result, listed, quoted};
use crate::format::cell::push_cell;
use crate::format::{Fault, Layout, Opener, Shape};

/// How far down a header is looked for.
const MAX_ROWS_ABOVE_HEADER: usize = 100;

pub struct CsvOpener {
    pub shape: Shape,
    pub dialect: Dialect,
    pub wanted: Vec<usize>,
}

/// What the first rows look like with one delimiter. The better finding is the lesser.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Finding {
    /// The header or the first data, and its row. A header comes with its end and the cell of each column.
    Certain(usize, Option<Header>),
    /// A row has the right number of cells, though they do not fit the types.
    RightWidth,
    Nothing,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Header {
    end: usize,
    pub width: usize,
    pub cells: Vec<usize>,
}

/// A name without its case, spaces and underscores.
fn loosely(name: &str) -> String {
    name.chars().filter(|ch| !ch.is_whitespace() && *ch != '_').flat_map(char::to_lowercase).collect()
}

impl CsvOpener {
    /// The cell that names each column, if all are named.
    fn as_header(&self, record: &Record) -> Result<Option<Vec<usize>>, Fault> {
        let mut by_name: HashMap<String, Vec<(&str, usize)>> = HashMap::new();
        record
            .texts()
            .zip(0..)
            .for_each(|(text, cell)| by_name.entry(loosely(text)).or_default().push((text.trim(), cell)));
        let candidates: Option<Vec<_>> =
            self.shape.columns.iter().map(|column| by_name.get(&loosely(&column.name))).collect();
        let Some(candidates) = candidates else { return Ok(None) };
        let cells = self.shape.columns.iter().zip(candidates).map(|(column, candidates)| {
            let exact: Vec<_> = candidates.iter().filter(|(text, _)| *text == column.name).copied().collect();
            match if exact.is_empty() { &candidates[..] } else { &exact } {
                [(_, cell)] => Ok(*cell),
                _ => {
                    let error = Error::invalid(format!("the header names column `{}` more than once", column.name));
                    Err(Fault { offset: record.start(), error: error.hint("give the file's columns different names") })
                }
            }
        });
        cells.collect::<Result<_, _>>().map(Some)
    }

    fn fits(&self, column: &Column, text: &str) -> bool {
        let kind = &column.ty.kind;
        kind.is_nested() || push_cell(&mut ColumnBuilder::new(kind, 1), kind, text, self.shape.zone)
    }

    /// Fails if the first row names most of the columns and cannot be data, as when one name is misspelt.
    fn check_near_header(&self, record: &Record) -> Result<(), Fault> {
        let columns = &self.shape.columns;
        let names: HashSet<String> = record.texts().map(loosely).collect();
        let lacking: Vec<&Column> = columns.iter().filter(|column| !names.contains(&loosely(&column.name))).collect();
        let has_room = self.shape.options.flag(&DROP_EXTRA) || record.texts().skip(columns.len()).all(str::is_empty);
        let is_data = record.len() >= columns.len()
            && has_room
            && columns.iter().zip(record.texts()).all(|(column, text)| self.fits(column, text));
        if is_data || lacking.is_empty() || 2 * lacking.len() >= columns.len() {
            return Ok(());
        }
        let lacking = listed(lacking.iter().map(|column| format!("`{}`", column.name)));
        let error = Error::invalid(format!("the first row looks like a header, but it lacks {lacking}")).hint(format!(
            "it has {}; name the columns as it does, or set '{}' = 'true' to read them by position",
            listed(record.texts().map(quoted)),
            SKIP_FIRST.key
        ));
        Err(Fault { offset: record.start(), error })
    }

    /// A title may be padded to the table's width, so one string alone is not enough.
    fn is_data(&self, record: &Record) -> bool {
        let filled = || self.shape.columns.iter().zip(record.texts()).filter(|(_, text)| !text.trim().is_empty());
        let typed = || filled().filter(|(column, _)| !column.ty.kind.is_text());
        typed().any(|(column, text)| self.fits(column, text))
            || (typed().next().is_none() && filled().count() >= self.shape.columns.len().min(2))
    }

    /// Also gives the first row and its end, and whether there were as many `rows` to look at.
    fn examine(&self, head: &str, dialect: Dialect, rows: usize) -> Result<(Finding, (Record, usize), bool), Fault> {
        let (mut records, mut record) = (Records::new(head, dialect), Record::default());
        let (mut finding, mut first) = (Finding::Nothing, (Record::default(), 0));
        for row in 0..rows {
            if let Next::End | Next::Unclosed(_) = records.read(&mut record) {
                return Ok((finding, first, false));
            }
            if row == 0 {
                first = (record.clone(), records.position);
            }
            if let Some(cells) = self.as_header(&record)? {
                let width =
                    record.len() - record.texts().fold(0, |empty, text| if text.is_empty() { empty + 1 } else { 0 });
                let header = Header {
                    end: records.position,
                    width: if width == cells.len() { width } else { record.len() },
                    cells,
                };
                return Ok((Finding::Certain(row, Some(header)), first, true));
            }
            let width = self.shape.columns.len();
            let is_skipped = row == 0 && self.shape.options.flag(&SKIP_FIRST);
            if record.len() >= width && record.texts().skip(width).all(str::is_empty) && !is_skipped {
                if self.is_data(&record) {
                    return Ok((Finding::Certain(row, None), first, true));
                }
                finding = Finding::RightWidth;
            }
        }
        Ok((finding, first, true))
    }
}

impl Opener for CsvOpener {
    fn open(&self, head: &str, is_all: bool) -> Result<Option<Layout>, Fault> {
        let given = self.shape.options.character(&DELIMITER);
        let (mut best, mut first_rows) = (None::<(Finding, Dialect, usize, bool)>, Vec::new());
        let delimiters = given.as_ref().map_or(&b",;\t|"[..], std::slice::from_ref);
        let may_be = |delimiter: &&u8| **delimiter == delimiters[0] || head.as_bytes().contains(delimiter);
        for dialect in
            delimiters.iter().filter(may_be).map(|delimiter| Dialect { delimiter: *delimiter, ..self.dialect })
        {
            // Nothing further down could do better than what is certain.
            let rows = if let Some((Finding::Certain(row, _), ..)) = best { row + 1 } else { MAX_ROWS_ABOVE_HEADER };
            let (finding, (first_row, first_end), seen_enough) = self.examine(head, dialect, rows)?;
            first_rows.push(first_row);
            // One column fits any delimiter that its rows lack, so there only a header speaks against the comma.
            let counts = self.shape.columns.len() > 1 || matches!(finding, Finding::Certain(_, Some(_)));
            let is_better = |(known, ..): &(Finding, Dialect, usize, bool)| match (known, &finding) {
                (Finding::Certain(known, None), Finding::Certain(row, Some(_))) => row <= known,
                (Finding::Certain(known, _), Finding::Certain(row, _)) => counts && row < known,
                _ => counts && finding < *known,
            };
            if best.as_ref().is_none_or(is_better) {
                best = Some((finding, dialect, first_end, seen_enough));
            }
        }
        let Some((finding, dialect, first_end, _)) = best.filter(|(.., seen_enough)| *seen_enough || is_all) else {
            return Ok(None);
        };
        let header = if let Finding::Certain(_, header) = finding { header } else { None };
        if header.is_none() && !self.shape.options.flag(&SKIP_FIRST) && !self.shape.options.flag(&LENIENT) {
            first_rows.iter().try_for_each(|row| self.check_near_header(row))?;
        }
        let skip_first = if self.shape.options.flag(&SKIP_FIRST) { first_end } else { 0 };
        let in_order = header.as_ref().is_none_or(|header| header.cells.iter().copied().eq(0..header.width));
        Ok(Some(Layout {
            skip: header.as_ref().map_or(skip_first, |header| header.end),
            appendable: in_order && dialect.delimiter == self.dialect.delimiter,
            decoder: Arc::new(CsvDecoder::new(&self.shape, dialect, &self.wanted, header.as_ref())),
        }))
    }
}
