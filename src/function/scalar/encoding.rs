//! Between text and bytes: character sets, base64, hexadecimal and binary digits.

use std::fmt::Write;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::pattern::Patterns;
use super::prelude::*;
use crate::data::Charset;
use crate::data::text::hex_digits;
use crate::error::quoted;

/// Reads what Java's decoder does: padding may be left out.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

pub static FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        names: &["ENCODE"],
        params: &[required("text", Family::Text), required("charset", Family::Text)],
        returns: Returns::Type(TypeKind::BYTES),
        summary: "The bytes of the text in a character set, such as UTF-8, UTF-16, ISO-8859-1 or EUC-KR. A character \
            that the set lacks becomes `?`.",
        example: ("ENCODE('é', 'UTF-8')", "x'c3a9'"),
        prepare: |site| {
            let charsets = Patterns::new(site, 1, Charset::named)?;
            kernel(move |args| {
                let (text, mut charset) = (args.texts(0), charsets.reader(args));
                args.map_bytes(|row, out| {
                    charset.at(row)?.encode(text(row), out);
                    Ok(true)
                })
            })
        },
    },
    ScalarFunction {
        names: &["DECODE"],
        params: &[required("bytes", Family::Bytes), required("charset", Family::Text)],
        returns: Returns::Type(TypeKind::STRING),
        summary: "The text that the bytes hold in a character set. Bytes that are not valid in it become U+FFFD.",
        example: ("DECODE(x'e9', 'ISO-8859-1')", "é"),
        prepare: |site| {
            let charsets = Patterns::new(site, 1, Charset::named)?;
            kernel(move |args| {
                let (bytes, mut charset) = (args.bytes(0), charsets.reader(args));
                args.map_texts(|row, out| {
                    out.push_str(&charset.at(row)?.decode(bytes(row)).0);
                    Ok(true)
                })
            })
        },
    },
    ScalarFunction {
        names: &["TO_BASE64"],
        params: &[required("value", Family::TextOrBytes)],
        returns: Returns::Type(TypeKind::STRING),
        summary: "The bytes in base64.",
        example: ("TO_BASE64('weir')", "d2Vpcg=="),
        prepare: |_| bytes_to_text(|bytes, out| BASE64.encode_string(bytes, out)),
    },
    ScalarFunction {
        names: &["FROM_BASE64"],
        params: &[required("base64", Family::TextOrBytes)],
        returns: Returns::Type(TypeKind::STRING),
        summary: "The UTF-8 text that the base64 holds.",
        example: ("FROM_BASE64('d2Vpcg==')", "weir"),
        prepare: |_| {
            kernel(|args| {
                let (encoded, mut bytes) = (args.text_or_bytes(0), Vec::new());
                args.map_texts(|row, out| {
                    bytes.clear();
                    BASE64.decode_vec(encoded(row), &mut bytes).map_err(|_| {
                        Error::invalid(format!("{} is not base64", quoted(&String::from_utf8_lossy(encoded(row)))))
                            .hint("base64 has only letters, digits, + and /, and = at its end")
                    })?;
                    out.push_str(&String::from_utf8_lossy(&bytes));
                    Ok(true)
                })
            })
        },
    },
    ScalarFunction {
        names: &["BIN", "HEX"],
        params: &[required("number", Family::Integer)],
        returns: Returns::Type(TypeKind::STRING),
        summary: "The number in base 2 or 16; a negative one as 64 bits of two's complement.",
        example: ("HEX(255)", "FF"),
        prepare: |site| {
            let binary = site.name == "BIN";
            kernel(move |args| {
                let number = args.ints(0);
                args.map_texts(|row, out| {
                    Ok(if binary { write!(out, "{:b}", number(row)) } else { write!(out, "{:X}", number(row)) }.is_ok())
                })
            })
        },
    },
    ScalarFunction {
        names: &["HEX"],
        params: &[required("value", Family::TextOrBytes)],
        returns: Returns::Type(TypeKind::STRING),
        summary: "Two hexadecimal digits for each byte.",
        example: ("HEX('Jo')", "4A6F"),
        prepare: |_| {
            bytes_to_text(|bytes, out| {
                write_hex(bytes, out);
                out.make_ascii_uppercase();
            })
        },
    },
    ScalarFunction {
        names: &["UNHEX"],
        params: &[required("digits", Family::Text)],
        returns: Returns::Nullable(TypeKind::BYTES),
        summary: "The bytes that hexadecimal digits stand for, or NULL. Of an odd number of digits, the first gives a \
            zero byte.",
        example: ("UNHEX('4A6f')", "x'4a6f'"),
        prepare: |_| {
            kernel(|args| {
                let digits = args.text_or_bytes(0);
                args.map_bytes(|row, out| {
                    let bytes = digits(row).rchunks(2).rev().map(|digits| match *digits {
                        [high, low] => hex_byte(high, low),
                        _ => digits[0].is_ascii_hexdigit().then_some(0),
                    });
                    out.extend(bytes.map_while(|byte| byte));
                    Ok(out.len() == digits(row).len().div_ceil(2))
                })
            })
        },
    },
];

pub fn write_hex(bytes: &[u8], out: &mut String) {
    out.extend(hex_digits(bytes).map(char::from));
}

fn hex_byte(high: u8, low: u8) -> Option<u8> {
    Some((char::from(high).to_digit(16)? << 4 | char::from(low).to_digit(16)?) as u8)
}

/// A function from the bytes of a string, or from bytes, to a string.
pub fn bytes_to_text(write: impl Fn(&[u8], &mut String) + Send + Sync + 'static) -> Result<Kernel> {
    kernel(move |args| {
        let bytes = args.text_or_bytes(0);
        args.map_texts(|row, out| {
            write(bytes(row), out);
            Ok(true)
        })
    })
}
