//! Follows a JSON path through one document.

use std::borrow::Cow;
use std::cell::Cell;

use smallvec::SmallVec;

use super::path::{Function, Step};
use crate::data::json::{Node, write_string};
use crate::data::{parse, text};

/// How many bytes a search may read beyond some passes over its document. Steps such as `..` multiply each other.
const SPARE_BYTES: usize = 64 << 20;
const PASSES: usize = 32;
/// What a value costs beyond its text, so that the budget bounds memory too.
const VALUE_BYTES: usize = 16;

type Nodes<'a> = SmallVec<Node<'a>, 4>;

pub struct Search<'a> {
    pub root: Node<'a>,
    budget: Cell<usize>,
}

impl<'a> Search<'a> {
    pub fn new(root: Node<'a>) -> Self {
        Search { root, budget: Cell::new(SPARE_BYTES + PASSES * root.text().len()) }
    }

    /// Whether the search may go on after reading so many bytes.
    pub fn spend(&self, bytes: usize) -> bool {
        self.budget.update(|budget| budget.saturating_sub(bytes + VALUE_BYTES));
        !self.gave_up()
    }

    /// If so, what was found is incomplete.
    pub fn gave_up(&self) -> bool {
        self.budget.get() == 0
    }

    /// The JSON text that the steps lead to: one value if all are definite, and otherwise an array of the matches.
    /// There is no `start` if an earlier step found nothing.
    pub fn follow(&self, start: Option<Node<'a>>, steps: &[Step], lax: bool) -> Option<Cow<'a, str>> {
        if start.is_none() && !lax {
            return None;
        }
        let (mut nodes, mut definite) = (Nodes::from_iter(start), true);
        let makes_value = |step: &&Step| matches!(step, Step::Keys(_) | Step::Function(_));
        let last = steps.last().filter(makes_value);
        for step in &steps[..steps.len() - usize::from(last.is_some())] {
            let mut next = Nodes::new();
            for node in nodes {
                // Where a strict path has only one way to go, that way must exist.
                if !(self.spend(node.text().len()) && self.step(node, step, &mut next)) && definite && !lax {
                    return None;
                }
            }
            definite &= step.is_definite() && !matches!(step, Step::Keys(_));
            nodes = next;
        }
        let mut found = nodes.into_iter().filter_map(|node| match last {
            Some(step) => self.spend(node.text().len()).then(|| self.make(node, step))?,
            None => Some(Cow::Borrowed(node.text())),
        });
        if definite { found.next() } else { Some(format!("[{}]", found.collect::<Vec<_>>().join(",")).into()) }
    }

    /// Adds what one step leads to, and says whether the step applies to such a value at all.
    fn step(&self, node: Node<'a>, step: &Step, out: &mut Nodes<'a>) -> bool {
        let mut add = |node: Node<'a>| out.extend(self.spend(node.text().len()).then_some(node));
        match step {
            Step::Key(key) => return node.get(key).map(add).is_some(),
            Step::Keys(keys) if node.is_object() => self.values_of(node, keys).for_each(|(_, value)| add(value)),
            Step::Positions(positions) if node.is_array() => {
                let elements: Nodes = node.elements().collect();
                let from_start = |at: i64| usize::try_from(if at < 0 { at + elements.len() as i64 } else { at }).ok();
                let affordable = positions.iter().take_while(|_| self.spend(0));
                affordable.filter_map(|at| elements.get(from_start(*at)?).copied()).for_each(add);
            }
            Step::Slice(from, to) if node.is_array() => {
                let length = node.elements().count() as i64;
                let from_start = |at: i64| (if at < 0 { at + length } else { at }).clamp(0, length) as usize;
                node.elements()
                    .take(from_start(to.unwrap_or(length)))
                    .skip(from_start(from.unwrap_or(0)))
                    .for_each(add);
            }
            Step::Children => node.children().for_each(add),
            Step::Descendants => self.descend(node, true, out),
            Step::DescendantObjects => self.descend(node, false, out),
            Step::Filter(filter) if node.is_array() => {
                node.elements().filter(|element| self.meets(*element, filter)).for_each(add);
            }
            Step::Filter(filter) if node.is_object() => {
                self.meets(node, filter).then_some(node).into_iter().for_each(add)
            }
            Step::Function(Function::First) => return node.elements().next().map(add).is_some(),
            Step::Function(Function::Last) => return node.elements().last().map(add).is_some(),
            _ => return false,
        }
        true
    }

    /// The objects and arrays from `node` down, each before those inside it.
    fn descend(&self, node: Node<'a>, with_arrays: bool, out: &mut Nodes<'a>) {
        if !node.is_scalar() && self.spend(node.text().len()) {
            out.extend((with_arrays || node.is_object()).then_some(node));
            node.children().for_each(|child| self.descend(child, with_arrays, out));
        }
    }

    fn values_of<'k>(&self, node: Node<'a>, keys: &'k [String]) -> impl Iterator<Item = (&'k String, Node<'a>)> {
        keys.iter()
            .take_while(move |_| self.spend(node.text().len()))
            .filter_map(move |key| Some((key, node.get(key)?)))
    }

    /// The value of a last step that is not a piece of the document.
    fn make(&self, node: Node<'a>, step: &Step) -> Option<Cow<'a, str>> {
        let write_key = |key: &str, out: &mut Vec<u8>| write_string(|out| out.extend(key.as_bytes()), out);
        let numbers = || node.elements().filter_map(|element| parse::double(element.text()));
        let mut json = Vec::new();
        match step {
            Step::Keys(keys) if node.is_object() => {
                let write = |(key, value): (&String, Node), out: &mut Vec<u8>| {
                    write_key(key, out);
                    out.push(b':');
                    out.extend(value.text().as_bytes());
                };
                text::write_joined(["{", ",", "}"], self.values_of(node, keys), write, &mut json);
            }
            Step::Function(Function::Keys) if node.is_object() => {
                text::write_joined(["[", ",", "]"], node.members(), |(key, _), out| write_key(&key, out), &mut json);
            }
            Step::Function(Function::Length) if !node.is_scalar() => {
                text::write_integer(node.children().count() as i64, &mut json);
            }
            Step::Function(Function::First) => return node.elements().next().map(|first| first.text().into()),
            Step::Function(Function::Last) => return node.elements().last().map(|last| last.text().into()),
            Step::Function(function) => {
                let sum = || numbers().reduce(|a, b| a + b);
                let number = match function {
                    Function::Min => numbers().reduce(f64::min),
                    Function::Max => numbers().reduce(f64::max),
                    Function::Sum => sum(),
                    Function::Avg => sum().map(|sum| sum / numbers().count() as f64),
                    _ => None,
                };
                text::write_float(number.filter(|number| number.is_finite())?, &mut json);
            }
            _ => return None,
        }
        String::from_utf8(json).ok().map(Cow::Owned)
    }
}
