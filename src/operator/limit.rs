//! LIMIT and OFFSET over input that only grows. The state is two counts.

use super::{Emit, Operator};
use crate::data::ChangeBatch;
use crate::error::Result;

pub struct Limit {
    to_skip: u64,
    to_pass: u64,
}

impl Limit {
    pub fn new(offset: u64, count: Option<u64>) -> Self {
        Limit { to_skip: offset, to_pass: count.unwrap_or(u64::MAX) }
    }
}

impl Operator for Limit {
    fn process(&mut self, batch: ChangeBatch, _: i64, emit: Emit) -> Result<()> {
        let skipped = self.to_skip.min(batch.rows as u64);
        let passed = self.to_pass.min(batch.rows as u64 - skipped);
        (self.to_skip, self.to_pass) = (self.to_skip - skipped, self.to_pass - passed);
        emit(batch.slice(skipped as usize, passed as usize))
    }

    fn is_done(&self) -> bool {
        self.to_pass == 0
    }
}
