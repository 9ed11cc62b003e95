//! Flink's types, and how each is laid out in memory.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields};

use super::decimal::MAX_PRECISION;
use crate::error::{Error, Result};

/// The length of STRING and BYTES.
pub const MAX_LENGTH: u32 = i32::MAX as u32;

/// A type without its nullability.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the variants are SQL's own names")]
pub enum TypeKind {
    /// The type of a bare NULL.
    Null,
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    /// Precision and scale.
    Decimal(u8, u8),
    Char(u32),
    VarChar(u32),
    Binary(u32),
    VarBinary(u32),
    /// Held as days since 1970.
    Date,
    /// Held as milliseconds since midnight.
    Time(u8),
    /// Held as milli-, micro- or nanoseconds since 1970: the coarsest that fits the precision.
    Timestamp(u8),
    /// An instant, held like a timestamp in UTC.
    TimestampLtz(u8),
    IntervalMonths,
    IntervalMillis,
    Array(Arc<SqlType>),
    /// Held as a list of key and value pairs.
    Map(Arc<SqlType>, Arc<SqlType>),
    /// Held as a map from each element to its count.
    Multiset(Arc<SqlType>),
    Row(Arc<[Column]>),
    /// A row that carries the name of a class.
    Structured(Arc<str>, Arc<[Column]>),
    /// Held as the bytes of its JSON text, in one form for equal values.
    Variant,
    /// A set of 32-bit integers, held as bytes.
    Bitmap,
}

/// A SQL type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SqlType {
    /// What the values are.
    pub kind: TypeKind,
    /// False for `NOT NULL`.
    pub nullable: bool,
}

/// A named column of a result, or a field of a ROW.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    /// The name, in its own letter case.
    pub name: String,
    /// The type.
    pub ty: SqlType,
}

impl Column {
    /// The column that [`ChangeBatch::with_kind_column`](super::ChangeBatch::with_kind_column) adds.
    pub fn of_kinds() -> Self {
        Column::new("op", TypeKind::STRING.not_null())
    }

    pub(crate) fn new(name: impl Into<String>, ty: SqlType) -> Self {
        Column { name: name.into(), ty }
    }
}

/// The array that holds a type. Every integer and time shares `Int`, so that kernels are written once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Bool,
    Int,
    Float,
    Decimal,
    Text,
    Bytes,
    List,
    Struct,
}

impl TypeKind {
    pub(crate) const STRING: TypeKind = TypeKind::VarChar(MAX_LENGTH);
    pub(crate) const BYTES: TypeKind = TypeKind::VarBinary(MAX_LENGTH);

    pub(crate) const fn nullable(self) -> SqlType {
        SqlType { kind: self, nullable: true }
    }

    pub(crate) const fn not_null(self) -> SqlType {
        SqlType { kind: self, nullable: false }
    }

    pub(crate) const fn nullable_if(self, nullable: bool) -> SqlType {
        SqlType { kind: self, nullable }
    }

    pub(crate) fn layout(&self) -> Layout {
        use TypeKind::*;
        match self {
            Null | Boolean => Layout::Bool,
            TinyInt | SmallInt | Int | BigInt | Date | Time(_) | Timestamp(_) | TimestampLtz(_) => Layout::Int,
            IntervalMonths | IntervalMillis => Layout::Int,
            Float | Double => Layout::Float,
            Decimal(..) => Layout::Decimal,
            Char(_) | VarChar(_) => Layout::Text,
            Binary(_) | VarBinary(_) | Variant | Bitmap => Layout::Bytes,
            Array(_) | Map(..) | Multiset(_) => Layout::List,
            Row(_) | Structured(..) => Layout::Struct,
        }
    }

    pub(crate) fn arrow(&self) -> DataType {
        match self.layout() {
            Layout::Bool => DataType::Boolean,
            Layout::Int => DataType::Int64,
            Layout::Float => DataType::Float64,
            // The scale that counts is the SQL type's; Arrow's stays at its default.
            Layout::Decimal => DataType::Decimal128(MAX_PRECISION, 10),
            Layout::Text => DataType::Utf8View,
            Layout::Bytes => DataType::BinaryView,
            Layout::List => DataType::new_list(self.element().kind.arrow(), true),
            Layout::Struct => DataType::Struct(arrow_fields(self.fields().iter().map(|field| field.ty.kind.arrow()))),
        }
    }

    /// What a list holds: an array's element, or the entry of a map or a multiset.
    pub(crate) fn element(&self) -> SqlType {
        match self {
            TypeKind::Array(element) => SqlType::clone(element),
            TypeKind::Map(key, value) => {
                let entry = [Column::new("key", SqlType::clone(key)), Column::new("value", SqlType::clone(value))];
                TypeKind::Row(entry.into()).not_null()
            }
            TypeKind::Multiset(element) => TypeKind::Map(element.clone(), TypeKind::Int.not_null().into()).element(),
            _ => TypeKind::Null.nullable(),
        }
    }

