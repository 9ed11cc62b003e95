//! The pieces from which weir's own statement grammar is built, on `sqlparser`'s parser.

use std::sync::Arc;

use sqlparser::ast as parsed;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::MAX_NESTING;
use super::ast::{Expr, Ident, ObjectName, Query, Statement};
use super::dialect::FlinkDialect;
use super::query::Lowering;
use super::string::{escape_character, unescaped};
use super::tokens::tokenize;
use crate::error::{Error, Result, Source, Span};

/// Parses one statement.
pub fn parse(source: &Arc<Source>) -> Result<Statement> {
    let dialect = FlinkDialect::default();
    let (tokens, positions) = tokenize(source, &dialect)?;
    // One level of SQL takes several of the parser's.
    let parser = Parser::new(&dialect).with_recursion_limit(MAX_NESTING * 5).with_tokens_with_locations(tokens);
    let mut grammar = Grammar { parser, lowering: Lowering::new(positions, &dialect) };
    let statement = grammar.statement()?;
    grammar.lowering.positions.check_hints_taken()?;
    grammar.eat_token(&Token::SemiColon);
    if grammar.at_end() { Ok(statement) } else { Err(grammar.expected("the end of the statement")) }
}

/// Matches words by their text, since `sqlparser` does not have all of Flink's keywords.
pub trait Words {
    /// Whether the next tokens are these words, given with spaces between them.
    fn at_words(&self, words: &str) -> bool;
    fn eat_words(&mut self, words: &str) -> bool;
    /// `a`, or `a.b.c`.
    fn parse_multipart_name(&mut self) -> Result<Vec<parsed::Ident>, ParserError>;
}

impl Words for Parser<'_> {
    fn at_words(&self, words: &str) -> bool {
        words.split(' ').enumerate().all(|(ahead, expected)| match &self.peek_nth_token_ref(ahead).token {
            Token::Word(word) => word.quote_style.is_none() && word.value.eq_ignore_ascii_case(expected),
            _ => false,
        })
    }

    fn eat_words(&mut self, words: &str) -> bool {
        let found = self.at_words(words);
        words.split(' ').filter(|_| found).for_each(|_| self.advance_token());
        found
    }

    fn parse_multipart_name(&mut self) -> Result<Vec<parsed::Ident>, ParserError> {
        let mut parts = Vec::new();
        while parts.is_empty() || self.consume_token(&Token::Period) {
            let span = self.peek_token_ref().span;
            parts.push(parsed::Ident { span, ..self.parse_identifier()? });
        }
        Ok(parts)
    }
}

pub struct Grammar<'a> {
    pub parser: Parser<'a>,
    lowering: Lowering<'a>,
}

impl Grammar<'_> {
    /// Runs a piece of `sqlparser`'s grammar.
    pub fn run<T>(&mut self, rule: impl FnOnce(&mut Parser) -> Result<T, ParserError>) -> Result<T> {
        rule(&mut self.parser).map_err(|error| {
            let tokens = (0..).map(|index| self.parser.token_at(index)).take_while(|token| token.token != Token::EOF);
            let tokens: Vec<TokenWithSpan> = tokens.cloned().collect();
            self.lowering.positions.error(error, &tokens, self.parser.peek_token_ref().span)
        })
    }

    pub fn next_span(&self) -> Span {
        self.lowering.positions.span(self.parser.peek_token_ref().span)
    }

    pub fn last_span(&self) -> Span {
        self.lowering.positions.span(self.parser.get_current_token().span)
    }

    pub fn expected(&self, what: &str) -> Error {
        Error::invalid(format!("syntax error: expected {what}")).at(&self.next_span())
    }

    pub fn at_end(&self) -> bool {
        matches!(self.parser.peek_token_ref().token, Token::EOF | Token::SemiColon)
    }

    pub fn eat(&mut self, words: &str) -> bool {
        self.parser.eat_words(words)
    }

    /// Takes a word that is a keyword only if a name follows it, and is otherwise a name itself.
    pub fn eat_before_name(&mut self, word: &str) -> bool {
        matches!(self.parser.peek_nth_token_ref(1).token, Token::Word(_)) && self.eat(word)
    }

    pub fn expect(&mut self, words: &str) -> Result<()> {
        if self.eat(words) { Ok(()) } else { Err(self.expected(words)) }
    }

    pub fn eat_token(&mut self, token: &Token) -> bool {
        self.parser.consume_token(token)
    }

    pub fn expect_token(&mut self, token: &Token) -> Result<()> {
        if self.eat_token(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// Fails if any of these phrases comes next: Flink has them and weir does not.
    pub fn refuse(&self, context: &str, phrases: &[&str]) -> Result<()> {
        match phrases.iter().find(|phrase| self.parser.at_words(phrase)) {
            Some(phrase) => Err(Error::unsupported(format!("{context} {phrase}").trim_start()).at(&self.next_span())),
            None => Ok(()),
        }
    }

    pub fn at_list(&self) -> bool {
        self.parser.peek_token_ref().token == Token::LParen
    }

    /// Items between parentheses, with commas between them and perhaps after the last.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect_token(&Token::LParen)?;
        let mut items = Vec::new();
        while !self.eat_token(&Token::RParen) {
            items.push(item(self)?);
            if !self.eat_token(&Token::Comma) && self.parser.peek_token_ref().token != Token::RParen {
                return Err(self.expected("`,` or `)`"));
            }
        }
        Ok(items)
    }

    /// A list of at least one item.
    pub fn filled_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let items = self.list(item)?;
        if items.is_empty() { Err(Error::invalid("the list is empty").at(&self.last_span())) } else { Ok(items) }
    }

    pub fn ident(&mut self) -> Result<Ident> {
        let Token::Word(word) = &self.parser.peek_token_ref().token else { return Err(self.expected("a name")) };
        let ident = Ident { text: word.value.clone(), span: self.next_span() };
        self.parser.advance_token();
        Ok(ident)
    }

    pub fn string(&mut self, what: &str) -> Result<Ident> {
        let (Token::SingleQuotedString(text) | Token::UnicodeStringLiteral(text)) = &self.parser.peek_token_ref().token
        else {
            return Err(self.expected(&format!("{what} in single quotes")));
        };
        let mut string = Ident { text: text.clone(), span: self.next_span() };
        if let Token::UnicodeStringLiteral(_) = self.parser.next_token().token {
            let escape = self.run(escape_character)?;
            string.text = unescaped(&string.text, escape).map_err(|error| error.at(&string.span))?;
        }
        Ok(string)
    }

    pub fn object_name(&mut self) -> Result<ObjectName> {
        let parts = self.run(|parser| parser.parse_multipart_name())?;
        self.lowering.object_name(&parts)
    }

    /// Those of an OPTIONS hint after a table's name.
    pub fn options_after(&self, table: &ObjectName) -> Result<Vec<(Ident, Ident)>> {
        super::hints::of_table(self.lowering.positions.hints_after(&table.name.span))
    }

    pub fn expr(&mut self) -> Result<Expr> {
        let first = self.next_span();
        let expr = self.run(|parser| parser.parse_expr())?;
        Ok(Expr { span: first.to(&self.last_span()), ..self.lowering.expr(&expr).map_err(|error| error.at(&first))? })
    }

    pub fn query(&mut self) -> Result<Query> {
        let first = self.next_span();
        let query = self.run(|parser| parser.parse_query())?;
        self.lowering.query(&query).map_err(|error| error.at(&first))
    }
}
