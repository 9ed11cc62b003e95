//! The functions that CREATE FUNCTION makes. Their names have no letter case.

use super::databases::may_create;
use super::{Address, Catalog, DatabaseName, SqlFunction};
use crate::error::{Error, Result};
use crate::sql::ast::{Creation, Lifetime, ObjectName};

/// Where system functions are kept. It has empty names, as no real database does.
fn system() -> DatabaseName {
    DatabaseName::default()
}

impl Catalog {
    /// What a call of this name means, if not a built-in function.
    pub fn function(&self, upper_case_name: &str) -> Option<&SqlFunction> {
        self.first_function(&[system(), self.home()], upper_case_name).map(|(_, function)| function)
    }

    fn first_function(&self, databases: &[DatabaseName], name: &str) -> Option<(&Address, &SqlFunction)> {
        databases.iter().find_map(|database| self.functions.exact(database, &folded(name)))
    }

    /// The function that a statement names.
    pub fn function_named(&self, name: &ObjectName) -> Result<(&Address, &SqlFunction)> {
        let databases = [system(), self.database_of(&name.qualifiers)?];
        let found = self.first_function(&databases[usize::from(!name.qualifiers.is_empty())..], &name.name.text);
        found.ok_or_else(|| self.missing_function(name))
    }

    fn missing_function(&self, ObjectName { name, .. }: &ObjectName) -> Error {
        Error::invalid(format!("no such function `{}` was created", name.text))
            .at(&name.span)
            .hint("SHOW USER FUNCTIONS lists those that were")
    }

    /// Those that can be called from a database without a qualifier.
    pub fn function_names(&self, database: &DatabaseName) -> Vec<String> {
        let visible = [&system(), database].map(|database| self.functions.visible(database)).concat();
        visible.into_iter().map(|(address, _)| address.name.clone()).collect()
    }

    /// False if it exists and is kept.
    pub fn create_function(&mut self, creation: &Creation, function: SqlFunction) -> Result<bool> {
        let mut address = Address { name: folded(&creation.name.name.text), ..self.address_for(creation)? };
        if creation.lifetime == Lifetime::System {
            if let Some(first) = creation.name.qualifiers.first() {
                return Err(Error::invalid("a system function belongs to no database").at(&first.span));
            }
            address.database = system();
        }
        let is_new = may_create(creation, "function", self.functions.0.contains_key(&address))
            .map_err(|error| error.hint("use CREATE OR REPLACE, or DROP it first"))?;
        self.functions.0.extend(is_new.then_some((address, function)));
        Ok(is_new)
    }

    /// Whether there was something to drop.
    pub fn drop_function(&mut self, name: &ObjectName, lifetime: Lifetime, if_exists: bool) -> Result<bool> {
        let databases = [self.database_of(&name.qualifiers)?, system()];
        let searched = match lifetime {
            Lifetime::System => &databases[1..],
            Lifetime::Permanent if name.qualifiers.is_empty() => &databases,
            _ => &databases[..1],
        };
        let found = self.first_function(searched, &name.name.text).map(|(address, _)| address.clone());
        match found.filter(|address| address.temporary || lifetime == Lifetime::Permanent) {
            Some(address) => Ok(self.functions.0.remove(&address).is_some()),
            None if if_exists => Ok(false),
            None => Err(self.missing_function(name)),
        }
    }
}

/// Through upper case, since that is how the name of a call arrives.
fn folded(name: &str) -> String {
    name.to_uppercase().to_lowercase()
}
