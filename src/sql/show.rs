//! The grammar of SHOW and DESCRIBE.

use super::ast::{Listed, NamePattern, ObjectKind, ObjectName, Show, Statement};
use super::grammar::Grammar;
use crate::error::{Error, Result, listed};

const LISTS: [(&str, Listed); 6] = [
    ("TABLES", Listed::Objects(ObjectKind::Table)),
    ("VIEWS", Listed::Objects(ObjectKind::View)),
    ("DATABASES", Listed::Databases),
    ("CATALOGS", Listed::Catalogs),
    ("FUNCTIONS", Listed::Functions),
    ("USER FUNCTIONS", Listed::UserFunctions),
];
const OTHERS: [&str; 7] =
    ["COLUMNS", "PARTITIONS", "CREATE", "CURRENT CATALOG", "CURRENT DATABASE", "JOBS", "LATE ROWS"];

impl Grammar<'_> {
    pub fn show(&mut self) -> Result<Statement> {
        Ok(Statement::Show(if self.eat("JOBS") {
            return Ok(Statement::ShowJobs);
        } else if self.eat("LATE ROWS") {
            return Ok(Statement::ShowLateRows);
        } else if let Some((_, of)) = LISTS.iter().find(|(words, _)| self.eat(words)) {
            let within = if *of == Listed::Catalogs { None } else { self.within()? };
            Show::Names { of: *of, within, pattern: self.name_pattern()? }
        } else if self.eat("COLUMNS") {
            Show::Columns(self.within()?.ok_or_else(|| self.expected("FROM or IN"))?, self.name_pattern()?)
        } else if self.eat("PARTITIONS") {
            Show::Partitions(self.object_name()?, self.partition_spec()?.unwrap_or_default())
        } else if self.eat("CREATE CATALOG") {
            Show::CreateCatalog(self.ident()?)
        } else if self.eat("CREATE") {
            Show::Create(self.object_kind("SHOW CREATE", " or CATALOG")?, self.object_name()?)
        } else if self.eat("CURRENT CATALOG") {
            Show::CurrentCatalog
        } else if self.eat("CURRENT DATABASE") {
            Show::CurrentDatabase
        } else {
            self.refuse("SHOW", &["MODULES", "FULL MODULES", "JARS", "PROCEDURES", "MODELS", "MATERIALIZED TABLES"])?;
            let words = || LISTS.iter().map(|(words, _)| *words).chain(OTHERS);
            return Err(self
                .expected(&format!("one of {}", listed(words())))
                .suggest(self.next_span().text(), words()));
        }))
    }

    fn within(&mut self) -> Result<Option<ObjectName>> {
        (self.eat("FROM") || self.eat("IN")).then(|| self.object_name()).transpose()
    }

    fn name_pattern(&mut self) -> Result<Option<NamePattern>> {
        let (negated, any_case) = (self.eat("NOT"), self.eat("ILIKE"));
        if !any_case && !self.eat("LIKE") {
            return if negated { Err(self.expected("LIKE")) } else { Ok(None) };
        }
        Ok(Some(NamePattern { pattern: self.string("a pattern")?, negated, any_case }))
    }

    pub fn describe(&mut self) -> Result<Show> {
        let kind = ["CATALOG", "DATABASE", "FUNCTION"].into_iter().find(|kind| self.eat_before_name(kind));
        if let Some(other) = ["JOB", "MODEL"].into_iter().find(|kind| self.eat_before_name(kind)) {
            return Err(Error::unsupported(format!("DESCRIBE {other}")).at(&self.last_span()));
        }
        // It adds only to a catalog or a database.
        let extended = self.eat_before_name("EXTENDED");
        Ok(match kind {
            Some("CATALOG") => Show::Catalog { name: self.ident()?, extended },
            Some("DATABASE") => Show::Database { name: self.object_name()?, extended },
            Some(_) => Show::Function(self.object_name()?),
            None => Show::Columns(self.object_name()?, None),
        })
    }
}
