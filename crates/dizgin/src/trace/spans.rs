//! The three kinds of span, and their attributes. The names are those of the conventions' version 1.41.

use dizgin_core::text::clip;
use dizgin_core::{
    Api, CallId, CallOutcome, Failure, FailureKind, Finished, Reply, Request, Run, Settlement,
    Status, Stop, StopReason, ToolSpec, Usd,
};
use tracing::field::{Empty, display};
use tracing::{Span, info_span};

use super::{TARGET, content};
use crate::Progress;

pub(super) fn agent(parent: &Span, run: &Run) -> Span {
    let spec = run.spec();
    let span = info_span!(
        target: TARGET,
        parent: parent,
        "invoke_agent",
        otel.name = format!("invoke_agent {}", spec.name),
        otel.status_code = Empty,
        otel.status_description = Empty,
        error.type = Empty,
        gen_ai.operation.name = "invoke_agent",
        gen_ai.provider.name = provider(spec.model.api),
        gen_ai.request.model = spec.model.name,
        gen_ai.agent.name = spec.name,
        gen_ai.conversation.id = run.id().as_str(),
        gen_ai.system_instructions = Empty,
        gen_ai.input.messages = Empty,
        dizgin.run.status = Empty,
        dizgin.run.steps = Empty,
        dizgin.run.usd = Empty,
    );
    content::instructions(&span, &spec.system);
    span
}

pub(super) fn stopped(span: &Span, progress: &Progress<'_>, stop: &Stop) {
    span.record("dizgin.run.status", display(stop.status));
    span.record("dizgin.run.steps", i64::from(progress.run.steps()));
    span.record("dizgin.run.usd", dollars(progress.bill.usd));
    if !matches!(stop.status, Status::Answered | Status::Waiting | Status::Cancelled) {
        error(span, &stop.status.to_string(), stop.reason.as_deref());
    }
}

pub(super) fn request(parent: &Span, run: &Run, request: &Request) -> Span {
    let model = &run.spec().model;
    info_span!(
        target: TARGET,
        parent: parent,
        "chat",
        otel.name = format!("chat {}", model.name),
        otel.kind = "client",
        otel.status_code = Empty,
        otel.status_description = Empty,
        error.type = Empty,
        gen_ai.operation.name = "chat",
        gen_ai.provider.name = provider(model.api),
        gen_ai.request.model = model.name,
        gen_ai.request.max_tokens = i64::from(request.max_tokens),
        gen_ai.conversation.id = run.id().as_str(),
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.cache_creation.input_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        gen_ai.output.messages = Empty,
        dizgin.request.purpose = %request.cue.purpose,
        dizgin.request.finish_reason = Empty,
        dizgin.request.usd = Empty,
    )
}

pub(super) fn replied(span: &Span, reply: &Reply, settlement: &Settlement) {
    let finish_reason = match &reply.stop {
        StopReason::ToolUse => "tool_call",
        StopReason::EndTurn => "stop",
        StopReason::PauseTurn => "pause",
        StopReason::MaxTokens | StopReason::ContextWindowExceeded => "length",
        StopReason::Refusal(_) => "content_filter",
        StopReason::SchemaEnforcementFailed => "error",
        StopReason::Other(reason) => reason,
    };
    span.record("dizgin.request.finish_reason", finish_reason);
    settle(span, settlement);
    content::reply(span, reply, finish_reason);
}

pub(super) fn failed(span: &Span, failure: &Failure, settlement: &Settlement) {
    let kind = match failure.kind {
        FailureKind::Transient(_) => "transient",
        FailureKind::RateLimited(_) => "rate_limited",
        FailureKind::Unavailable(_) => "unavailable",
        FailureKind::Unreachable => "unreachable",
        FailureKind::Billing => "billing",
        FailureKind::TooLarge => "too_large",
        FailureKind::BadMedia => "bad_media",
        FailureKind::BadRequest => "bad_request",
        FailureKind::TooLong => "too_long",
        FailureKind::StaleThinking => "stale_thinking",
        FailureKind::Abandoned => "abandoned",
        FailureKind::Permanent => "permanent",
    };
    error(span, kind, Some(&failure.message));
    settle(span, settlement);
}

/// Tokens are on requests alone, so that a sum over any spans counts each once.
fn settle(span: &Span, Settlement { usage, spent, .. }: &Settlement) {
    for (name, tokens) in [
        ("gen_ai.usage.input_tokens", usage.prompt()),
        ("gen_ai.usage.cache_creation.input_tokens", usage.cache_write),
        ("gen_ai.usage.cache_read.input_tokens", usage.cache_read),
        ("gen_ai.usage.output_tokens", usage.output),
    ] {
        span.record(name, i64::try_from(tokens).unwrap_or(i64::MAX));
    }
    span.record("dizgin.request.usd", dollars(*spent));
}

pub(super) fn call(parent: &Span, id: CallId, tool: &str, input: Option<&str>) -> Span {
    // A model can make up a name of any length.
    let tool = &*clip(tool, ToolSpec::LONGEST_NAME);
    info_span!(
        target: TARGET,
        parent: parent,
        "execute_tool",
        otel.name = format!("execute_tool {tool}"),
        otel.status_code = Empty,
        otel.status_description = Empty,
        error.type = Empty,
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = tool,
        gen_ai.tool.type = "function",
        gen_ai.tool.call.id = %id,
        gen_ai.tool.call.arguments = input,
        gen_ai.tool.call.result = Empty,
        dizgin.call.outcome = Empty,
    )
}

pub(super) fn finished(span: &Span, Finished { outcome, text, .. }: &Finished) {
    span.record("dizgin.call.outcome", display(outcome));
    if matches!(outcome, CallOutcome::Error | CallOutcome::Unknown) {
        error(span, &outcome.to_string(), None);
    }
    if content::is_included() {
        span.record("gen_ai.tool.call.result", &**text);
    }
}

pub(super) fn interrupted(span: &Span) {
    span.record("dizgin.call.outcome", "interrupted");
    error(span, "interrupted", None);
}

/// A message may quote the conversation, so it counts as content.
fn error(span: &Span, kind: &str, message: Option<&str>) {
    span.record("error.type", kind).record("otel.status_code", "error");
    span.record("otel.status_description", message.filter(|_| content::is_included()));
}

fn provider(api: Api) -> &'static str {
    match api {
        Api::Anthropic => "anthropic",
        Api::OpenAi => "openai",
    }
}

/// Attributes have no decimal type.
fn dollars(usd: Usd) -> f64 {
    usd.nanos() as f64 / 1e9
}
