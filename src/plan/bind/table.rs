//! Checks the declaration of a table, and plans the reading of one.

use std::sync::Arc;

use hashbrown::HashSet;

use super::expr::ExprBinder;
use super::scope::Scope;
use super::{Binder, Columns};
use crate::catalog::{Options, Table, TableColumn, find_name};
use crate::data::{Column, TypeKind, Value};
use crate::error::{Error, Result, Span};
use crate::expr::Expr;
use crate::plan::{Clock, EventTime, Field, Node, Plan, Scan};
use crate::sql::MAX_COLUMNS;
use crate::sql::ast::{self, ColumnBody, Ident};

pub fn check_unique<'a>(mut names: impl Iterator<Item = &'a Ident>) -> Result<()> {
    let mut seen = HashSet::new();
    let repeated = names.find(|name| !seen.insert(&name.text));
    repeated
        .map_or(Ok(()), |name| Err(Error::invalid(format!("column `{}` is listed twice", name.text)).at(&name.span)))
}

fn scope_of(columns: &[Column]) -> Scope {
    Scope::new(
        None,
        columns.iter().enumerate().map(|(index, column)| (column.name.clone(), Expr::column(index, column.ty.clone()))),
    )
}

impl Binder<'_> {
    /// The table that a CREATE TABLE declares. `from_query` are the columns of its AS query, if it has one.
    pub fn declare(&self, create: &ast::CreateTable, from_query: &[Column]) -> Result<Table> {
        let name = &create.creation.name.name;
        if let Some(column) = create.columns.first().filter(|_| create.query.is_some()) {
            let error = Error::unsupported("a column list in CREATE TABLE AS").at(&column.name.span);
            return Err(error.hint("name and CAST the columns in the query"));
        }
        if let Some(column) = from_query.iter().find(|column| column.ty.kind == TypeKind::Null) {
            let error =
                Error::invalid(format!("column `{}` is a bare NULL and has no type", column.name)).at(&name.span);
            return Err(error.hint("write CAST(NULL AS STRING), or another type"));
        }
        check_unique(create.columns.iter().map(|column| &column.name))?;
        let declared = create.columns.iter().map(|column| {
            let (ty, computed) = match &column.body {
                ColumnBody::Physical(ty) => (ty.clone(), None),
                ColumnBody::Computed(expr) => (TypeKind::Null.nullable(), Some(expr.clone())),
            };
            TableColumn { name: column.name.text.clone(), ty, computed, comment: column.comment.clone() }
        });
        let queried = from_query.iter().cloned().map(|Column { name, ty }| TableColumn {
            name,
            ty,
            computed: None,
            comment: None,
        });
        let columns: Vec<TableColumn> = declared.chain(queried).collect();
        if !(1..=MAX_COLUMNS).contains(&columns.len()) {
            let error = Error::invalid(format!("a table needs from 1 to {MAX_COLUMNS} columns")).at(&name.span);
            return Err(error.hint(format!("list them after its name: CREATE TABLE {} (id INT, ...)", name.text)));
        }
        let mut options = Options::default();
        create.options.iter().for_each(|(key, value)| options.set(key.clone(), value.clone()));
        let mut table = Table { name: name.clone(), columns, watermark: None, primary_key: Vec::new(), options };

        check_unique(create.primary_key.iter())?;
        for key in &create.primary_key {
            let index = position(&table, key)?;
            if table.columns[index].computed.is_some() {
                return Err(Error::invalid("a computed column cannot be in the primary key").at(&key.span));
            }
            table.columns[index].ty.nullable = false;
            table.primary_key.push(index);
        }
        let exprs = self.column_exprs(&table)?;
        table.columns.iter_mut().zip(&exprs).for_each(|(column, (_, expr))| column.ty = expr.ty.clone());
        if let Some(ast::Watermark { column, expr }) = &create.watermark {
            let index = position(&table, column)?;
            let time = &exprs[index].1;
            if time.ty.kind.timestamp_precision().is_none() || time.is_call_of("PROCTIME") {
                let what =
                    if time.is_call_of("PROCTIME") { "processing time".into() } else { time.ty.kind.to_string() };
                let error =
                    Error::invalid(format!("a watermark needs an event's timestamp, but `{}` is {what}", column.text));
                return Err(error.at(&column.span).hint("declare the column as TIMESTAMP(3), or compute one that is"));
            }
            table.watermark = Some((index, expr.clone()));
            self.event_time(&table, exprs)?;
        }
        Ok(table)
    }

    /// Each column of the table as an expression over the physical ones.
    fn column_exprs(&self, table: &Table) -> Result<Columns> {
        let scope = scope_of(&table.physical_columns());
        let (mut binder, mut physical) =
            (ExprBinder::new(&scope, self.zone, "a computed column"), scope.columns.iter());
        let exprs = table.columns.iter().map(|column| {
            let expr = match &column.computed {
                Some(computed) => binder.bind(computed)?,
                None => physical
                    .next()
                    .map(|column| column.expr.clone())
                    .ok_or_else(|| Error::internal("no such column"))?,
            };
            Ok((column.name.clone(), expr))
        });
        exprs.collect()
    }

    /// The event time, and the table's columns with that one read from the column after the physical ones.
    fn event_time(&self, table: &Table, mut columns: Columns) -> Result<(Option<EventTime>, Columns)> {
        let Some((index, written)) = &table.watermark else { return Ok((None, columns)) };
        let (name, expr) = &mut columns[*index];
        let name = name.clone();
        // As in Flink, an event time has at least milliseconds.
        let kind = match expr.ty.kind.clone() {
            TypeKind::Timestamp(precision) => TypeKind::Timestamp(precision.max(3)),
            TypeKind::TimestampLtz(precision) => TypeKind::TimestampLtz(precision.max(3)),
            kind => kind,
        };
        let time = expr.clone().cast(&kind, self.zone, &written.span)?;
        *expr = Expr::column(table.physical_columns().len(), time.ty.clone());
        let watermark = ExprBinder::new(&Scope::new(None, columns.clone()), self.zone, "a watermark").bind(written)?;
        if watermark.ty.kind.timestamp_precision().is_none() {
            let error = Error::invalid(format!("a watermark is a timestamp, but this is {}", watermark.ty.kind));
            return Err(error.at(&written.span).hint(format!("write {name} - INTERVAL '5' SECOND")));
        }
        let delay = match &watermark.args[..] {
            [] => watermark.as_column().map(|_| 0),
            [time, delay]
                if watermark.is_call_of("-")
                    && time.as_column().is_some()
                    && delay.ty.kind == TypeKind::IntervalMillis =>
            {
                delay.constant().and_then(Value::as_int)
            }
            _ => None,
        };
        let millis =
            if let TypeKind::Timestamp(_) = time.ty.kind { TypeKind::Timestamp(3) } else { TypeKind::TimestampLtz(3) };
        let watermark = watermark.cast(&millis, self.zone, &written.span)?;
        Ok((Some(EventTime { name, time, watermark, delay }), columns))
    }

    /// The table's columns with their parts in time. It does not need the table to be readable.
    pub fn table_fields(&self, table: &Table) -> Result<Vec<Field>> {
        let physical: Vec<Field> =
            table.physical_columns().into_iter().map(|column| Field::new(column.name, column.ty)).collect();
        let mut fields: Vec<Field> =
            self.column_exprs(table)?.iter().map(|(name, expr)| Field::of(name, expr, &physical)).collect();
        table.watermark.iter().for_each(|(index, _)| fields[*index].clock = Clock::Event);
        Ok(fields)
    }

    pub(super) fn scan(&self, table: &Arc<Table>, span: &Span) -> Result<Plan> {
        let traits = (self.describe)(table).map_err(|error| error.at(span))?;
        if self.batch && !traits.bounded {
            let error = Error::invalid(format!("table `{}` never ends, so batch mode cannot read it", table.name.text));
            return Err(error.at(span).hint("SET 'execution.runtime-mode' = 'streaming', or bound the table"));
        }
        let columns = self.column_exprs(table)?;
        let (event_time, columns) = if self.batch { (None, columns) } else { self.event_time(table, columns)? };
        let mut fields: Vec<Field> =
            table.physical_columns().into_iter().map(|column| Field::new(column.name, column.ty)).collect();
        let read = (0..fields.len()).collect();
        fields.extend(
            event_time
                .iter()
                .map(|event| Field { clock: Clock::Event, ..Field::new(&event.name, event.time.ty.clone()) }),
        );
        let scan = Scan { table: table.clone(), traits, columns: read, event_time };
        Ok(Plan::new(Node::Scan(scan), Vec::new(), fields).project(columns))
    }
}

fn position(table: &Table, name: &Ident) -> Result<usize> {
    let names = || table.columns.iter().map(|column| column.name.as_str());
    find_name(name, names().zip(0..))?.ok_or_else(|| {
        Error::invalid(format!("the table has no column `{}`", name.text)).at(&name.span).suggest(&name.text, names())
    })
}
