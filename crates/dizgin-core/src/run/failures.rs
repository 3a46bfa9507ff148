//! What follows when a request, or the count for one, fails.

use std::time::Duration;

use super::memory::Refused;
use super::{OutOfOrder, Run};
use crate::text::counted;
use crate::{Billed, Cause, Digest, Failure, FailureKind, Purpose, Stop, Timestamp};

/// How often a failure that is no outage is tried again.
const RETRIES: u32 = 4;
const SHORTEST_WAIT: Duration = Duration::from_millis(100);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

/// The failures since the last reply.
#[derive(Clone, Debug, Default)]
pub(super) struct Retries {
    /// How many there have been.
    failures: u32,
    /// How many of them were no outage.
    counted: u32,
    outage_since: Option<Timestamp>,
    /// Nothing is sent before this.
    pub(super) until: Timestamp,
}

/// What has become of counting, since the run was last resumed.
#[derive(Clone, Debug, Default)]
pub(super) enum Counting {
    #[default]
    Works,
    /// The server offers no count.
    Absent,
    /// Counts have failed for good. If the next step does not fit without one, the run stops so.
    Failed(Stop),
}

impl Run {
    /// When the next attempt is due, if the run is waiting out a failure.
    pub fn retry_at(&self) -> Option<Timestamp> {
        Some(self.requests.retries.until).filter(|&until| until > self.last_record)
    }

    /// Whether the prompt can be counted now. A count that the request could do without is not
    /// worth waiting out an outage for.
    pub(super) fn may_count(&self, is_needed: bool) -> bool {
        self.spec.model.api.counts_tokens()
            && !self.history.gauge.counted
            && matches!(self.requests.counting, Counting::Works)
            && (is_needed || self.requests.retries.failures <= RETRIES)
    }

    pub(super) fn take_count(&mut self, tokens: Option<u64>) {
        self.history.gauge.count(tokens);
        self.requests.retries = Retries::default();
        if tokens.is_none() {
            self.requests.counting = Counting::Absent;
        }
    }

    pub(super) fn take_count_failure(
        &mut self,
        purpose: Purpose,
        failure: &Failure,
        at: Timestamp,
    ) {
        // A gateway may refuse every count and still serve requests, so only the request can tell.
        let is_vague = failure.kind == FailureKind::BadRequest;
        let kind = if is_vague { FailureKind::Permanent } else { failure.kind };
        if let Err(stop) = self.recover(purpose, kind, &failure.message, at) {
            let reason = stop.reason.as_deref().unwrap_or_default();
            let reason = Some(format!("The prompt's tokens could not be counted. {reason}"));
            self.requests.counting = Counting::Failed(Stop { reason, ..stop });
            self.requests.retries = Retries::default();
        }
    }

    pub(super) fn take_failure(
        &mut self,
        failure: &Failure,
        at: Timestamp,
    ) -> Result<(), OutOfOrder> {
        let request =
            self.requests.in_flight.take().ok_or(OutOfOrder("no request is in flight"))?;
        self.requests.count_unanswered(request.cue.purpose);
        self.past.has_lost_request |= failure.billed != Billed::Nothing;
        self.recover_or_stop(request.cue.purpose, failure.kind, &failure.message, at);
        Ok(())
    }

    pub(super) fn hold_back(&mut self, purpose: Purpose, wait: Duration, at: Timestamp) {
        let kind = FailureKind::RateLimited(Some(wait));
        self.recover_or_stop(purpose, kind, "another run has met its rate limit", at);
    }

    fn recover_or_stop(&mut self, purpose: Purpose, kind: FailureKind, why: &str, at: Timestamp) {
        match self.recover(purpose, kind, why, at) {
            Ok(()) => {}
            Err(_) if purpose == Purpose::Closing => self.requests.closed = true,
            Err(stop) => self.halt(stop),
        }
    }

