//! What a partial match remembers for the conditions: the rows that FIRST and LAST in DEFINE can reach.
//!
//! Two partial matches in the same state that remember the same rows have the same future.

use smallvec::SmallVec;

use crate::operator::ids::NONE;
use crate::plan::pattern::{Automaton, Match, Place, Rows, Term, Variable};

/// Numbers of held rows.
pub type Memory = SmallVec<u32, 4>;

/// A part of the memory, with the first or the last rows of a variable. Those nearest that end come first.
struct Shelf {
    rows: Rows,
    from_first: bool,
    slots: std::ops::Range<usize>,
}

/// Where a condition finds a row.
#[derive(Clone, Copy)]
pub enum Recall {
    Tested,
    Slot(usize),
    /// The slot, or the tested row if that is the one that would fill it. `after` is the slot that is filled before.
    SlotOrTested {
        slot: usize,
        after: Option<usize>,
    },
}

impl Recall {
    #[inline]
    pub fn row(self, memory: &[u32], tested: u32) -> u32 {
        match self {
            Recall::Tested => tested,
            Recall::SlotOrTested { slot, after }
                if memory[slot] == NONE && after.is_none_or(|after| memory[after] != NONE) =>
            {
                tested
            }
            Recall::Slot(slot) | Recall::SlotOrTested { slot, .. } => memory[slot],
        }
    }
}

/// What is sure of a shelf or a slot whenever a thread is in some state.
#[derive(Clone, Copy, PartialEq)]
pub enum Known {
    Empty,
    /// It has, or starts with, the row before the tested one.
    Previous,
    Nothing,
}

/// How many rows that were taken before the tested one a place needs, in the condition of `defined`.
fn depth(place: Place, defined: Variable) -> usize {
    place.offset + usize::from(place.from_first || !place.rows.has(defined))
}

pub struct Layout {
    shelves: Vec<Shelf>,
    slots: usize,
}

impl Layout {
    pub fn new(pattern: &Match) -> Layout {
        let mut depths: Vec<((Rows, bool), usize)> = Vec::new();
        for (condition, defined) in pattern.conditions.iter().zip(0..) {
            for term in &condition.terms {
                let Term::Column(place, _) = term else { continue };
                let (end, depth) = ((place.rows, place.from_first), depth(*place, defined));
                match depths.iter_mut().find(|(known, _)| *known == end) {
                    Some((_, deepest)) => *deepest = depth.max(*deepest),
                    None => depths.extend((depth > 0).then_some((end, depth))),
                }
            }
        }
        let mut layout = Layout { shelves: Vec::new(), slots: 0 };
        for ((rows, from_first), depth) in depths {
            layout.shelves.push(Shelf { rows, from_first, slots: layout.slots..layout.slots + depth });
            layout.slots += depth;
        }
        layout
    }

    /// Makes it the memory before any row is taken.
    #[inline]
    pub fn clear(&self, memory: &mut Memory) {
        if memory.len() == self.slots {
            memory.iter_mut().for_each(|slot| *slot = NONE);
        } else {
            *memory = std::iter::repeat_n(NONE, self.slots).collect();
        }
    }

    /// `place` is that of a term in the condition of `defined`.
    pub fn recall(&self, place: Place, defined: Variable) -> Recall {
        let shelf = self.shelves.iter().find(|shelf| (shelf.rows, shelf.from_first) == (place.rows, place.from_first));
        let Some((shelf, nearer)) = shelf.zip(depth(place, defined).checked_sub(1)) else { return Recall::Tested };
        let slot = shelf.slots.start + nearer;
        match place.from_first && place.rows.has(defined) {
            true => Recall::SlotOrTested { slot, after: (nearer > 0).then(|| slot - 1) },
            false => Recall::Slot(slot),
        }
    }

    /// For each state, what is known of each shelf. A state that no thread can reach has none.
    pub fn known(&self, automaton: &Automaton) -> Vec<Vec<Known>> {
        let mut known = vec![Vec::new(); automaton.states.len()];
        known[0] = vec![Known::Empty; self.shelves.len()];
        let mut changed = vec![0];
        while let Some(from) = changed.pop() {
            for edge in &automaton.states[from].edges {
                let to = edge.to as usize;
                let after = self.shelves.iter().zip(&known[from]).enumerate().map(|(index, (shelf, before))| {
                    let this_way = match (shelf.rows.has(edge.variable), before) {
                        (true, _) if !shelf.from_first => Known::Previous,
                        (false, Known::Empty) => Known::Empty,
                        _ => Known::Nothing,
                    };
                    if known[to].get(index).is_none_or(|others| *others == this_way) {
                        this_way
                    } else {
                        Known::Nothing
                    }
                });
                let after: Vec<Known> = after.collect();
                if after != known[to] {
                    known[to] = after;
                    changed.push(to);
                }
            }
        }
        known
    }

    /// What is known of a slot, given that of each shelf.
    pub fn known_of(&self, slot: usize, known: &[Known]) -> Known {
        match self.shelves.iter().zip(known).find(|(shelf, _)| shelf.slots.contains(&slot)) {
            Some((_, Known::Empty)) => Known::Empty,
            Some((shelf, known)) if slot == shelf.slots.start => *known,
            _ => Known::Nothing,
        }
    }

    /// Notes that a variable has taken a row.
    #[inline]
    pub fn note(&self, memory: &mut [u32], variable: Variable, row: u32) {
        for shelf in self.shelves.iter().filter(|shelf| shelf.rows.has(variable)) {
            let slots = memory[shelf.slots.clone()].iter_mut();
            if shelf.from_first {
                slots.filter(|slot| **slot == NONE).take(1).for_each(|slot| *slot = row);
            } else {
                slots.fold(row, |later, slot| std::mem::replace(slot, later));
            }
        }
    }
}
