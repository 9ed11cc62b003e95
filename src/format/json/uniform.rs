//! Reads runs of lines that differ only in their values, as most programs write them.
//!
//! What stands between the values of one line is learnt, and is then only compared. The values of a run are
//! converted a column at a time. A line that differs or is faulty is left to the general parser.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u8x32};
use jiter::Jiter;
use smallvec::SmallVec;

use super::decode::Rows;
use super::value::Fields;
use crate::data::Zone;
use crate::format::cell::{push_cell, push_common};
use crate::format::raw::line_at;

/// The text of so many lines is still in the processor's cache when their values are converted.
const RUN_LINES: usize = 128;
/// Less text than this does not repay the learning.
const LEAST_BYTES: usize = 2048;

/// What stands between two values.
struct Filler {
    text: Box<[u8]>,
    /// Its first 16 bytes, and which of their bits it has.
    head: (u128, u128),
}

impl Filler {
    fn new(text: &[u8]) -> Filler {
        let word = |byte: fn(&u8) -> u8| u128::from_le_bytes(std::array::from_fn(|at| text.get(at).map_or(0, byte)));
        Filler { text: text.into(), head: (word(|byte| *byte), word(|_| 0xFF)) }
    }

    /// Where it ends, if it stands at this offset.
    #[inline(always)]
    fn skip(&self, text: &[u8], at: usize) -> Option<usize> {
        let rest = text.get(at..)?;
        let is_there = u128::from_le_bytes(*rest.first_chunk()?) & self.head.1 == self.head.0
            && (self.text.len() <= 16 || rest.starts_with(&self.text));
        is_there.then_some(at + self.text.len())
    }
}

/// Where a value lies.
#[derive(Clone, Copy, Default)]
struct Cell {
    start: u32,
    end: u32,
    /// How many bytes at each end are no part of its text. Absent if it takes the parser to tell its text.
    quotes: Option<u8>,
}

impl Cell {
    #[inline(always)]
    fn text(&self) -> Option<std::ops::Range<usize>> {
        self.quotes.map(|quotes| self.start as usize + usize::from(quotes)..self.end as usize - usize::from(quotes))
    }
}

/// The end of a string that has no escape.
#[inline(always)]
fn string_end<S: Simd>(simd: S, text: &[u8], mut at: usize) -> Option<usize> {
    loop {
        let bytes = u8x32::from_slice(simd, text.get(at..)?.first_chunk::<32>()?);
        let is_special = bytes.simd_eq(u8x32::splat(simd, b'"'))
            | bytes.simd_eq(u8x32::splat(simd, b'\\'))
            | bytes.simd_lt(u8x32::splat(simd, b' '));
        match is_special.to_bitmask() {
            0 => at += 32,
            found => {
                let end = at + found.trailing_zeros() as usize;
                return (text[end] == b'"').then_some(end + 1);
            }
        }
    }
}

/// The end of one to fifteen digits.
#[inline(always)]
fn digits_end<S: Simd>(simd: S, text: &[u8], at: usize) -> Option<usize> {
    let bytes = u8x16::from_slice(simd, text.get(at..)?.first_chunk::<16>()?);
    let count = (bytes - u8x16::splat(simd, b'0')).simd_gt(u8x16::splat(simd, 9)).to_bitmask().trailing_zeros();
    (1..16).contains(&count).then_some(at + count as usize)
}

/// The end of a number that has no exponent.
#[inline(always)]
fn number_end<S: Simd>(simd: S, text: &[u8], at: usize) -> Option<usize> {
    let mut end = digits_end(simd, text, at)?;
    if text[at] == b'0' && end > at + 1 {
        return None;
    }
    if text[end] == b'.' {
        end = digits_end(simd, text, end + 1)?;
    }
    (text[end] | 0x20 != b'e').then_some(end)
}

/// Any value that ends on its line.
#[inline(never)]
fn other_cell(text: &str, at: usize) -> Option<Cell> {
    let word = ["null", "true", "false"].into_iter().find(|word| text.as_bytes()[at..].starts_with(word.as_bytes()));
    let length = word.map(str::len).or_else(|| {
        let mut json = Jiter::new(line_at(text, at)?.0.as_bytes()).with_allow_inf_nan();
        json.next_skip().ok().map(|()| json.current_index())
    })?;
    Some(Cell { start: at as u32, end: (at + length) as u32, quotes: word.filter(|word| *word != "null").map(|_| 0) })
}

#[inline(always)]
fn cell_at<S: Simd>(simd: S, text: &str, at: usize) -> Option<Cell> {
    let (end, quotes) = match *text.as_bytes().get(at)? {
        b'"' => (string_end(simd, text.as_bytes(), at + 1), 1),
        b'-' => (number_end(simd, text.as_bytes(), at + 1), 0),
        _ => (number_end(simd, text.as_bytes(), at), 0),
    };
    match end {
        Some(end) => Some(Cell { start: at as u32, end: end as u32, quotes: Some(quotes) }),
        None => other_cell(text, at),
    }
}

struct Template {
    /// What comes before each value, and the value's builder. One that is not wanted has one past the last.
    values: Vec<(Filler, usize)>,
    /// With the end of the line, which it must have.
    ending: Filler,
    /// For each builder, whether the lines have its key.
    has_key: Vec<bool>,
}

