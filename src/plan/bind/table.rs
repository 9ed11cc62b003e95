//! Checks the declaration of a table, and plans the reading of one.

use std::sync::Arc;

use super::expr::ExprBinder;
use super::scope::Scope;
use super::{Binder, Columns};
pub use crate::catalog::check_unique;
use crate::catalog::{Options, Table, TableColumn};
use crate::data::{Column, TypeKind, Value};
use crate::error::{Error, Result, Span};
use crate::expr::Expr;
use crate::plan::{Clock, EventTime, Field, Node, Plan, Scan};
use crate::sql::MAX_COLUMNS;
use crate::sql::ast::{self, ColumnBody, Ident, TableDefinition};

pub fn scope_of(columns: &[Column]) -> Scope {
    Scope::new(
        None,
        columns.iter().enumerate().map(|(index, column)| (column.name.clone(), Expr::column(index, column.ty.clone()))),
    )
}

impl Binder<'_> {
    /// Checks a definition and makes its table.
    pub fn declare(&self, name: &Ident, mut definition: TableDefinition) -> Result<Table> {
        if !(1..=MAX_COLUMNS).contains(&definition.schema.columns.len()) {
            let error = Error::invalid(format!("a table needs from 1 to {MAX_COLUMNS} columns")).at(&name.span);
            return Err(error.hint(format!("list them after its name: CREATE TABLE {} (id INT, ...)", name.text)));
        }
        check_unique(definition.schema.columns.iter().map(|column| &column.name))?;
        let key_names = definition.schema.primary_key.as_ref().map_or(&[][..], |key| &key.columns);
        let primary_key = plain_columns(&definition, key_names, "the primary key")?;
        let partition_keys = plain_columns(&definition, &definition.partition_keys, "PARTITIONED BY")?;
        for key in &primary_key {
            // As in Flink, it stays NOT NULL when the key is dropped.
            if let ColumnBody::Physical(ty) = &mut definition.schema.columns[*key].body {
                ty.nullable = false;
            }
        }
        let columns = definition.schema.columns.iter().map(|column| {
            let (ty, computed, metadata) = match &column.body {
                ColumnBody::Physical(ty) => (ty.clone(), None, None),
                ColumnBody::Metadata { ty, key, .. } => {
                    (ty.clone(), None, Some(key.as_ref().unwrap_or(&column.name).clone()))
                }
                ColumnBody::Computed(expr) => (TypeKind::Null.nullable(), Some(expr.clone()), None),
            };
            TableColumn { name: column.name.text.clone(), ty, computed, metadata }
        });
        let mut table = Table {
            name: name.clone(),
            columns: columns.collect(),
            watermark: None,
            primary_key,
            partition_keys,
            options: Options::of(&definition.properties.options),
            definition: definition.clone(),
            added_partitions: Default::default(),
        };
        let exprs = self.column_exprs(&table)?;
        table.columns.iter_mut().zip(&exprs).for_each(|(column, (_, expr))| column.ty = expr.ty.clone());
        if let Some(ast::Watermark { column, expr }) = &definition.schema.watermark {
            let index = definition.position(column)?;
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
            (ExprBinder::new(&scope, self.context(), "a computed column"), scope.columns.iter());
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
        let watermark =
            ExprBinder::new(&Scope::new(None, columns.clone()), self.context(), "a watermark").bind(written)?;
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
        Ok(Plan::new(Node::Scan(Box::new(scan)), Vec::new(), fields).project(columns))
    }
}

/// The positions of the columns that `clause` names, each of which must be a part of the row itself.
fn plain_columns(definition: &TableDefinition, names: &[Ident], clause: &str) -> Result<Vec<usize>> {
    let positions: Vec<usize> = names.iter().map(|name| definition.position(name)).collect::<Result<_>>()?;
    let mut declared = Vec::new();
    for (name, position) in names.iter().zip(&positions) {
        let column = &definition.schema.columns[*position];
        if !matches!(column.body, ColumnBody::Physical(_)) {
            return Err(Error::invalid(format!("a computed or METADATA column cannot be in {clause}")).at(&name.span));
        }
        declared.push(Ident { text: column.name.text.clone(), span: name.span.clone() });
    }
    check_unique(declared.iter()).map(|()| positions)
}
