//! The calls of one reply, and the order in which they may run.

use std::sync::Arc;

use serde_json::Value;

use super::questions::{Answer, Question};
use super::sub_agents::Stall;
use super::{Action, CallEnd, Invocation, OutOfOrder, Run, Situation};
use crate::text::counted;
use crate::{
    CallId, CallOutcome, CallReport, Cause, Digest, Effect, Event, Finished, Interrupted, Pending,
    Reply, Spec, Status, Stop, StopReason, SubAgentProgress, Timestamp, ToolChange, ToolChoice,
    ToolSpec, bounds, words,
};

/// A reply's calls, until every one has a result.
#[derive(Clone, Debug)]
pub(super) struct Step {
    pub(super) calls: Vec<OpenCall>,
    /// The reply stopped for its calls. No other reply's calls run.
    may_run: bool,
    /// A person has said yes to one of them.
    pub(super) is_approved: bool,
    /// This driver has interrupted one of them.
    pub(super) is_cut: bool,
    /// Sub-agents' waits before this moment have been taken off the working time.
    pub(super) refunded_until: Timestamp,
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
    /// An earlier call with the same id and input, which a gateway has repeated.
    pub(super) duplicate_of: Option<CallId>,
    /// Its tool has had another schema since it was made.
    pub(super) has_old_schema: bool,
    pub(super) stage: Stage,
    pub(super) started_at: Timestamp,
    /// How it stood before it last started, in case it does not start after all.
    before_start: Option<Box<(Stage, Vec<Question>)>>,
    /// An attempt at it has been lost without a result.
    pub(super) was_interrupted: bool,
    /// What that attempt had printed.
    pub(super) output: String,
    /// How far its sub-agent had come when it last stood still.
    progress: Option<SubAgentProgress>,
    pub(super) stall: Option<Stall>,
    /// It was started only to end its sub-agent's run.
    pub(super) is_abandoning: bool,
    /// Its own question, or those of its sub-agent.
    pub(super) questions: Vec<Question>,
}

