//! Aggregates that build and combine bitmaps.

use std::marker::PhantomData;

use hashbrown::HashMap;
use roaring::RoaringBitmap;

use super::prelude::*;
use crate::data::SqlType;
use crate::data::bitmap::{self, expect_bitmap, expect_member};

pub static FUNCTIONS: &[AggregateFunction] = &[
    AggregateFunction {
        names: &["BITMAP_BUILD_AGG"],
        params: &[required("member", Family::Integer)],
        returns: Returns::Exactly(|args| of_members(args, TypeKind::Bitmap)),
        summary: "A bitmap of the values.",
        example: ("BITMAP_BUILD_AGG(x)", "{1,2,7}"),
        ordered: false,
        input: as_given,
        prepare: combine::<i64>,
    },
    AggregateFunction {
        names: &["BITMAP_BUILD_CARDINALITY_AGG"],
        params: &[required("member", Family::Integer)],
        returns: Returns::Exactly(|args| of_members(args, TypeKind::BigInt)),
        summary: "The number of members in a bitmap of the values.",
        example: ("BITMAP_BUILD_CARDINALITY_AGG(x)", "3"),
        ordered: false,
        input: as_given,
        prepare: combine::<i64>,
    },
    AggregateFunction {
        names: &["BITMAP_AND_AGG", "BITMAP_OR_AGG", "BITMAP_XOR_AGG"],
        params: &[required("bitmap", Family::Any)],
        returns: Returns::Exactly(|args| expect_bitmap(&args[0].ty.kind).map(|()| TypeKind::Bitmap.nullable())),
        summary: "The members that are in all of the bitmaps, in any, or in an odd number of them.",
        example: ("BITMAP_XOR_AGG(BITMAP_BUILD(ARRAY[x]))", "{1,7}"),
        ordered: false,
        input: as_bitmap,
        prepare: combine::<[u8]>,
    },
    AggregateFunction {
        names: &["BITMAP_AND_CARDINALITY_AGG", "BITMAP_OR_CARDINALITY_AGG", "BITMAP_XOR_CARDINALITY_AGG"],
        params: &[required("bitmap", Family::Any)],
        returns: Returns::Exactly(|args| expect_bitmap(&args[0].ty.kind).map(|()| TypeKind::BigInt.nullable())),
        summary: "The number of members that are in all of the bitmaps, in any, or in an odd number of them.",
        example: ("BITMAP_OR_CARDINALITY_AGG(BITMAP_BUILD(ARRAY[x, 0]))", "4"),
        ordered: false,
        input: as_bitmap,
        prepare: combine::<[u8]>,
    },
];

fn of_members(args: &[Expr], result: TypeKind) -> Result<SqlType> {
    expect_member(&args[0].ty.kind).map(|()| result.nullable())
}

/// Gives a bare NULL its type.
fn as_bitmap(mut call: Arguments) -> Result<Vec<Expr>> {
    Ok(vec![call.args.remove(0).cast(&TypeKind::Bitmap, call.zone, call.span)?])
}

fn combine<T: Members + ?Sized>(site: &Site) -> Box<dyn Accumulate> {
    let keep = match site.name.split('_').nth(1) {
        Some("AND") => Keep::Common,
        Some("XOR") => Keep::Odd,
        _ => Keep::Any,
    };
    // Applying a set again undoes it in XOR, which so needs no counts.
    let counts = site.retracts() && keep != Keep::Odd;
    Combine::<T> { keep, counts, as_size: *site.result == TypeKind::BigInt, item: PhantomData }.boxed()
}

/// What one row adds: a member, or a whole bitmap.
trait Members: Item {
    fn add_to<T: ?Sized>(&self, fold: &Combine<T>, state: &mut Combined, weight: i64);
}

impl Members for i64 {
    #[inline]
    fn add_to<T: ?Sized>(&self, fold: &Combine<T>, state: &mut Combined, weight: i64) {
        if fold.counts {
            state.count(*self as u32, weight);
        } else {
            state.set.insert(*self as u32);
        }
    }
}

impl Members for [u8] {
    fn add_to<T: ?Sized>(&self, fold: &Combine<T>, state: &mut Combined, weight: i64) {
        let set = bitmap::load(self);
        if fold.counts {
            set.iter().for_each(|member| state.count(member, weight))
        } else {
            state.join(fold.keep, &set)
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Keep {
    Common,
    Any,
    Odd,
}

struct Combine<T: ?Sized> {
    keep: Keep,
    /// Whether each member's rows are counted, so that they can be retracted.
    counts: bool,
    as_size: bool,
    item: PhantomData<fn(&T)>,
}

#[derive(Default)]
struct Combined {
    rows: i64,
    /// The result; or, where members are counted, all that any row has.
    set: RoaringBitmap,
    counts: HashMap<u32, i64>,
}

impl Combined {
    fn count(&mut self, member: u32, weight: i64) {
        let count = self.counts.entry(member).or_default();
        *count += weight;
        if *count <= 0 {
            self.counts.remove(&member);
            self.set.remove(member);
        } else if *count == weight {
            self.set.insert(member);
        }
    }

    fn join(&mut self, keep: Keep, other: &RoaringBitmap) {
        match keep {
            Keep::Common if self.rows > 0 => self.set &= other,
            Keep::Common | Keep::Any => self.set |= other,
            Keep::Odd => self.set ^= other,
        }
    }
}

impl<T: Members + ?Sized> Fold for Combine<T> {
    type Item = T;
    type State = Combined;

    fn apply(&self, state: &mut Combined, members: Cow<T>, weight: i64) -> Result<()> {
        members.add_to(self, state, weight);
        state.rows += weight;
        Ok(())
    }

    fn merge(&self, state: &mut Combined, from: &Combined) -> Result<()> {
        if self.counts {
            from.counts.iter().for_each(|(member, count)| state.count(*member, *count));
        } else if from.rows > 0 {
            state.join(self.keep, &from.set);
        }
        state.rows += from.rows;
        Ok(())
    }

    fn finish(&self, state: &Combined, out: &mut ColumnBuilder) -> Result<()> {
        let set = match self.keep {
            Keep::Common if self.counts => {
                Cow::Owned(state.set.iter().filter(|member| state.counts.get(member) == Some(&state.rows)).collect())
            }
            _ => Cow::Borrowed(&state.set),
        };
        match self.as_size {
            _ if state.rows <= 0 => out.push_null(),
            true => out.push_int(set.len() as i64),
            false => out.push_bytes(bitmap::store(set.into_owned())),
        }
        Ok(())
    }

    fn heap_bytes(&self, state: &Combined) -> usize {
        state.set.serialized_size() + state.counts.allocation_size()
    }
}
