//! A stored reply as a script's step, and a stored failure as its fault.

use dizgin_core::{Billed, Failure, FailureKind, Reply, StopReason};
use dizgin_mock::{Call, Fault, Step};
use serde_json::{Value, json};

use super::layout::writable;

/// The usage is stated, so that summaries and the budget come at the same steps again.
pub(super) fn step(reply: &Reply) -> Step {
    let blocks: Vec<Value> = serde_json::from_str(reply.raw.get()).unwrap_or_default();
    let is_providers_own = |block: &&Value| {
        !["text", "tool_use", "thinking", "redacted_thinking"]
            .iter()
            .any(|&kind| block["type"] == kind)
    };
    let usual_stop = if reply.calls.is_empty() { StopReason::EndTurn } else { StopReason::ToolUse };
    Step {
        thinking: blocks.iter().find_map(|block| block["thinking"].as_str()).map(Into::into),
        blocks: blocks.iter().filter(is_providers_own).filter_map(writable).collect(),
        say: Some(reply.text.clone()).filter(|text| !text.is_empty()),
        calls: reply.calls.iter().map(call).collect(),
        stop_reason: (reply.stop != usual_stop).then(|| stop_reason(&reply.stop).into()),
        usage: reply.usage,
        ..Step::default()
    }
}

fn call(call: &dizgin_core::Call) -> Call {
    let input = writable(&call.input).filter(|input| *input == call.input);
    let raw_input =
        input.is_none().then(|| call.unreadable.clone().unwrap_or_else(|| call.input.to_string()));
    Call {
        toolset: call.toolset.clone(),
        raw_input,
        ..Call::new(&call.name, input.unwrap_or(json!({})))
    }
}

fn stop_reason(stop: &StopReason) -> &str {
    match stop {
        StopReason::ToolUse => "tool_use",
        StopReason::EndTurn => "end_turn",
        StopReason::PauseTurn => "pause_turn",
        StopReason::SchemaEnforcementFailed => "schema_enforcement_failed",
        StopReason::ContextWindowExceeded => "model_context_window_exceeded",
        StopReason::MaxTokens => "max_tokens",
        StopReason::Refusal(_) => "refusal",
        StopReason::Other(reason) => reason,
    }
}

/// A fault that a run takes the same way, without the waits. A request that was given up has none.
pub(super) fn fault(failure: &Failure) -> Option<Fault> {
    let status = failure.message.strip_prefix("HTTP ").and_then(|rest| rest.get(..3)?.parse().ok());
    let is_passing = |status: &u16| matches!(status, 408 | 409 | 429 | 500..600);
    let rejection = |status, message: &str| Fault::Status {
        status,
        retry_after: None,
        message: Some(message.into()),
    };
    Some(match failure.kind {
        FailureKind::Abandoned => return None,
        FailureKind::Transient(_) if failure.billed != Billed::Nothing => Fault::Broken,
        FailureKind::Transient(_) | FailureKind::Unreachable => {
            Fault::retry_after(status.filter(is_passing).unwrap_or(500), 0)
        }
        FailureKind::Unavailable(_) => {
            Fault::retry_after(status.filter(is_passing).unwrap_or(529), 0)
        }
        FailureKind::RateLimited(_) => Fault::retry_after(429, 0),
        FailureKind::TooLong => rejection(400, "prompt is too long"),
        FailureKind::Billing => rejection(402, &failure.message),
        FailureKind::TooLarge
        | FailureKind::BadMedia
        | FailureKind::BadRequest
        | FailureKind::StaleThinking
        | FailureKind::Permanent => {
            let status = status.filter(|status| (400..500).contains(status) && !is_passing(status));
            rejection(status.unwrap_or(400), &failure.message)
        }
    })
}
