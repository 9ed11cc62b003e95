//! Evaluates an expression on a whole batch.
//!
//! CASE, COALESCE, AND and OR hand each argument the set of rows that still need it, so they are lazy without
//! ever copying the batch.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, new_null_array};
use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::kernel::{Args, Operand};
use super::{Expr, Op};
use crate::data::{ChangeBatch, column};
use crate::error::{Error, Result};

impl Expr {
    /// A value for each row. `now` is the batch's processing time.
    pub fn eval(&self, batch: &ChangeBatch, now: i64) -> Result<ArrayRef> {
        Evaluation { batch, now }.column(self, None)
    }
}

impl Args<'_> {
    /// Evaluates expressions whose columns are these arguments.
    pub fn evaluate(&self, exprs: &[Expr]) -> Result<Vec<ArrayRef>> {
        let columns = (0..self.operands.len()).map(|index| self.column(index)).collect::<Result<_>>()?;
        let evaluation = Evaluation { batch: &ChangeBatch::inserts(columns, self.rows), now: self.now };
        exprs.iter().map(|expr| evaluation.column(expr, self.needed)).collect()
    }
}

struct Evaluation<'a> {
    batch: &'a ChangeBatch,
    now: i64,
}

type Needed<'a> = Option<&'a BooleanBuffer>;

impl Evaluation<'_> {
    fn column(&self, expr: &Expr, needed: Needed) -> Result<ArrayRef> {
        self.operand(expr, needed)?.into_column(self.batch.rows)
    }

    /// What is in the rows that are not needed is unspecified.
    fn operand(&self, expr: &Expr, needed: Needed) -> Result<Operand> {
        let array = match &expr.op {
            Op::Literal(_, array) => return Ok(Operand { array: array.clone(), constant: true }),
            Op::Column(index) => self.batch.columns[*index].clone(),
            Op::Call(callee) => {
                let operands = expr.args.iter().map(|arg| self.operand(arg, needed)).collect::<Result<Vec<_>>>()?;
                let args = Args {
                    operands: &operands,
                    rows: self.batch.rows,
                    now: self.now,
                    arrivals: self.batch.arrivals.as_deref(),
                    needed,
                    skip_nulls: true,
                };
                (callee.kernel.run)(&args).map_err(|error| error.at(&callee.span))?
            }
            Op::And => self.connect(&expr.args, false, needed)?,
            Op::Or => self.connect(&expr.args, true, needed)?,
            Op::Case | Op::Coalesce => self.choose(expr, needed)?,
            Op::Outer { .. } | Op::Pending(_) => {
                return Err(Error::invalid("a subquery or an outer column cannot stand here"));
            }
        };
        Ok(Operand { array, constant: false })
    }

    fn all_of(&self, needed: Needed) -> BooleanBuffer {
        needed.cloned().unwrap_or_else(|| BooleanBuffer::new_set(self.batch.rows))
    }

    /// A term with the `decisive` value settles a row: FALSE for AND, TRUE for OR.
    fn connect(&self, terms: &[Expr], decisive: bool, needed: Needed) -> Result<ArrayRef> {
        let mut open = self.all_of(needed);
        let mut known = BooleanBuffer::new_set(self.batch.rows);
        for (index, term) in terms.iter().enumerate() {
            let values = self.column(term, if index == 0 { needed } else { Some(&open) })?;
            let (valid, values) = (column::is_valid(&values), values.as_boolean().values());
            open = &open & &!&(&valid & &(if decisive { values.clone() } else { !values }));
            known = &known & &valid;
            if open.count_set_bits() == 0 {
                break;
            }
        }
        let settled = !&open;
        let nulls = Some(NullBuffer::new(&known | &settled)).filter(|nulls| nulls.null_count() > 0);
        Ok(Arc::new(BooleanArray::new(if decisive { settled } else { open }, nulls)))
    }

    /// Gives each row the first branch that applies to it.
    fn choose(&self, expr: &Expr, needed: Needed) -> Result<ArrayRef> {
        let mut open = self.all_of(needed);
        let mut results = vec![new_null_array(&expr.ty.kind.arrow(), 1)];
        let mut picks = vec![(0, 0); self.batch.rows];
        for branch in expr.args.chunks(if expr.op == Op::Case { 2 } else { 1 }) {
            let (taken, result) = match branch {
                [condition, result] => {
                    let taken = &open & &column::is_true(&self.column(condition, Some(&open))?);
                    if taken.count_set_bits() == 0 {
                        continue;
                    }
                    let result = self.operand(result, Some(&taken))?;
                    (taken, result)
                }
                _ => match self.operand(&branch[0], Some(&open))? {
                    result if !result.constant => (&open & &column::is_valid(&result.array), result),
                    result if result.array.is_null(0) => continue,
                    result => (open.clone(), result),
                },
            };
            taken.set_indices().for_each(|row| picks[row] = (results.len(), if result.constant { 0 } else { row }));
            results.push(result.array);
            open = &open & &!&taken;
            if open.count_set_bits() == 0 {
                break;
            }
        }
        Ok(arrow_select::interleave::interleave(&results.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &picks)?)
    }
}
