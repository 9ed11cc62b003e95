//! The codes of characters, and what kind of characters a string holds.

use regex::Regex;

use super::prelude::*;

pub static FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        names: &["ASCII"],
        params: &[required("text", Family::Text)],
        returns: Returns::Type(TypeKind::Int),
        summary: "The code point of the first character, or 0.",
        example: ("ASCII('Abc')", "65"),
        prepare: |_| {
            kernel(|args| {
                let text = args.texts(0);
                args.map(|row| Ok(text(row).chars().next().map_or(0, |ch| ch as i64)))
            })
        },
    },
    ScalarFunction {
        names: &["CHR"],
        params: &[required("code", Family::Integer)],
        returns: Returns::Type(TypeKind::STRING),
        summary: "The character with this code, modulo 256. A negative code gives the empty string.",
        example: ("CHR(65)", "A"),
        prepare: |_| {
            kernel(|args| {
                let code = args.ints(0);
                args.map_texts(|row, out| {
                    out.extend((code(row) >= 0).then(|| char::from(code(row) as u8)));
                    Ok(true)
                })
            })
        },
    },
    ScalarFunction {
        names: &["IS_DIGIT"],
        params: &[required("value", Family::Any)],
        returns: Returns::NotNull(TypeKind::Boolean),
        summary: "Whether it is an integer or a string of digits; FALSE for NULL.",
        example: ("IS_DIGIT('2024')", "TRUE"),
        prepare: |site| classify(site, r"^\p{Nd}+$", site.kind(0).is_integer()),
    },
    ScalarFunction {
        names: &["IS_ALPHA"],
        params: &[required("value", Family::Any)],
        returns: Returns::NotNull(TypeKind::Boolean),
        summary: "Whether it is a string of letters; FALSE for NULL.",
        example: ("IS_ALPHA('Huế')", "TRUE"),
        prepare: |site| classify(site, r"^\p{L}+$", false),
    },
    ScalarFunction {
        names: &["IS_DECIMAL"],
        params: &[required("value", Family::Any)],
        returns: Returns::NotNull(TypeKind::Boolean),
        summary: "Whether it is an integer, a float or a string that reads as one; FALSE for NULL.",
        example: ("IS_DECIMAL('-1.5e3')", "TRUE"),
        prepare: |site| {
            let double = r"^[\x00- ]*[+-]?(NaN|Infinity|([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?[fFdD]?)[\x00- ]*$";
            classify(site, double, site.kind(0).is_integer() || site.kind(0).layout() == Layout::Float)
        },
    },
];

/// Tests a string against the regular expression. Values of any other type all give `otherwise`.
fn classify(site: &Site, regex: &str, otherwise: bool) -> Result<Kernel> {
    let (regex, is_text) = (Regex::new(regex).map_err(Error::internal)?, site.kind(0).is_text());
    kernel(move |args| {
        let text = is_text.then(|| args.texts(0));
        let passes = |row| text.as_ref().map_or(otherwise, |text| regex.is_match(text(row)));
        args.with_nulls().test(|row| !args.is_null(0, row) && passes(row))
    })
}
