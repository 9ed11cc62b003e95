//! Keeps passwords and keys out of whatever repeats a statement.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::unparse;

/// An option whose key names a secret, or a password inside a URL. The last group that matches is the secret.
static SECRET: LazyLock<Regex> = LazyLock::new(|| {
    let key = r"(?i-u:password|passwd|secret|token|credential|jaas|(?:api|access|private|account)[-._]?key|user-info)";
    // The `=` is optional because the statement may be shown for lacking it.
    let option = format!(r#"['"][^'"\s]*{key}[^'"\s]*['"]\s*=?\s*(?:'((?:[^']|'')*)|"([^"]*))"#);
    Regex::new(&format!(r"{option}|://[^/:@\s']*:([^/@\s']+)@|[?&;](?i-u:password)=([^&;'\s]*)"))
        .expect("the pattern is valid")
});

/// The text with a `*` for each byte of a secret, so that offsets into it still hold.
pub fn mask_secrets(text: &str) -> Cow<'_, str> {
    SECRET.replace_all(text, |found: &Captures| {
        let (whole, mut masked) = (found.get_match(), found.get_match().as_str().to_owned());
        if let Some(secret) = found.iter().skip(1).flatten().last() {
            let stars: String = secret.as_str().bytes().map(|byte| if byte == b'\n' { '\n' } else { '*' }).collect();
            masked.replace_range(secret.start() - whole.start()..secret.end() - whole.start(), &stars);
        }
        masked
    })
}

/// An option's value, with its secrets masked.
pub fn masked_value(key: &str, value: &str) -> String {
    let start = format!("{} = ", unparse::string(key));
    let masked = mask_secrets(&(start.clone() + &unparse::string(value))).into_owned();
    masked.get(start.len() + 1..masked.len() - 1).unwrap_or_default().replace("''", "'")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_secret_options_and_passwords_in_urls() {
        let sql = "('user' = 'ann', 'db.Password' = 'it''s', 'url' = 'x://ann:pw@host/db?password=abc&n=1')";
        let masked = "('user' = 'ann', 'db.Password' = '*****', 'url' = 'x://ann:**@host/db?password=***&n=1')";
        assert_eq!(mask_secrets(sql), masked);
    }

    #[test]
    fn leaves_queries_alone() {
        let sql = "SELECT token FROM t WHERE token = 'abc' AND kind IN ('secret', 'open')";
        assert_eq!(mask_secrets(sql), sql);
    }
}
