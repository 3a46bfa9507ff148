//! Which request comes next.

use std::sync::Arc;

use super::budget::Verdict;
use super::failures::{Counting, Retries};
use super::memory::Refused;
use super::{Action, OutOfOrder, Run, Situation};
use crate::{Cue, Event, Failure, Message, Purpose, Reply, Request, ToolChoice, Usd, words};

/// The state of the exchange with the model.
#[derive(Clone, Debug, Default)]
pub(super) struct Requests {
    pub(super) in_flight: Option<Request>,
    /// The purpose and number of the attempts that have given no reply since the last that did.
    pub(super) unanswered: (Purpose, u32),
    pub(super) retries: Retries,
    pub(super) counting: Counting,
    /// The run was resumed after an outage, so it tries at once, whatever other runs were told.
    pub(super) tries_at_once: bool,
    /// The last reply filled its `max_tokens`, so the next request asks for the same one again.
    pub(super) was_cut: bool,
    /// The limit at which the last reply was cut, if that was the budget's or the agent's.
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
    /// The provider refused the history, which must change before it is sent again.
    pub(super) refused: Option<Refused>,
    /// It refused the latest message's attachments, which are left out once a new message comes.
    pub(super) attachment_refused: bool,
    /// A summary that is about to replace the history.
    pub(super) summary: Option<String>,
    /// After a failed summary, the size that the history must pass before the next try.
    pub(super) summary_put_off_to: u64,
}

impl Requests {
    pub(super) fn start_afresh(&mut self) {
        (self.summary, self.refused) = (None, None);
        (self.tools_off, self.closed) = (false, false);
    }

    fn attempts(&self, purpose: Purpose) -> u32 {
        if self.unanswered.0 == purpose { self.unanswered.1 } else { 0 }
    }

    pub(super) fn count_unanswered(&mut self, purpose: Purpose) {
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
            Ok(reply) => Event::Replied { settlement: self.settle_reply(request, &reply), reply },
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
        summary.or_else(|| self.try_request(Purpose::Step, situation)).unwrap_or_else(|| {
            Action::Record(Event::Stopping(match &self.requests.counting {
                Counting::Failed(stop) if self.could_step_if_counted(situation.funds) => {
                    stop.clone()
                }
                _ => self.out_of_money(situation.funds),
            }))
        })
    }

    /// The next action towards a request, or none if it cannot be paid for.
    pub(super) fn try_request(
        &self,
        purpose: Purpose,
        situation: &Situation<'_>,
    ) -> Option<Action> {
        let (until, wait) = (self.requests.retries.until, situation.rate_limit_wait);
        Some(match self.afford(self.draft(purpose), situation.funds) {
            Verdict::Refuse => return None,
            _ if situation.now < until => Action::Wait(Some(until)),
            _ if !wait.is_zero() && !self.requests.tries_at_once => {
                Action::Record(Event::HeldBack { purpose, wait })
            }
            Verdict::Send(request) => Action::Request(request),
            Verdict::Count(request) => Action::Count(request),
            Verdict::Await(need) => Action::AwaitFunds(need),
        })
    }

    pub(super) fn draft(&self, purpose: Purpose) -> Request {
        let (index, attempt) = (self.past.replies(purpose), self.requests.attempts(purpose));
        let sub_agent = self.start.sub_agent.clone();
        let run = sub_agent.is_some().then(|| self.id.clone());
        Request {
            cue: Cue { purpose, index, attempt, sub_agent, run },
            say: self.words_for(purpose),
            tool_choice: self.tool_choice_for(purpose),
            max_tokens: self.max_tokens(),
            limited_by: None,
            is_side_branch: purpose == Purpose::Closing,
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
        if self.requests.in_flight.is_some() || self.step.is_some() && !request.is_side_branch {
            return Err(OutOfOrder("a request or a call is still open"));
        }
        if request.cue.purpose != Purpose::Closing {
            self.leave_branch();
            // Release 0.1 tried some failures again that now stop a run.
            self.stopping = None;
        }
        if let (Purpose::Step, Some(words)) = (request.cue.purpose, &request.say) {
            self.history.push(Message::User(words.into()));
            self.past.owed = None;
        }
        self.requests.tries_at_once = false;
        self.requests.retries.until = self.last_record;
        self.requests.in_flight = Some(request.clone());
        Ok(())
    }
}
