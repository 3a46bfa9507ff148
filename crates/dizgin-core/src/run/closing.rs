//! The closing answer at a limit. It is a side branch of the history: a resume with no message
//! leaves it out and runs the open calls, and a new message joins it to the history.

use std::sync::Arc;

use super::{Action, Run, Situation};
use crate::text::is_blank;
use crate::{Event, Message, Purpose, Reply, Request, Stop, StopReason};

/// A closing request's words and its reply.
#[derive(Clone, Debug)]
pub(super) struct Branch {
    words: Arc<str>,
    reply: Reply,
}

impl Run {
    /// With a brake on and nothing running: ask for a closing answer if one is due, then stop.
    pub(super) fn close(&self, stop: &Stop, situation: &Situation<'_>) -> Action {
        let is_due = stop.status.gets_closing_answer()
            && self.may_close()
            && !self.requests.closed
            && self.branch.is_none()
            && !self.requests.server_call_open
            && !self.time_left(situation.now).is_zero();
        let closing = is_due.then(|| self.try_request(Purpose::Closing, situation)).flatten();
        closing.unwrap_or_else(|| {
            Action::Record(Event::Stopped(self.with_figures(stop, situation.funds)))
        })
    }

    /// Until something has been done in this turn, there is nothing to report.
    pub(super) fn may_close(&self) -> bool {
        let turn = &self.past.turn;
        self.past.limits.closing_answer && (turn.steps > 0 || turn.has_started_call)
    }

    pub(super) fn take_closing_answer(&mut self, request: &Request, reply: &Reply) {
        self.requests.closed = true;
        if is_blank(&reply.text)
            || !matches!(reply.stop, StopReason::EndTurn | StopReason::MaxTokens)
        {
            return;
        }
        self.answer = Some(reply.text.clone());
        self.output = self.read_output(&reply.text).ok().flatten();
        let words = request.say.clone().filter(|_| reply.is_complete_text());
        self.branch = words.map(|words| Branch { words, reply: reply.clone() });
        if !request.is_side_branch {
            self.join_branch();
        }
    }

    pub(super) fn join_branch(&mut self) {
        let Some(Branch { words, reply }) = self.branch.take() else { return };
        self.history.push(Message::User(words.into()));
        self.history.gauge.report(reply.usage);
        self.history.push_reply(self.past.steps, &reply);
        self.requests.paused = false;
    }

    /// The run goes on from where it was before its closing answer, unless a message is on its way.
    pub(super) fn leave_branch(&mut self) {
        if self.inbox.is_empty() && self.branch.take().is_some() {
            self.answer = None;
            self.output = None;
        }
    }
}
