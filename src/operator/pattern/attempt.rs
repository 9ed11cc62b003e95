//! The search for the match that starts at one row. It follows every way through the pattern at once, a row at a time.

use hashbrown::HashSet;
use smallvec::SmallVec;

use super::hindsight::{CHECKPOINT_ROWS, Hindsight, MOST_DEAD_ENDS_AT_A_ROW, Signature};
use super::memory::{Layout, Memory};
use super::partition::{Instant, Row};
use super::totals::NO_ROWS;
use crate::error::{Error, Result, Span};
use crate::plan::pattern::{Automaton, Edge, Match, Term, Variable, Variables};

const MAX_THREADS: usize = 10_000;
const MOST_SPARE_ROOM: usize = 64;
const NO_RUN: u32 = u32::MAX;

/// One way in which the rows so far fit the pattern.
#[derive(Default)]
pub struct Thread {
    pub state: u32,
    /// The last of its runs, and the variable of that.
    run: u32,
    pub variable: Variable,
    /// The conditions that hold for the next row.
    pub truths: Variables,
    /// Where its aggregates are.
    pub group: u32,
    pub memory: Memory,
}

type Threads = SmallVec<Thread, 1>;

/// Consecutive rows that one variable took. Threads share the runs that they have in common.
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
    /// Whether hindsight has spared it rows.
    pub was_spared: bool,
    /// The most preferred first.
    pub threads: Threads,
    runs: Vec<Run>,
    /// The last run and the end of the best match so far.
    best: Option<(u32, usize)>,
    /// Its threads at each checkpoint after that match, which are dead ends if no better one follows.
    pub trail: Vec<(usize, Signature)>,
    /// The run of its thread at the last checkpoint, if it had only one and no match has ended since.
    lone_run: Option<u32>,
}

/// Boxed, since each moves between a round, its partition and the spare ones.
pub type Attempts = Vec<Box<Attempt>>;

/// What all attempts follow.
pub struct Rules {
    pub automaton: Automaton,
    pub layout: Layout,
    pub within: Option<i64>,
    /// Whether a signature settles a thread's future among the threads of one attempt, and among those of all.
    merges_threads: bool,
    has_hindsight: bool,
    pub span: Span,
    parents: Vec<Thread>,
    seen: HashSet<Signature>,
}

impl Thread {
    fn signature(&self) -> Signature {
        (self.state, Memory::from(&self.memory[..]))
    }

    #[inline]
    fn fails(&self, conditions: Variables) -> bool {
        self.truths & conditions == 0
    }

    #[inline]
    fn may_follow(&self, edge: &Edge) -> bool {
        !self.fails(1 << edge.variable) && self.fails(edge.unless)
    }

    /// Takes the row that has this position and number.
    #[inline]
    fn follow(&mut self, edge: &Edge, (position, id): (usize, u32), runs: &mut Vec<Run>, layout: &Layout) {
        if self.run == NO_RUN || self.variable != edge.variable {
            runs.push(Run { start: position, previous: self.run, variable: edge.variable });
            (self.run, self.variable) = (runs.len() as u32 - 1, edge.variable);
        }
        layout.note(&mut self.memory, edge.variable, id);
        self.state = edge.to;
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
            has_hindsight: totals.clone().next().is_none(),
            merges_threads: totals.all(|rows| rows.variable.is_none()),
            span: pattern.span.clone(),
            parents: Vec::new(),
            seen: HashSet::new(),
        }
    }

    /// Of threads that have the same future, keeps the most preferred.
    fn thin_out(&mut self, threads: &mut Threads) -> Result<()> {
        if self.merges_threads && threads.len() > 1 {
            self.seen.clear();
            threads.retain(|thread| self.seen.insert(thread.signature()));
        }
        if threads.len() > MAX_THREADS {
            let error = Error::invalid(format!("the same rows fit the pattern in more than {MAX_THREADS} ways"));
            return Err(error
                .at(&self.span)
                .hint("make the conditions exclude each other, or shorten matches with WITHIN"));
        }
        Ok(())
    }
}

