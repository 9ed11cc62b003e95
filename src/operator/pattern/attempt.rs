//! The search for the match that starts at one row. It follows every way through the pattern at once, a row at a time.

use hashbrown::HashSet;
use smallvec::SmallVec;

use super::memory::{Layout, Memory};
use super::partition::{DeadEnds, Instant, Row, Signature};
use super::totals::NO_ROWS;
use crate::error::{Error, Result, Span};
use crate::plan::pattern::{Automaton, Match, Term, Variable, Variables};

const MAX_THREADS: usize = 10_000;
/// Dead ends are noted at every so many rows of a partition.
const CHECKPOINT_ROWS: usize = 16;
const NO_RUN: u32 = u32::MAX;

/// One way in which the rows so far fit the pattern.
pub struct Thread {
    pub state: u32,
    /// The last of its runs.
    run: u32,
    /// The conditions that hold for the next row.
    pub truths: Variables,
    /// Where its aggregates are.
    pub group: u32,
    pub memory: Memory,
}

/// Rows in a row that one variable took. Threads share the runs that they have in common.
struct Run {
    start: usize,
    previous: u32,
    variable: Variable,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Status {
    /// It has a row to go on with.
    #[default]
    Ready,
    /// It has a row, whose conditions must be evaluated first.
    Asking,
    /// Its next row has not come.
    Waiting,
    Decided(Instant),
}

/// Rows are known by their positions in the partition.
#[derive(Default)]
pub struct Attempt {
    pub key: u32,
    pub start: usize,
    pub next: usize,
    /// The time of the first row that WITHIN excludes.
    pub deadline: Option<i64>,
    pub status: Status,
    /// Whether every earlier attempt is concluded. Otherwise it may turn out to be skipped.
    pub leads: bool,
    /// Whether a thread of it was stopped by a dead end.
    pub met_dead_end: bool,
    /// The most preferred first.
    pub threads: SmallVec<[Thread; 1]>,
    runs: SmallVec<[Run; 2]>,
    /// The last run and the end of the best match so far.
    best: Option<(u32, usize)>,
    /// Its threads at each checkpoint after that match, which are dead ends if no better one follows.
    pub trail: Vec<(usize, Signature)>,
}

/// What all attempts follow.
pub struct Rules {
    pub automaton: Automaton,
    pub layout: Layout,
    pub within: Option<i64>,
    /// Whether a signature settles a thread's future among the threads of one attempt, and among those of all.
    merges_threads: bool,
    notes_dead_ends: bool,
    span: Span,
    successors: Vec<Thread>,
    seen: HashSet<Signature>,
}

impl Thread {
    fn signature(&self) -> Signature {
        (self.state, Memory::from_slice(&self.memory))
    }
}

impl Rules {
    pub fn new(pattern: &Match) -> Rules {
        let terms = pattern.conditions.iter().flat_map(|condition| &condition.terms);
        let mut totals = terms.filter_map(|term| if let Term::Total(total) = term { Some(total.rows) } else { None });
        Rules {
            automaton: pattern.automaton.clone(),
            layout: Layout::new(pattern),
            within: pattern.within,
            notes_dead_ends: totals.clone().next().is_none(),
            merges_threads: totals.all(|rows| rows.variable.is_none()),
            span: pattern.span.clone(),
            successors: Vec::new(),
            seen: HashSet::new(),
        }
    }

    #[inline]
    pub fn needs(&self, thread: &Thread) -> Variables {
        self.automaton.states[thread.state as usize].needs
    }

