//! The stateless steps that change how many rows there are, or what kind they have.

use arrow_array::cast::AsArray;
use arrow_array::{Array, Int64Array, UInt32Array};
use arrow_buffer::BooleanBuffer;

use super::Emit;
use crate::data::{ChangeBatch, MAX_BATCH_ROWS, RowKind, TextBuilder, column};
use crate::error::{Error, Result, Span, listed, quoted};

/// Replaces the last column, a list or a count, by each element and its position.
pub fn unnest(mut batch: ChangeBatch, outer: bool, emit: Emit) -> Result<()> {
    let last = batch.columns.remove(batch.columns.len() - 1);
    let list = last.as_list_opt::<i32>();
    let mut flush = |picks: &mut Vec<(u32, Option<(usize, i64)>)>| {
        let mut part = batch.take(picks.iter().map(|(row, _)| *row).collect())?;
        let positions: Int64Array = picks.iter().map(|(_, item)| item.map(|(_, position)| position)).collect();
        let items: UInt32Array = picks.drain(..).map(|(_, item)| item.map(|(index, _)| index as u32)).collect();
        let positions = std::sync::Arc::new(positions);
        part.columns.push(list.map_or(Ok(positions.clone() as _), |list| column::take(list.values(), &items))?);
        part.columns.push(positions);
        emit(part)
    };
    let mut picks = Vec::new();
    for row in 0..batch.rows {
        let items = match list {
            _ if last.is_null(row) => 0..0,
            Some(list) => column::items(list, row),
            None => 0..column::ints(&last)[row].max(0) as usize,
        };
        let padding = (outer && items.is_empty()).then_some(None);
        for item in items.zip(1..).map(Some).chain(padding) {
            if picks.len() == MAX_BATCH_ROWS {
                flush(&mut picks)?;
            }
            picks.push((row as u32, item));
        }
    }
    flush(&mut picks)
}

pub fn to_changelog(batch: ChangeBatch, codes: &[(RowKind, String)]) -> Result<ChangeBatch> {
    let mut column = TextBuilder::new(batch.rows);
    let has_code = BooleanBuffer::collect_bool(batch.rows, |row| {
        codes.iter().find(|(kind, _)| *kind == batch.kind(row)).map(|(_, code)| column.push(code)).is_some()
    });
    let mut batch = ChangeBatch { kinds: None, ..batch }.filter(&has_code)?;
    batch.columns.insert(0, column.finish(None));
    Ok(batch)
}

pub fn from_changelog(mut batch: ChangeBatch, codes: &[(RowKind, String)], span: &Span) -> Result<ChangeBatch> {
    let last = batch.columns.remove(batch.columns.len() - 1);
    let kinds = last.as_string_view().iter().map(|code| {
        codes.iter().find(|(_, known)| Some(known.as_str()) == code).map(|(kind, _)| *kind).ok_or_else(|| {
            let message = format!("{} is not the code of a kind of change", code.map_or("NULL".into(), quoted));
            let known = listed(codes.iter().map(|(_, code)| quoted(code)));
            Error::invalid(message)
                .at(span)
                .hint(format!("the codes are {known}; filter the rest out, or add them to op_mapping"))
        })
    });
    Ok(ChangeBatch::changes(batch.columns, kinds.collect::<Result<_>>()?))
}
