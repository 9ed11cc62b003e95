//! Taking maps apart, and making them of arrays and other maps. A map is held as a list of its entries.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};

use super::lists::{Keys, Lists, Seen};
use super::prelude::*;
use crate::data::{SqlType, column};
use crate::expr::kernel::Operand;
use crate::function::signature::Param;

const MAP: &[Param] = &[required("map", Family::Map)];

pub static FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        names: &["MAP_KEYS"],
        params: MAP,
        returns: Returns::Derived(|args| Ok(TypeKind::Array(part_type(&args[0].ty.kind, 0).into()))),
        summary: "The keys, as an array.",
        example: ("MAP_KEYS(MAP['a', 1, 'b', 2])", "[a, b]"),
        prepare: |_| kernel(|args| parts(args, 0)),
    },
    ScalarFunction {
        names: &["MAP_VALUES"],
        params: MAP,
        returns: Returns::Derived(|args| Ok(TypeKind::Array(part_type(&args[0].ty.kind, 1).into()))),
        summary: "The values, as an array.",
        example: ("MAP_VALUES(MAP['a', 1, 'b', 2])", "[1, 2]"),
        prepare: |_| kernel(|args| parts(args, 1)),
    },
    ScalarFunction {
        names: &["MAP_ENTRIES"],
        params: MAP,
        returns: Returns::Derived(|args| Ok(TypeKind::Array(args[0].ty.kind.element().with_nullable(true).into()))),
        summary: "An array of rows with the fields `key` and `value`.",
        example: ("MAP_ENTRIES(MAP['a', 1, 'b', 2])", "[(a, 1), (b, 2)]"),
        prepare: |_| kernel(|args| args.column(0)),
    },
    ScalarFunction {
        names: &["MAP_FROM_ARRAYS"],
        params: &[required("keys", Family::Array), required("values", Family::Array)],
        returns: Returns::Derived(|args| {
            Ok(TypeKind::Map(args[0].ty.kind.element().into(), args[1].ty.kind.element().into()))
        }),
        summary: "The map of each key to the value at its position. Of equal keys, the last counts.",
        example: ("MAP_FROM_ARRAYS(ARRAY['a', 'b'], ARRAY[1, 2])", "{a=1, b=2}"),
        prepare: |site| {
            let kind = site.result.clone();
            kernel(move |args| {
                let (keys, values) = (Lists::of(&args.operands[..1])?, Lists::of(&args.operands[1..])?);
                args.for_each_row(|row, live| match (keys.range(0, row).len(), values.range(0, row).len()) {
                    (keys, values) if live && keys != values => {
                        Err(Error::invalid(format!("the array of keys has length {keys}, and that of values {values}"))
                            .hint("a map needs one value for every key"))
                    }
                    _ => Ok(live),
                })?;
                let whole = |lists: Lists| lists.gather(args, |row, out| out.extend(lists.range(0, row)));
                from_parts(args, &whole(keys)?, &whole(values)?, &kind)
            })
        },
    },
    ScalarFunction {
        names: &["MAP_UNION"],
        params: &[repeated("map", Family::CommonMap)],
        returns: Returns::First,
        summary: "The entries of all the maps. Of equal keys, the last counts.",
        example: ("MAP_UNION(MAP['a', 1], MAP['a', 2, 'b', 3])", "{a=2, b=3}"),
        prepare: |site| {
            let kind = site.result.clone();
            kernel(move |args| merge(args, args.operands, &kind))
        },
    },
];

/// The type of a map's keys, which are part 0, or of its values.
fn part_type(map: &TypeKind, part: usize) -> SqlType {
    map.element().kind.fields()[part].ty.clone()
}

/// The same lists with other items.
fn with_items(lists: &ArrayRef, items: ArrayRef) -> ArrayRef {
    column::from_items(items, lists.as_list::<i32>().offsets().clone(), lists.nulls().cloned())
}

fn parts(args: &Args, part: usize) -> Result<ArrayRef> {
    let maps = args.column(0)?;
    Ok(with_items(&maps, maps.as_list::<i32>().values().as_struct().column(part).clone()))
}

/// Maps of a column of keys and one of values, whose lists have the same offsets.
pub fn from_parts(args: &Args, keys: &ArrayRef, values: &ArrayRef, kind: &TypeKind) -> Result<ArrayRef> {
    let entries = column::from_fields([keys, values].map(|lists| lists.as_list::<i32>().values().clone()).into(), None);
    merge(args, &[Operand { array: with_items(keys, entries), constant: false }], kind)
}

/// Each key once, where it first stood, with its last value.
fn merge(args: &Args, maps: &[Operand], kind: &TypeKind) -> Result<ArrayRef> {
    let entries = Lists::of(maps)?;
    let keys = Keys::new(entries.items.as_struct().column(0), &part_type(kind, 0).kind)?;
    let mut seen = Seen::new(&keys);
    entries.gather(args, |row, out| {
        seen.clear();
        for entry in entries.all(row) {
            match seen.add(entry) {
                Some(place) => out[place] = entry,
                None => out.push(entry),
            }
        }
    })
}
