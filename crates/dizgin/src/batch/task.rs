//! What goes into a batch, and what comes out.

use std::collections::BTreeMap;

use dizgin_core::{Bill, Cause, Outcome, RunId, Status, Usd, UserMessage};
use serde::{Deserialize, Serialize};

use crate::{Error, RunInfo, perform};

/// One piece of a batch's work. Any text or [`UserMessage`] converts into one.
#[derive(Clone, Debug)]
pub struct Task {
    id: Option<TaskId>,
    message: Result<UserMessage, Error>,
}

impl Task {
    /// A task that a run gets as its first message.
    pub fn new(message: impl Into<UserMessage>) -> Self {
        let message = message.into();
        Self { id: None, message: perform::check_message(&message).map(|()| message) }
    }

    /// A task that could not be read. It gets a `failed` result with this reason, and no run.
    pub fn invalid(reason: Error) -> Self {
        Self { id: None, message: Err(reason) }
    }

    /// Sets what its result is known by. The default is its place among the tasks, from 1.
    #[must_use]
    pub fn id(self, id: impl Into<TaskId>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Its id if it is the task with this number, and its message or why it has none.
    pub fn into_parts(self, number: i64) -> (TaskId, Result<UserMessage, Error>) {
        (self.id.unwrap_or(TaskId::Number(number)), self.message)
    }
}

impl<T: Into<UserMessage>> From<T> for Task {
    fn from(message: T) -> Self {
        Self::new(message)
    }
}

/// What the caller knows a task by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged, expecting = "an id must be a string or a whole number")]
pub enum TaskId {
    /// A number.
    Number(i64),
    /// A name.
    Text(String),
}

impl From<i64> for TaskId {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

impl From<String> for TaskId {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for TaskId {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

/// What became of a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskResult {
    /// The task's id.
    pub id: TaskId,
    /// Its run's result. `run` is empty if the task was invalid, or no money was left to start it.
    #[serde(flatten)]
    pub outcome: Outcome,
}

impl TaskResult {
    /// The result of a task that had no run.
    pub fn without_run(id: TaskId, cause: Cause, reason: String) -> Self {
        let Bill { usd, usd_unconfirmed, usage } = Bill::default();
        let outcome = Outcome {
            run: "".into(),
            status: cause.status(),
            cause: Some(cause),
            cap_needed: None,
            answer: None,
            output: None,
            reason: Some(reason),
            steps: 0,
            usd,
            usd_unconfirmed,
            pending: Vec::new(),
            calls: Vec::new(),
            usage,
        };
        Self { id, outcome }
    }

    /// The result of a task that could not be read.
    pub fn invalid(id: TaskId, reason: String) -> Self {
        Self::without_run(id, Cause::Unreadable, reason)
    }

    /// The result of a task whose stored run cannot go on.
    pub(crate) fn unreadable(id: TaskId, run: RunId, why: &Error) -> Self {
        let mut result = Self::invalid(id, why.to_string());
        result.outcome.run = run;
        result
    }

    /// The result of a task for which no money was left.
    pub fn unpaid(id: TaskId) -> Self {
        let reason = "The task was not started: too little is left of the batch's total, beside what its waiting runs will need. Raise total_usd.";
        Self::without_run(id, Cause::TotalUsd, reason.into())
    }

    /// Whether the task had a run.
    pub fn has_run(&self) -> bool {
        !self.outcome.run.as_str().is_empty()
    }
}

/// How far a batch that is going on has come.
#[derive(Clone, Copy, Debug)]
pub struct BatchProgress<'a> {
    /// The batch's id.
    pub batch: &'a RunId,
    /// How many tasks it is to work through, as far as they have come in.
    pub tasks: u64,
    /// How many of them it is through with.
    pub done: u64,
    /// What it has cost so far.
    pub usd: Usd,
}

/// How a batch stands.
#[derive(Clone, Debug, PartialEq)]
pub struct BatchReport {
    /// Its line in a list, with its total as `max_usd`.
    pub info: RunInfo,
    /// How many tasks it has.
    pub tasks: u64,
    /// How many of their runs have stopped with each status.
    pub stopped: BTreeMap<Status, u64>,
    /// What the runs that have come to an end cost.
    pub ended_usd: Usd,
    /// How many runs are going on, or lost their process.
    pub under_way: u64,
    /// How many tasks could not be read.
    pub invalid: u64,
    /// How many others have had no run.
    pub not_started: u64,
    /// Whether its input was read to the end.
    pub has_all_tasks: bool,
}

impl BatchReport {
    /// How many runs have stopped with this status.
    pub fn count(&self, status: Status) -> u64 {
        self.stopped.get(&status).copied().unwrap_or_default()
    }

    /// Whether a resume has tasks to start, or runs that were held up to go on with.
    pub fn is_unfinished(&self) -> bool {
        let held_up = [Status::Failed, Status::Waiting, Status::Cancelled];
        self.not_started + self.under_way > 0
            || held_up.iter().any(|&status| self.count(status) > 0)
    }

    /// What all its tasks would cost, at the mean cost of the runs that have come to an end. None
    /// unless four in five of its runs have: those that wait or were cut short are seldom typical.
    pub fn projected_usd(&self) -> Option<Usd> {
        let ended =
            self.stopped.iter().filter(|(status, _)| status.is_final() || status.is_limit());
        let ended: u64 = ended.map(|(_, count)| count).sum();
        let started = self.tasks - self.invalid - self.not_started;
        (ended > 0 && ended * 5 >= started * 4)
            .then(|| self.ended_usd / ended * (self.tasks - self.invalid))
    }

    /// The status of its results that most needs attention, or `answered` if none does.
    pub fn worst(&self) -> Status {
        let urgency = |status: &Status| match status {
            Status::Answered => 0,
            Status::ModelStopped => 1,
            Status::Waiting => 2,
            Status::Failed => 4,
            _ => 3,
        };
        let invalid = (self.invalid > 0 || !self.has_all_tasks).then_some(Status::Failed);
        self.stopped.keys().copied().chain(invalid).max_by_key(urgency).unwrap_or(Status::Answered)
    }
}
