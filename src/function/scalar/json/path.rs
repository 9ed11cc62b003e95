//! The grammar of JSON paths. Flink's are those of the Jayway library, after an optional `lax` or `strict`.

use super::filter::Filter;
use crate::error::{Error, quoted};

/// How deep filters and their parentheses may nest.
const MAX_DEPTH: usize = 32;

pub struct Path {
    /// Whether what is missing counts as empty, and not as an error.
    pub lax: bool,
    pub steps: Vec<Step>,
}

pub enum Step {
    /// `.a` or `['a']`.
    Key(String),
    /// `['a', 'b']`.
    Keys(Vec<String>),
    /// `[0]` or `[0, -1]`.
    Positions(Vec<i64>),
    /// `[1:3]`.
    Slice(Option<i64>, Option<i64>),
    /// `.*` or `[*]`.
    Children,
    /// `..`: the value and all that is inside it.
    Descendants,
    /// `..` before a filter. It leaves out arrays, whose elements the filter would otherwise meet twice.
    DescendantObjects,
    /// `[?(@.a > 1)]`.
    Filter(Filter),
    Function(Function),
}

#[derive(Clone, Copy)]
pub enum Function {
    Length,
    Keys,
    First,
    Last,
    Min,
    Max,
    Sum,
    Avg,
}

impl Step {
    /// Whether the step leads to at most one value. A path with any other step gives an array of its matches.
    pub fn is_definite(&self) -> bool {
        match self {
            Step::Key(_) | Step::Keys(_) | Step::Function(_) => true,
            Step::Positions(positions) => positions.len() == 1,
            _ => false,
        }
    }
}

pub enum BadPath {
    /// What ON ERROR handles.
    Malformed,
    /// A part of Jayway's grammar that weir lacks, or a limit that the path passes.
    Unsupported(String),
}

impl BadPath {
    pub fn of(&self, path: &str) -> Error {
        match self {
            BadPath::Malformed => Error::invalid(format!("{} is not a valid JSON path", quoted(path)))
                .hint("write it as in '$.items[0].name'"),
            BadPath::Unsupported(what) => Error::unsupported(format!("{what} in a JSON path")),
        }
    }
}

pub type Parsed<T> = Result<T, BadPath>;

impl Path {
    pub fn parse(text: &str) -> Parsed<Path> {
        let (lax, rest) = match text.trim().split_once(char::is_whitespace) {
            Some((mode, rest)) if mode.eq_ignore_ascii_case("lax") => (true, rest),
            Some((mode, rest)) if mode.eq_ignore_ascii_case("strict") => (false, rest),
            _ => (false, text),
        };
        let rest = rest.trim();
        // The root may be left out.
        let rest = rest.strip_prefix(['$', '@']).map_or_else(|| format!(".{rest}"), String::from);
        let mut reader = Reader { rest: &rest, depth: 0 };
        let steps = reader.steps()?;
        if reader.rest.is_empty() { Ok(Path { lax, steps }) } else { Err(BadPath::Malformed) }
    }
}

/// The text that is left to read.
pub struct Reader<'a> {
    pub rest: &'a str,
    /// How many filters and parentheses are open.
    depth: usize,
}

