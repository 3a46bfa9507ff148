//! A sub-agent's call: how its run begins, when it goes on, and what its caller is told.

use std::collections::BTreeSet;
use std::time::Duration;

use super::step::OpenCall;
use super::{CallEnd, Invocation, ResumeInput, Run};
use crate::{
    CallId, CallOutcome, CallReport, Cause, Effect, Event, Finished, Funds, InvalidResume, Limits,
    Outcome, Start, Status, Stop, SubAgentProgress, Timestamp, Usd, words,
};

/// A sub-agent's run that has stopped.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct SubAgentEnd {
    outcome: Outcome,
    stop: Stop,
    stops_caller: bool,
    /// The worst that became of a call in it, or in a sub-agent of its own.
    inner: Option<CallOutcome>,
    progress: SubAgentProgress,
}

impl SubAgentEnd {
    /// How far it had come, unless it has answered.
    pub(super) fn unfinished_progress(self) -> Option<SubAgentProgress> {
        (self.stop.status != Status::Answered).then_some(self.progress)
    }
}

/// The limits of a run that calls a sub-agent, as they stand at that moment.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    limits: Limits,
    time_left: Duration,
}

impl Caller {
    /// A sub-agent that has worked for so long has no more time than its caller has left. It waits
    /// out an outage for as long as its caller does, unless it says otherwise.
    fn bound(self, own: Limits, worked: Duration) -> Limits {
        let minutes = worked.saturating_add(self.time_left).as_secs_f64() / 60.0;
        let is_stated = own.retry_minutes != Limits::default().retry_minutes;
        let retry_minutes = if is_stated { own } else { self.limits }.retry_minutes;
        Limits { max_minutes: own.max_minutes.min(minutes), retry_minutes, ..own }
    }
}

impl Run {
    /// The first record of the run that one of this run's calls starts, given the one that its agent
    /// would have by itself.
    pub fn start_of_sub_agent(&self, start: Start, call: &Invocation, now: Timestamp) -> Start {
        Start {
            limits: self.as_caller(now).bound(start.limits, Duration::ZERO),
            own_limits: Some(start.limits),
            labels: self.start.labels.clone(),
            parent: Some(self.id.clone()),
            sub_agent: Some(call.tool.to_string()),
            keep_back: self.keep_back_for_closing(),
            ..start
        }
    }

    /// What this run's sub-agents take from it when they start or go on.
    pub fn as_caller(&self, now: Timestamp) -> Caller {
        Caller { limits: self.past.limits, time_left: self.time_left(now) }
    }

    /// The events with which this sub-agent's run goes on when its call is made again. There are
    /// none if it has ended. It is never started afresh.
    ///
    /// # Errors
    ///
    /// If two of the call's decisions are on one question.
    pub fn resume_as_sub_agent(
        &self,
        call: &Invocation,
        caller: Caller,
    ) -> Result<Vec<Event>, InvalidResume> {
        let cause = self.stop().and_then(|stop| stop.cause);
        let is_suspended = cause.is_some_and(|cause| {
            self.stops_caller(cause) || matches!(cause, Cause::Approval | Cause::Interrupted)
        });
        if self.stop().is_some() && !is_suspended {
            return Ok(Vec::new());
        }
        if call.abandons {
            return Ok(vec![Event::Resumed, Event::Abandoned]);
        }
        let mut decisions = call.decisions.clone();
        decisions.retain(|(ask, _)| self.pending().any(|pending| pending.call == *ask));
        let limits = self.start.own_limits.map(|own| self.limits_under(caller, own, cause));
        ResumeInput { decisions, limits, ..ResumeInput::default() }.events(self)
    }

