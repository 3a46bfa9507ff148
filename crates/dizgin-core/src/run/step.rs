//! The calls of one reply, and the order in which they may run.

use std::sync::Arc;

use serde_json::Value;

use super::gate::{Answer, Question};
use super::{Action, OutOfOrder, Run};
use crate::text::counted;
use crate::{
    CallId, CallOutcome, CallReport, Digest, Effect, Event, Finished, Pending, Reply, Spec, Status,
    Stop, StopReason, Timestamp, ToolChoice, ToolSpec, bounds, words,
};

/// A reply's calls, until every one has a result.
#[derive(Clone, Debug)]
pub(super) struct Step {
    pub(super) calls: Vec<OpenCall>,
    /// The reply stopped for its calls. No other reply's calls run.
    may_run: bool,
}

#[derive(Clone, Debug)]
pub(super) struct OpenCall {
    pub(super) id: CallId,
    /// The id under which its result is sent.
    pub(super) wire_id: Arc<str>,
    pub(super) toolset: Option<String>,
    pub(super) name: Arc<str>,
    pub(super) input: Value,
    pub(super) unreadable: Option<String>,
    /// Its tool's place in the spec, unless there is no such tool.
    tool: Option<usize>,
    pub(super) effect: Effect,
    /// Equal for calls with the same name and input, key order aside.
    pub(super) fingerprint: Digest,
    pub(super) stage: Stage,
    /// An attempt at it has been lost without a result.
    pub(super) was_interrupted: bool,
    /// Its own question, or those of its sub-agent.
    pub(super) questions: Vec<Question>,
}

#[derive(Clone, Debug)]
pub(super) enum Stage {
    NotStarted,
    Running,
    /// It started, and was lost without a result.
    Interrupted,
    /// Its sub-agent waits for a decision.
    Suspended,
    Finished(Finished),
}

impl Step {
    pub(super) fn new(spec: &Spec, number: u32, reply: &Reply, wire_ids: Vec<Arc<str>>) -> Self {
        let open = |((position, call), wire_id): ((u32, &crate::Call), _)| {
            let (name, input) = spec.unwrap_call(&call.name, &call.input);
            let tool = spec.tool_index(name);
            let mut sorted = input.clone();
            sorted.sort_all_objects();
            OpenCall {
                id: CallId { step: number, position },
                wire_id,
                toolset: call.toolset.clone(),
                name: tool.map_or_else(|| name.into(), |tool| spec.tools[tool].name.clone()),
                input: input.clone(),
                unreadable: call.unreadable.clone(),
                tool,
                effect: tool.map_or(Effect::Pure, |tool| spec.tools[tool].effect_of(input)),
                fingerprint: Digest::of(format!("{name} {sorted}")),
                stage: Stage::NotStarted,
                was_interrupted: false,
                questions: Vec::new(),
            }
        };
        let calls = (1..).zip(&reply.calls).zip(wire_ids).map(open).collect();
        Self { calls, may_run: reply.stop == StopReason::ToolUse }
    }

    pub(super) fn satisfies(&self, choice: &ToolChoice) -> bool {
        !matches!(choice, ToolChoice::Tool(name) if self.calls.iter().all(|call| *call.name != **name))
    }

    pub(super) fn unfinished(&self) -> impl Iterator<Item = &OpenCall> + Clone {
        self.calls.iter().filter(|call| call.result().is_none())
    }

    pub(super) fn reports(&self) -> impl Iterator<Item = CallReport> {
        self.calls.iter().map(OpenCall::report)
    }

    pub(super) fn undecided(&self) -> impl Iterator<Item = &Pending> {
        self.questions()
            .filter(|question| question.decision().is_none())
            .map(|question| &question.pending)
    }

    pub(super) fn is_asking(&self) -> bool {
        self.questions().any(|question| question.answer == Answer::Awaited)
    }

    pub(super) fn waits_only_for_approver(&self) -> bool {
        self.is_asking() && !self.is_running()
    }

    fn is_running(&self) -> bool {
        self.calls.iter().any(|call| matches!(call.stage, Stage::Running))
    }

    fn questions(&self) -> impl Iterator<Item = &Question> {
        self.calls.iter().flat_map(|call| &call.questions)
    }

    /// The driver is a new one: nothing is running, and its approver has been asked nothing.
    pub(super) fn lose(&mut self) {
        self.calls.iter_mut().for_each(OpenCall::lose);
    }

    /// The calls whose turn it is. Neighbouring reads share a turn, and a write has one to itself.
    fn turn(&self) -> impl Iterator<Item = &OpenCall> {
        let reads = self.unfinished().take_while(|call| call.effect != Effect::Write).count();
        self.unfinished().take(reads.clamp(1, bounds::CALLS_AT_ONCE))
    }

