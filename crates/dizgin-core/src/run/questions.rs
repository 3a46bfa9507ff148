//! The questions about a step's calls, from their asking to their answer.

use super::step::{OpenCall, Stage, Step};
use super::{Action, OutOfOrder, Run, Situation};
use crate::{
    Approval, Ask, AskId, Decision, Effect, Event, LaterWrite, Pending, Status, ToolSpec, Why,
};

/// A question about a call, and how far its answer has come.
#[derive(Clone, Debug)]
pub(super) struct Question {
    pub(super) pending: Pending,
    pub(super) answer: Answer,
    /// The agent's `on_wait` has been told of it.
    is_notified: bool,
    /// An earlier driver has left it for later.
    was_deferred: bool,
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
        Self { pending, answer: Answer::NotAsked, is_notified: false, was_deferred: false }
    }

    pub(super) fn decision(&self) -> Option<&Decision> {
        if let Answer::Given(decision) = &self.answer { Some(decision) } else { None }
    }
}

impl Run {
    /// Whether the run has stopped to wait, and the agent's `on_wait` has not been told yet.
    pub fn owes_notice(&self) -> bool {
        let is_owed = |question: &Question| question.decision().is_none() && !question.is_notified;
        self.stop().is_some_and(|stop| stop.status == Status::Waiting)
            && self.step.iter().flat_map(Step::questions).any(is_owed)
    }

    /// Whether a decision is recorded that has not been carried out yet.
    pub fn has_decision(&self) -> bool {
        self.step.iter().flat_map(Step::questions).any(|question| question.decision().is_some())
    }

    /// Whether a question of the step is open or due, or a person has said yes to one. No limit
    /// stops such a step's calls, since a yes must be carried out.
    pub(super) fn involves_person(&self, step: &Step) -> bool {
        let is_in_doubt = |call: &OpenCall| {
            matches!(call.stage, Stage::Interrupted)
                && call.tool(&self.spec).is_some_and(|tool| self.needs_yes(call, tool))
        };
        step.is_approved
            || step.questions().any(|it| !it.decision().is_some_and(|yes| yes.is_standing))
            || step.calls.iter().any(is_in_doubt)
    }

    /// Gives the question that is being asked its standing yes, if it has one.
    pub(super) fn standing_yes(&self, step: &Step, situation: &Situation<'_>) -> Option<Action> {
        // A sub-agent's deferred question has gone up to its caller, where a no may be waiting.
        let is_own = |it: &&Question| !it.was_deferred || self.start.sub_agent.is_none();
        let Question { pending, .. } =
            step.questions().filter(is_own).find(|it| it.answer == Answer::Awaited)?;
        let decision = pending.standing_yes(situation.allowed)?;
        Some(Action::Record(Event::Decided { ask: pending.call.clone(), decision }))
    }

    /// Asks the call's first question that the approver has not seen.
    pub(super) fn ask(&self, step: &Step, call: &OpenCall, allowed: &[String]) -> Option<Action> {
        let pending = if call.questions.is_empty() {
            let is_interrupted = matches!(call.stage, Stage::Interrupted);
            Pending {
                call: self.id.ask(self.past.asks),
                tool: call.name.clone(),
                input: call.input.clone(),
                why: if is_interrupted { Why::Interrupted } else { Why::Approval },
                may_repeat: self.may_have_happened(call),
                preview: None,
                via: Vec::new(),
                then: Vec::new(),
            }
        } else {
            call.questions.iter().find(|it| it.answer == Answer::NotAsked)?.pending.clone()
        };
        let mut ask = Ask { call: call.id, pending };
        let is_own = call.questions.is_empty() || self.start.sub_agent.is_none();
        if is_own && ask.pending.standing_yes(allowed).is_some() {
            return Some(Action::Record(Event::Asked(ask)));
        }
        for write in self.later_writes(step, call, allowed) {
            if !ask.pending.then.contains(&write) {
                ask.pending.then.push(write);
            }
        }
        Some(Action::Ask(ask))
    }

    /// The writes after this call that will run without a question.
    fn later_writes(&self, step: &Step, call: &OpenCall, allowed: &[String]) -> Vec<LaterWrite> {
        let is_unasked = |later: &OpenCall, tool: &ToolSpec| match tool.approval_for(later.effect) {
            Approval::Allow => true,
            Approval::Ask => allowed.iter().any(|name| **name == *tool.name),
            Approval::Deny => false,
        };
        let later = step.unfinished().filter(|later| {
            later.id > call.id
                && later.effect == Effect::Write
                && !self.may_have_happened(later)
                && later.tool(&self.spec).is_some_and(|tool| is_unasked(later, tool))
        });
        later.map(|it| LaterWrite { tool: it.name.clone(), input: it.input.clone() }).collect()
    }

    /// Another process may have decided a question just before this driver asked or deferred it,
    /// so those two leave a decided one as it is.
    pub(super) fn take_ask(&mut self, Ask { call, pending }: &Ask) -> Result<(), OutOfOrder> {
        self.leave_branch();
        match self.question(&pending.call) {
            Ok(question) if question.decision().is_some() => {}
            Ok(question) => {
                (question.pending, question.answer) = (pending.clone(), Answer::Awaited)
            }
            Err(_) => {
                let asked = Question { answer: Answer::Awaited, ..Question::new(pending.clone()) };
                self.open_call(*call)?.questions.push(asked);
                self.past.asks += 1;
            }
        }
        Ok(())
    }

    pub(super) fn defer(&mut self, ask: &AskId) -> Result<(), OutOfOrder> {
        let question = self.question(ask)?;
        if question.decision().is_none() {
            (question.answer, question.was_deferred) = (Answer::Later, true);
        }
        Ok(())
    }

    pub(super) fn decide(&mut self, ask: &AskId, decision: &Decision) -> Result<(), OutOfOrder> {
        let question = self.question(ask)?;
        if question.decision().is_some() {
            return Err(OutOfOrder("that question has been decided"));
        }
        question.answer = Answer::Given(decision.clone());
        if let Some(step) = self.step.as_mut().filter(|_| decision.is_persons_yes()) {
            step.is_approved = true;
        }
        self.release_brake();
        Ok(())
    }

    pub(super) fn mark_notified(&mut self, asks: &[AskId]) {
        for ask in asks {
            if let Ok(question) = self.question(ask) {
                question.is_notified = true;
            }
        }
    }

    fn question(&mut self, ask: &AskId) -> Result<&mut Question, OutOfOrder> {
        let calls = self.step.iter_mut().flat_map(|step| &mut step.calls);
        (calls.flat_map(|call| &mut call.questions))
            .find(|question| question.pending.call == *ask)
            .ok_or(OutOfOrder("that question is not open"))
    }
}
