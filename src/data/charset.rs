//! Character sets, under the names and with the meanings that Java gives them.

use std::borrow::Cow;

use encoding_rs::{EncoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::error::{Error, Result, quoted};

/// The web's encodings, but for those that Java takes more literally than the web does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Charset {
    /// A byte is a code point, up to this one.
    Narrow(u8),
    /// Big-endian after a byte order mark.
    MarkedUtf16,
    Other(&'static Encoding),
}

impl Charset {
    pub fn named(name: &str) -> Result<Charset> {
        Ok(match name.to_ascii_uppercase().replace(['-', '_'], "").as_str() {
            "USASCII" | "ASCII" => Charset::Narrow(0x7f),
            "ISO88591" | "LATIN1" => Charset::Narrow(0xff),
            "UTF16" => Charset::MarkedUtf16,
            _ => Charset::Other(Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
                Error::invalid(format!("weir has no character set {}", quoted(name)))
                    .hint("use a name such as 'UTF-8', 'UTF-16BE', 'ISO-8859-1', 'US-ASCII' or 'EUC-KR'")
            })?),
        })
    }

    pub fn is_utf8(&self) -> bool {
        *self == Charset::Other(UTF_8)
    }

    pub fn is_utf16(&self) -> bool {
        [Charset::MarkedUtf16, Charset::Other(UTF_16BE), Charset::Other(UTF_16LE)].contains(self)
    }

    /// Writes `?` for each character that the set lacks, and tells whether there was one.
    pub fn encode(&self, text: &str, out: &mut Vec<u8>) -> bool {
        let mut lossy = false;
        match *self {
            Charset::Narrow(last) => out.extend(text.chars().map(|ch| {
                let byte = u8::try_from(ch).ok().filter(|byte| *byte <= last);
                lossy |= byte.is_none();
                byte.unwrap_or(b'?')
            })),
            Charset::MarkedUtf16 if text.is_empty() => {}
            Charset::MarkedUtf16 => {
                out.extend([0xfe, 0xff]);
                Charset::Other(UTF_16BE).encode(text, out);
            }
            Charset::Other(encoding) if encoding == UTF_8 => out.extend_from_slice(text.as_bytes()),
            Charset::Other(encoding) if encoding == UTF_16BE => {
                out.extend(text.encode_utf16().flat_map(u16::to_be_bytes))
            }
            Charset::Other(encoding) if encoding == UTF_16LE => {
                out.extend(text.encode_utf16().flat_map(u16::to_le_bytes))
            }
            Charset::Other(encoding) => {
                let (mut encoder, mut rest) = (encoding.new_encoder(), text);
                loop {
                    out.reserve(rest.len() + 16);
                    let (result, read) = encoder.encode_from_utf8_to_vec_without_replacement(rest, out, true);
                    rest = &rest[read..];
                    match result {
                        EncoderResult::InputEmpty => break,
                        EncoderResult::Unmappable(_) => {
                            lossy = true;
                            out.push(b'?');
                        }
                        EncoderResult::OutputFull => {}
                    }
                }
            }
        }
        lossy
    }

    /// The text, with U+FFFD for bytes that are not valid, and whether there were any.
    pub fn decode<'a>(&self, bytes: &'a [u8]) -> (Cow<'a, str>, bool) {
        match *self {
            Charset::Narrow(0xff) => (encoding_rs::mem::decode_latin1(bytes), false),
            Charset::Narrow(last) => {
                let read = |byte: &u8| if *byte <= last { (*byte).into() } else { char::REPLACEMENT_CHARACTER };
                (bytes.iter().map(read).collect(), bytes.iter().any(|byte| *byte > last))
            }
            Charset::MarkedUtf16 => {
                let (text, _, malformed) = UTF_16BE.decode(bytes);
                (text, malformed)
            }
            Charset::Other(encoding) => encoding.decode_without_bom_handling(bytes),
        }
    }
}
