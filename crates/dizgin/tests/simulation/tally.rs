//! What the simulation has met, so that it cannot pass by meeting nothing.

use std::collections::BTreeMap;
use std::fmt;

use dizgin::{Billed, Event, FailureKind, Record, Why};

/// What even the quick run must meet.
const EXPECTED: &[&str] = &[
    "asked: approval",
    "asked: by a sub-agent",
    "asked: interrupted",
    "asked: to repeat a write in doubt",
    "call: denied",
    "call: did not start after all",
    "call: error",
    "call: not_run",
    "call: ok",
    "call: repeat",
    "call: unknown",
    "crash: during a call",
    "crash: during a question",
    "crash: during a request",
    "crash: inside a sub-agent",
    "decided: by another process",
    "decided: later",
    "decided: no",
    "decided: yes",
    "history: count failed",
    "history: counted",
    "history: shrunk",
    "history: summarised",
    "reply: server call left open",
    "reply: without usage",
    "request: closing",
    "request: held back",
    "request: step",
    "request: summary",
    "request failed: billed in part",
    "request failed: not billed",
    "request failed: too long",
    "stopped: answered",
    "stopped: budget_limit",
    "stopped: cancelled",
    "stopped: context_limit",
    "stopped: error_limit",
    "stopped: failed",
    "stopped: looping",
    "stopped: model_stopped",
    "stopped: step_limit",
    "stopped: time_limit",
    "stopped: waiting",
    "sub-agent: abandoned",
    "sub-agent: cancelled by itself",
    "sub-agent: out of shared money",
    "sub-agent: resumed",
    "sub-agent: stopped by its provider",
    "wallet: lost a race for a reservation",
    "wallet: waited for another run",
    "yes: carried out past a limit",
];

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Tally(BTreeMap<String, u64>);

impl Tally {
    pub(crate) fn add(&mut self, what: impl Into<String>) {
        *self.0.entry(what.into()).or_default() += 1;
    }

    pub(crate) fn add_records<'a>(&mut self, records: impl Iterator<Item = &'a Record>) {
        for record in records {
            self.add("records");
            describe(&record.event).into_iter().for_each(|what| self.add(what));
        }
    }

    pub(crate) fn missing(&self) -> Vec<&str> {
        EXPECTED.iter().copied().filter(|what| !self.0.contains_key(*what)).collect()
    }
}

fn describe(event: &Event) -> Option<String> {
    let what = match event {
        Event::RequestSent(request) => return Some(format!("request: {}", request.cue.purpose)),
        Event::Stopped(stop) => return Some(format!("stopped: {}", stop.status)),
        Event::ToolStalled { needs: Some(_), .. } => "sub-agent: out of shared money",
        Event::ToolStalled { .. } => "sub-agent: stopped by its provider",
        Event::Abandoned => "sub-agent: abandoned",
        Event::ToolNotStarted { .. } => "call: did not start after all",
        Event::CountFailed { .. } => "history: count failed",
        Event::HeldBack { .. } => "request: held back",
        Event::MediaRemoved(_) => "history: media removed",
        Event::ToolFinished(result) => return Some(format!("call: {}", result.outcome)),
        Event::Replied { reply, .. } if reply.server_call_open => "reply: server call left open",
        Event::Replied { reply, .. } if reply.usage.is_none() => "reply: without usage",
        Event::RequestFailed { failure, .. } => match (failure.kind, failure.billed) {
            (FailureKind::TooLong, _) => "request failed: too long",
            (_, Billed::Nothing) => "request failed: not billed",
            _ => "request failed: billed in part",
        },
        Event::Asked(ask) if !ask.pending.via.is_empty() => "asked: by a sub-agent",
        Event::Asked(ask) if ask.pending.why == Why::Interrupted => "asked: interrupted",
        Event::Asked(ask) if ask.pending.may_repeat => "asked: to repeat a write in doubt",
        Event::Asked(_) => "asked: approval",
        Event::Decided { decision, .. } if decision.approved => "decided: yes",
        Event::Decided { .. } => "decided: no",
        Event::Deferred(_) => "decided: later",
        Event::Counted(_) => "history: counted",
        Event::Shrunk(_) => "history: shrunk",
        Event::Summarised { .. } => "history: summarised",
        _ => return None,
    };
    Some(what.into())
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        let mut sum = Self::default();
        for (what, times) in tallies.flat_map(|tally| tally.0) {
            *sum.0.entry(what).or_default() += times;
        }
        sum
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(what, times)| writeln!(f, "{times:>10}  {what}"))
    }
}
