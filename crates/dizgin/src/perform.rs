//! The parts of which a driver is made: each performs one kind of [`Action`](crate::Action).
//!
//! [`Agent::run`] is such a driver. These are public for one that keeps its runs elsewhere.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use dizgin_core::{
    Ask, AskId, Body, CallEnd, Decision, Event, Invocation, Limits, Output, Run, RunId, Start,
    Status, Timestamp, UserMessage, bounds, text,
};
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

pub use crate::builtin::recall::recall;
pub use crate::model::{Conversation, assemble};
use crate::tool::Work;
use crate::{Agent, Context, Error, ErrorKind, Result, ToolError};

/// How long a call has to finish by itself once it has been told to stop.
const GRACE: Duration = Duration::from_millis(200);

/// The time by the system's clock.
pub fn now() -> Timestamp {
    Timestamp::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// An id that no other run has.
pub fn new_id() -> RunId {
    RunId::from_bits(crate::random_bits())
}

/// The first record of a run of this agent, and the body that it names.
pub fn start(agent: &Agent) -> (Start, Body) {
    let body = agent.stored_spec().clone();
    let start = Start {
        agent: agent.spec().name.clone(),
        spec: body.digest,
        limits: agent.limits(),
        labels: Arc::default(),
        parent: None,
        sub_agent: None,
    };
    (start, body)
}

/// What a caller brings to a run that it takes up again.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct News {
    /// Other brakes.
    pub limits: Option<Limits>,
    /// Answers to its questions.
    pub decisions: Vec<(AskId, Decision)>,
    /// A new message.
    pub message: Option<UserMessage>,
}

impl News {
    /// The events with which the run goes on. There are none if it has nothing left to do.
    ///
    /// # Errors
    ///
    /// If a decision names a call that does not wait, or the message is empty or too long.
    pub fn events(self, run: &Run) -> Result<Vec<Event>> {
        let mut open: Vec<_> = run.pending().map(|pending| &pending.call).collect();
        for (ask, _) in &self.decisions {
            let place = open.iter().position(|open| *open == ask).ok_or_else(|| {
                Error::new(
                    ErrorKind::NotFound,
                    format_args!(
                        "the run {} has no waiting call `{ask}`. It may have been decided already",
                        run.id()
                    ),
                )
            })?;
            open.swap_remove(place);
        }
        self.message.as_ref().map(check_message).transpose()?;
        if self.message.is_none() && run.stop().is_some_and(|stop| stop.status.is_final()) {
            return Ok(Vec::new());
        }
        let limits = self.limits.filter(|limits| *limits != run.limits());
        let decided =
            self.decisions.into_iter().map(|(ask, decision)| Event::Decided { ask, decision });
        Ok(std::iter::once(Event::Resumed)
            .chain(limits.map(Event::LimitsChanged))
            .chain(decided)
            .chain(self.message.map(Event::UserSaid))
            .collect())
    }
}

/// Refuses a message that says nothing, or too much.
///
/// # Errors
///
/// If it is blank and has no attachment, or is over [`bounds::MESSAGE_BYTES`].
pub fn check_message(message: &UserMessage) -> Result<()> {
    if text::is_blank(&message.text) && message.attachments.is_empty() {
        Err(Error::invalid("the message is empty. Say what the agent is to do"))
    } else if message.text.len() > bounds::MESSAGE_BYTES {
        let mib = bounds::MESSAGE_BYTES >> 20;
        Err(Error::invalid(format_args!("the message is over the limit of {mib} MiB. Shorten it")))
    } else {
        Ok(())
    }
}

/// Refuses a sub-agent's run, which goes on only through the run that started it.
///
/// # Errors
///
/// If it is one.
pub fn check_is_root(run: &Run) -> Result<()> {
    match (&run.start().sub_agent, &run.start().parent) {
        (Some(_), Some(parent)) => Err(Error::invalid(format_args!(
            "{} is a sub-agent's run. Go on with the run that started it, {parent}",
            run.id()
        ))),
        _ => Ok(()),
    }
}

/// Refuses a run that this agent cannot go on with, before any yes is spent on it.
///
/// # Errors
///
/// If the run is another agent's, or the agent lacks the tool of a call that `news` approves.
pub fn check_fit(agent: &Agent, run: &Run, news: &News) -> Result<()> {
    let (id, stored, own) = (run.id(), run.spec(), agent.spec());
    let is_approved = |ask: &AskId| {
        news.decisions.iter().any(|(call, decision)| call == ask && decision.approved)
    };
    let missing =
        run.pending().find(|pending| is_approved(&pending.call) && !agent.can_run(pending));
    let problem = if (&stored.name, stored.model.api) != (&own.name, own.model.api) {
        format!(
            "the run {id} belongs to the agent `{}`, on its own API. Resume it with that",
            stored.name
        )
    } else if let Some(pending) = missing {
        format!(
            "the agent no longer has the tool `{}`. Add it again, or deny the call",
            pending.tool
        )
    } else {
        return Ok(());
    };
    Err(Error::invalid(problem))
}

/// Refuses to allow a tool that the agent does not have, since that is a typing mistake.
///
/// # Errors
///
/// If neither it nor a sub-agent has one of these tools.
pub fn check_allowed(agent: &Agent, tools: &[String]) -> Result<()> {
    let names = agent.tool_names();
    let Some(unknown) = tools.iter().find(|tool| !names.contains(&tool.as_str())) else {
        return Ok(());
    };
    let hint =
        text::did_you_mean(unknown, names).unwrap_or_else(|| "`dizgin check` lists them".into());
    Err(Error::invalid(format_args!(
        "--allow names `{unknown}`, but the agent has no such tool: {hint}"
    )))
}

