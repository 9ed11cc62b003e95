//! OVER. One operator for each [`OverTiming`] puts the rows in order, and all hand them to the same frames.

mod at_end;
mod frames;
mod in_time;
mod position;
mod revised;

use super::Operator;
use crate::error::Result;
use crate::plan::graph::OverStage;
use crate::plan::over::OverTiming;

pub fn create(stage: &OverStage) -> Result<Box<dyn Operator>> {
    Ok(match stage.timing {
        OverTiming::InTime(clock) => Box::new(in_time::OverInTime::new(stage, clock)?),
        OverTiming::AtEnd => Box::new(at_end::OverAtEnd::new(stage)?),
        OverTiming::Revised => Box::new(revised::RevisedOver::new(stage)?),
    })
}
