//! Making arrays, maps and rows, and reading their parts.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, UInt32Array};

use super::prelude::*;
use crate::data::{Column, SqlType, column};
use crate::error::Span;

pub static FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        names: &["ARRAY"],
        params: &[repeated("element", Family::Common)],
        returns: Returns::Exactly(|args| Ok(TypeKind::Array(common_type(args.iter())?.into()).not_null())),
        summary: "An array of these elements.",
        example: ("ARRAY[1, NULL, 3]", "[1, NULL, 3]"),
        prepare: |site| {
            let kind = site.result.clone();
            kernel(move |args| {
                args.with_nulls().build(&kind, |row, out| {
                    out.push(&Value::List((0..args.operands.len()).map(|index| args.value(index, row)).collect()));
                    Ok(())
                })
            })
        },
    },
    ScalarFunction {
        names: &["MAP"],
        params: &[required("key", Family::Any), repeated("value", Family::Any)],
        returns: Returns::Exactly(|args| {
            if args.len() % 2 == 1 {
                return Err(
                    Error::invalid("a map needs a value for every key").hint("write MAP[key, value, key, value]")
                );
            }
            let (keys, values) = (common_type(args.iter().step_by(2))?, common_type(args.iter().skip(1).step_by(2))?);
            Ok(TypeKind::Map(keys.into(), values.into()).not_null())
        }),
        summary: "A map of keys and values in turn. Of equal keys, the last counts.",
        example: ("MAP['a', 1, 'b', 2]", "{a=1, b=2}"),
        prepare: make_map,
    },
    ScalarFunction {
        names: &["ROW"],
        params: &[repeated("field", Family::Any)],
        returns: Returns::Exactly(|args| {
            let fields =
                args.iter().enumerate().map(|(index, arg)| Column::new(format!("EXPR${index}"), arg.ty.clone()));
            Ok(TypeKind::Row(fields.collect()).not_null())
        }),
        summary: "A row of these fields. `r.name` reads a field.",
        example: ("ROW(1, 'a')", "(1, a)"),
        prepare: |_| {
            kernel(|args| {
                let fields = (0..args.operands.len()).map(|index| args.column(index));
                Ok(column::from_fields(fields.collect::<Result<_>>()?, None))
            })
        },
    },
    ScalarFunction {
        names: &["[]"],
        params: &[required("array", Family::Array), required("position", Family::Integer)],
        returns: Returns::Exactly(|args| match args[1].constant() {
            Some(Value::Int(..1)) => Err(Error::invalid("the first element of an array is at position 1")),
            _ => Ok(args[0].ty.kind.element().with_nullable(true)),
        }),
        summary: "The element at a position counted from 1, or NULL.",
        example: ("ARRAY['a', 'b'][2]", "b"),
        prepare: |_| {
            kernel(|args| {
                let position = args.ints(1);
                pick(args, ListArray::values, |list, row| {
                    column::items(list, row).nth(usize::try_from(position(row).checked_sub(1)?).ok()?)
                })
            })
        },
    },
    ScalarFunction {
        names: &["[]"],
        params: &[required("map", Family::Map), required("key", Family::Any)],
        returns: Returns::Exactly(|args| Ok(args[0].ty.kind.element().kind.fields()[1].ty.with_nullable(true))),
        summary: "The value of a key, or NULL.",
        example: ("MAP['a', 1]['a']", "1"),
        prepare: look_up,
    },
    ScalarFunction {
        names: &["CARDINALITY"],
        params: &[required("collection", Family::Any)],
        returns: Returns::Derived(|args| match args[0].ty.kind.layout() {
            Layout::List => Ok(TypeKind::Int),
            _ => Err(Error::invalid(format!("CARDINALITY takes an array or a map, not {}", args[0].ty.kind))),
        }),
        summary: "The number of elements or entries.",
        example: ("CARDINALITY(ARRAY[7, 8])", "2"),
        prepare: |_| {
            kernel(|args| {
                let lists = args.column(0)?;
                let lists = lists.as_list::<i32>();
                args.map(|row| Ok(column::items(lists, row).len() as i64))
            })
        },
    },
];

