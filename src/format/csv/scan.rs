//! Finds the cells of regular CSV, 64 bytes at a time: each kind of byte becomes a bit mask, and the masks say
//! which delimiters are outside quotes.
//!
//! It gives up on anything irregular, such as a stray quote, a blank line or a short row, and never guesses.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use super::Dialect;
use super::grid::Grid;

const BLOCK: usize = 64;

/// What one block tells the next, each in the lowest bit but for `quoted`.
struct Carry {
    /// All ones if the block ended inside quotes.
    quoted: u64,
    may_open: u64,
    closed: u64,
    carriage_return: u64,
}

/// Sets each bit that has an odd number of set bits at or below it.
#[inline(always)]
fn running_parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(bits, |bits, shift| bits ^ (bits << shift))
}

/// The grid of all of `text`, if it is regular and every row has `width` cells.
pub fn scan(text: &str, dialect: Dialect, width: usize) -> Option<Grid<'_>> {
    if dialect.escape.is_some() || dialect.comments {
        return None;
    }
    dispatch!(Level::new(), simd => scan_with(simd, text, dialect, width))
}

#[inline(always)]
fn scan_with<S: Simd>(simd: S, text: &str, dialect: Dialect, width: usize) -> Option<Grid<'_>> {
    // No byte of UTF-8 is 0xFF, so that stands for no quote, and 0xFE pads the last block.
    let (delimiter, quote) = (u8x64::splat(simd, dialect.delimiter), u8x64::splat(simd, dialect.quote.unwrap_or(0xFF)));
    let (line_feed, carriage_return) = (u8x64::splat(simd, b'\n'), u8x64::splat(simd, b'\r'));
    let (blocks, rest) = text.as_bytes().as_chunks::<BLOCK>();
    let mut last = [0xFE; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    let lacks_line_end = !text.is_empty() && !text.ends_with('\n');
    if lacks_line_end {
        last[rest.len()] = b'\n';
    }

    let (mut starts, mut lines, mut quoted_lines) = (Vec::with_capacity(text.len() / 16 + BLOCK), 0, 0);
    starts.push(0);
    let (mut carry, mut irregular) = (Carry { quoted: 0, may_open: 1, closed: 0, carriage_return: 0 }, 0);
    for number in 0..=blocks.len() {
        let block = u8x64::from_slice(simd, blocks.get(number).unwrap_or(&last));
        let (quotes, returns) = (block.simd_eq(quote), block.simd_eq(carriage_return));
        let mut line_ends = block.simd_eq(line_feed).to_bitmask();
        let mut ends = block.simd_eq(delimiter).to_bitmask() | line_ends;
        if (quotes | returns).any_true() || carry.quoted | carry.closed | carry.carriage_return != 0 {
            let quotes = quotes.to_bitmask();
            let quoted = running_parity(quotes) ^ carry.quoted;
            quoted_lines += (line_ends & quoted).count_ones() as usize;
            (ends, line_ends) = (ends & !quoted, line_ends & !quoted);

            // A quote opens only at the start of a cell and closes only at its end, unless it is doubled.
            let (boundaries, closing, returns) = (ends | quotes, quotes & !quoted, returns.to_bitmask() & !quoted);
            irregular |= quotes & quoted & !(boundaries << 1 | carry.may_open);
            irregular |= (closing << 1 | carry.closed) & !(boundaries | returns);
            irregular |= (returns << 1 | carry.carriage_return) & !line_ends;
            carry = Carry {
                quoted: (quoted as i64 >> 63) as u64,
                may_open: boundaries >> 63,
                closed: closing >> 63,
                carriage_return: returns >> 63,
            };
        } else {
            carry.may_open = ends >> 63;
        }

        // Eight at a time, whether or not there are that many: a loop over the bits would be mispredicted.
        let (base, found) = ((number * BLOCK + 1) as u32, starts.len() + ends.count_ones() as usize);
        loop {
            let mut slots = [base; 8];
            for slot in &mut slots {
                *slot += ends.trailing_zeros();
                ends &= ends.wrapping_sub(1);
            }
            starts.extend_from_slice(&slots);
            if ends == 0 {
                break;
            }
        }
        starts.truncate(found);
        lines += line_ends.count_ones() as usize;
    }

    let line_feeds = Some((lines + quoted_lines).saturating_sub(lacks_line_end.into()) as u64);
    let ends_line = |next: &u32| text.as_bytes().get(*next as usize - 1).is_none_or(|byte| *byte == b'\n');
    let regular = irregular | carry.quoted == 0
        && starts.len() - 1 == lines * width
        && starts.iter().step_by(width).skip(1).all(ends_line);
    regular.then(|| Grid { text: text.into(), starts, width, quote: dialect.quote, origins: None, line_feeds })
}
