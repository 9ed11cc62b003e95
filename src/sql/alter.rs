//! The grammar of ALTER.

use sqlparser::tokenizer::Token;

use super::ast::{Definition, ObjectKind, Position, PropertyChange, Schema, TableChange};
use super::grammar::{Grammar, Words};
use crate::error::{Error, Result};

impl Grammar<'_> {
    pub fn alter(&mut self) -> Result<Definition> {
        const CHANGES: &str = "SET, RESET or COMMENT";
        if self.eat("CATALOG") {
            return Ok(Definition::AlterCatalog(self.ident()?, self.property_change(CHANGES)?));
        }
        if self.eat("DATABASE") {
            return Ok(Definition::AlterDatabase(self.object_name()?, self.property_change(CHANGES)?));
        }
        let start = self.next_span();
        self.lifetime();
        if self.eat("FUNCTION") {
            return Err(Error::unsupported("ALTER FUNCTION").at(&start).hint("use CREATE OR REPLACE FUNCTION"));
        }
        let kind = self.object_kind("ALTER", ", DATABASE or CATALOG")?;
        let (if_exists, name) = (kind == ObjectKind::Table && self.eat("IF EXISTS"), self.object_name()?);
        Ok(match kind {
            // As in Flink, the object stays in its database, whichever one the new name has.
            _ if self.eat("RENAME TO") => Definition::Rename { kind, name, if_exists, to: self.object_name()?.name },
            ObjectKind::View => Definition::AlterView(name, self.view()?),
            ObjectKind::Table => Definition::AlterTable { name, if_exists, change: self.table_change()? },
        })
    }

    fn property_change(&mut self, expected: &str) -> Result<PropertyChange> {
        if self.eat("SET") {
            self.list(Self::option).map(PropertyChange::Set)
        } else if self.eat("RESET") {
            self.filled_list(|this| this.string("a key")).map(PropertyChange::Reset)
        } else {
            self.comment()?.map(PropertyChange::Comment).ok_or_else(|| self.expected(expected))
        }
    }

    fn table_change(&mut self) -> Result<TableChange> {
        self.refuse("ALTER TABLE", &["ADD DISTRIBUTION", "MODIFY DISTRIBUTION", "DROP DISTRIBUTION", "PARTITION"])?;
        if self.eat("ADD") {
            let lenient = self.eat("IF NOT EXISTS");
            if lenient || self.at_partition() {
                return self.partitions(true, lenient);
            }
            self.schema_change().map(|(schema, positions)| TableChange::Add(schema, positions))
        } else if self.eat("MODIFY") {
            self.schema_change().map(|(schema, positions)| TableChange::Modify(schema, positions))
        } else if self.eat("DROP") {
            self.dropped_part()
        } else if self.eat("RENAME") {
            self.eat_before_name("COLUMN");
            let from = self.ident()?;
            self.expect("TO")?;
            Ok(TableChange::RenameColumn { from, to: self.ident()? })
        } else {
            self.property_change("ADD, MODIFY, DROP, RENAME, SET or RESET").map(TableChange::Properties)
        }
    }

    fn at_partition(&self) -> bool {
        self.parser.at_words("PARTITION") && self.parser.peek_nth_token_ref(1).token == Token::LParen
    }

    fn partitions(&mut self, add: bool, lenient: bool) -> Result<TableChange> {
        let mut specs = Vec::new();
        while specs.is_empty() || self.eat_token(&Token::Comma) || self.at_partition() {
            specs.push(self.partition_spec()?.ok_or_else(|| self.expected("PARTITION"))?);
            self.refuse("a partition's own options in", &["WITH"])?;
        }
        Ok(TableChange::Partitions { add, lenient, specs })
    }

    fn schema_change(&mut self) -> Result<(Schema, Vec<Option<Position>>)> {
        let (mut schema, mut positions) = (Schema::default(), Vec::new());
        let mut element = |this: &mut Self| {
            this.eat_before_name("COLUMN");
            this.schema_element(&mut schema)?;
            if positions.len() < schema.columns.len() {
                let after = this.eat("AFTER").then(|| this.ident()).transpose()?;
                positions.push(after.map(Position::After).or_else(|| this.eat("FIRST").then_some(Position::First)));
            }
            Ok(())
        };
        if self.at_list() { self.filled_list(element).map(drop) } else { element(self) }?;
        Ok((schema, positions))
    }

    fn dropped_part(&mut self) -> Result<TableChange> {
        let lenient = self.eat("IF EXISTS");
        Ok(if lenient || self.at_partition() {
            self.partitions(false, lenient)?
        } else if self.eat("PRIMARY KEY") {
            TableChange::DropPrimaryKey(None)
        } else if self.eat_before_name("CONSTRAINT") {
            TableChange::DropPrimaryKey(Some(self.ident()?))
        } else if self.eat("WATERMARK") {
            TableChange::DropWatermark
        } else {
            self.eat_before_name("COLUMN");
            TableChange::DropColumns(if self.at_list() { self.filled_list(Self::ident)? } else { vec![self.ident()?] })
        })
    }
}
