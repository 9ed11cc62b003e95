//! The plan of a join FOR SYSTEM_TIME AS OF: a temporal join on event time, or a lookup join on processing time.

use super::Ttl;
use crate::expr::Expr;

/// Its expressions and positions are over the left columns and then the right.
#[derive(Clone)]
pub struct AsOfJoin {
    /// Whether a left row without a match is padded.
    pub outer: bool,
    /// Those of each side, which must be equal.
    pub keys: [Vec<Expr>; 2],
    pub conditions: Vec<Expr>,
    /// Absent in a lookup join.
    pub versioning: Option<Versioning>,
}

/// Each right row is the version of its key from its time on.
#[derive(Clone, Copy)]
pub struct Versioning {
    pub times: [usize; 2],
    /// Whether the right side's changes are versions, and not only its final rows.
    pub keeps_history: bool,
    /// Whether a row is no version if its file has had a later one of its key, as in a view that keeps the latest.
    pub only_newer: bool,
    pub ttl: Ttl,
}
