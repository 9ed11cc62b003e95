//! The stage of a MATCH_RECOGNIZE.

use super::build::{Stream, spread};
use super::{Delivery, Demand, Head, JobGraph, Step};
use crate::data::TypeKind;
use crate::error::Result;
use crate::expr::kinds_of;
use crate::plan::pattern::Match;
use crate::plan::{Clock, Plan};

/// Its input has a column of these kinds for each of the pattern's sources, all from the row itself.
pub struct Matcher {
    pub pattern: Match,
    pub kinds: Vec<TypeKind>,
}

impl Matcher {
    /// Whether time that passes can make output while no row arrives.
    pub fn follows_the_clock(&self) -> bool {
        self.pattern.clock == Clock::Processing && self.pattern.within.is_some()
    }
}

impl JobGraph {
    pub(super) fn pattern(&mut self, input: Plan, pattern: Match, demand: Demand) -> Result<Stream> {
        // Rows of the same time go by arrival.
        let input = self.meeting(input, Demand { delivery: Delivery::Final, ordered: true })?;
        let columns = input.pick(&pattern.sources.iter().map(|source| source.column).collect::<Vec<_>>());
        let (kinds, partition_keys) = (kinds_of(&columns), spread(pattern.keys, demand));
        let input = self.step(input, Step::Project(columns));
        Ok(self.stage(Head::Match(Matcher { pattern, kinds }.into()), vec![input], partition_keys, false))
    }
}
