//! Aggregates that make JSON text. Each value is written as JSON before it is folded.

use super::prelude::*;
use super::sequence::Joined;
use super::tally::{Tally, tallied};
use crate::data::json::write_string;
use crate::error::quoted;
use crate::expr::Op;
use crate::expr::kernel::check_length;
use crate::function::scalar;

/// Flink declares this length, and cuts nothing to it.
const DOCUMENT: TypeKind = TypeKind::VarChar(2000);

pub static FUNCTIONS: &[AggregateFunction] = &[
    AggregateFunction {
        names: &["JSON_ARRAYAGG", "JSON_ARRAYAGG_NULL_ON_NULL"],
        params: &[required("value", Family::Any)],
        returns: Returns::NotNull(DOCUMENT),
        summary: "A JSON array of the values. NULLs are left out unless `NULL ON NULL` follows the argument.",
        example: ("JSON_ARRAYAGG(NULLIF(x, 2) NULL ON NULL)", "[1,null,null,7]"),
        ordered: true,
        input: |call| Ok(vec![as_json(&call, 0, call.name != "JSON_ARRAYAGG")?]),
        prepare: |site| {
            let push = |elements: &str, out: &mut ColumnBuilder| out.push_text(&["[", elements, "]"].concat());
            Joined { separator: ",".into(), push, empty: "[]".into() }.prepare(site)
        },
    },
    AggregateFunction {
        names: &["JSON_OBJECTAGG", "JSON_OBJECTAGG_ABSENT_ON_NULL"],
        params: &[required("key", Family::Text), required("value", Family::Any)],
        returns: Returns::NotNull(DOCUMENT),
        summary: "A JSON object with a key from each row, written `key VALUE value [ABSENT ON NULL]`. A key that is \
                  NULL or repeated is an error.",
        example: ("JSON_OBJECTAGG('k' || CAST(x AS STRING) VALUE x) FILTER (WHERE x <> 2)", r#"{"k1":1,"k7":7}"#),
        ordered: false,
        input: |mut call| {
            call.args[1] = as_json(&call, 1, call.name == "JSON_OBJECTAGG")?;
            call.packed(0)
        },
        prepare: |_| tallied::<(Value, Value)>(push_object),
    },
];

fn as_json(call: &Arguments, index: usize, keeps_nulls: bool) -> Result<Expr> {
    let json = scalar::call("JSON_STRING", vec![call.args[index].clone()], call.zone, call.span)?;
    let ty = TypeKind::STRING.not_null();
    if keeps_nulls {
        Expr::new(Op::Coalesce, vec![json, Expr::literal("null".into(), ty.clone())], ty)
    } else {
        Ok(json)
    }
}

fn push_object(members: &Tally<(Value, Value)>, out: &mut ColumnBuilder) -> Result<()> {
    let (mut json, mut previous) = (vec![b'{'], None);
    for ((key, value), rows) in members {
        let Some(value) = value.as_text() else { continue };
        let null_key = || Error::invalid("a key of JSON_OBJECTAGG is NULL").hint("filter out those rows");
        let key = key.as_text().ok_or_else(null_key)?;
        if *rows > 1 || previous == Some(key) {
            return Err(Error::invalid(format!("more than one row gives JSON_OBJECTAGG the key {}", quoted(key)))
                .hint("GROUP BY the key first, so that it has one value"));
        }
        json.extend(previous.replace(key).map(|_| b','));
        write_string(|out| out.extend(key.as_bytes()), &mut json);
        json.push(b':');
        json.extend(value.as_bytes());
        check_length(json.len())?;
    }
    json.push(b'}');
    out.push_text(str::from_utf8(&json).map_err(Error::internal)?);
    Ok(())
}
