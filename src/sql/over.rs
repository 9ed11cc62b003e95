//! Lowers OVER, with the named windows that it refers to written out.

use sqlparser::ast::{self as parsed, NamedWindowDefinition, NamedWindowExpr, WindowFrameBound, WindowFrameUnits};

use super::ast::{Call, Expr, ExprKind, Frame, FrameEdge, OverClause};
use super::query::{Lowering, refuse};
use crate::error::{Error, Result, Span};

impl Lowering<'_> {
    pub fn over(&self, call: Call, window: &parsed::WindowType, span: Span) -> Result<Expr> {
        // While they are taken, a window that is written inside one of them cannot refer back to it.
        let named = self.named_windows.take();
        let window = match window {
            parsed::WindowType::WindowSpec(spec) => self.window(spec, &named, 0),
            parsed::WindowType::NamedWindow(name) => self.named_window(name, &named, 0),
        };
        self.named_windows.replace(named);
        Ok(Expr { kind: ExprKind::Over(call, window.map_err(|error| error.at(&span))?.into()), span })
    }

    /// `depth` is how many names have led here.
    fn named_window(&self, name: &parsed::Ident, named: &[NamedWindowDefinition], depth: usize) -> Result<OverClause> {
        let name = self.ident(name);
        if depth > named.len().min(super::MAX_NESTING) {
            return Err(Error::invalid(format!("window `{}` is built on itself", name.text)).at(&name.span));
        }
        let mut found = named.iter().filter(|window| window.0.value.eq_ignore_ascii_case(&name.text));
        match (found.next().map(|window| &window.1), found.next()) {
            (_, Some(again)) => {
                Err(Error::invalid(format!("window `{}` is defined twice", name.text)).at(&self.ident(&again.0).span))
            }
            (Some(NamedWindowExpr::WindowSpec(spec)), _) => self.window(spec, named, depth + 1),
            (Some(NamedWindowExpr::NamedWindow(other)), _) => self.named_window(other, named, depth + 1),
            (None, _) => Err(Error::invalid(format!("there is no window `{}`", name.text))
                .at(&name.span)
                .suggest(&name.text, named.iter().map(|window| &window.0.value))
                .hint(format!("define it: WINDOW {} AS (ORDER BY ...)", name.text))),
        }
    }

    fn window(&self, spec: &parsed::WindowSpec, named: &[NamedWindowDefinition], depth: usize) -> Result<OverClause> {
        let parsed::WindowSpec { window_name, partition_by, order_by, window_frame } = spec;
        let mut window = OverClause::default();
        if let Some(name) = window_name {
            window = self.named_window(name, named, depth)?;
            let adds = !order_by.is_empty() || window_frame.is_some();
            if !partition_by.is_empty()
                || !order_by.is_empty() && !window.order_by.is_empty()
                || adds && window.frame.is_some()
            {
                let error = Error::invalid(format!("this clause would replace a part of window `{}`", name.value));
                return Err(error.hint("a window may add only the ORDER BY or the frame that another lacks"));
            }
        }
        window.partition_by.extend(self.exprs(partition_by)?);
        window.order_by.extend(self.order_keys(order_by)?);
        window.frame = window_frame.as_ref().map(|frame| self.frame(frame)).transpose()?.or(window.frame);
        Ok(window)
    }

    fn frame(&self, parsed::WindowFrame { units, start_bound, end_bound }: &parsed::WindowFrame) -> Result<Frame> {
        use WindowFrameBound::*;
        refuse(&[(*units == WindowFrameUnits::Groups, "GROUPS frames")])?;
        let end_bound = end_bound.as_ref().unwrap_or(&CurrentRow);
        if let (Following(None), _)
        | (_, Preceding(None))
        | (CurrentRow | Following(_), Preceding(_))
        | (Following(_), CurrentRow) = (start_bound, end_bound)
        {
            let error = Error::invalid("the frame ends before it starts");
            return Err(error.hint("write the earlier bound first: BETWEEN 1 PRECEDING AND CURRENT ROW"));
        }
        let edge = |bound: &WindowFrameBound| {
            Ok::<_, Error>(match bound {
                CurrentRow => FrameEdge::CurrentRow,
                Preceding(None) | Following(None) => FrameEdge::Unbounded,
                Preceding(Some(distance)) => FrameEdge::Preceding(self.expr(distance)?),
                Following(Some(distance)) => FrameEdge::Following(self.expr(distance)?),
            })
        };
        Ok(Frame { by_value: *units == WindowFrameUnits::Range, start: edge(start_bound)?, end: edge(end_bound)? })
    }
}
