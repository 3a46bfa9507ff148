//! Which request comes next, and what follows when one fails.

use std::sync::Arc;
use std::time::Duration;

use super::budget::Verdict;
use super::{Action, OutOfOrder, Run, Situation};
use crate::text::counted;
use crate::{
    Cue, Digest, Event, Failure, FailureKind, Message, Purpose, Reply, Request, Shrink, Status,
    Stop, Timestamp, ToolChoice, Usd, words,
};

const RETRIES: u32 = 4;
const SHORTEST_WAIT: Duration = Duration::from_millis(100);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);

/// The state of the exchange with the model.
#[derive(Clone, Debug, Default)]
pub(super) struct Requests {
    pub(super) in_flight: Option<Request>,
    /// The purpose and number of the attempts that have given no reply since the last that did.
    pub(super) unanswered: (Purpose, u32),
    pub(super) retries: u32,
    retry_at: Timestamp,
    /// The lowered `max_tokens` that the last reply reached.
    pub(super) cut_at: Option<u32>,
    /// The model called a tool when it was asked for a summary or a closing answer.
    pub(super) tools_off: bool,
    /// The last reply is a paused turn, to be sent back as it is.
    pub(super) paused: bool,
    /// What the model has said so far in a turn that was paused.
    pub(super) said_before_pause: String,
    /// No text may be added until the provider has finished its own call.
    pub(super) server_call_open: bool,
    pub(super) closed: bool,
    /// The provider refused the history, which must shrink at least this far.
    pub(super) must_shrink: Option<Shrink>,
    /// A summary that is about to replace the history.
    pub(super) summary: Option<String>,
    /// After a failed summary, the size that the history must pass before the next try.
    pub(super) summary_put_off_to: u64,
}

impl Requests {
    /// The driver is a new one. A lost request's reservation stays in the wallet, unconfirmed.
    pub(super) fn lose(&mut self) {
        if let Some(request) = self.in_flight.take() {
            self.count_unanswered(request.cue.purpose);
        }
        self.retries = 0;
    }

    pub(super) fn start_afresh(&mut self) {
        (self.cut_at, self.summary, self.must_shrink) = (None, None, None);
        (self.tools_off, self.closed) = (false, false);
    }

    fn attempts(&self, purpose: Purpose) -> u32 {
        if self.unanswered.0 == purpose { self.unanswered.1 } else { 0 }
    }

    fn count_unanswered(&mut self, purpose: Purpose) {
        self.unanswered = (purpose, self.attempts(purpose) + 1);
    }
}

impl Run {
    /// The record of how the request in flight ended, with its cost.
    ///
    /// # Errors
    ///
    /// If no request is in flight.
    pub fn request_ended(&self, result: Result<Reply, Failure>) -> Result<Event, OutOfOrder> {
        let request =
            self.requests.in_flight.as_ref().ok_or(OutOfOrder("no request is in flight"))?;
        Ok(match result {
            Ok(reply) => {
                Event::Replied { settlement: self.settle_reply(request, reply.usage), reply }
            }
            Err(failure) => Event::RequestFailed {
                settlement: self.settle_failure(request, failure.billed),
                failure,
            },
        })
    }

    /// With no call open and no brake on: tend the memory, then take a step.
    pub(super) fn next_request(&self, situation: &Situation<'_>) -> Action {
        if let Some(event) = self.tend_memory() {
            return Action::Record(event);
        }
        let summary =
            self.wants_summary().then(|| self.try_request(Purpose::Summary, situation)).flatten();
        summary
            .or_else(|| self.try_request(Purpose::Step, situation))
            .unwrap_or_else(|| Action::Record(Event::Stopping(self.out_of_money(situation.funds))))
    }

    /// With no call open and a brake on: ask for a closing answer if one is due, then stop.
    pub(super) fn close(&self, stop: &Stop, situation: &Situation<'_>) -> Action {
        let is_due = stop.status.gets_closing_answer()
            && self.may_close()
            && !self.requests.closed
            && !self.requests.server_call_open
            && !self.time_left(situation.now).is_zero();
        let closing = is_due.then(|| self.try_request(Purpose::Closing, situation)).flatten();
        closing.unwrap_or_else(|| Action::Record(Event::Stopped(stop.clone())))
    }

    /// Before the first step there is nothing to report.
    pub(super) fn may_close(&self) -> bool {
        self.past.limits.closing_answer && self.past.turn.steps > 0
    }

    /// The next action towards a request, or none if it cannot be paid for.
    fn try_request(
        &self,
        purpose: Purpose,
        &Situation { now, funds, .. }: &Situation<'_>,
    ) -> Option<Action> {
        Some(match self.afford(self.draft(purpose), funds) {
            Verdict::Refuse => return None,
            _ if now < self.requests.retry_at => {
                Action::Wait(Some(self.requests.retry_at.min(now + self.time_left(now))))
            }
            Verdict::Send(request) => Action::Request(request),
            Verdict::Count(request) => Action::Count(request),
            Verdict::Await(need) => Action::AwaitFunds(need),
        })
    }

