//! A run's progress, as it happens.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dizgin::text::clip;
use dizgin::{
    CallOutcome, Delta, Event, FailureKind, Finished, OutputLimit, Progress, Purpose, Record,
    Reply, RunId, Spec, Status, StopReason, Timestamp, Update,
};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::markdown::{Markdown, width};
use super::style::{BAD, CALL, DIM, GOOD, NOTICE};
use super::{line, text, write_note};
use crate::system;

/// How much of an input or a result its one line shows.
const GLIMPSE_BYTES: usize = 100;
/// How much of an input is shown as it arrives. A question shows all of it.
const LIVE_INPUT_BYTES: usize = 300;

/// Standard error, shared by a run, its sub-agents and its questions.
#[derive(Clone)]
pub(crate) struct Screen(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// Replies are shown piece by piece. In a log they would only be noise.
    is_live: bool,
    is_mid_line: bool,
    /// Draws the replies, unless they are shown as they were written.
    markdown: Option<Markdown>,
    purpose: Purpose,
    /// The text of the latest reply, as far as it has been shown.
    shown: String,
    /// How much more of the arriving input is shown, unless it has been cut.
    input_room: Option<usize>,
    /// The names of each run's open calls.
    calls: HashMap<RunId, Vec<String>>,
    /// The learned limit on the reply that each run waits for, if it has one.
    learned_limits: HashMap<RunId, u32>,
    /// What has happened while a question is on the screen.
    held: Option<String>,
    /// Something may have been typed that was not meant for the next question.
    has_read_input: bool,
}

/// While this lives, nothing else is written.
pub(super) struct Question {
    screen: Screen,
    pub(super) is_first: bool,
}

