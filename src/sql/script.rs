//! Cuts a script into statements as its lines arrive.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::error::Source;

/// Enough to see whether a statement starts a set.
const LEAD_LETTERS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Inside {
    Code,
    Quotes(char),
    LineComment,
    BlockComment,
}

/// Finds the semicolons that end statements: those outside quotes, comments and statement sets.
pub struct Splitter {
    name: Arc<str>,
    inside: Inside,
    line: usize,
    column: usize,
    /// The statement under way. It begins at its first word, after any comments.
    open: Option<Source>,
    /// Where a comment between statements began, in case it never ends.
    comment_start: (usize, usize),
    /// The first letters of the code since the last semicolon, in upper case.
    lead: String,
    in_set: bool,
    complete: VecDeque<Source>,
}

impl Splitter {
    /// A splitter for the script called `name`.
    pub fn new(name: &str) -> Self {
        let (inside, complete) = (Inside::Code, VecDeque::new());
        Splitter {
            name: name.into(),
            inside,
            line: 1,
            column: 1,
            open: None,
            comment_start: (1, 1),
            lead: String::new(),
            in_set: false,
            complete,
        }
    }

    /// Takes more of the script: one or more whole lines.
    pub fn push(&mut self, lines: &str) {
        let mut rest = lines;
        while let Some(next) = rest.chars().next() {
            let (inside, length) = match self.inside {
                Inside::Code if rest.starts_with("--") => (Inside::LineComment, 2),
                Inside::Code if rest.starts_with("/*") => (Inside::BlockComment, 2),
                Inside::Code if matches!(next, '\'' | '"' | '`') => (Inside::Quotes(next), 1),
                Inside::Quotes(quote) if next == quote => (Inside::Code, 1),
                Inside::LineComment if matches!(next, '\n' | '\r') => (Inside::Code, 1),
                Inside::BlockComment if rest.starts_with("*/") => (Inside::Code, 2),
                inside => (inside, next.len_utf8()),
            };
            let (piece, after) = rest.split_at(length);
            match (self.inside, inside) {
                (Inside::Code, _) if next == ';' => self.semicolon(),
                (Inside::Code, Inside::BlockComment) => self.comment_start = (self.line, self.column),
                (Inside::Code, Inside::Code | Inside::Quotes(_)) if self.open.is_none() && !next.is_whitespace() => {
                    self.open = Some(self.source("", (self.line, self.column)));
                }
                _ => {}
            }
            if (self.inside, inside) == (Inside::Code, Inside::Code)
                && next.is_ascii_alphabetic()
                && self.lead.len() < LEAD_LETTERS
            {
                self.lead.push(next.to_ascii_uppercase());
            }
            // The tokenizer ends a line comment only at LF.
            let lone_cr = next == '\r' && inside == Inside::Code && !after.starts_with('\n');
            if let Some(open) = &mut self.open {
                open.text.push_str(if lone_cr { "\n" } else { piece });
            }
            let ends_line = next == '\n' || lone_cr;
            self.line += usize::from(ends_line);
            self.column = if ends_line { 1 } else { self.column + piece.chars().count() };
            (self.inside, rest) = (inside, after);
        }
    }

    fn semicolon(&mut self) {
        let lead = std::mem::take(&mut self.lead);
        let prefixes = ["EXPLAIN", "ANALYZE", "PLANFOR", "CHANGELOGMODE", "EXECUTE", "BEGIN"];
        let rest = prefixes.iter().fold(&lead[..], |rest, prefix| rest.strip_prefix(prefix).unwrap_or(rest));
        self.in_set =
            if self.in_set { lead != "END" } else { rest.starts_with("STATEMENTSET") && !rest.ends_with("BEGINEND") };
        self.complete.extend(self.open.take_if(|_| !self.in_set));
    }

    fn source(&self, text: &str, (line, column): (usize, usize)) -> Source {
        Source { name: self.name.clone(), text: text.into(), line, column }
    }

    /// Ends the script. Its last statement needs no semicolon.
    pub fn finish(&mut self) {
        let unclosed = (self.inside == Inside::BlockComment).then(|| self.source("/*", self.comment_start));
        self.complete.extend(self.open.take().or(unclosed));
        (self.inside, self.in_set) = (Inside::Code, false);
        self.lead.clear();
    }

    /// The next whole statement.
    pub fn pop(&mut self) -> Option<Source> {
        self.complete.pop_front()
    }

    /// The text of a statement or comment that has begun and not ended.
    pub fn unfinished(&self) -> Option<&str> {
        self.open.as_ref().map(|open| open.text.as_str()).or((self.inside == Inside::BlockComment).then_some(""))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_outside_quotes_and_comments() {
        let mut splitter = Splitter::new("s");
        splitter.push("-- it's; first\nSELECT 'a;''b' /* ; */\n");
        assert!(splitter.pop().is_none());
        splitter.push("AS `x;`;;  SET;\nSHOW TABLES -- end;");
        splitter.finish();
        let found: Vec<_> = std::iter::from_fn(|| splitter.pop()).map(|s| (s.text, s.line, s.column)).collect();
        let expected = [("SELECT 'a;''b' /* ; */\nAS `x;`", 2, 1), ("SET", 3, 12), ("SHOW TABLES -- end;", 4, 1)];
        assert_eq!(found, expected.map(|(text, line, column)| (text.to_owned(), line, column)));
    }
}
