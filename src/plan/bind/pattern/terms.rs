//! Binds the expressions of DEFINE and MEASURES. Each part that reads the match becomes a term, and a made-up column
//! takes its place in the syntax tree, so that the rest is bound like any other expression.
//!
//! As in Flink, FIRST and LAST move each column inside them, and not the value of their whole argument.

use super::{find_variable, no_such_variable};
use crate::data::{SqlType, TypeKind};
use crate::error::{Error, Result, Span};
use crate::expr::Expr;
use crate::function::aggregate::{self, AggregateCall};
use crate::plan::bind::Context;
use crate::plan::bind::expr::ExprBinder;
use crate::plan::bind::scope::Scope;
use crate::plan::current_watermark;
use crate::plan::pattern::{Place, Rows, Source, Term, Total, Variable};
use crate::sql::ast::{self, ExprKind, Ident};

/// A partial match remembers as many rows as a condition reaches back over.
const MAX_OFFSET_IN_DEFINE: usize = 1_000;

/// What all the expressions of one MATCH_RECOGNIZE share.
pub struct Reads<'a> {
    pub context: Context<'a>,
    pub input: &'a Scope,
    pub names: &'a [String],
    pub sources: Vec<Source>,
}

impl Reads<'_> {
    pub fn source(&mut self, column: usize, back: usize) -> usize {
        place_in(&mut self.sources, Source { column, back })
    }
}

fn place_in<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

/// What the calls around a column say about its row.
#[derive(Clone, Copy)]
struct Around {
    /// FIRST or LAST: whether it is the former, and the offset.
    step: Option<(bool, usize)>,
    back: usize,
    running: bool,
    in_aggregate: bool,
}

pub struct Terms<'r, 'a> {
    reads: &'r mut Reads<'a>,
    /// The variable that is being defined.
    defined: Option<Variable>,
    running: bool,
    terms: Vec<Term>,
    /// The made-up columns so far.
    scope: Scope,
    /// The variable of each column so far, where one was named.
    variables: Vec<Option<Variable>>,
    /// The columns of the aggregate that is being bound.
    aggregated: Vec<usize>,
}

fn children(expr: &mut ast::Expr) -> Vec<&mut ast::Expr> {
    match &mut expr.kind {
        ExprKind::Call(call) => call.args.iter_mut().chain(call.filter.as_deref_mut()).collect(),
        ExprKind::And(terms) | ExprKind::Or(terms) => terms.iter_mut().collect(),
        ExprKind::Case { operand, branches, otherwise } => {
            let branches = branches.iter_mut().flat_map(|(tests, result)| tests.iter_mut().chain([result]));
            operand.as_deref_mut().into_iter().chain(branches).chain(otherwise.as_deref_mut()).collect()
        }
        ExprKind::Cast { input, .. } | ExprKind::Field { input, .. } => vec![input],
        ExprKind::Between { input, low, high } => vec![input, low, high],
        ExprKind::In { input, list } => [&mut **input].into_iter().chain(list).collect(),
        // Subqueries and OVER are refused when they are bound.
        _ => Vec::new(),
    }
}

impl<'r, 'a> Terms<'r, 'a> {
    pub fn of_definition(reads: &'r mut Reads<'a>, variable: Variable) -> Self {
        Terms { defined: Some(variable), ..Terms::of_measures(reads, true) }
    }

    pub fn of_measures(reads: &'r mut Reads<'a>, running: bool) -> Self {
        let (terms, variables, aggregated) = Default::default();
        Terms { reads, defined: None, running, terms, scope: Scope::default(), variables, aggregated }
    }

    pub fn finish(self) -> Vec<Term> {
        self.terms
    }

    /// An expression over the terms.
    pub fn bind(&mut self, written: &ast::Expr) -> Result<Expr> {
        let mut expr = written.clone();
        self.scope.columns.clear();
        self.rewrite(&mut expr, Around { step: None, back: 0, running: self.running, in_aggregate: false })?;
        if self.defined.is_some() { self.binder().condition(&expr) } else { self.binder().bind(&expr) }
    }

    /// An input column of the row that is emitted, with its name.
    pub fn passed_on(&mut self, column: usize) -> (String, Expr) {
        let place = Place { rows: Rows { variable: None, running: self.running }, from_first: false, offset: 0 };
        let (term, input) = (Term::Column(place, self.reads.source(column, 0)), &self.reads.input.columns[column]);
        (input.name.clone(), self.term(term, input.expr.ty.clone()))
    }

