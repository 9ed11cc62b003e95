//! Binds UNION, INTERSECT and EXCEPT.

use super::pending::not_distinct;
use super::query::width_mismatch;
use super::{Binder, grouping};
use crate::data::{SqlType, TypeKind};
use crate::error::{Result, Span};
use crate::expr::Expr;
use crate::function::aggregate::AggregateCall;
use crate::function::scalar;
use crate::plan::{Clock, Field, JoinKind, Node, Plan};
use crate::sql::ast::QueryBody;

impl Binder<'_> {
    /// The plans, each ending in a projection to the columns that they have in common, and those columns.
    fn aligned(&mut self, bodies: &[QueryBody]) -> Result<(Vec<Plan>, Vec<Field>)> {
        let inputs = bodies.iter().map(|body| Ok(self.body(body, &[])?.0)).collect::<Result<Vec<_>>>()?;
        let mut fields = inputs[0].fields.clone();
        for (input, body) in inputs.iter().zip(bodies) {
            if input.fields.len() != fields.len() {
                return Err(width_mismatch("query", input.fields.len(), fields.len()).at(body.span()));
            }
            for (field, other) in fields.iter_mut().zip(&input.fields) {
                // A watermark holds for a union only if it holds for every input.
                if field.clock != other.clock || field.ty.kind != other.ty.kind {
                    field.clock = Clock::EndOfInput;
                }
                field.window = field.window.take().filter(|window| Some(window) == other.window.as_ref());
                field.ty = SqlType::common_of([&field.ty, &other.ty]).map_err(|error| error.at(body.span()))?;
            }
        }
        let convert = |(input, body): (Plan, &QueryBody)| {
            let cast = |(column, field): (Expr, &Field)| {
                Ok((field.name.clone(), column.cast(&field.ty.kind, self.zone, body.span())?))
            };
            let columns = input.references().zip(&fields).map(cast).collect::<Result<_>>()?;
            Ok(input.project(columns))
        };
        Ok((inputs.into_iter().zip(bodies).map(convert).collect::<Result<_>>()?, fields.clone()))
    }

    pub(super) fn union(&mut self, bodies: &[QueryBody], distinct: bool) -> Result<Plan> {
        let (inputs, fields) = self.aligned(bodies)?;
        let union = Plan::new(Node::Union, inputs, fields);
        Ok(if distinct { grouping::distinct(union, self.ttl, bodies[0].span()) } else { union })
    }

    pub(super) fn comparison(&mut self, bodies: &[QueryBody; 2], except: bool, distinct: bool) -> Result<Plan> {
        let (span, (mut inputs, fields)) = (bodies[1].span(), self.aligned(bodies)?);
        if !distinct {
            return self.counted_comparison(inputs, fields, except, span);
        }
        let [right, left] = [1, 0].map(|side| grouping::distinct(inputs.remove(side), self.ttl, span));
        let pairs = left.references().zip(right.references());
        let conditions =
            pairs.map(|(a, b)| not_distinct(a, b.shifted(fields.len() as isize), span)).collect::<Result<_>>()?;
        left.join(right, self.join_node(if except { JoinKind::Anti } else { JoinKind::Semi }, conditions, span))
    }

    /// INTERSECT ALL or EXCEPT ALL: counts each row on each side, and repeats it as often as is left.
    fn counted_comparison(&self, inputs: Vec<Plan>, mut fields: Vec<Field>, except: bool, span: &Span) -> Result<Plan> {
        let (width, names) = (fields.len(), fields.iter().map(|field| field.name.clone()).collect::<Vec<_>>());
        let marked =
            inputs.into_iter().zip([true, false]).map(|(input, is_left)| input.extend([Expr::boolean(is_left)]).0);
        fields.push(Field::new("", TypeKind::Boolean.not_null()));
        let union = Plan::new(Node::Union, marked.collect(), fields);
        let is_left = union.reference(width);
        let counts = [is_left.clone(), scalar::call("NOT", vec![is_left], self.zone, span)?].map(|side| {
            let mut count = AggregateCall::new("COUNT", Vec::new(), false, self.zone, span)?;
            count.filter = Some(side);
            Ok(count)
        });
        let keys = union.references().take(width).collect();
        let counted = grouping::aggregate(union, keys, counts.into_iter().collect::<Result<_>>()?, self.ttl, span);
        let times = scalar::call(
            if except { "-" } else { "LEAST" },
            counted.references().skip(width).collect(),
            self.zone,
            span,
        )?;
        let repeated = super::from::unnest(counted, times, false);
        let columns = names.into_iter().zip(repeated.references()).collect();
        Ok(repeated.project(columns))
    }
}
