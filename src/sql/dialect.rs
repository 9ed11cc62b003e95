//! What `sqlparser` needs to know to read Flink's expressions and queries.

use std::cell::RefCell;

use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{
    Array, CaseWhen, DataType, DateTimeField, DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArgumentList, FunctionArguments, Ident, ObjectName, TypeModifier, TypedString,
};
use sqlparser::dialect::{Dialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::grammar::Words;
use super::types::parse_type;
use super::{interval, json, string};
use crate::data::SqlType;

pub type Parsed<T> = Result<T, ParserError>;

/// A type, with its last unit if it is an interval.
type WrittenType = (SqlType, Option<DateTimeField>);

/// Flink's types have no place in `sqlparser`'s tree, so they are kept here and the tree holds their numbers.
#[derive(Debug, Default)]
pub struct FlinkDialect {
    types: RefCell<Vec<WrittenType>>,
    splits_unicode_strings: bool,
}

impl FlinkDialect {
    /// Makes three tokens of `U&'..'`, so that `sqlparser` does not judge its escapes: it knows neither UESCAPE nor
    /// surrogate pairs.
    pub fn splitting_unicode_strings() -> Self {
        FlinkDialect { splits_unicode_strings: true, ..FlinkDialect::default() }
    }

    pub fn remember(&self, ty: SqlType, unit: Option<DateTimeField>) -> DataType {
        let mut types = self.types.borrow_mut();
        types.push((ty, unit));
        DataType::Custom(ObjectName(Vec::new()), vec![TypeModifier::String((types.len() - 1).to_string())])
    }

    pub fn type_of(&self, parsed: &DataType) -> Option<WrittenType> {
        let DataType::Custom(_, number) = parsed else { return None };
        let [TypeModifier::String(number)] = &number[..] else { return None };
        self.types.borrow().get(number.parse::<usize>().ok()?).cloned()
    }
}

macro_rules! flags {
    ($value:literal: $($name:ident),+) => {
        $(fn $name(&self) -> bool { $value })+
    };
}

impl Dialect for FlinkDialect {
    flags!(true: supports_filter_during_aggregation, supports_group_by_expr,
        supports_select_wildcard_except, supports_projection_trailing_commas, supports_window_function_null_treatment_arg,
        supports_match_recognize, supports_table_versioning, supports_comma_separated_trim);
    flags!(false: supports_national_string_literal);

    fn supports_unicode_string_literal(&self) -> bool {
        !self.splits_unicode_strings
    }

    fn supports_string_literal_column_alias(&self, _explicit: bool) -> bool {
        false
    }

    fn is_delimited_identifier_start(&self, ch: char) -> bool {
        matches!(ch, '`' | '"')
    }

    fn is_identifier_start(&self, ch: char) -> bool {
        ch.is_alphabetic() || ch == '_'
    }

    fn is_identifier_part(&self, ch: char) -> bool {
        ch.is_alphanumeric() || matches!(ch, '_' | '$')
    }

    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        keyword == Keyword::NOT
    }

    fn parse_data_type(&self, parser: &mut Parser) -> Option<Parsed<DataType>> {
        let start = parser.index();
        Some(parse_type(parser).map(|ty| {
            let last_unit =
                (start..parser.index()).rev().find_map(|index| interval::unit(&parser.token_at(index).token));
            let unit = last_unit.filter(|_| ty.kind.is_interval());
            self.remember(ty, unit)
        }))
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed<Expr>> {
        let [first, second] = parser.peek_tokens_ref();
        let word = match &first.token {
            Token::Word(word) => word,
            Token::LParen => return interval::parse_difference(parser),
            Token::LBrace => return jdbc_literal(parser),
            _ => return string::parse_compound(parser),
        };
        let before_string = matches!(second.token, Token::SingleQuotedString(_));
        match word.keyword {
            Keyword::DATE | Keyword::TIME | Keyword::TIMESTAMP if before_string => Some(typed_literal(parser)),
            Keyword::TIMESTAMP if parser.at_words(LOCAL_TIMESTAMP) => Some(local_timestamp(parser)),
            Keyword::INTERVAL => Some(interval::parse_interval(parser)),
            Keyword::POSITION if second.token == Token::LParen => Some(self.position(parser)),
            _ if is_symmetry(parser) => Some(self.symmetry(parser)),
            Keyword::ARRAY | Keyword::MAP if second.token == Token::LBracket => Some(constructor(parser)),
            Keyword::TABLE if matches!(second.token, Token::Word(_) | Token::SingleQuotedString(_)) => {
                Some(table_argument(parser))
            }
            Keyword::CEILING if second.token == Token::LParen => {
                Some(parser.parse_identifier().and_then(|_| parser.parse_ceil_floor_expr(true)))
            }
            Keyword::CASE => Some(case(parser)),
            // Read as names, these would move the error to some later word.
            Keyword::FROM
            | Keyword::WHERE
            | Keyword::SELECT
            | Keyword::AND
            | Keyword::OR
            | Keyword::THEN
            | Keyword::AS => Some(parser.expected_ref("an expression", first)),
            _ if second.token == Token::LParen => json::parse_call(self, parser),
            _ => string::parse_compound(parser),
        }
    }

    /// In Flink, LIKE, IN and BETWEEN bind more tightly than comparisons, and IS DISTINCT FROM is a comparison.
    fn get_next_precedence(&self, parser: &Parser) -> Option<Parsed<u8>> {
        let comparison = self.prec_value(Precedence::Like) - 1;
        match parser.peek_token_ref().token {
            Token::Eq | Token::Neq | Token::Lt | Token::LtEq | Token::Gt | Token::GtEq => Some(Ok(comparison)),
            // It ends a key of JSON_OBJECT.
            Token::Colon => Some(Ok(self.prec_unknown())),
            _ => (parser.at_words("IS DISTINCT") || parser.at_words("IS NOT DISTINCT")).then_some(Ok(comparison)),
        }
    }
}

impl FlinkDialect {
    /// `POSITION(part IN text [FROM start])`.
    fn position(&self, parser: &mut Parser) -> Parsed<Expr> {
        let name = parser.parse_identifier()?;
        parser.advance_token();
        let mut args = vec![parser.parse_subexpr(self.prec_value(Precedence::Between))?];
        parser.expect_keyword(Keyword::IN)?;
        args.push(parser.parse_expr()?);
        if parser.parse_keyword(Keyword::FROM) {
            args.push(parser.parse_expr()?);
        }
        parser.expect_token(&Token::RParen)?;
        Ok(call(name, args))
    }

    /// The word after BETWEEN is read as a part of the first bound.
    fn symmetry(&self, parser: &mut Parser) -> Parsed<Expr> {
        let word = parser.parse_identifier()?;
        let bound = parser.parse_subexpr(self.prec_value(Precedence::Between))?;
        if word.value.eq_ignore_ascii_case(SYMMETRIC) { prefixed(word, bound) } else { Ok(bound) }
    }
}

pub const SYMMETRIC: &str = "SYMMETRIC";

fn is_symmetry(parser: &Parser) -> bool {
    let is_word = |word| parser.at_words(word) && !parser.at_words(&format!("{word} AND"));
    matches!(&parser.get_current_token().token, Token::Word(before) if before.keyword == Keyword::BETWEEN)
        && (is_word(SYMMETRIC) || is_word("ASYMMETRIC"))
}

pub fn function(name: Ident, args: Vec<Expr>, duplicate_treatment: Option<DuplicateTreatment>) -> Function {
    let args = args.into_iter().map(|arg| FunctionArg::Unnamed(FunctionArgExpr::Expr(arg))).collect();
    Function {
        name: vec![name].into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment, args, clauses: Vec::new() }),
        within_group: Vec::new(),
        filter: None,
        null_treatment: None,
        over: None,
    }
}

