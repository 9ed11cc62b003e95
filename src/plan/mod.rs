//! From a syntax tree to a job graph: bind names, optimise, and cut the plan into stages. No I/O, no threads.

mod bind;
pub mod graph;
mod logical;
mod optimize;
mod windows;

pub use bind::Binder;
pub use logical::{Aggregate, Clock, EventTime, Field, Node, Plan, Scan, SortKey};
pub use optimize::optimize;
pub use windows::{Pane, Windows};