/// `input.name`.
pub fn field_of(input: Expr, index: usize, span: &Span) -> Result<Expr> {
    let field = &input.ty.kind.fields()[index].ty;
    let ty = field.with_nullable(field.nullable || input.ty.nullable);
    let kernel = kernel(move |args| args.masked(args.column(0)?.as_struct().column(index)))?;
    Expr::call(format!("FIELD {index}"), vec![input], ty, kernel, span)
}

fn common_type<'a>(args: impl Iterator<Item = &'a Expr>) -> Result<SqlType> {
    SqlType::common_of(args.map(|arg| &arg.ty))
}

/// A cast of the argument at `index`, for a kernel whose parameters cannot say what it is converted to.
fn conversion(site: &Site, index: usize, to: &TypeKind) -> Result<Expr> {
    Expr::column(index, site.args[index].ty.clone()).cast(to, site.zone, site.span)
}

fn make_map(site: &Site) -> Result<Kernel> {
    let (kind, entry) = (site.result.clone(), site.result.element().kind);
    let casts = (0..site.args.len()).map(|index| conversion(site, index, &entry.fields()[index % 2].ty.kind));
    let casts = casts.collect::<Result<Vec<_>>>()?;
    kernel(move |args| {
        let parts = args.evaluate(&casts)?;
        args.with_nulls().build(&kind, |row, out| {
            let mut entries: Vec<[Value; 2]> = Vec::new();
            for pair in parts.chunks(2) {
                let entry = [Value::at(&pair[0], row), Value::at(&pair[1], row)];
                match entries.iter_mut().find(|known| known[0] == entry[0]) {
                    Some(known) => *known = entry,
                    None => entries.push(entry),
                }
            }
            out.push(&Value::List(entries.into_iter().map(|entry| Value::Struct(entry.into())).collect()));
            Ok(())
        })
    })
}

fn look_up(site: &Site) -> Result<Kernel> {
    let key = site.kind(0).element().kind.fields()[0].ty.kind.clone();
    let given = site.kind(1);
    if key.common(&given).is_none() {
        return Err(Error::invalid(format!("the map's keys are {key}, not {given}")));
    }
    // Integers and strings of any size are held alike.
    let alike = (key.is_integer() && given.is_integer()) || (key.is_text() && given.is_text());
    let cast = [conversion(site, 1, if alike { &given } else { &key })?];
    kernel(move |args| {
        let wanted = args.evaluate(&cast)?.remove(0);
        pick(
            args,
            |map| map.values().as_struct().column(1),
            |map, row| {
                let keys = map.values().as_struct().column(0);
                let mut entries = column::items(map, row).rev().filter(|entry| keys.is_valid(*entry));
                match (keys.as_string_view_opt(), wanted.as_string_view_opt()) {
                    (Some(keys), Some(wanted)) => entries.find(|entry| keys.value(*entry) == wanted.value(row)),
                    _ => entries.find(|entry| Value::at(keys, *entry) == Value::at(&wanted, row)),
                }
            },
        )
    })
}

/// Takes at most one item from each list in the first argument.
fn pick(
    args: &Args,
    items: fn(&ListArray) -> &ArrayRef,
    choose: impl Fn(&ListArray, usize) -> Option<usize>,
) -> Result<ArrayRef> {
    let (lists, live) = (args.column(0)?, args.live());
    let lists = lists.as_list::<i32>();
    let is_live = |row: &usize| live.as_ref().is_none_or(|live| live.is_valid(*row));
    let picks = (0..args.rows).map(|row| Some(row).filter(is_live).and_then(|row| Some(choose(lists, row)? as u32)));
    column::take(items(lists), &picks.collect::<UInt32Array>())
}
