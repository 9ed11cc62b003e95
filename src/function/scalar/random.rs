//! Random numbers and identifiers. With a seed, the numbers are those of Java's generator.

use std::sync::{Mutex, PoisonError};

use super::prelude::*;
use crate::expr::kernel::{Output, volatile_kernel};

pub static FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        names: &["RAND"],
        params: &[],
        returns: Returns::NotNull(TypeKind::Double),
        summary: "A random number from 0 up to, but not including, 1.",
        example: ("RAND() < 1", "TRUE"),
        prepare: |_| volatile_kernel(|args| args.map(|_| Ok(fastrand::f64()))),
    },
    ScalarFunction {
        names: &["RAND"],
        params: &[required("seed", Family::Integer)],
        returns: Returns::Type(TypeKind::Double),
        summary: "The same from a seed. A constant seed starts one sequence, which rows draw from as they are \
            processed; any other gives each row the first number of its own.",
        example: ("ROUND(RAND(42), 4)", "0.7276"),
        prepare: |site| seeded(site, |generator, _, _| Ok(generator.double())),
    },
    ScalarFunction {
        names: &["RAND_INTEGER"],
        params: &[required("bound", Family::Integer)],
        returns: Returns::Type(TypeKind::Int),
        summary: "A random integer from 0 up to, but not including, the bound.",
        example: ("RAND_INTEGER(1)", "0"),
        prepare: |_| {
            volatile_kernel(|args| {
                let bound = args.ints(0);
                args.map(|row| Ok(fastrand::i64(0..checked_bound(bound(row))?)))
            })
        },
    },
    ScalarFunction {
        names: &["RAND_INTEGER"],
        params: &[required("seed", Family::Integer), required("bound", Family::Integer)],
        returns: Returns::Type(TypeKind::Int),
        summary: "The same from a seed, which works as that of RAND does.",
        example: ("RAND_INTEGER(42, 100)", "30"),
        prepare: |site| seeded(site, |generator, args, row| Ok(generator.below(checked_bound(args.ints(1)(row))?))),
    },
    ScalarFunction {
        names: &["UUID"],
        params: &[],
        returns: Returns::NotNull(TypeKind::Char(36)),
        summary: "A random UUID, of version 4.",
        example: ("CHAR_LENGTH(UUID())", "36"),
        prepare: |_| {
            volatile_kernel(|args| {
                // The system is asked once for the whole batch.
                let mut random = vec![[0; 16]; args.rows];
                getrandom::fill(random.as_flattened_mut()).map_err(Error::internal)?;
                args.map_texts(|row, out| {
                    let uuid = uuid::Builder::from_random_bytes(random[row]).into_uuid();
                    out.push_str(uuid.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()));
                    Ok(true)
                })
            })
        },
    },
];

fn checked_bound(bound: i64) -> Result<i64> {
    match bound {
        1..=0x8000_0000 => Ok(bound),
        _ => Err(Error::invalid(format!("the bound is {bound}, and must be a positive INT"))),
    }
}

fn seeded<T: Output + 'static>(site: &Site, draw: fn(&mut JavaRandom, &Args, usize) -> Result<T>) -> Result<Kernel> {
    let sequence = site.args[0].constant().and_then(Value::as_int).map(|seed| Mutex::new(JavaRandom::new(seed)));
    let sequential = sequence.is_some();
    let kernel = volatile_kernel(move |args| {
        let mut sequence = sequence.as_ref().map(|shared| shared.lock().unwrap_or_else(PoisonError::into_inner));
        let seed = args.ints(0);
        args.map(|row| draw(sequence.as_deref_mut().unwrap_or(&mut JavaRandom::new(seed(row))), args, row))
    })?;
    Ok(Kernel { sequential, ..kernel })
}

/// The linear congruential generator that `java.util.Random` is specified to be.
struct JavaRandom(u64);

impl JavaRandom {
    const MULTIPLIER: u64 = 0x5_DEEC_E66D;

    fn new(seed: i64) -> Self {
        JavaRandom(seed as u64 ^ Self::MULTIPLIER)
    }

    fn bits(&mut self, count: u32) -> i64 {
        self.0 = self.0.wrapping_mul(Self::MULTIPLIER).wrapping_add(11) % (1 << 48);
        (self.0 >> (48 - count)) as i64
    }

    fn double(&mut self) -> f64 {
        (self.bits(26) << 27 | self.bits(27)) as f64 / (1_u64 << 53) as f64
    }

    fn below(&mut self, bound: i64) -> i64 {
        if bound.count_ones() == 1 {
            return (bound * self.bits(31)) >> 31;
        }
        // Draws from the last, incomplete run of `bound` numbers would favour small results.
        let fair = (1 << 31) / bound * bound;
        std::iter::repeat_with(|| self.bits(31)).find(|drawn| *drawn < fair).unwrap_or(0) % bound
    }
}
