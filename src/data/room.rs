//! How vectors of state grow.

/// Below this many bytes, a vector doubles as usual.
const LARGE_BYTES: usize = 1 << 19;
const MOST_SPARE_BYTES: usize = 256 << 20;

/// Makes room for so many values in all. Room that is not used costs nothing, but each move has the system clear new
/// pages, so a large vector takes a long stride.
#[inline]
pub fn make_room<T>(values: &mut Vec<T>, length: usize) {
    if length > values.capacity() && length * size_of::<T>() > LARGE_BYTES {
        values.reserve(length - values.len() + (7 * length).min(MOST_SPARE_BYTES / size_of::<T>()));
    }
}

/// Fills a vector up to this length with default values. It never shortens it.
#[inline]
pub fn lengthen<T: Default>(values: &mut Vec<T>, length: usize) {
    make_room(values, length);
    values.resize_with(length.max(values.len()), T::default);
}
