//! What went wrong, where, and what to do about it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// The result of anything that can fail in weir.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The text of one statement and its position in the script that it came from.
#[derive(Debug, PartialEq, Eq)]
pub struct Source {
    /// The script's name, such as its path.
    pub name: Arc<str>,
    /// The statement, without its closing semicolon.
    pub text: String,
    /// The line on which the text starts, counted from 1.
    pub line: usize,
    /// The column at which the text starts, counted from 1.
    pub column: usize,
}

impl Source {
    /// A statement that stands alone.
    pub fn new(text: impl Into<String>) -> Self {
        Source { name: "<sql>".into(), text: text.into(), line: 1, column: 1 }
    }
}

/// A piece of a statement. It keeps the statement alive, so an error in a view can show the view.
#[derive(Clone, Debug)]
pub struct Span {
    /// The statement.
    pub source: Arc<Source>,
    /// Byte offsets in its text.
    pub range: Range<usize>,
}

impl Span {
    /// The text that the span covers.
    pub fn text(&self) -> &str {
        self.source.text.get(self.range.clone()).unwrap_or_default()
    }

    /// The smallest span that covers both.
    pub(crate) fn to(&self, other: &Span) -> Span {
        let range = self.range.start.min(other.range.start)..self.range.end.max(other.range.end);
        Span { source: self.source.clone(), range }
    }
}

/// A position in a data file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataPlace {
    /// The file's path.
    pub file: String,
    /// The line, counted from 1.
    pub line: u64,
    /// The character in that line, counted from 1, when the fault is in one value.
    pub column: Option<u64>,
}

impl fmt::Display for DataPlace {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        self.column.map_or(Ok(()), |column| write!(f, ":{column}"))
    }
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The SQL, an option or the data is wrong.
    Invalid,
    /// Valid in Flink, but weir does not implement it.
    Unsupported,
    /// The operating system refused.
    Io,
    /// Whoever read the output has gone away, as `head` does.
    OutputClosed,
    /// A fault in weir itself.
    Internal,
}

/// A failure in the user's terms. Boxed, so that a `Result` stays small on hot paths.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

/// The parts of an [`Error`].
#[derive(Clone, Debug)]
pub struct Details {
    /// The broad cause.
    pub kind: ErrorKind,
    /// What is wrong.
    pub message: String,
    /// What to do instead.
    pub hint: Option<String>,
    /// The SQL at fault.
    pub span: Option<Span>,
    /// The data at fault.
    pub data: Option<DataPlace>,
}

impl Error {
    #[cold]
    fn new(kind: ErrorKind, message: String) -> Self {
        Error(Box::new(Details { kind, message, hint: None, span: None, data: None }))
    }

    /// The SQL, an option or the data is wrong.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message.into())
    }

    /// `what` is a feature that weir lacks.
    pub fn unsupported(what: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, format!("weir does not support {what}"))
    }

    /// The operating system refused `action`, such as "read orders.csv".
    pub fn io(action: impl fmt::Display, cause: &std::io::Error) -> Self {
        let closed = cause.kind() == std::io::ErrorKind::BrokenPipe;
        let cause = cause.to_string();
        let cause = cause.split(" (os error").next().unwrap_or_default();
        Self::new(if closed { ErrorKind::OutputClosed } else { ErrorKind::Io }, format!("cannot {action}: {cause}"))
    }

    /// A fault in weir itself.
    pub fn internal(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, format!("internal error: {message}"))
            .hint("this is a fault in weir; please report it with the statement that caused it")
    }

    pub(crate) fn from_panic(payload: &(dyn std::any::Any + Send)) -> Self {
        let text = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        Self::internal(text.unwrap_or("a thread panicked"))
    }

    /// Points at `span`, unless a more precise place is already known.
    pub fn at(mut self, span: &Span) -> Self {
        self.0.span.get_or_insert_with(|| span.clone());
        self
    }

    /// Points at a place in a data file.
    pub fn in_data(mut self, place: DataPlace) -> Self {
        self.0.data.get_or_insert(place);
        self
    }

    /// Says what to do instead, unless that is already said.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint.get_or_insert_with(|| hint.into());
        self
    }

    /// Hints at the candidate nearest to a misspelt `name`, if one is near.
    pub fn suggest<S: AsRef<str>>(self, name: &str, candidates: impl IntoIterator<Item = S>) -> Self {
        const LONGEST_NAME: usize = 200;
        if name.len() > LONGEST_NAME {
            return self;
        }
        let name = name.to_lowercase();
        let nearest = candidates
            .into_iter()
            .map(|candidate| (strsim::osa_distance(&name, &candidate.as_ref().to_lowercase()), candidate))
            .min_by_key(|(distance, _)| *distance);
        match nearest {
            Some((distance, candidate)) if distance <= (name.chars().count() / 3).min(5) => {
                self.hint(format!("did you mean `{}`?", candidate.as_ref()))
            }
            _ => self,
        }
    }
}

impl std::ops::Deref for Error {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(place) = &self.data {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.message)?;
        self.hint.as_ref().map_or(Ok(()), |hint| write!(f, " ({hint})"))
    }
}

impl std::error::Error for Error {}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        Error::internal(error)
    }
}

/// A user's value in quotes, cut to a length that suits a message.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("'{}…'", &text[..end]),
        None => format!("'{text}'"),
    }
}

/// Names joined by commas, cut to a length that suits a message.
pub(crate) fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let mut names = names.into_iter();
    let mut shown: Vec<String> = names.by_ref().take(24).map(|name| name.as_ref().to_owned()).collect();
    if names.next().is_some() {
        shown.push("…".into());
    }
    shown.join(", ")
}

/// `1 row`, `2 rows`.
pub(crate) fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}
