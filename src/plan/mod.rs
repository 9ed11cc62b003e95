//! From a syntax tree to a job graph: bind names, optimise, and cut the plan into stages. No I/O, no threads.

pub mod as_of;
mod bind;
mod current_watermark;
mod explain;
mod filters;
pub mod graph;
mod join_keys;
mod layout;
mod logical;
mod optimize;
mod order;
pub mod over;
pub mod pattern;
mod time_column;
mod timed;
mod windows;

pub use bind::Binder;
pub use explain::explain;
pub use layout::{Division, JobEdge, JobLayout, Vertex, Workers};
pub use logical::{Aggregate, Clock, EventTime, Field, Join, JoinKind, Node, Plan, Rank, Scan, Sort, SortKey, Ttl};
pub use optimize::optimize;
pub use timed::Band;
pub use windows::{Pane, Windows};
