//! Hints: `/*+ NAME('key' = 'value', ...) */`. `sqlparser` would drop them as comments.

use sqlparser::tokenizer::{Token, Tokenizer};

use super::ast::Ident;
use super::dialect::FlinkDialect;
use crate::error::{Error, Result, Span};

/// These choose among ways to run a join on a cluster, and change no result.
const TUNING: [&str; 6] = ["LOOKUP", "BROADCAST", "SHUFFLE_HASH", "SHUFFLE_MERGE", "NEST_LOOP", "MULTI_JOIN"];
const OF_TABLE: &str = "OPTIONS";
const OF_QUERY: &str = "STATE_TTL";

pub struct Hint {
    /// In upper case. Every part of a hint has the whole comment for its span.
    name: Ident,
    pairs: Vec<(Ident, Ident)>,
    /// Whether it has arguments that are not pairs.
    has_others: bool,
}

impl Hint {
    pub fn refusal(&self) -> Error {
        let Ident { text, span } = &self.name;
        let error = match text.as_str() {
            OF_TABLE | OF_QUERY if self.has_others => {
                Error::invalid(format!("{text} takes pairs")).hint(format!("write {text}('key' = 'value')"))
            }
            OF_TABLE => Error::invalid("an OPTIONS hint goes right after a table's name"),
            _ if text == OF_QUERY || TUNING.contains(&text.as_str()) => {
                Error::invalid(format!("a {text} hint goes right after SELECT"))
            }
            _ => {
                Error::unsupported(format!("the hint {text}")).suggest(text, TUNING.iter().chain(&[OF_TABLE, OF_QUERY]))
            }
        };
        error.at(span)
    }
}

/// `comment` includes its `/*+` and `*/`.
pub fn parse(comment: &Span, dialect: &FlinkDialect) -> Result<Vec<Hint>> {
    let malformed = || Error::invalid("syntax error in a hint").at(comment).hint("write /*+ NAME('key' = 'value') */");
    let text = comment.text().get(3..comment.text().len() - 2).unwrap_or_default();
    let mut tokens = Tokenizer::new(dialect, text).tokenize().map_err(|_| malformed())?;
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    let ident = |token: &Token| match token {
        Token::SingleQuotedString(text) | Token::UnicodeStringLiteral(text) => {
            Ok(Ident { text: text.clone(), span: comment.clone() })
        }
        Token::Word(word) => Ok(Ident { text: word.value.clone(), span: comment.clone() }),
        _ => Err(malformed()),
    };
    let hints = tokens.split_inclusive(|token| *token == Token::RParen).map(|hint| {
        let [name, Token::LParen, args @ .., Token::RParen] = hint.strip_prefix(&[Token::Comma]).unwrap_or(hint) else {
            return Err(malformed());
        };
        let name = Ident { text: ident(name)?.text.to_uppercase(), span: comment.clone() };
        let mut hint = Hint { name, pairs: Vec::new(), has_others: false };
        for arg in args.split(|token| *token == Token::Comma) {
            match arg {
                [key, Token::Eq, value] => hint.pairs.push((ident(key)?, ident(value)?)),
                _ => hint.has_others = true,
            }
        }
        Ok(hint)
    });
    hints.collect()
}

fn pairs_of(hints: impl Iterator<Item = Hint>, name: &str) -> Result<Vec<(Ident, Ident)>> {
    let pairs =
        hints.map(|hint| if hint.name.text == name && !hint.has_others { Ok(hint.pairs) } else { Err(hint.refusal()) });
    Ok(pairs.collect::<Result<Vec<_>>>()?.concat())
}

/// The options in the hints after a table's name.
pub fn of_table(hints: Vec<Hint>) -> Result<Vec<(Ident, Ident)>> {
    pairs_of(hints.into_iter(), OF_TABLE)
}

/// The times to live in the hints after SELECT.
pub fn of_query(hints: Vec<Hint>) -> Result<Vec<(Ident, Ident)>> {
    pairs_of(hints.into_iter().filter(|hint| !TUNING.contains(&hint.name.text.as_str())), OF_QUERY)
}
