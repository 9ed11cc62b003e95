//! SHOW LATE ROWS.

use super::Session;
use super::listings::listing;
use crate::data::{TypeKind, Value};
use crate::plan::Plan;
use crate::runtime::LateRow;

impl Session {
    pub(super) fn show_late_rows(&self) -> Plan {
        let row = |LateRow { origin, line, time, watermark }| {
            let (table, file) = origin.map(|origin| (origin.table, origin.file)).unzip();
            let [table, file] = [table, file.flatten()].map(|name| name.map_or(Value::Null, Value::Text));
            let line = line.map_or(Value::Null, |line| Value::Int(line.into()));
            vec![table, file, line, Value::Int(time), Value::Int(watermark)]
        };
        let columns = [
            ("table", TypeKind::STRING),
            ("file", TypeKind::STRING),
            ("line", TypeKind::BigInt),
            ("event time", TypeKind::Timestamp(3)),
            ("watermark", TypeKind::Timestamp(3)),
        ];
        listing(columns, self.late.first_rows().into_iter().map(row))
    }
}
