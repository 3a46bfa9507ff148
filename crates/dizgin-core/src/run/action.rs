//! What passes between a run and its driver.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::SubAgentEnd;
use crate::{
    Ask, AskId, CallId, CallKey, Decision, Effect, Event, Funds, Output, Request, Timestamp, Usd,
};

/// What a run needs to know of the world to choose its next action.
#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    /// The time.
    pub now: Timestamp,
    /// The run's wallets.
    pub funds: &'a Funds,
    /// Whether, and how, the caller wants the run to stop.
    pub interrupt: Option<Interrupt>,
    /// The tools that have a standing yes while this driver has the run.
    pub allowed: &'a [String],
    /// How much is left of a wait that the model's server has asked of any run.
    pub rate_limit_wait: Duration,
}

impl<'a> Situation<'a> {
    /// The situation of a run that nothing disturbs, and that has no standing yes.
    pub fn new(now: Timestamp, funds: &'a Funds) -> Self {
        Self { now, funds, interrupt: None, allowed: &[], rate_limit_wait: Duration::ZERO }
    }
}

/// How a caller asks a run to stop. A later one is more urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interrupt {
    /// Nobody waits for the run any more. It is drained, but first runs what a person has approved.
    Dropped,
    /// Nothing new starts, and what is in flight gets some time to end.
    Drain,
    /// The run that called this sub-agent was cancelled.
    CallerCancelled,
    /// This run was cancelled.
    Cancel,
}

/// What a driver does next.
#[derive(Clone, Debug)]
pub enum Action {
    /// Record this.
    Record(Event),
    /// Ask the provider for the size of this request's prompt, and record [`Event::Counted`] or
    /// [`Event::CountFailed`].
    Count(Request),
    /// Store [`Event::RequestSent`]. If the wallets still cover it, send it, and record what
    /// [`Run::request_ended`](crate::Run::request_ended) makes of its end.
    Request(Request),
    /// Record [`Event::Asked`], consult the approver, and record [`Event::Decided`] or [`Event::Deferred`].
    Ask(Ask),
    /// Store [`Invocation::started`], start the tool, and record what
    /// [`Run::call_ended`](crate::Run::call_ended) makes of its end.
    Call(Invocation),
    /// Wait until this much is left in the shared wallets, or can no longer be.
    AwaitFunds(Usd),
    /// Wait for something in flight to end, or until this time.
    Wait(Option<Timestamp>),
    /// The run has stopped.
    Done,
}

/// A call that has passed the gate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invocation {
    /// Its place in the run.
    pub call: CallId,
    /// The name of its tool.
    pub tool: std::sync::Arc<str>,
    /// Its input, which fits the tool's schema.
    pub input: Value,
    /// Its key.
    pub key: CallKey,
    /// What it does to the world.
    pub effect: Effect,
    /// How long it may take.
    pub timeout: Option<Duration>,
    /// What the person who approved it was shown that it would change.
    pub approved_preview: Option<String>,
    /// For a sub-agent, the answers to its questions. It ignores any that it has had already.
    pub decisions: Vec<(AskId, Decision)>,
    /// A person has approved this call, or another of its reply, so it runs even if nobody waits.
    #[serde(default)]
    pub is_approved: bool,
    /// The sub-agent's run is to be ended, not to go on.
    #[serde(default)]
    pub abandons: bool,
}

impl Invocation {
    /// The record of the intent to run it.
    pub fn started(&self) -> Event {
        Event::ToolStarted { call: self.call, key: self.key.clone() }
    }
}

/// How a running call ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum CallEnd {
    /// The tool gave a result.
    Returned(Output),
    /// The tool said why it failed.
    Failed(String),
    /// The tool failed at a point where it may have taken effect.
    Broke(String),
    /// The tool was stopped after this long, and had printed this by then.
    TimedOut(Duration, String),
    /// The tool was stopped by a cancel, or lost with its worker, and had printed this by then.
    Interrupted(String),
    /// The tool was not started, because the run was stopping.
    Withdrawn,
    /// The tool could not be started, through no fault of the call.
    CannotStart(String),
    /// The tool was not started, because its preview is no longer the one that was approved.
    OutOfDate,
    /// The tool was not started, because working out its preview failed.
    PreviewFailed(String),
    /// The sub-agent's run stopped. [`Run::end_as_sub_agent`](crate::Run::end_as_sub_agent) gives this.
    SubAgent(Box<SubAgentEnd>),
}
