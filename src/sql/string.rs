//! String literals that have escapes, follow a character set, or continue on the next line.

use sqlparser::ast as parsed;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::ast::Expr;
use super::dialect::Parsed;
use super::grammar::Words;
use super::literal;
use super::query::Lowering;
use crate::error::{Error, Result, Span};

/// The word that marks such a literal in `sqlparser`'s tree. The escape character or [`C_STYLE`] may follow it.
pub const MARK: &str = "'";

/// The letter before a string with escapes such as `\n`. As a hexadecimal digit, it is no escape character.
const C_STYLE: char = 'E';

/// Every string is Unicode, so these change nothing.
const CHARACTER_SETS: [&str; 6] = ["N", "_UTF8", "_UTF16", "_UTF16LE", "_UTF16BE", "_LATIN1"];

/// Reads such a literal, if one comes next.
pub fn parse_compound(parser: &mut Parser) -> Option<Parsed<parsed::Expr>> {
    let [first, second] = parser.peek_tokens_ref();
    let (start, before_string) = (first.span, matches!(second.token, Token::SingleQuotedString(_)));
    let mut is_c_style = false;
    let is_compound = match &first.token {
        Token::Word(_) if before_string && start.end == second.span.start => {
            is_c_style = parser.eat_words(&C_STYLE.to_string());
            is_c_style || CHARACTER_SETS.iter().any(|set| parser.eat_words(set))
        }
        Token::UnicodeStringLiteral(_) => true,
        Token::SingleQuotedString(_) | Token::HexStringLiteral(_) => before_string,
        _ => false,
    };
    is_compound.then(|| {
        let is_unicode = matches!(parser.peek_token_ref().token, Token::UnicodeStringLiteral(_));
        let mut pieces = Vec::new();
        while pieces.is_empty() || matches!(parser.peek_token_ref().token, Token::SingleQuotedString(_)) {
            pieces.push(parsed::Expr::Value(parser.parse_value()?));
        }
        let escape = if is_unicode { Some(escape_character(parser)?) } else { is_c_style.then_some(C_STYLE) };
        let word: String = MARK.chars().chain(escape).collect();
        let prefix = parsed::Ident::with_span(start.union(&parser.get_current_token().span), word);
        Ok(parsed::Expr::Prefixed { prefix, value: parsed::Expr::Tuple(pieces).into() })
    })
}

/// What follows the text of `U&'..'`.
pub fn escape_character(parser: &mut Parser) -> Parsed<char> {
    if !parser.eat_words("UESCAPE") {
        return Ok('\\');
    }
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
            Some(C_STYLE) => c_unescaped(&text).map(|text| literal::string(&text)),
            Some(escape) => unescaped(&text, escape).map(|text| literal::string(&text)),
            None if spans[0].text().starts_with('\'') => Ok(literal::string(&text)),
            None => literal::plain(&parsed::Value::HexStringLiteral(text)),
        };
        self.literal(literal, span)
    }
}

/// After the escape character come four hexadecimal digits, a plus and six, or that character again.
pub fn unescaped(text: &str, escape: char) -> Result<String> {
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
        push_code(code, &mut units).ok_or_else(invalid)?;
        rest = after;
    }
    units.extend(rest.encode_utf16());
    String::from_utf16(&units).map_err(|_| invalid())
}

/// As in Flink, a backslash that starts no known escape stays.
fn c_unescaped(text: &str) -> Result<String> {
    let invalid = || {
        Error::invalid("this string has an escape that stands for no character")
            .hint(r"write a quote as '', a backslash as \\ and a character's code as in \u00E9")
    };
    let (mut units, mut rest) = (Vec::new(), text);
    while let Some((before, after)) = rest.split_once('\\') {
        units.extend(before.encode_utf16());
        let number = |start: usize, radix: u32, least: usize, most: usize| {
            let end = start + after[start..].chars().take(most).take_while(|ch| ch.is_digit(radix)).count();
            let code = u32::from_str_radix(&after[start..end], radix).ok().filter(|_| end - start >= least);
            code.map(|code| (code, end)).ok_or_else(invalid)
        };
        let (code, length) = match after.chars().next().ok_or_else(invalid)? {
            'b' => (0x08, 1),
            'f' => (0x0c, 1),
            'n' => ('\n'.into(), 1),
            'r' => ('\r'.into(), 1),
            't' => ('\t'.into(), 1),
            '\\' => ('\\'.into(), 1),
            '0'..='7' => number(0, 8, 1, 3)?,
            'x' => number(1, 16, 1, 2)?,
            'u' => number(1, 16, 4, 4)?,
            'U' => number(1, 16, 8, 8)?,
            _ => ('\\'.into(), 0),
        };
        push_code(code, &mut units).ok_or_else(invalid)?;
        rest = &after[length..];
    }
    units.extend(rest.encode_utf16());
    String::from_utf16(&units).map_err(|_| invalid())
}

/// Escapes are gathered as UTF-16, since two of them may be the halves of one character.
fn push_code(code: u32, units: &mut Vec<u16>) -> Option<()> {
    match u16::try_from(code) {
        Ok(unit) => units.push(unit),
        Err(_) => units.extend_from_slice(char::from_u32(code)?.encode_utf16(&mut [0; 2])),
    }
    Some(())
}
