//! Gives every subtask of a join the whole of a small table, so that the large side needs no exchange. That also
//! shares out a hot key's rows.

use super::{Head, JobGraph, Stage};

/// Each subtask holds the table, so it must be small in itself, and all copies together small beside the other side.
const MOST_BYTES: u64 = 8 << 20;
const LEAST_RATIO: u64 = 4;

/// What is known of the table that a stage reads.
#[derive(Clone, Copy, Default)]
pub struct InputSize {
    /// `u64::MAX` if it is not known.
    pub bytes: u64,
    /// Whether it is read to its end before the larger tables.
    pub goes_first: bool,
}

impl JobGraph {
    /// `sizes` has an entry for each stage. It is zero for one that is not a source.
    pub fn broadcast_small_sides(&mut self, sizes: &[InputSize], workers: usize) {
        let mut upstream: Vec<u64> = sizes.iter().map(|size| size.bytes).collect();
        for index in 0..self.stages.len() {
            let feeds = |from: usize, port| (self.stages[from].consumer, self.stages[from].port) == (Some(index), port);
            let inputs: [Vec<usize>; 2] = [0, 1].map(|port| (0..index).filter(|from| feeds(*from, port)).collect());
            let bytes =
                inputs.each_ref().map(|stages| stages.iter().map(|from| upstream[*from]).fold(0, u64::saturating_add));
            let is_small = |port: &usize| {
                may_copy(&self.stages[index], *port)
                    && inputs[*port].iter().all(|from| sizes[*from].goes_first)
                    && inputs[1 - port].iter().all(|from| self.stages[*from].is_parallel())
                    && bytes[*port] <= MOST_BYTES.min(bytes[1 - port] / LEAST_RATIO / workers as u64)
            };
            self.stages[index].broadcast_port = (0..2).find(is_small).filter(|_| workers > 1);
            upstream[index] = upstream[index].saturating_add(bytes[0]).saturating_add(bytes[1]);
        }
    }
}

/// No row of that side may be in the output by itself, since each subtask would put it there. And no retraction may
/// need to find the subtask that took its row.
fn may_copy(stage: &Stage, port: usize) -> bool {
    let Head::Join(join) = &stage.head else { return false };
    stage.partition_keys.is_some()
        && join.deadlines.is_none()
        && join.sides.iter().all(|side| !side.retracts)
        && !join.kind.keeps_unmatched()[port]
        && (port == 1 || join.kind.pairs())
}
