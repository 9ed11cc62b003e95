//! Top-N, deduplication, and ORDER BY with a LIMIT that is kept up to date.
//!
//! After each flush, the changes emitted so far fold to the rows of each partition whose rank is in range. Over
//! input that only grows, the state is the rows up to the last rank, and ties go by arrival. Otherwise it is every
//! row, and ties go by the other columns.

mod general;
mod leaders;
mod partition;

use std::ops::RangeInclusive;

use super::Operator;
use crate::data::TypeKind;
use crate::error::Result;
use crate::plan;
use crate::plan::graph::Delivery;
use crate::sql::ast::RankFunction;

/// `latest_wins` is only for the first ROW_NUMBER of input that only grows.
pub fn create(
    rank: &plan::Rank,
    kinds: &[TypeKind],
    latest_wins: bool,
    delivery: Delivery,
    retracts: bool,
) -> Result<Box<dyn Operator>> {
    Ok(match rank.function {
        RankFunction::RowNumber if !retracts && *rank.range.end() <= leaders::MOST_PLACES => {
            Box::new(leaders::Leaders::new(rank, kinds, latest_wins, delivery)?)
        }
        _ => Box::new(general::Rank::new(rank, kinds, delivery, retracts)?),
    })
}

/// Which rows are emitted, and as what changes.
struct Showing {
    range: RangeInclusive<u64>,
    numbered: bool,
    /// Whether a row that takes over a place updates it. In Flink it does, unless the places are the first few and
    /// are not shown.
    is_by_place: bool,
    /// Whether a row updates an equal one whose place it takes. Flink spares only those that it orders by arrival.
    repeats_equal_rows: bool,
}

impl Showing {
    fn new(rank: &plan::Rank, delivery: Delivery) -> Showing {
        let has_places = rank.numbered || *rank.range.start() > 1 || *rank.range.end() == 1;
        Showing {
            range: rank.range.clone(),
            numbered: rank.numbered,
            is_by_place: rank.function == RankFunction::RowNumber && has_places,
            repeats_equal_rows: delivery == Delivery::Changelog && !rank.keys.is_empty(),
        }
    }
}
