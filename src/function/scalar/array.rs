//! Searching, cutting, sorting and combining arrays. A NULL element equals another.

use arrow_array::Array;
use arrow_array::cast::AsArray;

use super::lists::{Keys, Lists, Seen};
use super::prelude::*;
use crate::data::SqlType;
use crate::function::signature::Param;

const ARRAY: &[Param] = &[required("array", Family::Array)];
const ARRAY_AND_ELEMENT: &[Param] = &[required("array", Family::CommonArray), required("element", Family::Element)];
const TWO_ARRAYS: &[Param] = &[required("a", Family::CommonArray), required("b", Family::CommonArray)];

pub static FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        names: &["ELEMENT"],
        params: ARRAY,
        returns: Returns::Exactly(element_type),
        summary: "The only element, or NULL if there is none. More than one is an error.",
        example: ("ELEMENT(ARRAY[7])", "7"),
        prepare: |_| {
            kernel(|args| {
                let lists = Lists::of(args.operands)?;
                lists.pick(args, |row| match lists.range(0, row).len() {
                    0 | 1 => Ok(lists.range(0, row).next()),
                    count => {
                        Err(Error::invalid(format!("ELEMENT takes an array of one element, and this has {count}"))
                            .hint("array[1] is the first element"))
                    }
                })
            })
        },
    },
    ScalarFunction {
        names: &["ARRAY_CONTAINS"],
        params: ARRAY_AND_ELEMENT,
        returns: Returns::Exactly(|args| Ok(TypeKind::Boolean.nullable_if(args[0].ty.nullable))),
        summary: "Whether the array has the element, which may be NULL.",
        example: ("ARRAY_CONTAINS(ARRAY[1, 2], 2)", "TRUE"),
        prepare: |site| {
            with_keys(site, 1, |args, lists, keys| args.first(1).map(|row| Ok(position(lists, keys, row) > 0)))
        },
    },
    ScalarFunction {
        names: &["ARRAY_POSITION"],
        params: ARRAY_AND_ELEMENT,
        returns: Returns::Type(TypeKind::Int),
        summary: "Where the element first occurs, or 0.",
        example: ("ARRAY_POSITION(ARRAY['a', 'b'], 'b')", "2"),
        prepare: |site| with_keys(site, 1, |args, lists, keys| args.map(|row| Ok(position(lists, keys, row)))),
    },
    ScalarFunction {
        names: &["ARRAY_APPEND", "ARRAY_PREPEND"],
        params: ARRAY_AND_ELEMENT,
        returns: Returns::Exactly(|args| Ok(args[0].ty.clone())),
        summary: "The array with one more element, which may be NULL, at its end or start.",
        example: ("ARRAY_PREPEND(ARRAY[1, 2], 0)", "[0, 1, 2]"),
        prepare: |site| {
            let (first, second) = if site.name == "ARRAY_APPEND" { (0, 1) } else { (1, 0) };
            kernel(move |args| {
                let lists = Lists::new(&args.operands[..1], &args.operands[1..])?;
                lists.gather(&args.first(1), |row, out| {
                    out.extend(lists.range(first, row).chain(lists.range(second, row)))
                })
            })
        },
    },
    ScalarFunction {
        names: &["ARRAY_REMOVE"],
        params: ARRAY_AND_ELEMENT,
        returns: Returns::Exactly(|args| Ok(args[0].ty.clone())),
        summary: "The array without any occurrence of the element, which may be NULL.",
        example: ("ARRAY_REMOVE(ARRAY[1, 2, 1], 1)", "[2]"),
        prepare: |site| {
            with_keys(site, 1, |args, lists, keys| {
                lists.gather(&args.first(1), |row, out| {
                    let unwanted = keys.of(lists.range(1, row).start);
                    out.extend(lists.range(0, row).filter(|item| keys.of(*item) != unwanted));
                })
            })
        },
    },
    ScalarFunction {
        names: &["ARRAY_CONCAT"],
        params: &[repeated("array", Family::CommonArray)],
        returns: Returns::First,
        summary: "The elements of all the arrays, in order.",
        example: ("ARRAY_CONCAT(ARRAY[1], ARRAY[2, 1])", "[1, 2, 1]"),
        prepare: |_| {
            kernel(|args| {
                let lists = Lists::of(args.operands)?;
                lists.gather(args, |row, out| out.extend(lists.all(row)))
            })
        },
    },
    ScalarFunction {
        names: &["ARRAY_REVERSE"],
        params: ARRAY,
        returns: Returns::First,
        summary: "The elements in reverse order.",
        example: ("ARRAY_REVERSE(ARRAY[1, 2])", "[2, 1]"),
        prepare: |_| {
            kernel(|args| {
                let lists = Lists::of(args.operands)?;
                lists.gather(args, |row, out| out.extend(lists.range(0, row).rev()))
            })
        },
    },
    ScalarFunction {
        names: &["ARRAY_SLICE"],
        params: &[
            required("array", Family::Array),
            required("first", Family::Integer),
            optional("last", Family::Integer),
        ],
        returns: Returns::First,
        summary: "The elements from one position to another, both included. A negative position counts from the end.",
        example: ("ARRAY_SLICE(ARRAY[1, 2, 3, 4], 2, -2)", "[2, 3]"),
        prepare: |_| {
            kernel(|args| {
                let (lists, first, last) = (Lists::of(&args.operands[..1])?, args.ints(1), args.ints_or(2, i64::MAX));
                lists.gather(args, |row, out| {
                    let items = lists.range(0, row);
                    let from_start = |at: i64| match if at < 0 { items.len() as i64 + 1 + at } else { at } {
                        0 => 1,
                        at => at.max(0) as usize,
                    };
                    out.extend(
                        items.clone().take(from_start(last(row))).skip(from_start(first(row)).saturating_sub(1)),
                    );
                })
            })
        },
    },
    ScalarFunction {
        names: &["ARRAY_SORT"],
        params: &[
            required("array", Family::Array),
            optional("ascending", Family::Boolean),
            optional("nulls_first", Family::Boolean),
        ],
        returns: Returns::First,
        summary: "The elements in order, ascending by default. NULL counts as the least unless `nulls_first` is given.",
        example: ("ARRAY_SORT(ARRAY[2, NULL, 3], FALSE)", "[3, 2, NULL]"),
        prepare: sort,
    },
    ScalarFunction {
        names: &["ARRAY_MIN", "ARRAY_MAX"],
        params: ARRAY,
        returns: Returns::Exactly(element_type),
        summary: "The least or greatest element that is not NULL.",
        example: ("ARRAY_MAX(ARRAY[2, NULL, 3])", "3"),
        prepare: |site| {
            let least = site.name == "ARRAY_MIN";
            with_keys(site, 1, move |args, lists, keys| {
                lists.pick(args, |row| {
                    let (items, key) =
                        (lists.range(0, row).filter(|item| lists.items.is_valid(*item)), |item: &usize| keys.of(*item));
                    Ok(if least { items.min_by_key(key) } else { items.max_by_key(key) })
                })
            })
        },
    },
    ScalarFunction {
        names: &["ARRAY_DISTINCT"],
        params: ARRAY,
        returns: Returns::First,
        summary: "The first of each set of equal elements.",
        example: ("ARRAY_DISTINCT(ARRAY[2, 1, 2])", "[2, 1]"),
        prepare: distinct,
    },
    ScalarFunction {
        names: &["ARRAY_UNION"],
        params: TWO_ARRAYS,
        returns: Returns::First,
        summary: "The elements that are in either array, each once.",
        example: ("ARRAY_UNION(ARRAY[1, 2], ARRAY[2, 3])", "[1, 2, 3]"),
        prepare: distinct,
    },
    ScalarFunction {
        names: &["ARRAY_INTERSECT", "ARRAY_EXCEPT"],
        params: TWO_ARRAYS,
        returns: Returns::First,
        summary: "The elements of `a` that are, or are not, in `b`, each once.",
        example: ("ARRAY_EXCEPT(ARRAY[1, 2, 1], ARRAY[2, 3])", "[1]"),
        prepare: |site| {
            let shared = site.name == "ARRAY_INTERSECT";
            with_keys(site, 2, move |args, lists, keys| {
                let (mut taken, mut others) = (Seen::new(keys), Seen::new(keys));
                lists.gather(args, |row, out| {
                    taken.clear();
                    others.clear();
                    lists.range(1, row).for_each(|item| _ = others.add(item));
                    let wanted = lists.range(0, row).filter(|item| others.find(*item).is_some() == shared);
                    out.extend(wanted.filter(|item| taken.add(*item).is_none()));
                })
            })
        },
    },
    ScalarFunction {
        names: &["ARRAY_JOIN"],
        params: &[
            required("array", Family::Array),
            required("separator", Family::Text),
            optional("for_null", Family::Text),
        ],
        returns: Returns::Exactly(|args| match args[0].ty.kind.element().kind {
            kind if kind.is_text() || kind == TypeKind::Null => Ok(TypeKind::STRING.nullable()),
            kind => {
                Err(Error::invalid(format!("ARRAY_JOIN joins strings, not {kind}"))
                    .hint("CAST the array to ARRAY<STRING>"))
            }
        }),
        summary: "The strings joined by the separator. NULLs are skipped unless a text is given for them.",
        example: ("ARRAY_JOIN(ARRAY['a', NULL, 'b'], '-', '?')", "a-?-b"),
        prepare: |_| {
            kernel(|args| {
                let (lists, separator) = (Lists::of(&args.operands[..1])?, args.texts(1));
                let (texts, for_null) =
                    (lists.items.as_string_view_opt(), (args.operands.len() > 2).then(|| args.texts(2)));
                args.map_texts(|row, out| {
                    let text = |item| texts.filter(|texts| texts.is_valid(item)).map(|texts| texts.value(item));
                    let for_null = for_null.as_ref().map(|for_null| for_null(row));
                    super::text::join(
                        lists.range(0, row).filter_map(|item| text(item).or(for_null)),
                        separator(row),
                        out,
                    )
                })
            })
        },
    },
];

