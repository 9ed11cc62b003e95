//! Lowers `sqlparser`'s queries.

use std::cell::{Cell, RefCell};

use sqlparser::ast::{self as parsed, Spanned};

use super::ast::{Alias, Ident, Limit, ObjectName, OrderKey, Query, QueryBody, Relation, Select, SelectItem};
use super::dialect::FlinkDialect;
use super::hints;
use super::tokens::Positions;
use crate::error::{Error, Result, Span};

pub struct Lowering<'a> {
    pub positions: Positions,
    pub dialect: &'a FlinkDialect,
    /// How many expressions are being lowered, one inside the other.
    pub depth: Cell<usize>,
    /// The WINDOW clause of the SELECT that is being lowered.
    pub named_windows: RefCell<Vec<parsed::NamedWindowDefinition>>,
}

/// Fails at the first clause that is present.
pub fn refuse(clauses: &[(bool, &str)]) -> Result<()> {
    clauses.iter().find(|(present, _)| *present).map_or(Ok(()), |(_, clause)| Err(Error::unsupported(clause)))
}

fn is_all(quantifier: &parsed::SetQuantifier) -> Result<bool> {
    match quantifier {
        parsed::SetQuantifier::All => Ok(true),
        parsed::SetQuantifier::Distinct | parsed::SetQuantifier::None => Ok(false),
        _ => Err(Error::unsupported("BY NAME")),
    }
}

impl<'a> Lowering<'a> {
    pub fn new(positions: Positions, dialect: &'a FlinkDialect) -> Self {
        Lowering { positions, dialect, depth: Cell::new(0), named_windows: RefCell::default() }
    }

    pub fn span(&self, node: &impl Spanned) -> Span {
        self.positions.span(node.span())
    }

    pub fn ident(&self, ident: &parsed::Ident) -> Ident {
        Ident { text: ident.value.clone(), span: self.positions.span(ident.span) }
    }