    /// Prepares another attempt, or gives the stop that the failure leads to.
    fn recover(
        &mut self,
        purpose: Purpose,
        kind: FailureKind,
        why: &str,
        at: Timestamp,
    ) -> Result<(), Stop> {
        let rejected = || Stop::new(Cause::Rejected, format!("The request failed: {why}"));
        // A run that has met its limit is not held up for long by its closing answer.
        let is_closing = purpose == Purpose::Closing;
        match kind {
            FailureKind::Abandoned => Ok(()),
            FailureKind::Unavailable(wait) | FailureKind::RateLimited(wait) if !is_closing => {
                self.wait_out(wait, why, at)
            }
            FailureKind::Unreachable if self.past.has_replies() && !is_closing => {
                self.wait_out(None, why, at)
            }
            FailureKind::Transient(wait)
            | FailureKind::Unavailable(wait)
            | FailureKind::RateLimited(wait) => {
                let patience = self.past.limits.retry_time();
                let patience = if is_closing { patience.min(LONGEST_BACKOFF) } else { patience };
                self.retry(wait, patience, why, at)
            }
            FailureKind::Unreachable => self.retry(None, Duration::ZERO, why, at),
            FailureKind::Billing => Err(Stop::new(
                Cause::Billing,
                format!("The provider's account is out of money. Add to it, and resume: {why}"),
            )),
            FailureKind::Permanent => Err(rejected()),
            _ if is_closing => Err(rejected()),
            FailureKind::TooLong
            | FailureKind::TooLarge
            | FailureKind::BadMedia
            | FailureKind::BadRequest
            | FailureKind::StaleThinking => {
                self.requests.refused = Some(Refused { kind, why: why.into() });
                Ok(())
            }
        }
    }

    /// Tries a free failure again until `retry_minutes` have passed.
    fn wait_out(&mut self, wait: Option<Duration>, why: &str, at: Timestamp) -> Result<(), Stop> {
        let since = *self.requests.retries.outage_since.get_or_insert(at);
        let left = self.past.limits.retry_time().saturating_sub(at.since(since));
        let wait = match wait {
            Some(wait) if wait > left => return Err(too_long_a_wait(wait, why)),
            _ if left.is_zero() => {
                let minutes = self.past.limits.retry_minutes;
                let reason = format!(
                    "The provider was still unavailable after {minutes} minutes (retry_minutes): {why}"
                );
                return Err(Stop::new(Cause::Outage, reason));
            }
            Some(wait) => wait.max(SHORTEST_WAIT),
            None => self.backoff().min(left),
        };
        self.pause(at + wait);
        Ok(())
    }

    /// Tries a failure again a few times, if the server asks for no longer a wait than `patience`.
    fn retry(
        &mut self,
        wait: Option<Duration>,
        patience: Duration,
        why: &str,
        at: Timestamp,
    ) -> Result<(), Stop> {
        if let Some(wait) = wait.filter(|&wait| wait > patience) {
            return Err(too_long_a_wait(wait, why));
        }
        if self.requests.retries.counted == RETRIES {
            let reason = format!("The request failed {} times: {why}", RETRIES + 1);
            return Err(Stop::new(Cause::Outage, reason));
        }
        self.requests.retries.counted += 1;
        self.pause(at + wait.unwrap_or_else(|| self.backoff()));
        Ok(())
    }

    fn pause(&mut self, until: Timestamp) {
        self.requests.retries.until = until;
        self.requests.retries.failures += 1;
    }

    /// Doubles with each failure, less up to a quarter that differs by run, so that runs spread out.
    fn backoff(&self) -> Duration {
        let failures = self.requests.retries.failures;
        let full = (FIRST_BACKOFF * 2_u32.saturating_pow(failures)).min(LONGEST_BACKOFF);
        let jitter = Digest::of(format!("{} {} {failures}", self.id, self.past.steps)).bits() % 250;
        full - full * jitter as u32 / 1000
    }
}

fn too_long_a_wait(wait: Duration, why: &str) -> Stop {
    let seconds = counted(wait.as_secs(), "second");
    Stop::new(
        Cause::Outage,
        format!("The server asks for a wait of {seconds}, more than retry_minutes allows: {why}"),
    )
}
