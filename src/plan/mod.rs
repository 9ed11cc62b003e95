//! From a syntax tree to a job graph: bind names, optimise, and cut the plan into stages. No I/O, no threads.

mod bind;
mod explain;
mod filters;
pub mod graph;
mod logical;
mod optimize;
mod order;
pub mod pattern;
mod timed;
mod windows;

pub use bind::Binder;
pub use explain::explain;
pub use logical::{Aggregate, Clock, EventTime, Field, Join, JoinKind, Node, Plan, Rank, Scan, Sort, SortKey, Ttl};
pub use optimize::optimize;
pub use windows::{Pane, Windows};
