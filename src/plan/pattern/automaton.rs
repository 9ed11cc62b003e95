//! Compiles a pattern to states, each of which stands for a place in the pattern that has just taken a row.
//!
//! A pattern that Flink accepts follows Flink's rules: the match that ends first wins, and the row after a greedy
//! variable must fail that variable's condition. Any other follows SQL's: the most preferred match wins, and a
//! greedy quantifier gives rows back when the rest needs them.

use crate::error::{Error, Result};
use crate::sql::ast::{Pattern, Quantifier};

/// A variable's position among the pattern's.
pub type Variable = u8;
/// A bit for each variable.
pub type Variables = u64;

pub const MAX_VARIABLES: usize = Variables::BITS as usize;
/// The most places in a pattern, once its counted repetitions are written out.
const MAX_PLACES: usize = 10_000;
/// The most steps between places. Parts that may be empty let each place reach many others.
const MAX_STEPS: usize = 100_000;

#[derive(Clone, Copy)]
pub struct Edge {
    pub to: u32,
    pub variable: Variable,
    /// The variables whose conditions the row must fail.
    pub unless: Variables,
    /// If a match may end with this row, the variables whose conditions it must fail for that.
    pub ends_unless: Option<Variables>,
    /// Whether a row may follow.
    pub goes_on: bool,
}

#[derive(Clone, Default)]
pub struct State {
    /// The most preferred first.
    pub edges: Vec<Edge>,
    /// The conditions that its edges depend on.
    pub needs: Variables,
}

#[derive(Clone)]
pub struct Automaton {
    /// The first is the start.
    pub states: Vec<State>,
    pub follows_flink: bool,
}

#[derive(Clone, Copy)]
enum Node {
    Take {
        state: u32,
        variable: Variable,
    },
    /// The first is preferred.
    Either(usize, usize),
    Unless(Variable, usize),
    End,
}

impl Quantifier {
    /// Flink treats `?` and an exact count as neither greedy nor reluctant.
    fn is_greedy_in_flink(self) -> bool {
        !self.reluctant && self.most != Some(self.least) && (self.least, self.most) != (0, Some(1))
    }
}

impl Pattern {
    fn may_be_empty(&self) -> bool {
        match self {
            Pattern::Variable(_) => false,
            Pattern::Sequence(parts) => parts.iter().all(Pattern::may_be_empty),
            Pattern::Choice(branches) => branches.iter().any(Pattern::may_be_empty),
            Pattern::Repeat(inner, quantifier) => quantifier.least == 0 || inner.may_be_empty(),
        }
    }

    fn has_quantifier(&self, test: impl Fn(Quantifier) -> bool) -> bool {
        matches!(self, Pattern::Repeat(_, quantifier) if test(*quantifier))
    }

    /// Flink takes a sequence of distinct variables, with no `??`, in which a greedy one is neither last nor before
    /// one with `?` or `*`.
    fn suits_flink(&self, variables: usize) -> bool {
        let parts = if let Pattern::Sequence(parts) = self { &parts[..] } else { std::slice::from_ref(self) };
        let is_plain = |part: &Pattern| match part {
            Pattern::Repeat(inner, Quantifier { least, most, reluctant }) => {
                matches!(**inner, Pattern::Variable(_)) && (*least, *most, *reluctant) != (0, Some(1), true)
            }
            part => matches!(part, Pattern::Variable(_)),
        };
        let is_optional = |it: Quantifier| it.least == 0 && matches!(it.most, None | Some(1));
        let is_well_followed = |(index, part): (usize, &Pattern)| {
            !part.has_quantifier(Quantifier::is_greedy_in_flink)
                || parts.get(index + 1).is_some_and(|next| !next.has_quantifier(is_optional))
        };
        parts.len() == variables && parts.iter().all(is_plain) && parts.iter().enumerate().all(is_well_followed)
    }
}

fn too_large() -> Error {
    Error::invalid("the pattern is too large once its repetitions are written out")
        .hint("repeat with + or *, and limit the rows in DEFINE, as in COUNT(A.x) <= 50000")
}

