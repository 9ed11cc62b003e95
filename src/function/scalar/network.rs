//! URLs and IPv4 addresses.

use std::fmt::Write;
use std::net::Ipv4Addr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::prelude::*;
use super::search::pieces;
use super::text::rewrite;

/// What an HTML form escapes, but for the space, which becomes `+`.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'*');

/// The protocols that Java knows. A URL of any other is invalid in Flink.
const PROTOCOLS: [&str; 6] = ["https", "http", "ftp", "file", "jar", "mailto"];

pub static FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        names: &["PARSE_URL"],
        params: &[required("url", Family::Text), required("part", Family::Text), optional("key", Family::Text)],
        returns: Returns::Nullable(TypeKind::STRING),
        summary: "A part of an http, https, ftp, file, jar or mailto URL, or NULL: 'PROTOCOL', 'AUTHORITY', 'USERINFO', \
            'HOST', 'FILE', 'PATH', 'QUERY' or 'REF'. With a key, that parameter of the 'QUERY'.",
        example: ("PARSE_URL('https://example.com/a?id=7', 'QUERY', 'id')", "7"),
        prepare: |_| {
            kernel(|args| {
                let (url, part, key) = (args.texts(0), args.texts(1), (args.operands.len() > 2).then(|| args.texts(2)));
                let read = |row| match (Url::parse(url(row))?, &key) {
                    (url, None) => url.part(part(row)),
                    (url, Some(key)) => pieces(url.query.filter(|_| part(row) == "QUERY")?, "&")
                        .find_map(|pair| pair.strip_prefix(key(row))?.strip_prefix('=')),
                };
                args.map_slices(|row| Ok(read(row)))
            })
        },
    },
    ScalarFunction {
        names: &["URL_ENCODE"],
        params: &[required("text", Family::Text)],
        returns: Returns::Type(TypeKind::STRING),
        summary: "The text escaped as in an HTML form.",
        example: ("URL_ENCODE('a b&c')", "a+b%26c"),
        prepare: |_| {
            rewrite(|text, out| {
                out.extend(utf8_percent_encode(text, ESCAPED).map(|part| if part == "%20" { "+" } else { part }))
            })
        },
    },
    ScalarFunction {
        names: &["URL_DECODE"],
        params: &[required("text", Family::Text)],
        returns: Returns::Nullable(TypeKind::STRING),
        summary: "Undoes URL_ENCODE. NULL if a `%` lacks its two hexadecimal digits.",
        example: ("URL_DECODE('a+b%26c')", "a b&c"),
        prepare: |_| {
            kernel(|args| {
                let (text, mut bytes) = (args.texts(0), Vec::new());
                args.map_texts(|row, out| {
                    bytes.clear();
                    for (index, word) in pieces(text(row), "+").enumerate() {
                        bytes.extend((index > 0).then_some(b' '));
                        bytes.extend(percent_decode_str(word));
                    }
                    out.push_str(&String::from_utf8_lossy(&bytes));
                    // A valid escape turns three bytes into one; the decoder passes any other through.
                    let escapes = text(row).bytes().filter(|byte| *byte == b'%').count();
                    Ok(bytes.len() + 2 * escapes == text(row).len())
                })
            })
        },
    },
    ScalarFunction {
        names: &["INET_ATON"],
        params: &[required("address", Family::Text)],
        returns: Returns::Nullable(TypeKind::BigInt),
        summary: "The number of an IPv4 address, or NULL. `127.1` is short for `127.0.0.1`.",
        example: ("INET_ATON('192.0.2.1')", "3221225985"),
        prepare: |_| {
            kernel(|args| {
                let address = args.texts(0);
                args.map_or_null(|row| Ok(address_number(address(row))))
            })
        },
    },
    ScalarFunction {
        names: &["INET_NTOA"],
        params: &[required("number", Family::Integer)],
        returns: Returns::Nullable(TypeKind::STRING),
        summary: "The IPv4 address with this number, or NULL.",
        example: ("INET_NTOA(3221225985)", "192.0.2.1"),
        prepare: |_| {
            kernel(|args| {
                let number = args.ints(0);
                args.map_texts(|row, out| {
                    Ok(u32::try_from(number(row)).is_ok_and(|bits| write!(out, "{}", Ipv4Addr::from(bits)).is_ok()))
                })
            })
        },
    },
];

/// The parts of a URL as they are written. A parser for the web would normalise them, which Java's does not.
struct Url<'a> {
    protocol: &'static str,
    authority: Option<&'a str>,
    user_info: Option<&'a str>,
    host: &'a str,
    /// The path and the query.
    file: &'a str,
    path: &'a str,
    query: Option<&'a str>,
    fragment: Option<&'a str>,
}

/// The text before a mark, and that after it if it is there.
fn cut(text: &str, mark: u8) -> (&str, Option<&str>) {
    memchr::memchr(mark, text.as_bytes()).map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

impl<'a> Url<'a> {
    fn parse(text: &'a str) -> Option<Url<'a>> {
        let (scheme, rest) = cut(text.trim_ascii(), b':');
        let protocol = PROTOCOLS.into_iter().find(|known| known.eq_ignore_ascii_case(scheme))?;
        let (rest, fragment) = cut(rest?, b'#');
        let (authority, file) = match rest.strip_prefix("//") {
            Some(rest) => {
                let (authority, file) =
                    rest.split_at(memchr::memchr2(b'/', b'?', rest.as_bytes()).unwrap_or(rest.len()));
                (Some(authority), file)
            }
            None => (None, rest),
        };
        let (user_info, server) = match cut(authority.unwrap_or_default(), b'@') {
            (_, Some(server)) if server.contains('@') => (None, ""),
            (user_info, Some(server)) => (Some(user_info), server),
            (server, None) => (None, server),
        };
        let host_end = if server.starts_with('[') { server.find(']')? + 1 } else { cut(server, b':').0.len() };
        let (host, port) = server.split_at(host_end);
        if !matches!(port, "" | ":") {
            port.strip_prefix(':')?.parse::<i32>().ok().filter(|port| *port >= -1)?;
        }
        let (path, query) = cut(file, b'?');
        Some(Url { protocol, authority, user_info, host, file, path, query, fragment })
    }

    fn part(&self, name: &str) -> Option<&'a str> {
        match name {
            "PROTOCOL" => Some(self.protocol),
            "AUTHORITY" => self.authority,
            "USERINFO" => self.user_info,
            "HOST" => Some(self.host),
            "FILE" => Some(self.file),
            "PATH" => Some(self.path),
            "QUERY" => self.query,
            "REF" => self.fragment,
            _ => None,
        }
    }
}

/// The last part is always the lowest byte, and the others fill from the highest.
fn address_number(address: &str) -> Option<i64> {
    let (mut high, mut last) = (0, None);
    for (index, part) in address.as_bytes().split(|byte| *byte == b'.').enumerate() {
        if index > 3 || part.is_empty() {
            return None;
        }
        high |= last.map_or(0, |byte| i64::from(byte) << (32 - 8 * index));
        let append = |byte: u8, digit: &u8| byte.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)? as u8);
        last = Some(part.iter().try_fold(0, append)?);
    }
    Some(high | i64::from(last?))
}
