//! The one gate that every call passes: refuse it, ask about it, or let it run.

use super::questions::Question;
use super::step::{OpenCall, Stage, Step};
use super::{Action, Invocation, Run, Situation};
use crate::{
    Approval, CallKey, CallOutcome, Decision, Effect, Spec, Timestamp, ToolChoice, ToolSpec, words,
};

/// Why a call is answered without being run or asked about.
type Refusal = (CallOutcome, String);

/// How the earlier writes of a call's reply have gone. A later one is worse.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum EarlierWrites {
    Succeeded,
    /// One was denied or not run, so this one runs only on a person's own yes.
    Denied,
    /// One failed or has an unknown effect, so this one does not run.
    Failed,
}

impl Run {
    /// The next action for a call whose turn it is, or none while it must wait.
    pub(super) fn through_gate(
        &self,
        step: &Step,
        call: &OpenCall,
        situation: &Situation<'_>,
    ) -> Option<Action> {
        let tool = match call.stage {
            Stage::Running | Stage::Finished(_) => return None,
            Stage::NotStarted if step.has_open_twin(call) => return None,
            Stage::NotStarted => match self.screen(step, call) {
                Ok(tool) => tool,
                Err((outcome, text)) => return Some(self.answer_unrun(call, outcome, &text)),
            },
            Stage::Interrupted | Stage::Suspended if self.is_barred(call) => {
                return Some(self.drop_call(call, situation.now));
            }
            Stage::Suspended if self.stalled_for_money(call, situation.funds).is_some() => {
                return None;
            }
            Stage::Interrupted | Stage::Suspended => call.tool(&self.spec)?,
        };
        // Once a sub-agent has started, the questions on its call are its own, and it gets a no as well as a yes.
        let is_own_question = !tool.sub_agent || matches!(call.stage, Stage::NotStarted);
        match call.questions.iter().find_map(Question::decision) {
            Some(decision) if !decision.approved && is_own_question => {
                Some(self.deny(call, decision))
            }
            None if !call.questions.is_empty() || self.needs_yes(call, tool) => {
                self.ask(step, call, situation.allowed).filter(|_| !step.is_asking())
            }
            yes if matches!(call.stage, Stage::NotStarted)
                && self.earlier_writes(step, call) == EarlierWrites::Denied
                && !yes.is_some_and(Decision::is_persons_yes) =>
            {
                Some(self.answer_unrun(call, CallOutcome::NotRun, words::EARLIER_WRITE_DENIED))
            }
            _ => Some(Action::Call(self.invoke(call, tool, situation.now))),
        }
    }

