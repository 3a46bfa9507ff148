//! The run: a state machine that holds every rule, and does nothing itself.

mod action;
mod brakes;
mod budget;
mod checkpoint;
mod clock;
mod closing;
mod failures;
mod gate;
mod memory;
mod questions;
mod replies;
mod requests;
mod results;
mod resume;
mod settlement;
mod step;
mod sub_agents;

use std::collections::HashMap;
use std::sync::Arc;

pub use action::{Action, CallEnd, Interrupt, Invocation, Situation};
pub use checkpoint::Checkpoint;
use closing::Branch;
use failures::{Counting, Retries};
pub use gate::preview_holds;
use requests::Requests;
use results::Seen;
pub use resume::{InvalidResume, ResumeInput, check_message, check_servers};
use serde_json::Value;
use step::Step;
pub use sub_agents::{Caller, SubAgentEnd};

use crate::{
    Bill, CallId, Cause, Digest, Event, History, Limits, Message, Outcome, Pending, Purpose,
    Record, RunId, Spec, Start, Status, Stop, Timestamp, UserMessage, words,
};

/// A record that cannot follow those before it.
#[derive(Debug, thiserror::Error)]
#[error("the record is out of order: {0}")]
pub struct OutOfOrder(&'static str);

/// The state of a run, built from its records.
///
/// A driver calls [`Run::next`], performs the [`Action`], and passes each resulting record to the
/// journal and to [`Run::apply`], until the action is [`Action::Done`]. To go on with a stored run,
/// it applies the records from the last summary on, and then a new [`Event::Resumed`].
#[derive(Clone, Debug)]
pub struct Run {
    id: RunId,
    spec: Arc<Spec>,
    start: Start,
    /// What survives a summary. The fields below start afresh at one.
    past: Checkpoint,
    history: History,
    /// Messages that wait for the open calls to be answered.
    inbox: Vec<UserMessage>,
    step: Option<Step>,
    requests: Requests,
    /// The successful calls that are still in the history and have had no write since.
    seen: HashMap<Digest, Seen>,
    answer: Option<String>,
    output: Option<Value>,
    /// The closing answer, until it is known whether it joins the history.
    branch: Option<Branch>,
    /// The run is a sub-agent's, and its caller no longer wants it.
    is_abandoned: bool,
    stopping: Option<Stop>,
    stopped: bool,
    last_record: Timestamp,
}

impl Run {
    /// A run that has only its [`Event::Started`] record, made `at` this time.
    pub fn new(id: RunId, spec: Arc<Spec>, start: Start, at: Timestamp) -> Self {
        Self {
            past: Checkpoint::new(start.limits),
            history: History::new(&spec),
            inbox: Vec::new(),
            step: None,
            requests: Requests::default(),
            seen: HashMap::new(),
            answer: None,
            output: None,
            branch: None,
            is_abandoned: false,
            stopping: None,
            stopped: false,
            last_record: at,
            id,
            spec,
            start,
        }
    }

    /// The next thing to do. It stays the same until its record is applied or the situation changes.
    pub fn next(&self, situation: &Situation<'_>) -> Action {
        if self.stopped {
            return Action::Done;
        }
        if let Some(stop) = self.brake(situation) {
            return Action::Record(Event::Stopping(stop));
        }
        if self.requests.in_flight.is_some() {
            return Action::Wait(None);
        }
        match (&self.step, &self.stopping) {
            (Some(step), _) => self.next_for_calls(step, situation),
            (None, Some(stop)) => self.close(stop, situation),
            (None, None) => self.next_request(situation),
        }
    }

    /// Takes in the run's next record.
    ///
    /// # Errors
    ///
    /// If it cannot follow those before it, as a second decision on one question cannot.
    pub fn apply(&mut self, record: &Record) -> Result<(), OutOfOrder> {
        self.advance_clock(record);
        let at = record.at;
        match &record.event {
            Event::Started(_) => return Err(OutOfOrder("the run has started already")),
            Event::UserSaid(message) => self.hear(message),
            Event::Resumed => self.resume(),
            Event::LimitsChanged(limits) => self.change_limits(*limits),
            Event::MaxTokensChanged(tokens) => self.past.max_tokens = Some(*tokens),
            Event::ToolsChanged(changes) => self.change_tools(changes),
            Event::ServersChanged(servers) => self.past.servers = Some(servers.clone()),
            Event::Abandoned => (self.is_abandoned, self.stopping) = (true, None),
            Event::Counted(tokens) => self.take_count(*tokens),
            Event::CountFailed { purpose, failure } => {
                self.take_count_failure(*purpose, failure, at)
            }
            Event::HeldBack { purpose, wait } => self.hold_back(*purpose, *wait, at),
            Event::RequestSent(request) => self.send(request)?,
            Event::Replied { reply, settlement } => self.take_reply(reply, settlement)?,
            Event::RequestFailed { failure, .. } => self.take_failure(failure, at)?,
            Event::Asked(ask) => self.take_ask(ask)?,
            Event::Deferred(ask) => self.defer(ask)?,
            Event::Decided { ask, decision } => self.decide(ask, decision)?,
            Event::Notified(asks) => self.mark_notified(asks),
            Event::ToolStarted { call, .. } => self.start_call(*call, at)?,
            Event::ToolSuspended { call, pending, progress } => {
                self.suspend(*call, pending, progress.as_ref())?;
            }
            Event::ToolStalled { call, reason, cause, needs, pending, progress } => {
                self.suspend(*call, pending, progress.as_ref())?;
                self.take_stall(*call, reason, cause.unwrap_or(Cause::Outage), *needs);
            }
            Event::ToolNotStarted { call, reason } => self.withdraw(*call, reason.as_deref())?,
            Event::ToolInterrupted(interrupted) => self.take_interruption(interrupted)?,
            Event::ToolFinished(finished) => self.take_result(finished)?,
            Event::Summarised { opening, checkpoint } => self.restart(opening, checkpoint),
            Event::Shrunk(shrink) => self.shrink(*shrink),
            Event::MediaRemoved(calls) => self.remove_media(calls),
            Event::Stopping(stop) => self.wind_down(stop),
            Event::Stopped(stop) => (self.stopping, self.stopped) = (Some(stop.clone()), true),
        }
        self.deliver_messages();
        Ok(())
    }

    /// The run's id.
    pub fn id(&self) -> &RunId {
        &self.id
    }

    /// Its agent as it started, with any tools that a resume has changed.
    pub fn spec(&self) -> &Arc<Spec> {
        &self.spec
    }

    /// How it began.
    pub fn start(&self) -> &Start {
        &self.start
    }

    /// Its brakes as they are now.
    pub fn limits(&self) -> Limits {
        self.past.limits
    }

    /// The most that one reply may have, as it is now.
    pub fn max_tokens(&self) -> u32 {
        self.past.max_tokens.unwrap_or(self.spec.model.max_tokens)
    }

    /// What the model is sent.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// How many steps it has taken in all.
    pub fn steps(&self) -> u32 {
        self.past.steps
    }

    /// Why it has stopped, if it has.
    pub fn stop(&self) -> Option<&Stop> {
        self.stopping.as_ref().filter(|_| self.stopped)
    }

    /// The calls that wait for a decision.
    pub fn pending(&self) -> impl Iterator<Item = &Pending> {
        self.step.iter().flat_map(Step::undecided)
    }

    /// The calls of the step that is not yet answered, each with its tool's name and its input.
    pub fn open_calls(&self) -> impl Iterator<Item = (CallId, &str, &Value)> {
        let calls = self.step.iter().flat_map(|step| &step.calls);
        calls.map(|call| (call.id, &*call.name, &call.input))
    }

    /// Its result, if it has stopped. The bill is that of its own wallet.
    pub fn outcome(&self, bill: &Bill) -> Option<Outcome> {
        let stop = self.stop()?;
        Some(if stop.status == Status::Waiting && self.pending().next().is_none() {
            self.waiting_outcome(bill, "Its calls are decided. Resume the run to go on.")
        } else {
            self.outcome_at(stop, bill)
        })
    }

    /// The result for a process that has recorded a decision, and cannot go on for this reason.
    pub fn waiting_outcome(&self, bill: &Bill, reason: impl Into<String>) -> Outcome {
        self.outcome_at(&Stop::new(Cause::Approval, reason), bill)
    }

    fn outcome_at(&self, stop: &Stop, bill: &Bill) -> Outcome {
        Outcome {
            run: self.id.clone(),
            status: stop.status,
            cause: stop.cause,
            cap_needed: stop.cap_needed,
            answer: self.answer.clone(),
            output: self.output.clone(),
            reason: stop.reason.clone(),
            steps: self.past.steps,
            usd: bill.usd,
            usd_unconfirmed: bill.usd_unconfirmed,
            pending: self.pending().cloned().collect(),
            calls: self.past.calls().chain(self.step.iter().flat_map(Step::reports)).collect(),
            usage: bill.usage,
        }
    }

    fn hear(&mut self, message: &UserMessage) {
        self.start_counts_afresh();
        self.seen.clear();
        self.requests.said_before_pause.clear();
        self.requests.cut_at = None;
        if std::mem::take(&mut self.requests.was_cut) {
            self.count_reply(Purpose::Step);
        }
        if std::mem::take(&mut self.requests.attachment_refused) {
            self.history.remove_attached_media(&self.spec, self.history.first_unanswered());
        }
        self.inbox.push(message.clone());
        (self.stopping, self.stopped) = (None, false);
    }

    /// The driver is a new one. A lost request's reservation stays in the wallet, unconfirmed.
    fn resume(&mut self) {
        let stop = self.stopping.take();
        let cause = stop.as_ref().and_then(|stop| stop.cause);
        self.requests.tries_at_once = cause == Some(Cause::Outage);
        if !self.stopped {
            // A run that died while winding down finishes doing so, unless a cancel was the cause.
            self.stopping = stop.filter(|stop| stop.status != Status::Cancelled);
        } else if cause.is_some_and(|it| it.status().is_limit() && !self.stops_caller(it)) {
            self.start_counts_afresh();
        } else {
            // A sub-agent whose caller's time ran out gets new time, and keeps its other counts.
            if cause == Some(Cause::MaxMinutes) {
                self.past.turn.worked = Default::default();
            }
            (self.requests.refused, self.requests.closed) = (None, false);
        }
        (self.stopped, self.is_abandoned) = (false, false);
        self.history.gauge.counted = false;
        self.past.turn.paused = Default::default();
        (self.requests.retries, self.requests.counting) = (Retries::default(), Counting::Works);
        if let Some(lost) = self.requests.in_flight.take() {
            self.requests.count_unanswered(lost.cue.purpose);
            self.past.has_lost_request = true;
        }
        if let Some(step) = &mut self.step {
            step.lose();
        }
    }

    fn change_limits(&mut self, limits: Limits) {
        self.past.limits = limits;
        self.release_brake();
    }

    /// Has a run that is winding down at a limit, or died doing so, judged again.
    fn release_brake(&mut self) {
        self.stopping.take_if(|stop| !self.stopped && stop.status.is_limit());
    }

    fn start_counts_afresh(&mut self) {
        self.past.turn = checkpoint::Turn::default();
        self.requests.start_afresh();
        // Calls that a limit left open are judged as they would have been then.
        if self.step.is_none() {
            self.seen.clear();
        }
    }

    fn wind_down(&mut self, stop: &Stop) {
        self.requests.attachment_refused |= stop.cause == Some(Cause::Attachment);
        self.stopping = Some(stop.clone());
    }

    /// Moves waiting messages into the history, once that leaves it valid.
    fn deliver_messages(&mut self) {
        let is_busy = self.step.is_some()
            || self.requests.in_flight.is_some()
            || self.requests.server_call_open;
        if is_busy || self.inbox.is_empty() {
            return;
        }
        self.join_branch();
        for message in std::mem::take(&mut self.inbox) {
            self.past.remember_words(&message.text);
            self.history.push(Message::User(message));
        }
        let asks_in_words = self.spec.model.refuses_forcing;
        self.past.owed = self
            .forced_call()
            .filter(|_| asks_in_words)
            .map(|choice| words::must_call(choice).into());
        (self.answer, self.output) = (None, None);
        self.stopping.take_if(|stop| stop.status.is_final());
    }

    /// Winds the run down, unless it is doing so already.
    fn halt(&mut self, stop: Stop) {
        self.stopping.get_or_insert(stop);
    }
}
