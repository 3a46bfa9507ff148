//! A sub-agent's call: how its run begins, when it goes on, and what its caller is told.

use std::collections::BTreeSet;

use super::step::OpenCall;
use super::{CallEnd, Invocation, ResumeInput, Run};
use crate::{
    CallId, CallOutcome, CallReport, Cause, Effect, Event, Finished, Funds, InvalidResume, Outcome,
    Start, Status, Stop, SubAgentProgress, Timestamp, Usd, words,
};

/// A sub-agent's run that has stopped.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct SubAgentEnd {
    outcome: Outcome,
    stop: Stop,
    progress: SubAgentProgress,
}

impl Run {
    /// The first record of the run that one of this run's calls starts, given the one that its agent
    /// would have by itself. It has no more time than this run has left.
    pub fn start_of_sub_agent(&self, mut start: Start, call: &Invocation, now: Timestamp) -> Start {
        let minutes_left = self.time_left(now).as_secs_f64() / 60.0;
        start.limits.max_minutes = start.limits.max_minutes.min(minutes_left);
        Start {
            labels: self.start.labels.clone(),
            parent: Some(self.id.clone()),
            sub_agent: Some(call.tool.to_string()),
            keep_back: self.keep_back_for_closing(),
            ..start
        }
    }

    /// The events with which this sub-agent's run goes on when its call is made again. There are
    /// none if it has ended. It is never started afresh.
    ///
    /// # Errors
    ///
    /// If two of the call's decisions are on one question.
    pub fn resume_as_sub_agent(&self, call: &Invocation) -> Result<Vec<Event>, InvalidResume> {
        if self.stop().is_some_and(|stop| !stop.is_suspension()) {
            return Ok(Vec::new());
        }
        if call.abandons {
            return Ok(vec![Event::Resumed, Event::Abandoned]);
        }
        let mut decisions = call.decisions.clone();
        decisions.retain(|(ask, _)| self.pending().any(|pending| pending.call == *ask));
        ResumeInput { decisions, ..ResumeInput::default() }.events(self)
    }

    /// The end of the call that started this sub-agent's run, if that has stopped.
    pub fn end_as_sub_agent(&self, funds: &Funds) -> Option<CallEnd> {
        let (outcome, stop) = (self.outcome(&funds.own.bill)?, self.stop()?.clone());
        let progress = SubAgentProgress {
            note: note_on_work(&outcome),
            has_written: self.has_written(),
            paused: self.past.turn.paused,
        };
        Some(CallEnd::SubAgent(Box::new(SubAgentEnd { outcome, stop, progress })))
    }

    fn has_written(&self) -> bool {
        let may_have_written = |CallReport { tool, outcome }: CallReport| {
            let tool = self.spec.tool_index(&tool).map(|index| &self.spec.tools[index]);
            tool.filter(|tool| tool.effect == Effect::Write).is_some_and(|tool| match outcome {
                CallOutcome::Ok | CallOutcome::Unknown => true,
                CallOutcome::Error => tool.sub_agent,
                CallOutcome::Denied | CallOutcome::Repeat | CallOutcome::NotRun => false,
            })
        };
        let open = self.step.iter().flat_map(|step| &step.calls).map(|call| CallReport {
            outcome: call.result().map_or_else(|| call.unrun("").0, |result| result.outcome),
            ..call.report()
        });
        self.past.calls().chain(open).any(may_have_written)
    }

    /// The record of a sub-agent's stop, and the text to store with it if that is cut.
    pub(super) fn sub_agent_ended(
        &self,
        call: &OpenCall,
        SubAgentEnd { mut outcome, stop, progress }: SubAgentEnd,
    ) -> (Event, Option<crate::Body>) {
        outcome.pending.iter_mut().for_each(|pending| pending.via.insert(0, call.name.clone()));
        let event = match stop.cause {
            Some(Cause::Interrupted) => call.interrupted(String::new()),
            Some(Cause::Approval) => {
                let (pending, progress) = (outcome.pending, Some(progress));
                Event::ToolSuspended { call: call.id, pending, progress }
            }
            Some(cause) if cause.stops_caller() => Event::ToolStalled {
                call: call.id,
                reason: format!("In `{}`: {}", call.name, stop.reason.unwrap_or_default()),
                cause: Some(cause),
                needs: stop.needs,
                pending: outcome.pending,
                progress: Some(progress),
            },
            _ => {
                let (result, text) = match &outcome.reason {
                    None => (CallOutcome::Ok, outcome.answer.clone().unwrap_or_default()),
                    Some(reason) => (CallOutcome::Error, words::sub_agent_stopped(reason)),
                };
                let (finished, body) = self.present(call, result, (text + &progress.note).into());
                let has = |wanted| outcome.calls.iter().any(|call| call.outcome == wanted);
                let inner =
                    [CallOutcome::Unknown, CallOutcome::Denied].into_iter().find(|&it| has(it));
                let finished = Finished { inner, paused: progress.paused, ..finished };
                return (Event::ToolFinished(finished), body);
            }
        };
        (event, None)
    }

    /// An outage stops this run at once. For lack of money it stops once its other calls are done.
    pub(super) fn take_stall(
        &mut self,
        call: CallId,
        reason: &str,
        cause: Cause,
        needs: Option<Usd>,
    ) {
        match (needs, self.open_call(call)) {
            (Some(needs), Ok(call)) => call.stall = Some(Stall { needs, is_new: true }),
            _ => self.halt(Stop::new(cause, reason)),
        }
    }

    /// The run's stop, if this call's sub-agent has just run out of money, or would again at once.
    pub(super) fn stalled_for_money(&self, call: &OpenCall, funds: &Funds) -> Option<Stop> {
        let Stall { needs, is_new } = call.stall?;
        let needs = needs - self.start.keep_back;
        let lead = || format!("The sub-agent `{}` ran out of money.", call.name);
        (is_new || !self.covers(funds, needs)).then(|| self.budget_stop(funds, needs, Some(lead())))
    }
}

/// A sub-agent's call that stands still for lack of money.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stall {
    /// What the shared wallets must have left for it to go on.
    needs: Usd,
    /// The run has not been resumed since.
    pub(super) is_new: bool,
}

/// What the caller's model must know besides a sub-agent's answer or the reason for its stop.
fn note_on_work(child: &Outcome) -> String {
    let mut note = String::new();
    let with = |outcome| child.calls.iter().filter(move |call| call.outcome == outcome);
    if child.status != Status::Answered {
        note.extend(child.answer.as_deref().map(words::sub_agent_so_far));
        let done: BTreeSet<_> = with(CallOutcome::Ok).map(|call| &*call.tool).collect();
        if !done.is_empty() {
            note += &words::sub_agent_had_done(&Vec::from_iter(done).join(", "));
        }
    }
    let undone = with(CallOutcome::Denied).chain(with(CallOutcome::Unknown));
    let undone: Vec<_> = undone.map(|call| format!("{} ({})", call.tool, call.outcome)).collect();
    if !undone.is_empty() {
        note += &words::sub_agent_left_undone(&undone.join(", "));
    }
    note
}
