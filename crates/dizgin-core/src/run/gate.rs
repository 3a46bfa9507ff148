//! The one gate that every call passes: refuse it, ask about it, or let it run.

use super::step::{OpenCall, Stage, Step};
use super::{Action, Invocation, OutOfOrder, Run};
use crate::{
    Approval, Ask, AskId, CallKey, CallOutcome, Decision, Effect, Pending, Timestamp, ToolChoice,
    ToolSpec, Why, words,
};

/// A question about a call, and how far its answer has come.
#[derive(Clone, Debug)]
pub(super) struct Question {
    pub(super) pending: Pending,
    pub(super) answer: Answer,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Answer {
    /// The present driver's approver has not seen it.
    NotAsked,
    Awaited,
    Later,
    Given(Decision),
}

impl Question {
    pub(super) fn new(pending: Pending) -> Self {
        Self { pending, answer: Answer::NotAsked }
    }

    pub(super) fn decision(&self) -> Option<&Decision> {
        if let Answer::Given(decision) = &self.answer { Some(decision) } else { None }
    }
}

/// Why a call is answered without being run or asked about.
type Refusal = (CallOutcome, String);

impl Run {
    /// The next action for a call whose turn it is, or none while it must wait.
    pub(super) fn through_gate(
        &self,
        step: &Step,
        call: &OpenCall,
        now: Timestamp,
    ) -> Option<Action> {
        let tool = match call.stage {
            Stage::Running | Stage::Finished(_) => return None,
            Stage::NotStarted if step.has_open_twin(call) => return None,
            Stage::NotStarted => match self.screen(step, call) {
                Ok(tool) => tool,
                Err((outcome, text)) => return Some(self.answer_unrun(call, outcome, &text)),
            },
            Stage::Interrupted | Stage::Suspended => call.tool(&self.spec)?,
        };
        // Once a sub-agent has started, the questions on its call are its own, and it gets a no as well as a yes.
        let is_own_question = !tool.sub_agent || matches!(call.stage, Stage::NotStarted);
        match call.questions.iter().find_map(Question::decision) {
            Some(decision) if !decision.approved && is_own_question => {
                Some(self.deny(call, decision))
            }
            None if !call.questions.is_empty() || self.needs_yes(call, tool) => {
                self.ask(call).filter(|_| !step.is_asking())
            }
            _ => Some(Action::Call(self.invoke(call, tool, now))),
        }
    }

    /// Before the run waits, asks about its later calls too, so that a person sees them all at once.
    pub(super) fn ask_ahead(&self, step: &Step) -> Option<Action> {
        let will_ask = |call: &&OpenCall| {
            matches!(call.stage, Stage::NotStarted)
                && !step.has_open_twin(call)
                && self.screen(step, call).is_ok_and(|tool| self.needs_yes(call, tool))
        };
        step.unfinished().filter(will_ask).find_map(|call| self.ask(call))
    }

    /// The call's tool, if the call is fit to be run or put to a person.
    fn screen(&self, step: &Step, call: &OpenCall) -> Result<&ToolSpec, Refusal> {
        let error = |text: String| (CallOutcome::Error, text);
        if self.spec.model.tool_choice == ToolChoice::None {
            return Err(error(words::TOOLS_ARE_OFF.into()));
        }
        if let Some(choice) = self.forced_call() {
            return Err(error(words::must_call(choice)));
        }
        if step.follows_failed_action(call) {
            return Err((CallOutcome::NotRun, words::EARLIER_ACTION_FAILED.into()));
        }
        let tool = call
            .tool(&self.spec)
            .ok_or_else(|| error(words::unknown_tool(&call.name, &self.spec)))?;
        if let Some(text) = &call.unreadable {
            return Err(error(words::unreadable_input(text)));
        }
        tool.input_schema
            .check(&call.input)
            .map_err(|problem| error(words::bad_input(&problem)))?;
        if tool.approval_for(call.effect) == Approval::Deny {
            return Err((CallOutcome::Denied, words::FORBIDDEN.into()));
        }
        match self.seen.get(&call.fingerprint) {
            Some(seen) if call.effect != Effect::Read => {
                Err((CallOutcome::Repeat, words::repeat(seen.call)))
            }
            _ => Ok(tool),
        }
    }

