//! The journal's vocabulary. A run is its records, and nothing else is state.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    AskId, CallId, CallKey, CallOutcome, Cause, Charge, Checkpoint, Cue, Decision, Digest, Failure,
    Limits, Media, Pending, Purpose, Reply, RunId, Settlement, Shrink, Stop, Timestamp, ToolChange,
    ToolChoice, Usd, UserMessage, is_default,
};

/// The origin of each model's server, such as `https://api.anthropic.com`, by the sub-agent tools
/// that lead to it. The agent's own model has the empty path.
pub type Servers = BTreeMap<String, String>;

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
    /// The user changed the most that one reply may have.
    MaxTokensChanged(u32),
    /// The agent that resumed the run defines these tools more strictly, or with another schema.
    ToolsChanged(Vec<ToolChange>),
    /// The run's history goes to these servers from now on.
    ServersChanged(Servers),
    /// The caller of this sub-agent's run no longer wants it. Its open calls are not run.
    Abandoned,
    /// The provider counted the prompt's tokens, or offers no count.
    Counted(Option<u64>),
    /// The count for a request failed.
    CountFailed {
        /// What the request is for.
        purpose: Purpose,
        /// What went wrong.
        failure: Failure,
    },
    /// A request is held back, because the server has told another run to wait.
    HeldBack {
        /// What the request is for.
        purpose: Purpose,
        /// How much of that wait is left.
        wait: Duration,
    },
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
    /// The agent's `on_wait` has been told of these questions.
    Notified(Vec<AskId>),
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
        /// How far it has come. Format 1 does not say.
        #[serde(default)]
        progress: Option<SubAgentProgress>,
    },
    /// A sub-agent ran out of shared money, or could not reach its model. The run stops too, and a
    /// resume goes on with both.
    ToolStalled {
        /// The sub-agent's call.
        call: CallId,
        /// Why it stopped.
        reason: String,
        /// The limit or fault. In format 1 it is always an outage.
        #[serde(default)]
        cause: Option<Cause>,
        /// How much the shared wallets must have left for it to go on.
        #[serde(default, skip_serializing_if = "is_default")]
        needs: Option<Usd>,
        /// What it waits for besides.
        #[serde(default, skip_serializing_if = "is_default")]
        pending: Vec<Pending>,
        /// How far it has come. Format 1 does not say.
        #[serde(default)]
        progress: Option<SubAgentProgress>,
    },
    /// A call that was about to run did not start after all. It keeps its yes.
    ToolNotStarted {
        /// The call.
        call: CallId,
        /// The fault that stops the run, unless the run was stopping already.
        reason: Option<String>,
    },
    /// A running call was cancelled before it gave a result.
    ToolInterrupted(Interrupted),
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
    /// The pictures and PDFs that these calls returned are replaced by a note.
    MediaRemoved(Vec<CallId>),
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
    /// For a sub-agent's run, its agent's brakes, before its caller's were applied to them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub own_limits: Option<Limits>,
    /// For a sub-agent's run, what it leaves in shared wallets for its callers' closing answers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_back: Usd,
    /// Where its history may be sent. Empty for a scripted model, and in format 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub servers: Arc<Servers>,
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
    /// What set `max_tokens`. Format 1 does not say.
    #[serde(default, skip_serializing_if = "is_default")]
    pub limited_by: Option<OutputLimit>,
    /// The request and its reply join the history only if a new message follows them. Every closing
    /// request is so, except in format 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_side_branch: bool,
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

/// What set a request's `max_tokens`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutputLimit {
    /// The agent's own setting.
    Agent,
    /// The room that the prompt leaves in the model's window.
    Window,
    /// The size of earlier replies, so that a lost request costs little.
    Learned,
    /// The money that is left.
    Budget,
}

/// How far a sub-agent's run has come.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SubAgentProgress {
    /// What its caller's model is told of its work, should it not go on.
    pub note: String,
    /// One of its writes has happened, or may have.
    pub has_written: bool,
    /// How long it has waited out failures since its call last started.
    pub paused: Duration,
}

/// A call that was cancelled while it ran.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Interrupted {
    /// The call.
    #[serde(flatten)]
    pub call: CallId,
    /// What it had printed by then.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: String,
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
    /// For a sub-agent's call, whether a call of its own was `denied` or is of `unknown` effect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inner: Option<CallOutcome>,
    /// For a sub-agent's call, how long it waited out failures.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: Duration,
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
