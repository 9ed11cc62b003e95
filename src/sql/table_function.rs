//! Lowers the table functions: windows, UNNEST, and the two that convert changelogs.

use sqlparser::ast::{self as parsed, FunctionArg, FunctionArgExpr};

use super::ast::{ChangelogCall, Ident, Relation, RelationKind, WindowCall, WindowKind};
use super::expr::plain_arguments;
use super::query::{Lowering, refuse};
use crate::error::{Error, Result, listed};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Window(WindowKind),
    Changelog,
    Unnest,
}

struct TableFunction {
    name: &'static str,
    kind: Kind,
    parameters: &'static [&'static str],
    example: &'static str,
}

const FUNCTIONS: [TableFunction; 7] = [
    TableFunction {
        name: "TUMBLE",
        kind: Kind::Window(WindowKind::Tumble),
        parameters: &["DATA", "TIMECOL", "SIZE", "OFFSET"],
        example: "TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' MINUTE)",
    },
    TableFunction {
        name: "HOP",
        kind: Kind::Window(WindowKind::Hop),
        parameters: &["DATA", "TIMECOL", "SLIDE", "SIZE", "OFFSET"],
        example: "HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '10' MINUTE)",
    },
    TableFunction {
        name: "CUMULATE",
        kind: Kind::Window(WindowKind::Cumulate),
        parameters: &["DATA", "TIMECOL", "STEP", "SIZE", "OFFSET"],
        example: "CUMULATE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' HOUR, INTERVAL '1' DAY)",
    },
    TableFunction {
        name: "SESSION",
        kind: Kind::Window(WindowKind::Session),
        parameters: &["DATA", "TIMECOL", "GAP"],
        example: "SESSION(TABLE t PARTITION BY k, DESCRIPTOR(ts), INTERVAL '5' MINUTE)",
    },
    TableFunction {
        name: "TO_CHANGELOG",
        kind: Kind::Changelog,
        parameters: &["INPUT", "OP", "OP_MAPPING"],
        example: "TO_CHANGELOG(input => TABLE t, op => DESCRIPTOR(op), op_mapping => MAP['INSERT, UPDATE_AFTER', 'u'])",
    },
    TableFunction {
        name: "FROM_CHANGELOG",
        kind: Kind::Changelog,
        parameters: &["INPUT", "OP", "OP_MAPPING"],
        example: "FROM_CHANGELOG(input => TABLE t, op => DESCRIPTOR(op), op_mapping => MAP['c, r', 'INSERT'])",
    },
    TableFunction {
        name: "UNNEST",
        kind: Kind::Unnest,
        parameters: &["COLLECTION"],
        example: "UNNEST(tags) AS t (tag)",
    },
];