impl Attempt {
    /// Makes it a new attempt, and keeps its room.
    #[inline]
    pub fn begin(&mut self, key: u32, start: usize, time: i64, rules: &Rules) {
        (self.key, self.start, self.next, self.best) = (key, start, start, None);
        (self.status, self.was_spared, self.lone_run) = (Status::Ready, false, None);
        self.deadline = rules.within.map(|within| time.saturating_add(within));
        self.runs.clear();
        self.trail.clear();
        if self.threads.len() != 1 {
            self.threads.resize_with(1, Thread::default);
        }
        let thread = &mut self.threads[0];
        (thread.state, thread.run, thread.group) = (0, NO_RUN, NO_ROWS);
        rules.layout.clear(&mut thread.memory);
    }

    /// Whether it has grown too large to be kept for its room.
    pub fn is_bulky(&self) -> bool {
        self.threads.capacity() + self.runs.capacity() + self.trail.capacity() > MOST_SPARE_ROOM
    }

    /// Takes the next row. Each thread must know which conditions hold for it.
    #[inline(always)]
    pub fn step(&mut self, row: &Row, rules: &mut Rules, hindsight: &mut Hindsight) -> Result<()> {
        let taken = (self.next, row.id);
        self.next += 1;
        // Most steps have one thread with at most one way on, and need no copy of it.
        if let [thread] = &mut self.threads[..] {
            let mut ways =
                rules.automaton.states[thread.state as usize].edges.iter().filter(|edge| thread.may_follow(edge));
            match (ways.next(), ways.next()) {
                (None, _) => {
                    // The thread stays for its room, but its group is gone.
                    (thread.group, self.status) = (NO_ROWS, Status::Decided(row.instant));
                    return Ok(());
                }
                (Some(edge), None) if edge.ends_unless.is_none() => {
                    thread.follow(edge, taken, &mut self.runs, &rules.layout)
                }
                _ => self.branch(taken, rules)?,
            }
        } else {
            self.branch(taken, rules)?;
        }
        if self.next - self.start >= CHECKPOINT_ROWS && self.next.is_multiple_of(CHECKPOINT_ROWS) && rules.has_hindsight
        {
            self.pass_checkpoint(hindsight);
        }
        self.status = if self.threads.is_empty() { Status::Decided(row.instant) } else { Status::Ready };
        Ok(())
    }

    fn branch(&mut self, taken: (usize, u32), rules: &mut Rules) -> Result<()> {
        let Rules { automaton, layout, parents, .. } = rules;
        parents.extend(self.threads.drain(..));
        'threads: for parent in parents.drain(..) {
            for edge in automaton.states[parent.state as usize].edges.iter().filter(|edge| parent.may_follow(edge)) {
                let mut thread = Thread { memory: Memory::from(&parent.memory[..]), ..parent };
                thread.follow(edge, taken, &mut self.runs, layout);
                let run = thread.run;
                self.threads.extend(edge.goes_on.then_some(thread));
                // Only a more preferred thread can better this match, and by Flink's rules none can.
                if edge.ends_unless.is_some_and(|conditions| parent.fails(conditions)) {
                    (self.best, self.lone_run) = (Some((run, self.next)), None);
                    self.trail.clear();
                    if automaton.follows_flink {
                        self.threads.clear();
                    }
                    break 'threads;
                }
            }
        }
        rules.thin_out(&mut self.threads)
    }

    fn pass_checkpoint(&mut self, hindsight: &mut Hindsight) {
        let (known, before) = (hindsight.dead_ends_at(self.next), self.threads.len());
        self.threads.retain(|thread| !known.contains(&thread.signature()));
        self.was_spared |= self.threads.len() < before;
        // Speculation may be dropped, and what it noted would be out of order.
        if !self.leads {
            return;
        }
        let noted = self.threads.iter().take(MOST_DEAD_ENDS_AT_A_ROW);
        self.trail.extend(noted.map(|thread| (self.next, thread.signature())));
        let lone_run = self.lone_run.take();
        if let [thread] = &mut self.threads[..] {
            let (reached, signature) = hindsight.travel((self.next, thread.signature()), lone_run == Some(thread.run));
            (thread.state, thread.memory) = signature;
            self.was_spared |= reached > self.next;
            (self.next, self.lone_run) = (reached, Some(thread.run));
        }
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

    /// The position up to which it had to read each row, to match or for the measures.
    #[inline]
    pub fn read_up_to(&self) -> usize {
        if self.was_spared { self.end().unwrap_or(self.start) } else { self.next }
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