    /// The limits with which this sub-agent's run goes on after a stop for this cause.
    fn limits_under(&self, caller: Caller, own: Limits, cause: Option<Cause>) -> Limits {
        // A resume after a time limit starts the clock afresh.
        let is_afresh = cause == Some(Cause::MaxMinutes);
        let worked = if is_afresh { Duration::ZERO } else { self.past.turn.worked };
        // Where both have the default cap, the caller's runs out first and its own right after, so
        // raising the caller's alone would not let it go on.
        let follows =
            cause == Some(Cause::ParentMaxUsd) && own.max_usd == Limits::default().max_usd;
        let raised = if follows { caller.limits.max_usd } else { Usd::ZERO };
        Limits { max_usd: self.past.limits.max_usd.max(raised), ..caller.bound(own, worked) }
    }

    /// Whether a stop for this cause is that of the run's caller too, so that both go on at the resume.
    pub(super) fn stops_caller(&self, cause: Cause) -> bool {
        let has_callers_time = |own: Limits| self.past.limits.max_minutes < own.max_minutes;
        match cause {
            Cause::Outage | Cause::Billing | Cause::Tool => true,
            Cause::MaxMinutes => self.start.own_limits.is_some_and(has_callers_time),
            cause => cause.is_shared_wallet(),
        }
    }

    /// The end of the call that started this sub-agent's run, if that has stopped.
    pub fn end_as_sub_agent(&self, funds: &Funds) -> Option<CallEnd> {
        let (outcome, stop) = (self.outcome(&funds.own.bill)?, self.stop()?.clone());
        let is_undone =
            |call: &&CallReport| matches!(call.outcome, CallOutcome::Denied | CallOutcome::Unknown);
        let undone = Vec::from_iter(
            outcome.calls.iter().filter(is_undone).chain(self.past.undone_writes.values()),
        );
        let has = |wanted| undone.iter().any(|call| call.outcome == wanted);
        let inner = [CallOutcome::Unknown, CallOutcome::Error, CallOutcome::Denied]
            .into_iter()
            .find(|&it| has(it));
        let progress = SubAgentProgress {
            note: note_on_work(&outcome, &undone),
            has_written: self.has_written(),
            paused: self.past.turn.paused,
        };
        let stops_caller = stop.cause.is_some_and(|cause| self.stops_caller(cause));
        Some(CallEnd::SubAgent(Box::new(SubAgentEnd {
            outcome,
            stop,
            stops_caller,
            inner,
            progress,
        })))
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
        SubAgentEnd { mut outcome, stop, stops_caller, inner, progress }: SubAgentEnd,
    ) -> (Event, Option<crate::Body>) {
        outcome.pending.iter_mut().for_each(|pending| pending.via.insert(0, call.name.clone()));
        let event = match stop.cause {
            Some(Cause::Interrupted) => call.interrupted(String::new()),
            Some(Cause::Approval) => {
                let (pending, progress) = (outcome.pending, Some(progress));
                Event::ToolSuspended { call: call.id, pending, progress }
            }
            Some(cause) if stops_caller => Event::ToolStalled {
                call: call.id,
                reason: match cause {
                    Cause::MaxMinutes => self.out_of_time(),
                    _ => format!("In `{}`: {}", call.name, stop.reason.unwrap_or_default()),
                },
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
                let finished = Finished { inner, paused: progress.paused, ..finished };
                return (Event::ToolFinished(finished), body);
            }
        };
        (event, None)
    }

    /// An outage or the time limit stops this run at once. For lack of money it stops once its other calls are done.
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
fn note_on_work(child: &Outcome, undone: &[&CallReport]) -> String {
    let mut note = String::new();
    if child.status != Status::Answered {
        note.extend(child.answer.as_deref().map(words::sub_agent_so_far));
        let done = child.calls.iter().filter(|call| call.outcome == CallOutcome::Ok);
        let done: BTreeSet<_> = done.map(|call| &*call.tool).collect();
        if !done.is_empty() {
            note += &words::sub_agent_had_done(&Vec::from_iter(done).join(", "));
        }
    }
    let undone: Vec<_> =
        undone.iter().map(|call| format!("{} ({})", call.tool, call.outcome)).collect();
    if !undone.is_empty() {
        note += &words::sub_agent_left_undone(&undone.join(", "));
    }
    note
}
