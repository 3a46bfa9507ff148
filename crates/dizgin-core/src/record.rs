//! The journal's vocabulary. A run is its records, and nothing else is state.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    AskId, CallId, CallKey, CallOutcome, Charge, Checkpoint, Cue, Decision, Digest, Failure,
    Limits, Media, Pending, Reply, RunId, Settlement, Shrink, Stop, Timestamp, ToolChoice, Usd,
    UserMessage, is_default,
};

/// One fact about a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// When it happened.
    pub at: Timestamp,
    /// What happened.
    pub event: Event,
}

/// Something that happened in a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The first record of every run.
    Started(Start),
    /// The user gave a task or a later message.
    UserSaid(UserMessage),
    /// A driver took the run up again. Whatever was in flight is lost.
    Resumed,
    /// The user changed the brakes.
    LimitsChanged(Limits),
    /// The provider counted the prompt's tokens, or could not.
    Counted(Option<u64>),
    /// A request's worst case is reserved, and it is about to be sent.
    RequestSent(Request),
    /// The request gave a whole reply.
    Replied {
        /// The reply.
        reply: Reply,
        /// Its cost.
        settlement: Settlement,
    },
    /// The request gave none.
    RequestFailed {
        /// What went wrong.
        failure: Failure,
        /// What is known of its cost.
        settlement: Settlement,
    },
    /// A call was put to the approver.
    Asked(Ask),
    /// The approver will answer later.
    Deferred(AskId),
    /// Someone decided a call.
    Decided {
        /// The question, which this spends.
        ask: AskId,
        /// The answer.
        decision: Decision,
    },
    /// A call is about to run.
    ToolStarted {
        /// The call.
        call: CallId,
        /// Its key.
        key: CallKey,
    },
    /// A sub-agent's call stands still until one of its own calls is decided.
    ToolSuspended {
        /// The sub-agent's call.
        call: CallId,
        /// What the sub-agent waits for.
        pending: Vec<Pending>,
    },
    /// A sub-agent could not reach its model. The run stops too, and a resume goes on with both.
    ToolStalled {
        /// The sub-agent's call.
        call: CallId,
        /// Why it stopped.
        reason: String,
    },
    /// A running call was cancelled before it gave a result.
    ToolInterrupted(CallId),
    /// A call has its result, whether it ran or not.
    ToolFinished(Finished),
    /// The history restarts from a summary. Resuming reads nothing between the start and this.
    Summarised {
        /// The one message that is the history now.
        opening: Arc<str>,
        /// All else that the run needs of its past.
        checkpoint: Box<Checkpoint>,
    },
    /// The history was made smaller without the model.
    Shrunk(Shrink),
    /// The run starts nothing new, and winds down.
    Stopping(Stop),
    /// The run has stopped.
    Stopped(Stop),
}

impl Event {
    /// What this does to the run's wallets. A journal enters both or neither.
    pub fn charge(&self) -> Option<Charge> {
        match self {
            Self::RequestSent(request) => Some(Charge::Reserve(request.reserved())),
            Self::Replied { settlement, .. } | Self::RequestFailed { settlement, .. } => {
                Some(Charge::Settle(*settlement))
            }
            _ => None,
        }
    }
}

/// How a run began.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Start {
    /// The agent's name.
    pub agent: String,
    /// The body that holds the agent's [`Spec`](crate::Spec).
    pub spec: Digest,
    /// The brakes.
    pub limits: Limits,
    /// What the application attached to the run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: Arc<BTreeMap<String, String>>,
    /// The run or batch whose wallet this run also pays from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<RunId>,
    /// For a sub-agent's run, the name of the tool that started it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sub_agent: Option<String>,
}

/// One request to the model, less the history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// Why it is sent, and which one it is.
    pub cue: Cue,
    /// Words of dizgin's own that follow the history, as the user's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub say: Option<Arc<str>>,
    /// Whether the model may, or must, call tools.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tool_choice: ToolChoice,
    /// The most that the reply may have.
    pub max_tokens: u32,
    /// The worst case for the prompt.
    pub reserved_input: Usd,
    /// The worst case for the reply.
    pub reserved_output: Usd,
}

impl Request {
    /// The most that it can cost.
    pub fn reserved(&self) -> Usd {
        self.reserved_input + self.reserved_output
    }
}

/// A question about a call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ask {
    /// The call of this run that is held up. For a sub-agent's question, that is the sub-agent's call.
    pub call: CallId,
    /// What a person is shown.
    pub pending: Pending,
}

/// A call's result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finished {
    /// The call.
    pub call: CallId,
    /// What became of it.
    pub outcome: CallOutcome,
    /// What the model is shown.
    pub text: Arc<str>,
    /// The pictures that it is shown.
    #[serde(default, skip_serializing_if = "is_default")]
    pub media: Vec<Media>,
    /// The body that holds the tool's own text, where the model is shown anything else.
    #[serde(default, skip_serializing_if = "is_default")]
    pub whole: Option<Digest>,
    /// Equal for equal results, however they are shown.
    pub digest: Digest,
    /// The call is a sub-agent's, which used up the money that it shares with this run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub out_of_money: bool,
}

/// Text that is stored apart from the records, by its hash.
#[derive(Clone, Debug)]
pub struct Body {
    /// The hash of the text.
    pub digest: Digest,
    /// The text.
    pub text: Arc<String>,
}

impl From<String> for Body {
    fn from(text: String) -> Self {
        Self { digest: Digest::of(&text), text: text.into() }
    }
}