pub fn call(name: Ident, args: Vec<Expr>) -> Expr {
    Expr::Function(function(name, args, None))
}

/// A word and what follows it, which is how the forms that `sqlparser` lacks are held in its tree.
fn prefixed(prefix: Ident, value: Expr) -> Parsed<Expr> {
    Ok(Expr::Prefixed { prefix, value: Box::new(value) })
}

fn typed_literal(parser: &mut Parser) -> Parsed<Expr> {
    let prefix = parser.parse_identifier()?;
    typed_string(prefix, parser)
}

pub const LOCAL_TIMESTAMP: &str = "TIMESTAMP WITH LOCAL TIME ZONE";

fn local_timestamp(parser: &mut Parser) -> Parsed<Expr> {
    let prefix = Ident::with_span(parser.peek_token_ref().span, LOCAL_TIMESTAMP);
    parser.eat_words(LOCAL_TIMESTAMP);
    typed_string(prefix, parser)
}

/// `{d '..'}`, `{t '..'}` or `{ts '..'}`, as reporting tools write them.
fn jdbc_literal(parser: &mut Parser) -> Option<Parsed<Expr>> {
    let Token::Word(letters) = &parser.peek_nth_token_ref(1).token else { return None };
    let keywords = [("d", "DATE"), ("t", "TIME"), ("ts", "TIMESTAMP")];
    let (_, keyword) = keywords.into_iter().find(|(short, _)| letters.value.eq_ignore_ascii_case(short))?;
    let prefix = Ident::with_span(parser.next_token().span, keyword);
    parser.advance_token();
    Some(typed_string(prefix, parser).and_then(|literal| parser.expect_token(&Token::RBrace).map(|_| literal)))
}