    /// Of successors that have the same future, keeps the most preferred.
    fn thin_out(&mut self) -> Result<()> {
        if self.merges_threads {
            self.seen.clear();
            self.successors.retain(|thread| self.seen.insert(thread.signature()));
        }
        if self.successors.len() > MAX_THREADS {
            let error = Error::invalid(format!("the same rows fit the pattern in more than {MAX_THREADS} ways"));
            return Err(error
                .at(&self.span)
                .hint("make the conditions exclude each other, or shorten matches with WITHIN"));
        }
        Ok(())
    }
}

impl Attempt {
    #[inline]
    pub fn new(key: u32, start: usize, time: i64, rules: &Rules) -> Attempt {
        let thread = Thread { state: 0, run: NO_RUN, truths: 0, group: NO_ROWS, memory: rules.layout.blank() };
        let deadline = rules.within.map(|within| time.saturating_add(within));
        Attempt { key, start, next: start, deadline, threads: SmallVec::from_buf([thread]), ..Attempt::default() }
    }

    /// Takes the next row. Each thread must know which conditions hold for it.
    #[inline]
    pub fn step(&mut self, row: &Row, rules: &mut Rules, dead_ends: &DeadEnds) -> Result<()> {
        let Rules { automaton, layout, successors, .. } = rules;
        let position = self.next;
        self.next += 1;
        'threads: for thread in &self.threads {
            let (state, fails) = (&automaton.states[thread.state as usize], |all: Variables| thread.truths & all == 0);
            for edge in state.edges.iter().filter(|edge| !fails(1 << edge.variable) && fails(edge.unless)) {
                let mut run = thread.run;
                if run == NO_RUN || state.variable != edge.variable {
                    self.runs.push(Run { start: position, previous: run, variable: edge.variable });
                    run = self.runs.len() as u32 - 1;
                }
                if edge.goes_on {
                    let mut memory = Memory::from_slice(&thread.memory);
                    layout.note(&mut memory, edge.variable, row.id);
                    successors.push(Thread { state: edge.to, run, truths: 0, group: thread.group, memory });
                }
                // Only a more preferred thread can better this match, and by Flink's rules none can.
                if edge.ends_unless.is_some_and(fails) {
                    self.best = Some((run, self.next));
                    self.trail.clear();
                    if automaton.follows_flink {
                        successors.clear();
                    }
                    break 'threads;
                }
            }
        }
        if successors.len() > 1 {
            rules.thin_out()?;
        }
        if rules.notes_dead_ends
            && self.next - self.start >= CHECKPOINT_ROWS
            && self.next.is_multiple_of(CHECKPOINT_ROWS)
        {
            self.pass_checkpoint(&mut rules.successors, dead_ends);
        }
        self.threads.clear();
        rules.successors.drain(..).for_each(|thread| self.threads.push(thread));
        self.status = if self.threads.is_empty() { Status::Decided(row.instant) } else { Status::Ready };
        Ok(())
    }

    fn pass_checkpoint(&mut self, threads: &mut Vec<Thread>, dead_ends: &DeadEnds) {
        let (known, before) = (dead_ends.at(self.next), threads.len());
        threads.retain(|thread| !known.contains(&thread.signature()));
        self.met_dead_end |= threads.len() < before;
        let noted = threads.iter().take(DeadEnds::MOST_AT_A_ROW);
        self.trail.extend(noted.map(|thread| (self.next, thread.signature())));
    }

    /// WITHIN has ended it. A later attempt has more time, so its trail is no dead end.
    pub fn time_out(&mut self, deadline: i64) {
        self.trail.clear();
        self.status = Status::Decided(Instant::before_rows_at(deadline));
    }

    /// The position after its match, if it has one.
    #[inline]
    pub fn end(&self) -> Option<usize> {
        self.best.map(|(_, end)| end)
    }

    /// The runs of its match, the last first.
    pub fn runs(&self) -> impl Iterator<Item = (Variable, std::ops::Range<usize>)> {
        let (mut index, mut end) = self.best.unwrap_or((NO_RUN, self.start));
        std::iter::from_fn(move || {
            let run = self.runs.get(index as usize)?;
            index = run.previous;
            Some((run.variable, run.start..std::mem::replace(&mut end, run.start)))
        })
    }
}
