//! What a run did, read back from its journal.

use std::sync::Arc;

use dizgin_core::{CallId, CallOutcome, Event, Outcome, Run, RunId};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::{ErrorKind, Journal, Position, Result};

/// A run's result, with the input and the result of each call.
#[derive(Clone, Debug)]
pub struct Trace {
    /// How the run stopped.
    pub outcome: Outcome,
    /// Its calls, in order.
    pub calls: Vec<TracedCall>,
}

/// One call that a model made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TracedCall {
    /// Its place in its run.
    pub id: CallId,
    /// The tool's name.
    pub tool: String,
    /// The input.
    pub input: Value,
    /// What became of it.
    pub outcome: CallOutcome,
    /// Whether it passed the gate.
    pub started: bool,
    /// What the model was shown, if anything.
    pub result: Option<Arc<str>>,
    /// For a sub-agent that was started, the calls that it made.
    pub calls: Option<Vec<TracedCall>>,
}

impl Trace {
    /// Reads the run that gave this outcome.
    ///
    /// # Errors
    ///
    /// If the journal does not have it.
    pub async fn of(journal: &Journal, outcome: &Outcome) -> Result<Self> {
        Ok(Self { outcome: outcome.clone(), calls: calls_of(journal, &outcome.run).await? })
    }

    /// Every call, each sub-agent's own after the call that started it.
    pub fn all_calls(&self) -> Vec<&TracedCall> {
        fn flatten(calls: &[TracedCall]) -> Vec<&TracedCall> {
            let with_inner = |call| [vec![call], flatten(TracedCall::inner(call))].concat();
            calls.iter().flat_map(with_inner).collect()
        }
        flatten(&self.calls)
    }
}

impl TracedCall {
    pub(super) fn inner(&self) -> &[Self] {
        self.calls.as_deref().unwrap_or_default()
    }
}

pub(super) fn calls_of<'a>(
    journal: &'a Journal,
    id: &'a RunId,
) -> BoxFuture<'a, Result<Vec<TracedCall>>> {
    async move {
        let stored = journal.load(id).await?.run;
        let spec = stored.spec();
        // Only the run itself knows which replies count as steps.
        let mut run =
            Run::new(id.clone(), spec.clone(), stored.start().clone(), Default::default());
        let (mut calls, mut children) = (Vec::<TracedCall>::new(), Vec::new());
        for (_, record) in journal.records(id, Position::default()).await?.iter().skip(1) {
            let steps_before = run.steps();
            run.apply(record)?;
            let place = |id: &CallId| calls.binary_search_by_key(id, |call| call.id).ok();
            match &record.event {
                Event::Replied { reply, .. } if run.steps() > steps_before => {
                    calls.extend(reply.calls.iter().zip(1..).map(|(call, position)| {
                        let (tool, input) = spec.unwrap_call(&call.name, &call.input);
                        TracedCall {
                            id: CallId { step: run.steps(), position },
                            tool: tool.into(),
                            input: input.clone(),
                            outcome: CallOutcome::NotRun,
                            started: false,
                            result: None,
                            calls: None,
                        }
                    }));
                }
                Event::ToolStarted { call, key } if let Some(index) = place(call) => {
                    let call = &mut calls[index];
                    let tool = spec.tool_index(&call.tool).map(|tool| &spec.tools[tool]);
                    if !call.started && tool.is_some_and(|tool| tool.sub_agent) {
                        children.push((index, key.child_run()));
                    }
                    (call.started, call.outcome) = (true, CallOutcome::Unknown);
                }
                Event::ToolFinished(finished) if let Some(index) = place(&finished.call) => {
                    calls[index].outcome = finished.outcome;
                    calls[index].result = Some(finished.text.clone());
                }
                _ => {}
            }
        }
        for (index, child) in children {
            calls[index].calls = Some(match calls_of(journal, &child).await {
                Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
                inner => inner?,
            });
        }
        Ok(calls)
    }
    .boxed()
}
