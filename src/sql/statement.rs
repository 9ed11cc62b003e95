//! The grammar of every statement but CREATE, ALTER, SHOW and DESCRIBE.

use sqlparser::tokenizer::Token;

use super::ast::{Definition, Explained, Ident, Insert, Lifetime, ObjectKind, PartitionSpec, Statement};
use super::grammar::{Grammar, Words};
use crate::error::Result;

const FIRST_WORDS: [&str; 17] = [
    "SELECT", "WITH", "VALUES", "TABLE", "INSERT", "CREATE", "REPLACE", "ALTER", "DROP", "DESCRIBE", "SHOW", "USE",
    "SET", "RESET", "STOP", "EXPLAIN", "EXECUTE",
];
const UNSUPPORTED: [&str; 9] = ["COMPILE", "UPDATE", "DELETE", "TRUNCATE", "ANALYZE", "LOAD", "UNLOAD", "ADD", "CALL"];

impl Grammar<'_> {
    pub fn statement(&mut self) -> Result<Statement> {
        if self.at_query(0) {
            Ok(Statement::Query(self.query()?.into()))
        } else if self.eat("EXPLAIN") {
            self.explain()
        } else if self.eat("EXECUTE") {
            self.refuse("EXECUTE", &["PLAN"])?;
            if self.at_query(0) { self.statement() } else { self.inserts().map(Statement::Inserts) }
        } else if self.parser.at_words("INSERT") || self.parser.at_words("BEGIN") {
            self.inserts().map(Statement::Inserts)
        } else if self.eat("CREATE") {
            self.create()
        } else if self.eat("REPLACE TABLE") {
            self.replace_table()
        } else if self.eat("ALTER") {
            Ok(Statement::Define(self.alter()?.into()))
        } else if self.eat("DROP") {
            Ok(Statement::Define(self.drop()?.into()))
        } else if self.eat("USE") {
            self.refuse("USE", &["MODULES"])?;
            let is_catalog = self.eat_before_name("CATALOG");
            let used = if is_catalog {
                Definition::UseCatalog(self.ident()?)
            } else {
                Definition::UseDatabase(self.object_name()?)
            };
            Ok(Statement::Define(used.into()))
        } else if self.eat("DESCRIBE") || self.eat("DESC") {
            self.describe().map(Statement::Show)
        } else if self.eat("SHOW") {
            self.show()
        } else if self.eat("STOP JOB") {
            Ok(Statement::StopJob(self.string("a job's id")?))
        } else if self.eat("SET") {
            if self.at_end() {
                return Ok(Statement::ShowSettings);
            }
            let (key, value) = self.option().map_err(|error| error.hint("write SET 'key' = 'value'"))?;
            Ok(Statement::Set { key, value })
        } else if self.eat("RESET") {
            Ok(Statement::Reset(if self.at_end() { None } else { Some(self.string("a key")?) }))
        } else {
            self.refuse("", &UNSUPPORTED)?;
            let error = self.expected("a statement").suggest(self.next_span().text(), FIRST_WORDS);
            Err(error.hint(format!("a statement starts with one of {}", FIRST_WORDS.join(", "))))
        }
    }

    /// Whether a query starts this many tokens ahead.
    fn at_query(&self, ahead: usize) -> bool {
        match &self.parser.peek_nth_token_ref(ahead).token {
            Token::Word(word) if word.quote_style.is_none() => {
                FIRST_WORDS[..4].iter().any(|first| first.eq_ignore_ascii_case(&word.value))
            }
            token => *token == Token::LParen,
        }
    }

    /// TEMPORARY, or TEMPORARY SYSTEM before FUNCTION.
    pub fn lifetime(&mut self) -> Lifetime {
        match self.eat("TEMPORARY") {
            true if self.parser.at_words("SYSTEM FUNCTION") && self.eat("SYSTEM") => Lifetime::System,
            true => Lifetime::Temporary,
            false => Lifetime::Permanent,
        }
    }

    /// TABLE or VIEW. `others` is what else the verb could have had here.
    pub fn object_kind(&mut self, verb: &str, others: &str) -> Result<ObjectKind> {
        self.refuse(verb, &["MATERIALIZED TABLE", "MODEL"])?;
        if self.eat("TABLE") {
            Ok(ObjectKind::Table)
        } else if self.eat("VIEW") {
            Ok(ObjectKind::View)
        } else {
            Err(self.expected(&format!("TABLE, VIEW{others}")))
        }
    }

    fn drop(&mut self) -> Result<Definition> {
        if self.eat("CATALOG") {
            return Ok(Definition::DropCatalog { if_exists: self.eat("IF EXISTS"), name: self.ident()? });
        }
        if self.eat("DATABASE") {
            let (if_exists, name) = (self.eat("IF EXISTS"), self.object_name()?);
            return Ok(Definition::DropDatabase {
                name,
                if_exists,
                cascade: !self.eat("RESTRICT") && self.eat("CASCADE"),
            });
        }
        let lifetime = self.lifetime();
        if self.eat("FUNCTION") {
            return Ok(Definition::DropFunction {
                lifetime,
                if_exists: self.eat("IF EXISTS"),
                name: self.object_name()?,
            });
        }
        let kind = self.object_kind("DROP", ", FUNCTION, DATABASE or CATALOG")?;
        Ok(Definition::Drop { kind, lifetime, if_exists: self.eat("IF EXISTS"), name: self.object_name()? })
    }

    /// `PARTITION (column = value, ...)`, if that comes next.
    pub fn partition_spec(&mut self) -> Result<Option<PartitionSpec>> {
        let pair = |this: &mut Self| {
            let column = this.ident()?;
            this.expect_token(&Token::Eq)?;
            Ok((column, this.expr()?))
        };
        self.eat("PARTITION").then(|| self.filled_list(pair)).transpose()
    }

    /// `'key' = 'value'`.
    pub fn option(&mut self) -> Result<(Ident, Ident)> {
        let key = self.string("a key")?;
        self.expect_token(&Token::Eq)?;
        Ok((key, self.string("a value")?))
    }

    fn explain(&mut self) -> Result<Statement> {
        let analyzes = self.eat("ANALYZE");
        let _ = self.eat("PLAN FOR") || self.eat("CHANGELOG_MODE");
        self.eat_token(&Token::Comma);
        self.refuse("EXPLAIN", &["ESTIMATED_COST", "JSON_EXECUTION_PLAN", "PLAN_ADVICE", "CREATE", "REPLACE"])?;
        self.eat("EXECUTE");
        let explained =
            if self.at_query(0) { Explained::Query(self.query()?.into()) } else { Explained::Inserts(self.inserts()?) };
        Ok(Statement::Explain { explained, analyzes })
    }

    /// One INSERT, or a statement set in either of its spellings.
    fn inserts(&mut self) -> Result<Vec<Insert>> {
        if !self.eat("STATEMENT SET BEGIN") && !self.eat("BEGIN STATEMENT SET") {
            return Ok(vec![self.insert()?]);
        }
        self.eat_token(&Token::SemiColon);
        let mut inserts = Vec::new();
        while inserts.is_empty() || !self.eat("END") {
            let hint = "a statement set holds one or more INSERTs, each with its semicolon, and then END";
            if !self.parser.at_words("INSERT") {
                return Err(self.expected("INSERT").hint(hint));
            }
            inserts.push(self.insert()?);
            self.expect_token(&Token::SemiColon).map_err(|error| error.hint(hint))?;
        }
        Ok(inserts)
    }

    fn insert(&mut self) -> Result<Insert> {
        self.expect("INSERT")?;
        let overwrite = self.eat("OVERWRITE");
        if !overwrite {
            self.expect("INTO")?;
        }
        let table = self.object_name()?;
        let options = self.options_after(&table)?;
        let partition = self.partition_spec()?.unwrap_or_default();
        let has_columns = self.at_list() && !self.at_query(1);
        let columns = if has_columns { self.list(Self::ident)? } else { Vec::new() };
        let query = self.query()?;
        self.refuse("INSERT with", &["ON CONFLICT"])?;
        Ok(Insert { table, options, partition, columns, overwrite, query })
    }
}