impl Automaton {
    /// `names` are those of the pattern's variables, each once.
    pub fn new(pattern: &Pattern, names: &[String]) -> Result<Automaton> {
        if pattern.may_be_empty() {
            let error = Error::invalid("the pattern could match no rows at all");
            return Err(error.hint("make one variable required, such as A+ in place of A*"));
        }
        let follows_flink = pattern.suits_flink(names.len());
        let mut builder = Builder { nodes: vec![Node::End], places: vec![0], names, follows_flink };
        builder.places[0] = builder.add(pattern, 0)?;
        let (mut visited, mut steps) = (vec![usize::MAX; builder.nodes.len()], 0);
        let (mut states, mut ends) = (Vec::new(), Vec::new());
        for (index, next) in builder.places.iter().enumerate() {
            let is_new = |node: usize| {
                steps += 1;
                std::mem::replace(&mut visited[node], index) != index
            };
            let (edges, end) = builder.reach(*next, is_new);
            states.push(State { edges, needs: 0 });
            ends.push(end);
            if steps > MAX_STEPS {
                return Err(too_large());
            }
        }
        let goes_on: Vec<bool> = states.iter().map(|state| !state.edges.is_empty()).collect();
        for state in &mut states {
            for edge in &mut state.edges {
                (edge.ends_unless, edge.goes_on) = (ends[edge.to as usize], goes_on[edge.to as usize]);
                state.needs |= 1 << edge.variable | edge.unless | edge.ends_unless.unwrap_or(0);
            }
        }
        Ok(Automaton { states, follows_flink })
    }
}

struct Builder<'a> {
    nodes: Vec<Node>,
    /// For each state, the node that follows it.
    places: Vec<usize>,
    names: &'a [String],
    follows_flink: bool,
}

impl Builder<'_> {
    fn node(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn variable(&self, name: &str) -> Variable {
        self.names.iter().position(|known| known == name).unwrap_or(0) as Variable
    }

    /// The node at which `pattern` starts, given the one that follows it.
    fn add(&mut self, pattern: &Pattern, next: usize) -> Result<usize> {
        match pattern {
            Pattern::Variable(_) if self.places.len() > MAX_PLACES => Err(too_large()),
            Pattern::Variable(name) => {
                let (state, variable) = (self.places.len() as u32, self.variable(&name.text));
                self.places.push(next);
                Ok(self.node(Node::Take { state, variable }))
            }
            Pattern::Sequence(parts) => parts.iter().rev().try_fold(next, |next, part| self.add(part, next)),
            Pattern::Choice(branches) => {
                let starts = branches.iter().map(|branch| self.add(branch, next)).collect::<Result<Vec<_>>>()?;
                Ok(starts.into_iter().rev().reduce(|rest, first| self.node(Node::Either(first, rest))).unwrap_or(next))
            }
            Pattern::Repeat(inner, quantifier) => self.repeat(inner, *quantifier, next),
        }
    }

    fn repeat(&mut self, inner: &Pattern, quantifier: Quantifier, mut exit: usize) -> Result<usize> {
        if let Pattern::Variable(name) = inner
            && self.follows_flink
            && quantifier.is_greedy_in_flink()
        {
            exit = self.node(Node::Unless(self.variable(&name.text), exit));
        }
        // Of matches that end on the same row, Flink picks the one whose earlier variables have the most rows.
        let leaves_first = quantifier.reluctant && !self.follows_flink;
        let choice = |again| if leaves_first { Node::Either(exit, again) } else { Node::Either(again, exit) };
        let mut start = exit;
        match quantifier.most {
            Some(most) => {
                for _ in quantifier.least..most {
                    let again = self.add(inner, start)?;
                    start = self.node(choice(again));
                }
            }
            None => {
                start = self.node(Node::End);
                self.nodes[start] = choice(self.add(inner, start)?);
            }
        }
        (0..quantifier.least).try_fold(start, |next, _| self.add(inner, next))
    }

    /// The ways to take a row from a node that are preferred to ending there, and what ending there depends on.
    /// No node is passed twice, which cuts off a repetition that takes no row.
    fn reach(&self, from: usize, mut is_new: impl FnMut(usize) -> bool) -> (Vec<Edge>, Option<Variables>) {
        let (mut edges, mut unvisited) = (Vec::new(), vec![(from, 0)]);
        while let Some((node, unless)) = unvisited.pop() {
            match self.nodes[node] {
                _ if !is_new(node) => {}
                Node::Take { state, variable } => {
                    edges.push(Edge { to: state, variable, unless, ends_unless: None, goes_on: false });
                }
                Node::Either(first, second) => unvisited.extend([(second, unless), (first, unless)]),
                Node::Unless(variable, next) => unvisited.push((next, unless | 1 << variable)),
                Node::End => return (edges, Some(unless)),
            }
        }
        (edges, None)
    }
}
