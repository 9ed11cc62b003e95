//! Binds MATCH_RECOGNIZE.

mod terms;

use self::terms::{Reads, Terms};
use super::Binder;
use super::expr::ExprBinder;
use super::scope::Scope;
use crate::catalog::find_name;
use crate::data::TypeKind;
use crate::error::{Error, Result, Span, listed};
use crate::expr::Expr;
use crate::plan::pattern::{Automaton, Condition, MAX_VARIABLES, Match, Source, Term, Variable};
use crate::plan::{Clock, Field, Node, Plan, SortKey};
use crate::sql::ast::{self, Ident, Pattern, Skip};

fn add_name(name: &Ident, names: &mut Vec<String>) -> Result<()> {
    if !names.contains(&name.text) {
        names.push(name.text.clone());
    }
    if names.len() > MAX_VARIABLES {
        let error = Error::invalid(format!("a pattern may have at most {MAX_VARIABLES} variables")).at(&name.span);
        return Err(error.hint("use one variable for all the places that have the same condition"));
    }
    Ok(())
}

fn add_names(pattern: &Pattern, names: &mut Vec<String>) -> Result<()> {
    match pattern {
        Pattern::Variable(name) => add_name(name, names),
        Pattern::Sequence(parts) | Pattern::Choice(parts) => parts.iter().try_for_each(|part| add_names(part, names)),
        Pattern::Repeat(inner, _) => add_names(inner, names),
    }
}

fn find_variable(name: &Ident, names: &[String]) -> Result<Option<Variable>> {
    find_name(name, names.iter().map(String::as_str).zip(0..))
}

fn no_such_variable(name: &Ident, names: &[String]) -> Error {
    let error = Error::invalid(format!("the pattern has no variable `{}`", name.text)).at(&name.span);
    error.suggest(&name.text, names).hint(format!("its variables are {}", listed(names)))
}

fn skip(written: &Skip<Ident>, names: &[String]) -> Result<Skip<(Variable, Span)>> {
    let target = |name: &Ident| match find_variable(name, names)? {
        Some(variable) => Ok((variable, name.span.clone())),
        None => Err(no_such_variable(name, names)),
    };
    Ok(match written {
        Skip::PastLastRow => Skip::PastLastRow,
        Skip::ToNextRow => Skip::ToNextRow,
        Skip::ToFirst(name) => Skip::ToFirst(target(name)?),
        Skip::ToLast(name) => Skip::ToLast(target(name)?),
    })
}

/// What releases the input's rows in the order of the first key.
fn clock(call: &ast::MatchRecognize, input: &Plan, order: &[usize]) -> Result<Clock> {
    if let Some((cause, span)) = input.cause_of_updates().filter(|_| !input.bounded) {
        let error =
            Error::invalid(format!("MATCH_RECOGNIZE cannot take back a row, but this {cause} updates its rows"));
        return Err(error.at(span).hint("match on rows that are only added, such as those of a window aggregate"));
    }
    let Some((key, column)) = call.order_by.first().zip(order.first()) else {
        let error = Error::invalid("MATCH_RECOGNIZE needs ORDER BY").at(&call.span);
        return Err(error.hint("order the rows by their time, as in PARTITION BY k ORDER BY ts"));
    };
    let clock = input.clock_of(*column, &key.expr.span, "the pattern")?;
    if key.descending {
        let error = Error::invalid("a pattern is matched in rising order of time").at(&key.expr.span);
        return Err(error.hint("remove DESC, and write the pattern backwards"));
    }
    Ok(if input.updating { Clock::EndOfInput } else { clock })
}

/// Gives each column of the output a name of its own.
fn check_distinct(call: &ast::MatchRecognize, columns: &[(String, Expr)]) -> Result<()> {
    let is_repeated = |name: &&Ident| columns.iter().filter(|(other, _)| *other == name.text).count() > 1;
    if let Some(name) = call.measures.iter().map(|(_, name)| name).rfind(is_repeated) {
        let error = Error::invalid(format!("the result already has a column `{}`", name.text)).at(&name.span);
        return Err(error.hint("give the measure another name"));
    }
    if columns.is_empty() {
        let error = Error::invalid("the result has no columns").at(&call.span);
        return Err(error.hint("add MEASURES after ORDER BY, as in MEASURES COUNT(*) AS n"));
    }
    Ok(())
}