/// Ends on a cancel, or just after a run's time is up.
pub async fn give_up(time_left: Duration, cancel: &CancellationToken) {
    let just_after = time_left.saturating_add(Duration::from_millis(1));
    drop(tokio::time::timeout(just_after, cancel.cancelled()).await);
}

/// Adds to a question what its call would change, if the tool can say.
pub fn add_preview(agent: &Agent, Ask { pending, .. }: &mut Ask) {
    if let Some(tool) = agent.tool(&pending.tool).filter(|_| pending.via.is_empty()) {
        pending.preview = tool.preview_of(&pending.input);
    }
}

/// Who does the work of a call.
pub enum Doer<'a> {
    /// A function: pass the call to [`invoke`].
    Function,
    /// Another agent, in a [`Child`] run.
    SubAgent(&'a Agent),
    /// The run's own records: pass them to [`recall`].
    Recall,
}

/// Who does the work of this agent's tool of this name.
pub fn doer<'a>(agent: &'a Agent, tool: &str) -> Doer<'a> {
    match agent.tool(tool).map(|tool| &tool.work) {
        Some(Work::SubAgent(agent)) => Doer::SubAgent(agent),
        Some(Work::Recall) => Doer::Recall,
        Some(Work::Function(_)) | None => Doer::Function,
    }
}

/// Runs a function's call to its end: a result, a failure, a panic, its time-out, or a cancel.
pub async fn invoke(
    agent: &Agent,
    invocation: Invocation,
    labels: Arc<BTreeMap<String, String>>,
    cancel: &CancellationToken,
) -> CallEnd {
    let Invocation { tool, input, key, timeout, .. } = invocation;
    let Some(tool) = agent.tool(&tool) else {
        return CallEnd::Failed("This tool is no longer available. Go on without it.".into());
    };
    let stop = cancel.child_token();
    let context = Context { key, labels, cancel: stop.clone() };
    let mut call =
        std::pin::pin!(AssertUnwindSafe(async { tool.call(input, context).await }).catch_unwind());
    let timeout = timeout.unwrap_or(Duration::MAX);
    let (cut, result) = tokio::select! {
        biased;
        () = cancel.cancelled(), if cancel.is_cancelled() => return CallEnd::Interrupted,
        result = &mut call => (cancel.is_cancelled().then_some(CallEnd::Interrupted), Some(result)),
        () = cancel.cancelled() => (Some(CallEnd::Interrupted), None),
        () = tokio::time::sleep(timeout) => (Some(CallEnd::TimedOut(timeout)), None),
    };
    let result = match result {
        Some(result) => Some(result),
        None => {
            stop.cancel();
            tokio::time::timeout(GRACE, call).await.ok()
        }
    };
    let redact = |text| agent.endpoint().secrets.redact(text);
    match (result, cut) {
        (Some(Ok(Ok(output))), _) => {
            CallEnd::Returned(Output { text: redact(output.text), ..output })
        }
        // A call that fails after it was told to stop has not said how far it got.
        (_, Some(cut)) => cut,
        (Some(Ok(Err(ToolError { message, effect_unknown: false }))), _) => {
            CallEnd::Failed(redact(message))
        }
        (Some(Ok(Err(ToolError { message, .. }))), _) => CallEnd::Broke(redact(message)),
        (Some(Err(panic)), _) => {
            let why = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref().copied());
            CallEnd::Broke(redact(format!(
                "The tool panicked: {}. Try another way.",
                why.unwrap_or("no message")
            )))
        }
        (None, None) => CallEnd::Interrupted,
    }
}

/// The run that a sub-agent's call starts, or goes on with.
#[derive(Clone, Debug)]
pub struct Child {
    /// Its id, which is the same whenever the call is made.
    pub id: RunId,
    /// Its first record, should it be new.
    pub start: Start,
    /// The body that this record names.
    pub spec: Body,
    /// Its task.
    pub task: UserMessage,
    decisions: Vec<(AskId, Decision)>,
}

impl Child {
    /// The run of `agent` for this call of `parent`. It has no more time than the parent has left.
    pub fn new(parent: &Run, agent: &Agent, invocation: Invocation, now: Timestamp) -> Self {
        let (mut start, spec) = start(agent);
        start.limits.max_minutes =
            start.limits.max_minutes.min(parent.time_left(now).as_secs_f64() / 60.0);
        start.labels = parent.start().labels.clone();
        start.parent = Some(parent.id().clone());
        start.sub_agent = Some(invocation.tool.to_string());
        let task = invocation.input["task"].as_str().unwrap_or_default().into();
        Self { id: invocation.key.child_run(), start, spec, task, decisions: invocation.decisions }
    }

    /// The events with which it goes on, if it exists already. There are none if it has ended.
    ///
    /// # Errors
    ///
    /// If two of the call's decisions are on one question.
    pub fn events(self, run: &Run) -> Result<Vec<Event>> {
        if run
            .stop()
            .is_some_and(|stop| !matches!(stop.status, Status::Waiting | Status::Cancelled))
        {
            return Ok(Vec::new());
        }
        let mut decisions = self.decisions;
        decisions.retain(|(ask, _)| run.pending().any(|pending| pending.call == *ask));
        News { decisions, ..News::default() }.events(run)
    }
}