impl Screen {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Mutex::new(State {
            is_live: io::stderr().is_terminal(),
            ..State::default()
        })))
    }

    /// With no colours, Markdown's own markers are the only emphasis, so they stay.
    /// An answer that is JSON is no Markdown.
    pub(crate) fn for_chat(spec: &Spec) -> Self {
        let screen = Self::new();
        let has_styles =
            anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
        screen.state().markdown =
            (has_styles && spec.output_schema.is_none()).then(|| Markdown::new(columns));
        screen.state().has_read_input = true;
        screen
    }

    /// Shows an answer from earlier.
    pub(crate) fn recall(&self, answer: &str) {
        let mut state = self.state();
        state.text(answer);
        state.end_line();
    }

    pub(crate) fn show(&self, progress: &Progress<'_>) {
        let mut state = self.state();
        match progress.update {
            Update::Delta(delta) if state.streams(progress) => {
                state.delta(delta, progress.run.spec())
            }
            Update::Delta(_) => {}
            Update::Record(record) => state.record(progress, record),
        }
    }

    /// Ends a question or a line that is still open.
    pub(crate) fn settle(&self) {
        let mut state = self.state();
        state.release("\n");
        state.end_line();
    }

    /// Whether a reader of standard output has just seen this text go by.
    pub(crate) fn has_just_shown(&self, answer: &str) -> bool {
        io::stdout().is_terminal() && self.state().shown == answer
    }

    pub(super) fn hold(&self) -> Question {
        let mut state = self.state();
        state.end_line();
        state.held.get_or_insert_default();
        Question {
            screen: self.clone(),
            is_first: !std::mem::replace(&mut state.has_read_input, true),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Question {
    /// `has_ended_line` says that the terminal has echoed an answer.
    pub(super) fn end(self, has_ended_line: bool) {
        self.screen.state().release(if has_ended_line { "" } else { "\n" });
    }
}

impl Drop for Question {
    fn drop(&mut self) {
        self.screen.state().release("\n");
    }
}

impl State {
    /// Sub-agents run side by side, so their pieces would mix.
    fn streams(&self, progress: &Progress<'_>) -> bool {
        self.is_live && progress.depth == 0 && self.purpose != Purpose::Summary
    }

    fn text(&mut self, more: &str) {
        self.shown += more;
        let drawn = self.markdown.as_mut().map(|markdown| markdown.push(more));
        self.write(&drawn.map_or_else(|| text(more), Into::into));
    }

    fn delta(&mut self, delta: Delta<'_>, spec: &Spec) {
        match delta {
            Delta::Text(more) => self.text(more),
            Delta::Call(name) => {
                let is_eager =
                    spec.tool_index(name).is_some_and(|tool| spec.tools[tool].eager_input);
                self.input_room = Some(if is_eager { usize::MAX } else { LIVE_INPUT_BYTES });
                self.end_line();
                self.write(&format!("{CALL}→ {}{CALL:#} ", line(name)));
            }
            Delta::Input(more) if let Some(room) = self.input_room => {
                self.input_room = room.checked_sub(more.len());
                self.write(&format!("{DIM}{}{DIM:#}", line(&clip(more, room))));
            }
            Delta::Discard if self.is_mid_line || !self.shown.is_empty() => {
                self.shown.clear();
                self.line(
                    0,
                    &format!("{DIM}(the reply above broke off, and does not count){DIM:#}"),
                );
            }
            Delta::Input(_) | Delta::Thinking(_) | Delta::Discard => {}
        }
    }

    fn record(&mut self, progress: &Progress<'_>, record: &Record) {
        let depth = progress.depth;
        match &record.event {
            Event::RequestSent(request) => {
                if request.limited_by == Some(OutputLimit::Learned) {
                    self.learned_limits.insert(progress.run.id().clone(), request.max_tokens);
                }
                if depth == 0 {
                    self.purpose = request.cue.purpose;
                    self.shown.clear();
                }
            }
            Event::Resumed => {
                let names = progress.run.open_calls().map(|(_, name, _)| name.into());
                self.calls.insert(progress.run.id().clone(), names.collect());
            }
            Event::Replied { reply, .. } => self.reply(progress, reply),
            Event::RequestFailed { failure, .. } | Event::CountFailed { failure, .. }
                if failure.kind != FailureKind::Abandoned =>
            {
                self.trouble(progress, &failure.message, record.at);
            }
            Event::HeldBack { .. } => {
                self.trouble(progress, "The server limits the rate.", record.at)
            }
            Event::MediaRemoved(_) => self.line(
                depth,
                &format!("{DIM}· Pictures that the model cannot take were left out.{DIM:#}"),
            ),
            Event::ToolFinished(finished) => self.result(progress, finished),
            Event::Summarised { .. } => {
                self.line(depth, &format!("{DIM}· The history is now a summary.{DIM:#}"))
            }
            Event::Shrunk(_) => {
                self.line(depth, &format!("{DIM}· The history was shrunk to fit the model.{DIM:#}"))
            }
            Event::Stopped(stop) if stop.status != Status::Waiting => {
                drop(self.calls.remove(progress.run.id()))
            }
            _ => {}
        }
    }

    fn trouble(&mut self, progress: &Progress<'_>, message: &str, at: Timestamp) {
        self.learned_limits.remove(progress.run.id());
        let wait =
            progress.run.retry_at().map(|due| format!(" (trying again in {:.1?})", due.since(at)));
        let text = format!("{NOTICE}!{NOTICE:#} {}{}", line(message), wait.unwrap_or_default());
        self.line(progress.depth, &text);
    }

    fn reply(&mut self, progress: &Progress<'_>, reply: &Reply) {
        let learned = self.learned_limits.remove(progress.run.id());
        if let Some(tokens) = learned.filter(|_| reply.stop == StopReason::MaxTokens) {
            let words = format!(
                "The reply passed {tokens} tokens, a limit learned from earlier ones. Asking again without it."
            );
            return self.line(progress.depth, &format!("{DIM}· {words}{DIM:#}"));
        }
        let spec = progress.run.spec();
        let calls: Vec<_> =
            reply.calls.iter().map(|call| spec.unwrap_call(&call.name, &call.input)).collect();
        if self.streams(progress) {
            self.end_line();
        } else {
            for (name, input) in &calls {
                let input = glimpse(&input.to_string());
                self.line(
                    progress.depth,
                    &format!("{CALL}→ {}{CALL:#} {DIM}{input}{DIM:#}", line(name)),
                );
            }
        }
        // A closing reply leaves the open calls as they are.
        if !calls.is_empty() {
            let names = calls.into_iter().map(|(name, _)| name.into()).collect();
            self.calls.insert(progress.run.id().clone(), names);
        }
    }

    fn result(&mut self, progress: &Progress<'_>, finished: &Finished) {
        let names = self.calls.get(progress.run.id());
        let name = names.and_then(|names| names.get(finished.call.position as usize - 1));
        let name = name.map_or_else(String::new, |name| format!("{} ", line(name)));
        let mark = match finished.outcome {
            CallOutcome::Ok => format!("{GOOD}✓{GOOD:#} {name}"),
            outcome => format!("{BAD}✗{BAD:#} {name}{outcome}: "),
        };
        let cost = format!(" · {:.4}", progress.bill.usd);
        let room = columns().saturating_sub(2 * progress.depth + width(&mark) + cost.width());
        let result = fitted(glimpse(&finished.text), room);
        self.line(progress.depth, &format!("{mark}{DIM}{result}{cost}{DIM:#}"));
    }

    fn line(&mut self, depth: usize, line: &str) {
        self.end_line();
        self.write(&format!("{}{line}\n", "  ".repeat(depth)));
    }

    /// Writes what has waited for a question to end, after `line_end`.
    fn release(&mut self, line_end: &str) {
        if let Some(held) = self.held.take() {
            write_note(&format!("{line_end}{held}"));
        }
    }

    fn end_line(&mut self) {
        let rest = self.markdown.as_mut().map(Markdown::finish);
        self.write(&rest.unwrap_or_default());
        if self.is_mid_line {
            self.write("\n");
        }
    }

    fn write(&mut self, text: &str) {
        if !text.is_empty() {
            self.is_mid_line = !text.ends_with('\n');
        }
        match &mut self.held {
            Some(held) => *held += text,
            None => write_note(text),
        }
    }
}

fn columns() -> usize {
    system::columns().unwrap_or(usize::MAX)
}

fn fitted(line: String, columns: usize) -> String {
    if line.width() <= columns {
        return line;
    }
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or_default();
        used < columns
    };
    line.chars().take_while(fits).chain(['…']).collect()
}

fn glimpse(text: &str) -> String {
    let start = clip(text, 4 * GLIMPSE_BYTES);
    let words: Vec<_> = start.split_whitespace().collect();
    line(&clip(&words.join(" "), GLIMPSE_BYTES)).into()
}
