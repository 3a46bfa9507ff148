//! What a run did and what each part of it cost, read from its records.

use std::collections::HashMap;
use std::sync::Arc;

use dizgin_core::{
    AskId, Attachment, CallId, CallOutcome, CallReport, Decision, Event, Limits, MediaType,
    Purpose, Record, Reply, Run, RunId, Settlement, Spec, Status, StopReason, Timestamp, Usage,
    Usd, UserMessage,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Result};

/// A run's timeline, with the tokens, dollars and time of each request.
///
/// ```
/// use dizgin::testing::{Script, Step};
/// use dizgin::{Agent, Position, receipt::Receipt};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> dizgin::Result<()> {
/// let agent = Agent::new(Script::new([Step::say("Merhaba!")])).build()?;
/// let outcome = agent.run("Say hello in Turkish.").await?;
/// let records = agent.journal()?.records(&outcome.run, Position::default()).await?;
/// let records = records.iter().map(|(_, record)| record);
/// let receipt = Receipt::new(outcome.run, agent.spec().clone(), records)?;
/// assert_eq!(receipt.exchanges().map(|step| step.usd).sum::<dizgin::Usd>(), outcome.usd);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Receipt {
    run: Run,
    entries: Vec<Entry>,
    /// The place in `entries` of the latest request, which any record about a reply is about.
    latest: usize,
    /// The place of the latest step, which any record about a call is about.
    latest_step: usize,
    /// The run's own open questions. A sub-agent's are in that agent's receipt.
    asks: HashMap<AskId, CallId>,
}

/// One thing that happened in a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// When it began.
    pub at: Timestamp,
    /// What it was.
    #[serde(flatten)]
    pub item: Item,
}

/// What an [`Entry`] is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Item {
    /// The user gave the task, or a later message.
    Message {
        /// The user's words.
        text: Arc<str>,
        /// The name, or else the MIME type, of each file that came with them.
        attachments: Vec<String>,
    },
    /// The model was asked.
    Request(Exchange),
    /// The history restarted from the summary before this.
    Summarised,
    /// The history was made smaller without the model.
    Shrunk,
    /// The brakes were changed.
    LimitsChanged {
        /// What they became.
        limits: Limits,
    },
    /// A process took the run up again.
    Resumed,
    /// The run stopped.
    Stopped {
        /// Why.
        status: Status,
        /// The same in a sentence, unless it was answered.
        reason: Option<String>,
    },
}

/// A request, and all that came of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    /// Why it was sent.
    pub purpose: Purpose,
    /// The step that its reply became. Summaries, failures and dropped replies are not steps.
    pub step: Option<u32>,
    /// How long it took. None while it is in flight, or if its process died.
    pub millis: Option<u64>,
    /// The tokens that the provider reported.
    pub usage: Usage,
    /// What those cost.
    pub usd: Usd,
    /// The most that it may have cost besides.
    pub usd_unconfirmed: Usd,
    /// The reply's words.
    pub text: String,
    /// Why the reply ended, if there is one.
    pub stop_reason: Option<StopReason>,
    /// Why there is none.
    pub failure: Option<String>,
    /// The reply's calls.
    pub calls: Vec<ToolCall>,
}

/// A call, and all that came of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The tool's name.
    pub tool: Arc<str>,
    /// Its input, or the text of one that could not be read.
    pub input: Value,
    /// Who decided what. A call that was interrupted may have been decided more than once.
    pub decisions: Vec<Decision>,
    /// The question about it that is still open.
    pub ask: Option<AskId>,
    /// When each earlier attempt started. Those were interrupted, and may have taken effect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub interrupted: Vec<Timestamp>,
    /// When it last started.
    pub started: Option<Timestamp>,
    /// How long it then took.
    pub millis: Option<u64>,
    /// What has become of it so far.
    pub outcome: CallOutcome,
    /// What the model was shown, once it has a result.
    pub result: Option<Arc<str>>,
    /// The pictures that came with that.
    pub media: Vec<MediaType>,
    /// The run that it started, whose cost is in a receipt of its own.
    pub sub_agent: Option<RunId>,
}

