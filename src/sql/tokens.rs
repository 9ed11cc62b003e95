//! Tokenizes a statement, holds it to the size limits, and maps `sqlparser`'s positions to spans.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use sqlparser::keywords::Keyword;
use sqlparser::parser::ParserError;
use sqlparser::tokenizer::{self, Location, Token, TokenWithSpan, Tokenizer, Whitespace};

use super::MAX_NESTING;
use super::dialect::FlinkDialect;
use super::hints::{self, Hint};
use super::pattern::{self, Patterns};
use super::values::{parenthesize_quantified, parenthesize_rows};
use crate::error::{Error, Result, Source, Span};

const MAX_STATEMENT_BYTES: usize = 16 << 20;
/// Bounds the depth of the tree that a chain of operators makes, and with it the stack.
const MAX_EXPRESSION_TOKENS: usize = 250_000;
const MAX_SET_OPERATORS: usize = 10_000;

/// A pair of parentheses or brackets.
struct Group {
    /// Where the word before the opening one starts, as a function's name does.
    word: usize,
    range: Range<usize>,
    parent: Option<usize>,
}

/// The statement, and where its groups are. `sqlparser` leaves those out of its spans.
pub struct Positions {
    source: Arc<Source>,
    groups: Vec<Group>,
    /// The hints that nothing has taken yet, by the end of the token before them.
    hints: RefCell<BTreeMap<usize, Vec<Hint>>>,
    pub patterns: Patterns,
}

/// The tokens without spaces and comments. Each has its byte offset, plus one, for a column on line 1.
pub fn tokenize(source: &Arc<Source>, dialect: &FlinkDialect) -> Result<(Vec<TokenWithSpan>, Positions)> {
    let mut positions =
        Positions { source: source.clone(), groups: Vec::new(), hints: RefCell::default(), patterns: Patterns::new() };
    if source.text.len() > MAX_STATEMENT_BYTES {
        let error = Error::invalid(format!("the statement at {}:{} is longer than 16 MB", source.name, source.line));
        return Err(error.hint("put the data in a file and read it as a table"));
    }
    let mut offset_of = offsets(&source.text);
    let lexical = FlinkDialect::splitting_unicode_strings();
    let mut tokens = Tokenizer::new(&lexical, &source.text).tokenize_with_location().map_err(|error| {
        let at = offset_of(error.location);
        syntax_error(&error.message).at(&positions.range(at..at))
    })?;
    let mut last_end = 0;
    for token in &mut tokens {
        let [start, end] = [token.span.start, token.span.end].map(|at| Location::new(1, offset_of(at) as u64 + 1));
        token.span = tokenizer::Span::new(start, end);
        let span = positions.span(token.span);
        match &token.token {
            Token::Whitespace(Whitespace::MultiLineComment(text)) if text.starts_with('+') => {
                positions.hints.get_mut().entry(last_end).or_default().extend(hints::parse(&span, dialect)?);
            }
            Token::Whitespace(_) => {}
            _ => last_end = span.range.end,
        }
    }
    let mut tokens = join_unicode_strings(tokens);
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    positions.find_groups(&tokens)?;
    let tokens = pattern::rewrite(parenthesize_quantified(parenthesize_rows(tokens)), &mut positions)?;
    Ok((tokens, positions))
}

/// Makes one token of each `U&'..'`. Its escapes stay as they were written.
fn join_unicode_strings(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut joined: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    for token in tokens {
        if let Token::SingleQuotedString(text) = &token.token
            && let [.., first, TokenWithSpan { token: Token::Ampersand, .. }] = &mut joined[..]
            && matches!(&first.token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("U"))
        {
            *first = TokenWithSpan::new(Token::UnicodeStringLiteral(text.clone()), first.span.union(&token.span));
            joined.pop();
        } else {
            joined.push(token);
        }
    }
    joined
}

/// Turns lines and columns, asked for in rising order, into byte offsets.
fn offsets(text: &str) -> impl FnMut(Location) -> usize {
    let (mut chars, mut at) = (text.chars(), Location::new(1, 1));
    move |wanted| {
        while at < wanted {
            at = match chars.next() {
                Some('\n') => Location::new(at.line + 1, 1),
                Some(_) => Location::new(at.line, at.column + 1),
                None => break,
            };
        }
        text.len() - chars.as_str().len()
    }
}

fn syntax_error(message: &str) -> Error {
    let message =
        message.replacen("Expected: ", "expected ", 1).replace("found: EOF", "found the end of the statement");
    let message = message.replace("Unterminated", "unterminated").replace("Unexpected EOF", "the statement ends");
    // What was found may be a secret or very long, and the caret shows it anyway.
    Error::invalid(format!("syntax error: {}", message.split(", found: ").next().unwrap_or_default()))
}