fn element_type(args: &[Expr]) -> Result<SqlType> {
    Ok(args[0].ty.kind.element().with_nullable(true))
}

/// A function that compares elements. The first so many arguments are arrays, and any other is an element.
fn with_keys(
    site: &Site,
    arrays: usize,
    run: impl Fn(&Args, &Lists, &Keys) -> Result<arrow_array::ArrayRef> + Send + Sync + 'static,
) -> Result<Kernel> {
    let element = site.kind(0).element().kind;
    kernel(move |args| {
        let lists = Lists::new(&args.operands[..arrays], &args.operands[arrays..])?;
        run(args, &lists, &Keys::new(&lists.items, &element)?)
    })
}

fn position(lists: &Lists, keys: &Keys, row: usize) -> i64 {
    let wanted = keys.of(lists.range(1, row).start);
    lists.range(0, row).position(|item| keys.of(item) == wanted).map_or(0, |index| index as i64 + 1)
}

fn distinct(site: &Site) -> Result<Kernel> {
    with_keys(site, site.args.len(), |args, lists, keys| {
        let mut seen = Seen::new(keys);
        lists.gather(args, |row, out| {
            seen.clear();
            out.extend(lists.all(row).filter(|item| seen.add(*item).is_none()));
        })
    })
}

fn sort(site: &Site) -> Result<Kernel> {
    let element = site.kind(0).element().kind;
    kernel(move |args| {
        let lists = Lists::of(&args.operands[..1])?;
        let keys = Keys::new(&lists.items, &element)?;
        let flags: Vec<_> = (1..args.operands.len()).map(|index| args.bools(index)).collect();
        lists.gather(args, |row, out| {
            let ascending = flags.first().is_none_or(|flag| flag(row));
            out.extend(lists.range(0, row));
            out.sort_unstable_by_key(|item| keys.of(*item));
            if flags.get(1).is_some_and(|nulls_first| nulls_first(row) != ascending) {
                let nulls = out.partition_point(|item| lists.items.is_null(*item));
                out.rotate_left(nulls);
            }
            if !ascending {
                out.reverse();
            }
        })
    })
}
