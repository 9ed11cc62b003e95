//! The statements that change only the catalog. Each gives the text that says what it did.

use super::Session;
use super::listings::is_built_in;
use crate::catalog::{Address, Object, Table};
use crate::connector;
use crate::error::{Error, Result, counted};
use crate::sql::ast::{
    Creation, Definition, Ident, ObjectKind, ObjectName, PartitionSpec, PropertyChange, TableChange, ViewDefinition,
};

fn created(noun: &str, creation: &Creation, is_new: bool) -> String {
    let name = &creation.name.name.text;
    if is_new { format!("Created {noun} `{name}`.") } else { format!("`{name}` already exists.") }
}

/// `verb` is what was done, if there was something to do it to.
fn report(verb: &str, noun: &str, name: &Ident, existed: bool) -> String {
    format!("{} {noun} `{}`.", if existed { verb } else { "There is no" }, name.text)
}

impl Session {
    pub(super) fn define(&mut self, definition: Definition) -> Result<String> {
        let catalog = &mut self.catalog;
        Ok(match definition {
            Definition::CreateView(creation, view) => {
                let address = catalog.place_for(&creation, ObjectKind::View)?;
                let is_new = address.map(|address| self.put_view(address, &creation.name.name, view)).transpose()?;
                created("view", &creation, is_new.is_some())
            }
            Definition::CreateFunction(creation, function) => {
                let name = &creation.name.name;
                if is_built_in(name) {
                    let error = Error::invalid(format!("`{}` is a built-in function", name.text)).at(&name.span);
                    return Err(error.hint("choose another name"));
                }
                self.binder().check_function(&function)?;
                created("function", &creation, self.catalog.create_function(&creation, function)?)
            }
            Definition::CreateDatabase(creation, properties) => {
                created("database", &creation, catalog.create_database(&creation, properties)?)
            }
            Definition::CreateCatalog(creation, properties) => {
                created("catalog", &creation, catalog.create_catalog(&creation, properties)?)
            }
            Definition::AlterTable { name, if_exists: true, .. } | Definition::Rename { name, if_exists: true, .. }
                if !catalog.contains(&name)? =>
            {
                report("Altered", "table", &name.name, false)
            }
            Definition::AlterTable { name, change, .. } => {
                self.alter_table(&name, &change)?;
                report("Altered", "table", &name.name, true)
            }
            Definition::AlterView(name, mut view) => {
                let (address, old) = catalog.get_as(&name, ObjectKind::View)?;
                if let Object::View(old) = old {
                    view.comment = view.comment.or(old.definition.comment.clone());
                }
                let address = address.clone();
                self.put_view(address, &name.name, view)?;
                report("Altered", "view", &name.name, true)
            }
            Definition::AlterDatabase(name, change) => {
                catalog.alter_database(&name, &change).map(|()| report("Altered", "database", &name.name, true))?
            }
            Definition::AlterCatalog(name, change) => {
                catalog.alter_catalog(&name, &change).map(|()| report("Altered", "catalog", &name, true))?
            }
            Definition::Rename { kind, name, to, .. } => {
                catalog.rename(&name, kind, &to).map(|()| report("Renamed", kind.noun(), &name.name, true))?
            }
            Definition::Drop { kind, name, lifetime, if_exists } => {
                report("Dropped", kind.noun(), &name.name, catalog.remove(&name, kind, lifetime, if_exists)?)
            }
            Definition::DropFunction { name, lifetime, if_exists } => {
                report("Dropped", "function", &name.name, catalog.drop_function(&name, lifetime, if_exists)?)
            }
            Definition::DropDatabase { name, if_exists, cascade } => {
                report("Dropped", "database", &name.name, catalog.drop_database(&name, if_exists, cascade)?)
            }
            Definition::DropCatalog { name, if_exists } => {
                report("Dropped", "catalog", &name, catalog.drop_catalog(&name, if_exists)?)
            }
            Definition::UseDatabase(name) => {
                catalog.use_database(&name).map(|()| report("Using", "database", &name.name, true))?
            }
            Definition::UseCatalog(name) => {
                catalog.use_catalog(&name).map(|()| report("Using", "catalog", &name, true))?
            }
        })
    }

    fn put_view(&mut self, address: Address, name: &Ident, definition: ViewDefinition) -> Result<()> {
        let view = Object::View(self.binder().declare_view(definition)?.into());
        let Some(old) = self.catalog.put(address.clone(), Some(view)) else { return Ok(()) };
        // Its query was checked against the view that it replaces, so it may now read itself.
        let parts = [&address.database.catalog, &address.database.name];
        let qualifiers = parts.map(|part| Ident { text: part.clone(), ..name.clone() }).into();
        let checked = self.binder().stored(&ObjectName { qualifiers, name: name.clone() }, &[]);
        checked.map(drop).inspect_err(|_| drop(self.catalog.put(address, Some(old))))
    }

    fn alter_table(&mut self, name: &ObjectName, change: &TableChange) -> Result<()> {
        let (address, old) = self.catalog.table(name)?;
        let mut definition = old.definition.clone();
        definition.alter(change, &name.name)?;
        let mut table = self.binder().declare(&old.name, definition)?;
        table.added_partitions.clone_from(&old.added_partitions);
        match change {
            // The others may be wrong for now, as when the format changes before its options do.
            TableChange::Properties(PropertyChange::Set(options)) => connector::check_new_options(&table, options)?,
            TableChange::Partitions { add, lenient, specs } => {
                specs.iter().try_for_each(|spec| self.alter_partition(&mut table, spec, *add, *lenient))?;
            }
            _ => {}
        }
        self.catalog.put(address.clone(), Some(Object::Table(table.into())));
        Ok(())
    }

    /// As in Flink, this changes what the catalog lists, and touches no file.
    fn alter_partition(&self, table: &mut Table, spec: &PartitionSpec, add: bool, lenient: bool) -> Result<()> {
        let (values, span) = (self.binder().partition_values(table, spec)?, &spec[0].0.span);
        if values.len() != table.partition_keys.len() {
            let message = format!("the table is partitioned by {}", counted(table.partition_keys.len(), "column"));
            return Err(Error::invalid(message).at(span).hint("give a value for each"));
        }
        let name = connector::partition_name(table, &values);
        let changed =
            if add { table.added_partitions.insert(name.clone()) } else { table.added_partitions.remove(&name) };
        match add {
            _ if changed || lenient => Ok(()),
            true => Err(Error::invalid(format!("partition {name} was already added")).at(span)),
            false => Err(Error::invalid(format!("partition {name} was not added with ALTER TABLE"))
                .at(span)
                .hint("to drop a partition's rows, delete its directory")),
        }
    }
}
