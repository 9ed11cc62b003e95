//! The grammar of types.

use std::ops::RangeInclusive;
use std::sync::Arc;

use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::MAX_NESTING;
use super::dialect::Parsed;
use super::grammar::Words;
use super::{interval, literal};
use crate::data::decimal::MAX_PRECISION;
use crate::data::{Column, MAX_LENGTH, SqlType, TypeKind};

pub fn parse_type(parser: &mut Parser) -> Parsed<SqlType> {
    TypeParser { parser, depth: 0, half_closed: false }.sql_type()
}

struct TypeParser<'a, 'b> {
    parser: &'a mut Parser<'b>,
    depth: usize,
    /// A `>>` was read, and has closed only one of its two types.
    half_closed: bool,
}

impl TypeParser<'_, '_> {
    fn sql_type(&mut self) -> Parsed<SqlType> {
        let outer_depth = self.depth;
        self.descend()?;
        let mut ty = self.kind()?.nullable();
        while !self.half_closed {
            if self.parser.eat_words("NOT NULL") {
                ty.nullable = false;
            } else if self.parser.eat_words("ARRAY") {
                self.descend()?;
                ty = TypeKind::Array(ty.into()).nullable();
            } else if self.parser.eat_words("MULTISET") {
                self.descend()?;
                ty = TypeKind::Multiset(ty.into()).nullable();
            } else if !self.parser.eat_words("NULL") {
                break;
            }
        }
        self.depth = outer_depth;
        Ok(ty)
    }

    fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING { Err(ParserError::RecursionLimitExceeded) } else { Ok(()) }
    }

    fn kind(&mut self) -> Parsed<TypeKind> {
        let token = self.parser.next_token();
        let name = if let Token::Word(word) = &token.token { word.value.to_uppercase() } else { String::new() };
        let name = match name.as_str() {
            "CHAR" | "CHARACTER" if self.parser.eat_words("VARYING") => "VARCHAR",
            "BINARY" if self.parser.eat_words("VARYING") => "VARBINARY",
            name => name,
        };
        Ok(match name {
            "BOOLEAN" => TypeKind::Boolean,
            "TINYINT" => TypeKind::TinyInt,
            "SMALLINT" => TypeKind::SmallInt,
            "INT" | "INTEGER" => TypeKind::Int,
            "BIGINT" => TypeKind::BigInt,
            "FLOAT" | "REAL" => TypeKind::Float,
            "DOUBLE" => {
                self.parser.eat_words("PRECISION");
                TypeKind::Double
            }
            "DECIMAL" | "DEC" | "NUMERIC" => self.decimal()?,
            "STRING" => TypeKind::STRING,
            "BYTES" => TypeKind::BYTES,
            "CHAR" | "CHARACTER" => TypeKind::Char(self.size("length", 1..=MAX_LENGTH, 1)?),
            "VARCHAR" => TypeKind::VarChar(self.size("length", 1..=MAX_LENGTH, MAX_LENGTH)?),
            "BINARY" => TypeKind::Binary(self.size("length", 1..=MAX_LENGTH, 1)?),
            "VARBINARY" => TypeKind::VarBinary(self.size("length", 1..=MAX_LENGTH, MAX_LENGTH)?),
            "DATE" => TypeKind::Date,
            "TIME" | "TIMESTAMP" | "TIMESTAMP_LTZ" => {
                let precision = self.size("precision", 0..=9, if name == "TIME" { 0 } else { 6 })? as u8;
                self.parser.eat_words("WITHOUT TIME ZONE");
                match name {
                    "TIME" => TypeKind::Time(precision),
                    "TIMESTAMP" if !self.parser.eat_words("WITH LOCAL TIME ZONE") => TypeKind::Timestamp(precision),
                    _ => TypeKind::TimestampLtz(precision),
                }
            }
            "ARRAY" => self.in_angles(|this| Ok(TypeKind::Array(this.sql_type()?.into())))?,
            "MAP" => self.in_angles(|this| {
                let key = this.sql_type()?;
                this.parser.expect_token(&Token::Comma)?;
                Ok(TypeKind::Map(key.into(), this.sql_type()?.into()))
            })?,
            "ROW" if self.parser.consume_token(&Token::LParen) => {
                let row = self.fields()?;
                self.parser.expect_token(&Token::RParen)?;
                TypeKind::Row(row)
            }
            "ROW" => self.in_angles(|this| this.fields().map(TypeKind::Row))?,
            "STRUCTURED" => self.in_angles(|this| {
                let class = this.parser.parse_literal_string()?;
                this.parser.expect_token(&Token::Comma)?;
                Ok(TypeKind::Structured(class.into(), this.fields()?))
            })?,
            "MULTISET" => self.in_angles(|this| Ok(TypeKind::Multiset(this.sql_type()?.into())))?,
            "VARIANT" => TypeKind::Variant,
            "BITMAP" => TypeKind::Bitmap,
            "INTERVAL" => {
                let (first, last) = interval::parse_units(self.parser)?;
                let expected = "an interval of YEAR TO MONTH, or of a range within DAY TO SECOND";
                literal::interval_kind(&first, &last).or_else(|_| self.parser.expected(expected, token))?
            }
            "RAW" => return self.parser.expected("a type that weir supports; RAW holds Java objects", token),
            _ => return self.parser.expected("a type, such as INT, STRING, DECIMAL(10, 2) or TIMESTAMP(3)", token),
        })
    }

    fn number(&mut self, what: &str, range: RangeInclusive<u32>) -> Parsed<u32> {
        let token = self.parser.next_token();
        let number = if let Token::Number(digits, _) = &token.token { digits.parse().ok() } else { None };
        match number.filter(|number| range.contains(number)) {
            Some(number) => Ok(number),
            None => self.parser.expected(&format!("a {what} from {} to {}", range.start(), range.end()), token),
        }
    }

    fn size(&mut self, what: &str, range: RangeInclusive<u32>, default: u32) -> Parsed<u32> {
        if !self.parser.consume_token(&Token::LParen) {
            return Ok(default);
        }
        let size = self.number(what, range)?;
        self.parser.expect_token(&Token::RParen)?;
        Ok(size)
    }

    fn decimal(&mut self) -> Parsed<TypeKind> {
        if !self.parser.consume_token(&Token::LParen) {
            return Ok(TypeKind::Decimal(10, 0));
        }
        let precision = self.number("precision", 1..=MAX_PRECISION.into())?;
        let scale = if self.parser.consume_token(&Token::Comma) { self.number("scale", 0..=precision)? } else { 0 };
        self.parser.expect_token(&Token::RParen)?;
        Ok(TypeKind::Decimal(precision as u8, scale as u8))
    }

    fn in_angles(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<TypeKind>) -> Parsed<TypeKind> {
        self.parser.expect_token(&Token::Lt)?;
        let kind = inner(self)?;
        if !std::mem::take(&mut self.half_closed) {
            self.half_closed = self.depth > 1 && self.parser.consume_token(&Token::ShiftRight);
            if !self.half_closed {
                self.parser.expect_token(&Token::Gt)?;
            }
        }
        Ok(kind)
    }

    fn fields(&mut self) -> Parsed<Arc<[Column]>> {
        let mut fields: Vec<Column> = Vec::new();
        while fields.is_empty() || (!self.half_closed && self.parser.consume_token(&Token::Comma)) {
            let token = self.parser.peek_token();
            let name = self.parser.parse_identifier()?.value;
            if fields.iter().any(|field| field.name == name) {
                return self.parser.expected("a name that no other field of the row has", token);
            }
            fields.push(Column::new(name, self.sql_type()?));
            // A field may have a description.
            if !self.half_closed && matches!(self.parser.peek_token_ref().token, Token::SingleQuotedString(_)) {
                self.parser.advance_token();
            }
        }
        Ok(fields.into())
    }
}
