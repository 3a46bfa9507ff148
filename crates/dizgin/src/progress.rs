//! What a watcher is shown while a run goes on.

use std::sync::Arc;

use dizgin_core::{Bill, Record, Run};

pub(crate) type Watcher = Arc<dyn Fn(&Progress<'_>) + Send + Sync>;

/// News of a run, or of one of its sub-agents.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    /// The run that it is about. It may be a few records ahead of the update.
    pub run: &'a Run,
    /// What that run has cost so far.
    pub bill: &'a Bill,
    /// How many sub-agents deep that run is. The run that was started has 0.
    pub depth: usize,
    /// What is new.
    pub update: Update<'a>,
}

/// Something new in a run.
#[derive(Clone, Copy, Debug)]
pub enum Update<'a> {
    /// A fact that is now in the journal.
    Record(&'a Record),
    /// A piece of the reply that is arriving. It is for display, and is never stored.
    Delta(Delta<'a>),
}

/// A piece of a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delta<'a> {
    /// More of its text.
    Text(&'a str),
    /// More of its thinking, where the provider shows any.
    Thinking(&'a str),
    /// It begins a call of the tool with this name.
    Call(&'a str),
    /// More of that call's input.
    Input(&'a str),
    /// The reply has failed: take back all its pieces.
    Discard,
}
