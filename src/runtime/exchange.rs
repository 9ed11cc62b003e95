//! Splits a batch among the subtasks of a keyed stage.

use std::hash::BuildHasher;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use foldhash::fast::FixedState;

use crate::data::{ChangeBatch, INLINE_BYTES, column};
use crate::error::Result;

/// For so few, a pass over the rows for each is quicker than one pass in which every row waits for the last.
const FEW_SUBTASKS: usize = 3;

/// Each subtask's rows, in their order. The key is the batch's first `keys` columns.
pub fn partition(batch: &ChangeBatch, keys: usize, subtasks: usize) -> Result<Vec<ChangeBatch>> {
    let mut hashes = vec![0; batch.rows];
    batch.columns[..keys].iter().for_each(|key| mix_in(key, &mut hashes));
    let subtask_of = |hash: &u64| (((hash >> 32) * subtasks as u64) >> 32) as usize;
    if subtasks > FEW_SUBTASKS {
        let mut rows = vec![Vec::with_capacity(batch.rows / subtasks * 5 / 4); subtasks];
        hashes.iter().zip(0..).for_each(|(hash, row)| rows[subtask_of(hash)].push(row));
        return rows.into_iter().map(|rows| batch.take(rows)).collect();
    }
    let share = |subtask: usize| {
        let (mut rows, mut count) = (vec![0; batch.rows], 0);
        for (hash, row) in hashes.iter().zip(0..) {
            rows[count] = row;
            count += usize::from(subtask_of(hash) == subtask);
        }
        rows.truncate(count);
        batch.take(rows)
    };
    (0..subtasks).map(share).collect()
}

/// The hash has a fixed seed, so a key goes to the same subtask on every run.
fn mix_in(key: &ArrayRef, hashes: &mut [u64]) {
    fn mix(key: &ArrayRef, hashes: &mut [u64], value: impl Fn(usize) -> u64) {
        const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
        let nulls = key.nulls();
        for (row, hash) in hashes.iter_mut().enumerate() {
            let value = if nulls.is_some_and(|nulls| nulls.is_null(row)) { 0 } else { value(row) };
            *hash = (hash.rotate_left(29) ^ value).wrapping_mul(GOLDEN_RATIO);
        }
    }
    match key.data_type() {
        DataType::Int64 => {
            let values = column::ints(key);
            mix(key, hashes, |row| values[row] as u64);
        }
        DataType::Float64 => {
            let values = column::floats(key);
            mix(key, hashes, |row| values[row].to_bits().swap_bytes());
        }
        DataType::Decimal128(..) => {
            let values = column::decimals(key);
            mix(key, hashes, |row| values[row] as u64);
        }
        DataType::Utf8View => {
            let values = key.as_string_view();
            // A short string is all in its view.
            mix(key, hashes, |row| match values.views()[row] {
                view if view as u32 <= INLINE_BYTES as u32 => FixedState::default().hash_one(view),
                _ => FixedState::default().hash_one(values.value(row)),
            });
        }
        // Equal keys still meet if a column is left out.
        _ => {}
    }
}
