//! JSON_EXISTS, JSON_VALUE and JSON_QUERY. The parser turns their clauses into the arguments after the path.

use std::borrow::Cow;

use hashbrown::hash_map::Entry;

use super::map_written;
use super::path::{BadPath, Parsed, Path, Step};
use super::select::Search;
use crate::data::json::{Form, Malformed, Node};
use crate::error::quoted;
use crate::function::scalar::prelude::*;
use crate::function::signature::Param;

/// The clauses that say ERROR, as a list of the words EMPTY and ERROR.
const FAILS_ON: usize = 2;
const ON_ERROR: usize = 3;
const ON_EMPTY: usize = 4;
const WRAPPER: usize = 5;

const QUERY_PARAMS: &[Param] = &[
    required("json", Family::Text),
    required("path", Family::Text),
    optional("fails_on", Family::ConstantText),
    optional("on_error", Family::Text),
    optional("on_empty", Family::Text),
    optional("wrapper", Family::ConstantText),
];

pub const JSON_EXISTS: ScalarFunction = ScalarFunction {
    names: &["JSON_EXISTS"],
    params: &[
        required("json", Family::Text),
        required("path", Family::Text),
        optional("fails_on", Family::ConstantText),
        optional("on_error", Family::Boolean),
    ],
    returns: Returns::Nullable(TypeKind::Boolean),
    summary: "Whether the path leads to a value other than null. After the path may come `TRUE`, `FALSE` (the \
              default), `UNKNOWN` or `ERROR`, and `ON ERROR`. A path is strict unless it starts with `lax`: what is \
              missing is then empty, and not an error.",
    example: (r#"JSON_EXISTS('{"a": 1}', 'lax $.b' TRUE ON ERROR)"#, "FALSE"),
    prepare: |site| {
        let query = Query::new(site, Wanted::Any)?;
        kernel(move |args| {
            let (mut find, on_error) =
                (query.finder(args), (args.operands.len() > ON_ERROR).then(|| args.bools(ON_ERROR)));
            args.first(2).map_or_null(|row| {
                Ok(match (find(row)?, &on_error) {
                    (Ok(_), _) => Some(true),
                    (Err(Miss::Error), Some(on_error)) => (!args.is_null(ON_ERROR, row)).then(|| on_error(row)),
                    _ => Some(false),
                })
            })
        })
    },
};

pub const JSON_VALUE: ScalarFunction = ScalarFunction {
    names: &["JSON_VALUE"],
    params: QUERY_PARAMS.split_at(WRAPPER).0,
    returns: Returns::Nullable(TypeKind::STRING),
    summary: "The string, number or truth value at the path, as text. After the path may come `RETURNING type`, and \
              `NULL` (the default), `ERROR` or `DEFAULT value` before each of `ON EMPTY` and `ON ERROR`.",
    example: (r#"JSON_VALUE('{"a": [5, 6]}', '$.a[-1]' RETURNING INT DEFAULT 0 ON ERROR) + 1"#, "7"),
    prepare: |site| as_text(Query::new(site, Wanted::Scalar)?),
};

pub const JSON_QUERY: ScalarFunction = ScalarFunction {
    names: &["JSON_QUERY"],
    params: QUERY_PARAMS,
    returns: Returns::Nullable(TypeKind::STRING),
    summary: "The object or array at the path, or an array of all matches of `*`, `..`, `[a:b]` or `[?( )]`. After the \
              path may come `WITH [CONDITIONAL] ARRAY WRAPPER`, and `NULL` (the default), `ERROR`, `EMPTY ARRAY` or \
              `EMPTY OBJECT` before each of `ON EMPTY` and `ON ERROR`.",
    example: (r#"JSON_QUERY('[{"n": 1}, {"n": 5}]', '$[?(@.n > 2)]')"#, r#"[{"n":5}]"#),
    prepare: |site| as_text(Query::new(site, Wanted::Container)?),
};

pub const JSON_QUERY_ARRAY: ScalarFunction = ScalarFunction {
    names: &["JSON_QUERY_ARRAY"],
    params: QUERY_PARAMS,
    returns: Returns::Exactly(|_| Ok(TypeKind::Array(TypeKind::STRING.nullable().into()).nullable())),
    summary: "What JSON_QUERY is with `RETURNING ARRAY<STRING>` after its path: the text of each element.",
    example: (r#"JSON_QUERY('["a", [1], null]', '$' RETURNING ARRAY<STRING>)"#, "[a, [1], NULL]"),
    prepare: |site| {
        let (query, result) = (Query::new(site, Wanted::Array)?, site.result.clone());
        kernel(move |args| {
            let (mut find, mut text) = (query.finder(args), Vec::new());
            args.first(2).build(&result, |row, out| {
                let Some(array) = find(row)?.map_or_else(|miss| miss.fallback(args, row).map(Cow::from), Some) else {
                    out.push_null();
                    return Ok(());
                };
                for element in Node::written(&array).elements() {
                    text.clear();
                    write_plainly(element, &mut text)?;
                    match element.is_null() {
                        true => out.children()[0].push_null(),
                        false => out.children()[0].push_text(&String::from_utf8_lossy(&text)),
                    }
                }
                out.close_nested();
                Ok(())
            })
        })
    },
};

fn as_text(query: Query) -> Result<Kernel> {
    kernel(move |args| {
        let mut find = query.finder(args);
        map_written(&args.first(2), |row, out| match find(row)? {
            Ok(json) => write_plainly(Node::written(&json), out).map(|()| true),
            Err(miss) => Ok(miss.fallback(args, row).map(|text| out.extend(text.as_bytes())).is_some()),
        })
    })
}

/// Writes a string without its quotes, and any other value as JSON.
fn write_plainly(node: Node, out: &mut Vec<u8>) -> Result<()> {
    match node.string() {
        Some(text) => out.extend_from_slice(text.as_bytes()),
        None => Form::Text.write(node, out).map_err(|fault| fault.of(node.text()))?,
    }
    Ok(())
}

/// The kind of value that a function returns.
#[derive(Clone, Copy)]
enum Wanted {
    Any,
    Scalar,
    Container,
    Array,
}

/// Which of ON EMPTY and ON ERROR applies to a row.
#[derive(Clone, Copy)]
enum Miss {
    Empty,
    Error,
}

impl Miss {
    fn fallback<'a>(self, args: &Args<'a>, row: usize) -> Option<&'a str> {
        let index = if let Miss::Empty = self { ON_EMPTY } else { ON_ERROR };
        (index < args.operands.len() && !args.is_null(index, row)).then(|| args.texts(index)(row))
    }
}

/// The JSON text that was found.
type Found<'a> = Result<Cow<'a, str>, Miss>;

struct Query {
    wanted: Wanted,
    /// Present if the path is the same for every row.
    path: Option<Parsed<Path>>,
    fails_on_empty: bool,
    fails_on_error: bool,
    wraps_arrays: bool,
    wraps_others: bool,
}

/// A malformed path is left to ON ERROR, but one that weir cannot follow is refused.
fn compile(text: &str) -> Result<Parsed<Path>> {
    match Path::parse(text) {
        Err(fault @ BadPath::Unsupported(_)) => Err(fault.of(text)),
        path => Ok(path),
    }
}

impl Query {
    fn new(site: &Site, wanted: Wanted) -> Result<Query> {
        let (fails_on, wrapper) = (site.constant_text(FAILS_ON).unwrap_or_default(), site.constant_text(WRAPPER));
        Ok(Query {
            wanted,
            path: site.constant_text(1).map(compile).transpose()?,
            fails_on_empty: fails_on.contains("EMPTY"),
            fails_on_error: fails_on.contains("ERROR"),
            wraps_arrays: wrapper == Some("UNCONDITIONAL"),
            wraps_others: matches!(wrapper, Some("UNCONDITIONAL" | "CONDITIONAL")),
        })
    }

    /// Finds the value of each row. A path that varies is compiled once for each of its texts in the batch.
    fn finder<'a>(&self, args: &Args<'a>) -> impl FnMut(usize) -> Result<Found<'a>> {
        let (json, path_text, mut compiled) = (args.texts(0), args.texts(1), hashbrown::HashMap::new());
        move |row| {
            let (json, path_text) = (json(row), path_text(row));
            let path = match &self.path {
                Some(path) => path,
                None => match compiled.entry(path_text) {
                    Entry::Occupied(known) => &*known.into_mut(),
                    Entry::Vacant(new) => new.insert(compile(path_text)?),
                },
            };
            match path {
                Ok(path) => self.find(json, path, path_text),
                Err(fault) => self.miss(Miss::Error, || fault.of(path_text)),
            }
        }
    }

    fn find<'a>(&self, json: &'a str, path: &Path, path_text: &str) -> Result<Found<'a>> {
        let miss = if path.lax { Miss::Empty } else { Miss::Error };
        let nothing =
            |what| move || Error::invalid(format!("{} finds no {what} in {}", quoted(path_text), quoted(json)));
        // Most paths start with a key, which is looked up while the document is checked.
        let parsed = match &path.steps[..] {
            [Step::Key(key), rest @ ..] if json.starts_with('{') => {
                Node::parse_object(json, key).map(|(root, start)| (root, start, rest))
            }
            steps => Node::parse(json).map(|root| (root, Some(root), steps)),
        };
        let (root, start, steps) = match parsed {
            // Flink takes no path through a bare null, however lax.
            Ok((root, ..)) if root.is_null() => return self.miss(Miss::Error, nothing("value")),
            Ok(parsed) => parsed,
            Err(fault) => return self.miss(miss, || Malformed::from(fault).of(json)),
        };
        let search = Search::new(root);
        let found = search.follow(start, steps, path.lax).filter(|found| found != "null");
        if search.gave_up() {
            let error = Error::invalid(format!("{} visits too much of {}", quoted(path_text), quoted(json)));
            return Err(error.hint("use fewer `..` steps and nested filters"));
        }
        let Some(found) = found else { return self.miss(miss, nothing("value")) };
        let node = Node::written(&found);
        match self.wanted {
            _ if (if node.is_array() { self.wraps_arrays } else { self.wraps_others }) => {
                Ok(Ok(format!("[{found}]").into()))
            }
            Wanted::Scalar if !node.is_scalar() => self.miss(miss, nothing("string, number or truth value")),
            Wanted::Container | Wanted::Array if node.is_scalar() => self.miss(miss, nothing("object or array")),
            Wanted::Array if !node.is_array() => self.miss(Miss::Error, nothing("array")),
            _ => Ok(Ok(found)),
        }
    }

    fn miss<'a>(&self, miss: Miss, error: impl FnOnce() -> Error) -> Result<Found<'a>> {
        match miss {
            Miss::Empty if self.fails_on_empty => Err(error().hint("without ERROR ON EMPTY, the query would go on")),
            Miss::Error if self.fails_on_error => Err(error().hint("without ERROR ON ERROR, the query would go on")),
            _ => Ok(Err(miss)),
        }
    }
}