impl Receipt {
    /// Reads a run's records, from its first.
    ///
    /// # Errors
    ///
    /// If they are not those of one run, in order.
    pub fn new<'a>(
        id: RunId,
        spec: Arc<Spec>,
        records: impl IntoIterator<Item = &'a Record>,
    ) -> Result<Self> {
        let mut records = records.into_iter();
        let Some(Record { at, event: Event::Started(start) }) = records.next() else {
            return Err(Error::invalid("a receipt needs a run's records from the first"));
        };
        let run = Run::new(id, spec, start.clone(), *at);
        let mut receipt =
            Self { run, entries: Vec::new(), latest: 0, latest_step: 0, asks: HashMap::new() };
        records.try_for_each(|record| receipt.add(record))?;
        Ok(receipt)
    }

    /// Takes in the run's next record.
    ///
    /// # Errors
    ///
    /// If it cannot follow those before it.
    pub fn add(&mut self, record: &Record) -> Result<()> {
        let steps = self.run.steps();
        self.run.apply(record)?;
        let item = match &record.event {
            Event::UserSaid(message) => Item::message(message),
            Event::RequestSent(request) => {
                self.latest = self.entries.len();
                let (purpose, usd_unconfirmed) = (request.cue.purpose, request.reserved());
                Item::Request(Exchange { purpose, usd_unconfirmed, ..Exchange::default() })
            }
            Event::Summarised { .. } => Item::Summarised,
            Event::Shrunk(_) => Item::Shrunk,
            Event::LimitsChanged(limits) => Item::LimitsChanged { limits: *limits },
            Event::Resumed => Item::Resumed,
            Event::Stopped(stop) => {
                Item::Stopped { status: stop.status, reason: stop.reason.clone() }
            }
            _ => {
                self.complete(record, Some(self.run.steps()).filter(|&now| now > steps));
                return Ok(());
            }
        };
        self.entries.push(Entry { at: record.at, item });
        Ok(())
    }

    /// The run as these records leave it.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// All that happened, in order.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The requests alone.
    pub fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        self.entries.iter().filter_map(Entry::exchange)
    }

    /// What has become of every call so far, as in an [`Outcome`](crate::Outcome).
    pub fn calls(&self) -> impl Iterator<Item = CallReport> {
        let steps = self.exchanges().filter(|exchange| exchange.step.is_some());
        let report =
            |call: &ToolCall| CallReport { tool: call.tool.clone(), outcome: call.outcome };
        steps.flat_map(|step| &step.calls).map(report)
    }

    /// Adds a record to the request that it is about.
    fn complete(&mut self, record: &Record, new_step: Option<u32>) -> Option<()> {
        if new_step.is_some() {
            self.latest_step = self.latest;
        }
        let ends_request = record.event.charge().is_some();
        let Entry { at: sent, item: Item::Request(exchange) } =
            self.entries.get_mut(if ends_request { self.latest } else { self.latest_step })?
        else {
            return None;
        };
        let spec = self.run.spec();
        match &record.event {
            Event::Replied { reply, settlement } => {
                exchange.settle(settlement, millis(*sent, record.at));
                exchange.take_reply(spec, reply, new_step);
            }
            Event::RequestFailed { failure, settlement } => {
                exchange.settle(settlement, millis(*sent, record.at));
                exchange.failure = Some(failure.message.clone());
            }
            Event::Asked(ask) if ask.pending.via.is_empty() => {
                self.asks.insert(ask.pending.call.clone(), ask.call);
                exchange.call(ask.call)?.ask = Some(ask.pending.call.clone());
            }
            Event::Decided { ask, decision } => {
                let call = exchange.call(self.asks.remove(ask)?)?;
                call.ask = None;
                call.decisions.push(decision.clone());
            }
            Event::ToolStarted { call, key } => {
                let call = exchange.call(*call)?;
                let tool = &spec.tools[spec.tool_index(&call.tool)?];
                // A sub-agent goes on where it was, so that is no second attempt.
                call.interrupted
                    .extend(call.started.replace(record.at).filter(|_| !tool.sub_agent));
                call.outcome = CallOutcome::Unknown;
                call.sub_agent = tool.sub_agent.then(|| key.child_run());
            }
            Event::ToolNotStarted { call, .. } => {
                let call = exchange.call(*call)?;
                call.started = call.interrupted.pop();
                if call.started.is_none() {
                    call.outcome = CallOutcome::NotRun;
                }
            }
            Event::ToolFinished(finished) => {
                let call = exchange.call(finished.call)?;
                call.ask = None;
                call.millis = call.started.map(|started| millis(started, record.at));
                (call.outcome, call.result) = (finished.outcome, Some(finished.text.clone()));
                call.media = finished.media.iter().map(|media| media.media_type).collect();
            }
            _ => {}
        }
        Some(())
    }
}

impl Entry {
    /// The request, if it is one.
    pub fn exchange(&self) -> Option<&Exchange> {
        if let Item::Request(exchange) = &self.item { Some(exchange) } else { None }
    }
}

impl Item {
    fn message(message: &UserMessage) -> Self {
        let name = |attachment: &Attachment| match attachment {
            Attachment::Text { name, .. } => name.clone(),
            Attachment::Media(media) => media.media_type.mime().into(),
        };
        let attachments = message.attachments.iter().map(name).collect();
        Self::Message { text: message.text.clone(), attachments }
    }
}

impl Exchange {
    fn settle(&mut self, settlement: &Settlement, millis: u64) {
        self.usd_unconfirmed = self.usd_unconfirmed - settlement.released;
        (self.usd, self.usage, self.millis) = (settlement.spent, settlement.usage, Some(millis));
    }

    fn take_reply(&mut self, spec: &Spec, reply: &Reply, step: Option<u32>) {
        let unstarted = |call: &dizgin_core::Call| {
            let (tool, input) = spec.unwrap_call(&call.name, &call.input);
            ToolCall {
                tool: tool.into(),
                input: call.unreadable.as_deref().map_or_else(|| input.clone(), Value::from),
                decisions: Vec::new(),
                ask: None,
                interrupted: Vec::new(),
                started: None,
                millis: None,
                outcome: CallOutcome::NotRun,
                result: None,
                media: Vec::new(),
                sub_agent: None,
            }
        };
        self.calls = reply.calls.iter().map(unstarted).collect();
        self.text.clone_from(&reply.text);
        (self.step, self.stop_reason) = (step, Some(reply.stop.clone()));
    }

    fn call(&mut self, id: CallId) -> Option<&mut ToolCall> {
        self.calls.get_mut(id.position.checked_sub(1)? as usize)
    }
}

fn millis(from: Timestamp, to: Timestamp) -> u64 {
    to.0.saturating_sub(from.0)
}
