//! Message digests, and Java's hash codes.

use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::encoding::{bytes_to_text, write_hex};
use super::prelude::*;

macro_rules! digest {
    ($name:literal, $algorithm:ty, $digits:literal, $start:literal) => {
        ScalarFunction {
            names: &[$name],
            params: &[required("value", Family::TextOrBytes)],
            returns: Returns::Type(TypeKind::Char($digits)),
            summary: concat!("The ", $name, " digest, as ", $digits, " hexadecimal digits."),
            example: (concat!("LEFT(", $name, "('abc'), 8)"), $start),
            prepare: |_| bytes_to_text(write_digest::<$algorithm>),
        }
    };
}

pub static FUNCTIONS: &[ScalarFunction] = &[
    digest!("MD5", Md5, 32, "90015098"),
    digest!("SHA1", Sha1, 40, "a9993e36"),
    digest!("SHA224", Sha224, 56, "23097d22"),
    digest!("SHA256", Sha256, 64, "ba7816bf"),
    digest!("SHA384", Sha384, 96, "cb00753f"),
    digest!("SHA512", Sha512, 128, "ddaf35a1"),
    ScalarFunction {
        names: &["SHA2"],
        params: &[required("value", Family::TextOrBytes), required("bits", Family::Integer)],
        returns: Returns::Type(TypeKind::VarChar(128)),
        summary: "The SHA-2 digest of 224, 256, 384 or 512 bits.",
        example: ("SHA2('abc', 256) = SHA256('abc')", "TRUE"),
        prepare: |_| {
            kernel(|args| {
                let (value, bits) = (args.text_or_bytes(0), args.ints(1));
                args.map_texts(|row, out| {
                    sha2_of(bits(row))?(value(row), out);
                    Ok(true)
                })
            })
        },
    },
    ScalarFunction {
        names: &["HASH_CODE"],
        params: &[required("value", Family::Any)],
        returns: Returns::Type(TypeKind::Int),
        summary: "Java's hash code of a boolean, an integer or a float. That of a string loses its sign.",
        example: ("HASH_CODE('abc')", "96354"),
        prepare: hash_code,
    },
];

fn write_digest<D: Digest>(bytes: &[u8], out: &mut String) {
    write_hex(&D::digest(bytes), out);
}

fn sha2_of(bits: i64) -> Result<fn(&[u8], &mut String)> {
    match bits {
        224 => Ok(write_digest::<Sha224>),
        256 => Ok(write_digest::<Sha256>),
        384 => Ok(write_digest::<Sha384>),
        512 => Ok(write_digest::<Sha512>),
        _ => Err(Error::invalid(format!("SHA-2 has no digest of {bits} bits")).hint("use 224, 256, 384 or 512")),
    }
}

fn hash_code(site: &Site) -> Result<Kernel> {
    let of_long = |bits: u64| i64::from((bits ^ bits >> 32) as i32);
    match site.kind(0) {
        TypeKind::Boolean => kernel(|args| {
            let value = args.bools(0);
            args.map(|row| Ok(if value(row) { 1231_i64 } else { 1237 }))
        }),
        TypeKind::TinyInt | TypeKind::SmallInt | TypeKind::Int | TypeKind::Date => kernel(|args| args.column(0)),
        TypeKind::BigInt => kernel(move |args| {
            let value = args.ints(0);
            args.map(|row| Ok(of_long(value(row) as u64)))
        }),
        kind @ (TypeKind::Float | TypeKind::Double) => kernel(move |args| {
            let (value, single) = (args.floats(0), kind == TypeKind::Float);
            args.map(|row| {
                Ok(of_long(if single { (value(row) as f32).to_bits().into() } else { value(row).to_bits() }))
            })
        }),
        kind if kind.is_text() => kernel(|args| {
            let text = args.texts(0);
            let step = |hash: i32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
            args.map(|row| Ok(i64::from(text(row).encode_utf16().fold(0, step).wrapping_abs())))
        }),
        kind => Err(Error::unsupported(format!("HASH_CODE of {kind}")).hint("CAST the value to STRING")),
    }
}
