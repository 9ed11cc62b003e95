//! APPROX_COUNT_DISTINCT: a set of hashes while that is small, and then a HyperLogLog sketch of 16 KB.
//!
//! The state depends only on which values were seen, so the result is the same however groups were merged.

use std::hash::BuildHasher;
use std::marker::PhantomData;

use foldhash::quality::FixedState;
use hashbrown::HashSet;

use super::prelude::*;
use super::{distinct, sum};

pub static FUNCTIONS: &[AggregateFunction] = &[AggregateFunction {
    names: &["APPROX_COUNT_DISTINCT"],
    params: &[required("value", Family::Any)],
    returns: Returns::NotNull(TypeKind::BigInt),
    summary: "The number of different values in bounded memory: exact up to 1,500, then within about 1%. Over an \
              updating input it is exact, and keeps every value.",
    example: ("APPROX_COUNT_DISTINCT(x)", "3"),
    ordered: false,
    input: as_given,
    prepare: |site| match &site.args[0].ty.kind {
        // A sketch cannot forget a value.
        kind if site.retracts() => distinct::wrap(sum::Count.boxed(), kind, false, true),
        kind => by_item!(kind, T => Estimate::<T>(PhantomData).boxed()),
    },
}];

/// About as many hashes as fit in the memory of a sketch.
const MAX_HASHES: usize = 1500;
/// How many of a hash's bits choose its register.
const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;

struct Sketch {
    /// The longest run of leading zeros, plus one, among the hashes that fell to each.
    registers: [u8; REGISTERS],
    /// How many registers hold each rank, so that an estimate need not read them all.
    histogram: [u32; 64],
}

impl Sketch {
    fn new() -> Box<Sketch> {
        let mut histogram = [0; 64];
        histogram[0] = REGISTERS as u32;
        Box::new(Sketch { registers: [0; REGISTERS], histogram })
    }

    fn add(&mut self, hash: u64) {
        let rank = (hash | (REGISTERS as u64 - 1)).leading_zeros() + 1;
        self.raise(hash as usize % REGISTERS, rank as u8);
    }

    fn raise(&mut self, register: usize, rank: u8) {
        if rank > self.registers[register] {
            self.histogram[usize::from(self.registers[register])] -= 1;
            self.histogram[usize::from(rank)] += 1;
            self.registers[register] = rank;
        }
    }

    /// Ertl's improved estimator, which needs no table of corrections for small counts.
    fn estimate(&self) -> f64 {
        let size = REGISTERS as f64;
        let filled = self.histogram[1..].iter().rev().fold(0.0, |sum, count| (sum + f64::from(*count)) / 2.0);
        let unfilled = f64::from(self.histogram[0]) / size;
        let squares = std::iter::successors(Some(unfilled * unfilled), |power| Some(power * power));
        let correction: f64 = squares.zip(0..24).map(|(power, step)| power * f64::from(1 << step)).sum();
        size * size / (2.0 * std::f64::consts::LN_2 * (filled + size * (unfilled + correction)))
    }
}

#[derive(Default)]
struct Seen {
    /// Empty once there is a sketch.
    hashes: HashSet<u64>,
    sketch: Option<Box<Sketch>>,
}

impl Seen {
    #[inline]
    fn add(&mut self, hash: u64) {
        if let Some(sketch) = &mut self.sketch {
            sketch.add(hash);
        } else if self.hashes.insert(hash) && self.hashes.len() > MAX_HASHES {
            self.sketched();
        }
    }

    fn sketched(&mut self) -> &mut Sketch {
        let sketch = self.sketch.get_or_insert_with(Sketch::new);
        std::mem::take(&mut self.hashes).into_iter().for_each(|hash| sketch.add(hash));
        sketch
    }
}

struct Estimate<T: ?Sized>(PhantomData<fn(&T)>);

impl<T: Item + ?Sized> Fold for Estimate<T> {
    type Item = T;
    type State = Seen;

    fn apply(&self, seen: &mut Seen, value: Cow<T>, _: i64) -> Result<()> {
        seen.add(FixedState::default().hash_one(&*value));
        Ok(())
    }

    fn merge(&self, seen: &mut Seen, from: &Seen) -> Result<()> {
        from.hashes.iter().for_each(|hash| seen.add(*hash));
        if let Some(from) = &from.sketch {
            let sketch = seen.sketched();
            from.registers.iter().enumerate().for_each(|(register, rank)| sketch.raise(register, *rank));
        }
        Ok(())
    }

    fn finish(&self, seen: &Seen, out: &mut ColumnBuilder) -> Result<()> {
        out.push_int(seen.sketch.as_ref().map_or(seen.hashes.len() as i64, |sketch| sketch.estimate().round() as i64));
        Ok(())
    }

    fn heap_bytes(&self, seen: &Seen) -> usize {
        seen.hashes.allocation_size() + seen.sketch.as_deref().map_or(0, size_of_val)
    }
}
