//! Rewrites a pattern of SIMILAR TO as a regular expression.

use super::engine::JavaRegex;
use super::syntax::Problem;
use crate::error::{Error, Result, quoted};

/// What the escape character may come before, besides itself.
const SPECIAL: &str = "[]()|^-+*_%?{}";

const CLASSES: [(&str, &str); 7] = [
    (":ALPHA:]", r"\p{Alpha}"),
    (":UPPER:]", r"\p{Upper}"),
    (":LOWER:]", r"\p{Lower}"),
    (":DIGIT:]", r"\d"),
    (":SPACE:]", " "),
    (":WHITESPACE:]", r"\s"),
    (":ALNUM:]", r"\p{Alnum}"),
];

pub fn similar_regex(pattern: &str, escape: Option<char>) -> Result<JavaRegex> {
    let invalid = |why: &str| Error::invalid(format!("{} is not a valid pattern: {why}", quoted(pattern)));
    let (mut source, mut chars, mut in_class) = (String::from(r"\A(?:"), pattern.chars(), false);
    while let Some(ch) = chars.next() {
        let rest = chars.as_str();
        let starts = |name: &str| rest.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
        match ch {
            _ if Some(ch) == escape => {
                let escaped = chars.next().filter(|next| SPECIAL.contains(*next) || *next == ch);
                let escaped =
                    escaped.ok_or_else(|| invalid("its escape character must come before a special one or itself"))?;
                source.extend((!escaped.is_alphanumeric()).then_some('\\').into_iter().chain([escaped]));
            }
            '[' if let Some((name, class)) = CLASSES.iter().find(|(name, _)| starts(name)) => {
                source.push_str(class);
                chars = rest[name.len()..].chars();
            }
            '[' | ']' => {
                in_class = ch == '[';
                source.push(ch);
            }
            '%' if !in_class => source.push_str("(?s:.*)"),
            '_' if !in_class => source.push_str("(?s:.)"),
            '\\' | '$' | '&' => source.extend(['\\', ch]),
            _ => source.push(ch),
        }
    }
    source.push_str(r")\z");
    JavaRegex::compile(&source).map_err(|(Problem::Invalid(why) | Problem::Unsupported(why))| invalid(&why))
}
