//! What functions on arrays and maps are written against. They choose items by number, and copy them all at once.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_buffer::OffsetBuffer;
use arrow_row::Rows;

use super::prelude::*;
use crate::data::{RowCodec, column};
use crate::expr::kernel::Operand;

/// The most items that one batch of results may hold.
pub const MAX_ITEMS: usize = 1 << 25;

/// The items of several arguments of one type, laid end to end.
pub struct Lists {
    pub items: ArrayRef,
    sources: Vec<Source>,
}

struct Source {
    /// Where the argument's items start among all.
    start: usize,
    /// Absent for an argument that is one item, not a list of them.
    offsets: Option<OffsetBuffer<i32>>,
    mask: usize,
}

impl Lists {
    /// Every operand is a list.
    pub fn of(lists: &[Operand]) -> Result<Lists> {
        Lists::new(lists, &[])
    }

    /// Every operand is one item.
    pub fn of_values(values: &[Operand]) -> Result<Lists> {
        Lists::new(&[], values)
    }

    /// The values are numbered after the lists.
    pub fn new(lists: &[Operand], values: &[Operand]) -> Result<Lists> {
        let (mut parts, mut sources, mut start) = (Vec::new(), Vec::new(), 0);
        for (index, operand) in lists.iter().chain(values).enumerate() {
            let list = (index < lists.len()).then(|| operand.array.as_list::<i32>());
            let part = list.map_or(operand.array.clone(), |list| {
                let (first, end) = (list.value_offsets()[0] as usize, list.value_offsets()[list.len()] as usize);
                list.values().slice(first, end - first)
            });
            sources.push(Source { start, offsets: list.map(|list| list.offsets().clone()), mask: operand.mask() });
            start += part.len();
            parts.push(part);
        }
        let items = arrow_select::concat::concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
        Ok(Lists { items, sources })
    }

    /// The numbers of one argument's items in a row.
    #[inline]
    pub fn range(&self, argument: usize, row: usize) -> Range<usize> {
        let Source { start, offsets, mask } = &self.sources[argument];
        let at = |row: usize| start + offsets.as_ref().map_or(row, |offsets| (offsets[row] - offsets[0]) as usize);
        at(row & mask)..at((row & mask) + 1)
    }

    /// The numbers of all arguments' items in a row.
    pub fn all(&self, row: usize) -> impl Iterator<Item = usize> {
        (0..self.sources.len()).flat_map(move |argument| self.range(argument, row))
    }

    /// A result that is one item. `None` makes the row NULL.
    pub fn pick(&self, args: &Args, mut choose: impl FnMut(usize) -> Result<Option<usize>>) -> Result<ArrayRef> {
        let mut picks = vec![0; args.rows];
        let nulls =
            args.for_each_row(|row, live| Ok(live && choose(row)?.map(|item| picks[row] = item as u32).is_some()))?;
        column::take(&self.items, &UInt32Array::new(picks.into(), nulls))
    }

    /// A result that is a list of items, whose numbers `choose` puts in an empty vector.
    pub fn gather(&self, args: &Args, mut choose: impl FnMut(usize, &mut Vec<usize>)) -> Result<ArrayRef> {
        let (mut picks, mut chosen, mut ends) = (Vec::new(), Vec::new(), vec![0]);
        let nulls = args.for_each_row(|row, live| {
            if live {
                chosen.clear();
                choose(row, &mut chosen);
                picks.extend(chosen.iter().map(|item| *item as u32));
            }
            ends.push(picks.len() as i32);
            match picks.len() {
                ..=MAX_ITEMS => Ok(live),
                _ => Err(Error::invalid("the arrays or maps would be too large")),
            }
        })?;
        Ok(column::from_items(column::take(&self.items, &picks.into())?, OffsetBuffer::new(ends.into()), nulls))
    }
}

/// Stand-ins for items of any type, which compare as the items do. NULL equals NULL and comes first.
pub struct Keys(Rows);

impl Keys {
    pub fn new(items: &ArrayRef, kind: &TypeKind) -> Result<Keys> {
        RowCodec::new([kind])?.pack(std::slice::from_ref(items), items.len()).map(Keys)
    }

    #[inline]
    pub fn of(&self, item: usize) -> &[u8] {
        self.0.row(item).data()
    }
}

/// Finds equal items within one row. Short lists are searched, since hashing would cost more.
pub struct Seen<'a> {
    keys: &'a Keys,
    few: Vec<&'a [u8]>,
    others: hashbrown::HashMap<&'a [u8], usize>,
}

impl<'a> Seen<'a> {
    const FEW: usize = 8;

    pub fn new(keys: &'a Keys) -> Self {
        Seen { keys, few: Vec::new(), others: Default::default() }
    }

    pub fn clear(&mut self) {
        self.few.clear();
        self.others.clear();
    }

    /// How many different items came before the one that equals this, if one does.
    pub fn find(&self, item: usize) -> Option<usize> {
        let key = self.keys.of(item);
        self.few.iter().position(|known| *known == key).or_else(|| self.others.get(key).copied())
    }

    /// Like `find`, and remembers an item that is new.
    pub fn add(&mut self, item: usize) -> Option<usize> {
        let found = self.find(item);
        match found {
            None if self.few.len() < Self::FEW => self.few.push(self.keys.of(item)),
            None => _ = self.others.insert(self.keys.of(item), Self::FEW + self.others.len()),
            Some(_) => {}
        }
        found
    }
}
