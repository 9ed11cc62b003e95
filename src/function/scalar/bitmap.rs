//! Bitmaps: compressed sets of 32-bit integers.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use roaring::RoaringBitmap;

use super::prelude::*;
use crate::data::bitmap::{self, expect_bitmap, expect_member};
use crate::data::{ColumnBuilder, column};
use crate::expr::kernel::MAX_TEXT_BYTES;

pub static FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        names: &["BITMAP_BUILD"],
        params: &[required("members", Family::Array)],
        returns: Returns::Derived(|args| expect_member(&args[0].ty.kind.element().kind).map(|()| TypeKind::Bitmap)),
        summary: "A bitmap of an array's integers, without its NULLs. Members are ordered and shown as unsigned.",
        example: ("BITMAP_BUILD(ARRAY[3, -1, 3, NULL])", "{3,4294967295}"),
        prepare: build,
    },
    ScalarFunction {
        names: &["BITMAP_AND", "BITMAP_OR", "BITMAP_XOR", "BITMAP_ANDNOT"],
        params: &[required("a", Family::Any), required("b", Family::Any)],
        returns: Returns::Derived(|args| of_bitmaps(args, TypeKind::Bitmap)),
        summary: "The members of both bitmaps, of either, of just one, or of only the first.",
        example: ("BITMAP_ANDNOT(BITMAP_BUILD(ARRAY[1, 2]), BITMAP_BUILD(ARRAY[2, 3]))", "{1}"),
        prepare: |site| {
            let combine: fn(RoaringBitmap, RoaringBitmap) -> RoaringBitmap = match site.name {
                "BITMAP_AND" => |a, b| a & b,
                "BITMAP_OR" => |a, b| a | b,
                "BITMAP_XOR" => |a, b| a ^ b,
                _ => |a, b| a - b,
            };
            each_row(site, move |args, row, out| {
                let [a, b] = [0, 1].map(|index| bitmap::load(args.bytes(index)(row)));
                out.push_bytes(bitmap::store(combine(a, b)));
            })
        },
    },
    ScalarFunction {
        names: &["BITMAP_CARDINALITY"],
        params: &[required("bitmap", Family::Any)],
        returns: Returns::Derived(|args| of_bitmaps(args, TypeKind::BigInt)),
        summary: "The number of members.",
        example: ("BITMAP_CARDINALITY(BITMAP_BUILD(ARRAY[5, 5, 6]))", "2"),
        prepare: |site| each_set(site, |set, out| out.push_int(set.len() as i64)),
    },
    ScalarFunction {
        names: &["BITMAP_TO_ARRAY"],
        params: &[required("bitmap", Family::Any)],
        returns: Returns::Derived(|args| of_bitmaps(args, TypeKind::Array(TypeKind::Int.nullable().into()))),
        summary: "The members as signed integers.",
        example: ("BITMAP_TO_ARRAY(BITMAP_BUILD(ARRAY[-1, 2]))", "[2, -1]"),
        prepare: |site| {
            each_set(site, |set, out| {
                set.iter().for_each(|member| out.children()[0].push_int((member as i32).into()));
                out.close_nested();
            })
        },
    },
    ScalarFunction {
        names: &["BITMAP_TO_STRING"],
        params: &[required("bitmap", Family::Any)],
        returns: Returns::Derived(|args| of_bitmaps(args, TypeKind::STRING)),
        summary: "The members between braces.",
        example: ("BITMAP_TO_STRING(BITMAP_BUILD(ARRAY[2, 1]))", "{1,2}"),
        prepare: |site| {
            let text = [Expr::column(0, site.args[0].ty.clone()).cast(&TypeKind::STRING, site.zone, site.span)?];
            kernel(move |args| Ok(args.evaluate(&text)?.remove(0)))
        },
    },
    ScalarFunction {
        names: &["BITMAP_TO_BYTES"],
        params: &[required("bitmap", Family::Any)],
        returns: Returns::Derived(|args| of_bitmaps(args, TypeKind::BYTES)),
        summary: "The bitmap in Roaring's portable format.",
        example: ("BITMAP_TO_BYTES(BITMAP_BUILD(ARRAY[1]))", "x'3a3000000100000000000000100000000100'"),
        prepare: |site| {
            each_set(site, |mut set, out| {
                set.optimize();
                out.push_bytes(bitmap::serialize(&set));
            })
        },
    },
    ScalarFunction {
        names: &["BITMAP_FROM_BYTES"],
        params: &[required("bytes", Family::Any)],
        returns: Returns::Derived(|args| match &args[0].ty.kind {
            kind if kind.is_binary() || *kind == TypeKind::Null => Ok(TypeKind::Bitmap),
            kind => Err(Error::invalid(format!("BITMAP_FROM_BYTES takes BYTES, not {kind}"))),
        }),
        summary: "The bitmap that bytes in Roaring's portable format hold.",
        example: ("BITMAP_FROM_BYTES(x'3b3000000100000200010002000200')", "{2,3,4}"),
        prepare: |_| {
            kernel(|args| {
                args.build(&TypeKind::Bitmap, |row, out| {
                    out.push_bytes(bitmap::store(read_portable(args.bytes(0)(row))?));
                    Ok(())
                })
            })
        },
    },
];

fn of_bitmaps(args: &[Expr], result: TypeKind) -> Result<TypeKind> {
    args.iter().try_for_each(|arg| expect_bitmap(&arg.ty.kind)).map(|()| result)
}

/// `push` reads its arguments only in a row that has no NULL, and so never from a bare NULL, which holds no bytes.
fn each_row(site: &Site, push: impl Fn(&Args, usize, &mut ColumnBuilder) + Send + Sync + 'static) -> Result<Kernel> {
    let result = site.result.clone();
    kernel(move |args| {
        args.build(&result, |row, out| {
            push(args, row, out);
            Ok(())
        })
    })
}

fn each_set(site: &Site, push: fn(RoaringBitmap, &mut ColumnBuilder)) -> Result<Kernel> {
    each_row(site, move |args, row, out| push(bitmap::load(args.bytes(0)(row)), out))
}

fn build(_: &Site) -> Result<Kernel> {
    kernel(|args| {
        let lists = args.column(0)?;
        let lists = lists.as_list::<i32>();
        args.build(&TypeKind::Bitmap, |row, out| {
            let present = column::items(lists, row).filter(|item| lists.values().is_valid(*item));
            out.push_bytes(bitmap::store(present.map(|item| column::ints(lists.values())[item] as u32).collect()));
            Ok(())
        })
    })
}

fn read_portable(bytes: &[u8]) -> Result<RoaringBitmap> {
    let set = RoaringBitmap::deserialize_from(bytes).map_err(|_| {
        Error::invalid("the bytes are not a bitmap").hint("they must be in the format that BITMAP_TO_BYTES writes")
    })?;
    // A few bytes of runs can stand for billions of members, and the stored form has no runs.
    if set.len() > MAX_TEXT_BYTES as u64 / 2 {
        return Err(Error::invalid("the bitmap has more than 33 million members").hint("split it by ranges of members"));
    }
    Ok(set)
}