#[derive(Clone, Debug)]
pub(super) enum Stage {
    NotStarted,
    Running,
    /// It started, and was lost without a result.
    Interrupted,
    /// Its sub-agent waits for a decision, for money, or for its provider.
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
                duplicate_of: None,
                has_old_schema: false,
                stage: Stage::NotStarted,
                started_at: Timestamp::default(),
                before_start: None,
                was_interrupted: false,
                output: String::new(),
                progress: None,
                stall: None,
                is_abandoning: false,
                questions: Vec::new(),
            }
        };
        let mut calls = Vec::with_capacity(reply.calls.len());
        calls.extend((1..).zip(&reply.calls).zip(wire_ids).map(open));
        for (place, made) in reply.calls.iter().enumerate().filter(|(_, it)| !it.id.is_empty()) {
            let first = reply.calls[..place].iter().position(|earlier| earlier == made);
            calls[place].duplicate_of = first.map(|first| calls[first].id);
        }
        Self {
            calls,
            may_run: reply.stop == StopReason::ToolUse,
            is_approved: false,
            is_cut: false,
            refunded_until: Timestamp::default(),
        }
    }

    pub(super) fn change_tools(&mut self, spec: &Spec, changes: &[ToolChange]) {
        for call in self.calls.iter_mut().filter(|call| call.result().is_none()) {
            let change = changes.iter().find(|change| change.name == call.name);
            if let (Some(change), Some(tool)) = (change, call.tool(spec)) {
                call.effect = tool.effect_of(&call.input);
                call.has_old_schema |= change.input_schema.is_some();
            }
        }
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

    pub(super) fn questions(&self) -> impl Iterator<Item = &Question> {
        self.calls.iter().flat_map(|call| &call.questions)
    }

    /// The driver is a new one: nothing is running, and its approver has been asked nothing.
    pub(super) fn lose(&mut self) {
        self.calls.iter_mut().for_each(OpenCall::lose);
        self.is_cut = false;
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

    pub(super) fn has_started(&self) -> bool {
        self.before_start.is_some()
    }

    pub(super) fn report(&self) -> CallReport {
        let outcome = match &self.stage {
            Stage::NotStarted => CallOutcome::NotRun,
            Stage::Running | Stage::Interrupted | Stage::Suspended => CallOutcome::Unknown,
            Stage::Finished(finished) => finished.outcome,
        };
        CallReport { tool: self.name.clone(), outcome }
    }

    /// Its result if it is never run to its end, given the words for a call that has not started.
    pub(super) fn unrun(&self, not_started: &str) -> (CallOutcome, String) {
        match (&self.stage, &self.progress) {
            (Stage::NotStarted, _) => (CallOutcome::NotRun, not_started.into()),
            (_, Some(SubAgentProgress { note, has_written: false, .. })) => {
                (CallOutcome::NotRun, format!("{not_started}{note}"))
            }
            (_, Some(SubAgentProgress { note, .. })) => {
                (CallOutcome::Error, format!("{}{note}", words::SUB_AGENT_CUT_SHORT))
            }
            _ => (
                self.outcome_if_lost(),
                words::with_output(words::INTERRUPTED.into(), &self.output),
            ),
        }
    }

    pub(super) fn interrupted(&self, output: String) -> Event {
        Event::ToolInterrupted(Interrupted { call: self.id, output })
    }

    fn lose(&mut self) {
        if matches!(self.stage, Stage::Running) {
            (self.stage, self.was_interrupted) = (Stage::Interrupted, true);
        }
        if let Some(stall) = &mut self.stall {
            stall.is_new = false;
        }
        for question in self.questions.iter_mut().filter(|question| question.decision().is_none()) {
            question.answer = Answer::NotAsked;
        }
    }
}

impl Run {
    pub(super) fn next_for_calls(&self, step: &Step, situation: &Situation<'_>) -> Action {
        let is_cancelled = self.stopping.as_ref().is_some_and(|it| it.status == Status::Cancelled);
        if self.drops_calls() && !is_cancelled {
            let idle = step.unfinished().find(|call| !matches!(call.stage, Stage::Running));
            let idle = idle.filter(|_| !step.is_running());
            return idle.map_or(Action::Wait(None), |call| self.drop_call(call, situation.now));
        }
        if let Some(action) = self.standing_yes(step, situation) {
            return action;
        }
        // A stop leaves the calls open, to go on with after a resume.
        if let Some(stop) = &self.stopping {
            let must_wait = step.is_running() || step.is_asking() && !is_cancelled;
            return if must_wait { Action::Wait(None) } else { self.close(stop, situation) };
        }
        if let Some(action) = step.turn().find_map(|call| self.through_gate(step, call, situation))
        {
            return action;
        }
        if step.is_running() || step.is_asking() {
            return Action::Wait(None);
        }
        // A question comes first, since a yes is carried out whatever money is left.
        let stalled = step.turn().find_map(|call| self.stalled_for_money(call, situation.funds));
        let is_asked = |call: &OpenCall| call.stall.is_none() && !call.questions.is_empty();
        if let Some(stop) = stalled.filter(|_| !step.turn().any(is_asked)) {
            return Action::Record(Event::Stopping(stop));
        }
        self.ask_ahead(step, situation.allowed).unwrap_or_else(|| {
            let reason = format!(
                "The run waits for a decision on {}.",
                counted(step.undecided().count() as u64, "call")
            );
            Action::Record(Event::Stopped(Stop::new(Cause::Approval, reason)))
        })
    }

    /// Whether the open calls will now never run.
    pub(super) fn drops_calls(&self) -> bool {
        let drops = |step: &Step| !step.may_run || !self.inbox.is_empty() || self.is_abandoned;
        self.step.as_ref().is_some_and(drops)
    }

    /// Answers a call that will never run. A sub-agent that has started is ended first.
    pub(super) fn drop_call(&self, call: &OpenCall, now: Timestamp) -> Action {
        let has_started = !matches!(call.stage, Stage::NotStarted);
        match call.tool(&self.spec).filter(|tool| tool.sub_agent && has_started) {
            Some(tool) => {
                Action::Call(Invocation { abandons: true, ..self.invoke(call, tool, now) })
            }
            None => Action::Record(Event::ToolFinished(self.dropped_result(call))),
        }
    }

    /// The result of a call whose sub-agent has been ended. That tells how far it had come, if a crash
    /// or format 1 left no record of it, unless a closing answer has seen other words.
    pub(super) fn abandoned_result(&self, call: &OpenCall, end: CallEnd) -> Finished {
        match end {
            CallEnd::SubAgent(end) if call.progress.is_none() && self.branch.is_none() => self
                .dropped_result(&OpenCall { progress: end.unfinished_progress(), ..call.clone() }),
            _ => self.dropped_result(call),
        }
    }

    fn dropped_result(&self, call: &OpenCall) -> Finished {
        self.unrun_result(
            call,
            match &self.step {
                // The closing answer has seen these words.
                _ if self.branch.is_some() && !self.inbox.is_empty() => words::STOPPED_FIRST,
                Some(step) if !step.may_run => words::TURN_ENDED,
                _ if self.is_abandoned => words::STOPPED_FIRST,
                _ if self.inbox.is_empty() => words::FORBIDDEN,
                _ => words::CANCELLED_FIRST,
            },
        )
    }

    pub(super) fn open_call(&mut self, id: CallId) -> Result<&mut OpenCall, OutOfOrder> {
        let mut calls = self.step.iter_mut().flat_map(|step| &mut step.calls);
        calls
            .find(|call| call.id == id && call.result().is_none())
            .ok_or(OutOfOrder("that call is not open"))
    }

    pub(super) fn start_call(&mut self, id: CallId, at: Timestamp) -> Result<(), OutOfOrder> {
        let mut calls = self.step.iter().flat_map(|step| &step.calls);
        let call = calls.find(|call| call.id == id).ok_or(OutOfOrder("that call is not open"))?;
        let is_abandoning = self.drops_calls() || self.is_barred(call);
        let is_sub_agent = call.tool(&self.spec).is_some_and(|tool| tool.sub_agent);
        let call = self.open_call(id)?;
        let stage = std::mem::replace(&mut call.stage, Stage::Running);
        call.before_start = Some(Box::new((stage, call.questions.clone())));
        // Starting spends a call's own yes. A sub-agent's questions stay: it may die before it has
        // stored their answers, and the others can be answered while it runs.
        call.questions.retain(|_| is_sub_agent);
        (call.started_at, call.stall, call.is_abandoning) = (at, None, is_abandoning);
        if is_abandoning {
            return Ok(());
        }
        call.progress = None;
        if call.effect == Effect::Write {
            self.seen.clear();
        }
        self.past.turn.has_started_call = true;
        self.leave_branch();
        Ok(())
    }

    /// A yes is never spent on a call that did not start.
    pub(super) fn withdraw(&mut self, id: CallId, fault: Option<&str>) -> Result<(), OutOfOrder> {
        let call = self.open_call(id)?;
        let before = call.before_start.take().ok_or(OutOfOrder("that call has not started"))?;
        (call.stage, call.questions) = *before;
        self.mark_cut();
        if let Some(reason) = fault {
            self.halt(Stop::new(Cause::Tool, reason));
        }
        Ok(())
    }

    pub(super) fn take_interruption(&mut self, it: &Interrupted) -> Result<(), OutOfOrder> {
        let call = self.open_call(it.call)?;
        call.lose();
        call.output.clone_from(&it.output);
        self.mark_cut();
        Ok(())
    }

    fn mark_cut(&mut self) {
        if let Some(step) = &mut self.step {
            step.is_cut = true;
        }
    }

    pub(super) fn suspend(
        &mut self,
        id: CallId,
        pending: &[Pending],
        progress: Option<&SubAgentProgress>,
    ) -> Result<(), OutOfOrder> {
        self.refund_pause(id, progress.map(|it| it.paused).unwrap_or_default());
        let call = self.open_call(id)?;
        (call.stage, call.progress) = (Stage::Suspended, progress.cloned());
        let mut known = std::mem::take(&mut call.questions);
        let question = |pending: &Pending| {
            let mut same = known.extract_if(.., |known| known.pending.call == pending.call);
            same.next().unwrap_or_else(|| Question::new(pending.clone()))
        };
        call.questions = pending.iter().map(question).collect();
        if !pending.is_empty() {
            self.release_brake();
        }
        Ok(())
    }
}
