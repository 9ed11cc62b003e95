//! Catalogs and their databases, and which of them is current.

use std::collections::BTreeMap;

use super::OptionType::{Choice, Text};
use super::shelf::Shelf;
use super::{Catalog, OptionSpec, Options, find_name};
use crate::error::{Error, Result, Span, listed, quoted};
use crate::sql::ast::{Creation, Ident, IfExists, ObjectName, Properties, PropertyChange};

const IN_MEMORY: &str = "generic_in_memory";
const TYPE: OptionSpec = OptionSpec::new("type", Choice(&[IN_MEMORY]), "add WITH ('type' = 'generic_in_memory')");
const FIRST_DATABASE: OptionSpec =
    OptionSpec::new("default-database", Text, "The database that USE CATALOG enters.").or("default");

/// A database's name, with its catalog's.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct DatabaseName {
    pub catalog: String,
    pub name: String,
}

/// One catalog.
pub struct Databases {
    properties: Properties,
    default: String,
    by_name: BTreeMap<String, Properties>,
}

impl Databases {
    fn new(properties: Properties, default: &str) -> Databases {
        Databases { properties, default: default.into(), by_name: [(default.into(), Properties::default())].into() }
    }

    /// Checks a catalog's options, and gives the name of its default database.
    fn default_of(properties: &Properties, catalog: &Span) -> Result<String> {
        let options = Options::of(&properties.options);
        let given = options.given(TYPE.key).ok_or_else(|| Error::invalid("the catalog needs a type").at(catalog));
        let kind = given.map_err(|error| error.hint(TYPE.summary))?;
        if !options.is(&TYPE, IN_MEMORY) {
            let error = Error::unsupported(format!("catalogs of type {}", quoted(&kind.text))).at(&kind.span);
            return Err(error.hint(format!("the only type is '{IN_MEMORY}'")));
        }
        options
            .iter()
            .try_for_each(|(key, value)| OptionSpec::check(&[&TYPE, &FIRST_DATABASE], key, value, "a catalog"))?;
        Ok(options.text(&FIRST_DATABASE).unwrap_or_default().into())
    }
}

impl Default for Catalog {
    fn default() -> Self {
        let current = DatabaseName { catalog: "default_catalog".into(), name: "default_database".into() };
        Catalog {
            catalogs: [(current.catalog.clone(), Databases::new(Properties::default(), &current.name))].into(),
            current,
            view_home: None.into(),
            objects: Shelf(BTreeMap::new()),
            functions: Shelf(BTreeMap::new()),
        }
    }
}

/// A name as it was declared, or as it is given if nothing has it.
fn spelling<'a>(name: &Ident, declared: impl Iterator<Item = &'a String> + Clone) -> Result<String> {
    Ok(find_name(name, declared.map(|name| (name.as_str(), name)))?.unwrap_or(&name.text).clone())
}

fn missing<'a>(noun: &str, name: &str, known: impl Iterator<Item = &'a String> + Clone) -> Error {
    let error = Error::invalid(format!("there is no {noun} `{name}`")).suggest(name, known.clone());
    error.hint(format!("the {noun}s are {}", listed(known)))
}

/// Whether a CREATE should go ahead.
pub(super) fn may_create(creation: &Creation, noun: &str, is_taken: bool) -> Result<bool> {
    let name = &creation.name.name;
    match (creation.if_exists, is_taken) {
        (IfExists::Keep, true) => Ok(false),
        (IfExists::Fail, true) => Err(Error::invalid(format!("{noun} `{}` already exists", name.text)).at(&name.span)),
        (IfExists::MustReplace, false) => {
            let error = Error::invalid(format!("there is no {noun} `{}` to replace", name.text)).at(&name.span);
            Err(error.hint("use CREATE OR REPLACE"))
        }
        _ => Ok(true),
    }
}

fn in_use(noun: &str, name: &Ident, remedy: &str) -> Error {
    Error::invalid(format!("{noun} `{}` is in use", name.text)).at(&name.span).hint(format!("{remedy} another first"))
}

