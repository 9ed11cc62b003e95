//! Things that have names in databases. A temporary one hides a permanent one of the same name.

use std::collections::BTreeMap;

use super::{DatabaseName, find_name};
use crate::error::Result;
use crate::sql::ast::Ident;

/// Where a table, a view or a function is kept.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub database: DatabaseName,
    pub name: String,
    pub temporary: bool,
}

pub struct Shelf<T>(pub BTreeMap<Address, T>);

impl<T> Shelf<T> {
    /// What a name in its exact letter case means.
    pub fn exact(&self, database: &DatabaseName, name: &str) -> Option<(&Address, &T)> {
        let address = |temporary| Address { database: database.clone(), name: name.into(), temporary };
        [true, false].into_iter().find_map(|temporary| self.0.get_key_value(&address(temporary)))
    }

    /// What is not hidden in a database, in name order.
    pub fn visible(&self, database: &DatabaseName) -> Vec<(&Address, &T)> {
        let mut entries: Vec<_> = self.0.iter().rev().filter(|(address, _)| address.database == *database).collect();
        entries.dedup_by_key(|(address, _)| &address.name);
        entries.reverse();
        entries
    }

    pub fn find(&self, database: &DatabaseName, name: &Ident) -> Result<Option<(&Address, &T)>> {
        match self.exact(database, &name.text) {
            None => find_name(name, self.visible(database).into_iter().map(|entry| (entry.0.name.as_str(), entry))),
            found => Ok(found),
        }
    }

    pub fn has_permanent_in(&self, database: &DatabaseName) -> bool {
        self.0.keys().any(|address| !address.temporary && address.database == *database)
    }

    /// As in Flink, what is temporary outlasts its database.
    pub fn drop_permanent(&mut self, goes: impl Fn(&DatabaseName) -> bool) {
        self.0.retain(|address, _| address.temporary || !goes(&address.database));
    }
}
