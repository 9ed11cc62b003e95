//! The grammar of the JSON functions. Their clauses become plain arguments, or a suffix of the function's name.

use sqlparser::ast::{CastKind, DuplicateTreatment, Expr, Ident, Value, WindowType};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Span, Token};

use super::dialect::{FlinkDialect, Parsed, call, function};
use super::grammar::Words;
use super::types::parse_type;
use crate::data::TypeKind;

/// The name under which a value that is JSON already is passed to a constructor.
const EMBEDDED: &str = "JSON";

/// Reads a call of a JSON function that has clauses, if one comes next.
pub fn parse_call(dialect: &FlinkDialect, parser: &mut Parser) -> Option<Parsed<Expr>> {
    const NAMES: [&str; 8] = [
        "JSON_EXISTS",
        "JSON_VALUE",
        "JSON_QUERY",
        "JSON_OBJECT",
        "JSON_ARRAY",
        "JSON_OBJECTAGG",
        "JSON_ARRAYAGG",
        EMBEDDED,
    ];
    let name = NAMES.into_iter().find(|name| parser.at_words(name))?;
    if name == EMBEDDED {
        let error = "an expression; JSON() can only be a value in JSON_OBJECT or JSON_ARRAY";
        return Some(parser.expected_ref(error, parser.peek_token_ref()));
    }
    let span = parser.next_token().span;
    parser.advance_token();
    let mut grammar = JsonGrammar { dialect, parser, span };
    Some(match name {
        "JSON_EXISTS" | "JSON_VALUE" | "JSON_QUERY" => grammar.query(name),
        _ => grammar.constructor(name),
    })
}

struct JsonGrammar<'a, 'b> {
    dialect: &'a FlinkDialect,
    parser: &'a mut Parser<'b>,
    /// Of the function's name.
    span: Span,
}

impl JsonGrammar<'_, '_> {
    fn constant(&self, value: Value) -> Expr {
        Expr::Value(value.with_span(self.span))
    }

    fn text(&self, text: &str) -> Expr {
        self.constant(Value::SingleQuotedString(text.into()))
    }

    fn cast(&self, expr: Expr, kind: TypeKind) -> Expr {
        let data_type = self.dialect.remember(kind.nullable(), None);
        Expr::Cast { kind: CastKind::DoubleColon, expr: expr.into(), data_type, format: None }
    }

    fn call(&self, name: &str, args: Vec<Expr>) -> Expr {
        call(Ident::with_span(self.span, name), args)
    }

    fn expected<T>(&self, what: &str) -> Parsed<T> {
        self.parser.expected_ref(what, self.parser.peek_token_ref())
    }

    /// Gives `(json, path, fails_on, on_error, on_empty, wrapper)`, as far as the function has them.
    fn query(&mut self, name: &str) -> Parsed<Expr> {
        let json = self.parser.parse_expr()?;
        self.parser.expect_token(&Token::Comma)?;
        let path = self.parser.parse_expr()?;
        let returning = self.returning(name)?;
        let as_array = matches!(returning, TypeKind::Array(_));
        let wrapper = if name == "JSON_QUERY" { Some(self.wrapper()?) } else { None };
        let (mut fails_on, mut fallbacks) = (String::new(), [None, None]);
        let events = if name == "JSON_EXISTS" { &["ON ERROR"][..] } else { &["ON ERROR", "ON EMPTY"] };
        while !self.parser.consume_token(&Token::RParen) {
            let fails = self.parser.eat_words("ERROR");
            let fallback = if fails { self.constant(Value::Null) } else { self.fallback(name, as_array)? };
            let open = |index: &usize| fallbacks[*index].is_none() && self.parser.eat_words(events[*index]);
            let Some(event) = (0..events.len()).find(open) else {
                return self.expected(&format!("{}, at most once", events.join(" or ")));
            };
            fails_on += if fails { events[event] } else { "" };
            fallbacks[event] = Some(fallback);
        }
        let unsaid = || self.constant(if name == "JSON_EXISTS" { Value::Boolean(false) } else { Value::Null });
        let fallbacks = fallbacks.into_iter().take(events.len()).map(|fallback| fallback.unwrap_or_else(unsaid));
        let args = [json, path, self.text(&fails_on)].into_iter().chain(fallbacks).chain(wrapper).collect();
        let call = self.call(if as_array { "JSON_QUERY_ARRAY" } else { name }, args);
        // Flink cuts no string to the length that RETURNING gives.
        Ok(if as_array || returning.is_text() { call } else { self.cast(call, returning) })
    }

    fn returning(&mut self, name: &str) -> Parsed<TypeKind> {
        if name == "JSON_EXISTS" || !self.parser.eat_words("RETURNING") {
            return Ok(TypeKind::STRING);
        }
        let first = self.parser.peek_token();
        match parse_type(self.parser)?.kind {
            kind if kind.is_text() || (name == "JSON_VALUE" && !kind.is_nested()) => Ok(kind),
            TypeKind::Array(element) if name == "JSON_QUERY" && element.kind.is_text() => Ok(TypeKind::Array(element)),
            _ if name == "JSON_QUERY" => self.parser.expected("STRING or ARRAY<STRING>", first),
            _ => self.parser.expected("the type of a single value; JSON_QUERY returns arrays and objects", first),
        }
    }

    fn wrapper(&mut self) -> Parsed<Expr> {
        let wrapper = if self.parser.eat_words("WITH CONDITIONAL") {
            "CONDITIONAL"
        } else if self.parser.eat_words("WITH UNCONDITIONAL") || self.parser.eat_words("WITH") {
            "UNCONDITIONAL"
        } else if self.parser.eat_words("WITHOUT") {
            ""
        } else {
            return Ok(self.text(""));
        };
        self.parser.eat_words("ARRAY");
        if self.parser.eat_words("WRAPPER") { Ok(self.text(wrapper)) } else { self.expected("WRAPPER") }
    }

