//! The rules of a dizgin run, with no I/O, clock or async.

pub mod bounds;
mod catalog;
mod content;
mod cue;
mod ids;
mod money;
mod schema;
pub mod text;
mod tool;

pub use catalog::{Catalog, ThinkingMode, Traits};
pub use content::{Attachment, Media, MediaType, Output, Raw, UserMessage};
pub use cue::{Cue, Purpose};
pub use ids::{AskId, CallId, CallKey, Digest, RunId, Timestamp};
pub use money::{InvalidUsd, Price, Tier, Usage, Usd};
pub use schema::Schema;
pub use tool::{Approval, Effect, FieldValue, Listing, ServerTool, ToolSpec, is_name_char};

/// Lets a stored field be left out while it has its default value.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
