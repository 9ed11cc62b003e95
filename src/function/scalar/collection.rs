//! Making arrays, maps and rows, and reading their parts.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};

use super::lists::Lists;
use super::prelude::*;
use crate::data::{Column, SqlType, column};
use crate::error::Span;
use crate::expr::kernel::Operand;

pub static FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        names: &["ARRAY"],
        params: &[repeated("element", Family::Common)],
        returns: Returns::Exactly(|args| Ok(TypeKind::Array(common_type(args.iter())?.into()).not_null())),
        summary: "An array of these elements.",
        example: ("ARRAY[1, NULL, 3]", "[1, NULL, 3]"),
        prepare: |_| kernel(|args| list_of(&args.with_nulls(), args.operands)),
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
                let (lists, position) = (Lists::of(&args.operands[..1])?, args.ints(1));
                let index = |row| usize::try_from(position(row).checked_sub(1)?).ok();
                lists.pick(args, |row| Ok(index(row).and_then(|index| lists.range(0, row).nth(index))))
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

fn list_of(args: &Args, values: &[Operand]) -> Result<ArrayRef> {
    let values = Lists::of_values(values)?;
    values.gather(args, |row, out| out.extend(values.all(row)))
}

fn make_map(site: &Site) -> Result<Kernel> {
    let (kind, entry) = (site.result.clone(), site.result.element().kind);
    let casts = (0..site.args.len()).map(|index| conversion(site, index, &entry.fields()[index % 2].ty.kind));
    let casts = casts.collect::<Result<Vec<_>>>()?;
    kernel(move |args| {
        let parts = args.evaluate(&casts)?.into_iter().map(|array| Operand { array, constant: false });
        let (parts, args) = (parts.collect::<Vec<_>>(), args.with_nulls());
        let every_other = |first| list_of(&args, &parts[first..].iter().step_by(2).cloned().collect::<Vec<_>>());
        super::map::from_parts(&args, &every_other(0)?, &every_other(1)?, &kind)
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
        let entries = Lists::of(&args.operands[..1])?;
        let keys = entries.items.as_struct().column(0);
        let texts = keys.as_string_view_opt().zip(wanted.as_string_view_opt());
        let found = entries.pick(args, |row| {
            let mut entries = entries.range(0, row).rev().filter(|entry| keys.is_valid(*entry));
            Ok(match texts {
                Some((keys, wanted)) => entries.find(|entry| keys.value(*entry) == wanted.value(row)),
                None => entries.find(|entry| Value::at(keys, *entry) == Value::at(&wanted, row)),
            })
        })?;
        Ok(found.as_struct().column(1).clone())
    })
}