impl Template {
    fn of_line(text: &str, start: usize, fields: &Fields) -> Option<Template> {
        let (line, after) = line_at(text, start).filter(|(line, _)| line.starts_with('{'))?;
        let (mut json, whole) = (Jiter::new(line.as_bytes()).with_allow_inf_nan(), text.as_bytes().get(start..after)?);
        let (mut values, mut has_key, mut end) = (Vec::new(), vec![false; fields.kinds().count()], 0);
        let mut key = json.next_object().ok()?.map(|key| fields.builder_of(key));
        while let Some(builder) = key {
            json.peek().ok()?;
            if builder.is_some_and(|builder| std::mem::replace(&mut has_key[builder], true)) {
                return None;
            }
            values.push((Filler::new(&whole[end..json.current_index()]), builder.unwrap_or(has_key.len())));
            json.next_skip().ok()?;
            end = json.current_index();
            key = json.next_key().ok()?.map(|key| fields.builder_of(key));
        }
        json.finish().ok().filter(|()| whole.len() > line.len()).map(|()| Template {
            values,
            ending: Filler::new(&whole[end..]),
            has_key,
        })
    }

    /// Notes the cells of the lines that start at these bounds, and gives how many lines fit.
    ///
    /// It takes one key at a time, since a value cannot be looked for until the one before it is found, but those of
    /// different lines can be at once.
    #[inline(always)]
    fn split<S: Simd>(&self, simd: S, text: &str, bounds: &[u32], cells: &mut [Run]) -> usize {
        let (mut lines, mut reached) = (bounds.len() - 1, [0; RUN_LINES]);
        reached[..lines].copy_from_slice(&bounds[..lines]);
        for (filler, builder) in &self.values {
            for (line, (at, slot)) in reached[..lines].iter_mut().zip(&mut cells[*builder]).enumerate() {
                let cell = match filler.skip(text.as_bytes(), *at as usize) {
                    Some(value) => cell_at(simd, text, value),
                    None => None,
                };
                let Some(cell) = cell else {
                    lines = line;
                    break;
                };
                (*slot, *at) = (cell, cell.end);
            }
        }
        let ends_well =
            |(at, end): &(&u32, &u32)| self.ending.skip(text.as_bytes(), **at as usize) == Some(**end as usize);
        reached[..lines].iter().zip(&bounds[1..]).take_while(ends_well).count()
    }
}

/// One key's values.
type Run = [Cell; RUN_LINES];

pub struct UniformLines {
    zone: Zone,
    level: Level,
    template: Option<Template>,
    cells: Vec<Run>,
    /// How many lines to try at once. It is small after a short run, since the work on those that follow is lost.
    stride: usize,
    /// How many lines in a row have not fitted.
    misses: usize,
    /// The lines before this have a fault among them.
    resumes_at: usize,
}

impl UniformLines {
    pub fn new(zone: Zone) -> Self {
        UniformLines {
            zone,
            level: Level::new(),
            template: None,
            cells: Vec::new(),
            stride: RUN_LINES,
            misses: 0,
            resumes_at: 0,
        }
    }

    /// Adds the rows of as many lines from `start` on as it can, and gives the start of the next.
    pub fn read(&mut self, text: &str, mut start: usize, rows: &mut Rows) -> usize {
        if !(self.resumes_at..text.len()).contains(&start) || text.len() < LEAST_BYTES {
            return start;
        }
        if self.template.is_none() && self.misses == 0 || self.misses >= 8 && self.misses.is_power_of_two() {
            self.template = Template::of_line(text, start, rows.fields);
            self.cells.resize(rows.builders.len() + 1, [Cell::default(); RUN_LINES]);
        }
        while let Some(template) = &self.template {
            let line_end = template.ending.text.last().copied().unwrap_or(b'\n');
            let ends = memchr::memchr_iter(line_end, &text.as_bytes()[start..]).map(|end| start + end + 1);
            let bounds: SmallVec<u32, { RUN_LINES + 1 }> =
                [start].into_iter().chain(ends.take(self.stride)).map(|at| at as u32).collect();
            let lines = dispatch!(self.level, simd => template.split(simd, text, &bounds, &mut self.cells));
            let (before, end) = (rows.starts.len(), bounds[lines] as usize);
            rows.starts.extend(&bounds[..lines]);
            if lines > 0 && !self.convert(template, text, lines, rows) {
                rows.truncate(before);
                self.resumes_at = end;
                break;
            }
            (start, self.misses) = (end, if lines > 0 { 0 } else { self.misses });
            if lines < std::mem::replace(&mut self.stride, (2 * lines + 2).min(RUN_LINES)) {
                break;
            }
        }
        self.misses += 1;
        start
    }

    /// Gives false if a value does not fit its column.
    fn convert(&self, template: &Template, text: &str, lines: usize, rows: &mut Rows) -> bool {
        rows.builders.iter_mut().zip(rows.fields.kinds()).enumerate().all(|(builder, (out, kind))| {
            if !template.has_key[builder] {
                (0..lines).for_each(|_| out.push_null());
                return true;
            }
            let mut cells = &self.cells[builder][..lines];
            loop {
                cells = &cells[push_common(out, kind, text, cells.iter().map_while(Cell::text))..];
                let Some(cell) = cells.split_off_first() else { return true };
                let fits = match cell.text() {
                    Some(part) => push_cell(out, kind, &text[part], self.zone),
                    None => rows.fields.push(builder, &text[cell.start as usize..cell.end as usize], self.zone, out),
                };
                if !fits {
                    return false;
                }
            }
        })
    }
}
