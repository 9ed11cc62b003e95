//! The stages of joins FOR SYSTEM_TIME AS OF.

use super::build::{Stream, spread};
use super::{Delivery, Demand, Head, JobGraph};
use crate::data::TypeKind;
use crate::error::Result;
use crate::expr::{Expr, Op, kinds_of};
use crate::plan::as_of::{AsOfJoin, Versioning};
use crate::plan::{Clock, Plan};

/// Each input is the keys, and then that side's columns.
pub struct AsOfStage {
    pub outer: bool,
    pub keys: Vec<TypeKind>,
    /// What must hold besides, over the left columns and then the right.
    pub condition: Option<Expr>,
    pub kinds: [Vec<TypeKind>; 2],
    /// Absent in a lookup join. Each time is a position among its own side's columns.
    pub versioning: Option<Versioning>,
    /// For each side, whether its watermark is that of its time.
    pub watermarked: [bool; 2],
    /// Whether the output must be in the order of time.
    pub ordered: bool,
}

impl JobGraph {
    pub(super) fn as_of(&mut self, inputs: Vec<Plan>, join: AsOfJoin, demand: Demand) -> Result<Stream> {
        let (width, AsOfJoin { outer, mut keys, conditions, mut versioning, .. }) = (inputs[0].fields.len(), join);
        keys[1] = keys[1].iter().map(|key| key.clone().shifted(-(width as isize))).collect();
        if let Some(versioning) = &mut versioning {
            versioning.times[1] -= width;
            versioning.ttl = versioning.ttl.filter(|_| demand.delivery != Delivery::Final);
        }
        let has_watermark = |side: usize, time: usize| inputs[side].fields[time].clock == Clock::Event;
        let watermarked = [0, 1].map(|side| versioning.is_some_and(|it| has_watermark(side, it.times[side])));
        // The last of two versions of one time is the one that counts.
        let delivery =
            if versioning.is_some_and(|it| it.keeps_history) { Delivery::Changelog } else { Delivery::Final };
        let (mut streams, mut kinds, key_kinds) = (Vec::new(), Vec::new(), kinds_of(&keys[0]));
        for ((input, keys), demand) in inputs.into_iter().zip(keys).zip([demand, Demand { delivery, ordered: true }]) {
            let stream = self.meeting(input, demand)?;
            kinds.push(stream.kinds.clone());
            streams.push(self.keyed(stream, keys));
        }
        let (updating, partition_keys) = (streams[0].updating, spread(key_kinds.len(), demand));
        let condition = (!conditions.is_empty()).then(|| Expr::connect(Op::And, conditions)).transpose()?;
        let kinds = [kinds.remove(0), kinds.remove(0)];
        let stage =
            AsOfStage { outer, keys: key_kinds, condition, kinds, versioning, watermarked, ordered: demand.ordered };
        Ok(self.stage(Head::AsOf(stage.into()), streams, partition_keys, updating))
    }
}