impl Lowering<'_> {
    pub fn table_function(&self, name: &Ident, args: &[FunctionArg], ordinality: bool) -> Result<RelationKind> {
        let Some(function) = FUNCTIONS.iter().find(|function| function.name.eq_ignore_ascii_case(&name.text)) else {
            let error = Error::unsupported(format!("the table function {}", name.text)).at(&name.span);
            return Err(
                error.hint(format!("the table functions are {}", listed(FUNCTIONS.map(|function| function.name))))
            );
        };
        let call = self.table_call(function, Ident { text: function.name.into(), ..name.clone() }, args, ordinality);
        call.map_err(|error| error.at(&name.span).hint(format!("write {}", function.example)))
    }

    /// Each parameter's argument, whether it was given by position or by name.
    fn arguments<'p>(
        &self,
        function: &TableFunction,
        args: &'p [FunctionArg],
    ) -> Result<Vec<Option<&'p parsed::Expr>>> {
        let TableFunction { name, parameters, .. } = *function;
        let mut given = vec![None; parameters.len()];
        for (position, arg) in args.iter().enumerate() {
            let (position, value) = match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => (Some(position), value),
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => {
                    (parameters.iter().position(|parameter| parameter.eq_ignore_ascii_case(&name.value)), value)
                }
                _ => return Err(Error::invalid(format!("{name} cannot take this argument")).at(&self.span(arg))),
            };
            let slot = position.and_then(|position| given.get_mut(position)).filter(|slot| slot.is_none());
            let wrong = || Error::invalid(format!("{name} takes one each of {}", parameters.join(", ")));
            *slot.ok_or_else(wrong)? = Some(value);
        }
        Ok(given)
    }

    fn table_call(
        &self,
        function: &TableFunction,
        name: Ident,
        args: &[FunctionArg],
        ordinality: bool,
    ) -> Result<RelationKind> {
        refuse(&[(ordinality && function.kind != Kind::Unnest, "WITH ORDINALITY on anything but UNNEST")])?;
        let given = self.arguments(function, args)?;
        let required = |position: usize| {
            let missing =
                || Error::invalid(format!("{} needs its {} argument", function.name, function.parameters[position]));
            given[position].ok_or_else(missing)
        };
        let last = || given[given.len() - 1].map(|last| self.expr(last)).transpose();
        if function.kind == Kind::Unnest {
            return Ok(RelationKind::Unnest { collection: self.expr(required(0)?)?, ordinality });
        }
        let (input, partition_by) = self.table_argument(required(0)?)?;
        let is_session = function.kind == Kind::Window(WindowKind::Session);
        if let Some(key) = partition_by.first().filter(|_| !is_session) {
            return Err(Error::invalid("this function takes no PARTITION BY")
                .at(&key.span)
                .hint("put the key in GROUP BY"));
        }
        Ok(match function.kind {
            Kind::Window(kind) => RelationKind::Window(Box::new(WindowCall {
                kind,
                input,
                partition_by,
                time: self.descriptor(required(1)?)?,
                step: self.expr(required(2)?)?,
                size: self.expr(required(if is_session { 2 } else { given.len() - 2 })?)?,
                offset: if is_session { None } else { last()? },
            })),
            _ => RelationKind::Changelog(Box::new(ChangelogCall {
                name,
                input,
                column: given[1].map(|column| self.descriptor(column)).transpose()?,
                mapping: last()?,
            })),
        })
    }

    /// The table, and the columns of its PARTITION BY.
    fn table_argument(&self, input: &parsed::Expr) -> Result<(Relation, Vec<Ident>)> {
        let parts = match input {
            parsed::Expr::Prefixed { value, .. } if let parsed::Expr::Tuple(parts) = &**value => &parts[..],
            _ => std::slice::from_ref(input),
        };
        let kind = match &parts[0] {
            parsed::Expr::Subquery(query) => RelationKind::Subquery(self.query(query)?.into()),
            parsed::Expr::CompoundIdentifier(name) if !std::ptr::eq(&parts[0], input) => {
                self.named(self.object_name(name)?)?
            }
            _ => {
                return Err(Error::invalid("expected TABLE and a name, or a query in parentheses").at(&self.span(input)));
            }
        };
        let keys = match parts.get(1) {
            Some(parsed::Expr::Tuple(keys)) => &keys[..],
            Some(parsed::Expr::Nested(key)) => std::slice::from_ref(&**key),
            _ => &parts[1..],
        };
        let column = |key: &parsed::Expr| match key {
            parsed::Expr::Identifier(name) => Ok(self.ident(name)),
            _ => Err(Error::invalid("PARTITION BY takes names of columns")
                .at(&self.span(key))
                .hint("compute the key in a view")),
        };
        Ok((Relation { kind, alias: None }, keys.iter().map(column).collect::<Result<_>>()?))
    }

    fn descriptor(&self, descriptor: &parsed::Expr) -> Result<Ident> {
        if let parsed::Expr::Function(function) = descriptor
            && self.function_name(function)?.text == "DESCRIPTOR"
            && let [FunctionArg::Unnamed(FunctionArgExpr::Expr(parsed::Expr::Identifier(column)))] =
                plain_arguments(function)?
        {
            return Ok(self.ident(column));
        }
        Err(Error::invalid("expected DESCRIPTOR and a column in parentheses").at(&self.span(descriptor)))
    }
}
