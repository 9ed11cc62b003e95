//! The grammar of CREATE and REPLACE.

use sqlparser::tokenizer::Token;

use super::ast::{
    ColumnBody, ColumnDef, CreateTable, Creation, Definition, Feature, Ident, IfExists, Lifetime, Like, Merging,
    ObjectKind, PrimaryKey, Properties, Schema, SqlFunction, Statement, TableDefinition, ViewDefinition, Watermark,
};
use super::grammar::{Grammar, Words};
use super::types::parse_type;
use crate::data::Column;
use crate::error::{Error, Result, listed};

const MERGINGS: [(&str, Merging); 3] =
    [("INCLUDING", Merging::Including), ("EXCLUDING", Merging::Excluding), ("OVERWRITING", Merging::Overwriting)];
/// Those that can be overwritten come first.
const FEATURES: [(&str, Option<Feature>); 8] = [
    ("GENERATED", Some(Feature::Generated)),
    ("METADATA", Some(Feature::Metadata)),
    ("OPTIONS", Some(Feature::Options)),
    ("WATERMARKS", Some(Feature::Watermarks)),
    ("CONSTRAINTS", Some(Feature::Constraints)),
    ("DISTRIBUTION", Some(Feature::Distribution)),
    ("PARTITIONS", Some(Feature::Partitions)),
    ("ALL", None),
];
const OVERWRITABLE_FEATURES: usize = 4;

