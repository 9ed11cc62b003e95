//! Fits a query's columns to the table that it is inserted into.

use std::sync::Arc;

use super::Binder;
use super::expr::ExprBinder;
use super::scope::Scope;
use super::table::{check_unique, scope_of};
use crate::catalog::settings::LengthRule;
use crate::catalog::{Settings, Table};
use crate::data::{Column, Layout, MAX_LENGTH, TypeKind, Value, time};
use crate::error::{Error, Result, Span, counted, listed};
use crate::expr::kernel::kernel;
use crate::expr::{Expr, can_assign};
use crate::plan::{Node, Plan};
use crate::sql::ast::{Ident, Insert, PartitionSpec};

impl Binder<'_> {
    /// The position and the value of each column that a PARTITION clause names.
    pub fn partition_values(&self, table: &Table, spec: &PartitionSpec) -> Result<Vec<(usize, Value)>> {
        check_unique(spec.iter().map(|(name, _)| name))?;
        let values = spec.iter().map(|(name, written)| {
            let position = table.definition.position(name)?;
            if !table.partition_keys.contains(&position) {
                let error =
                    Error::invalid(format!("table `{}` is not partitioned by `{}`", table.name.text, name.text));
                return Err(error.at(&name.span).hint("name only the columns of its PARTITIONED BY"));
            }
            let value = ExprBinder::new(&Scope::default(), self.context(), "PARTITION").bind(written)?;
            let value = value.cast(&table.columns[position].ty.kind, self.zone, &written.span)?;
            Ok((position, value.value(time::now_millis()).map_err(|error| error.at(&written.span))?))
        });
        values.collect()
    }

    /// An INSERT's rows with the values of its PARTITION clause after them, and the columns that they go to.
    pub fn rows_to_insert(&mut self, insert: &Insert, table: &Table) -> Result<(Plan, Vec<Ident>)> {
        let (plan, mut targets) = (self.query(&insert.query)?, insert.columns.clone());
        if insert.partition.is_empty() {
            return Ok((plan, targets));
        }
        let (fixed, span) = (self.partition_values(table, &insert.partition)?, &insert.table.name.span);
        if targets.is_empty() {
            let is_fixed = |name: &str| fixed.iter().any(|(position, _)| table.columns[*position].name == name);
            let rest = table.for_writing()?.columns.into_iter().filter(|column| !is_fixed(&column.name));
            targets = rest.map(|column| Ident { text: column.name, span: span.clone() }).collect();
        }
        check_width(&plan, table, &targets.iter().map(|name| &name.text).collect::<Vec<_>>(), span)?;
        let mut columns = plan.named_references();
        for ((position, value), (name, _)) in fixed.into_iter().zip(&insert.partition) {
            let column = &table.columns[position];
            let ty = column.ty.with_nullable(value == Value::Null);
            columns.push((column.name.clone(), Expr::literal(value, ty)));
            targets.push(Ident { text: column.name.clone(), span: name.span.clone() });
        }
        Ok((plan.project(columns), targets))
    }

    /// `named` is the INSERT's column list, and `span` its table. Columns that the list leaves out get NULL.
    pub fn fit_to_table(
        &self,
        plan: Plan,
        table: &Arc<Table>,
        named: &[Ident],
        settings: &Settings,
        span: &Span,
    ) -> Result<Plan> {
        let columns = table.physical_columns();
        let scope = scope_of(&columns);
        check_unique(named.iter())?;
        let position = |name: &Ident| {
            scope
                .column(None, name)?
                .and_then(|column| column.expr.as_column())
                .ok_or_else(|| scope.missing(std::slice::from_ref(name)))
        };
        let targets: Vec<usize> = if named.is_empty() {
            (0..columns.len()).collect()
        } else {
            named.iter().map(position).collect::<Result<_>>()?
        };
        check_width(&plan, table, &targets.iter().map(|target| &columns[*target].name).collect::<Vec<_>>(), span)?;
        let mut values: Vec<Expr> = columns.iter().map(|column| Expr::null(column.ty.kind.clone())).collect();
        for ((name, value), target) in plan.named_references().into_iter().zip(targets) {
            let (from, to) = (&value.ty.kind, &columns[target].ty.kind);
            if !can_assign(from, to) {
                let message = format!("`{name}` is {from}, but column `{}` is {to}", columns[target].name);
                return Err(Error::invalid(message)
                    .at(span)
                    .hint(format!("columns are matched by position; CAST it to {to}")));
            }
            let is_string = from.layout() == to.layout() && matches!(to.layout(), Layout::Text | Layout::Bytes);
            values[target] = match is_string {
                true => self.fit_length(value, &columns[target], settings.length_rule(), span)?,
                false => value.cast(to, self.zone, span)?,
            };
        }
        let plan = plan.project(columns.iter().map(|column| column.name.clone()).zip(values).collect());
        if columns.iter().all(|column| column.ty.nullable) {
            return Ok(plan);
        }
        Ok(plan.then(Node::Enforce { table: table.clone(), drops: settings.drops_rows_with_nulls() }))
    }

    /// As in Flink, a string is cut or padded if its type does not promise that it fits. `rule` is for a value that
    /// breaks its type's promise, as one from a file may.
    fn fit_length(&self, value: Expr, column: &Column, rule: LengthRule, span: &Span) -> Result<Expr> {
        let Column { name, ty } = column.clone();
        let is_fixed = matches!(ty.kind, TypeKind::Char(_) | TypeKind::Binary(_));
        if rule == LengthRule::TrimOrPad && ty.kind.length() < MAX_LENGTH {
            let unlimited = if ty.kind.is_text() { TypeKind::STRING } else { TypeKind::BYTES };
            return value.cast(&unlimited, self.zone, span)?.cast(&ty.kind, self.zone, span);
        }
        let may_not_fit = is_fixed || value.ty.kind.length() > ty.kind.length();
        let value = if may_not_fit { value.cast(&ty.kind, self.zone, span)? } else { value };
        if rule == LengthRule::Ignore || ty.kind.length() == MAX_LENGTH {
            return Ok(value);
        }
        let most = ty.kind.length() as usize;
        let least = if is_fixed { most } else { 0 };
        let (result, label) = (value.ty.clone(), format!("LENGTH CHECK {}", ty.kind));
        let check = kernel(move |args| {
            let length: Box<dyn Fn(usize) -> usize> = match ty.kind.is_text() {
                true => Box::new(|row| args.texts(0)(row).chars().count()),
                false => Box::new(|row| args.bytes(0)(row).len()),
            };
            args.map(|row| match length(row) {
                length if (least..=most).contains(&length) => Ok(true),
                length => {
                    Err(Error::invalid(format!("column `{name}` is {}, but a value has length {length}", ty.kind))
                        .hint("widen the column, or SET 'table.exec.sink.type-length-enforcer' = 'TRIM_PAD'"))
                }
            })?;
            args.column(0)
        });
        Expr::call(label, vec![value], result, check?, span)
    }
}

fn check_width(plan: &Plan, table: &Table, targets: &[&String], span: &Span) -> Result<()> {
    if targets.len() == plan.fields.len() {
        return Ok(());
    }
    let (given, wanted) = (counted(plan.fields.len(), "column"), targets.len());
    let error = Error::invalid(format!("the query has {given}, but `{}` takes {wanted}", table.name.text)).at(span);
    Err(error.hint(format!("they are {}", listed(targets))))
}
