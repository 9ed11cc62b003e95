//! Joins FOR SYSTEM_TIME AS OF. A left row is joined once, with the right side as it is at one moment.

mod loaded_table;
mod lookup;
mod pairing;
mod temporal;
mod versions;

use super::Operator;
use crate::error::Result;
use crate::plan::graph::AsOfStage;

pub fn create(stage: &AsOfStage) -> Result<Box<dyn Operator>> {
    Ok(match stage.versioning {
        Some(versioning) => Box::new(temporal::TemporalJoin::new(stage, versioning)?),
        None => Box::new(lookup::LookupJoin::new(stage)?),
    })
}