fn too_many_parts(first: &Ident, form: &str) -> Error {
    Error::invalid("the name has too many parts").at(&first.span).hint(format!("the longest form is {form}"))
}

/// Puts back the database of the view around this one, however the binding ends.
struct Visit<'a>(&'a Catalog, Option<DatabaseName>);

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        self.0.view_home.replace(self.1.take());
    }
}

impl Catalog {
    /// The current catalog and database.
    pub fn current(&self) -> (&str, &str) {
        (&self.current.catalog, &self.current.name)
    }

    /// Where a name without qualifiers is looked up.
    pub fn home(&self) -> DatabaseName {
        self.view_home.borrow().as_ref().unwrap_or(&self.current).clone()
    }

    /// Looks names up from `home` while `bind` runs.
    pub fn within<T>(&self, home: &DatabaseName, bind: impl FnOnce() -> T) -> T {
        let _visit = Visit(self, self.view_home.replace(Some(home.clone())));
        bind()
    }

    /// The database that the parts before an object's name mean. It need not exist.
    pub(super) fn database_of(&self, qualifiers: &[Ident]) -> Result<DatabaseName> {
        let (catalog, name) = match qualifiers {
            [] => return Ok(self.home()),
            [name] => (self.home().catalog, name),
            [catalog, name] => (spelling(catalog, self.catalogs.keys())?, name),
            [first, ..] => return Err(too_many_parts(first, "catalog.database.table")),
        };
        let name = spelling(name, self.catalogs.get(&catalog).into_iter().flat_map(|found| found.by_name.keys()))?;
        Ok(DatabaseName { catalog, name })
    }

    fn database_named(&self, name: &ObjectName) -> Result<DatabaseName> {
        self.database_of(&[&name.qualifiers[..], std::slice::from_ref(&name.name)].concat())
    }

    fn databases(&self, catalog: &str) -> Result<&Databases> {
        self.catalogs.get(catalog).ok_or_else(|| missing("catalog", catalog, self.catalogs.keys()))
    }

    /// Fails if the database does not exist.
    pub(super) fn properties_of(&self, database: &DatabaseName) -> Result<&Properties> {
        let by_name = &self.databases(&database.catalog)?.by_name;
        by_name.get(&database.name).ok_or_else(|| missing("database", &database.name, by_name.keys()))
    }

    pub fn database(&self, name: &ObjectName) -> Result<(DatabaseName, &Properties)> {
        let database = self.database_named(name)?;
        self.properties_of(&database).map(|found| (database, found)).map_err(|error| error.at(&name.name.span))
    }

    /// A catalog's declared name, and its properties with its type among them.
    pub fn catalog(&self, name: &Ident) -> Result<(String, Properties)> {
        let declared = spelling(name, self.catalogs.keys())?;
        let mut properties = self.databases(&declared).map_err(|error| error.at(&name.span))?.properties.clone();
        let [key, value] = [TYPE.key, IN_MEMORY].map(|text| Ident { text: text.into(), span: name.span.clone() });
        properties.options.push((key, value));
        Ok((declared, properties))
    }

    pub fn catalog_names(&self) -> Vec<String> {
        self.catalogs.keys().cloned().collect()
    }

    /// Those of the current catalog, unless another is named.
    pub fn database_names(&self, catalog: Option<&ObjectName>) -> Result<Vec<String>> {
        let named = catalog.map(|name| self.catalog(alone(name)?)).transpose()?;
        let catalog = named.map_or_else(|| self.current.catalog.clone(), |(name, _)| name);
        Ok(self.databases(&catalog)?.by_name.keys().cloned().collect())
    }

    /// False if it exists and is kept.
    pub fn create_catalog(&mut self, creation: &Creation, properties: Properties) -> Result<bool> {
        let name = alone(&creation.name)?;
        let is_new = may_create(creation, "catalog", self.catalogs.contains_key(&name.text))?;
        if is_new {
            let default = Databases::default_of(&properties, &name.span)?;
            self.catalogs.insert(name.text.clone(), Databases::new(properties, &default));
        }
        Ok(is_new)
    }

