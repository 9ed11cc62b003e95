//! JSON text: finding the parts of a document, rewriting it in Flink's forms, and writing columns as JSON.

mod node;
mod normal;
mod write;

pub use node::Node;
pub use normal::{Form, Malformed, write_big_decimal};
pub use write::{JsonWriter, NullKey, write_string};