impl<'a> Reader<'a> {
    /// Reads `token` if it comes next, after any spaces.
    pub fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(BadPath::Malformed) }
    }

    /// Reads characters for as long as `accept` takes them, after any spaces.
    pub fn run(&mut self, accept: impl Fn(char) -> bool) -> &'a str {
        let text = self.rest.trim_start();
        let (run, rest) = text.split_at(text.find(|ch| !accept(ch)).unwrap_or(text.len()));
        self.rest = rest;
        run
    }

    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_DEPTH {
            return Err(BadPath::Unsupported(format!("filters that nest more than {MAX_DEPTH} levels deep")));
        }
        self.depth += 1;
        let inner = read(self);
        self.depth -= 1;
        inner
    }

    /// The steps after a `$` or an `@`.
    pub fn steps(&mut self) -> Parsed<Vec<Step>> {
        let mut steps = Vec::new();
        loop {
            if self.eat("..") {
                steps.push(if self.rest.starts_with("[?") { Step::DescendantObjects } else { Step::Descendants });
            } else if !self.eat(".") && !self.rest.starts_with('[') {
                return Ok(steps);
            }
            steps.push(if self.eat("[") { self.bracketed()? } else { self.dotted()? });
        }
    }

    fn dotted(&mut self) -> Parsed<Step> {
        let ends = if self.depth == 0 { " .[(" } else { " .[()]<>=!~&|" };
        match self.run(|ch| !ends.contains(ch)) {
            "" => Err(BadPath::Malformed),
            "*" => Ok(Step::Children),
            name if self.eat("(") => {
                let function = match name {
                    "length" | "size" => Function::Length,
                    "keys" => Function::Keys,
                    "first" => Function::First,
                    "last" => Function::Last,
                    "min" => Function::Min,
                    "max" => Function::Max,
                    "sum" => Function::Sum,
                    "avg" => Function::Avg,
                    _ => return Err(BadPath::Unsupported(format!("the function {}", quoted(name)))),
                };
                self.expect(")").map_err(|_| BadPath::Unsupported(format!("arguments to {name}()")))?;
                Ok(Step::Function(function))
            }
            key => Ok(Step::Key(key.into())),
        }
    }

    fn bracketed(&mut self) -> Parsed<Step> {
        let step = if self.eat("*") {
            Step::Children
        } else if self.eat("?") {
            self.expect("(")?;
            Step::Filter(self.parenthesized_filter()?)
        } else if self.at_string() {
            let mut keys = self.joined(",", Self::string)?;
            if keys.len() == 1 { Step::Key(keys.remove(0)) } else { Step::Keys(keys) }
        } else if self.rest.split(']').next().is_some_and(|inside| inside.contains(':')) {
            let from = self.bound()?;
            self.expect(":")?;
            Step::Slice(from, self.bound()?)
        } else {
            Step::Positions(self.joined(",", |reader| reader.bound()?.ok_or(BadPath::Malformed))?)
        };
        self.expect("]").map(|()| step)
    }

    pub fn joined<T>(&mut self, separator: &str, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while items.is_empty() || self.eat(separator) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn bound(&mut self) -> Parsed<Option<i64>> {
        match self.run(|ch| ch == '-' || ch.is_ascii_digit()) {
            "" => Ok(None),
            digits => digits.parse::<i32>().map(|bound| Some(bound.into())).map_err(|_| BadPath::Malformed),
        }
    }

    pub fn at_string(&self) -> bool {
        self.rest.trim_start().starts_with(['\'', '"'])
    }

    /// A string in either kind of quotes, with JSON's escapes.
    pub fn string(&mut self) -> Parsed<String> {
        let quote = if self.eat("'") { '\'' } else { self.expect("\"").map(|()| '"')? };
        let (mut raw, mut text) = (self.until(quote)?.chars(), String::new());
        while let Some(ch) = raw.next() {
            text.push(match (ch == '\\').then(|| raw.next()).flatten() {
                None => ch,
                Some('n') => '\n',
                Some('r') => '\r',
                Some('t') => '\t',
                Some('b') => '\x08',
                Some('f') => '\x0C',
                Some('u') => {
                    let code = u32::from_str_radix(&raw.by_ref().take(4).collect::<String>(), 16);
                    code.ok().and_then(char::from_u32).ok_or(BadPath::Malformed)?
                }
                Some(escaped) => escaped,
            });
        }
        Ok(text)
    }

    /// Reads past the next `close` that has no backslash before it, and gives what came before.
    pub fn until(&mut self, close: char) -> Parsed<&'a str> {
        let mut escaped = false;
        let is_end = |ch| {
            let is_end = ch == close && !escaped;
            escaped = ch == '\\' && !escaped;
            is_end
        };
        let (inside, rest) = self.rest.split_once(is_end).ok_or(BadPath::Malformed)?;
        self.rest = rest;
        Ok(inside)
    }
}