    fn needs_yes(&self, call: &OpenCall, tool: &ToolSpec) -> bool {
        match call.stage {
            Stage::NotStarted => {
                tool.approval_for(call.effect) == Approval::Ask || self.may_have_happened(call)
            }
            _ => call.effect == Effect::Write && !tool.idempotent && !tool.sub_agent,
        }
    }

    fn may_have_happened(&self, call: &OpenCall) -> bool {
        matches!(call.stage, Stage::Interrupted)
            || self.past.unknown_writes.contains_key(&call.fingerprint)
    }

    /// The call's first question that the approver has not seen.
    fn ask(&self, call: &OpenCall) -> Option<Action> {
        let pending = if call.questions.is_empty() {
            Pending {
                call: self.id.ask(self.past.asks),
                tool: call.name.clone(),
                input: call.input.clone(),
                why: if matches!(call.stage, Stage::Interrupted) {
                    Why::Interrupted
                } else {
                    Why::Approval
                },
                may_repeat: self.may_have_happened(call),
                preview: None,
                via: Vec::new(),
            }
        } else {
            call.questions
                .iter()
                .find(|question| question.answer == Answer::NotAsked)?
                .pending
                .clone()
        };
        Some(Action::Ask(Ask { call: call.id, pending }))
    }

    fn deny(&self, call: &OpenCall, decision: &Decision) -> Action {
        let reason = decision.reason.as_deref();
        match call.stage {
            Stage::NotStarted => {
                self.answer_unrun(call, CallOutcome::Denied, &words::denied(reason))
            }
            _ => self.answer_unrun(call, CallOutcome::Unknown, &words::not_run_again(reason)),
        }
    }

    fn invoke(&self, call: &OpenCall, tool: &ToolSpec, now: Timestamp) -> Invocation {
        let decided = |question: &Question| {
            Some((question.pending.call.clone(), question.decision()?.clone()))
        };
        let looked_at = (call.questions.iter())
            .find(|question| question.decision().is_some_and(|yes| !yes.is_standing));
        // Cutting a write short would leave its effect unknown, so the run's time limit lets one finish.
        let time_left = (call.effect != Effect::Write).then(|| self.time_left(now));
        Invocation {
            call: call.id,
            tool: call.name.clone(),
            input: call.input.clone(),
            key: self.key_of(call),
            effect: call.effect,
            timeout: tool.timeout.into_iter().chain(time_left).min().filter(|_| !tool.sub_agent),
            approved_preview: looked_at.and_then(|question| question.pending.preview.clone()),
            decisions: call.questions.iter().filter_map(decided).collect(),
        }
    }

    /// A write made again after an unknown effect keeps its key, so that a service can tell.
    pub(super) fn key_of(&self, call: &OpenCall) -> CallKey {
        self.past
            .unknown_writes
            .get(&call.fingerprint)
            .cloned()
            .unwrap_or_else(|| self.id.key_of(call.id))
    }

    pub(super) fn take_ask(&mut self, Ask { call, pending }: &Ask) -> Result<(), OutOfOrder> {
        let asked = Question { pending: pending.clone(), answer: Answer::Awaited };
        match self.open_question(&pending.call) {
            Ok(question) => *question = asked,
            Err(_) => {
                self.open_call(*call)?.questions.push(asked);
                self.past.asks += 1;
            }
        }
        Ok(())
    }

    pub(super) fn defer(&mut self, ask: &AskId) -> Result<(), OutOfOrder> {
        self.open_question(ask).map(|question| question.answer = Answer::Later)
    }

    pub(super) fn decide(&mut self, ask: &AskId, decision: &Decision) -> Result<(), OutOfOrder> {
        self.open_question(ask).map(|question| question.answer = Answer::Given(decision.clone()))
    }

    fn open_question(&mut self, ask: &AskId) -> Result<&mut Question, OutOfOrder> {
        let calls = self.step.iter_mut().flat_map(|step| &mut step.calls);
        (calls.flat_map(|call| &mut call.questions))
            .find(|question| question.pending.call == *ask && question.decision().is_none())
            .ok_or(OutOfOrder("that question is not open"))
    }
}
