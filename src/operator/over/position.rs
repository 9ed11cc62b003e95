//! Gives each row a number that rises with an OVER's order, is equal for rows that tie, and on which a RANGE can be
//! measured.

use arrow_array::Array;

use crate::data::{ChangeBatch, Layout, TypeKind, column};
use crate::error::Result;
use crate::operator::SortKeys;
use crate::plan::SortKey;
use crate::plan::over::Edge;

pub type Position = i128;

/// Where NULLs stand. They are at no distance from any value.
const NULLS: [Position; 2] = [Position::MIN, Position::MAX];

/// It rises with the number, and has the opposite sign for the opposite number.
fn of_real(real: f64) -> Position {
    let size = Position::from(real.abs().to_bits());
    if real < 0.0 { -size } else { size }
}

/// The position at the edge of a RANGE frame.
#[inline]
pub fn moved(position: Position, edge: Edge) -> Position {
    match edge {
        _ if NULLS.contains(&position) => position,
        Edge::Range(by) => position.saturating_add(by).clamp(NULLS[0] + 1, NULLS[1] - 1),
        Edge::RealRange(by) => {
            let real = f64::from_bits(position.unsigned_abs() as u64);
            if real.is_nan() { position } else { of_real(real.copysign(position as f64) + by) }
        }
        Edge::Unbounded | Edge::Rows(_) => position,
    }
}

pub enum Positions {
    /// The value of the only key.
    Measured(SortKey, Layout),
    /// How many distinct keys have come so far.
    Counted(SortKeys, Position),
}

impl Positions {
    pub fn new(keys: &[SortKey], kinds: &[TypeKind]) -> Result<Self> {
        Ok(match keys.iter().map(|key| kinds[key.column].layout()).collect::<Vec<_>>()[..] {
            [layout @ (Layout::Int | Layout::Decimal | Layout::Float)] => Positions::Measured(keys[0], layout),
            _ => Positions::Counted(SortKeys::new(keys, kinds)?, 0),
        })
    }

    /// Rows that tie must be next to one another, and in one batch.
    pub fn of(&mut self, batch: &ChangeBatch) -> Result<Vec<Position>> {
        let (key, layout) = match self {
            Positions::Measured(key, layout) => (*key, *layout),
            Positions::Counted(keys, count) => {
                let keys = keys.pack(batch)?;
                let position = |row: usize| {
                    *count += Position::from(row == 0 || keys.row(row) != keys.row(row - 1));
                    *count
                };
                return Ok((0..batch.rows).map(position).collect());
            }
        };
        let values = &batch.columns[key.column];
        let mut positions: Vec<Position> = match layout {
            Layout::Int => column::ints(values).iter().map(|value| Position::from(*value)).collect(),
            Layout::Float => column::floats(values).iter().map(|value| of_real(*value)).collect(),
            _ => column::decimals(values).to_vec(),
        };
        if key.descending {
            positions.iter_mut().for_each(|position| *position = position.wrapping_neg());
        }
        if let Some(nulls) = values.nulls() {
            (!nulls.inner()).set_indices().for_each(|row| positions[row] = NULLS[usize::from(!key.nulls_first)]);
        }
        Ok(positions)
    }
}
