//! The run: a state machine that holds every rule, and does nothing itself.

mod action;
mod brakes;
mod budget;
mod checkpoint;
mod gate;
mod memory;
mod replies;
mod requests;
mod results;
mod step;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

pub use action::{Action, CallEnd, Invocation, Situation};
pub use checkpoint::Checkpoint;
use requests::Requests;
use results::Seen;
use serde_json::Value;
use step::Step;

use crate::{
    Bill, CallId, Digest, Event, History, Limits, Message, Outcome, Pending, Record, RunId, Spec,
    Start, Status, Stop, Timestamp, UserMessage, words,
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
    sub_agent_is_out_of_money: bool,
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
            sub_agent_is_out_of_money: false,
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
            (Some(step), _) => self.next_for_calls(step, situation.now),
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
        if !matches!(record.event, Event::Resumed) {
            self.past.turn.worked = self.worked(record.at);
        }
        self.last_record = record.at;
        match &record.event {
            Event::Started(_) => return Err(OutOfOrder("the run has started already")),
            Event::UserSaid(message) => self.hear(message),
            Event::Resumed => self.resume(),
            Event::LimitsChanged(limits) => self.change_limits(*limits),
            Event::Counted(tokens) => self.history.gauge.count(*tokens),
            Event::RequestSent(request) => self.send(request)?,
            Event::Replied { reply, settlement } => self.take_reply(reply, settlement.spent)?,
            Event::RequestFailed { failure, .. } => self.take_failure(failure, record.at)?,
            Event::Asked(ask) => self.take_ask(ask)?,
            Event::Deferred(ask) => self.defer(ask)?,
            Event::Decided { ask, decision } => self.decide(ask, decision)?,
            Event::ToolStarted { call, .. } => self.start_call(*call)?,
            Event::ToolSuspended { call, pending } => self.open_call(*call)?.suspend(pending),
            Event::ToolStalled { call, reason } => {
                self.open_call(*call)?.suspend(&[]);
                self.halt(Stop::outage(reason));
            }
            Event::ToolInterrupted(call) => self.open_call(*call)?.lose(),
            Event::ToolFinished(finished) => self.take_result(finished)?,
            Event::Summarised { opening, checkpoint } => self.restart(opening, checkpoint),
            Event::Shrunk(shrink) => self.shrink(*shrink),
            Event::Stopping(stop) => self.stopping = Some(stop.clone()),
            Event::Stopped(stop) => (self.stopping, self.stopped) = (Some(stop.clone()), true),
        }
        self.deliver_messages();
        Ok(())
    }

    /// The run's id.
    pub fn id(&self) -> &RunId {
        &self.id
    }

    /// What was fixed when it started.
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
        self.stop().map(|stop| Outcome {
            run: self.id.clone(),
            status: stop.status,
            answer: self.answer.clone(),
            output: self.output.clone(),
            reason: stop.reason.clone(),
            steps: self.past.steps,
            usd: bill.usd,
            usd_unconfirmed: bill.usd_unconfirmed,
            pending: self.pending().cloned().collect(),
            calls: self.past.calls().chain(self.step.iter().flat_map(Step::reports)).collect(),
            usage: bill.usage,
        })
    }

    /// How much working time is left at this moment.
    pub fn time_left(&self, now: Timestamp) -> Duration {
        self.past.limits.max_time().saturating_sub(self.worked(now))
    }

    fn worked(&self, now: Timestamp) -> Duration {
        let waits_for_person =
            self.stopped || self.step.as_ref().is_some_and(Step::waits_only_for_approver);
        self.past.turn.worked
            + if waits_for_person { Duration::ZERO } else { now.since(self.last_record) }
    }

    fn hear(&mut self, message: &UserMessage) {
        self.start_counts_afresh();
        self.requests.said_before_pause.clear();
        self.inbox.push(message.clone());
        (self.stopping, self.stopped) = (None, false);
    }

    fn resume(&mut self) {
        let stop = self.stopping.take();
        let status = stop.as_ref().map(|stop| stop.status);
        if !self.stopped {
            // A run that died while winding down finishes doing so, unless a cancel was the cause.
            self.stopping = stop.filter(|stop| stop.status != Status::Cancelled);
        } else if status.is_some_and(Status::is_limit) {
            self.start_counts_afresh();
        }
        self.stopped = false;
        self.history.gauge.counted = false;
        self.requests.lose();
        if let Some(step) = &mut self.step {
            step.lose();
        }
    }

    /// A run that died while winding down at a limit is judged again, by the new ones.
    fn change_limits(&mut self, limits: Limits) {
        self.past.limits = limits;
        self.sub_agent_is_out_of_money = false;
        self.stopping.take_if(|stop| !self.stopped && stop.status.is_limit());
    }

    fn start_counts_afresh(&mut self) {
        self.sub_agent_is_out_of_money = false;
        self.past.turn = checkpoint::Turn::default();
        self.requests.start_afresh();
        self.seen.clear();
    }

    /// Moves waiting messages into the history, once that leaves it valid.
    fn deliver_messages(&mut self) {
        let is_busy = self.step.is_some()
            || self.requests.in_flight.is_some()
            || self.requests.server_call_open;
        if is_busy || self.inbox.is_empty() {
            return;
        }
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
