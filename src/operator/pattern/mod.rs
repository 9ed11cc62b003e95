//! MATCH_RECOGNIZE.

use super::Operator;
use crate::error::{Error, Result};
use crate::plan::graph::Matcher;

pub fn create(_matcher: &Matcher) -> Result<Box<dyn Operator>> {
    Err(Error::unsupported("MATCH_RECOGNIZE"))
}
