//! Running one call to its end.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use dizgin_core::{Ask, CallEnd, Invocation, Output};
use futures_util::FutureExt;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::tool::Work;
use crate::{Agent, Context, Tool, ToolError};

/// How long a call has to finish by itself once it has been told to stop.
const GRACE: Duration = Duration::from_millis(200);

const OUT_OF_DATE: &str = "Not run: things have changed since the user approved this call, so it would no longer do what they were shown. Look again, and then call again.";

/// Adds to a question what its call would change, if the tool can say.
pub fn add_preview(agent: &Agent, Ask { pending, .. }: &mut Ask) {
    if let Some(tool) = agent.tool(&pending.tool).filter(|_| pending.via.is_empty()) {
        pending.preview = preview(agent, tool, &pending.input);
    }
}

fn preview(agent: &Agent, tool: &Tool, input: &Value) -> Option<String> {
    tool.preview_of(input).map(|preview| agent.endpoint().secrets.redact(preview))
}

/// What a preview says will change. A diff's context and line numbers may shift without harm.
fn changes(preview: &str) -> impl Iterator<Item = &str> {
    preview.lines().filter(|line| !line.starts_with(' ') && !line.starts_with("@@"))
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
    cancel: &CancellationToken,
) -> CallEnd {
    let Invocation { tool, input, key, timeout, approved_preview, .. } = invocation;
    let Some(tool) = agent.tool(&tool) else {
        return CallEnd::Failed("This tool is no longer available. Go on without it.".into());
    };
    if let Some(approved) = approved_preview
        && preview(agent, tool, &input).is_some_and(|now| changes(&now).ne(changes(&approved)))
    {
        return CallEnd::Failed(OUT_OF_DATE.into());
    }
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