    /// The fields of a ROW or a structured type; none for other types.
    pub(crate) fn fields(&self) -> &[Column] {
        if let TypeKind::Row(fields) | TypeKind::Structured(_, fields) = self { fields } else { &[] }
    }

    pub(crate) fn is_integer(&self) -> bool {
        matches!(self, TypeKind::TinyInt | TypeKind::SmallInt | TypeKind::Int | TypeKind::BigInt)
    }

    /// Whether this is an integer, a decimal or a floating-point type.
    pub fn is_numeric(&self) -> bool {
        self.is_integer() || matches!(self.layout(), Layout::Float | Layout::Decimal)
    }

    pub(crate) fn is_text(&self) -> bool {
        self.layout() == Layout::Text
    }

    /// BINARY, VARBINARY or BYTES, but not the other types that are held as bytes.
    pub(crate) fn is_binary(&self) -> bool {
        matches!(self, TypeKind::Binary(_) | TypeKind::VarBinary(_))
    }

    pub(crate) fn is_nested(&self) -> bool {
        matches!(self.layout(), Layout::List | Layout::Struct)
    }

    pub(crate) fn is_interval(&self) -> bool {
        matches!(self, TypeKind::IntervalMonths | TypeKind::IntervalMillis)
    }

    /// DATE, TIME or either TIMESTAMP.
    pub(crate) fn is_datetime(&self) -> bool {
        matches!(self, TypeKind::Date | TypeKind::Time(_)) || self.timestamp_precision().is_some()
    }

    /// Whether it can place a row in time.
    pub(crate) fn is_date_or_timestamp(&self) -> bool {
        *self == TypeKind::Date || self.timestamp_precision().is_some()
    }

    pub(crate) fn timestamp_precision(&self) -> Option<u8> {
        match self {
            TypeKind::Timestamp(precision) | TypeKind::TimestampLtz(precision) => Some(*precision),
            _ => None,
        }
    }

    pub(crate) fn integer_range(&self) -> RangeInclusive<i64> {
        match self {
            TypeKind::TinyInt => i8::MIN.into()..=i8::MAX.into(),
            TypeKind::SmallInt => i16::MIN.into()..=i16::MAX.into(),
            TypeKind::Int | TypeKind::IntervalMonths => i32::MIN.into()..=i32::MAX.into(),
            _ => i64::MIN..=i64::MAX,
        }
    }

    /// Precision and scale of an integer or a decimal.
    pub(crate) fn digits(&self) -> Option<(u8, u8)> {
        match self {
            TypeKind::TinyInt => Some((3, 0)),
            TypeKind::SmallInt => Some((5, 0)),
            TypeKind::Int => Some((10, 0)),
            TypeKind::BigInt => Some((19, 0)),
            TypeKind::Decimal(precision, scale) => Some((*precision, *scale)),
            _ => None,
        }
    }

    /// The digits after the point of an exact number.
    pub(crate) fn scale(&self) -> u8 {
        self.digits().map_or(0, |(_, scale)| scale)
    }

    /// The most characters or bytes that a string type holds.
    pub(crate) fn length(&self) -> u32 {
        match self {
            TypeKind::Char(n) | TypeKind::VarChar(n) | TypeKind::Binary(n) | TypeKind::VarBinary(n) => *n,
            _ => MAX_LENGTH,
        }
    }

    /// The narrowest type that holds the values of both, as CASE and UNION need.
    pub(crate) fn common(&self, other: &TypeKind) -> Option<TypeKind> {
        use TypeKind::*;
        let (a, b) = (self, other);
        Some(match (a, b) {
            _ if a == b => a.clone(),
            (Null, kind) | (kind, Null) => kind.clone(),
            _ if a.is_integer() && b.is_integer() => if a.digits() > b.digits() { a } else { b }.clone(),
            (Float, kind) | (kind, Float) if kind.is_integer() => Float,
            (Float | Double, kind) | (kind, Float | Double) if kind.is_numeric() => Double,
            _ if a.is_numeric() && b.is_numeric() => {
                let ((p1, s1), (p2, s2)) = (a.digits()?, b.digits()?);
                let whole = (p1 - s1).max(p2 - s2);
                let scale = s1.max(s2).min(MAX_PRECISION - whole);
                Decimal(whole + scale, scale)
            }
            _ if a.is_text() && b.is_text() => VarChar(a.length().max(b.length())),
            (Binary(m) | VarBinary(m), Binary(n) | VarBinary(n)) => VarBinary(*m.max(n)),
            (Time(p), Time(q)) => Time(*p.max(q)),
            (Timestamp(p), Timestamp(q)) => Timestamp(*p.max(q)),
            (Timestamp(p) | TimestampLtz(p), Timestamp(q) | TimestampLtz(q)) => TimestampLtz(*p.max(q)),
            (Date, kind @ (Timestamp(_) | TimestampLtz(_))) | (kind @ (Timestamp(_) | TimestampLtz(_)), Date) => {
                kind.clone()
            }
            (Array(x), Array(y)) => Array(x.common(y)?.into()),
            (Map(k1, v1), Map(k2, v2)) => Map(k1.common(k2)?.into(), v1.common(v2)?.into()),
            (Multiset(x), Multiset(y)) => Multiset(x.common(y)?.into()),
            (Row(x), Row(y)) => Row(common_fields(x, y)?),
            (Structured(class, x), Structured(other, y)) if class == other => {
                Structured(class.clone(), common_fields(x, y)?)
            }
            _ => return None,
        })
    }
}

