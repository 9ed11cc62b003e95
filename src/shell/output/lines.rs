//! TSV and Markdown: a line for each row, with cells escaped and never quoted.

use weir::{CellWriter, ChangeBatch, Column, Encoder, Result, Zone};

pub struct LineStyle {
    /// What comes before the first cell, between cells, and after the last.
    punctuation: [&'static str; 3],
    null: &'static str,
    /// Escapes the cell that runs from an offset to the end.
    escape: fn(&mut Vec<u8>, usize),
    /// The cells of a line under the header, for text and for numbers.
    rule: Option<[&'static str; 2]>,
}

pub const TSV: LineStyle = LineStyle { punctuation: ["", "\t", "\n"], null: r"\N", escape: escape_tsv, rule: None };
pub const MARKDOWN: LineStyle =
    LineStyle { punctuation: ["| ", " | ", " |\n"], null: "NULL", escape: escape_markdown, rule: Some(["---", "--:"]) };

fn escape_tsv(out: &mut Vec<u8>, start: usize) {
    // Without a branch, so that the test is vectorised.
    if !out[start..].iter().fold(false, |any, byte| any | (*byte < b' ') | (*byte == b'\\')) {
        return;
    }
    for byte in out.split_off(start) {
        match byte {
            b'\\' => out.extend(br"\\"),
            b'\t' => out.extend(br"\t"),
            b'\r' => out.extend(br"\r"),
            b'\n' => out.extend(br"\n"),
            _ => out.push(byte),
        }
    }
}

fn escape_markdown(out: &mut Vec<u8>, start: usize) {
    weir::escape_controls(out, start);
    let is_markup = |byte: &u8| matches!(byte, b'\\' | b'|' | b'*' | b'_' | b'`' | b'[' | b'<' | b'&' | b'~');
    if !out[start..].iter().any(is_markup) {
        return;
    }
    let cell = out.split_off(start);
    for (at, byte) in cell.iter().enumerate() {
        // An underscore inside a word means nothing.
        let in_word = *byte == b'_'
            && at > 0
            && cell[at - 1].is_ascii_alphanumeric()
            && cell.get(at + 1).is_some_and(u8::is_ascii_alphanumeric);
        out.extend((is_markup(byte) && !in_word).then_some(b'\\').into_iter().chain([*byte]));
    }
}

pub struct Lines {
    pub columns: Vec<Column>,
    pub zone: Zone,
    pub style: &'static LineStyle,
}

impl Lines {
    /// `write` appends a column's cell, or returns false for NULL.
    #[inline]
    fn line(&self, out: &mut Vec<u8>, write: impl Fn(usize, &mut Vec<u8>) -> bool) {
        let [before, between, after] = self.style.punctuation;
        for column in 0..self.columns.len() {
            (if column == 0 { before } else { between }).bytes().for_each(|byte| out.push(byte));
            let start = out.len();
            if write(column, out) { (self.style.escape)(out, start) } else { out.extend(self.style.null.as_bytes()) }
        }
        after.bytes().for_each(|byte| out.push(byte));
    }
}

impl Encoder for Lines {
    fn header(&self) -> Vec<u8> {
        let mut out = Vec::new();
        let mut line = |text: &dyn Fn(&Column) -> &str| {
            self.line(&mut out, |column, out| {
                out.extend(text(&self.columns[column]).as_bytes());
                true
            });
        };
        line(&|column| &column.name);
        self.style.rule.iter().for_each(|rule| line(&|column| rule[usize::from(column.ty.kind.is_numeric())]));
        out
    }

    fn encode(&self, batch: &ChangeBatch, out: &mut Vec<u8>) -> Result<()> {
        let cells = CellWriter::new(batch, &self.columns, self.zone);
        (0..batch.len()).for_each(|row| self.line(out, |column, out| cells.write(row, column, out)));
        Ok(())
    }
}
