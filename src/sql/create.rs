//! The grammar of CREATE TABLE and CREATE VIEW.

use sqlparser::tokenizer::Token;

use super::ast::{
    ColumnBody, ColumnDef, CreateTable, CreateView, Creation, Ident, IfExists, ObjectKind, Statement, Watermark,
};
use super::grammar::{Grammar, Words};
use super::types::parse_type;
use crate::error::{Error, Result};

impl Grammar<'_> {
    pub fn create(&mut self) -> Result<Statement> {
        let (replace, temporary) = (self.eat("OR REPLACE"), self.eat("TEMPORARY"));
        let kind = self.object_kind("CREATE")?;
        let if_exists = match replace {
            true => IfExists::Replace,
            false if self.eat("IF NOT EXISTS") => IfExists::Keep,
            false => IfExists::Fail,
        };
        let creation = Creation { name: self.object_name()?, temporary, if_exists };
        match kind {
            ObjectKind::Table => self.create_table(creation),
            ObjectKind::View => self.create_view(creation),
        }
    }

    fn at_list(&self) -> bool {
        self.parser.peek_token_ref().token == Token::LParen
    }

    fn comment(&mut self) -> Result<Option<String>> {
        Ok(if self.eat("COMMENT") { Some(self.string("a comment")?.text) } else { None })
    }

    fn create_view(&mut self, creation: Creation) -> Result<Statement> {
        let columns = if self.at_list() { self.list(Self::ident)? } else { Vec::new() };
        self.comment()?;
        self.expect("AS")?;
        Ok(Statement::CreateView(CreateView { creation, columns, query: self.query()?.into() }))
    }

    fn create_table(&mut self, creation: Creation) -> Result<Statement> {
        let (columns, primary_key, options) = Default::default();
        let mut table = CreateTable { creation, columns, watermark: None, primary_key, options, query: None };
        if self.at_list() {
            self.list(|this| this.table_element(&mut table))?;
        }
        self.comment()?;
        self.refuse("CREATE TABLE with", &["PARTITIONED BY", "DISTRIBUTED"])?;
        if self.eat("WITH") {
            table.options = self.list(Self::option)?;
        }
        self.refuse("CREATE TABLE with", &["LIKE"])?;
        if self.eat("AS") {
            table.query = Some(self.query()?);
        }
        Ok(Statement::CreateTable(table.into()))
    }

    fn table_element(&mut self, table: &mut CreateTable) -> Result<()> {
        if self.eat("WATERMARK FOR") {
            let column = self.ident()?;
            if table.watermark.is_some() {
                return Err(Error::invalid("a table has at most one WATERMARK").at(&column.span));
            }
            self.expect("AS")?;
            table.watermark = Some(Watermark { column, expr: self.expr()? });
        } else if !self.primary_key(table, |this| this.list(Self::ident))? {
            let name = self.ident()?;
            let body = if self.eat("AS") {
                ColumnBody::Computed(self.expr()?)
            } else {
                ColumnBody::Physical(self.run(parse_type)?)
            };
            self.refuse("columns with", &["METADATA"])?;
            self.primary_key(table, |_| Ok(vec![name.clone()]))?;
            table.columns.push(ColumnDef { name, body, comment: self.comment()? });
        }
        Ok(())
    }

    /// Reads a PRIMARY KEY clause, if one comes next.
    fn primary_key(
        &mut self,
        table: &mut CreateTable,
        columns: impl FnOnce(&mut Self) -> Result<Vec<Ident>>,
    ) -> Result<bool> {
        if self.eat("CONSTRAINT") {
            self.ident()?;
        } else if !self.parser.at_words("PRIMARY KEY") {
            return Ok(false);
        }
        if !table.primary_key.is_empty() {
            let error = Error::invalid("a table has at most one PRIMARY KEY").at(&self.next_span());
            return Err(error.hint("list the columns of a compound key together: PRIMARY KEY (a, b) NOT ENFORCED"));
        }
        self.expect("PRIMARY KEY")?;
        table.primary_key = columns(self)?;
        self.eat("NOT ENFORCED");
        Ok(true)
    }
}
