//! DESCRIBE and SHOW CREATE, in Flink's layouts. No secret is shown.

use super::Session;
use super::listings::{is_built_in, listing, name_filter, one_column, texts};
use crate::catalog::{Object, Options, Table, View};
use crate::data::{TypeKind, Value};
use crate::error::Result;
use crate::plan::{Clock, Plan};
use crate::sql::ast::{ColumnBody, ColumnDef, Ident, NamePattern, ObjectKind, ObjectName, Properties};
use crate::sql::{mask_secrets, masked_value, unparse};

/// A column's key, extras, watermark and comment.
fn declaration(table: &Table, index: usize) -> Result<[Option<String>; 4]> {
    let key = || table.primary_key.iter().map(|key| table.columns[*key].name.as_str()).collect::<Vec<_>>().join(", ");
    let (column, watermark) = (&table.definition.schema.columns[index], table.watermark.as_ref());
    Ok([
        table.primary_key.contains(&index).then(|| format!("PRI({})", key())),
        unparse::column_origin(&column.body)?,
        watermark.filter(|(column, _)| *column == index).map(|(_, expr)| unparse::expr(expr)).transpose()?,
        column.comment.clone(),
    ])
}

fn column_names(table: &Table, positions: &[usize]) -> String {
    positions.iter().map(|position| unparse::name(&table.columns[*position].name)).collect::<Vec<_>>().join(", ")
}

/// Items in parentheses, one to a line.
fn block(items: &[String]) -> String {
    format!("(\n  {}\n)", items.join(",\n  "))
}

fn comment_clause(comment: Option<&String>) -> Option<String> {
    comment.map(|comment| format!("COMMENT {}", unparse::string(comment)))
}

fn with_clause(options: &Options) -> Option<String> {
    let pair =
        |(key, value): &(Ident, Ident)| format!("{} = {}", unparse::string(&key.text), unparse::string(&value.text));
    let pairs: Vec<String> = options.iter().map(pair).collect();
    (!pairs.is_empty()).then(|| format!("WITH {}", block(&pairs)))
}

