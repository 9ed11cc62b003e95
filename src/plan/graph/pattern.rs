//! The stage of a MATCH_RECOGNIZE.

use super::build::Stream;
use super::{Demand, JobGraph};
use crate::error::Result;
use crate::plan::Plan;
use crate::plan::pattern::Match;

pub struct Matcher {}

impl Matcher {
    /// Whether time that passes can make output while no row arrives.
    pub fn follows_the_clock(&self) -> bool {
        false
    }
}

impl JobGraph {
    pub(super) fn pattern(&mut self, input: Plan, _pattern: Match, demand: Demand) -> Result<Stream> {
        self.add(input, demand)
    }
}
