//! String literals of more than one token: after a character set, continued on the next line, or with UESCAPE.

use sqlparser::ast as parsed;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::ast::Expr;
use super::dialect::Parsed;
use super::grammar::Words;
use super::literal::{self, Literal};
use super::query::Lowering;
use crate::error::{Error, Result, Span};

/// The word that marks such a literal in `sqlparser`'s tree. The escape character, if any, follows it.
pub const MARK: &str = "'";

/// Every string is Unicode, so these change nothing.
const CHARACTER_SETS: [&str; 6] = ["N", "_UTF8", "_UTF16", "_UTF16LE", "_UTF16BE", "_LATIN1"];

/// Reads a literal of several tokens, if one comes next.
pub fn parse_compound(parser: &mut Parser) -> Option<Parsed<parsed::Expr>> {
    let [first, second] = parser.peek_tokens_ref();
    let (start, before_string) = (first.span, matches!(second.token, Token::SingleQuotedString(_)));
    let is_compound = match &first.token {
        Token::Word(_) => {
            before_string && start.end == second.span.start && CHARACTER_SETS.iter().any(|set| parser.eat_words(set))
        }
        Token::UnicodeStringLiteral(_) => {
            before_string || matches!(&second.token, Token::Word(word) if word.value.eq_ignore_ascii_case("UESCAPE"))
        }
        Token::SingleQuotedString(_) | Token::HexStringLiteral(_) => before_string,
        _ => false,
    };
    is_compound.then(|| {
        let is_unicode = matches!(parser.peek_token_ref().token, Token::UnicodeStringLiteral(_));
        let mut pieces = Vec::new();
        while pieces.is_empty() || matches!(parser.peek_token_ref().token, Token::SingleQuotedString(_)) {
            pieces.push(parsed::Expr::Value(parser.parse_value()?));
        }
        let escape = if is_unicode && parser.eat_words("UESCAPE") { escape_character(parser)? } else { '\\' };
        let word = if is_unicode { format!("{MARK}{escape}") } else { MARK.into() };
        let prefix = parsed::Ident::with_span(start.union(&parser.get_current_token().span), word);
        Ok(parsed::Expr::Prefixed { prefix, value: parsed::Expr::Tuple(pieces).into() })
    })
}

fn escape_character(parser: &mut Parser) -> Parsed<char> {
    let token = parser.next_token();
    let escape = if let Token::SingleQuotedString(text) = &token.token { text.parse::<char>().ok() } else { None };
    match escape.filter(|ch| !ch.is_ascii_hexdigit() && !ch.is_whitespace() && !"+'\"".contains(*ch)) {
        Some(escape) => Ok(escape),
        None => {
            parser.expected("one character in quotes that is not a hexadecimal digit, a space, a quote or +", token)
        }
    }
}

impl Lowering<'_> {
    pub fn compound_string(&self, word: &str, pieces: &[parsed::Expr], span: Span) -> Result<Expr> {
        let spans: Vec<Span> = pieces.iter().map(|piece| self.span(piece)).collect();
        let is_on_one_line = |pair: &&[Span]| !span.source.text[pair[0].range.end..pair[1].range.start].contains('\n');
        if let Some(pair) = spans.windows(2).find(is_on_one_line) {
            let error = Error::invalid("a string can be continued only on a new line").at(&pair[1]);
            return Err(error.hint("join strings with ||, or write a quote inside one as ''"));
        }
        // The pieces as they were written, since the tokenizer knows of no escape character but the backslash.
        let inside = |piece: &Span| {
            piece
                .text()
                .split_once('\'')
                .and_then(|(_, rest)| rest.strip_suffix('\''))
                .unwrap_or_default()
                .replace("''", "'")
        };
        let text: String = spans.iter().map(inside).collect();
        let literal = match word.chars().nth(1) {
            Some(escape) => unescaped(&text, escape),
            None if spans[0].text().starts_with('\'') => Ok(literal::string(&text)),
            None => literal::plain(&parsed::Value::HexStringLiteral(text)),
        };
        self.literal(literal, span)
    }
}

/// After the escape character come four hexadecimal digits, a plus and six, or that character again.
fn unescaped(text: &str, escape: char) -> Result<Literal> {
    let invalid =
        || Error::invalid(format!("in this string, {escape} must start a character's code, as in {escape}00E9"));
    let (mut units, mut rest) = (Vec::new(), text);
    while let Some((before, after)) = rest.split_once(escape) {
        units.extend(before.encode_utf16());
        let (digits, after) = after.strip_prefix('+').map_or((4, after), |after| (6, after));
        let (code, after) = match after.strip_prefix(escape) {
            Some(after) => (escape.into(), after),
            None => {
                let (code, after) = after.split_at_checked(digits).ok_or_else(invalid)?;
                (u32::from_str_radix(code, 16).map_err(|_| invalid())?, after)
            }
        };
        match u16::try_from(code) {
            Ok(unit) => units.push(unit),
            Err(_) => units.extend_from_slice(char::from_u32(code).ok_or_else(invalid)?.encode_utf16(&mut [0; 2])),
        }
        rest = after;
    }
    units.extend(rest.encode_utf16());
    Ok(literal::string(&String::from_utf16(&units).map_err(|_| invalid())?))
}
