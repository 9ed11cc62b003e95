//! The ORDER BY of a whole query, which a live table can keep by itself.

use super::{Node, Plan, Sort, SortKey};
use crate::data::TypeKind;
use crate::error::{Error, Result};

impl Plan {
    /// The ORDER BY of the whole query, if no watermark releases its rows. The binder puts a projection over it.
    fn outermost_sort(&self) -> Option<&Sort> {
        match (&self.node, &self.inputs[..]) {
            (Node::Project(_), [Plan { node: Node::Sort(sort), inputs, .. }]) if !sort.follows_time(&inputs[0]) => {
                Some(sort)
            }
            _ => None,
        }
    }

    /// Refuses to sort all the rows of an input that never ends.
    pub fn check_sort_can_end(&self) -> Result<()> {
        let Some(sort) = self.outermost_sort().filter(|sort| sort.count.is_none() && !self.bounded) else {
            return Ok(());
        };
        let error = Error::invalid("input that never ends can be kept sorted only in the live table").at(&sort.span);
        Err(error.hint("add a LIMIT, or sort by the event time first"))
    }

    /// Adds the keys of the outermost ORDER BY to the output, for a consumer that sorts. Gives them, and the types
    /// of all columns. A sort that can wait for the end of its input is left to do so.
    pub fn release_order(&mut self) -> Option<(Vec<SortKey>, Vec<TypeKind>)> {
        let mut sort = self
            .outermost_sort()
            .filter(|_| self.inputs[0].inputs[0].updating || self.updating || self.is_live() || !self.bounded)?
            .clone();
        let Node::Project(columns) = &mut self.node else { return None };
        for key in &mut sort.keys {
            columns.push(self.inputs[0].reference(key.column));
            self.fields.push(self.inputs[0].fields[key.column].clone());
            key.column = columns.len() - 1;
        }
        if sort.count.is_none() && sort.offset == 0 {
            self.inputs[0] = self.inputs[0].inputs.remove(0);
            self.updating = self.inputs[0].updating;
        }
        Some((sort.keys, self.fields.iter().map(|field| field.ty.kind.clone()).collect()))
    }
}
