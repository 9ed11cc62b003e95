//! Tables and views, by name.

use std::sync::Arc;

use super::databases::may_create;
use super::{Address, Catalog, DatabaseName, Table};
use crate::error::{Error, Result};
use crate::sql::ast::{Creation, Ident, IfExists, Lifetime, ObjectKind, ObjectName, ViewDefinition};

/// A view keeps its query unbound, so it follows a table that is dropped and made again.
pub struct View {
    pub definition: ViewDefinition,
    /// The database that was current when it was made.
    pub home: DatabaseName,
    /// The columns that its query had then. One that a `*` gains later is not the view's.
    pub selected: Vec<String>,
}

#[derive(Clone)]
pub enum Object {
    Table(Arc<Table>),
    View(Arc<View>),
}

impl Object {
    pub fn kind(&self) -> ObjectKind {
        match self {
            Object::Table(_) => ObjectKind::Table,
            Object::View(_) => ObjectKind::View,
        }
    }
}

fn wrong_kind(name: &Ident, found: &Object, wanted: ObjectKind) -> Error {
    Error::invalid(format!("`{}` is a {}, not a {}", name.text, found.kind().noun(), wanted.noun())).at(&name.span)
}

impl Catalog {
    fn find(&self, name: &ObjectName) -> Result<Option<(&Address, &Object)>> {
        self.objects.find(&self.database_of(&name.qualifiers)?, &name.name)
    }

    pub fn get(&self, name: &ObjectName) -> Result<&Object> {
        self.find(name)?.map(|(_, object)| object).ok_or_else(|| self.missing(name, "table"))
    }

    /// The object that a statement about one kind names.
    pub fn get_as(&self, name: &ObjectName, kind: ObjectKind) -> Result<(&Address, &Object)> {
        let (address, object) = self.find(name)?.ok_or_else(|| self.missing(name, kind.noun()))?;
        if object.kind() == kind { Ok((address, object)) } else { Err(wrong_kind(&name.name, object, kind)) }
    }

    pub fn table(&self, name: &ObjectName) -> Result<(&Address, &Arc<Table>)> {
        match self.find(name)?.ok_or_else(|| self.missing(name, "table"))? {
            (address, Object::Table(table)) => Ok((address, table)),
            (_, view) => Err(wrong_kind(&name.name, view, ObjectKind::Table)),
        }
    }

    pub fn contains(&self, name: &ObjectName) -> Result<bool> {
        Ok(self.find(name)?.is_some())
    }

    fn missing(&self, ObjectName { qualifiers, name }: &ObjectName, noun: &str) -> Error {
        let database = match self.database_of(qualifiers).and_then(|found| self.properties_of(&found).map(|_| found)) {
            Ok(database) => database,
            Err(error) => return error.at(&qualifiers.first().unwrap_or(name).span),
        };
        let error = Error::invalid(format!("{noun} `{}` does not exist", name.text)).at(&name.span);
        match self.objects.0.keys().find(|other| other.name == name.text && other.database != database) {
            Some(Address { database, .. }) => {
                error.hint(format!("there is {}.{}.{}", database.catalog, database.name, name.text))
            }
            None => error
                .suggest(&name.text, self.objects.visible(&database).iter().map(|(address, _)| &address.name))
                .hint("SHOW TABLES lists those that do"),
        }
    }

    /// The names of the views, or of the tables and views, in order.
    pub fn names(&self, database: &DatabaseName, kind: ObjectKind) -> Vec<String> {
        let visible = self.objects.visible(database).into_iter();
        let wanted = visible.filter(|(_, object)| kind == ObjectKind::Table || object.kind() == kind);
        wanted.map(|(address, _)| address.name.clone()).collect()
    }

    /// Where a CREATE puts what it makes. As in Flink, only what is permanent needs its database to exist.
    pub(super) fn address_for(&self, Creation { name, lifetime, .. }: &Creation) -> Result<Address> {
        let (database, temporary) = (self.database_of(&name.qualifiers)?, *lifetime != Lifetime::Permanent);
        if !temporary {
            self.properties_of(&database)
                .map_err(|error| error.at(&name.qualifiers.first().unwrap_or(&name.name).span))?;
        }
        Ok(Address { database, name: name.name.text.clone(), temporary })
    }

    /// Where a new table or view goes: nowhere if the name is taken and IF NOT EXISTS was given.
    pub fn place_for(&self, creation: &Creation, kind: ObjectKind) -> Result<Option<Address>> {
        let address = self.address_for(creation)?;
        let existing = self.objects.0.get(&address);
        if let Some(other) = existing.filter(|other| other.kind() != kind && creation.if_exists != IfExists::Keep) {
            return Err(taken(&creation.name.name, other).hint("DROP it first"));
        }
        let may = may_create(creation, kind.noun(), existing.is_some());
        Ok(may.map_err(|error| error.hint("use CREATE OR REPLACE, or DROP it first"))?.then_some(address))
    }

    /// Puts an object at an address, or none, and gives what was there.
    pub fn put(&mut self, address: Address, object: Option<Object>) -> Option<Object> {
        match object {
            Some(object) => self.objects.0.insert(address, object),
            None => self.objects.0.remove(&address),
        }
    }

    pub fn rename(&mut self, name: &ObjectName, kind: ObjectKind, to: &Ident) -> Result<()> {
        let (from, object) = self.get_as(name, kind)?;
        let (from, address) = (from.clone(), Address { name: to.text.clone(), ..from.clone() });
        if let Some(other) = self.objects.0.get(&address) {
            return Err(taken(to, other).hint("choose another name"));
        }
        let renamed = match object {
            Object::Table(table) => Object::Table(Table { name: to.clone(), ..Table::clone(table) }.into()),
            view => view.clone(),
        };
        self.put(from, None);
        self.put(address, Some(renamed));
        Ok(())
    }

    /// Whether there was something to drop.
    pub fn remove(&mut self, name: &ObjectName, kind: ObjectKind, lifetime: Lifetime, if_exists: bool) -> Result<bool> {
        let temporary = lifetime != Lifetime::Permanent;
        let address = match self.find(name)?.filter(|(address, _)| address.temporary || !temporary) {
            Some((address, object)) if object.kind() == kind => address.clone(),
            _ if if_exists => return Ok(false),
            Some((_, other)) => {
                let hint = format!("use DROP {}", other.kind().noun().to_uppercase());
                return Err(wrong_kind(&name.name, other, kind).hint(hint));
            }
            None => {
                return Err(
                    self.missing(name, &format!("{}{}", if temporary { "temporary " } else { "" }, kind.noun()))
                );
            }
        };
        Ok(self.put(address, None).is_some())
    }
}

fn taken(name: &Ident, by: &Object) -> Error {
    Error::invalid(format!("{} `{}` already exists", by.kind().noun(), name.text)).at(&name.span)
}