    pub fn object_name<'p>(&self, parts: impl IntoIterator<Item = &'p parsed::Ident>) -> Result<ObjectName> {
        let mut qualifiers = Vec::new();
        for part in parts {
            if part.quote_style == Some('\'') {
                let error = Error::unsupported("a path as a table");
                let error = if part.span.start.line > 0 { error.at(&self.ident(part).span) } else { error };
                return Err(
                    error.hint("declare it: CREATE TABLE t (...) WITH ('connector' = 'filesystem', 'path' = ...)")
                );
            }
            qualifiers.push(self.ident(part));
        }
        let name = qualifiers.pop().ok_or_else(|| Error::invalid("expected the name of a table"))?;
        Ok(ObjectName { qualifiers, name })
    }

    pub fn alias(&self, alias: &parsed::TableAlias) -> Result<Alias> {
        let parsed::TableAlias { explicit: _, name, columns, at } = alias;
        let typed = columns.iter().any(|column| column.data_type.is_some());
        refuse(&[(at.is_some(), "AT in an alias"), (typed, "types in an alias")])?;
        Ok(Alias { name: self.ident(name), columns: columns.iter().map(|column| self.ident(&column.name)).collect() })
    }

    pub fn query(&self, query: &parsed::Query) -> Result<Query> {
        let parsed::Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        refuse(&[
            (with.as_ref().is_some_and(|with| with.recursive), "WITH RECURSIVE"),
            (!locks.is_empty() || for_clause.is_some(), "FOR after a query"),
            (settings.is_some() || format_clause.is_some() || !pipe_operators.is_empty(), "this clause after a query"),
        ])?;
        let with = with.iter().flat_map(|with| &with.cte_tables).map(|cte| {
            let parsed::Cte { alias, query, from, materialized, closing_paren_token: _ } = cte;
            refuse(&[(from.is_some() || materialized.is_some(), "this form of WITH")])?;
            Ok((self.alias(alias)?, self.query(query)?))
        });
        let (with, body) = (with.collect::<Result<_>>()?, self.body(body)?);
        let order_by = order_by.as_ref().map_or(Ok(Vec::new()), |order_by| self.order_by(order_by))?;
        let limit = self.limit(limit_clause.as_ref(), fetch.as_ref(), body.span())?;
        Ok(Query { with, body, order_by, limit })
    }

    fn body(&self, body: &parsed::SetExpr) -> Result<QueryBody> {
        match body {
            parsed::SetExpr::Select(select) => {
                let span = self.span(&select.select_token.0);
                Ok(QueryBody::Select(self.select(select, &span).map_err(|error| error.at(&span))?.into()))
            }
            parsed::SetExpr::Query(query) => Ok(QueryBody::Nested(self.query(query)?.into())),
            parsed::SetExpr::Values(values) => {
                let rows = values.rows.iter().map(|row| {
                    let span = self.span(&row.opening_token.0).to(&self.span(&row.closing_token.0));
                    Ok((self.exprs(&row.content)?, span))
                });
                Ok(QueryBody::Values(rows.collect::<Result<_>>()?))
            }
            parsed::SetExpr::SetOperation { op: parsed::SetOperator::Union, .. } => self.union(body),
            parsed::SetExpr::SetOperation { left, op, set_quantifier, right } => Ok(QueryBody::Comparison {
                inputs: [self.body(left)?, self.body(right)?].into(),
                except: *op != parsed::SetOperator::Intersect,
                distinct: !is_all(set_quantifier)?,
            }),
            parsed::SetExpr::Table(table) => self.whole_table(table),
            _ => Err(Error::invalid("expected SELECT or VALUES")),
        }
    }

    /// `TABLE t` is `SELECT * FROM t`.
    fn whole_table(&self, table: &parsed::Table) -> Result<QueryBody> {
        let name = self.object_name(table.schema_name.iter().chain(&table.table_name))?;
        let span = name.name.span.clone();
        Ok(QueryBody::Select(Box::new(Select {
            items: vec![SelectItem::Star { qualifier: Vec::new(), except: Vec::new(), span: span.clone() }],
            from: Some(Relation { kind: self.named(name)?, alias: None }),
            span,
            distinct: false,
            filter: None,
            group_by: None,
            having: None,
            qualify: None,
            state_ttl: Vec::new(),
        })))
    }

    /// Flattens a chain of unions. A UNION removes the duplicates of all before it, so only the last one counts.
    fn union(&self, mut body: &parsed::SetExpr) -> Result<QueryBody> {
        let (mut all, mut distinct) = (Vec::new(), Vec::new());
        while let parsed::SetExpr::SetOperation { left, op: parsed::SetOperator::Union, set_quantifier, right } = body {
            let is_all = is_all(set_quantifier)? && distinct.is_empty();
            (if is_all { &mut all } else { &mut distinct }).push(self.body(right)?);
            body = left;
        }
        let mut first = self.body(body)?;
        for (mut inputs, distinct) in [(distinct, true), (all, false)] {
            if !inputs.is_empty() {
                inputs.push(first);
                inputs.reverse();
                first = QueryBody::Union { inputs, distinct };
            }
        }
        Ok(first)
    }

    fn select(&self, select: &parsed::Select, span: &Span) -> Result<Select> {
        #[rustfmt::skip]
        let parsed::Select {
            select_token: _, optimizer_hints: _, distinct, select_modifiers, top, top_before_distinct: _, projection,
            exclude, into, from, lateral_views, prewhere, selection, connect_by, group_by, cluster_by, distribute_by,
            sort_by, having, named_window, qualify, window_before_qualify: _, value_table_mode, flavor,
        } = select;
        refuse(&[
            (matches!(distinct, Some(parsed::Distinct::On(_))), "DISTINCT ON"),
            (top.is_some(), "TOP; use LIMIT"),
            (into.is_some(), "SELECT INTO; use CREATE TABLE AS"),
            (!lateral_views.is_empty(), "LATERAL VIEW"),
            (
                !(cluster_by.is_empty() && distribute_by.is_empty() && sort_by.is_empty()),
                "CLUSTER, DISTRIBUTE or SORT BY",
            ),
            (select_modifiers.is_some() || exclude.is_some() || prewhere.is_some(), "this form of SELECT"),
            (!connect_by.is_empty() || value_table_mode.is_some(), "this form of SELECT"),
            (*flavor != parsed::SelectFlavor::Standard, "FROM before SELECT"),
        ])?;
        let outer_windows = self.named_windows.replace(named_window.clone());
        let select = Select {
            span: span.clone(),
            distinct: matches!(distinct, Some(parsed::Distinct::Distinct)),
            items: projection.iter().map(|item| self.select_item(item)).collect::<Result<_>>()?,
            from: self.from(from)?,
            filter: selection.as_ref().map(|filter| self.expr(filter)).transpose()?,
            group_by: self.group_by(group_by)?,
            having: having.as_ref().map(|having| self.expr(having)).transpose()?,
            qualify: qualify.as_ref().map(|qualify| self.expr(qualify)).transpose()?,
            state_ttl: hints::of_query(self.positions.hints_after(span))?,
        };
        self.named_windows.replace(outer_windows);
        Ok(select)
    }

    fn select_item(&self, item: &parsed::SelectItem) -> Result<SelectItem> {
        use parsed::{SelectItem as Item, SelectItemQualifiedWildcardKind as Qualifier};
        let (qualifier, options) = match item {
            Item::UnnamedExpr(expr) => return Ok(SelectItem::Expr { expr: self.expr(expr)?, alias: None }),
            Item::ExprWithAlias { expr, alias } => {
                return Ok(SelectItem::Expr { expr: self.expr(expr)?, alias: Some(self.ident(alias)) });
            }
            Item::Wildcard(options) => (Vec::new(), options),
            Item::QualifiedWildcard(Qualifier::ObjectName(name), options) => {
                (name.0.iter().filter_map(|part| part.as_ident()).map(|part| self.ident(part)).collect(), options)
            }
            _ => return Err(Error::unsupported("this form of column").at(&self.span(item))),
        };
        let parsed::WildcardAdditionalOptions {
            wildcard_token,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        let others = [
            opt_ilike.is_some(),
            opt_exclude.is_some(),
            opt_replace.is_some(),
            opt_rename.is_some(),
            opt_alias.is_some(),
        ];
        refuse(&[(others.contains(&true), "this clause after *")])?;
        let except =
            opt_except.iter().flat_map(|list| [&list.first_element].into_iter().chain(&list.additional_elements));
        Ok(SelectItem::Star {
            qualifier,
            except: except.map(|name| self.ident(name)).collect(),
            span: self.span(&wildcard_token.0),
        })
    }

    fn order_by(&self, order_by: &parsed::OrderBy) -> Result<Vec<OrderKey>> {
        let parsed::OrderBy { kind: parsed::OrderByKind::Expressions(keys), interpolate: None } = order_by else {
            return Err(Error::unsupported("this form of ORDER BY"));
        };
        self.order_keys(keys)
    }

    pub fn order_keys(&self, keys: &[parsed::OrderByExpr]) -> Result<Vec<OrderKey>> {
        let keys = keys.iter().map(|parsed::OrderByExpr { expr, options, with_fill }| {
            let using = matches!(options.sort, Some(parsed::OrderBySort::Using(_)));
            refuse(&[(using || with_fill.is_some(), "this form of ORDER BY")])?;
            let descending = options.sort == Some(parsed::OrderBySort::Desc);
            // In Flink, NULL is less than any value.
            Ok(OrderKey { expr: self.expr(expr)?, descending, nulls_first: options.nulls_first.unwrap_or(!descending) })
        });
        keys.collect()
    }

    fn limit(
        &self,
        clause: Option<&parsed::LimitClause>,
        fetch: Option<&parsed::Fetch>,
        start: &Span,
    ) -> Result<Option<Limit>> {
        let (mut count, offset) = match clause {
            None => (None, None),
            Some(parsed::LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => {
                (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
            }
            Some(_) => return Err(Error::unsupported("this form of LIMIT")),
        };
        if let Some(parsed::Fetch { with_ties, percent, quantity }) = fetch {
            refuse(&[
                (*with_ties || *percent, "FETCH with TIES or PERCENT"),
                (count.is_some(), "LIMIT and FETCH together"),
            ])?;
            count = quantity.as_ref();
        }
        let number = |expr: &parsed::Expr| {
            let span = self.expr(expr)?.span;
            span.text().parse().map_err(|_| Error::invalid("expected a number of rows, such as 10").at(&span))
        };
        let written = count.or(offset);
        let offset = offset.map(number).transpose()?.unwrap_or(0);
        // FETCH FIRST ROW ONLY has no number.
        let count = count.map(number).transpose()?.or(fetch.map(|_| 1));
        let span =
            written.map_or_else(|| Ok(start.clone()), |written| self.expr(written).map(|written| written.span))?;
        Ok((written.is_some() || count.is_some()).then_some(Limit { offset, count, span }))
    }
}
