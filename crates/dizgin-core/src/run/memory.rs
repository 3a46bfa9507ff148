//! Keeping the history within its threshold and the model's window.

use std::sync::Arc;

use super::requests::Requests;
use super::{Checkpoint, Run};
use crate::{Event, Reply, Shrink, Status, Stop, StopReason, words};

/// A prompt nears the window at this many hundredths of it.
const NEAR_WINDOW_PERCENT: u64 = 75;
/// There, a summary is worth asking for if it could free this many hundredths.
const LEAST_GAIN_PERCENT: u64 = 10;

impl Run {
    /// The change that the history needs before it can be sent, if any.
    pub(super) fn tend_memory(&self) -> Option<Event> {
        if let Some(summary) = &self.requests.summary {
            return Some(self.summarised(summary));
        }
        let overflows =
            self.spec.model.context_window.is_some_and(|window| self.history.gauge.likely > window);
        let least = self.requests.must_shrink.or(overflows.then_some(Shrink::OldResults))?;
        let levels = [Shrink::Thinking, Shrink::OldResults, Shrink::AllResults];
        Some(
            match levels.into_iter().find(|&level| level >= least && self.history.gains_from(level))
            {
                Some(level) => Event::Shrunk(level),
                None => Event::Stopping(Stop::new(
                    Status::ContextLimit,
                    "The prompt does not fit the model's context window, even without any tool results. Shorten the task, its files or the system prompt.",
                )),
            },
        )
    }

    pub(super) fn wants_summary(&self) -> bool {
        let gauge = &self.history.gauge;
        let replaceable = gauge.replaceable();
        let nears_window = self.spec.model.context_window.is_some_and(|window| {
            gauge.likely > window / 100 * NEAR_WINDOW_PERCENT
                && replaceable > window / 100 * LEAST_GAIN_PERCENT
        });
        (replaceable > self.spec.memory.summarize_at_tokens || nears_window)
            && replaceable > self.requests.summary_put_off_to
            && !self.requests.server_call_open
    }

    pub(super) fn take_summary(&mut self, reply: &Reply) {
        if reply.is_complete_text() {
            self.requests.summary = Some(reply.text.clone());
            return;
        }
        let replaceable = self.history.gauge.replaceable();
        self.requests.summary_put_off_to = replaceable.saturating_add(replaceable / 2);
        if reply.stop == StopReason::ContextWindowExceeded {
            self.requests.must_shrink = Some(Shrink::OldResults);
        }
    }

    fn summarised(&self, summary: &str) -> Event {
        let (first, latest) = (self.past.first_words.as_deref(), self.past.latest_words.as_deref());
        let recall = self.spec.memory.recall;
        let opening =
            words::opening(first.unwrap_or_default(), latest, summary, &self.past.writes(), recall);
        Event::Summarised { opening: opening.into(), checkpoint: Box::new(self.past.clone()) }
    }

    /// Leaves the run in the same state whether or not the records before the summary were applied.
    pub(super) fn restart(&mut self, opening: &Arc<str>, checkpoint: &Checkpoint) {
        self.past = checkpoint.clone();
        self.history.restart(&self.spec, opening.clone());
        self.requests = Requests::default();
        self.seen.clear();
        (self.answer, self.output) = (None, None);
    }

    pub(super) fn shrink(&mut self, shrink: Shrink) {
        self.history.shrink(&self.spec, shrink);
        self.requests.must_shrink = None;
        if shrink > Shrink::Thinking {
            // A repeat would point at a result that is gone.
            self.seen.clear();
        }
    }
}
