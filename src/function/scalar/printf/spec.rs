//! Reads a format string into its plain text and its `%` specifications.

use std::sync::LazyLock;

use regex::Regex;

use crate::error::{Error, Result};
use crate::expr::kernel::check_length;

static SPEC: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:([0-9]+)\$)?([-#+ 0,(<]*)([0-9]+)?(?:\.([0-9]+))?([a-zA-Z%])").expect("the pattern is valid")
});

pub enum Piece {
    Text(String),
    Percent(Spec),
    /// Which value, counted from 0, and how to write it.
    Value(usize, Spec),
}

pub struct Spec {
    /// The flags that are set, a bit for each character.
    flags: u64,
    width: usize,
    pub precision: Option<usize>,
    /// In lower case.
    pub conversion: char,
    pub upper_case: bool,
}

/// `None` for a format that Java would refuse.
pub fn parse(format: &str) -> Result<Option<Vec<Piece>>> {
    let (mut pieces, mut rest, mut next, mut last) = (Vec::new(), format, 0.., None);
    while let Some((text, after)) = rest.split_once('%') {
        pieces.push(Piece::Text(text.into()));
        let Some(parts) = SPEC.captures(after) else { return Ok(None) };
        rest = &after[parts[0].len()..];
        let number = |part| parts.get(part).map(|digits| digits.as_str().parse().unwrap_or(usize::MAX));
        let letter = char::from(parts[5].as_bytes()[0]);
        let spec = Spec {
            flags: parts[2].bytes().fold(0, |flags, flag| flags | 1 << flag),
            width: number(3).unwrap_or(0),
            precision: number(4),
            conversion: letter.to_ascii_lowercase(),
            upper_case: letter.is_ascii_uppercase(),
        };
        check_length(spec.width.max(spec.precision.unwrap_or(0)))?;
        match spec.conversion {
            't' | 'a' | 'h' => {
                return Err(
                    Error::unsupported(format!("%{letter} in PRINTF")).hint("use %s, with DATE_FORMAT for a time")
                );
            }
            _ if !spec.is_valid(&parts[2]) => return Ok(None),
            'n' => pieces.push(Piece::Text("\n".into())),
            '%' => pieces.push(Piece::Percent(spec)),
            _ => {
                if !spec.has('<') {
                    last = number(1).map_or_else(|| next.next(), |position: usize| position.checked_sub(1));
                }
                let Some(index) = last else { return Ok(None) };
                pieces.push(Piece::Value(index, spec));
            }
        }
    }
    pieces.push(Piece::Text(rest.into()));
    Ok(Some(pieces))
}

impl Spec {
    pub fn has(&self, flag: char) -> bool {
        self.flags & 1 << flag as u8 != 0
    }

    fn is_valid(&self, flags: &str) -> bool {
        let (allowed, takes_precision) = match (self.conversion, self.upper_case) {
            ('s' | 'b', _) => ("<-", true),
            ('c', _) | ('%', _) => ("<-", false),
            ('n', false) => ("", false),
            ('d', false) => ("<-+ 0,(", false),
            ('x', _) | ('o', false) => ("<-#0", false),
            ('e', _) => ("<-#+ 0(", true),
            ('f', false) => ("<-#+ 0,(", true),
            ('g', _) => ("<-+ 0,(", true),
            _ => return false,
        };
        let conflicts = (self.has('-') && self.has('0'))
            || (self.has('+') && self.has(' '))
            || (self.width == 0 && (self.has('-') || self.has('0')));
        !conflicts
            && flags.chars().all(|flag| allowed.contains(flag))
            && flags.len() == self.flags.count_ones() as usize
            && (takes_precision || self.precision.is_none())
    }

    /// Writes a value and what stands around it, filled to the width. Zeros go after the sign.
    pub fn justify(&self, parts @ [before, body, after]: [&str; 3], with_zeros: bool, out: &mut String) {
        let length = || parts.iter().map(|part| part.chars().count()).sum();
        let missing = if self.width == 0 { 0 } else { self.width.saturating_sub(length()) };
        let fill = |out: &mut String, ch, wanted| out.extend(std::iter::repeat_n(ch, if wanted { missing } else { 0 }));
        fill(out, ' ', !with_zeros && !self.has('-'));
        out.push_str(before);
        fill(out, '0', with_zeros);
        out.extend([body, after]);
        fill(out, ' ', self.has('-'));
    }
}
