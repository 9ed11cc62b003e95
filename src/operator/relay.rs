//! Passes rows on, to steps that are not chained to the operator before them. It has no state.

use super::{Emit, Operator};
use crate::data::ChangeBatch;
use crate::error::Result;

pub struct Relay;

impl Operator for Relay {
    fn process(&mut self, batch: ChangeBatch, _: i64, emit: Emit) -> Result<()> {
        emit(batch)
    }
}