    fn binder(&self) -> ExprBinder<'_, '_, 'a> {
        ExprBinder::new(&self.scope, self.reads.context, if self.defined.is_some() { "DEFINE" } else { "MEASURES" })
    }

    fn term(&mut self, term: Term, ty: SqlType) -> Expr {
        Expr::column(place_in(&mut self.terms, term), ty)
    }

    /// A made-up column that has this value, or these fields of it.
    fn stand_in(&mut self, value: Expr, fields: &[Ident], span: &Span) -> ExprKind {
        let text = format!("\0{}", self.scope.columns.len());
        self.scope.columns.extend(Scope::new(None, [(text.clone(), value)]).columns);
        ExprKind::Name([Ident { text, span: span.clone() }].into_iter().chain(fields.iter().cloned()).collect())
    }

    fn rewrite(&mut self, expr: &mut ast::Expr, around: Around) -> Result<()> {
        let span = expr.span.clone();
        let rewritten = match &mut expr.kind {
            ExprKind::Name(parts) => Some(self.column(parts, around, &span)?),
            ExprKind::Call(call) => self.call(call, around, &span).map_err(|error| error.at(&span))?,
            _ => None,
        };
        match rewritten {
            Some(kind) => expr.kind = kind,
            None => children(expr).into_iter().try_for_each(|child| self.rewrite(child, around))?,
        }
        Ok(())
    }

    fn place(&mut self, variable: Option<Variable>, around: Around) -> Place {
        let (from_first, offset) = around.step.unwrap_or((false, 0));
        self.variables.push(variable);
        Place { rows: Rows { variable, running: around.running }, from_first, offset }
    }

    fn column(&mut self, parts: &[Ident], around: Around, span: &Span) -> Result<ExprKind> {
        let (input, names) = (self.reads.input, self.reads.names);
        let variable = if parts.len() > 1 { find_variable(&parts[0], names)? } else { None };
        let of_variable = if variable.is_some() { input.column(None, &parts[1])? } else { None };
        let (variable, column, fields) = match (of_variable, parts) {
            (Some(column), _) => (variable, column, &parts[2..]),
            _ => match (input.find(parts)?, parts) {
                (Some((column, fields)), _) => (None, column, fields),
                _ if variable.is_some() => return Err(input.missing(&parts[1..2])),
                (None, [first, _, ..]) if input.table(first)?.is_none() => return Err(no_such_variable(first, names)),
                // It may be a constant such as PI.
                _ => {
                    let written = ast::Expr { kind: ExprKind::Name(parts.to_vec()), span: span.clone() };
                    let constant = ExprBinder::new(input, self.reads.context, "").bind(&written)?;
                    return Ok(self.stand_in(constant, &[], span));
                }
            },
        };
        let position = column.expr.as_column().ok_or_else(|| Error::internal("a relation's scope has only columns"))?;
        let (source, place) = (self.reads.source(position, around.back), self.place(variable, around));
        let ty = column.expr.ty.with_nullable(true);
        let value = match around.in_aggregate {
            true => Expr::column(place_in(&mut self.aggregated, source), ty),
            false => self.term(Term::Column(place, source), ty),
        };
        Ok(self.stand_in(value, fields, span))
    }

    /// What takes the place of a call that reads the match.
    fn call(&mut self, call: &mut ast::Call, around: Around, span: &Span) -> Result<Option<ExprKind>> {
        let name = call.name.text.clone();
        let is_nested = around.step.is_some() || around.in_aggregate;
        let is_aggregate = aggregate::exists(&name);
        if matches!(&*name, "FIRST" | "LAST") && is_nested || is_aggregate && (is_nested || around.back > 0) {
            return Err(Error::invalid(format!("{name} cannot stand inside FIRST, LAST, PREV or an aggregate"))
                .hint("apply it to a column, as in LAST(A.price) or SUM(A.price)"));
        }
        if is_aggregate {
            return self.total(call, around, span).map(Some);
        }
        // Those that take no such clause are refused when they are bound.
        if call.distinct || call.ignore_nulls || call.filter.is_some() {
            return Ok(None);
        }
        let value = match (&*name, &mut call.args[..]) {
            ("FIRST" | "LAST" | "PREV" | "NEXT", _) => return self.navigation(call, around).map(Some),
            ("RUNNING" | "FINAL", [inner]) => {
                if name == "FINAL" && self.defined.is_some() {
                    let error = Error::invalid("FINAL cannot be used in DEFINE, where the match is not complete");
                    return Err(error.hint("remove FINAL"));
                }
                self.rewrite(inner, Around { running: self.running && name == "RUNNING", ..around })?;
                return Ok(Some(inner.kind.clone()));
            }
            (current_watermark::NAME, _) => {
                let error = Error::unsupported(format!("{name} in MATCH_RECOGNIZE"));
                return Err(error.hint("compute it in a subquery, and match on that column"));
            }
            ("MATCH_PROCTIME", []) => {
                call.name.text = "PROCTIME".into();
                return Ok(None);
            }
            ("CLASSIFIER" | "MATCH_NUMBER" | "MATCH_ROWTIME", args) => self.property(&name, args, around)?,
            _ => return Ok(None),
        };
        Ok(Some(self.stand_in(value, &[], span)))
    }

    /// What is known of the match itself.
    fn property(&mut self, name: &str, args: &[ast::Expr], around: Around) -> Result<Expr> {
        if around.in_aggregate || around.back > 0 {
            return Err(Error::unsupported(format!("{name} inside PREV or an aggregate")));
        }
        Ok(match (name, args, self.defined) {
            ("MATCH_ROWTIME", [] | [_], _) => {
                if self.defined.is_some() {
                    return Err(Error::unsupported("MATCH_ROWTIME in DEFINE").hint("name the time column"));
                }
                let mut times = Terms::of_measures(self.reads, false);
                let kind = match args.first().map(|time| times.bind(time)).transpose()?.map(|time| time.ty.kind) {
                    Some(TypeKind::TimestampLtz(_)) => TypeKind::TimestampLtz(3),
                    None | Some(TypeKind::Timestamp(_) | TypeKind::Date) => TypeKind::Timestamp(3),
                    Some(kind) => {
                        return Err(Error::invalid(format!("MATCH_ROWTIME takes the time column, not {kind}")));
                    }
                };
                self.term(Term::Time, kind.not_null())
            }
            (_, [_, ..], _) => return Err(Error::invalid(format!("{name} has too many arguments"))),
            ("CLASSIFIER", _, Some(variable)) if around.step.is_none() => {
                Expr::literal(self.reads.names[usize::from(variable)].as_str().into(), TypeKind::STRING.not_null())
            }
            (_, _, Some(_)) => return Err(Error::unsupported(format!("this use of {name} in DEFINE"))),
            ("CLASSIFIER", ..) => {
                let place = self.place(None, around);
                self.term(Term::Classifier(place), TypeKind::STRING.nullable_if(place.offset > 0))
            }
            _ => self.term(Term::Number, TypeKind::BigInt.not_null()),
        })
    }

    /// The one variable of the columns that were met after the first `known`.
    fn sole_variable(&self, known: usize, name: &str) -> Result<Option<Variable>> {
        let variables = &self.variables[known..];
        if variables.iter().any(|variable| *variable != variables[0]) {
            let error = Error::invalid(format!("the columns in {name} must all be of one pattern variable"));
            return Err(error.hint(format!("call {name} once for each variable")));
        }
        Ok(variables.first().copied().flatten())
    }

    fn navigation(&mut self, call: &mut ast::Call, around: Around) -> Result<ExprKind> {
        let name = call.name.text.as_str();
        let (value, offset) = match &mut call.args[..] {
            [value] => (value, usize::from(matches!(name, "PREV" | "NEXT"))),
            [value, offset] => (value, self.offset(offset)?),
            _ => {
                let error = Error::invalid(format!("{name} has the wrong number of arguments"));
                return Err(error.hint(format!("write {name}(A.price) or {name}(A.price, 2)")));
            }
        };
        let inside = match name {
            "NEXT" if offset > 0 => {
                return Err(Error::unsupported("NEXT").hint("give the next row a variable of its own in the pattern"));
            }
            "PREV" | "NEXT" => Around { back: around.back.saturating_add(offset), ..around },
            _ if self.defined.is_some() && offset > MAX_OFFSET_IN_DEFINE => {
                let error =
                    Error::invalid(format!("in DEFINE, {name} takes an offset of at most {MAX_OFFSET_IN_DEFINE}"));
                return Err(error.hint("PREV reaches any number of rows back"));
            }
            _ => Around { step: Some((name == "FIRST", offset)), ..around },
        };
        let known = self.variables.len();
        self.rewrite(value, inside)?;
        self.sole_variable(known, name)?;
        if self.variables.len() == known {
            return Err(Error::invalid(format!("{name} needs a column")).hint(format!("write {name}(A.price)")));
        }
        Ok(value.kind.clone())
    }

    fn offset(&self, written: &ast::Expr) -> Result<usize> {
        let bound = ExprBinder::new(self.reads.input, self.reads.context, "an offset").bind(written)?;
        let offset = bound.constant().and_then(|value| value.as_int()).filter(|_| bound.ty.kind.is_integer());
        offset
            .and_then(|offset| usize::try_from(offset).ok())
            .ok_or_else(|| Error::invalid("an offset is a constant number of rows, from 0 up").at(&written.span))
    }

    fn total(&mut self, call: &mut ast::Call, around: Around, span: &Span) -> Result<ExprKind> {
        let (known, inside) = (self.variables.len(), Around { in_aggregate: true, ..around });
        call.args.iter_mut().chain(call.filter.as_deref_mut()).try_for_each(|arg| self.rewrite(arg, inside))?;
        let rows = Rows { variable: self.sole_variable(known, &call.name.text)?, running: around.running };
        let mut binder = self.binder();
        let mut bound = AggregateCall::new(&call.name.text, binder.bind_all(&call.args)?, true, binder.zone, span)?;
        bound.filter = call.filter.as_ref().map(|filter| binder.condition(filter)).transpose()?;
        (bound.distinct, bound.ignore_nulls) = (call.distinct, call.ignore_nulls);
        let (ty, columns) = (bound.ty.clone(), std::mem::take(&mut self.aggregated));
        let value = self.term(Term::Total(Total { rows, call: bound, columns }.into()), ty);
        Ok(self.stand_in(value, &[], span))
    }
}
