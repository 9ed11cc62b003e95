//! A job as stages. A stage is a source or a stateful operator, with the stateless steps that follow it.

mod as_of;
mod broadcast;
mod build;
mod edges;
mod grouping_sets;
mod join;
mod names;
mod order;
mod over;
mod pattern;
mod properties;
mod session;
mod shared_scans;
mod unchain;

use std::sync::Arc;

use super::{Aggregate, Band, Clock, JoinKind, Rank, Scan, SortKey, Ttl, Windows};
use crate::catalog::Table;
use crate::data::{RowKind, TypeKind};
use crate::error::Span;
use crate::expr::Expr;

pub use as_of::AsOfStage;
pub use broadcast::InputSize;
pub use edges::Partitioner;
pub use over::OverStage;
pub use pattern::Matcher;
pub use session::{SessionContents, SessionStage};

/// What a consumer needs to see of a result that updates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// Flink's changelog: the effect of each input row, in order.
    Changelog,
    /// Enough changes to keep the current table: one net change for each key and stretch of input.
    Table,
    /// Only the final rows, as inserts. The input must be bounded.
    Final,
}

#[derive(Clone, Copy)]
pub struct Demand {
    pub delivery: Delivery,
    /// Whether rows must come in the same order at every parallelism.
    pub ordered: bool,
}

/// Stages feed only later ones. The last holds the sinks.
pub struct JobGraph {
    pub stages: Vec<Stage>,
}

pub struct Stage {
    pub head: Head,
    pub steps: Vec<Step>,
    /// The stage that takes the output.
    pub consumer: Option<usize>,
    /// Which of the consumer's inputs this is: a side of a join, or one of the sinks.
    pub port: usize,
    /// With this many leading input columns as a key, the stage may have a subtask for each worker.
    pub partition_keys: Option<usize>,
    /// The input that every subtask gets whole. The other is then not divided by key.
    pub broadcast_port: Option<usize>,
    pub names: names::ColumnNames,
}

pub enum Head {
    Scan(Scan),
    /// The rows that the scan of this earlier stage reads.
    SharedScan(usize),
    Values(Vec<Vec<Expr>>, Vec<TypeKind>),
    /// Its input is the keys, then the columns that the calls refer to, then the two ends of a pane if it has
    /// windows.
    Aggregate {
        aggregate: Aggregate,
        /// If there are any, the groups of the input are merged into those with each of these lists of keys.
        sets: Vec<Vec<Expr>>,
        delivery: Delivery,
        retracts: bool,
    },
    Join(HashJoin),
    AsOf(Box<AsOfStage>),
    Session(SessionStage),
    Over(Box<OverStage>),
    Match(Box<Matcher>),
    /// Its input is the partition's columns, and then columns of these kinds.
    Rank {
        rank: Rank,
        kinds: Vec<TypeKind>,
        latest_wins: bool,
        delivery: Delivery,
        retracts: bool,
    },
    /// Its input is the keys, and then the columns.
    FirstRow {
        keys: Vec<TypeKind>,
        ttl: Ttl,
    },
    /// An operator for each window. Each input has the two ends of a pane after that operator's columns.
    PerWindow(Arc<Windows>, Arc<Head>),
    /// `keep` is how many of the first rows are wanted.
    Sort {
        keys: Vec<SortKey>,
        kinds: Vec<TypeKind>,
        keep: Option<u64>,
    },
    /// Releases rows in order as the watermark passes their first key.
    TimeSort {
        keys: Vec<SortKey>,
        kinds: Vec<TypeKind>,
        lateness: Lateness,
    },
    Limit {
        offset: u64,
        count: Option<u64>,
    },
    /// Its input is the key's columns, and then columns of these kinds.
    Normalize {
        keys: Vec<TypeKind>,
        kinds: Vec<TypeKind>,
        drop_duplicates: bool,
    },
    /// Folds a changelog, and emits the final rows.
    Materialize(Vec<TypeKind>),
    /// Adds columns that are random or timed, and gives a retraction the values that its row was given.
    Remember {
        input: Vec<TypeKind>,
        exprs: Vec<Expr>,
    },
    /// Only runs its steps, where those are not chained to the stage before.
    Relay {
        is_parallel: bool,
    },
    Sink,
}

/// Each input is the keys, and then that side's columns.
pub struct HashJoin {
    pub kind: JoinKind,
    /// Each key's type, and whether NULL matches NULL in it.
    pub keys: Vec<(TypeKind, bool)>,
    /// What must hold besides, over the left columns and then the right.
    pub condition: Option<Expr>,
    pub sides: [JoinSide; 2],
    pub band: Option<Band>,
    /// Whether a row without a match is held back until it can get none.
    pub is_final: bool,
    /// In an interval join, the clock of each side's last column but one, which is the row's deadline.
    pub deadlines: Option<Clock>,
    /// How many milliseconds the output's times may be behind the inputs' watermark.
    pub delay: i64,
}

pub struct JoinSide {
    pub kinds: Vec<TypeKind>,
    pub retracts: bool,
    pub ttl: Ttl,
}

/// Which rows are too late for a sort by time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lateness {
    /// None: there is no watermark, and all rows wait for the end of the input.
    Never,
    /// Those that are at the watermark or before it.
    AtWatermark,
    /// Those that are before the watermark.
    BeforeWatermark,
    /// Those that are no later than a row that was released.
    OutOfOrder,
    /// The operator that the sort is a part of decides.
    Deferred,
}

#[derive(Clone)]
pub enum Step {
    Project(Vec<Expr>),
    Filter(Expr),
    /// With `in_order`, the copies of a row stay together.
    Expand {
        copies: Vec<Vec<Expr>>,
        in_order: bool,
    },
    /// Replaces the last column, a list or a count, by each element and its position.
    Unnest {
        outer: bool,
    },
    Window {
        windows: Arc<Windows>,
        time: usize,
    },
    /// Replaces the last column by the two ends of each row's pane, and drops and counts what is late.
    Panes {
        windows: Arc<Windows>,
        by_time: bool,
    },
    /// Before an interval join: adds the latest time that each row can match, and the watermark that it is behind.
    Deadlines {
        time: usize,
        precision: u8,
        reach: i64,
    },
    /// After one: takes each row's watermark from these columns.
    Arrivals {
        watermarks: [usize; 2],
        reach: [i64; 2],
        delay: i64,
    },
    RequireTime(usize, Span),
    ToChangelog(Vec<(RowKind, String)>),
    FromChangelog(Vec<(RowKind, String)>, Span),
    Enforce {
        table: Arc<Table>,
        drops: bool,
    },
}
