//! Runs regular expressions as Java does. Most take time linear in the text; those that need backtracking get a
//! limited number of steps.

use std::ops::Range;

use regex_automata::util::prefilter::Prefilter;
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input, MatchKind, meta};
use smallvec::SmallVec;

use super::syntax::{LINE_ENDS, Problem, translate};
use crate::error::{Error, Result, quoted};

/// A clone has working memory of its own, so threads that each have one do not wait for each other.
#[derive(Clone)]
pub enum JavaRegex {
    Linear(Linear),
    Backtracking(Box<fancy_regex::Regex>),
    /// Java's anchors treat a line break that ends the text specially. Only such texts need backtracking.
    Anchored(Linear, Box<fancy_regex::Regex>),
}

#[derive(Clone)]
pub struct Linear {
    regex: meta::Regex,
    /// Finds the literal texts that every match starts with, if there are such.
    starts: Option<Prefilter>,
}

impl Linear {
    /// From a known start one pass finds the groups. Otherwise it takes three: for the end, the start and the groups.
    #[inline]
    fn find_groups(&self, mut input: Input, slots: &mut [Option<NonMaxUsize>]) -> Option<()> {
        if let Some(starts) = &self.starts {
            input.set_start(starts.find(input.haystack(), input.get_span())?.start);
            if self.regex.search_slots(&input.clone().anchored(Anchored::Yes), slots).is_some() {
                return Some(());
            }
        }
        self.regex.search_slots(&input, slots).map(drop)
    }
}

/// Where a match lies in the text, and where the wanted group does if it took part.
pub struct Found {
    pub whole: Range<usize>,
    pub group: Option<Range<usize>>,
}

impl JavaRegex {
    pub fn new(pattern: &str) -> Result<JavaRegex> {
        JavaRegex::compile(pattern).map_err(|problem| problem.error(pattern))
    }

    /// `None` for a pattern that Java would refuse too.
    pub fn if_valid(pattern: &str) -> Result<Option<JavaRegex>> {
        match JavaRegex::compile(pattern) {
            Err(Problem::Invalid(_)) => Ok(None),
            compiled => compiled.map(Some).map_err(|problem| problem.error(pattern)),
        }
    }

    pub fn compile(pattern: &str) -> Result<JavaRegex, Problem> {
        let (simple, exact) = (translate(pattern, false)?, translate(pattern, true)?);
        Ok(match (simple.backtracks, exact.backtracks) {
            (false, false) => JavaRegex::Linear(linear(&simple.source)?),
            (false, true) => JavaRegex::Anchored(linear(&simple.source)?, backtracking(&exact.source)?),
            (true, _) => JavaRegex::Backtracking(backtracking(&exact.source)?),
        })
    }

    /// Whether there is a group of this number. The whole match is group 0.
    pub fn has_group(&self, group: i64) -> bool {
        let count = match self {
            JavaRegex::Linear(linear) | JavaRegex::Anchored(linear, _) => linear.regex.captures_len(),
            JavaRegex::Backtracking(regex) => regex.captures_len(),
        };
        (0..count as i64).contains(&group)
    }

    /// The linear engine if it is right for this text, or else the other.
    fn engine(&self, text: &str) -> Result<&Linear, &fancy_regex::Regex> {
        match self {
            JavaRegex::Anchored(_, regex) if text.ends_with(LINE_ENDS) => Err(regex),
            JavaRegex::Linear(regex) | JavaRegex::Anchored(regex, _) => Ok(regex),
            JavaRegex::Backtracking(regex) => Err(regex),
        }
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        self.engine(text)
            .map_or_else(|regex| regex.is_match(text).map_err(gave_up), |linear| Ok(linear.regex.is_match(text)))
    }

    /// The first match that starts at or after the byte `from`. The group must exist.
    pub fn find(&self, text: &str, from: usize, group: usize) -> Result<Option<Found>> {
        let whole = |range: Range<usize>| Found { whole: range.clone(), group: Some(range) };
        Ok(match self.engine(text) {
            Ok(linear) if group == 0 => {
                linear.regex.search(&Input::new(text).range(from..)).map(|found| whole(found.range()))
            }
            Ok(linear) => {
                let mut slots = SmallVec::<_, 8>::new();
                slots.resize(2 * group + 2, None);
                linear.find_groups(Input::new(text).range(from..), &mut slots).and_then(|()| {
                    let range = |group: usize| Some(slots[2 * group]?.get()..slots[2 * group + 1]?.get());
                    Some(Found { whole: range(0)?, group: range(group) })
                })
            }
            Err(regex) => regex.captures_from_pos(text, from).map_err(gave_up)?.and_then(|groups| {
                let range = |group| groups.get(group).map(|found| found.range());
                Some(Found { whole: range(0)?, group: range(group) })
            }),
        })
    }

    /// Visits each match in turn. As in Java, an empty match may directly follow one that is not empty.
    pub fn for_each(&self, text: &str, group: usize, mut visit: impl FnMut(Found) -> Result<()>) -> Result<()> {
        let mut from = 0;
        while from <= text.len()
            && let Some(found) = self.find(text, from, group)?
        {
            let step = || text[found.whole.end..].chars().next().map_or(1, char::len_utf8);
            from = found.whole.end + if found.whole.is_empty() { step() } else { 0 };
            visit(found)?;
        }
        Ok(())
    }
}

fn linear(source: &str) -> Result<Linear, Problem> {
    let regex = meta::Regex::new(source).map_err(|error| match error.syntax_error() {
        // The last line has the reason; those before it show the translated pattern.
        Some(error) => Problem::Invalid(error.to_string().rsplit("error: ").next().unwrap_or_default().into()),
        None => Problem::Unsupported("it is too large".into()),
    })?;
    let syntax = (regex.captures_len() > 1).then(|| syntax::parse(source).ok()).flatten();
    let starts = syntax.and_then(|syntax| Prefilter::from_hir_prefix(MatchKind::LeftmostFirst, &syntax));
    Ok(Linear { regex, starts: starts.filter(Prefilter::is_fast) })
}

fn backtracking(source: &str) -> Result<Box<fancy_regex::Regex>, Problem> {
    fancy_regex::Regex::new(source).map(Box::new).map_err(|error| match error {
        fancy_regex::Error::ParseError(_, why) => Problem::Invalid(why.to_string()),
        _ => Problem::Unsupported(error.to_string()),
    })
}

#[cold]
fn gave_up(_: fancy_regex::Error) -> Error {
    Error::invalid("the regular expression takes too many steps on this text")
        .hint("write it without backreferences, lookaround or possessive quantifiers, which need backtracking")
}

impl Problem {
    fn error(self, pattern: &str) -> Error {
        Error::invalid(match self {
            Problem::Invalid(why) => format!("{} is not a valid regular expression: {why}", quoted(pattern)),
            Problem::Unsupported(why) => format!("weir cannot run the regular expression {}: {why}", quoted(pattern)),
        })
        .hint("the syntax is Java's; put a backslash before punctuation that stands for itself")
    }
}
