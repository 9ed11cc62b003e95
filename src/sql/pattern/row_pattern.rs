//! The grammar of what follows PATTERN.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::rewrite::is_word;
use crate::error::{Error, Result, Span};
use crate::sql::ast::{Ident, Pattern, Quantifier};
use crate::sql::tokens::Positions;

/// The tokens are those of a pattern in parentheses. Their nesting is already within the limit.
pub fn parse(tokens: &[TokenWithSpan], positions: &Positions) -> Result<Pattern> {
    Reader { tokens, next: 0, positions }.primary()
}

struct Reader<'a> {
    tokens: &'a [TokenWithSpan],
    next: usize,
    positions: &'a Positions,
}

/// One part stands for itself.
fn joined(parts: Vec<Pattern>, join: fn(Vec<Pattern>) -> Pattern) -> Pattern {
    <[Pattern; 1]>::try_from(parts).map_or_else(join, |[only]| only)
}

impl Reader<'_> {
    fn peek(&self, ahead: usize) -> &Token {
        self.tokens.get(self.next + ahead).map_or(&Token::EOF, |token| &token.token)
    }

    fn span(&self) -> Span {
        self.positions.span(self.tokens[self.next.min(self.tokens.len() - 1)].span)
    }

    fn eat(&mut self, token: &Token) -> bool {
        let found = self.peek(0) == token;
        self.next += usize::from(found);
        found
    }

    fn eat_question_mark(&mut self) -> bool {
        self.eat(&Token::Placeholder("?".into()))
    }

    fn expected(&self, what: &str) -> Error {
        Error::invalid(format!("syntax error: expected {what}")).at(&self.span())
    }

    fn choice(&mut self) -> Result<Pattern> {
        let mut branches = vec![self.sequence()?];
        while self.eat(&Token::Pipe) {
            branches.push(self.sequence()?);
        }
        Ok(joined(branches, Pattern::Choice))
    }

    fn sequence(&mut self) -> Result<Pattern> {
        let mut parts = Vec::new();
        while parts.is_empty() || !matches!(self.peek(0), Token::Pipe | Token::RParen | Token::EOF) {
            match (self.primary()?, self.quantifier()?) {
                (part, Some(quantifier)) => parts.push(Pattern::Repeat(part.into(), quantifier)),
                (Pattern::Sequence(inner), None) => parts.extend(inner),
                (part, None) => parts.push(part),
            }
        }
        Ok(joined(parts, Pattern::Sequence))
    }

    fn primary(&mut self) -> Result<Pattern> {
        let span = self.span();
        let refused = |what, remedy| Err(Error::unsupported(what).at(&span).hint(remedy));
        let (anchors, anchor_remedy) = ("anchors in a pattern", "find a partition's first row with PREV(x) IS NULL");
        match (self.peek(0), self.peek(1)) {
            (_, Token::LParen) if is_word(self.tokens.get(self.next), &["PERMUTE"]) => {
                refused("PERMUTE", "write out the orders, as in (A B | B A)")
            }
            (Token::LBrace, Token::Minus) => {
                refused("exclusion in a pattern", "filter the rows by a measure of CLASSIFIER()")
            }
            (Token::Caret, _) => refused(anchors, anchor_remedy),
            (Token::Placeholder(text), _) if text.starts_with('$') => refused(anchors, anchor_remedy),
            (Token::Word(word), _) if word.quote_style.is_none() && word.value.ends_with('$') => {
                refused(anchors, "put a name that ends in $ in backticks")
            }
            (Token::Word(word), _) => {
                let text = word.value.clone();
                self.next += 1;
                Ok(Pattern::Variable(Ident { text, span }))
            }
            (Token::LParen, _) => {
                self.next += 1;
                let inner = self.choice()?;
                if self.eat(&Token::RParen) { Ok(inner) } else { Err(self.expected(")")) }
            }
            _ => Err(self.expected("a pattern variable")),
        }
    }

    fn quantifier(&mut self) -> Result<Option<Quantifier>> {
        let (least, most) = if self.eat(&Token::Mul) {
            (0, None)
        } else if self.eat(&Token::Plus) {
            (1, None)
        } else if self.eat_question_mark() {
            (0, Some(1))
        } else if *self.peek(0) == Token::LBrace && *self.peek(1) != Token::Minus {
            self.bounds()?
        } else {
            return Ok(None);
        };
        Ok(Some(Quantifier { least, most, reluctant: self.eat_question_mark() }))
    }

    /// `{n}`, `{n,}`, `{n,m}` or `{,m}`.
    fn bounds(&mut self) -> Result<(u64, Option<u64>)> {
        let opening = self.span();
        self.next += 1;
        let least = self.count()?;
        let most = match self.eat(&Token::Comma) {
            true => self.count()?,
            false => Some(least.ok_or_else(|| self.expected("a number of rows"))?),
        };
        let (least, span) = (least.unwrap_or(0), opening.to(&self.span()));
        if !self.eat(&Token::RBrace) {
            return Err(self.expected("}"));
        }
        if most.is_some_and(|most| most < least.max(1)) {
            let error = Error::invalid("a quantifier's upper bound must be at least 1, and at least its lower bound");
            return Err(error.at(&span).hint("write it as {2}, {2,} or {2,5}"));
        }
        Ok((least, most))
    }

    fn count(&mut self) -> Result<Option<u64>> {
        let Token::Number(digits, _) = self.peek(0) else { return Ok(None) };
        let count = digits.parse().map_err(|_| self.expected("a number of rows"))?;
        self.next += 1;
        Ok(Some(count))
    }
}