impl Binder<'_> {
    pub(super) fn match_recognize(&mut self, call: &ast::MatchRecognize) -> Result<Plan> {
        let (input, scope) = self.from(&call.input, &[])?;
        let partition = self.partition(call, &scope)?;
        let (input, order) = self.order_columns(call, input, &scope)?;
        let clock = clock(call, &input, &order)?;
        let input = input.with_known_time(order[0], &call.order_by[0].expr.span);
        let within = call.within.as_ref().map(|within| self.within(within)).transpose()?.filter(|millis| *millis > 0);

        let mut names = Vec::new();
        add_names(&call.pattern, &mut names)?;
        let automaton = Automaton::new(&call.pattern, &names).map_err(|error| error.at(&call.pattern_span))?;
        let skip = skip(&call.skip, &names)?;
        // As in Flink, a variable that is defined and not in the pattern has no rows.
        for (name, _) in &call.definitions {
            if find_variable(name, &names)?.is_none() {
                add_name(name, &mut names)?;
            }
        }

        let sources = partition.iter().map(|column| Source { column: *column, back: 0 }).collect();
        let mut reads = Reads { context: self.context(), input: &scope, names: &names, sources };
        let keys = order.iter().zip(&call.order_by).map(|(column, key)| SortKey {
            column: reads.source(*column, 0),
            descending: key.descending,
            nulls_first: key.nulls_first,
        });
        let keys = keys.collect();
        let conditions = conditions(call, &mut reads)?;
        let mut terms = Terms::of_measures(&mut reads, call.all_rows);
        let columns = output(call, &scope, &partition, &order, &mut terms)?;
        let terms = terms.finish();

        // A match that only the end of the input completes has a time that the watermark has long passed.
        let is_timely = clock == Clock::Event && (automaton.follows_flink || within.is_some() || !input.bounded);
        let field = |(name, expr): &(String, Expr)| match expr.as_column().map(|term| &terms[term]) {
            Some(Term::Time) if is_timely => Field { clock, ..Field::new(name, expr.ty.clone()) },
            Some(_) => Field::new(name, expr.ty.clone()),
            None => Field::of(name, expr, &[]),
        };
        let fields = columns.iter().map(field).collect();
        let pattern = Match {
            sources: reads.sources,
            keys: partition.len(),
            order: keys,
            clock,
            automaton,
            names,
            conditions,
            measures: columns.into_iter().map(|(_, expr)| expr).collect(),
            terms,
            all_rows: call.all_rows,
            skip,
            within,
            span: call.pattern_span.clone(),
        };
        Ok(Plan::new(Node::Match(pattern.into()), vec![input], fields))
    }

    /// Each column once.
    fn partition(&self, call: &ast::MatchRecognize, scope: &Scope) -> Result<Vec<usize>> {
        let mut columns = Vec::new();
        for key in &call.partition_by {
            let Some(column) = ExprBinder::new(scope, self.context(), "PARTITION BY").bind(key)?.as_column() else {
                let error = Error::invalid("MATCH_RECOGNIZE is partitioned by columns").at(&key.span);
                return Err(error.hint("compute the key in a view or a subquery"));
            };
            columns.extend((!columns.contains(&column)).then_some(column));
        }
        Ok(columns)
    }

    /// The input with a column for each key of ORDER BY, and those columns.
    fn order_columns(&self, call: &ast::MatchRecognize, mut input: Plan, scope: &Scope) -> Result<(Plan, Vec<usize>)> {
        let mut columns = Vec::new();
        for key in &call.order_by {
            let key = ExprBinder::new(scope, self.context(), "ORDER BY").bind(&key.expr)?;
            columns.push(key.as_column().unwrap_or(input.fields.len()));
            if key.as_column().is_none() {
                input = input.extend([key]).0;
            }
        }
        Ok((input, columns))
    }

    /// In milliseconds. As in Flink, zero is no limit.
    fn within(&self, written: &ast::Expr) -> Result<i64> {
        let bound = ExprBinder::new(&Scope::default(), self.context(), "WITHIN").bind(written)?;
        let is_exact = bound.ty.kind.is_interval() && bound.ty.kind != TypeKind::IntervalMonths;
        bound.constant().and_then(|value| value.as_int()).filter(|millis| is_exact && *millis >= 0).ok_or_else(|| {
            let error = Error::invalid("WITHIN takes a positive interval of days or smaller units").at(&written.span);
            error.hint("write it as WITHIN INTERVAL '10' MINUTE")
        })
    }
}

/// A variable without a definition takes any row.
fn conditions(call: &ast::MatchRecognize, reads: &mut Reads) -> Result<Vec<Condition>> {
    let mut conditions: Vec<Option<Condition>> = vec![None; reads.names.len()];
    for (name, definition) in &call.definitions {
        let variable = find_variable(name, reads.names)?.ok_or_else(|| no_such_variable(name, reads.names))?;
        let mut terms = Terms::of_definition(reads, variable);
        let condition = Condition { expr: terms.bind(definition)?, terms: terms.finish() };
        if conditions[usize::from(variable)].replace(condition).is_some() {
            let error = Error::invalid(format!("`{}` is defined twice", name.text)).at(&name.span);
            return Err(error.hint("join the two conditions with AND"));
        }
    }
    let any_row = || Condition { expr: Expr::boolean(true), terms: Vec::new() };
    Ok(conditions.into_iter().map(|condition| condition.unwrap_or_else(any_row)).collect())
}

/// The partition's columns and the measures. With ALL ROWS PER MATCH, the columns of ORDER BY stand between the two
/// and the input's other columns follow.
fn output(
    call: &ast::MatchRecognize,
    input: &Scope,
    partition: &[usize],
    order: &[usize],
    terms: &mut Terms,
) -> Result<Vec<(String, Expr)>> {
    let (mut before, width) = (partition.to_vec(), if call.all_rows { input.columns.len() } else { 0 });
    for column in order.iter().filter(|column| **column < width) {
        before.extend((!before.contains(column)).then_some(*column));
    }
    let mut columns: Vec<_> = before.iter().map(|column| terms.passed_on(*column)).collect();
    for (measure, name) in &call.measures {
        columns.push((name.text.clone(), terms.bind(measure)?));
    }
    columns.extend((0..width).filter(|column| !before.contains(column)).map(|column| terms.passed_on(column)));
    check_distinct(call, &columns)?;
    Ok(columns)
}
