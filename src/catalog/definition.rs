//! Makes one table's definition from another, for LIKE, AS and ALTER TABLE. The binder then checks the result as it
//! would one that was written out.

use std::mem::discriminant;

use hashbrown::HashSet;

use super::find_name;
use crate::data::{Column, TypeKind};
use crate::error::{Error, Result, listed, quoted};
use crate::sql::ast::{
    ColumnBody, ColumnDef, Expr, Feature, Ident, Like, Merging, Position, Properties, PropertyChange, Schema,
    TableChange, TableDefinition,
};

pub fn check_unique<'a>(mut names: impl Iterator<Item = &'a Ident>) -> Result<()> {
    let mut seen = HashSet::new();
    let repeated = names.find(|name| !seen.insert(&name.text));
    repeated
        .map_or(Ok(()), |name| Err(Error::invalid(format!("column `{}` is listed twice", name.text)).at(&name.span)))
}

impl Properties {
    pub fn change(&mut self, change: &PropertyChange) {
        match change {
            PropertyChange::Set(options) => self.options.extend_from_slice(options),
            PropertyChange::Reset(keys) => {
                self.options.retain(|(key, _)| keys.iter().all(|gone| gone.text != key.text))
            }
            PropertyChange::Comment(comment) => self.comment = Some(comment.clone()),
        }
    }
}

impl Like {
    fn merging(&self, feature: Feature) -> Merging {
        let rule = |of| self.rules.iter().find(|(_, feature)| *feature == of).map(|(merging, _)| *merging);
        let default = if feature == Feature::Options { Merging::Overwriting } else { Merging::Including };
        rule(Some(feature)).or(rule(None)).unwrap_or(default)
    }

    /// Checks that the new table may have, at `place`, something that the other one has too.
    fn allow_both(&self, feature: Feature, what: &str, place: &Ident) -> Result<()> {
        let can_overwrite = !matches!(feature, Feature::Constraints | Feature::Partitions);
        let rule = format!("{} {feature:?}", if can_overwrite { "OVERWRITING" } else { "EXCLUDING" }).to_uppercase();
        match self.merging(feature) {
            Merging::Including => {
                Err(self.clash(what, place).hint(format!("write LIKE {} ({rule})", self.table.name.text)))
            }
            _ => Ok(()),
        }
    }

    fn clash(&self, what: &str, place: &Ident) -> Error {
        Error::invalid(format!("`{}` already has {what}", self.table.name.text)).at(&place.span)
    }

    /// The new table's own part, or else the other table's unless that is excluded.
    fn choose<T>(
        &self,
        feature: Feature,
        what: &str,
        [own, base]: [Option<T>; 2],
        place: fn(&T) -> &Ident,
    ) -> Result<Option<T>> {
        if let (Some(own), Some(_)) = (&own, &base) {
            self.allow_both(feature, what, place(own))?;
        }
        Ok(own.or(base.filter(|_| self.merging(feature) != Merging::Excluding)))
    }
}

fn feature_of(column: &ColumnDef) -> Option<Feature> {
    match column.body {
        ColumnBody::Physical(_) => None,
        ColumnBody::Metadata { .. } => Some(Feature::Metadata),
        ColumnBody::Computed(_) => Some(Feature::Generated),
    }
}

impl TableDefinition {
    pub fn position(&self, name: &Ident) -> Result<usize> {
        let names = || self.schema.columns.iter().map(|column| column.name.text.as_str());
        find_name(name, names().zip(0..))?.ok_or_else(|| {
            let error = Error::invalid(format!("the table has no column `{}`", name.text)).at(&name.span);
            error.suggest(&name.text, names()).hint(format!("its columns are {}", listed(names())))
        })
    }

