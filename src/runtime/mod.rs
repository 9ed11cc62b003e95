//! Runs a job graph on worker threads.
//!
//! Input is cut into numbered chunks. Any worker decodes a chunk; a short step in chunk order gives it its
//! watermark; any worker runs its stateless steps. Each stateful subtask hears of every chunk and takes them in
//! order, so the answer does not depend on which worker did what, or when.

mod dealer;
mod exchange;
mod job;
mod late_log;
mod metrics;
mod scheduler;
mod source_work;
mod watermarks;
mod worker;

pub use job::{Ending, Job, JobSpec};
pub use late_log::{LateLog, LateRow};
pub use metrics::Metrics;
pub use watermarks::QuietSplit;
