//! ROLLUP and CUBE without a copy of each row for each grouping set: rows are grouped once by all the keys, and
//! those groups are merged into the sets.

use super::{Delivery, Demand};
use crate::data::Value;
use crate::expr::Expr;
use crate::plan::{Aggregate, Node, Plan};

/// The set number, which is the last key, of a group by all the keys.
const NO_SET: i64 = -1;

/// Turns an input that copies rows into one that does not, if that keeps the answer. Gives each set's keys as
/// expressions over all the keys, or nothing.
pub fn merge_instead(input: &mut Plan, aggregate: &Aggregate, demand: Demand) -> Vec<Vec<Expr>> {
    let Node::Expand(copies) = &input.node else { return Vec::new() };
    // With a grand total there is one subtask anyway.
    let suits = !aggregate.certain.is_empty()
        && aggregate.window.is_none()
        && aggregate.ttl.is_none()
        && aggregate.calls.iter().all(|call| call.merges_exactly())
        && !(demand.ordered || demand.delivery == Delivery::Changelog || input.updating)
        && !copies.iter().flatten().any(Expr::is_volatile);
    let keys = aggregate.keys.iter().map(Expr::as_column).collect::<Option<Vec<usize>>>().filter(|_| suits);
    let Some(keys @ [.., number]) = keys.as_deref() else { return Vec::new() };
    let set = |copy: &Vec<Expr>| {
        let key = |(index, column): (usize, &usize)| match &copy[*column] {
            key if key.constant().is_some() => key.clone(),
            key => Expr::column(index, key.ty.clone()),
        };
        keys.iter().enumerate().map(key).collect()
    };
    let whole = |column| copies.iter().map(|copy| &copy[column]).find(|it: &&Expr| it.constant().is_none());
    let mut columns: Vec<Expr> =
        (0..copies[0].len()).map(|column| whole(column).unwrap_or(&copies[0][column]).clone()).collect();
    columns[*number] = Expr::literal(Value::Int(NO_SET), columns[*number].ty.clone());
    let sets = copies.iter().map(set).collect();
    input.node = Node::Project(columns);
    sets
}
