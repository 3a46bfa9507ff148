//! The rules of a dizgin run, with no I/O, clock or async. Most programs want the `dizgin` crate,
//! which drives these rules and re-exports what its users need.
//!
//! A run is a journal of [`Record`]s. [`Run::apply`] folds them into a state, and [`Run::next`]
//! says what to do about it:
//!
//! ```text
//! records --apply--> Run --next--> Action --a driver performs it--> record --> journal
//! ```

pub mod bounds;
mod catalog;
mod content;
mod cue;
mod gauge;
mod history;
mod ids;
mod media;
mod money;
mod outcome;
mod price;
mod question;
mod record;
mod reply;
mod run;
mod schema;
mod spec;
mod stop;
mod stored;
pub mod text;
mod tool;
mod wallet;
mod words;

pub use catalog::{Catalog, ThinkingMode, Traits};
pub use content::{Attachment, Output, Raw, UserMessage};
pub use cue::{Cue, Purpose};
pub use gauge::likely_tokens;
pub use history::{CallResult, History, KeptReply, Message, Shrink};
pub use ids::{AskId, CallId, CallKey, Digest, RunId, Timestamp};
pub use media::{
    MEDIA_BYTES_PER_REQUEST, Media, MediaProblem, MediaType, PDF_BYTES, PDF_PAGES, PICTURE_BYTES,
    PICTURE_SIDE, PICTURES_PER_REQUEST,
};
pub use money::{InvalidUsd, Usd};
pub use outcome::{CallOutcome, CallReport, Outcome};
pub use price::{Price, Tier, Usage};
pub use question::{Decision, LaterWrite, Pending, Why};
pub use record::{
    Ask, Body, Event, Finished, Interrupted, OutputLimit, Record, Request, Servers, Start,
    SubAgentProgress,
};
pub use reply::{Billed, Billing, Call, Failure, FailureKind, Iteration, Reply, StopReason};
pub use run::{
    Action, CallEnd, Caller, Checkpoint, Interrupt, InvalidResume, Invocation, OutOfOrder,
    ResumeInput, Run, Situation, SubAgentEnd, check_message, check_servers, preview_holds,
};
pub use schema::Schema;
pub use spec::{Api, Effort, Limits, Memory, ModelSpec, Spec, Thinking, ToolChoice};
pub use stop::{Cause, Status, Stop};
pub use stored::{DecodeError, decode};
pub use tool::{
    Approval, Effect, FieldValue, Listing, ServerTool, ToolChange, ToolSpec, is_name_char,
};
pub use wallet::{Bill, Charge, Funds, ReplySizes, Settlement, Wallet};

/// Lets a stored field be left out while it has its default value.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
