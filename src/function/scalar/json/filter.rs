//! The conditions in a JSON path's `[?( )]`: their grammar, and whether a value meets one.

use std::borrow::Cow;
use std::cmp::Ordering;

use regex::Regex;

use super::path::{BadPath, Parsed, Reader, Step};
use super::select::Search;
use crate::data::json::{Node, write_string};
use crate::data::parse;
use crate::error::quoted;

pub enum Filter {
    Any(Vec<Filter>),
    All(Vec<Filter>),
    Not(Box<Filter>),
    Exists(Term),
    /// Whether it holds when the first is less, equal or greater, or when they have no order.
    Compare(Term, [bool; 4], Term),
    Matches(Term, Regex),
}

pub enum Term {
    /// After `@`.
    FromHere(Vec<Step>),
    /// After `$`.
    FromRoot(Vec<Step>),
    /// JSON text.
    Constant(String),
}

const COMPARISONS: [(&str, [bool; 4]); 6] = [
    ("==", [false, true, false, false]),
    ("!=", [true, false, true, true]),
    ("<=", [true, true, false, false]),
    (">=", [false, true, true, false]),
    ("<", [true, false, false, false]),
    (">", [false, false, true, false]),
];

impl Reader<'_> {
    /// A condition and the parenthesis that closes it.
    pub fn parenthesized_filter(&mut self) -> Parsed<Filter> {
        let all = |reader: &mut Self| reader.joined("&&", Self::condition).map(Filter::All);
        let any = self.nested(|reader| reader.joined("||", all))?;
        self.expect(")").map(|()| Filter::Any(any))
    }

    fn condition(&mut self) -> Parsed<Filter> {
        if self.eat("!") {
            return Ok(Filter::Not(self.nested(Self::condition)?.into()));
        }
        if self.eat("(") {
            return self.parenthesized_filter();
        }
        let term = self.term()?;
        if self.eat("=~") {
            return Ok(Filter::Matches(term, self.regex()?));
        }
        if let Some((_, holds)) = COMPARISONS.iter().find(|(symbol, _)| self.eat(symbol)) {
            return Ok(Filter::Compare(term, *holds, self.term()?));
        }
        match self.run(|ch| ch.is_ascii_alphabetic()) {
            "" => Ok(Filter::Exists(term)),
            word => Err(BadPath::Unsupported(format!("the operator {}", quoted(word)))),
        }
    }

    fn term(&mut self) -> Parsed<Term> {
        if self.eat("@") {
            return self.steps().map(Term::FromHere);
        }
        if self.eat("$") {
            return self.steps().map(Term::FromRoot);
        }
        if self.at_string() {
            let (text, mut json) = (self.string()?, Vec::new());
            write_string(|out| out.extend(text.as_bytes()), &mut json);
            return Ok(Term::Constant(String::from_utf8_lossy(&json).into()));
        }
        if self.eat("[") || self.eat("{") || self.eat("=") {
            return Err(BadPath::Unsupported("a comparison with an array or an object, or with `===`,".into()));
        }
        let word = self.run(|ch| ch.is_ascii_alphanumeric() || "+-.".contains(ch));
        Node::parse(word).map(|_| Term::Constant(word.into())).map_err(|_| BadPath::Malformed)
    }

    /// `/pattern/flags`, which must match a whole string.
    fn regex(&mut self) -> Parsed<Regex> {
        self.expect("/")?;
        let (pattern, flags) = (self.until('/')?, self.run(|ch| ch.is_ascii_alphabetic()));
        Regex::new(&format!(r"\A(?{flags}:{pattern})\z"))
            .map_err(|_| BadPath::Unsupported(format!("the regular expression {}", quoted(pattern))))
    }
}

impl<'a> Search<'a> {
    pub fn meets(&self, node: Node<'a>, filter: &Filter) -> bool {
        let holds = || match filter {
            Filter::Any(filters) => filters.iter().any(|filter| self.meets(node, filter)),
            Filter::All(filters) => filters.iter().all(|filter| self.meets(node, filter)),
            Filter::Not(filter) => !self.meets(node, filter),
            Filter::Exists(term) => self.term(node, term).is_some(),
            Filter::Compare(a, holds, b) => {
                let order = || compare(Node::written(&self.term(node, a)?), Node::written(&self.term(node, b)?));
                holds[order().map_or(3, |order| (order as i8 + 1) as usize)]
            }
            Filter::Matches(term, regex) => self.term(node, term).is_some_and(|json| {
                let node = Node::written(&json);
                node.is_scalar() && regex.is_match(node.string().as_deref().unwrap_or(&json))
            }),
        };
        self.spend(0) && holds()
    }

    fn term<'t>(&self, node: Node<'a>, term: &'t Term) -> Option<Cow<'t, str>>
    where
        'a: 't,
    {
        match term {
            Term::FromHere(steps) => self.follow(Some(node), steps, false),
            Term::FromRoot(steps) => self.follow(Some(self.root), steps, false),
            Term::Constant(json) => Some(Cow::Borrowed(json)),
        }
    }
}

/// A string is compared with a number as a number. Values of other kinds are only ever equal.
fn compare(a: Node, b: Node) -> Option<Ordering> {
    match (a.string(), b.string()) {
        (Some(a), Some(b)) => Some(a.cmp(&b)),
        (x, y) if a.is_number() || b.is_number() => {
            let (a, b) = (x.as_deref().unwrap_or(a.text()), y.as_deref().unwrap_or(b.text()));
            // A double cannot tell long identifiers apart.
            let exact = || Some(parse::decimal(a, 0)?.cmp(&parse::decimal(b, 0)?));
            Some(parse::double(a)?.partial_cmp(&parse::double(b)?)?.then_with(|| exact().unwrap_or(Ordering::Equal)))
        }
        _ => (a.text() == b.text()).then_some(Ordering::Equal),
    }
}
