//! The `csv` format.
//!
//! [`header`] finds a file's delimiter and header. A chunk of the file is then cut into a [`grid::Grid`] of cells,
//! by [`scan`] if it is regular and by [`careful`] if not, and [`decode`] converts the cells a column at a time.

mod careful;
mod decode;
mod encode;
mod grid;
mod header;
mod scan;

use std::path::Path;
use std::sync::Arc;

use super::{Format, Shape};
use crate::catalog::OptionSpec;
use crate::catalog::OptionType::{Character, Choice, Flag, Text};
use crate::data::TypeKind;
use crate::error::{Error, Result, Span};
use crate::sql::ast::Ident;

pub use encode::for_results;

const DELIMITER: OptionSpec = OptionSpec::new(
    "csv.field-delimiter",
    Character,
    "What separates cells. Unless set, a comma is written, and `,` `;` tab or `|` is recognised in each file.",
);
const QUOTE: OptionSpec = OptionSpec::new("csv.quote-character", Character, "What encloses a cell.").or("\"");
const NO_QUOTE: OptionSpec =
    OptionSpec::new("csv.disable-quote-character", Flag, "Treat quotes as plain text.").or("false");
const ESCAPE: OptionSpec =
    OptionSpec::new("csv.escape-character", Character, "Makes the character after it plain text.");
const COMMENTS: OptionSpec = OptionSpec::new("csv.allow-comments", Flag, "Skip lines that start with `#`.").or("false");
const NULL: OptionSpec =
    OptionSpec::new("csv.null-literal", Text, "The cell that, without quotes, means NULL in any column.");
const ELEMENTS: OptionSpec =
    OptionSpec::new("csv.array-element-delimiter", Text, "What separates the parts of an ARRAY or a ROW in a cell.")
        .or(";");
const SKIP_FIRST: OptionSpec =
    OptionSpec::new("csv.ignore-first-line", Flag, "Skip each file's first line, for a header with other names.")
        .or("false");
const LENIENT: OptionSpec = OptionSpec::new(
    "csv.ignore-parse-errors",
    Flag,
    "Read a bad or missing cell as NULL and skip a row that is too long. Both are counted and reported.",
)
.or("false");
const SKIP_SHORT: OptionSpec = OptionSpec::new(
    "csv.fail-on-missing-columns",
    Flag,
    "Make `csv.ignore-parse-errors` skip a row that is too short, too. Without that option such a row is always an error.",
)
.or("false");
const TRIM: OptionSpec =
    OptionSpec::new("csv.trim-spaces", Flag, "Remove the spaces around strings that have no quotes.").or("false");
const EMPTY_IS_NULL: OptionSpec =
    OptionSpec::new("csv.empty-string-as-null", Flag, "Read an empty string as NULL.").or("false");
const DROP_EXTRA: OptionSpec =
    OptionSpec::new("csv.ignore-trailing-unmappable", Flag, "Drop the cells after the last column.").or("false");
const TRAILING_COMMA: OptionSpec =
    OptionSpec::new("csv.allow-trailing-comma", Flag, "Allow empty cells after the last column.").or("true");
const DECIMAL_MARK: OptionSpec = OptionSpec::new(
    "csv.decimal-separator",
    Choice(&[".", ","]),
    "The mark before a number's fraction. When set, the other mark may group thousands. Only for reading.",
);

pub const FORMAT: Format = Format {
    name: "csv",
    summary: "Delimited text. A first row that holds the names of all the columns is a header, and maps them by name.",
    extensions: &["csv", "tsv"],
    is_changelog: false,
    options: &[
        DELIMITER,
        QUOTE,
        NO_QUOTE,
        ESCAPE,
        COMMENTS,
        NULL,
        ELEMENTS,
        SKIP_FIRST,
        LENIENT,
        SKIP_SHORT,
        TRIM,
        EMPTY_IS_NULL,
        DROP_EXTRA,
        TRAILING_COMMA,
        DECIMAL_MARK,
        OptionSpec::new(
            "csv.write-bigdecimal-in-scientific-notation",
            Choice(&["false"]),
            "Decimals are always written plainly.",
        )
        .or("false"),
    ],
    opener: |shape, wanted| {
        Ok(Arc::new(header::CsvOpener { dialect: Dialect::of(shape)?, shape: shape.clone(), wanted: wanted.into() }))
    },
    encoder: encode::for_files,
};

/// Makes a tab the delimiter of a `.tsv` file that is about to be written, unless another is set.
pub fn default_to_tabs(path: &Path, shape: &mut Shape, table: &Span) {
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("tsv"))
        && shape.options.given(DELIMITER.key).is_none()
    {
        let [key, value] = [DELIMITER.key, "\t"].map(|text| Ident { text: text.into(), span: table.clone() });
        shape.options.set(key, value);
    }
}

/// The characters that give a file its structure. All are ASCII, so cutting at one never splits a character.
#[derive(Clone, Copy)]
struct Dialect {
    delimiter: u8,
    quote: Option<u8>,
    escape: Option<u8>,
    comments: bool,
}

impl Dialect {
    fn of(shape: &Shape) -> Result<Dialect> {
        let fits_a_cell = |kind: &TypeKind| match kind {
            TypeKind::Array(element) => !element.kind.is_nested(),
            TypeKind::Map(..) | TypeKind::Multiset(_) | TypeKind::Structured(..) => false,
            _ => !kind.fields().iter().any(|field| field.ty.kind.is_nested()),
        };
        if let Some(column) = shape.columns.iter().find(|column| !fits_a_cell(&column.ty.kind)) {
            let error =
                Error::invalid(format!("a CSV cell cannot hold column `{}`, which is {}", column.name, column.ty.kind));
            return Err(error.hint("use 'format' = 'json'"));
        }
        let options = &shape.options;
        let quote = options.character(&QUOTE).filter(|_| !options.flag(&NO_QUOTE));
        let delimiter = options.character(&DELIMITER).unwrap_or(b',');
        // A quote that escapes itself is what every CSV file has anyway.
        let escape = options.character(&ESCAPE).filter(|escape| Some(*escape) != quote);
        if [quote, escape].contains(&Some(delimiter)) || options.is(&ELEMENTS, "") {
            return Err(Error::invalid("the delimiters must not be empty, or the quote or escape character"));
        }
        Ok(Dialect { delimiter, quote, escape, comments: options.flag(&COMMENTS) })
    }
}
