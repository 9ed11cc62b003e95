//! The grammar of every statement but CREATE.

use sqlparser::tokenizer::Token;

use super::ast::{Ident, Insert, ObjectKind, Statement};
use super::grammar::{Grammar, Words};
use crate::error::Result;

const FIRST_WORDS: [&str; 11] =
    ["SELECT", "WITH", "VALUES", "INSERT", "CREATE", "DROP", "DESCRIBE", "SHOW", "SET", "RESET", "STOP"];
const UNSUPPORTED: [&str; 14] = [
    "ALTER", "USE", "EXPLAIN", "EXECUTE", "BEGIN", "UPDATE", "DELETE", "TRUNCATE", "ANALYZE", "LOAD", "UNLOAD", "ADD",
    "CALL", "REPLACE",
];

impl Grammar<'_> {
    pub fn statement(&mut self) -> Result<Statement> {
        if self.at_query(0) {
            Ok(Statement::Query(self.query()?.into()))
        } else if self.eat("INSERT") {
            self.insert()
        } else if self.eat("CREATE") {
            self.create()
        } else if self.eat("DROP") {
            let temporary = self.eat("TEMPORARY");
            let (kind, if_exists) = (self.object_kind("DROP")?, self.eat("IF EXISTS"));
            Ok(Statement::Drop { kind, name: self.object_name()?, temporary, if_exists })
        } else if self.eat("DESCRIBE") || self.eat("DESC") {
            Ok(Statement::Describe(self.object_name()?))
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
                FIRST_WORDS[..3].iter().any(|first| first.eq_ignore_ascii_case(&word.value))
            }
            token => *token == Token::LParen,
        }
    }

    pub fn object_kind(&mut self, verb: &str) -> Result<ObjectKind> {
        self.refuse(verb, &["DATABASE", "CATALOG", "FUNCTION", "SYSTEM FUNCTION", "MATERIALIZED TABLE", "MODEL"])?;
        if self.eat("TABLE") {
            Ok(ObjectKind::Table)
        } else if self.eat("VIEW") {
            Ok(ObjectKind::View)
        } else {
            Err(self.expected("TABLE or VIEW"))
        }
    }

    /// `'key' = 'value'`.
    pub fn option(&mut self) -> Result<(Ident, Ident)> {
        let key = self.string("a key")?;
        self.expect_token(&Token::Eq)?;
        Ok((key, self.string("a value")?))
    }

    fn insert(&mut self) -> Result<Statement> {
        let overwrite = self.eat("OVERWRITE");
        if !overwrite {
            self.expect("INTO")?;
        }
        let table = self.object_name()?;
        self.refuse("INSERT with", &["PARTITION"])?;
        let has_columns = self.parser.peek_token_ref().token == Token::LParen && !self.at_query(1);
        let columns = if has_columns { self.list(Self::ident)? } else { Vec::new() };
        Ok(Statement::Insert(Insert { table, columns, overwrite, query: self.query()? }.into()))
    }

    fn show(&mut self) -> Result<Statement> {
        let kind = if self.eat("JOBS") {
            return Ok(Statement::ShowJobs);
        } else if self.eat("TABLES") {
            ObjectKind::Table
        } else if self.eat("VIEWS") {
            ObjectKind::View
        } else {
            let others =
                ["CATALOGS", "DATABASES", "CURRENT", "CREATE", "COLUMNS", "FUNCTIONS", "PARTITIONS", "MODULES"];
            self.refuse("SHOW", &others)?;
            return Err(self.expected("TABLES, VIEWS or JOBS"));
        };
        let negated = self.parser.at_words("NOT LIKE");
        let like =
            if self.eat("NOT LIKE") || self.eat("LIKE") { Some((self.string("a pattern")?, negated)) } else { None };
        Ok(Statement::ShowObjects { kind, like })
    }
}
