//! The stored form of a BITMAP: Roaring's portable format without runs, so that equal sets have equal bytes.

use roaring::RoaringBitmap;

use super::{TypeKind, text};
use crate::error::{Error, Result};

/// Refuses a type that is neither BITMAP nor that of a bare NULL.
pub fn expect_bitmap(kind: &TypeKind) -> Result<()> {
    match kind {
        TypeKind::Bitmap | TypeKind::Null => Ok(()),
        _ => Err(Error::invalid(format!("expected a BITMAP, but this is {kind}")).hint("make one with BITMAP_BUILD")),
    }
}

/// Refuses a type whose values are not integers of at most 32 bits.
pub fn expect_member(kind: &TypeKind) -> Result<()> {
    match kind {
        TypeKind::TinyInt | TypeKind::SmallInt | TypeKind::Int | TypeKind::Null => Ok(()),
        _ => Err(Error::invalid(format!("the members of a BITMAP are INT, not {kind}")).hint("CAST them to INT")),
    }
}

pub fn load(stored: &[u8]) -> RoaringBitmap {
    RoaringBitmap::deserialize_from(stored).unwrap_or_default()
}

pub fn store(mut set: RoaringBitmap) -> Vec<u8> {
    set.remove_run_compression();
    serialize(&set)
}

pub fn serialize(set: &RoaringBitmap) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(set.serialized_size());
    // Writing to memory cannot fail.
    set.serialize_into(&mut bytes).unwrap_or_default();
    bytes
}

/// `{1,2,3}`. The members are unsigned, so -1 shows as 4294967295.
pub fn write(stored: &[u8], out: &mut Vec<u8>) {
    text::write_joined(["{", ",", "}"], load(stored), |member, out| text::write_integer(member.into(), out), out);
}
