//! What passes between a run and its driver.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Ask, AskId, CallId, CallKey, Decision, Effect, Event, Funds, Outcome, Output, Request,
    Timestamp, Usd,
};

/// What a run needs to know of the world to choose its next action.
#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    /// The time.
    pub now: Timestamp,
    /// The run's wallets.
    pub funds: &'a Funds,
    /// Whether the caller wants the run to stop.
    pub cancelled: bool,
}

/// What a driver does next.
#[derive(Clone, Debug)]
pub enum Action {
    /// Record this.
    Record(Event),
    /// Ask the provider for the size of this request's prompt, and record [`Event::Counted`].
    Count(Request),
    /// Store [`Event::RequestSent`]. If the wallets still cover it, send it, and record what
    /// [`Run::request_ended`](crate::Run::request_ended) makes of its end.
    Request(Request),
    /// Record [`Event::Asked`], consult the approver, and record [`Event::Decided`] or [`Event::Deferred`].
    Ask(Ask),
    /// Store [`Invocation::started`], start the tool, and record what
    /// [`Run::call_ended`](crate::Run::call_ended) makes of its end.
    Call(Invocation),
    /// Wait until this much is left in the wallets, or can no longer be.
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
    /// The tool was stopped after this long.
    TimedOut(Duration),
    /// The tool was stopped by a cancel, or lost with its worker.
    Interrupted,
    /// The sub-agent's run stopped.
    SubAgent {
        /// Its result.
        outcome: Box<Outcome>,
        /// How it stopped.
        stop: crate::Stop,
    },
}

impl CallEnd {
    /// The end of a call whose sub-agent's run is this one, if that has stopped.
    pub fn of_sub_agent(child: &crate::Run, funds: &Funds) -> Option<Self> {
        let outcome = Box::new(child.outcome(&funds.own.bill)?);
        Some(Self::SubAgent { outcome, stop: child.stop()?.clone() })
    }
}