    /// The value before ON EMPTY or ON ERROR.
    fn fallback(&mut self, name: &str, as_array: bool) -> Parsed<Expr> {
        let mut eat = |words| self.parser.eat_words(words);
        let value = match name {
            "JSON_EXISTS" if eat("TRUE") => Value::Boolean(true),
            "JSON_EXISTS" if eat("FALSE") => Value::Boolean(false),
            "JSON_EXISTS" if eat("UNKNOWN") => Value::Null,
            "JSON_EXISTS" => return self.expected("TRUE, FALSE, UNKNOWN, ERROR or `)`"),
            _ if eat("NULL") => Value::Null,
            // These are spelled as JSON spells them.
            "JSON_VALUE" if eat("DEFAULT TRUE") => Value::SingleQuotedString("true".into()),
            "JSON_VALUE" if eat("DEFAULT FALSE") => Value::SingleQuotedString("false".into()),
            "JSON_VALUE" if eat("DEFAULT") => {
                return self.parser.parse_expr().map(|value| self.cast(value, TypeKind::STRING));
            }
            "JSON_VALUE" => return self.expected("NULL, DEFAULT, ERROR or `)`"),
            _ if eat("EMPTY ARRAY") => Value::SingleQuotedString("[]".into()),
            _ if as_array => return self.expected("NULL, EMPTY ARRAY, ERROR or `)`"),
            _ if eat("EMPTY OBJECT") => Value::SingleQuotedString("{}".into()),
            _ => return self.expected("NULL, EMPTY ARRAY, EMPTY OBJECT, ERROR or `)`"),
        };
        Ok(self.constant(value))
    }

    /// JSON_OBJECT, JSON_ARRAY, or the aggregate of either.
    fn constructor(&mut self, name: &str) -> Parsed<Expr> {
        let (is_object, is_aggregate) = (name.starts_with("JSON_OBJECT"), name.ends_with("AGG"));
        let distinct = (is_aggregate && self.parser.eat_words("DISTINCT")).then_some(DuplicateTreatment::Distinct);
        let [usual, other] =
            if is_object { ["NULL ON NULL", "ABSENT ON NULL"] } else { ["ABSENT ON NULL", "NULL ON NULL"] };
        let mut args = Vec::new();
        let mut more = is_aggregate
            || !(self.parser.peek_token_ref().token == Token::RParen
                || self.parser.at_words(usual)
                || self.parser.at_words(other));
        while more {
            if is_object {
                args.push(self.key()?);
            }
            args.push(self.value()?);
            more = !is_aggregate && self.parser.consume_token(&Token::Comma);
        }
        let is_other = !self.parser.eat_words(usual) && self.parser.eat_words(other) && !args.is_empty();
        if !self.parser.consume_token(&Token::RParen) {
            return self.expected("NULL ON NULL, ABSENT ON NULL or `)`");
        }
        let name = if is_other { format!("{name}_{}", other.replace(' ', "_")) } else { name.into() };
        let mut function = function(Ident::with_span(self.span, name), args, distinct);
        if is_aggregate && self.parser.eat_words("FILTER") {
            self.parser.expect_token(&Token::LParen)?;
            self.parser.expect_keyword(Keyword::WHERE)?;
            function.filter = Some(self.parser.parse_expr()?.into());
            self.parser.expect_token(&Token::RParen)?;
        }
        if is_aggregate && self.parser.eat_words("OVER") {
            function.over = Some(match self.parser.consume_token(&Token::LParen) {
                true => WindowType::WindowSpec(self.parser.parse_window_spec()?),
                false => WindowType::NamedWindow(self.parser.parse_identifier()?),
            });
        }
        Ok(Expr::Function(function))
    }

    /// `[KEY] key VALUE`, or `key :`.
    fn key(&mut self) -> Parsed<Expr> {
        // A column may be named `key`, and its value `value`.
        let names_column = self.parser.at_words("KEY VALUE") && !self.parser.at_words("KEY VALUE VALUE")
            || self.parser.at_words("KEY VALUE VALUE")
                && !matches!(self.parser.peek_nth_token_ref(3).token, Token::Word(_))
            || matches!(self.parser.peek_nth_token_ref(1).token, Token::Colon | Token::StringConcat);
        if !names_column {
            self.parser.eat_words("KEY");
        }
        let key = self.parser.parse_expr()?;
        if self.parser.eat_words("VALUE") || self.parser.consume_token(&Token::Colon) {
            Ok(key)
        } else {
            self.expected("VALUE")
        }
    }

    /// What another constructor makes goes in as JSON, and not as a string.
    fn value(&mut self) -> Parsed<Expr> {
        if self.parser.at_words(EMBEDDED) && self.parser.peek_nth_token_ref(1).token == Token::LParen {
            let name = self.parser.parse_identifier()?;
            self.parser.advance_token();
            let json = self.parser.parse_expr()?;
            self.parser.expect_token(&Token::RParen)?;
            return Ok(call(name, vec![json]));
        }
        let value = self.parser.parse_expr()?;
        Ok(if is_constructor(&value) { self.call(EMBEDDED, vec![value]) } else { value })
    }
}

fn is_constructor(expr: &Expr) -> bool {
    match expr {
        Expr::Nested(inner) => is_constructor(inner),
        Expr::Function(function) => {
            let name = function.name.to_string();
            (name.starts_with("JSON_OBJECT") || name.starts_with("JSON_ARRAY")) && !name.contains("AGG")
        }
        _ => false,
    }
}
