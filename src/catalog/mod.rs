//! The tables, views and settings of a session.

mod options;
pub mod settings;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::error::{Error, Result, listed};
use crate::sql::ast::{Creation, Ident, IfExists, ObjectKind, ObjectName, Query};

pub use options::{OptionSpec, OptionType, Options, duration, whole_match};
pub use settings::Settings;
pub use table::{DescribeSource, SourceTraits, Table, TableColumn};

const CATALOG: &str = "default_catalog";
const DATABASE: &str = "default_database";

/// A view keeps its query unbound, so it follows a table that is dropped and made again.
pub struct View {
    pub columns: Vec<Ident>,
    pub query: Arc<Query>,
}

#[derive(Clone)]
pub enum Object {
    Table(Arc<Table>),
    View(Arc<View>),
}

impl Object {
    fn kind(&self) -> ObjectKind {
        match self {
            Object::Table(_) => ObjectKind::Table,
            Object::View(_) => ObjectKind::View,
        }
    }
}

/// A temporary object hides a permanent one of the same name.
#[derive(Default)]
pub struct Catalog {
    permanent: BTreeMap<String, Object>,
    temporary: BTreeMap<String, Object>,
}

/// Finds a name in its exact letter case, or else in any case if only one candidate matches.
pub fn find_name<'a, T>(name: &Ident, candidates: impl Iterator<Item = (&'a str, T)> + Clone) -> Result<Option<T>> {
    let folded = |text: &'a str| text.chars().flat_map(char::to_lowercase);
    let mut matches: Vec<_> = candidates.clone().filter(|(candidate, _)| *candidate == name.text).collect();
    if matches.is_empty() {
        let wanted = name.text.to_lowercase();
        matches = candidates.filter(|(candidate, _)| folded(candidate).eq(wanted.chars())).collect();
    }
    if matches.len() > 1 {
        let names = listed(matches.iter().map(|(name, _)| format!("`{name}`")));
        let error = Error::invalid(format!("`{}` is ambiguous: it could be any of {names}", name.text)).at(&name.span);
        return Err(error.hint("write the name in its exact letter case, and give equal names aliases"));
    }
    Ok(matches.pop().map(|(_, found)| found))
}

/// The name itself, once its catalog and database are checked.
fn local(name: &ObjectName) -> Result<&Ident> {
    let mut known = [DATABASE, CATALOG].into_iter();
    match name
        .qualifiers
        .iter()
        .rev()
        .find(|given| known.next().is_none_or(|known| !known.eq_ignore_ascii_case(&given.text)))
    {
        Some(unknown) => Err(Error::invalid(format!("there is no database or catalog `{}`", unknown.text))
            .at(&unknown.span)
            .hint(format!("every table is in {CATALOG}.{DATABASE}"))),
        None => Ok(&name.name),
    }
}

impl Catalog {
    /// Every visible object, by name.
    fn visible(&self) -> impl Iterator<Item = (&str, &Object)> + Clone {
        let unhidden = self.permanent.iter().filter(|(name, _)| !self.temporary.contains_key(*name));
        self.temporary.iter().chain(unhidden).map(|(name, object)| (name.as_str(), object))
    }

    /// The object with its name as it was declared.
    fn find(&self, name: &ObjectName) -> Result<Option<(&str, &Object)>> {
        let name = local(name)?;
        match self.temporary.get_key_value(&name.text).or(self.permanent.get_key_value(&name.text)) {
            Some((name, object)) => Ok(Some((name, object))),
            None => find_name(name, self.visible().map(|found| (found.0, found))),
        }
    }

    pub fn get(&self, name: &ObjectName) -> Result<&Object> {
        self.find(name)?.map(|(_, object)| object).ok_or_else(|| self.missing(&name.name, "table"))
    }

    fn missing(&self, name: &Ident, noun: &str) -> Error {
        Error::invalid(format!("{noun} `{}` does not exist", name.text))
            .at(&name.span)
            .suggest(&name.text, self.visible().map(|(name, _)| name))
            .hint("SHOW TABLES lists those that do")
    }

    /// The names of the views, or of the tables and views, in order.
    pub fn names(&self, kind: ObjectKind) -> Vec<&str> {
        let wanted = self.visible().filter(|(_, object)| kind == ObjectKind::Table || object.kind() == kind);
        let mut names: Vec<&str> = wanted.map(|(name, _)| name).collect();
        names.sort_unstable();
        names
    }

    /// Whether a CREATE should go ahead: not if the name is taken and IF NOT EXISTS was given.
    pub fn may_create(&self, creation: &Creation, kind: ObjectKind) -> Result<bool> {
        let name = local(&creation.name)?;
        let objects = if creation.temporary { &self.temporary } else { &self.permanent };
        match (objects.get(&name.text).map(Object::kind), creation.if_exists) {
            (None, _) => Ok(true),
            (Some(_), IfExists::Keep) => Ok(false),
            (Some(existing), IfExists::Replace) if existing == kind => Ok(true),
            (Some(existing), _) => {
                let error =
                    Error::invalid(format!("{} `{}` already exists", existing.noun(), name.text)).at(&name.span);
                Err(error.hint(if existing == kind {
                    "use CREATE OR REPLACE, or DROP it first"
                } else {
                    "DROP it first"
                }))
            }
        }
    }

    fn objects_for(&mut self, creation: &Creation) -> &mut BTreeMap<String, Object> {
        if creation.temporary { &mut self.temporary } else { &mut self.permanent }
    }

    /// Adds an object that [`Self::may_create`] has allowed, and gives the one that it replaces.
    pub fn insert(&mut self, creation: &Creation, object: Object) -> Option<Object> {
        self.objects_for(creation).insert(creation.name.name.text.clone(), object)
    }

    /// Undoes [`Self::insert`].
    pub fn restore(&mut self, creation: &Creation, replaced: Option<Object>) {
        self.objects_for(creation).remove(&creation.name.name.text);
        replaced.map(|object| self.insert(creation, object));
    }

    /// Whether there was something to drop.
    pub fn remove(&mut self, name: &ObjectName, kind: ObjectKind, temporary: bool, if_exists: bool) -> Result<bool> {
        let found = self.find(name)?.filter(|(key, _)| !temporary || self.temporary.contains_key(*key));
        let key = match found {
            Some((key, object)) if object.kind() == kind => key.to_owned(),
            _ if if_exists => return Ok(false),
            Some((key, object)) => {
                let noun = object.kind().noun();
                let error = Error::invalid(format!("`{key}` is a {noun}, not a {}", kind.noun())).at(&name.name.span);
                return Err(error.hint(format!("use DROP {}", noun.to_uppercase())));
            }
            None => {
                return Err(
                    self.missing(&name.name, &format!("{}{}", if temporary { "temporary " } else { "" }, kind.noun()))
                );
            }
        };
        Ok(self.temporary.remove(&key).or_else(|| self.permanent.remove(&key)).is_some())
    }
}
