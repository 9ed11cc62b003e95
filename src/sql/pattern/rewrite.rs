//! Turns the tokens of each MATCH_RECOGNIZE into a form that `sqlparser` can read.
//!
//! | written | becomes |
//! |---|---|
//! | `input MATCH_RECOGNIZE` | `name((SELECT * FROM input)) MATCH_RECOGNIZE`, since it takes only a name there |
//! | `FINAL f(x)`, `RUNNING f(x)` | `FINAL(f(x))`, `RUNNING(f(x))` |
//! | `SKIP TO x` | `SKIP TO LAST x` |
//! | `PATTERN (...)` | `PATTERN (name)`, with the pattern parsed and kept aside |
//! | `WITHIN interval DEFINE` | `DEFINE name AS interval,` |

use std::collections::BTreeMap;

use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::row_pattern;
use crate::error::{Error, Result};
use crate::sql::ast::Pattern;
use crate::sql::tokens::Positions;

/// The name of the definition that holds WITHIN's interval.
pub const WITHIN: &str = "\0within";

/// Each pattern, by where it starts.
pub type Patterns = BTreeMap<usize, Pattern>;

pub fn is_word(token: Option<&TokenWithSpan>, words: &[&str]) -> bool {
    matches!(token.map(|token| &token.token), Some(Token::Word(word))
        if word.quote_style.is_none() && words.iter().any(|it| word.value.eq_ignore_ascii_case(it)))
}

fn is_open(token: Option<&TokenWithSpan>) -> bool {
    token.is_some_and(|token| token.token == Token::LParen)
}

fn nesting(token: &TokenWithSpan) -> isize {
    match token.token {
        Token::LParen => 1,
        Token::RParen => -1,
        _ => 0,
    }
}

/// Where the parenthesis at `open` is closed.
fn closing(tokens: &[TokenWithSpan], open: usize) -> Option<usize> {
    let mut depth = 0;
    (open..tokens.len()).find(|index| {
        depth += nesting(&tokens[*index]);
        depth == 0
    })
}

/// Where the relation starts that these tokens end with.
fn start_of_relation(tokens: &[TokenWithSpan]) -> Option<usize> {
    let mut depth = 0;
    let before = tokens.iter().rposition(|token| {
        depth += nesting(token);
        depth > 0 || (depth == 0 && (token.token == Token::Comma || is_word(Some(token), &["FROM", "JOIN"])))
    });
    before.map(|before| before + 1).filter(|start| *start < tokens.len())
}

fn placed<const N: usize>(tokens: [Token; N], span: Span) -> [TokenWithSpan; N] {
    tokens.map(|token| TokenWithSpan::new(token, span))
}

fn name(text: &str) -> Token {
    Token::make_word(text, Some('`'))
}

pub fn rewrite(tokens: Vec<TokenWithSpan>, positions: &mut Positions) -> Result<Vec<TokenWithSpan>> {
    let starts_clause =
        |index: usize| is_word(tokens.get(index), &["MATCH_RECOGNIZE"]) && is_open(tokens.get(index + 1));
    if !(0..tokens.len()).any(starts_clause) {
        return Ok(tokens);
    }
    let (mut all, mut index) = (Vec::with_capacity(tokens.len()), 0);
    while let Some(token) = tokens.get(index) {
        let Some(start) = starts_clause(index).then(|| start_of_relation(&all)).flatten() else {
            all.push(token.clone());
            index += 1;
            continue;
        };
        let [select, from] = ["SELECT", "FROM"].map(Token::make_keyword);
        if all[start].token == name("\0input") {
            let error = Error::invalid("MATCH_RECOGNIZE follows one table or subquery").at(&positions.span(token.span));
            return Err(error.hint("put the first MATCH_RECOGNIZE in a subquery"));
        }
        let opening = [name("\0input"), Token::LParen, Token::LParen, select, Token::Mul, from];
        all.splice(start..start, placed(opening, token.span));
        all.extend(placed([Token::RParen, Token::RParen], token.span));
        all.extend_from_slice(&tokens[index..index + 2]);
        let end = closing(&tokens, index + 1).unwrap_or(tokens.len());
        rewrite_clauses(&tokens[index + 2..end], &mut all, positions)?;
        index = end;
    }
    Ok(all)
}

/// Whether `RUNNING f(` or `FINAL f(` stands here. Before an operator, the word is a column's name.
fn starts_semantics(tokens: &[TokenWithSpan]) -> bool {
    const OPERATORS: &[&str] = &["AND", "OR", "IN", "LIKE", "BETWEEN", "WHEN", "THEN", "ELSE", "PATTERN", "AS", "FROM"];
    is_word(tokens.first(), &["RUNNING", "FINAL"])
        && matches!(tokens.get(1), Some(TokenWithSpan { token: Token::Word(_), .. }))
        && !is_word(tokens.get(1), OPERATORS)
        && is_open(tokens.get(2))
}

/// Whether the name of a variable follows `SKIP TO` directly.
fn is_bare_target(before: &[TokenWithSpan], tokens: &[TokenWithSpan]) -> bool {
    matches!(before, [.., skip, to] if is_word(Some(skip), &["SKIP"]) && is_word(Some(to), &["TO"]))
        && is_word(tokens.get(1), &["PATTERN"])
        && is_open(tokens.get(2))
}

fn rewrite_clauses(tokens: &[TokenWithSpan], all: &mut Vec<TokenWithSpan>, positions: &mut Positions) -> Result<()> {
    // The depths at which a call ends that RUNNING or FINAL is around.
    let mut wrapped: Vec<isize> = Vec::new();
    let (mut index, mut depth, mut after_pattern, mut in_within) = (0, 0, None, false);
    while let Some(token) = tokens.get(index) {
        let (rest, is_outermost) = (&tokens[index..], depth == 0);
        depth += nesting(token);
        if is_outermost && after_pattern.is_none() && is_word(Some(token), &["PATTERN"]) && is_open(rest.get(1)) {
            let end = closing(rest, 1).unwrap_or(rest.len() - 1);
            let span = rest[1].span.union(&rest[end].span);
            let pattern = row_pattern::parse(&rest[1..=end], positions)?;
            positions.patterns.insert(positions.span(span).range.start, pattern);
            all.push(token.clone());
            all.extend(placed([Token::LParen, name("pattern"), Token::RParen], span));
            index += end + 1;
            after_pattern = Some(index);
            continue;
        }
        if is_word(Some(token), &["SUBSET"]) && (after_pattern == Some(index) || in_within) {
            let error = Error::unsupported("SUBSET").at(&positions.span(token.span));
            return Err(error.hint("name each variable, or none to mean every row of the match"));
        } else if after_pattern == Some(index) && is_word(Some(token), &["WITHIN"]) {
            all.extend(placed([Token::make_keyword("DEFINE"), name(WITHIN), Token::make_keyword("AS")], token.span));
            in_within = true;
        } else if in_within && is_word(Some(token), &["DEFINE"]) {
            all.extend(placed([Token::Comma], token.span));
            in_within = false;
        } else if is_bare_target(&tokens[..index], rest) {
            all.extend(placed([Token::make_keyword("LAST"), token.token.clone()], token.span));
        } else if starts_semantics(rest) {
            all.extend(placed([token.token.clone(), Token::LParen], token.span));
            wrapped.push(depth);
        } else {
            all.push(token.clone());
            all.extend(wrapped.pop_if(|at| token.token == Token::RParen && *at == depth).map(|_| token.clone()));
        }
        index += 1;
    }
    Ok(())
}
