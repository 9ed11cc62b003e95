//! Evaluates conditions before any thread asks, once for each batch.
//!
//! That is possible in a state where a condition reads only the tested row and the one before it. So it is for
//! `LAST(A.x, 1)` in `A+`, which is NULL at the start and the row before from then on.

use arrow_array::{ArrayRef, new_null_array};

use super::memory::{Known, Layout, Recall};
use crate::data::{ChangeBatch, column};
use crate::error::Result;
use crate::expr::Expr;
use crate::operator::held_rows::HeldRows;
use crate::plan::pattern::{Match, Term, Variable, Variables};

/// A bit for each form of a condition.
pub type Forms = u64;

/// Where a form finds a column.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Tested,
    Previous,
    Null,
}

/// A condition as it is in some states.
#[derive(PartialEq)]
struct Form {
    variable: Variable,
    inputs: Vec<(Origin, usize)>,
}

/// How the conditions that a state needs are evaluated.
#[derive(Default)]
struct Needs {
    /// Each with the number of its form.
    foreseen: Vec<(Variable, u8)>,
    on_demand: Variables,
}

pub struct Foresight {
    /// For each variable.
    exprs: Vec<Expr>,
    /// A form is gone once it has failed.
    forms: Vec<Option<Form>>,
    /// For each state.
    needs: Vec<Needs>,
}

fn form(pattern: &Match, layout: &Layout, variable: Variable, known: &[Known]) -> Option<Form> {
    let input = |term: &Term| {
        let Term::Column(place, column) = term else { return None };
        let recall = layout.recall(*place, variable);
        let origin = match recall {
            Recall::Tested => Origin::Tested,
            Recall::Slot(slot) | Recall::SlotOrTested { slot, .. } => match (layout.known_of(slot, known), recall) {
                (Known::Nothing, _) => return None,
                (Known::Previous, _) => Origin::Previous,
                (Known::Empty, Recall::SlotOrTested { after: None, .. }) => Origin::Tested,
                (Known::Empty, _) => Origin::Null,
            },
        };
        Some((origin, *column))
    };
    Some(Form {
        variable,
        inputs: pattern.conditions[usize::from(variable)].terms.iter().map(input).collect::<Option<_>>()?,
    })
}

impl Foresight {
    pub fn new(pattern: &Match, layout: &Layout) -> Foresight {
        let (mut forms, mut all_needs) = (Vec::new(), Vec::new());
        for (state, known) in pattern.automaton.states.iter().zip(layout.known(&pattern.automaton)) {
            let mut needs = Needs::default();
            for variable in (0..pattern.names.len() as Variable).filter(|variable| state.needs >> variable & 1 == 1) {
                let form = form(pattern, layout, variable, &known);
                let number = forms.iter().position(|known| *known == form).unwrap_or(forms.len());
                if form.is_none() || number == Forms::BITS as usize {
                    needs.on_demand |= 1 << variable;
                    continue;
                }
                needs.foreseen.push((variable, number as u8));
                forms.extend((number == forms.len()).then_some(form));
            }
            all_needs.push(needs);
        }
        Foresight { exprs: pattern.conditions.iter().map(|it| it.expr.clone()).collect(), forms, needs: all_needs }
    }

    /// The conditions that a thread in this state must ask about.
    #[inline]
    pub fn on_demand(&self, state: u32) -> Variables {
        self.needs[state as usize].on_demand
    }

    /// Which of the others hold, for a row for which these forms do.
    #[inline]
    pub fn truths(&self, state: u32, holding: Forms) -> Variables {
        let foreseen = self.needs[state as usize].foreseen.iter();
        foreseen.fold(0, |truths, (variable, form)| truths | (holding >> form & 1) << variable)
    }

    /// The forms that hold for each row. `previous` has the row before each, if a thread may have taken it.
    pub fn evaluate(
        &mut self,
        batch: &ChangeBatch,
        previous: &[u32],
        store: &mut HeldRows,
        now: i64,
    ) -> Result<Vec<Forms>> {
        let (mut holding, mut before) = (vec![0; batch.rows], vec![None; batch.columns.len()]);
        for number in 0..self.forms.len() {
            let Some(Form { variable, inputs }) = &self.forms[number] else { continue };
            let input = |(origin, column): &(Origin, usize)| -> Result<ArrayRef> {
                Ok(match (origin, &mut before[*column]) {
                    (Origin::Tested, _) => batch.columns[*column].clone(),
                    (Origin::Null, _) => new_null_array(batch.columns[*column].data_type(), batch.rows),
                    (Origin::Previous, Some(gathered)) => ArrayRef::clone(gathered),
                    (Origin::Previous, slot) => slot.insert(store.gather_column(*column, previous)?).clone(),
                })
            };
            let inputs = ChangeBatch::inserts(inputs.iter().map(input).collect::<Result<_>>()?, batch.rows);
            match self.exprs[usize::from(*variable)].eval(&inputs, now) {
                Ok(holds) => column::is_true(&holds).set_indices().for_each(|row| holding[row] |= 1 << number),
                // No thread may ever ask about the row at fault.
                Err(_) => self.give_up(number),
            }
        }
        Ok(holding)
    }

    fn give_up(&mut self, number: usize) {
        self.forms[number] = None;
        for needs in &mut self.needs {
            let lost = needs.foreseen.extract_if(.., |(_, form)| usize::from(*form) == number);
            needs.on_demand |= lost.fold(0, |lost, (variable, _)| lost | 1 << variable);
        }
    }
}
