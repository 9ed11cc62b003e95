//! OVER on live input that is not in the order of time, where a new row may change the results of any other.
//!
//! After each batch it computes the partitions that changed again, and emits the differences. The state is every
//! row with its last results, freed when it is retracted or its partition expires.

use super::at_end::WholePartitions;
use crate::data::{ChangeBatch, MAX_BATCH_ROWS, RowCodec, RowKind};
use crate::error::Result;
use crate::operator::expiry::Expiry;
use crate::operator::ids::distinct;
use crate::operator::key_table::KeyTable;
use crate::operator::{Emit, Operator};
use crate::plan::graph::OverStage;

struct Row {
    input: Box<[u8]>,
    /// As it was last emitted.
    output: Option<Box<[u8]>>,
}

pub struct RevisedOver {
    whole: WholePartitions,
    key_width: usize,
    keys: KeyTable,
    input: RowCodec,
    output: RowCodec,
    /// By key, in order of arrival.
    partitions: Vec<Vec<Row>>,
    expiry: Expiry,
    rows: usize,
    row_bytes: usize,
}

impl RevisedOver {
    pub fn new(stage @ OverStage { over, kinds, arguments, .. }: &OverStage) -> Result<Self> {
        let results: Vec<_> = over.calls.iter().map(|call| call.ty().kind).collect();
        Ok(RevisedOver {
            whole: WholePartitions::new(stage)?,
            key_width: arguments.start,
            keys: KeyTable::new(&kinds[..arguments.start])?,
            input: RowCodec::new(kinds)?,
            output: RowCodec::new(kinds[arguments.end..].iter().chain(&results))?,
            partitions: Vec::new(),
            expiry: Expiry::new(over.ttl),
            rows: 0,
            row_bytes: 0,
        })
    }
}

impl Operator for RevisedOver {
    fn process(&mut self, batch: ChangeBatch, now: i64, emit: Emit) -> Result<()> {
        for key in self.expiry.take_expired(now) {
            self.rows -= std::mem::take(&mut self.partitions[key as usize]).len();
            self.keys.release(key);
        }
        let keys = self.keys.intern(&batch.columns[..self.key_width], batch.rows)?;
        self.partitions.resize_with(self.keys.end(), Vec::new);
        let mut changes = Vec::new();
        for (row, (key, packed)) in keys.iter().zip(&self.input.pack(&batch.columns, batch.rows)?).enumerate() {
            let partition = &mut self.partitions[*key as usize];
            if !batch.kind(row).retracts() {
                partition.push(Row { input: packed.data().into(), output: None });
                (self.rows, self.row_bytes) = (self.rows + 1, packed.data().len());
            } else if let Some(index) = partition.iter().rposition(|known| *known.input == *packed.data()) {
                changes.extend(partition.remove(index).output.map(|output| (RowKind::Delete, output)));
                self.rows -= 1;
            }
        }
        let mut places = Vec::new();
        for key in distinct(keys) {
            places.extend((0..self.partitions[key as usize].len()).map(|row| (key as usize, row)));
            self.expiry.written(key, now);
            if self.partitions[key as usize].is_empty() {
                self.expiry.forget(key);
                self.keys.release(key);
            }
        }
        let columns = self.input.unpack(places.iter().map(|(key, row)| &*self.partitions[*key][*row].input))?;
        self.whole.compute(&ChangeBatch::inserts(columns, places.len()), |rows, part| {
            for (row, new) in rows.iter().zip(&self.output.pack(&part.columns, part.rows)?) {
                let ((key, row), new) = (places[*row as usize], new.data());
                let known = &mut self.partitions[key][row].output;
                match known.as_deref().is_none_or(|old| old != new).then(|| known.replace(new.into())) {
                    Some(Some(old)) => {
                        changes.extend([(RowKind::UpdateBefore, old), (RowKind::UpdateAfter, new.into())])
                    }
                    Some(None) => changes.push((RowKind::Insert, new.into())),
                    None => {}
                }
            }
            Ok(())
        })?;
        changes.chunks(MAX_BATCH_ROWS).try_for_each(|changes| {
            let columns = self.output.unpack(changes.iter().map(|(_, row)| &**row))?;
            emit(ChangeBatch::changes(columns, changes.iter().map(|(kind, _)| *kind).collect()))
        })
    }

    fn state_bytes(&self) -> usize {
        self.keys.size() + self.rows * (size_of::<Row>() + 2 * self.row_bytes)
    }
}
