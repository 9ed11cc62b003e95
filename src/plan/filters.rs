//! Puts each condition as early in a plan as it can go: below projections, into a join or one of its sides, or into
//! the range of a rank.
//!
//! This is done while the plan is built, because it decides whether a rank updates and keeps its time attribute.
//! It also lets a WHERE guard a computed column against the values on which it would fail, as it does in Flink.

use super::{Field, Join, JoinKind, Node, Plan, Rank};
use crate::data::{TypeKind, Value};
use crate::error::Result;
use crate::expr::{Expr, Op};

/// A condition that has grown past this is left where it is.
const MAX_INLINED_SIZE: usize = 100_000;

impl Plan {
    /// The rows for which every condition is true.
    pub fn filter(mut self, conditions: Vec<Expr>) -> Result<Plan> {
        let mut conditions: Vec<Expr> = conditions.into_iter().flat_map(Expr::into_conjuncts).collect();
        if conditions.is_empty() {
            return Ok(self);
        }
        let width = self.inputs.first().map_or(0, |input| input.fields.len());
        let mut pushed = vec![Vec::new(); self.inputs.len()];
        // A random or timed value is drawn once for each row that comes this far.
        let mut take = |can_go: &dyn Fn(&Expr) -> bool| -> Vec<Expr> {
            conditions.extract_if(.., |condition| !condition.is_volatile() && can_go(condition)).collect()
        };
        match &mut self.node {
            Node::Project(columns) => {
                // All or none, so that no condition overtakes one that guards it.
                if let Some(inlined) = conditions.iter().map(|condition| inline(condition, columns)).collect() {
                    (pushed[0], conditions) = (inlined, Vec::new());
                }
            }
            Node::Filter(first) => {
                let all = first.clone().into_conjuncts().into_iter().chain(conditions).collect();
                return Ok(Plan { fields: self.fields, ..self.inputs.remove(0).filter(all)? }.rebuilt());
            }
            Node::Unnest { .. } => pushed[0] = take(&|condition| condition.reads_only(0..width)),
            Node::Rank(rank) => conditions.retain(|condition| !narrow(rank, condition, width)),
            Node::Join(join) => {
                let [pads_right, pads_left] = join.kind.keeps_unmatched();
                pushed[0] = take(&|condition| !pads_left && condition.reads_only(0..width));
                if join.kind.pairs() {
                    let right = take(&|condition| !pads_right && condition.reads_only(width..usize::MAX));
                    pushed[1] = right.into_iter().map(|condition| condition.shifted(-(width as isize))).collect();
                }
                let is_inner = join.kind == JoinKind::Inner;
                join.conditions.extend(take(&|_| is_inner));
            }
            _ => {}
        }
        self.inputs =
            self.inputs.into_iter().zip(pushed).map(|(input, pushed)| input.filter(pushed)).collect::<Result<_>>()?;
        let plan = self.rebuilt();
        Ok(if conditions.is_empty() { plan } else { plan.then(Node::Filter(Expr::connect(Op::And, conditions)?)) })
    }

    /// A condition on one side alone filters that side, unless its unmatched rows are wanted.
    pub fn join(self, right: Plan, mut join: Join) -> Result<Plan> {
        let (width, [keeps_left, keeps_right]) = (self.fields.len(), join.kind.keeps_unmatched());
        join.conditions = join.conditions.into_iter().flat_map(Expr::into_conjuncts).collect();
        let mut take = |can_go: bool, columns: std::ops::Range<usize>| -> Vec<Expr> {
            let taken = join.conditions.extract_if(.., |condition| {
                can_go && !condition.is_volatile() && condition.reads_only(columns.clone())
            });
            taken.map(|condition| condition.shifted(-(columns.start as isize))).collect()
        };
        let (left, right) =
            (self.filter(take(!keeps_left, 0..width))?, right.filter(take(!keeps_right, width..usize::MAX))?);
        let side = |plan: &Plan, padded: bool| -> Vec<Field> {
            plan.fields
                .iter()
                .map(|field| Field::new(&field.name, field.ty.with_nullable(field.ty.nullable || padded)))
                .collect()
        };
        let mut fields = side(&left, keeps_right);
        match join.kind {
            JoinKind::Mark => fields.push(Field::new("", TypeKind::Boolean.not_null())),
            kind if kind.pairs() => fields.extend(side(&right, keeps_left)),
            _ => {}
        }
        Ok(Plan::new(Node::Join(join), vec![left, right], fields).rebuilt())
    }
}

fn inline(condition: &Expr, columns: &[Expr]) -> Option<Expr> {
    let mut size = condition.size;
    condition.for_each_column(&mut |column| size += columns[column].size);
    (size <= MAX_INLINED_SIZE).then(|| condition.inline(columns).ok())?.filter(|inlined| !inlined.is_volatile())
}

/// Takes a comparison of the rank with a number into the rank's range. Returns whether it was one.
fn narrow(rank: &mut Rank, condition: &Expr, column: usize) -> bool {
    let (Op::Call(callee), [a, b]) = (&condition.op, &condition.args[..]) else { return false };
    let (number, flipped) = match (a.constant(), b.constant()) {
        (None, Some(Value::Int(number))) if a.as_column() == Some(column) => (i128::from(*number), false),
        (Some(Value::Int(number)), None) if b.as_column() == Some(column) => (i128::from(*number), true),
        _ => return false,
    };
    let (low, high) = match (callee.name.as_str(), flipped) {
        ("=", _) => (number, number),
        ("<", false) | (">", true) => (1, number - 1),
        ("<=", false) | (">=", true) => (1, number),
        (">", false) | ("<", true) => (number + 1, i128::MAX),
        (">=", false) | ("<=", true) => (number, i128::MAX),
        _ => return false,
    };
    let [low, high] = [low, high].map(|end| end.clamp(0, u64::MAX.into()) as u64);
    rank.range = low.max(*rank.range.start())..=high.min(*rank.range.end());
    true
}
