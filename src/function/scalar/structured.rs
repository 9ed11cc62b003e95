//! Values of structured types: rows that carry the name of a class.

use arrow_array::Array;
use arrow_array::cast::AsArray;

use super::prelude::*;
use crate::data::{Column, column};

pub static FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        names: &["OBJECT_OF"],
        params: &[
            required("class", Family::ConstantText),
            required("name", Family::ConstantText),
            repeated("value", Family::Any),
        ],
        returns: Returns::Exactly(|args| {
            let class = args[0].constant().and_then(Value::as_text).unwrap_or_default();
            Ok(TypeKind::Structured(class.into(), named_values(args)?.into()).nullable())
        }),
        summary: "An object with these names and values in turn. The class is only a label. `o.name` reads a field.",
        example: ("OBJECT_OF('User', 'name', 'Ann', 'age', 31)", "(name=Ann, age=31)"),
        prepare: |_| {
            kernel(|args| {
                let fields = (2..args.operands.len()).step_by(2).map(|index| args.column(index));
                Ok(column::from_fields(fields.collect::<Result<_>>()?, None))
            })
        },
    },
    ScalarFunction {
        names: &["OBJECT_UPDATE"],
        params: &[
            required("object", Family::Any),
            required("name", Family::ConstantText),
            repeated("value", Family::Any),
        ],
        returns: Returns::Exactly(|args| {
            let TypeKind::Structured(class, fields) = &args[0].ty.kind else {
                let error = Error::invalid(format!("OBJECT_UPDATE takes a structured type, not {}", args[0].ty.kind));
                return Err(error.hint("make one with OBJECT_OF"));
            };
            let mut fields = fields.to_vec();
            updates(args)?.into_iter().for_each(|(position, field)| fields[position] = field);
            Ok(TypeKind::Structured(class.clone(), fields.into()).nullable())
        }),
        summary: "The object with new values, of any type, for the named fields.",
        example: ("OBJECT_UPDATE(OBJECT_OF('User', 'age', 31), 'age', 32)", "(age=32)"),
        prepare: |site| {
            let updates = updates(site.args)?;
            kernel(move |args| {
                let objects = args.column(0)?;
                let mut fields = objects.as_struct().columns().to_vec();
                for ((position, _), index) in updates.iter().zip((2..).step_by(2)) {
                    fields[*position] = args.first(1).masked(&args.column(index)?)?;
                }
                Ok(column::from_fields(fields, objects.nulls().cloned()))
            })
        },
    },
];

/// The fields that the arguments after the first name.
fn named_values(args: &[Expr]) -> Result<Vec<Column>> {
    let mut names = hashbrown::HashSet::new();
    let fields = args[1..].chunks(2).map(|pair| match (pair[0].constant().and_then(Value::as_text), pair) {
        (Some(name), [_, value]) if names.insert(name) => Ok(Column::new(name, value.ty.clone())),
        (Some(name), [_, _]) => Err(Error::invalid(format!("the field `{name}` is given twice"))),
        _ => Err(Error::invalid("each field needs a constant name and a value").hint("write 'name', value, in turn")),
    });
    fields.collect()
}

/// Each new field, with its position in the object.
fn updates(args: &[Expr]) -> Result<Vec<(usize, Column)>> {
    let names = || args[0].ty.kind.fields().iter().map(|field| field.name.as_str());
    let updates = named_values(args)?.into_iter().map(|field| match names().position(|name| name == field.name) {
        Some(position) => Ok((position, field)),
        None => Err(Error::invalid(format!("the object has no field `{}`", field.name)).suggest(&field.name, names())),
    });
    updates.collect()
}
