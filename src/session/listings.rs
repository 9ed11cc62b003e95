//! The statements that list what the session holds. Each makes a plan of constant rows.

use std::collections::BTreeSet;

use super::Session;
use crate::connector;
use crate::data::{TypeKind, Value};
use crate::error::{Error, Result};
use crate::expr::Expr;
use crate::function::aggregate;
use crate::function::scalar::{self, like_regex};
use crate::plan::{Field, Node, Plan};
use crate::sql::ast::{Ident, Listed, NamePattern, ObjectName, PartitionSpec, Show};

pub fn listing<'a>(
    columns: impl IntoIterator<Item = (&'a str, TypeKind)>,
    rows: impl Iterator<Item = Vec<Value>>,
) -> Plan {
    let fields: Vec<Field> = columns.into_iter().map(|(name, kind)| Field::new(name, kind.nullable())).collect();
    let literals = |row: Vec<Value>| {
        row.into_iter().zip(&fields).map(|(value, field)| Expr::literal(value, field.ty.clone())).collect()
    };
    Plan::new(Node::Values(rows.map(literals).collect()), Vec::new(), fields.clone())
}

/// A listing whose columns are all text.
pub(super) fn texts<const N: usize>(columns: [&str; N], rows: impl IntoIterator<Item = [Value; N]>) -> Plan {
    listing(columns.map(|name| (name, TypeKind::STRING)), rows.into_iter().map(Vec::from))
}

pub(super) fn one_column(name: &str, values: impl IntoIterator<Item = String>) -> Plan {
    texts([name], values.into_iter().map(|value| [Value::Text(value)]))
}

/// Tells whether a name passes a LIKE clause.
pub(super) fn name_filter(like: Option<&NamePattern>) -> Result<impl Fn(&str) -> bool> {
    let compiled = like.map(|NamePattern { pattern, negated, any_case }| {
        like_regex(&pattern.text, None, *any_case)
            .map(|regex| (regex, *negated))
            .map_err(|error| error.at(&pattern.span))
    });
    let compiled = compiled.transpose()?;
    Ok(move |name: &str| compiled.as_ref().is_none_or(|(regex, negated)| regex.is_match(name) != *negated))
}

/// The built-in functions that are called by name.
fn built_in_names() -> impl Iterator<Item = &'static str> {
    let names = scalar::all().flat_map(|f| f.names).chain(aggregate::all().flat_map(|f| f.names)).copied();
    names.filter(|name| name.chars().all(|ch| ch.is_ascii_alphanumeric() || ch == '_'))
}

pub(super) fn is_built_in(name: &Ident) -> bool {
    built_in_names().any(|built_in| built_in.eq_ignore_ascii_case(&name.text))
}

impl Session {
    pub(super) fn show(&self, show: &Show) -> Result<Plan> {
        let (catalog, database) = self.catalog.current();
        match show {
            Show::Names { of, within, pattern } => self.show_names(*of, within.as_ref(), pattern.as_ref()),
            Show::Columns(name, pattern) => self.describe(name, pattern.as_ref()),
            Show::Partitions(name, spec) => self.show_partitions(name, spec),
            Show::Create(kind, name) => self.show_create(name, *kind),
            Show::CreateCatalog(name) => self.show_create_catalog(name),
            Show::Catalog { name, extended } => self.describe_catalog(name, *extended),
            Show::Database { name, extended } => self.describe_database(name, *extended),
            Show::Function(name) => self.describe_function(name),
            Show::CurrentCatalog => Ok(one_column("current catalog name", [catalog.into()])),
            Show::CurrentDatabase => Ok(one_column("current database name", [database.into()])),
        }
    }

    fn show_names(&self, of: Listed, within: Option<&ObjectName>, like: Option<&NamePattern>) -> Result<Plan> {
        let catalog = &self.catalog;
        let database = || within.map_or(Ok(catalog.home()), |name| catalog.database(name).map(|(name, _)| name));
        let (noun, mut names) = match of {
            Listed::Catalogs => ("catalog", catalog.catalog_names()),
            Listed::Databases => ("database", catalog.database_names(within)?),
            Listed::Objects(kind) => (kind.noun(), catalog.names(&database()?, kind)),
            Listed::Functions | Listed::UserFunctions => ("function", catalog.function_names(&database()?)),
        };
        if of == Listed::Functions {
            names.extend(built_in_names().map(String::from));
        }
        let passes = name_filter(like)?;
        let names: BTreeSet<String> = names.into_iter().filter(|name| passes(name)).collect();
        Ok(one_column(&format!("{noun} name"), names))
    }

    /// Those that have data, and those that ALTER TABLE has added.
    fn show_partitions(&self, name: &ObjectName, spec: &PartitionSpec) -> Result<Plan> {
        let (_, table) = self.catalog.table(name)?;
        if table.partition_keys.is_empty() {
            let error = Error::invalid(format!("table `{}` has no PARTITIONED BY", name.name.text));
            return Err(error.at(&name.name.span));
        }
        let wanted = connector::partition_name(table, &self.binder().partition_values(table, spec)?);
        let mut names = table.added_partitions.clone();
        names.extend(connector::stored_partitions(table, &self.settings).map_err(|error| error.at(&name.name.span))?);
        names.retain(|name| wanted.split_terminator('/').all(|level| name.split('/').any(|own| own == level)));
        Ok(one_column("partition name", names))
    }

    pub(super) fn show_settings(&self) -> Plan {
        texts(["key", "value"], self.settings.listing().map(|(key, value)| [key.into(), value.into()]))
    }
}
