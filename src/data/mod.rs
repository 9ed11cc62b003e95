//! Types, values and batches of changes, and each type's text form.

mod batch;
pub mod bitmap;
mod builder;
mod charset;
pub mod column;
pub mod decimal;
pub mod digits;
mod file_text;
pub mod json;
pub mod parse;
mod room;
mod row_codec;
pub mod text;
pub mod time;
mod types;
mod value;
mod zone;

pub use batch::{Arrival, ChangeBatch, MAX_BATCH_ROWS, RowKind};
pub use builder::{ColumnBuilder, INLINE_BYTES, TextBuilder};
pub use charset::Charset;
pub use file_text::file_style;
pub use room::{lengthen, make_room};
pub use row_codec::RowCodec;
pub use types::{Column, Layout, MAX_LENGTH, SqlType, TypeKind};
pub use value::{Real, Value};
pub use zone::Zone;