impl Grammar<'_> {
    pub fn create(&mut self) -> Result<Statement> {
        let definition = if self.eat("DATABASE") {
            Definition::CreateDatabase(self.creation(false, Lifetime::Permanent)?, self.properties()?)
        } else if self.eat("CATALOG") {
            Definition::CreateCatalog(self.creation(false, Lifetime::Permanent)?, self.properties()?)
        } else {
            let (replace, lifetime) = (self.eat("OR REPLACE"), self.lifetime());
            if self.eat("FUNCTION") {
                Definition::CreateFunction(self.creation(replace, lifetime)?, self.function()?)
            } else {
                let is_plain = !replace && lifetime == Lifetime::Permanent;
                let others = if is_plain { ", FUNCTION, DATABASE or CATALOG" } else { " or FUNCTION" };
                let (kind, creation) = (self.object_kind("CREATE", others)?, self.creation(replace, lifetime)?);
                match kind {
                    ObjectKind::Table => return self.create_table(creation),
                    ObjectKind::View => Definition::CreateView(creation, self.view()?),
                }
            }
        };
        Ok(Statement::Define(definition.into()))
    }

    pub fn replace_table(&mut self) -> Result<Statement> {
        let name = self.object_name()?;
        self.create_table(Creation { name, lifetime: Lifetime::Permanent, if_exists: IfExists::MustReplace })
    }

    fn creation(&mut self, replace: bool, lifetime: Lifetime) -> Result<Creation> {
        let if_exists = match replace {
            true => IfExists::Replace,
            false if self.eat("IF NOT EXISTS") => IfExists::Keep,
            false => IfExists::Fail,
        };
        Ok(Creation { name: self.object_name()?, lifetime, if_exists })
    }

    pub fn comment(&mut self) -> Result<Option<String>> {
        Ok(if self.eat("COMMENT") { Some(self.string("a comment")?.text) } else { None })
    }

    fn properties(&mut self) -> Result<Properties> {
        let comment = self.comment()?;
        Ok(Properties { comment, options: if self.eat("WITH") { self.list(Self::option)? } else { Vec::new() } })
    }

    /// What follows a view's name.
    pub fn view(&mut self) -> Result<ViewDefinition> {
        let columns = if self.at_list() { self.list(Self::ident)? } else { Vec::new() };
        let comment = self.comment()?;
        self.expect("AS")?;
        let (first, query) = (self.next_span(), self.query()?.into());
        Ok(ViewDefinition { columns, comment, query, text: first.to(&self.last_span()) })
    }

    fn function(&mut self) -> Result<SqlFunction> {
        if self.parser.at_words("AS") {
            let error = Error::unsupported("functions written in Java, Scala or Python").at(&self.next_span());
            return Err(error.hint("write it in SQL: CREATE FUNCTION twice(x INT) RETURNS INT RETURN x * 2"));
        }
        let mut params: Vec<Column> = Vec::new();
        self.list(|this| {
            let name = this.ident()?;
            if params.iter().any(|param| param.name == name.text) {
                return Err(Error::invalid(format!("parameter `{}` is listed twice", name.text)).at(&name.span));
            }
            params.push(Column::new(name.text, this.run(parse_type)?));
            Ok(())
        })?;
        self.expect("RETURNS")?;
        let returns = self.run(parse_type)?;
        self.expect("RETURN")?;
        Ok(SqlFunction { params, returns, body: self.expr()? })
    }

    fn create_table(&mut self, creation: Creation) -> Result<Statement> {
        let (mut schema, mut column_order) = (Schema::default(), Vec::new());
        if self.at_list() && matches!(self.parser.peek_nth_token_ref(2).token, Token::Comma | Token::RParen) {
            column_order = self.list(Self::ident)?;
        } else if self.at_list() {
            self.list(|this| this.schema_element(&mut schema))?;
        }
        let comment = self.comment()?;
        self.refuse("CREATE TABLE with", &["DISTRIBUTED"])?;
        let partition_keys = if self.eat("PARTITIONED BY") { self.filled_list(Self::ident)? } else { Vec::new() };
        let properties = self.properties()?;
        let properties = Properties { comment: comment.or(properties.comment), ..properties };
        let like = self.eat("LIKE").then(|| self.like()).transpose()?;
        let query = (like.is_none() && self.eat("AS")).then(|| self.query()).transpose()?;
        if let Some(name) = column_order.first().filter(|_| query.is_none()) {
            let error = Error::invalid(format!("column `{}` needs a type", name.text)).at(&name.span);
            return Err(error.hint(format!("write one after its name, as in {} STRING", name.text)));
        }
        let definition = TableDefinition { schema, partition_keys, properties };
        Ok(Statement::CreateTable(CreateTable { creation, definition, like, query, column_order }.into()))
    }

    fn one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        let chosen = choices.iter().find(|(word, _)| self.eat(word)).map(|(_, choice)| *choice);
        chosen.ok_or_else(|| self.expected(&format!("one of {}", listed(choices.iter().map(|(word, _)| word)))))
    }

    fn like(&mut self) -> Result<Like> {
        let mut like = Like { table: self.object_name()?, rules: Vec::new() };
        let has_rules = self.eat_token(&Token::LParen);
        while has_rules && !self.eat_token(&Token::RParen) {
            let merging = self.one_of(&MERGINGS)?;
            let features = if merging == Merging::Overwriting { &FEATURES[..OVERWRITABLE_FEATURES] } else { &FEATURES };
            let feature = self.one_of(features)?;
            if like.rules.iter().any(|(_, earlier)| *earlier == feature) {
                return Err(Error::invalid("LIKE has two rules for this").at(&self.last_span()).hint("remove one"));
            }
            like.rules.push((merging, feature));
            self.eat_token(&Token::Comma);
        }
        Ok(like)
    }

    /// A column, a watermark or a primary key.
    pub fn schema_element(&mut self, schema: &mut Schema) -> Result<()> {
        if self.eat("WATERMARK FOR") {
            let column = self.ident()?;
            if schema.watermark.is_some() {
                return Err(Error::invalid("a table has at most one WATERMARK").at(&column.span));
            }
            self.expect("AS")?;
            schema.watermark = Some(Watermark { column, expr: self.expr()? });
        } else if !self.primary_key(schema, |this| this.filled_list(Self::ident))? {
            let (name, body) = (self.ident()?, self.column_body()?);
            self.primary_key(schema, |_| Ok(vec![name.clone()]))?;
            schema.columns.push(ColumnDef { name, body, comment: self.comment()? });
        }
        Ok(())
    }

    fn column_body(&mut self) -> Result<ColumnBody> {
        if self.eat("AS") {
            return self.expr().map(ColumnBody::Computed);
        }
        let ty = self.run(parse_type)?;
        if !self.eat("METADATA") {
            return Ok(ColumnBody::Physical(ty));
        }
        let key = self.eat("FROM").then(|| self.string("a metadata key")).transpose()?;
        Ok(ColumnBody::Metadata { ty, key, is_virtual: self.eat("VIRTUAL") })
    }

    /// Reads a PRIMARY KEY clause, if one comes next.
    fn primary_key(
        &mut self,
        schema: &mut Schema,
        columns: impl FnOnce(&mut Self) -> Result<Vec<Ident>>,
    ) -> Result<bool> {
        let name = self.eat("CONSTRAINT").then(|| self.ident()).transpose()?;
        if name.is_none() && !self.parser.at_words("PRIMARY KEY") {
            return Ok(false);
        }
        let span = self.next_span();
        if schema.primary_key.is_some() {
            let error = Error::invalid("a table has at most one PRIMARY KEY").at(&span);
            return Err(error.hint("list the columns of a compound key together: PRIMARY KEY (a, b) NOT ENFORCED"));
        }
        self.expect("PRIMARY KEY")?;
        let columns = columns(self)?;
        self.eat("NOT ENFORCED");
        let text = columns.iter().fold("PK".to_owned(), |text, column| text + "_" + &column.text);
        schema.primary_key = Some(PrimaryKey { name: name.unwrap_or(Ident { text, span }), columns });
        Ok(true)
    }
}