    pub fn alter_catalog(&mut self, name: &Ident, change: &PropertyChange) -> Result<()> {
        let (declared, mut properties) = self.catalog(name)?;
        properties.change(change);
        let default = Databases::default_of(&properties, &name.span)?;
        let names_default = Options::of(&properties.options).given(FIRST_DATABASE.key).is_some();
        self.catalogs.entry(declared).and_modify(|catalog| {
            if names_default {
                catalog.by_name.entry(default.clone()).or_default();
                catalog.default = default;
            }
            catalog.properties = properties;
        });
        Ok(())
    }

    /// Whether there was something to drop.
    pub fn drop_catalog(&mut self, name: &Ident, if_exists: bool) -> Result<bool> {
        let declared = match self.catalog(name) {
            Err(_) if if_exists => return Ok(false),
            found => found?.0,
        };
        if declared == self.current.catalog {
            return Err(in_use("catalog", name, "USE CATALOG"));
        }
        self.objects.drop_permanent(|database| database.catalog == declared);
        self.functions.drop_permanent(|database| database.catalog == declared);
        Ok(self.catalogs.remove(&declared).is_some())
    }

    /// False if it exists and is kept.
    pub fn create_database(&mut self, creation: &Creation, properties: Properties) -> Result<bool> {
        let (catalog, name) = (self.database_named(&creation.name)?.catalog, &creation.name.name);
        let is_taken = self.databases(&catalog).map_err(|error| error.at(&name.span))?.by_name.contains_key(&name.text);
        let is_new = may_create(creation, "database", is_taken)?;
        if is_new {
            self.set_database(DatabaseName { catalog, name: name.text.clone() }, properties);
        }
        Ok(is_new)
    }

    fn set_database(&mut self, database: DatabaseName, properties: Properties) {
        self.catalogs
            .entry(database.catalog)
            .and_modify(|catalog| drop(catalog.by_name.insert(database.name, properties)));
    }

    pub fn alter_database(&mut self, name: &ObjectName, change: &PropertyChange) -> Result<()> {
        let (database, mut properties) = self.database(name).map(|(database, found)| (database, found.clone()))?;
        properties.change(change);
        self.set_database(database, properties);
        Ok(())
    }

    /// Whether there was something to drop.
    pub fn drop_database(&mut self, name: &ObjectName, if_exists: bool, cascade: bool) -> Result<bool> {
        let database = match self.database(name) {
            Err(_) if if_exists => return Ok(false),
            found => found?.0,
        };
        if database == self.current {
            return Err(in_use("database", &name.name, "USE"));
        }
        if !cascade && (self.objects.has_permanent_in(&database) || self.functions.has_permanent_in(&database)) {
            let error = Error::invalid(format!("database `{}` is not empty", database.name)).at(&name.name.span);
            return Err(error.hint("add CASCADE to drop what is in it too"));
        }
        self.objects.drop_permanent(|other| *other == database);
        self.functions.drop_permanent(|other| *other == database);
        self.catalogs.entry(database.catalog).and_modify(|catalog| drop(catalog.by_name.remove(&database.name)));
        Ok(true)
    }

    pub fn use_database(&mut self, name: &ObjectName) -> Result<()> {
        self.current = self.database(name)?.0;
        Ok(())
    }

    /// Enters its default database, unless the catalog is the current one already.
    pub fn use_catalog(&mut self, name: &Ident) -> Result<()> {
        let (catalog, _) = self.catalog(name)?;
        if catalog != self.current.catalog {
            self.current = DatabaseName { name: self.databases(&catalog)?.default.clone(), catalog };
        }
        Ok(())
    }
}

/// A catalog's name, which has no qualifiers.
fn alone(name: &ObjectName) -> Result<&Ident> {
    name.qualifiers.first().map_or(Ok(&name.name), |first| Err(too_many_parts(first, "the catalog's name alone")))
}
