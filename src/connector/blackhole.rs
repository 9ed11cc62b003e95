//! The `blackhole` connector.

use super::{Connector, Sink, SinkFactory, refuse_overwrite};
use crate::data::ChangeBatch;
use crate::error::Result;

pub const CONNECTOR: Connector = Connector {
    name: "blackhole",
    summary: "Takes any rows and keeps none. Every column is still computed, so it times a query.",
    options: &[],
    format: |_| Ok(None),
    source: None,
    sink: Some(SinkFactory {
        takes_updates: true,
        keeps_history: false,
        prints: false,
        open: |writing| refuse_overwrite(writing).map(|()| Box::new(Blackhole) as _),
    }),
};

pub struct Blackhole;

impl Sink for Blackhole {
    fn write(&mut self, _: &ChangeBatch, _: &[u8]) -> Result<()> {
        Ok(())
    }
}
