//! A sub-agent's call as a run of its own.

use dizgin_core::{Body, Caller, Event, Invocation, Run, RunId, Start, Timestamp, UserMessage};

use super::start;
use crate::{Agent, Error, Result};

/// The run that a sub-agent's call starts, or goes on with.
#[derive(Clone, Debug)]
pub struct Child {
    /// Its id, which is the same whenever the call is made.
    pub id: RunId,
    /// Its first record, should it be new.
    pub start: Start,
    /// The body that this record names.
    pub spec: Body,
    agent: Agent,
    call: Invocation,
    caller: Caller,
}

impl Child {
    /// The run of `agent` for this call of `parent`.
    pub fn new(parent: &Run, agent: &Agent, call: Invocation, now: Timestamp) -> Self {
        let (start, spec) = start(agent);
        let start = parent.start_of_sub_agent(start, &call, now);
        Self {
            id: call.key.child_run(),
            start,
            spec,
            agent: agent.clone(),
            call,
            caller: parent.as_caller(now),
        }
    }

    /// The task with which it begins, if it does not exist yet.
    ///
    /// # Errors
    ///
    /// If the task is empty or too long, or the call was made only to end the run.
    pub fn task(&self) -> Result<UserMessage> {
        if self.call.abandons {
            return Err(Error::invalid("the sub-agent had not begun"));
        }
        let task = self.call.input["task"].as_str().unwrap_or_default().into();
        dizgin_core::check_message(&task)?;
        Ok(task)
    }

    /// The events with which it goes on, if it exists already. There are none if it has ended.
    ///
    /// # Errors
    ///
    /// If two of the call's decisions are on one question.
    pub fn events(&self, run: &Run) -> Result<Vec<Event>> {
        Ok(super::with_changes(&self.agent, run, run.resume_as_sub_agent(&self.call, self.caller)?))
    }
}
