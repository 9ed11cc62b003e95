//! Chooses how a query is shown, and so what is asked of its job.

use std::io::IsTerminal;

use weir::{Delivery, Query, ResultMode};

use super::{OutputFormat, Shell};

#[derive(Clone, Copy)]
pub struct Display {
    /// Whether the result is redrawn in place, and not printed as it comes.
    pub redraws: bool,
    /// Whether the user asked to see changes.
    pub changelog: bool,
}

impl Shell {
    pub(super) fn display(&self) -> Display {
        let mode = self.session.settings().result_mode();
        let redraws = self.format == OutputFormat::Table && !self.changelog && mode != ResultMode::Tableau;
        Display {
            redraws: redraws && std::io::stdout().is_terminal(),
            changelog: self.changelog || mode != ResultMode::Table,
        }
    }
}

impl Display {
    /// Readies a query to be shown this way, and gives the delivery to start it with.
    pub fn prepare(self, query: &mut Query) -> Delivery {
        if self.redraws {
            query.sort_in_table();
        }
        match self.redraws {
            _ if self.changelog => Delivery::Changelog,
            true if query.is_live() => Delivery::Changelog,
            // Nobody can follow a file's changes one by one, so there the cheaper kind is enough.
            true => Delivery::Table,
            false if query.is_updating() && !query.is_bounded() => Delivery::Changelog,
            false => Delivery::Final,
        }
    }
}
