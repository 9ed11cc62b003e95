//! The declared options and settings, for a manual or a help command.

use crate::catalog::settings::SETTINGS;
use crate::catalog::{FIXED_SETTINGS, OptionSpec, TUNING_SETTINGS};
use crate::connector::{COMMON_OPTIONS, CONNECTORS};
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
    let doc = |title: &str, summary, options| OptionsDoc { title: title.into(), summary, options };
    let shared = doc("Every connector", "Any table may have these.", COMMON_OPTIONS);
    let settings = [
        doc(
            "Settings",
            "`SET 'key' = 'value'` changes one, `RESET 'key'` undoes that, and `SET` lists them.",
            SETTINGS,
        ),
        doc("Flink's settings that have one behaviour", "They take only the values shown.", FIXED_SETTINGS),
        doc("Flink's settings that have no effect", "In a key, `#` stands for any text.", TUNING_SETTINGS),
    ];
    connectors.chain([shared]).chain(formats).chain(settings).collect()
}
