//! What passes between a client, a run's workflow and the activities.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use dizgin::ErrorKind;
use dizgin_core::{CallId, Event, Limits, ResumeInput, RunId, UserMessage};
use serde::{Deserialize, Serialize};

use crate::journal::{Journal, Origin, Recent};

/// What each history of a run's workflow begins with.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Input {
    New(Order),
    Saved(Saved),
}

/// A run to begin.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) origin: Origin,
    pub(crate) task: UserMessage,
    pub(crate) limits: Limits,
    pub(crate) labels: Arc<BTreeMap<String, String>>,
    pub(crate) batch: Option<RunId>,
    pub(crate) asking: Asking,
}

/// What a stopped run goes on with.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Resume {
    #[serde(rename = "news")]
    pub(crate) input: ResumeInput,
    pub(crate) asking: Asking,
}

/// How a run's questions are answered until it next stops.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Asking {
    /// The tools that have a standing yes.
    pub(crate) allow: Vec<String>,
    /// A client waits to answer the rest.
    pub(crate) is_attended: bool,
}

/// A run and its sub-agents at a moment when nothing is in flight.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Saved {
    pub(crate) journals: BTreeMap<RunId, Journal>,
    /// The runs that have not stopped, each after the one that called it.
    pub(crate) going: Vec<(RunId, Option<Caller>)>,
    pub(crate) asking: Asking,
    /// The run has just stopped to wait, and someone is to be told.
    pub(crate) is_to_announce: bool,
    /// Why the last [`Resume`] changed nothing.
    pub(crate) refusal: Option<Refusal>,
}

/// The call that a sub-agent's run answers.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Caller {
    pub(crate) run: RunId,
    pub(crate) call: CallId,
}

/// A piece of work for a run.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Job<T> {
    pub(crate) journal: Journal,
    /// How much working time the run has left.
    pub(crate) time_left: Duration,
    pub(crate) work: T,
}

/// A run as it stands, and the events with which it begins or goes on.
#[derive(Serialize, Deserialize)]
pub(crate) struct Opening {
    pub(crate) journal: Journal,
    pub(crate) recent: Recent,
    pub(crate) events: Vec<Event>,
}

/// Why a worker will not begin a run, or go on with one.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub(crate) message: String,
    /// The request was wrong, rather than the machinery at fault.
    is_invalid: bool,
}

impl From<dizgin::Error> for Refusal {
    fn from(error: dizgin::Error) -> Self {
        Self {
            message: error.to_string(),
            is_invalid: !matches!(error.kind(), ErrorKind::Store | ErrorKind::Unreadable),
        }
    }
}

impl From<Refusal> for dizgin::Error {
    fn from(Refusal { message, is_invalid }: Refusal) -> Self {
        let kind = if is_invalid { ErrorKind::Invalid } else { ErrorKind::Store };
        Self::new(kind, message).within("on the worker")
    }
}
