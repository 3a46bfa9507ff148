//! A run's working time. Waits for a person, and for a failure to pass, do not count.

use std::time::Duration;

use super::Run;
use super::step::Step;
use crate::{Billed, CallId, Event, Record, Timestamp};

impl Run {
    /// How much working time is left at this moment.
    pub fn time_left(&self, now: Timestamp) -> Duration {
        let worked = self.past.turn.worked + self.since_last_record(now).0;
        self.past.limits.max_time().saturating_sub(worked)
    }

    /// The time since the last record that was work, and the time that was a wait for a retry.
    fn since_last_record(&self, now: Timestamp) -> (Duration, Duration) {
        if self.waits_for_person() {
            return Default::default();
        }
        let paused = now.min(self.requests.retries.until).since(self.last_record);
        (now.since(self.last_record) - paused, paused)
    }

    fn waits_for_person(&self) -> bool {
        self.stopped || self.step.as_ref().is_some_and(Step::waits_only_for_approver)
    }

    pub(super) fn advance_clock(&mut self, Record { at, event }: &Record) {
        let (worked, paused) = match event {
            // Any process may add these at any time, even to a run whose driver has died.
            Event::Notified(_) => return,
            Event::Decided { .. } if !self.waits_for_person() => return,
            Event::Resumed => Default::default(),
            Event::RequestFailed { failure, .. } | Event::CountFailed { failure, .. }
                if failure.billed == Billed::Nothing
                    && failure.kind != crate::FailureKind::Abandoned =>
            {
                (Duration::ZERO, at.since(self.last_record))
            }
            _ => self.since_last_record(*at),
        };
        self.past.turn.worked += worked;
        self.past.turn.paused += paused;
        self.last_record = *at;
    }

    /// Gives back the time that a sub-agent waited out failures, once where several did so together.
    pub(super) fn refund_pause(&mut self, call: CallId, paused: Duration) {
        let (now, Some(step)) = (self.last_record, &mut self.step) else { return };
        let Some(call) = step.calls.iter().find(|it| it.id == call && !paused.is_zero()) else {
            return;
        };
        let refund = paused.min(now.since(call.started_at.max(step.refunded_until)));
        step.refunded_until = now;
        self.past.turn.worked = self.past.turn.worked.saturating_sub(refund);
        self.past.turn.paused += refund;
    }
}
