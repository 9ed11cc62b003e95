//! The declared options and settings, for a manual or a help command.

use crate::catalog::OptionSpec;
use crate::catalog::settings::SETTINGS;
use crate::connector::CONNECTORS;
use crate::format::FORMATS;

/// Something that has options.
#[derive(Clone, Debug)]
pub struct OptionsDoc {
    /// Such as "Connector `datagen`".
    pub title: String,
    /// What it is.
    pub summary: &'static str,
    /// Its options.
    pub options: &'static [OptionSpec],
}

/// The options of every connector and format, and then the settings.
pub fn options_docs() -> Vec<OptionsDoc> {
    let connectors = CONNECTORS.iter().map(|c| OptionsDoc {
        title: format!("Connector `{}`", c.name),
        summary: c.summary,
        options: c.options,
    });
    let formats = FORMATS.iter().map(|f| OptionsDoc {
        title: format!("Format `{}`", f.name),
        summary: f.summary,
        options: f.options,
    });
    let summary = "`SET 'key' = 'value'` changes one, `RESET 'key'` undoes that, and `SET` lists them.";
    connectors.chain(formats).chain([OptionsDoc { title: "Settings".into(), summary, options: SETTINGS }]).collect()
}