    /// This definition on top of `base`.
    pub fn like(self, base: TableDefinition, like: &Like) -> Result<TableDefinition> {
        let is_kept = |feature| like.merging(feature) != Merging::Excluding;
        check_unique(self.schema.columns.iter().map(|column| &column.name))?;
        let mut columns = base.schema.columns;
        columns.retain(|column| feature_of(column).is_none_or(is_kept));
        for column in self.schema.columns {
            let Some(other) = columns.iter_mut().find(|other| other.name.text == column.name.text) else {
                columns.push(column);
                continue;
            };
            let what = format!("a column `{}`", column.name.text);
            let feature = feature_of(&column).filter(|_| discriminant(&column.body) == discriminant(&other.body));
            let clash = || like.clash(&what, &column.name).hint("list only the columns to add");
            like.allow_both(feature.ok_or_else(clash)?, &what, &column.name)?;
            *other = column;
        }
        let mut options = if is_kept(Feature::Options) { base.properties.options } else { Vec::new() };
        for (key, _) in
            self.properties.options.iter().filter(|(own, _)| options.iter().any(|(key, _)| key.text == own.text))
        {
            like.allow_both(Feature::Options, &format!("the option {}", quoted(&key.text)), key)?;
        }
        options.extend(self.properties.options);
        let watermarks = [self.schema.watermark, base.schema.watermark];
        let keys = [self.schema.primary_key, base.schema.primary_key];
        let partitions =
            [self.partition_keys, base.partition_keys].map(|keys| Some(keys).filter(|keys| !keys.is_empty()));
        Ok(TableDefinition {
            schema: Schema {
                columns,
                watermark: like.choose(Feature::Watermarks, "a watermark", watermarks, |own| &own.column)?,
                primary_key: like.choose(Feature::Constraints, "a primary key", keys, |own| &own.name)?,
            },
            partition_keys: like
                .choose(Feature::Partitions, "partitions", partitions, |own| &own[0])?
                .unwrap_or_default(),
            properties: Properties { comment: self.properties.comment, options },
        })
    }

    /// Adds the columns of an AS query after those that only the statement has. One that both have is as the
    /// statement says. `order`, unless it is empty, names them all.
    pub fn add_query_columns(&mut self, queried: &[Column], order: &[Ident], table: &Ident) -> Result<()> {
        let columns = &mut self.schema.columns;
        check_unique(columns.iter().map(|column| &column.name))?;
        let mut added = Vec::new();
        for Column { name, ty } in queried {
            let name = Ident { text: name.clone(), span: table.span.clone() };
            added.push(match columns.iter().position(|declared| declared.name.text == name.text) {
                Some(declared) => columns.remove(declared),
                None if ty.kind == TypeKind::Null => {
                    let error = Error::invalid(format!("column `{}` is a bare NULL and has no type", name.text));
                    return Err(error.at(&name.span).hint("write CAST(NULL AS STRING), or another type"));
                }
                None => ColumnDef { name, body: ColumnBody::Physical(ty.clone()), comment: None },
            });
        }
        columns.extend(added);
        if let Some(first) = order.first() {
            if order.len() != queried.len() {
                let error = Error::invalid("a list of names must have each column of the query once").at(&first.span);
                return Err(error.hint(format!("they are {}", listed(queried.iter().map(|column| &column.name)))));
            }
            let ordered = order.iter().map(|name| Ok(self.schema.columns[self.position(name)?].clone()));
            self.schema.columns = ordered.collect::<Result<_>>()?;
        }
        Ok(())
    }

