//! MATCH_RECOGNIZE.

use super::Relation;

#[derive(Clone, Debug)]
pub struct MatchRecognize {
    pub input: Relation,
}
