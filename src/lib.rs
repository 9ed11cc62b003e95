//! A streaming SQL engine that speaks Apache Flink's dialect.
//!
//! A [`Splitter`] cuts a script into statements and a [`Session`] runs them. A [`Query`] is started with a [`Sink`],
//! which then gets its changes as [`ChangeBatch`]es. The `weir` shell uses nothing but what is exported here.

mod catalog;
mod connector;
mod data;
mod error;
mod expr;
mod format;
mod function;
mod operator;
mod plan;
mod runtime;
mod session;
mod sql;

pub use catalog::settings::ResultMode;
pub use catalog::{OptionSpec, OptionType, Settings};
pub use connector::Sink;
pub use data::text::{CellWriter, escape_controls};
pub use data::{ChangeBatch, Column, RowKind, SqlType, TypeKind, Zone};
pub use error::{DataPlace, Details, Error, ErrorKind, Result, Source, Span};
pub use format::csv::for_results as csv_encoder;
pub use format::json::for_results as json_encoder;
pub use format::{Damage, Encoder};
pub use function::{FunctionDoc, function_docs};
pub use operator::LateRows;
pub use plan::graph::{Delivery, Partitioner};
pub use plan::{Clock, Division, JobEdge, JobLayout, Vertex};
pub use runtime::{Ending, Job, Metrics, QuietSplit, Skew, SubtaskId, SubtaskMetrics};
pub use session::{
    BackgroundJob, Explain, Explanation, OptionsDoc, Outcome, Query, ResultRow, ResultTable, RunningInsert, Session,
    Timing, options_docs,
};
pub use sql::{Splitter, mask_secrets};
