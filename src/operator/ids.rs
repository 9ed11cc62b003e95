//! State is kept in vectors, by small numbers that are used again.

/// Stands where there is no id.
pub const NONE: u32 = u32::MAX;

/// Hands out the numbers from zero up, and takes them back.
#[derive(Default)]
pub struct Ids {
    issued: u32,
    free: Vec<u32>,
}

impl Ids {
    #[inline]
    pub fn take(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.issued += 1;
            self.issued - 1
        })
    }

    pub fn take_many(&mut self, count: usize) -> Vec<u32> {
        let mut ids = self.free.split_off(self.free.len().saturating_sub(count));
        let first = self.issued;
        self.issued += (count - ids.len()) as u32;
        ids.extend(first..self.issued);
        ids
    }

    #[inline]
    pub fn give_back(&mut self, id: u32) {
        self.free.push(id);
    }

    /// One more than the highest number so far.
    pub fn end(&self) -> usize {
        self.issued as usize
    }
}

/// Puts a value at an id, which is at most one past the end.
#[inline]
pub fn store<T>(values: &mut Vec<T>, id: u32, value: T) {
    match values.get_mut(id as usize) {
        Some(slot) => *slot = value,
        None => values.push(value),
    }
}

pub fn distinct(mut ids: Vec<u32>) -> Vec<u32> {
    ids.sort_unstable();
    ids.dedup();
    ids
}
