//! A hash table of ids, with linear probing.
//!
//! A large table's cost is the wait for memory. Here the slot of a hash is known beforehand, so those of a whole
//! batch can be fetched at once, and growth moves through memory in order. `hashbrown` allows neither.

/// A slot holds a hash, and its id plus one.
const VACANT: u64 = 0;
/// A table of fewer slots is kept emptier, which saves mispredicted branches.
const MANY_SLOTS: usize = 1 << 17;
/// So few slots stay in the processor's cache.
const FEW_SLOTS: usize = 1 << 11;

pub struct Slots {
    slots: Vec<u64>,
    /// A hash's upper bits are its first slot. This many are below those.
    shift: u32,
    used: usize,
}

#[inline(always)]
fn slot(hash: u32, id: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(id + 1)
}

impl Slots {
    pub fn new() -> Slots {
        Slots::with_bits(3)
    }

    fn with_bits(bits: u32) -> Slots {
        Slots { slots: vec![VACANT; 1 << bits], shift: 32 - bits, used: 0 }
    }

    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        (hash >> self.shift) as usize
    }

    #[inline(always)]
    fn after(&self, place: usize) -> usize {
        (place + 1) & (self.slots.len() - 1)
    }

    /// Brings the slots of these hashes into the cache, and whatever `fetch` reads for the ids in them.
    #[inline(always)]
    pub fn warm(&self, hashes: &[u32], fetch: impl Fn(u32) -> u64) {
        if self.slots.len() > FEW_SLOTS {
            let ids = hashes.iter().map(|hash| (self.slots[self.home(*hash)] as u32).saturating_sub(1));
            std::hint::black_box(ids.fold(0, |sum, id| sum ^ fetch(id)));
        }
    }

    /// The id that has this hash and is the right one, or else the place for it.
    #[inline(always)]
    pub fn find(&self, hash: u32, is_it: impl Fn(u32) -> bool) -> Result<u32, usize> {
        let mut place = self.home(hash);
        loop {
            match self.slots[place] {
                VACANT => return Err(place),
                slot if (slot >> 32) as u32 == hash && is_it(slot as u32 - 1) => return Ok(slot as u32 - 1),
                _ => place = self.after(place),
            }
        }
    }

    /// `place` is the one that [`Self::find`] has just given.
    #[inline(always)]
    pub fn insert(&mut self, place: usize, hash: u32, id: u32) {
        self.slots[place] = slot(hash, id);
        self.used += 1;
        if self.used * if self.slots.len() < MANY_SLOTS { 4 } else { 2 } > self.slots.len() {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let mut grown = Slots { used: self.used, ..Slots::with_bits(33 - self.shift) };
        for slot in self.slots.iter().filter(|slot| **slot != VACANT) {
            if let Err(place) = grown.find((slot >> 32) as u32, |_| false) {
                grown.slots[place] = *slot;
            }
        }
        *self = grown;
    }

    /// Does nothing if the id is not there.
    pub fn remove(&mut self, hash: u32, id: u32) {
        let mut gap = self.home(hash);
        while self.slots[gap] != slot(hash, id) {
            if self.slots[gap] == VACANT {
                return;
            }
            gap = self.after(gap);
        }
        // Each later slot of the run moves into the gap, unless that would put it before its home.
        let (mut place, mask) = (self.after(gap), self.slots.len() - 1);
        while self.slots[place] != VACANT {
            let home = self.home((self.slots[place] >> 32) as u32);
            if place.wrapping_sub(home) & mask >= place.wrapping_sub(gap) & mask {
                (self.slots[gap], gap) = (self.slots[place], place);
            }
            place = self.after(place);
        }
        self.slots[gap] = VACANT;
        self.used -= 1;
    }

    pub fn size(&self) -> usize {
        size_of_val(&self.slots[..])
    }
}
