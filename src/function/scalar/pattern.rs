//! LIKE and its kin.

use memchr::memmem::Finder;
use regex::{Regex, RegexBuilder};

use super::prelude::*;
use crate::error::quoted;

pub static FUNCTIONS: &[ScalarFunction] = &[ScalarFunction {
    names: &["LIKE", "ILIKE"],
    params: &[
        required("text", Family::Text),
        required("pattern", Family::Text),
        optional("escape", Family::ConstantText),
    ],
    returns: Returns::Type(TypeKind::Boolean),
    summary: "Whether the whole string fits the pattern, in which `%` is any run of characters and `_` is one. ILIKE \
        ignores case.",
    example: ("'stream' LIKE 's_r%'", "TRUE"),
    prepare: like,
}];

/// The regular expression that matches what a LIKE pattern does.
pub fn like_regex(pattern: &str, escape: Option<char>, ignore_case: bool) -> Result<Regex> {
    let invalid = |why: &str| Error::invalid(format!("{} is not a valid pattern: {why}", quoted(pattern)));
    let (mut source, mut chars) = (String::from("^"), pattern.chars());
    while let Some(ch) = chars.next() {
        let literal = match ch {
            _ if Some(ch) == escape => chars
                .next()
                .filter(|next| matches!(next, '%' | '_') || *next == ch)
                .ok_or_else(|| invalid("its escape character must come before %, _ or itself"))?,
            '%' | '_' => {
                source.push_str(if ch == '%' { ".*" } else { "." });
                continue;
            }
            _ => ch,
        };
        source.push_str(&regex::escape(literal.encode_utf8(&mut [0; 4])));
    }
    source.push('$');
    let regex = RegexBuilder::new(&source).dot_matches_new_line(true).case_insensitive(ignore_case).build();
    regex.map_err(|_| invalid("it is too long"))
}

#[derive(Clone)]
enum Like {
    Prefix(String),
    Suffix(String),
    Infix(Box<Finder<'static>>),
    General(Regex),
}

impl Like {
    fn new(pattern: &str, escape: Option<char>, ignore_case: bool) -> Result<Like> {
        let core = pattern.trim_matches('%');
        let is_plain = !ignore_case && escape.is_none() && !core.contains(['%', '_']);
        Ok(match (pattern.starts_with('%'), pattern.ends_with('%')) {
            (false, true) if is_plain => Like::Prefix(core.into()),
            (true, false) if is_plain => Like::Suffix(core.into()),
            (true, true) if is_plain => Like::Infix(Finder::new(core).into_owned().into()),
            _ => Like::General(like_regex(pattern, escape, ignore_case)?),
        })
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Like::Prefix(prefix) => text.starts_with(prefix),
            Like::Suffix(suffix) => text.ends_with(suffix),
            Like::Infix(finder) => finder.find(text.as_bytes()).is_some(),
            Like::General(regex) => regex.is_match(text),
        }
    }
}

pub fn escape_character(site: &Site) -> Result<Option<char>> {
    let escape = site.constant_text(2).map(str::parse::<char>).transpose();
    escape.map_err(|_| Error::invalid("ESCAPE takes exactly one character"))
}

fn like(site: &Site) -> Result<Kernel> {
    let (escape, ignore_case) = (escape_character(site)?, site.name == "ILIKE");
    let patterns = Patterns::new(site, 1, move |pattern| Like::new(pattern, escape, ignore_case))?;
    kernel(move |args| {
        let (text, mut pattern) = (args.texts(0), patterns.own_reader(args));
        args.map(|row| Ok(pattern.at(row)?.matches(text(row))))
    })
}

const ROWS_WORTH_A_COPY: usize = 1024;
/// Bounds the memory that a column of patterns takes.
const MOST_COMPILED: usize = 256;

type Compile<T> = dyn Fn(&str) -> Result<T> + Send + Sync;

/// An argument that must be compiled before use: once if it is constant, else once for each value in a batch.
pub struct Patterns<T> {
    index: usize,
    constant: Option<T>,
    compile: Box<Compile<T>>,
}

pub struct PatternReader<'a, T> {
    patterns: &'a Patterns<T>,
    args: &'a Args<'a>,
    own_constant: Option<T>,
    compiled: hashbrown::HashMap<&'a str, T>,
}

impl<T> Patterns<T> {
    pub fn new(site: &Site, index: usize, compile: impl Fn(&str) -> Result<T> + Send + Sync + 'static) -> Result<Self> {
        Ok(Patterns {
            index,
            constant: site.constant_text(index).map(&compile).transpose()?,
            compile: Box::new(compile),
        })
    }

    /// For an argument that may be left out.
    pub fn or_default(
        site: &Site,
        index: usize,
        default: &str,
        compile: impl Fn(&str) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Self> {
        let default = (index >= site.args.len()).then(|| compile(default)).transpose()?;
        Patterns::new(site, index, compile).map(|given| Patterns { constant: given.constant.or(default), ..given })
    }

    pub fn reader<'a>(&'a self, args: &'a Args<'a>) -> PatternReader<'a, T> {
        PatternReader { patterns: self, args, own_constant: None, compiled: Default::default() }
    }

    /// For regular expressions: threads that share one contend for its working memory, so a large batch gets a copy.
    pub fn own_reader<'a>(&'a self, args: &'a Args<'a>) -> PatternReader<'a, T>
    where
        T: Clone,
    {
        let own_constant = self.constant.as_ref().filter(|_| args.rows >= ROWS_WORTH_A_COPY).cloned();
        PatternReader { own_constant, ..self.reader(args) }
    }
}

impl<T> PatternReader<'_, T> {
    #[inline]
    pub fn at(&mut self, row: usize) -> Result<&T> {
        if let Some(constant) = self.own_constant.as_ref().or(self.patterns.constant.as_ref()) {
            return Ok(constant);
        }
        let text = self.args.texts(self.patterns.index)(row);
        if self.compiled.len() > MOST_COMPILED {
            self.compiled.clear();
        }
        Ok(match self.compiled.entry(text) {
            hashbrown::hash_map::Entry::Occupied(known) => known.into_mut(),
            hashbrown::hash_map::Entry::Vacant(slot) => slot.insert((self.patterns.compile)(text)?),
        })
    }
}
