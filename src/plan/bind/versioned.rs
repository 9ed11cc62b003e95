//! Finds the key and the time of a versioned table, under the projections and filters of its views.

use crate::catalog::Table;
use crate::data::{TypeKind, Value};
use crate::error::{Error, Result};
use crate::expr::{Expr, Op};
use crate::plan::{Clock, Node, Plan, Rank};
use crate::sql::ast::RankFunction;

/// A plan with a row for each version.
pub struct Versions {
    /// It has the relation's columns, and then others.
    pub plan: Plan,
    /// For each column of the key, its name and the relation's columns that hold it.
    pub key: Vec<(String, Vec<usize>)>,
    pub time: usize,
    /// The column that says whether a version passes the views' filters. One that does not still ends the one before.
    pub passes: Option<usize>,
    pub keeps_history: bool,
    pub only_newer: bool,
}

/// What is under the projections and filters.
struct Base {
    plan: Plan,
    /// Each column that those read, over the plan.
    columns: Vec<Expr>,
    key: Vec<usize>,
    time: Expr,
    keeps_history: bool,
    only_newer: bool,
}

fn not_versioned() -> Error {
    Error::invalid("a temporal join needs a table with a primary key, or a view that keeps each key's latest row").hint(
        "declare PRIMARY KEY (k) NOT ENFORCED, or QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) = 1",
    )
}

/// `columns` are the table's, over its scan.
fn of_table(scan: Plan, table: &Table, columns: &[Expr]) -> Result<Base> {
    if table.primary_key.is_empty() {
        return Err(not_versioned());
    }
    let mut times = (0..columns.len())
        .filter(|column| columns[*column].ty.kind.is_date_or_timestamp() && !columns[*column].is_volatile());
    let time = match (&table.watermark, times.next(), times.next()) {
        (Some((column, _)), ..) => *column,
        (None, Some(only), None) if scan.bounded => only,
        _ => {
            let message = format!("table `{}` does not say from which time each version holds", table.name.text);
            return Err(
                Error::invalid(message).hint("declare WATERMARK FOR ts AS ts - INTERVAL '5' SECOND on that column")
            );
        }
    };
    let key = table.primary_key.iter().filter_map(|column| columns[*column].as_column()).collect();
    let (time, columns) = (columns[time].clone(), columns.to_vec());
    Ok(Base { plan: scan, columns, key, time, keeps_history: true, only_newer: false })
}

fn of_rank(mut plan: Plan, rank: &Rank) -> Result<Base> {
    let input = &plan.inputs[0];
    let is_first_place = rank.function == RankFunction::RowNumber && rank.range == (1..=1) && !input.updating;
    let time = match rank.keys[..] {
        [time] if is_first_place && input.fields[time.column].ty.kind.is_date_or_timestamp() => time,
        _ => return Err(not_versioned()),
    };
    let clock = input.fields[time.column].clock;
    if clock == Clock::Processing || clock == Clock::EndOfInput && !input.bounded {
        let error = Error::invalid("the view's versions are ordered by a time that has no watermark").at(&rank.span);
        return Err(error.hint("order them by a column that has a WATERMARK"));
    }
    let mut columns: Vec<Expr> = plan.references().collect();
    if time.descending {
        // Each row is the latest for a time, so the rank's input has the versions.
        columns[input.fields.len()] = Expr::literal(Value::Int(1), TypeKind::BigInt.not_null());
        plan = plan.inputs.remove(0);
    }
    let (key, only_newer) = (rank.partition.clone(), time.descending && clock == Clock::Event);
    Ok(Base { time: plan.reference(time.column), plan, columns, key, keeps_history: time.descending, only_newer })
}

/// Also gives the conditions of the filters, innermost first.
fn base_of(mut plan: Plan) -> Result<(Base, Vec<Expr>)> {
    match (&plan.node, plan.inputs.first().map(|input| &input.node)) {
        (Node::Project(columns), Some(Node::Scan(scan))) => {
            let table = scan.table.clone();
            Ok((of_table(plan.inputs.remove(0), &table, columns)?, Vec::new()))
        }
        // A filter on a table stands between its scan and the projection of its columns.
        (Node::Project(columns), Some(Node::Filter(condition)))
            if let Node::Scan(scan) = &plan.inputs[0].inputs[0].node =>
        {
            let (table, condition) = (scan.table.clone(), condition.clone());
            Ok((of_table(plan.inputs.remove(0).inputs.remove(0), &table, columns)?, vec![condition]))
        }
        (Node::Project(columns), _) => {
            let (mut base, conditions) = base_of(plan.inputs.remove(0))?;
            base.columns = columns.iter().map(|column| column.inline(&base.columns)).collect::<Result<_>>()?;
            Ok((base, conditions))
        }
        (Node::Filter(condition), _) => {
            let (base, mut conditions) = base_of(plan.inputs.remove(0))?;
            conditions.push(condition.inline(&base.columns)?);
            Ok((base, conditions))
        }
        (Node::Rank(rank), _) => {
            let rank = rank.clone();
            Ok((of_rank(plan, &rank)?, Vec::new()))
        }
        _ => Err(not_versioned()),
    }
}

pub fn versions_of(relation: Plan) -> Result<Versions> {
    let names: Vec<String> = relation.fields.iter().map(|field| field.name.clone()).collect();
    let (Base { plan, mut columns, key, time, keeps_history, only_newer }, conditions) = base_of(relation)?;
    let holders = |key: usize| (0..columns.len()).filter(|column| columns[*column].as_column() == Some(key)).collect();
    let key = key.into_iter().map(|column| (plan.fields[column].name.clone(), holders(column))).collect();
    let passes = (!conditions.is_empty()).then(|| Expr::connect(Op::And, conditions)).transpose()?;
    if let Some(passes) = &passes {
        for computed in columns.iter_mut().filter(|column| !column.args.is_empty()) {
            let branches = vec![passes.clone(), computed.clone(), Expr::null(computed.ty.kind.clone())];
            *computed = Expr::new(Op::Case, branches, computed.ty.clone())?;
        }
    }
    let (time, passes) = (time.place_in(&mut columns), passes.map(|passes| passes.place_in(&mut columns)));
    let plan = plan.project(names.into_iter().chain(std::iter::repeat(String::new())).zip(columns).collect());
    Ok(Versions { plan, key, time, passes, keeps_history, only_newer })
}
