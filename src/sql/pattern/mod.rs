//! Lowers MATCH_RECOGNIZE.

mod rewrite;
mod row_pattern;

use sqlparser::ast::{
    self as parsed, AfterMatchSkip, EmptyMatchesMode, FunctionArg, FunctionArgExpr, MatchRecognizePattern,
    MatchRecognizeSymbol, RowsPerMatch, TableFactor,
};

use super::ast::{MatchRecognize, RelationKind, Skip};
use super::query::Lowering;
use crate::error::{Error, Result};

pub use rewrite::{Patterns, rewrite};

/// The name and the relation in `name((SELECT * FROM relation))`, as [`rewrite`] writes the input.
fn unwrapped(table: &TableFactor) -> Option<(&parsed::Ident, &TableFactor)> {
    let TableFactor::Table { name, args: Some(args), .. } = table else { return None };
    let [FunctionArg::Unnamed(FunctionArgExpr::Expr(parsed::Expr::Subquery(query)))] = &args.args[..] else {
        return None;
    };
    let [parsed::TableWithJoins { relation, joins }] = &query.body.as_select()?.from[..] else { return None };
    joins.is_empty().then_some((name.0.first()?.as_ident()?, relation))
}

impl Lowering<'_> {
    pub fn match_recognize(&self, factor: &TableFactor) -> Result<RelationKind> {
        let misplaced = || Error::invalid("MATCH_RECOGNIZE follows one table or subquery").at(&self.span(factor));
        #[rustfmt::skip]
        let TableFactor::MatchRecognize {
            table, partition_by, order_by, measures, rows_per_match, after_match_skip, symbols, alias: _,
            pattern: MatchRecognizePattern::Symbol(MatchRecognizeSymbol::Named(stand_in)),
        } = factor else { return Err(misplaced()) };
        let (word, input) = unwrapped(table).ok_or_else(misplaced)?;
        let (span, pattern_span) = (self.ident(word).span, self.ident(stand_in).span);
        let pattern = self.positions.patterns.get(&pattern_span.range.start).ok_or_else(misplaced)?.clone();
        let all_rows = match rows_per_match {
            None | Some(RowsPerMatch::OneRow) => false,
            Some(RowsPerMatch::AllRows(Some(EmptyMatchesMode::WithUnmatched))) => {
                return Err(Error::unsupported("WITH UNMATCHED ROWS").at(&span));
            }
            // No match is empty, so showing and omitting such matches are the same.
            Some(RowsPerMatch::AllRows(_)) => true,
        };
        let skip = match after_match_skip {
            None | Some(AfterMatchSkip::ToNextRow) => Skip::ToNextRow,
            Some(AfterMatchSkip::PastLastRow) => Skip::PastLastRow,
            Some(AfterMatchSkip::ToFirst(variable)) => Skip::ToFirst(self.ident(variable)),
            Some(AfterMatchSkip::ToLast(variable)) => Skip::ToLast(self.ident(variable)),
        };
        let (within, symbols) = match &symbols[..] {
            [first, rest @ ..] if first.symbol.value == rewrite::WITHIN => (Some(self.expr(&first.definition)?), rest),
            all => (None, all),
        };
        let measures = measures.iter().map(|measure| Ok((self.expr(&measure.expr)?, self.ident(&measure.alias))));
        let definitions = symbols.iter().map(|it| Ok((self.ident(&it.symbol), self.expr(&it.definition)?)));
        Ok(RelationKind::Match(Box::new(MatchRecognize {
            input: self.relation(input)?,
            partition_by: self.exprs(partition_by)?,
            order_by: self.order_keys(order_by)?,
            measures: measures.collect::<Result<_>>()?,
            all_rows,
            skip,
            pattern,
            pattern_span,
            within,
            definitions: definitions.collect::<Result<_>>()?,
            span,
        })))
    }
}
