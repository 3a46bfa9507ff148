//! The rules that stop a run before the model does.

use super::{Run, Situation};
use crate::text::counted;
use crate::{Status, Stop};

/// The longest sequence of steps that counts as one round of a cycle.
const LONGEST_ROUND: usize = 20;
pub(super) const ROUNDS_TO_WARN: usize = 3;
const ROUNDS_TO_STOP: usize = 5;

impl Run {
    /// The reason to start winding down now, if there is one.
    pub(super) fn brake(&self, situation: &Situation<'_>) -> Option<Stop> {
        let winding_down = self.stopping.as_ref().map(|stop| stop.status);
        if situation.cancelled
            && !winding_down.is_some_and(|status| status.is_final() || status == Status::Cancelled)
        {
            return Some(Stop::new(Status::Cancelled, "The run was cancelled."));
        }
        if winding_down.is_some() || self.requests.in_flight.is_some() {
            return None;
        }
        if self.sub_agent_is_out_of_money {
            let reason = "A sub-agent used up the money that the run has (max_usd).";
            let from_above = situation.funds.is_bound_from_above();
            return Some(Stop { from_above, ..Stop::new(Status::BudgetLimit, reason) });
        }
        self.count_limit().or_else(|| self.resource_limit(situation))
    }

    fn count_limit(&self) -> Option<Stop> {
        let (limits, turn) = (&self.past.limits, &self.past.turn);
        if turn.failed_steps >= limits.max_errors.get() {
            let reason = format!(
                "No call succeeded, or the answer was unusable, in {} running (max_errors).",
                counted(turn.failed_steps, "step")
            );
            Some(Stop::new(Status::ErrorLimit, reason))
        } else if rounds(&turn.trail) >= ROUNDS_TO_STOP {
            let reason =
                format!("The same calls gave the same results {ROUNDS_TO_STOP} times running.");
            Some(Stop::new(Status::Looping, reason))
        } else if turn.steps >= limits.max_steps {
            let reason = format!(
                "The run reached its limit of {} (max_steps).",
                counted(limits.max_steps, "step")
            );
            Some(Stop::new(Status::StepLimit, reason))
        } else {
            None
        }
    }

    fn resource_limit(&self, &Situation { now, funds, .. }: &Situation<'_>) -> Option<Stop> {
        let limits = &self.past.limits;
        if self.time_left(now).is_zero() {
            let reason = format!(
                "The run worked for its limit of {} minutes (max_minutes).",
                limits.max_minutes
            );
            Some(Stop::new(Status::TimeLimit, reason))
        } else if let Some(most) =
            limits.max_total_tokens.filter(|&most| funds.own.bill.usage.tokens() >= most)
        {
            Some(Stop::new(
                Status::BudgetLimit,
                format!("The run used its limit of {most} tokens (max_total_tokens)."),
            ))
        } else if self.step.is_some() && !self.could_take_step(funds) {
            Some(self.out_of_money(funds))
        } else {
            None
        }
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
