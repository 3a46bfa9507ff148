//! What the parts of a receipt are called, on the terminal and on the page alike.

use dizgin::receipt::{Exchange, Item, ToolCall};
use dizgin::{CallOutcome, Decision, Purpose, StopReason, Usage};

use crate::terminal::dollars;

/// A request's heading. `is_live` says that it may still be in flight.
pub(crate) fn title(exchange: &Exchange, is_live: bool) -> String {
    match (exchange.step, exchange.purpose) {
        (Some(step), _) => return format!("Step {step}"),
        _ if exchange.failure.is_some() => "Failed request",
        _ if exchange.millis.is_none() && is_live => "Asking the model",
        _ if exchange.millis.is_none() => "Lost request",
        (None, Purpose::Step) => "Dropped reply",
        (None, Purpose::Summary) => "Summary",
        (None, Purpose::Closing) => "Closing answer",
    }
    .into()
}

/// A request's dollars, time and tokens.
pub(crate) fn cost(exchange: &Exchange) -> String {
    let Some(millis) = exchange.millis else {
        return format!("up to {:.4} reserved", exchange.usd_unconfirmed);
    };
    let (usd, time) = (dollars(exchange.usd, exchange.usd_unconfirmed), duration(millis));
    match exchange.usage.tokens() {
        0 => format!("{usd} · {time}"),
        _ => format!("{usd} · {time} · {}", tokens(&exchange.usage)),
    }
}

/// Why a request gave no reply, or an odd one.
pub(crate) fn trouble(exchange: &Exchange) -> Option<String> {
    exchange.failure.clone().or_else(|| {
        Some(match exchange.stop_reason.as_ref()? {
            StopReason::ToolUse | StopReason::EndTurn | StopReason::PauseTurn => return None,
            StopReason::SchemaEnforcementFailed => "The reply did not fit its schema.".into(),
            StopReason::ContextWindowExceeded => "The context window was full.".into(),
            StopReason::MaxTokens => "The reply was cut off at max_tokens.".into(),
            StopReason::Refusal(why) => format!("The model refused. {why}"),
            StopReason::Other(name) => format!("The model stopped with `{name}`."),
        })
    })
}

pub(crate) fn tokens(usage: &Usage) -> String {
    let Usage { input, cache_write, cache_read, output, .. } = *usage;
    let [input, write, read, output] = [input, cache_write, cache_read, output].map(grouped);
    let hits = cache_hits(usage);
    format!("tokens: {input} in, {write} cache write, {read} cache read ({hits}%), {output} out")
}

/// The share of a prompt that came from the cache, in percent.
pub(crate) fn cache_hits(usage: &Usage) -> u64 {
    usage.cache_read.saturating_mul(100).checked_div(usage.prompt()).unwrap_or(0)
}

/// How a call stands. `is_live` says that a process drives its run.
pub(crate) fn standing(call: &ToolCall, is_live: bool) -> &'static str {
    let is_open = call.result.is_none();
    match call.outcome {
        _ if call.ask.is_some() => "waiting",
        CallOutcome::Unknown if is_open && is_live => "running",
        CallOutcome::Unknown if is_open && call.sub_agent.is_some() => "paused",
        CallOutcome::Unknown => "effect unknown",
        CallOutcome::NotRun => "not run",
        CallOutcome::Ok => "ok",
        CallOutcome::Error => "error",
        CallOutcome::Denied => "denied",
        CallOutcome::Repeat => "repeat",
    }
}

/// A sentence for each attempt at a call before its last.
pub(crate) fn attempts(call: &ToolCall) -> impl Iterator<Item = String> {
    let all = call.interrupted.len() + 1;
    (1..all).map(move |number| {
        format!("Attempt {number} of {all} was interrupted, and may have taken effect")
    })
}

pub(crate) fn decision(decision: &Decision) -> String {
    let verb = if decision.approved { "Approved" } else { "Denied" };
    let by = decision.by.as_ref().map(|who| format!(" by {who}")).unwrap_or_default();
    let reason = decision.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("{verb}{by}{reason}")
}

/// The sentence for an entry that is neither a message nor a request.
pub(crate) fn remark(item: &Item) -> Option<String> {
    Some(match item {
        Item::Message { .. } | Item::Request(_) => return None,
        Item::Summarised => "The history restarts from this summary.".into(),
        Item::Shrunk => "The history was shrunk to fit the model.".into(),
        Item::LimitsChanged { limits } => format!(
            "The limits became: {} steps, {}, {} errors, {} minutes.",
            limits.max_steps, limits.max_usd, limits.max_errors, limits.max_minutes
        ),
        Item::Resumed => "Resumed.".into(),
        Item::Stopped { status, reason: None } => format!("Stopped: {status}."),
        Item::Stopped { status, reason: Some(reason) } => format!("Stopped: {status}. {reason}"),
    })
}

pub(crate) fn duration(millis: u64) -> String {
    let seconds = millis / 1000;
    match seconds {
        0 => format!("{millis} ms"),
        1..60 => format!("{seconds}.{} s", millis % 1000 / 100),
        _ => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}

/// "12,345".
pub(crate) fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