impl Positions {
    fn find_groups(&mut self, tokens: &[TokenWithSpan]) -> Result<()> {
        // For each open group: its index, and the length of the expression that was under way before it.
        let mut open: Vec<(usize, usize)> = Vec::new();
        let (mut length, mut set_operators) = (0, 0);
        for (index, token) in tokens.iter().enumerate() {
            let span = self.span(token.span);
            length += 1;
            match &token.token {
                Token::LParen | Token::LBracket => {
                    let before = tokens[..index].last().filter(|before| matches!(before.token, Token::Word(_)));
                    let word = self.span(before.unwrap_or(token).span).range.start;
                    let parent = open.last().map(|(parent, _)| *parent);
                    open.push((self.groups.len(), length));
                    self.groups.push(Group { word, range: span.range.clone(), parent });
                }
                Token::RParen | Token::RBracket => {
                    if let Some((group, outer_length)) = open.pop() {
                        self.groups[group].range.end = span.range.end;
                        length = outer_length;
                    }
                }
                Token::Comma => length = open.last().map_or(0, |(_, outer_length)| *outer_length),
                Token::Word(word) => {
                    let is_set =
                        matches!(word.keyword, Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT | Keyword::MINUS);
                    set_operators += usize::from(is_set);
                }
                _ => {}
            }
            if open.len() > MAX_NESTING {
                return Err(too_deep().at(&span));
            }
            if length > MAX_EXPRESSION_TOKENS || set_operators > MAX_SET_OPERATORS {
                let error = Error::invalid("the statement chains more operators than weir can plan").at(&span);
                return Err(error.hint("use an IN list or VALUES, or put the data in a file and read it as a table"));
            }
        }
        Ok(())
    }

    /// Takes the hints that follow a token.
    pub fn hints_after(&self, token: &Span) -> Vec<Hint> {
        self.hints.borrow_mut().remove(&token.range.end).unwrap_or_default()
    }

    /// Refuses any hint that stands where nothing took it.
    pub fn check_hints_taken(&self) -> Result<()> {
        self.hints.borrow().values().flatten().next().map_or(Ok(()), |hint| Err(hint.refusal()))
    }

    fn range(&self, range: Range<usize>) -> Span {
        Span { source: self.source.clone(), range }
    }

    /// An unknown position, which is what the end of the statement has, comes out as that end.
    pub fn span(&self, span: tokenizer::Span) -> Span {
        let offset =
            |at: Location| if at.line == 0 { self.source.text.trim_end().len() } else { at.column as usize - 1 };
        self.range(offset(span.start)..offset(span.end))
    }

    fn group_around(&self, inner: &Span) -> Option<&Group> {
        let last_opened = self.groups.partition_point(|group| group.range.start < inner.range.start).checked_sub(1);
        let mut outwards = std::iter::successors(last_opened, |index| self.groups[*index].parent);
        outwards.find(|index| self.groups[*index].range.end > inner.range.end).map(|index| &self.groups[index])
    }

    /// `inner` with the parentheses around it.
    pub fn parenthesized(&self, inner: &Span) -> Span {
        self.range(self.group_around(inner).map_or(inner.range.clone(), |group| group.range.clone()))
    }

    /// The call of which `argument` is a part.
    pub fn call_around(&self, argument: &Span) -> Span {
        self.range(self.group_around(argument).map_or(argument.range.clone(), |group| group.word..group.range.end))
    }

    /// A name with the argument list after it, if it has one.
    pub fn call_named(&self, name: &Span) -> Span {
        let next = self.groups.get(self.groups.partition_point(|group| group.range.start < name.range.end));
        let end = next.filter(|group| group.word == name.range.start).map_or(name.range.end, |group| group.range.end);
        self.range(name.range.start..end)
    }

    /// `sqlparser` gives the place of an error only at the end of its message.
    pub fn error(&self, error: ParserError, tokens: &[TokenWithSpan], current: tokenizer::Span) -> Error {
        let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error else {
            return too_deep().at(&self.span(current));
        };
        let (message, span) = match message.rsplit_once(" at Line: 1, Column: ") {
            Some((message, column)) => {
                let token = tokens.iter().find(|token| Ok(token.span.start.column) == column.parse());
                (message, token.map_or(current, |token| token.span))
            }
            None if message.ends_with("EOF") => (message.as_str(), tokenizer::Span::empty()),
            None => (message.as_str(), current),
        };
        let span = self.span(span);
        if span.text().eq_ignore_ascii_case("SYSTEM_TIME") {
            let error = Error::invalid("FOR SYSTEM_TIME AS OF follows the name of a table or a view").at(&span);
            return error.hint("put the alias last, as in JOIN rates FOR SYSTEM_TIME AS OF p.ts AS r");
        }
        syntax_error(message).at(&span)
    }
}

pub fn too_deep() -> Error {
    Error::invalid(format!("the statement nests more than {MAX_NESTING} levels deep")).hint("write it in fewer levels")
}
