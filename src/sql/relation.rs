//! Lowers FROM: tables, subqueries and joins.

use sqlparser::ast::{
    self as parsed, FunctionArg, FunctionArgExpr, JoinConstraint, JoinOperator, TableFactor, TableVersion,
};

use super::ast::{Ident, Join, JoinCondition, JoinType, ObjectName, Relation, RelationKind};
use super::expr::plain_arguments;
use super::hints;
use super::query::{Lowering, refuse};
use crate::error::{Error, Result};

impl Lowering<'_> {
    pub fn from(&self, from: &[parsed::TableWithJoins]) -> Result<Option<Relation>> {
        let Some((first, rest)) = from.split_first() else { return Ok(None) };
        refuse(&[(
            from.iter().map(|item| 1 + item.joins.len()).sum::<usize>() > super::MAX_NESTING,
            "joins of more than 200 tables",
        )])?;
        let mut relation = self.joined(self.relation(&first.relation)?, &first.joins)?;
        for item in rest {
            // As in Flink, a comma binds like CROSS JOIN, so a later ON sees every table before it.
            relation =
                self.joined(self.join(relation, &item.relation, JoinType::Inner, JoinCondition::None)?, &item.joins)?;
        }
        Ok(Some(relation))
    }

    fn joined(&self, first: Relation, joins: &[parsed::Join]) -> Result<Relation> {
        joins.iter().try_fold(first, |left, parsed::Join { relation, global, join_operator }| {
            let (ty, constraint) = match join_operator {
                _ if *global => return Err(Error::unsupported("GLOBAL JOIN").at(&self.span(relation))),
                JoinOperator::CrossJoin(JoinConstraint::None) => {
                    return self.join(left, relation, JoinType::Inner, JoinCondition::None);
                }
                JoinOperator::Join(on) | JoinOperator::Inner(on) => (JoinType::Inner, on),
                JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (JoinType::Left, on),
                JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (JoinType::Right, on),
                JoinOperator::FullOuter(on) => (JoinType::Full, on),
                _ => {
                    return Err(Error::unsupported("this kind of join")
                        .at(&self.span(relation))
                        .hint("use EXISTS, NOT EXISTS or LATERAL"));
                }
            };
            let column = |name: &parsed::ObjectName| {
                self.object_name(name.0.iter().filter_map(|part| part.as_ident())).map(|name| name.name)
            };
            let condition = match constraint {
                JoinConstraint::On(condition) => JoinCondition::On(self.expr(condition)?),
                JoinConstraint::Using(names) => JoinCondition::Using(names.iter().map(column).collect::<Result<_>>()?),
                JoinConstraint::Natural => JoinCondition::Natural,
                JoinConstraint::None | JoinConstraint::UsingAlias(..) => {
                    let error = Error::invalid("the join needs ON and a condition, or USING and columns")
                        .at(&self.span(relation));
                    return Err(error.hint("CROSS JOIN pairs every row with every other"));
                }
            };
            self.join(left, relation, ty, condition)
        })
    }

    fn join(&self, left: Relation, factor: &TableFactor, ty: JoinType, condition: JoinCondition) -> Result<Relation> {
        let lateral =
            matches!(factor, TableFactor::Derived { lateral: true, .. } | TableFactor::Function { lateral: true, .. });
        let mut plain = None;
        if let TableFactor::Table { version: Some(TableVersion::ForSystemTimeAsOf(time)), args: None, .. } = factor {
            let mut table = factor.clone();
            if let TableFactor::Table { version, .. } = &mut table {
                *version = None;
            }
            plain = Some((table, self.expr(time)?));
        }
        let right = self.relation(plain.as_ref().map_or(factor, |(table, _)| table))?;
        let join =
            Join { ty, left, right, lateral, as_of: plain.map(|(_, time)| time), condition, span: self.span(factor) };
        Ok(Relation { kind: RelationKind::Join(join.into()), alias: None })
    }

    pub fn named(&self, name: ObjectName) -> Result<RelationKind> {
        let options = hints::of_table(self.positions.hints_after(&name.name.span))?;
        Ok(RelationKind::Named(name, options))
    }

    fn function_in_from(&self, name: &parsed::ObjectName) -> Result<Ident> {
        let name = self.object_name(name.0.iter().filter_map(|part| part.as_ident()))?;
        if name.qualifiers.is_empty() {
            Ok(name.name)
        } else {
            Err(Error::unsupported("this table function").at(&name.name.span))
        }
    }

    pub fn relation(&self, factor: &TableFactor) -> Result<Relation> {
        let (kind, alias) = match factor {
            #[rustfmt::skip]
            TableFactor::Table {
                name, alias, args, with_hints, version, with_ordinality, partitions, json_path, sample,
                index_directives, inheritance,
            } => {
                refuse(&[
                    (version.is_some(), "FOR SYSTEM_TIME anywhere but on the right side of a join"),
                    (sample.is_some(), "TABLESAMPLE"),
                    (*with_ordinality && args.is_none(), "WITH ORDINALITY on anything but UNNEST"),
                    (!with_hints.is_empty() || !partitions.is_empty(), "this clause after a table"),
                    (json_path.is_some() || !index_directives.is_empty() || inheritance.is_some(), "this form of table"),
                    (args.as_ref().is_some_and(|args| args.settings.is_some()), "SETTINGS"),
                ])?;
                match args {
                    Some(args) => (self.table_function(&self.function_in_from(name)?, &args.args, *with_ordinality)?, alias),
                    None => (self.named(self.object_name(name.0.iter().filter_map(|part| part.as_ident()))?)?, alias),
                }
            }
            TableFactor::Function { lateral: _, name, args, with_ordinality, alias } => {
                let name = self.function_in_from(name)?;
                let kind = match &args[..] {
                    // After LATERAL, `sqlparser` reads TABLE(...) as a call like any other.
                    [FunctionArg::Unnamed(FunctionArgExpr::Expr(parsed::Expr::Function(call)))]
                        if name.text.eq_ignore_ascii_case("TABLE") =>
                    {
                        self.table_function(&self.function_name(call)?, plain_arguments(call)?, *with_ordinality)
                    }
                    _ => self.table_function(&name, args, *with_ordinality),
                };
                (kind?, alias)
            }
            TableFactor::TableFunction { expr: parsed::Expr::Function(function), alias } => {
                (self.table_function(&self.function_name(function)?, plain_arguments(function)?, false)?, alias)
            }
            TableFactor::Derived { lateral: _, subquery, alias, sample: None } => {
                (RelationKind::Subquery(self.query(subquery)?.into()), alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => {
                return self.joined(self.relation(&table_with_joins.relation)?, &table_with_joins.joins);
            }
            TableFactor::MatchRecognize { alias, .. } => (self.match_recognize(factor)?, alias),
            _ => return Err(Error::unsupported("this form of FROM").at(&self.span(factor))),
        };
        Ok(Relation { kind, alias: alias.as_ref().map(|alias| self.alias(alias)).transpose()? })
    }
}