    fn draft(&self, purpose: Purpose) -> Request {
        let (index, attempt) = (self.past.replies(purpose), self.requests.attempts(purpose));
        let sub_agent = self.start.sub_agent.clone();
        let run = sub_agent.is_some().then(|| self.id.clone());
        Request {
            cue: Cue { purpose, index, attempt, sub_agent, run },
            say: self.words_for(purpose),
            tool_choice: self.tool_choice_for(purpose),
            max_tokens: self.spec.model.max_tokens,
            reserved_input: Usd::ZERO,
            reserved_output: Usd::ZERO,
        }
    }

    fn words_for(&self, purpose: Purpose) -> Option<Arc<str>> {
        match purpose {
            Purpose::Summary => Some(words::SUMMARISE.into()),
            Purpose::Closing => Some(words::CLOSE.into()),
            Purpose::Step if self.requests.server_call_open => None,
            Purpose::Step => {
                let has_had_last_word = self.history.ends_with_reply() && !self.requests.paused;
                self.past.owed.clone().or_else(|| has_had_last_word.then(|| words::GO_ON.into()))
            }
        }
    }

    /// Changing `tool_choice` voids the cached history, so it is `none` only where words have failed.
    fn tool_choice_for(&self, purpose: Purpose) -> ToolChoice {
        let model = &self.spec.model;
        match self.forced_call() {
            Some(choice) if purpose == Purpose::Step && !model.refuses_forcing => choice.clone(),
            _ if model.tool_choice == ToolChoice::None => ToolChoice::None,
            _ if purpose != Purpose::Step && self.requests.tools_off => ToolChoice::None,
            _ => ToolChoice::Auto,
        }
    }

    /// The call that `tool_choice` demands, until the model has made it.
    pub(super) fn forced_call(&self) -> Option<&ToolChoice> {
        Some(&self.spec.model.tool_choice)
            .filter(|choice| choice.forces() && !self.past.forced_call_made)
    }

    pub(super) fn send(&mut self, request: &Request) -> Result<(), OutOfOrder> {
        if self.requests.in_flight.is_some() || self.step.is_some() {
            return Err(OutOfOrder("a request or a call is still open"));
        }
        if let (Purpose::Step, Some(words)) = (request.cue.purpose, &request.say) {
            self.history.push(Message::User(words.into()));
            self.past.owed = None;
        }
        self.requests.in_flight = Some(request.clone());
        Ok(())
    }

    pub(super) fn take_failure(
        &mut self,
        failure: &Failure,
        at: Timestamp,
    ) -> Result<(), OutOfOrder> {
        let purpose = self
            .requests
            .in_flight
            .take()
            .ok_or(OutOfOrder("no request is in flight"))?
            .cue
            .purpose;
        self.requests.count_unanswered(purpose);
        match failure.kind {
            FailureKind::Abandoned => {}
            FailureKind::Transient(Some(wait)) | FailureKind::RateLimited(Some(wait))
                if wait > self.time_left(at) =>
            {
                let seconds = counted(wait.as_secs(), "second");
                self.halt(Stop::outage(format!(
                    "The server asks for a wait of {seconds}, more than the run has left: {}",
                    failure.message
                )));
            }
            // A batch's runs and sub-agents crowd each other, so they wait as long as their time lasts.
            FailureKind::RateLimited(wait) if self.start.parent.is_some() => {
                let backoff = || self.backoff(self.requests.attempts(purpose) - 1);
                self.requests.retry_at = at + wait.unwrap_or_else(backoff).max(SHORTEST_WAIT);
            }
            FailureKind::Transient(wait) | FailureKind::RateLimited(wait)
                if self.requests.retries < RETRIES =>
            {
                let backoff = || self.backoff(self.requests.retries);
                self.requests.retry_at = at + wait.unwrap_or_else(backoff);
                self.requests.retries += 1;
            }
            _ if purpose == Purpose::Closing => self.requests.closed = true,
            FailureKind::TooLong => self.requests.must_shrink = Some(Shrink::OldResults),
            FailureKind::StaleThinking if self.history.gains_from(Shrink::Thinking) => {
                self.requests.must_shrink = Some(Shrink::Thinking);
            }
            FailureKind::Transient(_) | FailureKind::RateLimited(_) => {
                let reason =
                    format!("The request failed {} times: {}", RETRIES + 1, failure.message);
                self.halt(Stop::outage(reason));
            }
            FailureKind::StaleThinking | FailureKind::Permanent => {
                self.halt(Stop::new(
                    Status::Failed,
                    format!("The request failed: {}", failure.message),
                ));
            }
        }
        Ok(())
    }

    /// Doubles with each retry, less up to a quarter that differs by run, so that runs spread out.
    fn backoff(&self, retries: u32) -> Duration {
        let full = (FIRST_BACKOFF * (1 << retries.min(RETRIES))).min(LONGEST_BACKOFF);
        let jitter = Digest::of(format!("{} {} {retries}", self.id, self.past.steps)).bits() % 250;
        full - full * jitter as u32 / 1000
    }
}