fn common_fields(x: &[Column], y: &[Column]) -> Option<Arc<[Column]>> {
    let fields = x.iter().zip(y).map(|(x, y)| Some(Column::new(&x.name, x.ty.common(&y.ty)?)));
    (x.len() == y.len()).then(|| fields.collect())?
}

fn declared(fields: &[Column]) -> String {
    let fields = fields.iter().map(|field| format!("`{}` {}", field.name.replace('`', "``"), field.ty));
    fields.collect::<Vec<_>>().join(", ")
}

/// Struct fields are named by position, so that rows that differ only in names share a layout.
pub(super) fn arrow_fields(types: impl Iterator<Item = DataType>) -> Fields {
    types.enumerate().map(|(index, ty)| Field::new(index.to_string(), ty, true)).collect()
}

impl SqlType {
    pub(crate) fn common(&self, other: &SqlType) -> Option<SqlType> {
        Some(self.kind.common(&other.kind)?.nullable_if(self.nullable || other.nullable))
    }

    /// The type that holds the values of all.
    pub(crate) fn common_of<'a>(types: impl IntoIterator<Item = &'a SqlType>) -> Result<SqlType> {
        types.into_iter().try_fold(TypeKind::Null.not_null(), |common, ty| {
            let mixed = || Error::invalid(format!("{} and {} have no type in common", common.kind, ty.kind));
            common.common(ty).ok_or_else(|| mixed().hint("CAST them to one type"))
        })
    }

    pub(crate) fn with_nullable(&self, nullable: bool) -> SqlType {
        self.kind.clone().nullable_if(nullable)
    }
}

impl fmt::Display for TypeKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        use TypeKind::*;
        match self {
            Null => f.write_str("NULL"),
            Boolean => f.write_str("BOOLEAN"),
            TinyInt => f.write_str("TINYINT"),
            SmallInt => f.write_str("SMALLINT"),
            Int => f.write_str("INT"),
            BigInt => f.write_str("BIGINT"),
            Float => f.write_str("FLOAT"),
            Double => f.write_str("DOUBLE"),
            Decimal(precision, scale) => write!(f, "DECIMAL({precision}, {scale})"),
            Char(length) => write!(f, "CHAR({length})"),
            VarChar(MAX_LENGTH) => f.write_str("STRING"),
            VarChar(length) => write!(f, "VARCHAR({length})"),
            Binary(length) => write!(f, "BINARY({length})"),
            VarBinary(MAX_LENGTH) => f.write_str("BYTES"),
            VarBinary(length) => write!(f, "VARBINARY({length})"),
            Date => f.write_str("DATE"),
            Time(precision) => write!(f, "TIME({precision})"),
            Timestamp(precision) => write!(f, "TIMESTAMP({precision})"),
            TimestampLtz(precision) => write!(f, "TIMESTAMP_LTZ({precision})"),
            IntervalMonths => f.write_str("INTERVAL MONTH"),
            IntervalMillis => f.write_str("INTERVAL SECOND(3)"),
            Array(element) => write!(f, "ARRAY<{element}>"),
            Map(key, value) => write!(f, "MAP<{key}, {value}>"),
            Multiset(element) => write!(f, "MULTISET<{element}>"),
            Row(fields) => write!(f, "ROW<{}>", declared(fields)),
            Structured(class, fields) => write!(f, "STRUCTURED<'{}', {}>", class.replace('\'', "''"), declared(fields)),
            Variant => f.write_str("VARIANT"),
            Bitmap => f.write_str("BITMAP"),
        }
    }
}

impl fmt::Display for SqlType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.kind, if self.nullable { "" } else { " NOT NULL" })
    }
}
