//! Binds MATCH_RECOGNIZE.

use super::Binder;
use crate::error::Result;
use crate::plan::Plan;
use crate::sql::ast;

impl Binder<'_> {
    pub(super) fn match_recognize(&mut self, call: &ast::MatchRecognize) -> Result<Plan> {
        Ok(self.from(&call.input, &[])?.0)
    }
}