fn typed_string(prefix: Ident, parser: &mut Parser) -> Parsed<Expr> {
    let value = parser.parse_value()?;
    prefixed(
        prefix,
        Expr::TypedString(TypedString { data_type: DataType::Unspecified, value, uses_odbc_syntax: false }),
    )
}

/// `ARRAY[..]` or `MAP[..]`.
fn constructor(parser: &mut Parser) -> Parsed<Expr> {
    let prefix = parser.parse_identifier()?;
    parser.advance_token();
    let elem = parser.parse_comma_separated(Parser::parse_expr)?;
    parser.expect_token(&Token::RBracket)?;
    prefixed(prefix, Expr::Array(Array { elem, named: true }))
}

/// `TABLE name [PARTITION BY keys]` in a table function: a tuple of the name and the keys.
fn table_argument(parser: &mut Parser) -> Parsed<Expr> {
    let prefix = parser.parse_identifier()?;
    let mut parts = vec![Expr::CompoundIdentifier(parser.parse_multipart_name()?)];
    if parser.eat_words("PARTITION BY") {
        parts.push(parser.parse_expr()?);
    }
    prefixed(prefix, Expr::Tuple(parts))
}

/// Flink lets a WHEN list several values, so each condition is a tuple.
fn case(parser: &mut Parser) -> Parsed<Expr> {
    let case_token = AttachedToken(parser.next_token());
    let operand = if parser.peek_keyword(Keyword::WHEN) { None } else { Some(Box::new(parser.parse_expr()?)) };
    let mut conditions = Vec::new();
    parser.expect_keyword(Keyword::WHEN)?;
    while conditions.is_empty() || parser.parse_keyword(Keyword::WHEN) {
        let tests = match operand {
            Some(_) => parser.parse_comma_separated(Parser::parse_expr)?,
            None => vec![parser.parse_expr()?],
        };
        parser.expect_keyword(Keyword::THEN)?;
        conditions.push(CaseWhen { condition: Expr::Tuple(tests), result: parser.parse_expr()? });
    }
    let else_result = if parser.parse_keyword(Keyword::ELSE) { Some(Box::new(parser.parse_expr()?)) } else { None };
    let end_token = AttachedToken(parser.expect_keyword(Keyword::END)?);
    Ok(Expr::Case { case_token, end_token, operand, conditions, else_result })
}
