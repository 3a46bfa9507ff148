//! The rules that stop a run before the model does.

use super::{Interrupt, Run, Situation};
use crate::text::counted;
use crate::{Cause, Status, Stop};

/// The longest sequence of steps that counts as one round of a cycle.
const LONGEST_ROUND: usize = 20;
pub(super) const ROUNDS_TO_WARN: usize = 3;
const ROUNDS_TO_STOP: usize = 5;

impl Run {
    /// The reason to start winding down now, if there is one.
    pub(super) fn brake(&self, situation: &Situation<'_>) -> Option<Stop> {
        let winding_down = self.stopping.as_ref().map(|stop| stop.status);
        if !winding_down.is_some_and(|status| status.is_final() || status == Status::Cancelled)
            && let Some(stop) = self.interruption(situation.interrupt)
        {
            return Some(stop);
        }
        if winding_down.is_some() || self.requests.in_flight.is_some() || self.drops_calls() {
            return None;
        }
        if self.step.as_ref().is_some_and(|step| self.involves_person(step)) {
            return None;
        }
        self.count_limit().or_else(|| self.resource_limit(situation))
    }

    fn interruption(&self, interrupt: Option<Interrupt>) -> Option<Stop> {
        let carries_on = self.step.as_ref().is_some_and(|step| step.is_approved && !step.is_cut);
        let (cause, reason) = match interrupt {
            Some(Interrupt::Cancel) => (Cause::Cancelled, "The run was cancelled."),
            Some(Interrupt::CallerCancelled) => (Cause::Interrupted, "Its caller was cancelled."),
            Some(Interrupt::Drain) => (Cause::Interrupted, "The run was stopped for a shutdown."),
            Some(Interrupt::Dropped) if !carries_on => {
                (Cause::Interrupted, "The run was stopped, since nothing waited for it any more.")
            }
            _ if self.is_abandoned && self.step.is_none() => {
                (Cause::Interrupted, "Its caller went on without it.")
            }
            _ => return None,
        };
        Some(Stop::new(cause, reason))
    }

    fn count_limit(&self) -> Option<Stop> {
        let (limits, turn) = (&self.past.limits, &self.past.turn);
        if turn.failed_steps >= limits.max_errors.get() {
            let reason = format!(
                "No call succeeded, or the answer was unusable, in {} running (max_errors).",
                counted(turn.failed_steps, "step")
            );
            Some(Stop::new(Cause::MaxErrors, reason))
        } else if rounds(&turn.trail) >= ROUNDS_TO_STOP {
            let reason =
                format!("The same calls gave the same results {ROUNDS_TO_STOP} times running.");
            Some(Stop::new(Cause::Cycle, reason))
        } else if turn.steps >= limits.max_steps {
            let reason = format!(
                "The run reached its limit of {} (max_steps).",
                counted(limits.max_steps, "step")
            );
            Some(Stop::new(Cause::MaxSteps, reason))
        } else {
            None
        }
    }

    fn resource_limit(&self, &Situation { now, funds, .. }: &Situation<'_>) -> Option<Stop> {
        let limits = &self.past.limits;
        if self.time_left(now).is_zero() {
            Some(Stop::new(Cause::MaxMinutes, self.out_of_time()))
        } else if let Some(most) =
            limits.max_total_tokens.filter(|&most| funds.own.bill.usage.tokens() >= most)
        {
            Some(Stop::new(
                Cause::MaxTotalTokens,
                format!("The run used its limit of {most} tokens (max_total_tokens)."),
            ))
        } else if let Some(step) = self.step.as_ref().filter(|_| !self.could_send(funds)) {
            let stalled = step.unfinished().find_map(|call| self.stalled_for_money(call, funds));
            Some(stalled.unwrap_or_else(|| self.out_of_money(funds)))
        } else {
            None
        }
    }

    pub(super) fn out_of_time(&self) -> String {
        let minutes = self.past.limits.max_minutes;
        format!("The run worked for its limit of {minutes} minutes (max_minutes).")
    }
}

/// Adds a step's hash to the trail, which stays just long enough to show the longest cycle.
pub(super) fn extend_trail(trail: &mut Vec<u64>, step: u64) {
    if trail.len() == LONGEST_ROUND * ROUNDS_TO_STOP {
        trail.remove(0);
    }
    trail.push(step);
}

/// The most times that any one sequence of steps has just come in a row.
pub(super) fn rounds(trail: &[u64]) -> usize {
    let rounds_of = |length: usize| {
        let mut rounds = trail.rchunks_exact(length);
        rounds.next().map_or(0, |last| 1 + rounds.take_while(|round| *round == last).count())
    };
    (1..=LONGEST_ROUND).map(rounds_of).max().unwrap_or(0)
}
