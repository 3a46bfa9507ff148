//! Running one call to its end.

use std::any::Any;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use dizgin_core::{Ask, CallEnd, Invocation, Output, preview_holds};
use futures_util::FutureExt;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::StopSignals;
use crate::tool::Work;
use crate::{Agent, Context, Tool, ToolError, media};

/// How long a call has to finish by itself once it has been told to stop.
const GRACE: Duration = Duration::from_millis(200);

/// Adds to a question what its call would change, if the tool can say.
///
/// # Errors
///
/// With its message, if the tool's preview panics. Record [`Run::preview_failed`](crate::Run::preview_failed).
pub fn add_preview(agent: &Agent, Ask { pending, .. }: &mut Ask) -> Result<(), String> {
    // Someone may be looking at the preview that the question was first asked with.
    let is_wanted = pending.via.is_empty() && pending.preview.is_none();
    if let Some(tool) = agent.tool(&pending.tool).filter(|_| is_wanted) {
        pending.preview = preview(agent, tool, &pending.input)?;
    }
    Ok(())
}

fn preview(agent: &Agent, tool: &Tool, input: &Value) -> Result<Option<String>, String> {
    let redact = |text| agent.endpoint().secrets.redact(text);
    match catch_unwind(AssertUnwindSafe(|| tool.preview_of(input))) {
        Ok(preview) => Ok(preview.map(redact)),
        Err(panic) => Err(redact(panic_message(&*panic).into())),
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref().copied()).unwrap_or("no message")
}

/// Who does the work of a call.
pub enum Doer<'a> {
    /// A function: pass the call to [`invoke`].
    Function,
    /// Another agent, in a [`Child`](super::Child) run.
    SubAgent(&'a Agent),
    /// The run's own records: pass them to [`recall`](super::recall).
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
    signals: &StopSignals,
) -> CallEnd {
    let tool = match ready_tool(agent, &invocation, signals) {
        Ok(tool) => tool,
        Err(end) => return end,
    };
    let abandoned = signals.abandon_call(&invocation);
    let Invocation { input, key, timeout, .. } = invocation;
    let cancel = CancellationToken::new();
    let context = Context { key, labels, cancel: cancel.clone() };
    let mut call =
        std::pin::pin!(AssertUnwindSafe(async { tool.call(input, context).await }).catch_unwind());
    let timeout = timeout.unwrap_or(Duration::MAX);
    let ended = tokio::select! {
        biased;
        result = &mut call => Ok(result),
        () = abandoned => Err(None),
        () = tokio::time::sleep(timeout) => Err(Some(timeout)),
    };
    let redact = |text| agent.endpoint().secrets.redact(text);
    let result = match ended {
        Ok(result) => result,
        Err(timed_out) => {
            cancel.cancel();
            // A call that fails after it was told to stop has not said how far it got.
            let printed = match tokio::time::timeout(GRACE, call).await {
                Ok(Ok(Ok(output))) => return returned(agent, output).await,
                Ok(Ok(Err(error))) => redact(error.message),
                _ => String::new(),
            };
            return match timed_out {
                Some(after) => CallEnd::TimedOut(after, printed),
                None => CallEnd::Interrupted(printed),
            };
        }
    };
    let is_cancelled = signals.current() > Some(dizgin_core::Interrupt::Drain);
    match result {
        Ok(Ok(output)) => returned(agent, output).await,
        Ok(Err(ToolError { message, cannot_start: true, .. })) => {
            CallEnd::CannotStart(redact(message))
        }
        Ok(Err(error)) if is_cancelled => CallEnd::Interrupted(redact(error.message)),
        Ok(Err(error)) if error.effect_unknown => CallEnd::Broke(redact(error.message)),
        Ok(Err(error)) => CallEnd::Failed(redact(error.message)),
        Err(panic) => CallEnd::Broke(redact(format!(
            "The tool panicked: {}. Try another way.",
            panic_message(&*panic)
        ))),
    }
}

/// The call's tool, or else how the call ends without starting.
fn ready_tool<'a>(
    agent: &'a Agent,
    call: &Invocation,
    signals: &StopSignals,
) -> Result<&'a Tool, CallEnd> {
    if signals.bars(call) {
        return Err(CallEnd::Withdrawn);
    }
    let tool = agent.tool(&call.tool).ok_or_else(|| {
        if call.decisions.iter().any(|(_, decision)| decision.is_persons_yes()) {
            CallEnd::CannotStart("The agent no longer has it. Add it again, and resume.".into())
        } else {
            CallEnd::Failed("This tool is no longer available. Go on without it.".into())
        }
    })?;
    if let Some(approved) = &call.approved_preview {
        let present = preview(agent, tool, &call.input).map_err(CallEnd::PreviewFailed)?;
        if !preview_holds(approved, present.as_deref()) {
            return Err(CallEnd::OutOfDate);
        }
    }
    Ok(tool)
}

async fn returned(agent: &Agent, Output { text, media: unfitted }: Output) -> CallEnd {
    let mut media = Vec::new();
    for next in unfitted {
        media.push(media::fit(next).boxed().await);
    }
    CallEnd::Returned(Output { text: agent.endpoint().secrets.redact(text), media })
}
