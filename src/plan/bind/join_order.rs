//! Keeps joins from pairing every row with every other where the query's conditions give a way round it.

use std::ops::Range;

use crate::error::Result;
use crate::expr::{Expr, Op};
use crate::plan::{Join, JoinKind, Node, Plan};

/// The conditions that must all hold. An equality that every branch of an OR has is one of them, and can be a key.
pub fn conjuncts(condition: Expr) -> Vec<Expr> {
    let mut all = Vec::new();
    for condition in condition.into_conjuncts() {
        if let (Op::Or, [first, others @ ..]) = (&condition.op, &condition.args[..]) {
            // Only a comparison of plain columns, since anything else might fail without the tests before it.
            let mut shared = first.clone().into_conjuncts();
            shared.retain(|term| term.is_call_of("=") && term.args.iter().all(is_plain_column));
            shared.retain(|equality| others.iter().all(|branch| requires(branch, equality)));
            all.append(&mut shared);
        }
        all.push(condition);
    }
    all
}

fn is_plain_column(expr: &Expr) -> bool {
    matches!(expr.op, Op::Column(_) | Op::Outer { .. })
}

fn requires(condition: &Expr, equality: &Expr) -> bool {
    match condition.op {
        Op::And => condition.args.iter().any(|term| requires(term, equality)),
        _ => {
            condition == equality || (condition.is_call_of("=") && condition.args.iter().eq(equality.args.iter().rev()))
        }
    }
}

/// Reorders the inner joins at the top of a plan, if a table comes before the one that links it to the rest.
/// Otherwise tables are joined as written, as in Flink.
pub fn reorder(mut plan: Plan) -> Result<Plan> {
    let Node::Join(top) = &plan.node else { return Ok(plan) };
    let (mut first, mut later, mut conditions) = (&plan, Vec::new(), Vec::new());
    // A time to live of one table's own belongs to the join that it was hinted for.
    while let Node::Join(join) = &first.node
        && join.kind == JoinKind::Inner
        && join.ttl == [top.ttl[0]; 2]
    {
        later.push(first.inputs[0].fields.len()..first.fields.len());
        conditions.splice(..0, &join.conditions);
        first = &first.inputs[0];
    }
    if later.is_empty() {
        let left = reorder(plan.inputs.remove(0))?;
        plan.inputs.insert(0, left);
        return Ok(plan);
    }
    let tables: Vec<Range<usize>> = std::iter::once(0..first.fields.len()).chain(later.into_iter().rev()).collect();
    let order = linked_order(&tables, &conditions);
    if order.is_sorted() {
        return Ok(plan);
    }

    let mut positions = vec![0; plan.fields.len()];
    order.iter().flat_map(|table| tables[*table].clone()).zip(0..).for_each(|(old, new)| positions[old] = new);
    let mut conditions: Vec<Expr> = conditions.into_iter().cloned().collect();
    conditions.iter_mut().for_each(|condition| condition.renumber(&|column| positions[column]));
    let (node, mut inputs) = (Join { conditions: Vec::new(), ..top.clone() }, Vec::new());
    for table in (1..tables.len()).rev() {
        inputs.push((order.iter().position(|placed| *placed == table), plan.inputs.remove(1)));
        plan = plan.inputs.remove(0);
    }
    inputs.sort_by_key(|(place, _)| *place);
    for (_, input) in inputs {
        let width = plan.fields.len() + input.fields.len();
        let conditions = conditions.extract_if(.., |condition| condition.reads_only(0..width)).collect();
        plan = plan.join(input, Join { conditions, ..node.clone() })?;
    }
    Ok(plan.pick(positions))
}

/// Starts with the first table, and goes on each time with the first that an equality links to those before it.
fn linked_order(tables: &[Range<usize>], conditions: &[&Expr]) -> Vec<usize> {
    let tables_of = |expr: &Expr| {
        let mut read = Vec::new();
        expr.for_each_column(&mut |column| read.push(tables.partition_point(|table| table.end <= column)));
        read
    };
    let equalities = conditions.iter().filter_map(|condition| condition.as_equality());
    let links: Vec<[Vec<usize>; 2]> = equalities
        .flat_map(|([a, b], _)| [[a, b], [b, a]].map(|sides| sides.map(tables_of)))
        .filter(|sides| sides.iter().all(|side| !side.is_empty()))
        .collect();
    let (mut order, mut placed) = (Vec::new(), vec![false; tables.len()]);
    let mut next = Some(0);
    while let Some(table) = next {
        order.push(table);
        placed[table] = true;
        let usable = links.iter().filter(|[known, new]| {
            known.iter().all(|table| placed[*table]) && new.iter().all(|table| *table == new[0] && !placed[*table])
        });
        next = usable.map(|[_, new]| new[0]).min().or_else(|| placed.iter().position(|placed| !placed));
    }
    order
}
