//! The catalogs, databases, tables, views, functions and settings of a session.

mod databases;
mod definition;
mod flink_settings;
mod functions;
mod objects;
mod options;
pub mod settings;
mod shelf;
mod table;

use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::error::{Error, Result, listed};
use crate::sql::ast::Ident;

pub use crate::sql::ast::SqlFunction;
pub use databases::DatabaseName;
pub use definition::check_unique;
pub use flink_settings::{FIXED_SETTINGS, TUNING_SETTINGS};
pub use objects::{Object, View};
pub use options::{NO_EFFECT, OptionSpec, OptionType, Options, duration, whole_match};
pub use settings::Settings;
pub use shelf::Address;
pub use table::{DescribeSource, SourceTraits, Table, TableColumn};

/// Everything that has a name in a session. Nothing outlives it.
pub struct Catalog {
    catalogs: BTreeMap<String, databases::Databases>,
    current: DatabaseName,
    /// While a view is being bound, the database in which its names are looked up.
    view_home: RefCell<Option<DatabaseName>>,
    objects: shelf::Shelf<Object>,
    /// By their names in lower case.
    functions: shelf::Shelf<SqlFunction>,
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
