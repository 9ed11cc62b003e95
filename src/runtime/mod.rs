//! Runs a job graph on worker threads.
//!
//! Input is cut into numbered chunks. Any worker decodes a chunk; a short step in chunk order gives it its
//! watermark; any worker runs its stateless steps. Each stateful subtask hears of every chunk and takes them in
//! order, so the answer does not depend on which worker did what, or when.

mod dealer;
mod diagnosis;
mod exchange;
mod job;
mod late_log;
mod metrics;
mod route;
mod scheduler;
mod source_work;
mod stopwatch;
mod watermarks;
mod worker;

pub use diagnosis::{Skew, SubtaskId};
pub use job::{Ending, Job, JobSpec};
pub use late_log::{LateLog, LateRow};
pub use metrics::{Metrics, SubtaskMetrics};
pub use watermarks::QuietSplit;
