//! Keeping the history within its threshold and the model's window.

use std::sync::Arc;

use super::requests::Requests;
use super::{Checkpoint, Run};
use crate::{
    CallId, Cause, Event, FailureKind, MEDIA_BYTES_PER_REQUEST, Media, PICTURES_PER_REQUEST, Reply,
    Shrink, Stop, StopReason, words,
};

/// A prompt nears the window at this many hundredths of it.
const NEAR_WINDOW_PERCENT: u64 = 75;
/// There, a summary is worth asking for if it could free this many hundredths.
const LEAST_GAIN_PERCENT: u64 = 10;
/// No server's limit on a request's bytes is below a prompt of this many tokens, so a smaller one
/// that is called too large is not shrunk.
const SMALL_PROMPT_TOKENS: u64 = 25_000;

/// The provider's refusal of the history as it is.
#[derive(Clone, Debug)]
pub(super) struct Refused {
    pub(super) kind: FailureKind,
    /// The provider's words.
    pub(super) why: String,
}

impl Run {
    /// The change that the history needs before it can be sent, if any.
    pub(super) fn tend_memory(&self) -> Option<Event> {
        if let Some(summary) = &self.requests.summary {
            return Some(self.summarised(summary));
        }
        if let Some(refused) = &self.requests.refused {
            return Some(self.mend(refused));
        }
        let overflows =
            self.spec.model.context_window.is_some_and(|window| self.history.gauge.likely > window);
        if overflows { Some(self.make_room("")) } else { self.excess_media() }
    }

    /// The reply did not fit the window.
    pub(super) fn overflow(&mut self) {
        self.requests.refused = Some(Refused { kind: FailureKind::TooLong, why: String::new() });
    }

    /// A change after which the provider may accept the history, or else the run's stop.
    fn mend(&self, Refused { kind, why }: &Refused) -> Event {
        let history = &self.history;
        let mended = match kind {
            FailureKind::TooLong => return self.make_room(why),
            FailureKind::StaleThinking => {
                history.gains_from(Shrink::Thinking).then_some(Event::Shrunk(Shrink::Thinking))
            }
            // Media that the provider has accepted before is blamed only if its words point there.
            FailureKind::BadRequest => self.newest_media(history.first_unanswered()),
            FailureKind::TooLarge if history.gauge.likely > SMALL_PROMPT_TOKENS => {
                self.newest_media(0).or_else(|| self.smaller_history())
            }
            _ => self.newest_media(0),
        };
        mended.unwrap_or_else(|| {
            let new = history.first_unanswered();
            let has_new_attachment = history.attached_media().any(|(index, _)| index >= new);
            Event::Stopping(if has_new_attachment && *kind != FailureKind::StaleThinking {
                let reason = format!(
                    "The provider refused the request with its attached files. A new message goes on without them: {why}"
                );
                Stop::new(Cause::Attachment, reason)
            } else {
                Stop::new(Cause::Rejected, format!("The request failed: {why}"))
            })
        })
    }

    fn make_room(&self, why: &str) -> Event {
        self.smaller_history().unwrap_or_else(|| {
            let reason = format!(
                "The prompt and its reply do not fit the model's context window, even without any tool results. Shorten the task, its files or the system prompt. {why}"
            );
            Event::Stopping(Stop::new(Cause::ContextWindow, reason.trim_end()))
        })
    }

    fn smaller_history(&self) -> Option<Event> {
        let levels = [Shrink::OldResults, Shrink::AllResults];
        levels.into_iter().find(|&level| self.history.gains_from(level)).map(Event::Shrunk)
    }

    /// Removes the media of the latest step that has any, if that is at this place or later.
    fn newest_media(&self, first: usize) -> Option<Event> {
        let (newest, _) =
            self.history.results_with_media().last().filter(|(at, _)| *at >= first)?;
        let results = self.history.results_with_media().filter(|(at, _)| *at == newest);
        Some(Event::MediaRemoved(results.map(|(_, result)| result.call).collect()))
    }

    /// Removes the oldest of the tools' media once one request could not hold it all. That voids
    /// the cache, so it makes room for many more at once.
    fn excess_media(&self) -> Option<Event> {
        if !self.history.has_media() {
            return None;
        }
        let results: Vec<_> = self.history.results_with_media().map(|(_, result)| result).collect();
        let fits = |from: usize, parts: usize| {
            let attached = self.history.attached_media().map(|(_, media)| media);
            fit_one_request(attached.chain(results[from..].iter().flat_map(|it| &it.media)), parts)
        };
        let newest = results.len().checked_sub(1).filter(|_| !fits(0, 1))?;
        let removed = (1..newest).find(|&from| fits(from, 2)).unwrap_or(newest).max(1);
        Some(Event::MediaRemoved(results[..removed].iter().map(|result| result.call).collect()))
    }

    pub(super) fn remove_media(&mut self, calls: &[CallId]) {
        self.history.remove_media(&self.spec, calls);
        self.requests.refused = None;
        self.leave_branch();
        // A repeat would point at a result that is gone.
        self.seen.clear();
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
            self.overflow();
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
        self.apply_tool_changes();
        self.branch = None;
        self.history.restart(&self.spec, opening.clone());
        self.requests = Requests::default();
        self.seen.clear();
        (self.answer, self.output) = (None, None);
    }

    pub(super) fn shrink(&mut self, shrink: Shrink) {
        self.history.shrink(&self.spec, shrink);
        self.requests.refused = None;
        self.leave_branch();
        if shrink > Shrink::Thinking {
            // A repeat would point at a result that is gone.
            self.seen.clear();
        }
    }
}

/// Whether these pictures and PDFs take at most one of so many `parts` of what a request may have.
pub(super) fn fit_one_request<'a>(media: impl Iterator<Item = &'a Media>, parts: usize) -> bool {
    let (count, bytes) =
        media.fold((0, 0), |(count, bytes), it| (count + 1, bytes + it.base64.len()));
    count <= PICTURES_PER_REQUEST / parts && bytes <= MEDIA_BYTES_PER_REQUEST / parts
}