    /// Before the run waits, asks about its later calls too, so that a person sees them all at once.
    pub(super) fn ask_ahead(&self, step: &Step, allowed: &[String]) -> Option<Action> {
        let will_ask = |call: &&OpenCall| {
            matches!(call.stage, Stage::NotStarted)
                && !step.has_open_twin(call)
                && self.screen(step, call).is_ok_and(|tool| self.needs_yes(call, tool))
        };
        step.unfinished().filter(will_ask).find_map(|call| self.ask(step, call, allowed))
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
        if let Some(first) = call.duplicate_of {
            return Err((CallOutcome::Repeat, words::duplicate(first)));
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
        if tool.approval_for(call.effect) == Approval::Deny {
            return Err((CallOutcome::Denied, words::FORBIDDEN.into()));
        }
        if call.has_old_schema {
            return Err((CallOutcome::NotRun, words::schema_changed(&tool.input_schema)));
        }
        tool.input_schema
            .check(&call.input)
            .map_err(|problem| error(words::bad_input(&problem)))?;
        if self.earlier_writes(step, call) == EarlierWrites::Failed {
            return Err((CallOutcome::NotRun, words::EARLIER_WRITE_FAILED.into()));
        }
        match self.seen.get(&call.fingerprint) {
            Some(seen) if call.effect != Effect::Read => {
                Err((CallOutcome::Repeat, words::repeat(seen.call)))
            }
            _ => Ok(tool),
        }
    }

    /// The writes of one reply depend on each other: a mail announces the refund before it.
    fn earlier_writes(&self, step: &Step, call: &OpenCall) -> EarlierWrites {
        let judge = |earlier: &OpenCall| {
            let result = earlier.result()?;
            // A call whose tool is unknown may have been meant as a write.
            if earlier.tool(&self.spec).is_none_or(|tool| *tool.name == *Spec::CALL_TOOL) {
                return Some(EarlierWrites::Denied);
            }
            let has_failed = result.outcome == CallOutcome::Error || earlier.has_old_schema;
            (earlier.effect == Effect::Write).then_some(
                match result.inner.unwrap_or(result.outcome) {
                    _ if has_failed => EarlierWrites::Failed,
                    CallOutcome::Ok | CallOutcome::Repeat => EarlierWrites::Succeeded,
                    CallOutcome::Denied | CallOutcome::NotRun => EarlierWrites::Denied,
                    CallOutcome::Error | CallOutcome::Unknown => EarlierWrites::Failed,
                },
            )
        };
        let earlier =
            step.calls.iter().take_while(|it| it.id < call.id && call.effect == Effect::Write);
        earlier.filter_map(judge).max().unwrap_or(EarlierWrites::Succeeded)
    }

    /// Whether a call that has started before may not start again, since its tool has changed.
    pub(super) fn is_barred(&self, call: &OpenCall) -> bool {
        call.has_old_schema
            || call
                .tool(&self.spec)
                .is_some_and(|it| it.approval_for(call.effect) == Approval::Deny)
    }

    pub(super) fn needs_yes(&self, call: &OpenCall, tool: &ToolSpec) -> bool {
        match call.stage {
            Stage::NotStarted => {
                tool.approval_for(call.effect) == Approval::Ask || self.may_have_happened(call)
            }
            _ => call.effect == Effect::Write && !tool.idempotent && !tool.sub_agent,
        }
    }

    pub(super) fn may_have_happened(&self, call: &OpenCall) -> bool {
        matches!(call.stage, Stage::Interrupted)
            || self.past.unknown_writes.contains_key(&call.fingerprint)
    }

    fn deny(&self, call: &OpenCall, decision: &Decision) -> Action {
        let reason = decision.reason.as_deref();
        match call.stage {
            Stage::NotStarted => {
                self.answer_unrun(call, CallOutcome::Denied, &words::denied(reason))
            }
            _ => {
                let text = words::with_output(words::not_run_again(reason), &call.output);
                self.answer_unrun(call, CallOutcome::Unknown, &text)
            }
        }
    }

    pub(super) fn invoke(&self, call: &OpenCall, tool: &ToolSpec, now: Timestamp) -> Invocation {
        let decided = |question: &Question| {
            Some((question.pending.call.clone(), question.decision()?.clone()))
        };
        let looked_at = (call.questions.iter())
            .find(|question| question.decision().is_some_and(|yes| !yes.is_standing));
        let is_approved = self.step.as_ref().is_some_and(|step| step.is_approved);
        // Cutting a write short would leave its effect unknown, so the run's time limit lets one finish.
        let is_timed = call.effect != Effect::Write && !is_approved;
        let time_left = is_timed.then(|| self.time_left(now));
        Invocation {
            call: call.id,
            tool: call.name.clone(),
            input: call.input.clone(),
            key: self.key_of(call),
            effect: call.effect,
            timeout: tool.timeout.into_iter().chain(time_left).min().filter(|_| !tool.sub_agent),
            approved_preview: looked_at.and_then(|question| question.pending.preview.clone()),
            decisions: call.questions.iter().filter_map(decided).collect(),
            is_approved,
            abandons: false,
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
}

/// Whether a yes to the preview `approved` still covers a call whose preview is now `present`.
///
/// They must be the same, except that a unified diff's context and line numbers may have shifted.
pub fn preview_holds(approved: &str, present: Option<&str>) -> bool {
    fn changes(preview: &str) -> impl Iterator<Item = &str> {
        let is_diff = preview.starts_with("--- ") && preview.contains("\n@@ -");
        let is_context = move |line: &&str| is_diff && line.starts_with([' ', '@']);
        preview.split_inclusive('\n').filter(move |line| !is_context(line))
    }
    present.is_some_and(|present| changes(present).eq(changes(approved)))
}
