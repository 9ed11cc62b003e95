//! Lowers GROUP BY, and writes out ROLLUP, CUBE and GROUPING SETS as plain sets of keys.

use sqlparser::ast::{self as parsed, FunctionArg, FunctionArgExpr};

use super::ast::{Expr, GroupBy};
use super::expr::plain_arguments;
use super::query::{Lowering, refuse};
use crate::error::{Error, Result};

const MAX_GROUPING_SETS: usize = 4096;

/// Each set lists positions among the keys.
type Sets = Vec<Vec<usize>>;

fn check_count(sets: usize) -> Result<()> {
    let too_many = || Error::invalid(format!("GROUP BY makes more than {MAX_GROUPING_SETS} grouping sets"));
    if sets > MAX_GROUPING_SETS { Err(too_many()) } else { Ok(()) }
}

impl Lowering<'_> {
    pub fn group_by(&self, group_by: &parsed::GroupByExpr) -> Result<Option<GroupBy>> {
        let (parsed::GroupByExpr::All(modifiers) | parsed::GroupByExpr::Expressions(_, modifiers)) = group_by;
        refuse(&[(!modifiers.is_empty(), "this form of GROUP BY")])?;
        let parsed::GroupByExpr::Expressions(elements, _) = group_by else { return Ok(Some(GroupBy::All)) };
        let mut keys = Vec::new();
        let sets = self.sets_of_list(elements, &mut keys)?;
        Ok((!elements.is_empty()).then_some(GroupBy::Sets { keys, sets }))
    }

    /// Every way to take one set from each element.
    fn sets_of_list(&self, elements: &[parsed::Expr], keys: &mut Vec<Expr>) -> Result<Sets> {
        let mut sets = vec![Vec::new()];
        for element in elements {
            let choices = self.sets_of(element, keys)?;
            check_count(sets.len() * choices.len())?;
            sets = sets.iter().flat_map(|set| choices.iter().map(move |choice| [&set[..], choice].concat())).collect();
        }
        Ok(sets)
    }

    fn sets_of(&self, element: &parsed::Expr, keys: &mut Vec<Expr>) -> Result<Sets> {
        let mut lower = |lists: &[Vec<parsed::Expr>]| -> Result<Sets> {
            let mut positions = Vec::new();
            for list in lists {
                positions.push((keys.len()..keys.len() + list.len()).collect());
                keys.extend(self.exprs(list)?);
            }
            Ok(positions)
        };
        match element {
            parsed::Expr::GroupingSets(lists) => {
                let mut sets = Vec::new();
                for list in lists {
                    sets.extend(self.sets_of_list(list, keys)?);
                    check_count(sets.len())?;
                }
                Ok(sets)
            }
            parsed::Expr::Rollup(lists) => {
                check_count(lists.len() + 1)?;
                let lists = lower(lists)?;
                Ok((0..=lists.len()).rev().map(|length| lists[..length].concat()).collect())
            }
            parsed::Expr::Cube(lists) => {
                check_count(2_usize.saturating_pow(lists.len() as u32))?;
                let lists = lower(lists)?;
                let subset = |left_out: usize| {
                    let kept = (0..lists.len()).filter(|index| left_out >> (lists.len() - 1 - index) & 1 == 0);
                    kept.flat_map(|index| lists[index].clone()).collect()
                };
                Ok((0..1 << lists.len()).map(subset).collect())
            }
            parsed::Expr::Tuple(list) => self.sets_of_list(list, keys),
            // Inside GROUPING SETS, `sqlparser` reads these two as calls.
            parsed::Expr::Function(call) if is_named(call, "ROLLUP") => {
                self.sets_of(&parsed::Expr::Rollup(key_lists(call)?), keys)
            }
            parsed::Expr::Function(call) if is_named(call, "CUBE") => {
                self.sets_of(&parsed::Expr::Cube(key_lists(call)?), keys)
            }
            key => lower(&[vec![key.clone()]]),
        }
    }
}

fn is_named(call: &parsed::Function, name: &str) -> bool {
    call.name.to_string().eq_ignore_ascii_case(name)
}

fn key_lists(call: &parsed::Function) -> Result<Vec<Vec<parsed::Expr>>> {
    let lists = plain_arguments(call)?.iter().map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(parsed::Expr::Tuple(list))) => Ok(list.clone()),
        FunctionArg::Unnamed(FunctionArgExpr::Expr(key)) => Ok(vec![key.clone()]),
        _ => Err(Error::invalid("ROLLUP and CUBE take keys, or lists of keys in parentheses")),
    });
    lists.collect()
}
