//! A run's progress, as it happens.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dizgin::text::clip;
use dizgin::{
    CallOutcome, Delta, Event, FailureKind, Finished, Progress, Purpose, Reply, RunId, Update,
};

use super::style::{BAD, CALL, DIM, GOOD, NOTICE};
use super::{line, text, write_note};

/// How much of an input or a result its one line shows.
const GLIMPSE_BYTES: usize = 100;

/// Standard error, shared by a run, its sub-agents and its questions.
#[derive(Clone)]
pub(crate) struct Screen(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// Replies are shown piece by piece. In a log they would only be noise.
    is_live: bool,
    is_mid_line: bool,
    purpose: Purpose,
    /// The text of the latest reply, as far as it has been shown.
    shown: String,
    /// The names of each run's open calls.
    calls: HashMap<RunId, Vec<String>>,
    /// What has happened while a question is on the screen.
    held: Option<String>,
    has_asked: bool,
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

    pub(crate) fn show(&self, progress: &Progress<'_>) {
        let mut state = self.state();
        match progress.update {
            Update::Delta(delta) if state.streams(progress) => state.delta(delta),
            Update::Delta(_) => {}
            Update::Record(record) => state.event(progress, &record.event),
        }
    }

    /// Ends a line that is still open.
    pub(crate) fn settle(&self) {
        self.state().end_line();
    }

    /// Whether a reader of standard output has just seen this text go by.
    pub(crate) fn has_just_shown(&self, answer: &str) -> bool {
        io::stdout().is_terminal() && self.state().shown == answer
    }

    pub(super) fn hold(&self) -> Question {
        let mut state = self.state();
        state.end_line();
        state.held.get_or_insert_default();
        Question { screen: self.clone(), is_first: !std::mem::replace(&mut state.has_asked, true) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Question {
    fn drop(&mut self) {
        write_note(&self.screen.state().held.take().unwrap_or_default());
    }
}

impl State {
    /// Sub-agents run side by side, so their pieces would mix.
    fn streams(&self, progress: &Progress<'_>) -> bool {
        self.is_live && progress.depth == 0 && self.purpose != Purpose::Summary
    }

    fn delta(&mut self, delta: Delta<'_>) {
        match delta {
            Delta::Text(more) => {
                self.shown += more;
                self.write(&text(more));
            }
            Delta::Call(name) => {
                self.end_line();
                self.write(&format!("{CALL}→ {}{CALL:#} ", line(name)));
            }
            Delta::Input(more) if !more.is_empty() => {
                self.write(&format!("{DIM}{}{DIM:#}", line(more)))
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

    fn event(&mut self, progress: &Progress<'_>, event: &Event) {
        let depth = progress.depth;
        match event {
            Event::RequestSent(request) if depth == 0 => {
                self.purpose = request.cue.purpose;
                self.shown.clear();
            }
            Event::Replied { reply, .. } => self.reply(progress, reply),
            Event::RequestFailed { failure, .. } if failure.kind != FailureKind::Abandoned => {
                self.line(depth, &format!("{NOTICE}!{NOTICE:#} {}", line(&failure.message)));
            }
            Event::ToolFinished(finished) => self.result(progress, finished),
            Event::Summarised { .. } => {
                self.line(depth, &format!("{DIM}· The history is now a summary.{DIM:#}"))
            }
            Event::Shrunk(_) => {
                self.line(depth, &format!("{DIM}· The history was shrunk to fit the model.{DIM:#}"))
            }
            Event::Stopped(_) => drop(self.calls.remove(progress.run.id())),
            _ => {}
        }
    }

    fn reply(&mut self, progress: &Progress<'_>, reply: &Reply) {
        let spec = progress.run.spec();
        let calls: Vec<_> =
            reply.calls.iter().map(|call| spec.unwrap_call(&call.name, &call.input)).collect();
        if !self.streams(progress) {
            for (name, input) in &calls {
                let input = glimpse(&input.to_string());
                self.line(
                    progress.depth,
                    &format!("{CALL}→ {}{CALL:#} {DIM}{input}{DIM:#}", line(name)),
                );
            }
        }
        self.calls.insert(
            progress.run.id().clone(),
            calls.into_iter().map(|(name, _)| name.into()).collect(),
        );
    }

    fn result(&mut self, progress: &Progress<'_>, finished: &Finished) {
        let names = self.calls.get(progress.run.id());
        let name = names.and_then(|names| names.get(finished.call.position as usize - 1));
        let name = name.map_or_else(String::new, |name| format!("{} ", line(name)));
        let mark = match finished.outcome {
            CallOutcome::Ok => format!("{GOOD}✓{GOOD:#} {name}"),
            outcome => format!("{BAD}✗{BAD:#} {name}{outcome}: "),
        };
        let (result, cost) = (glimpse(&finished.text), progress.bill.usd);
        self.line(progress.depth, &format!("{mark}{DIM}{result} · {cost:.4}{DIM:#}"));
    }

    fn line(&mut self, depth: usize, line: &str) {
        self.end_line();
        self.write(&format!("{}{line}\n", "  ".repeat(depth)));
    }

    fn end_line(&mut self) {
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

fn glimpse(text: &str) -> String {
    let start = clip(text, 4 * GLIMPSE_BYTES);
    let words: Vec<_> = start.split_whitespace().collect();
    line(&clip(&words.join(" "), GLIMPSE_BYTES)).into()
}
