//! The built-in functions. Each is declared once: its entry feeds the binder, the reference page and a test.

pub mod aggregate;
pub mod scalar;
mod signature;

/// A function as the manual describes it.
#[derive(Clone, Debug)]
pub struct FunctionDoc {
    /// The heading that it stands under.
    pub group: &'static str,
    /// How it is called, once for each of its names.
    pub usages: Vec<String>,
    /// What it does.
    pub summary: &'static str,
    /// A call. For an aggregate, it reads a column `x` that holds 1, 2, 2 and 7.
    pub example: &'static str,
    /// What the call gives.
    pub result: &'static str,
    /// Whether it is an aggregate.
    pub is_aggregate: bool,
}

/// Every built-in function and operator.
pub fn function_docs() -> Vec<FunctionDoc> {
    let doc = |group, names: &[&str], params, summary, (example, result), is_aggregate| {
        let usages = names.iter().map(|name| signature::usage(name, params)).collect();
        FunctionDoc { group, usages, summary, example, result, is_aggregate }
    };
    let scalars = scalar::GROUPS.iter().flat_map(|(group, functions)| {
        functions.iter().map(|f| doc(group, f.names, f.params, f.summary, f.example, false))
    });
    let aggregates = aggregate::all().map(|f| doc("Aggregates", f.names, f.params, f.summary, f.example, true));
    scalars.chain(aggregates).collect()
}

/// The error for a name that no function has.
pub fn unknown(name: &str) -> crate::error::Error {
    let names = scalar::all().flat_map(|f| f.names).chain(aggregate::all().flat_map(|f| f.names));
    crate::error::Error::invalid(format!("weir has no function `{name}`")).suggest(name, names)
}
