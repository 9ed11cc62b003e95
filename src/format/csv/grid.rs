//! Regular CSV text with the position of every cell.

use std::borrow::Cow;
use std::ops::Range;

/// In `origins`, a cell that its row did not have.
pub const MISSING: u32 = u32::MAX;

/// Every row has the same number of cells. A cell is plain, or is in quotes with the quotes inside it doubled.
pub struct Grid<'a> {
    pub text: Cow<'a, str>,
    /// Where each cell starts, row by row, and where one more would.
    pub starts: Vec<u32>,
    pub width: usize,
    pub quote: Option<u8>,
    /// Where each cell was in the input, if `text` is not the input itself.
    pub origins: Option<Vec<u32>>,
    /// How many the input has, if they were counted.
    pub line_feeds: Option<u64>,
}

pub struct Cell<'a> {
    pub text: &'a str,
    pub quoted: bool,
}

impl Grid<'_> {
    /// Where each row was in the input.
    pub fn row_origins(&self) -> Vec<u32> {
        self.origins
            .as_ref()
            .unwrap_or(&self.starts)
            .chunks_exact(self.width)
            .take(self.rows())
            .map(|row| row[0])
            .collect()
    }

    pub fn rows(&self) -> usize {
        (self.starts.len() - 1) / self.width
    }

    /// Where a cell was in the input.
    pub fn origin(&self, row: usize, column: usize) -> u32 {
        self.origins.as_ref().unwrap_or(&self.starts)[row * self.width + column]
    }

    /// Where the text of a column's cells lies, from a row on, up to the first that has quotes inside it.
    #[inline(always)]
    pub fn simple_cells(&self, row: usize, column: usize) -> impl Iterator<Item = Range<usize>> {
        let (text, is_last, quote) = (self.text.as_bytes(), column + 1 == self.width, self.quote.unwrap_or(0xFF));
        let (starts, width, mut index) = (&self.starts[..], self.width, row * self.width + column);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let (next, start) = (*starts.get(index + 1)? as usize, starts[index] as usize);
                index += width;
                let end = next - 1 - usize::from(is_last && next - 1 > start && text.get(next - 2) == Some(&b'\r'));
                if text.get(start) != Some(&quote) {
                    return Some(start..end);
                }
                memchr::memchr(quote, text.get(start + 1..end - 1)?).is_none().then_some(start + 1..end - 1)
            },
        )
    }

    /// `scratch` holds the text of a cell that has quotes inside it.
    #[inline(always)]
    pub fn cell<'a>(&'a self, row: usize, column: usize, scratch: &'a mut String) -> Cell<'a> {
        let index = row * self.width + column;
        let mut text = &self.text[self.starts[index] as usize..self.starts[index + 1] as usize - 1];
        if column + 1 == self.width {
            text = text.strip_suffix('\r').unwrap_or(text);
        }
        match self.quote {
            Some(quote) if text.as_bytes().first() == Some(&quote) => {
                Cell { text: unquote(text, quote, scratch), quoted: true }
            }
            _ => Cell { text, quoted: false },
        }
    }
}

fn unquote<'a>(quoted: &'a str, quote: u8, scratch: &'a mut String) -> &'a str {
    let inner = &quoted[1..quoted.len() - 1];
    let (mut doubled, mut copied) = (memchr::memchr_iter(quote, inner.as_bytes()).step_by(2).peekable(), 0);
    if doubled.peek().is_none() {
        return inner;
    }
    scratch.clear();
    for first in doubled {
        scratch.push_str(&inner[copied..=first]);
        copied = first + 2;
    }
    scratch.push_str(&inner[copied..]);
    scratch
}
