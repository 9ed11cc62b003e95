//! JSON text and VARIANT values.

use super::prelude::*;

pub static FUNCTIONS: &[ScalarFunction] = &[];