fn column_clause(column: &ColumnDef) -> Result<String> {
    let ty = match &column.body {
        ColumnBody::Physical(ty) | ColumnBody::Metadata { ty, .. } => Some(unparse::full_type(ty)),
        ColumnBody::Computed(_) => None,
    };
    let name = Some(unparse::name(&column.name.text));
    let parts = [name, ty, unparse::column_origin(&column.body)?, comment_clause(column.comment.as_ref())];
    Ok(parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
}

/// The clauses after a table's name.
fn table_clauses(table: &Table) -> Result<Vec<Option<String>>> {
    let schema = &table.definition.schema;
    let mut elements = schema.columns.iter().map(column_clause).collect::<Result<Vec<_>>>()?;
    if let Some((column, expr)) = &table.watermark {
        elements.push(format!("WATERMARK FOR {} AS {}", column_names(table, &[*column]), unparse::expr(expr)?));
    }
    elements.extend(schema.primary_key.iter().map(|key| {
        let (name, columns) = (unparse::name(&key.name.text), column_names(table, &table.primary_key));
        format!("CONSTRAINT {name} PRIMARY KEY ({columns}) NOT ENFORCED")
    }));
    let partitions = &table.partition_keys;
    Ok(vec![
        Some(block(&elements)),
        comment_clause(table.definition.properties.comment.as_ref()),
        (!partitions.is_empty()).then(|| format!("PARTITIONED BY ({})", column_names(table, partitions))),
        with_clause(&table.options),
    ])
}

fn view_clauses(View { definition, selected, .. }: &View) -> Vec<Option<String>> {
    let given = definition.columns.iter().map(|name| &name.text);
    let columns: Vec<String> =
        given.chain(&selected[definition.columns.len()..]).map(|name| unparse::name(name)).collect();
    vec![
        Some(block(&columns)),
        comment_clause(definition.comment.as_ref()),
        Some(format!("AS {}", definition.text.text())),
    ]
}

/// `start`, and then each clause that there is with a line end after it.
fn statement(start: String, clauses: impl IntoIterator<Item = Option<String>>) -> Plan {
    let text = clauses.into_iter().flatten().fold(start, |text, clause| text + &clause + "\n");
    one_column("result", [mask_secrets(&text).into_owned()])
}

fn info(facts: impl IntoIterator<Item = (impl Into<String>, Option<String>)>) -> Plan {
    texts(["info name", "info value"], facts.into_iter().map(|(name, value)| [Value::Text(name.into()), value.into()]))
}

/// The two given facts, the comment and, if `extended`, the options that those facts do not cover.
fn info_with(first: [(&str, &str); 2], properties: &Properties, extended: bool) -> Plan {
    let options = Options::of(&properties.options);
    let shown = options.iter().filter(|(key, value)| extended && !first.contains(&(&key.text, &value.text)));
    let options =
        shown.map(|(key, value)| (format!("option:{}", key.text), Some(masked_value(&key.text, &value.text))));
    let first = first.map(|(name, value)| (name.to_owned(), Some(value.to_owned())));
    info(first.into_iter().chain([("comment".into(), properties.comment.clone())]).chain(options))
}

impl Session {
    pub(super) fn describe(&self, name: &ObjectName, like: Option<&NamePattern>) -> Result<Plan> {
        let (fields, table) = match self.catalog.get(name)? {
            Object::Table(table) => (self.binder().table_fields(table)?, Some(table)),
            Object::View(_) => (self.binder().stored(name, &[])?.fields, None),
        };
        let passes = name_filter(like)?;
        let rows = fields.iter().enumerate().filter(|(_, field)| passes(&field.name)).map(|(index, field)| {
            let role = match field.clock {
                Clock::Event => " *ROWTIME*",
                Clock::Processing => " *PROCTIME*",
                Clock::EndOfInput => "",
            };
            let first = [
                field.name.as_str().into(),
                Value::Text(format!("{}{role}", field.ty.kind)),
                Value::Bool(field.ty.nullable),
            ];
            let rest = table.map(|table| declaration(table, index)).transpose()?;
            Ok(first.into_iter().chain(rest.unwrap_or_default().map(Value::from)).collect())
        });
        let rows = rows.collect::<Result<Vec<_>>>()?.into_iter();
        let has_comments =
            table.iter().flat_map(|table| &table.definition.schema.columns).any(|column| column.comment.is_some());
        let names =
            ["name", "type", "null", "key", "extras", "watermark"].into_iter().chain(has_comments.then_some("comment"));
        Ok(listing(names.map(|name| (name, if name == "null" { TypeKind::Boolean } else { TypeKind::STRING })), rows))
    }

    pub(super) fn describe_catalog(&self, name: &Ident, extended: bool) -> Result<Plan> {
        let (name, properties) = self.catalog.catalog(name)?;
        let options = Options::of(&properties.options);
        let kind = options.given("type").map_or("", |kind| &kind.text);
        Ok(info_with([("name", &name), ("type", kind)], &properties, extended))
    }

    pub(super) fn describe_database(&self, name: &ObjectName, extended: bool) -> Result<Plan> {
        let (database, properties) = self.catalog.database(name)?;
        Ok(info_with([("name", &database.name), ("catalog", &database.catalog)], properties, extended))
    }

    pub(super) fn describe_function(&self, name: &ObjectName) -> Result<Plan> {
        let kind = |is_system: bool, is_temporary: bool| {
            [("is system function", is_system), ("is temporary", is_temporary)]
                .map(|(name, is)| (name, Some(is.to_string())))
        };
        if name.qualifiers.is_empty() && is_built_in(&name.name) {
            return Ok(info(kind(true, false)));
        }
        let (address, function) = self.catalog.function_named(name)?;
        let params = function.params.iter().map(|param| format!("{} {}", unparse::name(&param.name), param.ty));
        let facts = [
            ("function language", "SQL".into()),
            ("signature", format!("{}({})", address.name, params.collect::<Vec<_>>().join(", "))),
            ("returns", function.returns.to_string()),
            ("body", unparse::expr(&function.body)?),
        ];
        let kind = kind(address.database.name.is_empty(), address.temporary);
        Ok(info(kind.into_iter().chain(facts.map(|(name, value)| (name, Some(value))))))
    }

    pub(super) fn show_create(&self, name: &ObjectName, kind: ObjectKind) -> Result<Plan> {
        let (address, object) = self.catalog.get_as(name, kind)?;
        let path = [&address.database.catalog, &address.database.name, &address.name].map(|part| unparse::name(part));
        let temporary = if address.temporary { "TEMPORARY " } else { "" };
        let clauses = match object {
            Object::Table(table) => table_clauses(table)?,
            Object::View(view) => view_clauses(view),
        };
        Ok(statement(format!("CREATE {temporary}{} {} ", kind.noun().to_uppercase(), path.join(".")), clauses))
    }

    pub(super) fn show_create_catalog(&self, name: &Ident) -> Result<Plan> {
        let (name, Properties { comment, options }) = self.catalog.catalog(name)?;
        let clauses = [comment_clause(comment.as_ref()), with_clause(&Options::of(&options))];
        Ok(statement(format!("CREATE CATALOG {}\n", unparse::name(&name)), clauses))
    }
}
