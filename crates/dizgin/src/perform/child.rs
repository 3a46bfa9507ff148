//! A sub-agent's call as a run of its own.

use dizgin_core::{
    AskId, Body, Decision, Event, Invocation, Run, RunId, Start, Status, Timestamp, UserMessage,
};

use super::{News, start};
use crate::{Agent, Result};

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
        if run.stop().is_some_and(|stop| {
            !stop.is_outage && !matches!(stop.status, Status::Waiting | Status::Cancelled)
        }) {
            return Ok(Vec::new());
        }
        let mut decisions = self.decisions;
        decisions.retain(|(ask, _)| run.pending().any(|pending| pending.call == *ask));
        News { decisions, ..News::default() }.events(run)
    }
}