    /// Whether an earlier call with the same input is unfinished, so that this one may be a repeat.
    pub(super) fn has_open_twin(&self, call: &OpenCall) -> bool {
        let mut earlier = self.unfinished().take_while(|earlier| earlier.id < call.id);
        earlier.any(|earlier| earlier.fingerprint == call.fingerprint)
    }

    /// Whether an earlier action of the call's toolset did not succeed. Such actions build on each
    /// other: after a click that failed, keys would go to the wrong window.
    pub(super) fn follows_failed_action(&self, call: &OpenCall) -> bool {
        let earlier = self.calls.iter().take_while(|earlier| earlier.id < call.id);
        (earlier.filter(|earlier| call.toolset.is_some() && earlier.toolset == call.toolset))
            .any(|earlier| earlier.result().is_some_and(|end| end.outcome != CallOutcome::Ok))
    }
}

impl OpenCall {
    pub(super) fn tool<'a>(&self, spec: &'a Spec) -> Option<&'a ToolSpec> {
        self.tool.map(|index| &spec.tools[index])
    }

    pub(super) fn result(&self) -> Option<&Finished> {
        if let Stage::Finished(finished) = &self.stage { Some(finished) } else { None }
    }

    pub(super) fn report(&self) -> CallReport {
        let outcome = match &self.stage {
            Stage::NotStarted => CallOutcome::NotRun,
            Stage::Running | Stage::Interrupted | Stage::Suspended => CallOutcome::Unknown,
            Stage::Finished(finished) => finished.outcome,
        };
        CallReport { tool: self.name.clone(), outcome }
    }

    pub(super) fn suspend(&mut self, pending: &[Pending]) {
        self.stage = Stage::Suspended;
        self.questions = pending.iter().cloned().map(Question::new).collect();
    }

    pub(super) fn lose(&mut self) {
        if matches!(self.stage, Stage::Running) {
            (self.stage, self.was_interrupted) = (Stage::Interrupted, true);
        }
        for question in self.questions.iter_mut().filter(|question| question.decision().is_none()) {
            question.answer = Answer::NotAsked;
        }
    }
}

impl Run {
    pub(super) fn next_for_calls(&self, step: &Step, now: Timestamp) -> Action {
        match &self.stopping {
            // These stops leave the calls open, to go on with after a resume.
            Some(stop)
                if matches!(stop.status, Status::Cancelled | Status::Waiting | Status::Failed) =>
            {
                return if step.is_running() {
                    Action::Wait(None)
                } else {
                    Action::Record(Event::Stopped(stop.clone()))
                };
            }
            Some(_) => return self.abandon_calls(step, words::STOPPED_FIRST),
            None if !self.inbox.is_empty() => {
                return self.abandon_calls(step, words::CANCELLED_FIRST);
            }
            None if !step.may_run => return self.abandon_calls(step, words::TURN_ENDED),
            None => {}
        }
        if let Some(action) = step.turn().find_map(|call| self.through_gate(step, call, now)) {
            return action;
        }
        if step.is_running() || step.is_asking() {
            return Action::Wait(None);
        }
        self.ask_ahead(step).unwrap_or_else(|| {
            let reason = format!(
                "The run waits for a decision on {}.",
                counted(step.undecided().count() as u64, "call")
            );
            Action::Record(Event::Stopped(Stop::new(Status::Waiting, reason)))
        })
    }

    /// Answers the calls that will now never run, and waits for those that are running.
    fn abandon_calls(&self, step: &Step, why_not_run: &str) -> Action {
        match step.unfinished().find(|call| !matches!(call.stage, Stage::Running)) {
            Some(call) if matches!(call.stage, Stage::NotStarted) => {
                self.answer_unrun(call, CallOutcome::NotRun, why_not_run)
            }
            Some(call) => self.answer_unrun(call, call.outcome_if_lost(), words::INTERRUPTED),
            None => Action::Wait(None),
        }
    }

    pub(super) fn open_call(&mut self, id: CallId) -> Result<&mut OpenCall, OutOfOrder> {
        let mut calls = self.step.iter_mut().flat_map(|step| &mut step.calls);
        calls
            .find(|call| call.id == id && call.result().is_none())
            .ok_or(OutOfOrder("that call is not open"))
    }

    pub(super) fn start_call(&mut self, id: CallId) -> Result<(), OutOfOrder> {
        let spec = self.spec.clone();
        let call = self.open_call(id)?;
        call.stage = Stage::Running;
        // Starting spends a call's own yes. A sub-agent's are kept, in case it dies before it has stored them.
        let is_sub_agent = call.tool(&spec).is_some_and(|tool| tool.sub_agent);
        call.questions.retain(|question| is_sub_agent && question.decision().is_some());
        if call.effect == Effect::Write {
            self.seen.clear();
        }
        Ok(())
    }
}
