//! [`tracing`] spans of every run, by OpenTelemetry's conventions for generative AI.
//!
//! Each launch is an `invoke_agent` span, under the span that was current when it started. It holds
//! a `chat` span for each request and an `execute_tool` span for each call, and a sub-agent's spans
//! are under its call. All are at the level `INFO`. With no subscriber, none of this is done.

mod content;
mod spans;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

pub use content::include_content;
use dizgin_core::{Call, CallId, Event, Interrupted, Run, RunId};
use serde_json::Value;
use tracing::{Dispatch, Level, Span};

use crate::progress::Watcher;
use crate::{Progress, Update};

/// The target of the spans, for a subscriber's filter.
pub const TARGET: &str = "dizgin::trace";

/// The spans that are open in one launch.
struct Trace {
    caller: Span,
    runs: HashMap<RunId, Open>,
    /// Each running call, by the id that its sub-agent's run would have.
    calls: HashMap<RunId, Span>,
}

/// One run of a launch.
struct Open {
    span: Span,
    request: Option<Span>,
    /// The calls of its latest step, by position.
    calls: HashMap<u32, OpenCall>,
}

#[derive(Default)]
struct OpenCall {
    tool: String,
    input: Option<String>,
    /// Its entry in [`Trace::calls`], once it has started.
    running: Option<RunId>,
}

/// A watcher that turns records into spans, if anything would receive them.
pub(crate) fn watcher() -> Option<Watcher> {
    if !tracing::span_enabled!(target: TARGET, Level::INFO) {
        return None;
    }
    // The run goes on in another task, whose thread may have another subscriber.
    let dispatch = tracing::dispatcher::get_default(Dispatch::clone);
    let trace =
        Mutex::new(Trace { caller: Span::current(), runs: HashMap::new(), calls: HashMap::new() });
    Some(Arc::new(move |progress| {
        if let Update::Record(record) = progress.update {
            let mut trace = trace.lock().unwrap_or_else(PoisonError::into_inner);
            tracing::dispatcher::with_default(&dispatch, || trace.take(progress, &record.event));
        }
    }))
}

impl Trace {
    fn take(&mut self, progress: &Progress<'_>, event: &Event) {
        let (run, calls) = (progress.run, &mut self.calls);
        let open = self.runs.entry(run.id().clone()).or_insert_with(|| {
            let span = spans::agent(calls.get(run.id()).unwrap_or(&self.caller), run);
            Open { span, request: None, calls: HashMap::new() }
        });
        match event {
            Event::Resumed => {
                let calls = run.open_calls();
                open.calls = calls
                    .map(|(id, tool, input)| (id.position, OpenCall::new(tool, input)))
                    .collect();
            }
            Event::UserSaid(message) => content::task(&open.span, message),
            Event::RequestSent(request) => {
                open.request = Some(spans::request(&open.span, run, request));
            }
            Event::Replied { reply, settlement } => {
                open.request.take().inspect(|span| spans::replied(span, reply, settlement));
                // A closing reply leaves the open calls as they are.
                open.calls.extend((1..).zip(reply.calls.iter().map(|call| meant(run, call))));
            }
            Event::RequestFailed { failure, settlement } => {
                open.request.take().inspect(|span| spans::failed(span, failure, settlement));
            }
            Event::ToolStarted { call, key } => {
                calls.insert(key.child_run(), open.call_span(*call));
                open.calls.entry(call.position).or_default().running = Some(key.child_run());
            }
            Event::ToolSuspended { call, .. } | Event::ToolStalled { call, .. } => {
                open.end_call(*call, calls).record("dizgin.call.outcome", "suspended");
            }
            Event::ToolInterrupted(Interrupted { call, .. })
            | Event::ToolNotStarted { call, .. } => {
                spans::interrupted(&open.end_call(*call, calls));
            }
            Event::ToolFinished(finished) => {
                spans::finished(&open.end_call(finished.call, calls), finished);
            }
            Event::Stopped(stop) => {
                spans::stopped(&open.span, progress, stop);
                self.runs.remove(run.id());
            }
            _ => {}
        }
    }
}

impl Open {
    fn call_span(&mut self, id: CallId) -> Span {
        let call = self.calls.entry(id.position).or_default();
        spans::call(&self.span, id, &call.tool, call.input.as_deref())
    }

    /// The call's span, which ends when it is dropped. A call that never ran gets one of no length.
    fn end_call(&mut self, id: CallId, running: &mut HashMap<RunId, Span>) -> Span {
        let key = self.calls.get_mut(&id.position).and_then(|call| call.running.take());
        key.and_then(|key| running.remove(&key)).unwrap_or_else(|| self.call_span(id))
    }
}

impl OpenCall {
    fn new(tool: &str, input: &Value) -> Self {
        let input = content::is_included().then(|| input.to_string());
        Self { tool: tool.into(), input, running: None }
    }
}

fn meant(run: &Run, call: &Call) -> OpenCall {
    let (tool, input) = run.spec().unwrap_call(&call.name, &call.input);
    OpenCall::new(tool, input)
}
