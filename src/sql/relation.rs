//! Lowers FROM: tables, subqueries and window table functions.

use sqlparser::ast::{self as parsed, FunctionArg, FunctionArgExpr, TableFactor};

use super::ast::{Ident, Relation, RelationKind, WindowCall, WindowKind};
use super::expr::plain_arguments;
use super::query::{Lowering, refuse};
use crate::error::{Error, Result};

struct WindowFunction {
    name: &'static str,
    kind: WindowKind,
    /// The last one, OFFSET, is optional.
    parameters: &'static [&'static str],
    example: &'static str,
}

const WINDOW_FUNCTIONS: [WindowFunction; 3] = [
    WindowFunction {
        name: "TUMBLE",
        kind: WindowKind::Tumble,
        parameters: &["DATA", "TIMECOL", "SIZE", "OFFSET"],
        example: "TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' MINUTE)",
    },
    WindowFunction {
        name: "HOP",
        kind: WindowKind::Hop,
        parameters: &["DATA", "TIMECOL", "SLIDE", "SIZE", "OFFSET"],
        example: "HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '10' MINUTE)",
    },
    WindowFunction {
        name: "CUMULATE",
        kind: WindowKind::Cumulate,
        parameters: &["DATA", "TIMECOL", "STEP", "SIZE", "OFFSET"],
        example: "CUMULATE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' HOUR, INTERVAL '1' DAY)",
    },
];

impl Lowering<'_> {
    pub fn from(&self, from: &[parsed::TableWithJoins]) -> Result<Option<Relation>> {
        let Some(first) = from.first() else { return Ok(None) };
        let second = first.joins.first().map(|join| &join.relation).or(from.get(1).map(|second| &second.relation));
        if let Some(second) = second {
            let what = if matches!(second, TableFactor::UNNEST { .. }) { "UNNEST" } else { "joins" };
            return Err(Error::unsupported(what).at(&self.span(second)));
        }
        self.relation(&first.relation).map(Some)
    }

    fn relation(&self, factor: &TableFactor) -> Result<Relation> {
        let (kind, alias) = match factor {
            #[rustfmt::skip]
            TableFactor::Table {
                name, alias, args, with_hints, version, with_ordinality, partitions, json_path, sample,
                index_directives, inheritance,
            } => {
                refuse(&[
                    (version.is_some(), "FOR SYSTEM_TIME"),
                    (sample.is_some(), "TABLESAMPLE"),
                    (*with_ordinality || !with_hints.is_empty() || !partitions.is_empty(), "this clause after a table"),
                    (json_path.is_some() || !index_directives.is_empty() || inheritance.is_some(), "this form of table"),
                    (args.as_ref().is_some_and(|args| args.settings.is_some()), "SETTINGS"),
                ])?;
                let name = self.object_name(name.0.iter().filter_map(|part| part.as_ident()))?;
                match args {
                    Some(args) if name.qualifiers.is_empty() => (self.window(&name.name, &args.args)?, alias),
                    Some(_) => return Err(Error::unsupported("this table function").at(&name.name.span)),
                    None => (RelationKind::Named(name), alias),
                }
            }
            TableFactor::TableFunction { expr: parsed::Expr::Function(function), alias } => {
                (self.window(&self.function_name(function)?, plain_arguments(function)?)?, alias)
            }
            TableFactor::Derived { lateral: false, subquery, alias, sample: None } => {
                (RelationKind::Subquery(self.query(subquery)?.into()), alias)
            }
            TableFactor::MatchRecognize { table, .. } => {
                return Err(Error::unsupported("MATCH_RECOGNIZE").at(&self.span(&**table)));
            }
            TableFactor::UNNEST { .. } => return Err(Error::unsupported("UNNEST").at(&self.span(factor))),
            _ => return Err(Error::unsupported("this form of FROM").at(&self.span(factor))),
        };
        Ok(Relation { kind, alias: alias.as_ref().map(|alias| self.alias(alias)).transpose()? })
    }

    fn window(&self, name: &Ident, args: &[FunctionArg]) -> Result<RelationKind> {
        let Some(function) = WINDOW_FUNCTIONS.iter().find(|function| function.name.eq_ignore_ascii_case(&name.text))
        else {
            let error = Error::unsupported(format!("the table function {}", name.text)).at(&name.span);
            return Err(error.hint("the table functions are TUMBLE, HOP and CUMULATE"));
        };
        let call = self.window_call(function, args);
        let call = call.map_err(|error| error.at(&name.span).hint(format!("write {}", function.example)))?;
        Ok(RelationKind::Window(call.into()))
    }

    fn window_call(&self, function: &WindowFunction, args: &[FunctionArg]) -> Result<WindowCall> {
        let WindowFunction { name, kind, parameters, .. } = *function;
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
        let required = |position: usize| {
            given[position].ok_or_else(|| Error::invalid(format!("{name} needs its {} argument", parameters[position])))
        };
        Ok(WindowCall {
            kind,
            input: Relation { kind: self.window_input(required(0)?)?, alias: None },
            time: self.descriptor(required(1)?)?,
            step: self.expr(required(2)?)?,
            size: self.expr(required(parameters.len() - 2)?)?,
            offset: given[parameters.len() - 1].map(|offset| self.expr(offset)).transpose()?,
        })
    }

    fn window_input(&self, input: &parsed::Expr) -> Result<RelationKind> {
        match input {
            parsed::Expr::Subquery(query) => return Ok(RelationKind::Subquery(self.query(query)?.into())),
            parsed::Expr::Prefixed { value, .. } => {
                if let parsed::Expr::Tuple(parts) = &**value {
                    let [parsed::Expr::CompoundIdentifier(name)] = &parts[..] else {
                        return Err(Error::invalid("only SESSION takes PARTITION BY").hint("put the key in GROUP BY"));
                    };
                    return Ok(RelationKind::Named(self.object_name(name)?));
                }
            }
            _ => {}
        }
        Err(Error::invalid("expected TABLE and a name, or a query in parentheses").at(&self.span(input)))
    }

    fn descriptor(&self, descriptor: &parsed::Expr) -> Result<Ident> {
        if let parsed::Expr::Function(function) = descriptor
            && self.function_name(function)?.text == "DESCRIPTOR"
            && let [FunctionArg::Unnamed(FunctionArgExpr::Expr(parsed::Expr::Identifier(column)))] =
                plain_arguments(function)?
        {
            return Ok(self.ident(column));
        }
        Err(Error::invalid("expected DESCRIPTOR and the time column in parentheses").at(&self.span(descriptor)))
    }
}