    /// `table` is its name in the statement.
    pub fn alter(&mut self, change: &TableChange, table: &Ident) -> Result<()> {
        let lacks = |what: &str| Error::invalid(format!("table `{}` has no {what}", table.text)).at(&table.span);
        match change {
            TableChange::Add(schema, positions) | TableChange::Modify(schema, positions) => {
                let adds = matches!(change, TableChange::Add(..));
                check_unique(schema.columns.iter().map(|column| &column.name))?;
                for (column, position) in schema.columns.iter().zip(positions) {
                    self.put_column(column, position.as_ref(), adds)?;
                }
                let expect = |what: &str, is_given: bool, exists: bool| match (adds, exists) {
                    (true, true) if is_given => Err(has_already(what, table)),
                    (false, false) if is_given => Err(lacks(what).hint("use ADD")),
                    _ => Ok(()),
                };
                expect("watermark", schema.watermark.is_some(), self.schema.watermark.is_some())?;
                expect("primary key", schema.primary_key.is_some(), self.schema.primary_key.is_some())?;
                self.schema.watermark = schema.watermark.clone().or(self.schema.watermark.take());
                self.schema.primary_key = schema.primary_key.clone().or(self.schema.primary_key.take());
            }
            TableChange::DropColumns(names) => {
                let mut dropped = Vec::new();
                for name in names {
                    let declared = self.schema.columns.remove(self.position(name)?).name;
                    dropped.push(Ident { span: name.span.clone(), ..declared });
                }
                dropped.iter().try_for_each(|name| self.check_unused(name))?;
            }
            TableChange::RenameColumn { from, to } => {
                let index = self.position(from)?;
                let old = std::mem::replace(&mut self.schema.columns[index].name, to.clone());
                let keys = self.schema.primary_key.iter_mut().flat_map(|key| &mut key.columns);
                keys.filter(|key| key.text == old.text).for_each(|key| *key = to.clone());
                self.check_unused(&Ident { span: from.span.clone(), ..old })?;
                check_unique(self.schema.columns.iter().map(|column| &column.name)).map_err(|_| {
                    Error::invalid(format!("the table already has a column `{}`", to.text)).at(&to.span)
                })?;
            }
            TableChange::DropPrimaryKey(name) => {
                let key = self.schema.primary_key.take().ok_or_else(|| lacks("primary key"))?;
                if let Some(name) = name.as_ref().filter(|name| !name.text.eq_ignore_ascii_case(&key.name.text)) {
                    let hint = format!("its primary key is called `{}`", key.name.text);
                    return Err(lacks(&format!("constraint `{}`", name.text)).hint(hint));
                }
            }
            TableChange::DropWatermark => drop(self.schema.watermark.take().ok_or_else(|| lacks("watermark"))?),
            TableChange::Properties(change) => self.properties.change(change),
            // They are the table's, and no part of its definition.
            TableChange::Partitions { .. } => {}
        }
        Ok(())
    }

    fn put_column(&mut self, column: &ColumnDef, position: Option<&Position>, adds: bool) -> Result<()> {
        let (mut column, mut index) = (column.clone(), self.schema.columns.len());
        if !adds {
            index = self.position(&column.name)?;
            let old = self.schema.columns.remove(index);
            column = ColumnDef { name: old.name, body: column.body, comment: column.comment.or(old.comment) };
        } else if self.schema.columns.iter().any(|other| other.name.text == column.name.text) {
            return Err(has_already(&format!("column `{}`", column.name.text), &column.name));
        }
        let index = match position {
            None => index,
            Some(Position::First) => 0,
            Some(Position::After(other)) => self.position(other)? + 1,
        };
        self.schema.columns.insert(index, column);
        Ok(())
    }

    /// Fails if anything still refers to a column that has gone.
    fn check_unused(&self, gone: &Ident) -> Result<()> {
        let Schema { columns, watermark, primary_key } = &self.schema;
        // A name in another letter case meant this column, unless another has just that name.
        let means_it = |name: &Ident| {
            name.text.to_lowercase() == gone.text.to_lowercase()
                && columns.iter().all(|other| other.name.text != name.text)
        };
        let reads = |expr: &Expr| expr.names().iter().any(|parts| means_it(&parts[0]));
        let computed = columns.iter().find(|column| matches!(&column.body, ColumnBody::Computed(expr) if reads(expr)));
        let user = match computed {
            Some(column) => format!("computed column `{}`", column.name.text),
            None if watermark.iter().any(|mark| means_it(&mark.column) || reads(&mark.expr)) => "the watermark".into(),
            None if primary_key.iter().flat_map(|key| &key.columns).any(means_it) => "the primary key".into(),
            None if self.partition_keys.iter().any(means_it) => "PARTITIONED BY".into(),
            None => return Ok(()),
        };
        let error = Error::invalid(format!("column `{}` is used by {user}", gone.text)).at(&gone.span);
        Err(error.hint("drop that first, or create the table anew"))
    }
}

fn has_already(what: &str, place: &Ident) -> Error {
    Error::invalid(format!("the table already has a {what}")).at(&place.span).hint("use MODIFY to change it")
}
