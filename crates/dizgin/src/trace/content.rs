//! What people, models and tools said, in the conventions' JSON. It is left out unless it is asked for.

use std::sync::atomic::{AtomicBool, Ordering};

use dizgin_core::{Raw, Reply, UserMessage};
use serde::Serialize;
use serde_json::Value;
use tracing::Span;

static IS_INCLUDED: AtomicBool = AtomicBool::new(false);

#[derive(Serialize)]
struct Message<'a> {
    role: &'a str,
    parts: Vec<Part<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    finish_reason: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text { content: &'a str },
    ToolCall { name: &'a str, arguments: &'a Value },
}

/// Sets whether this process's spans hold system prompts, messages, replies, error messages, and
/// tools' inputs and results. The default is that they do not.
pub fn include_content(include: bool) {
    IS_INCLUDED.store(include, Ordering::Relaxed);
}

pub(super) fn is_included() -> bool {
    IS_INCLUDED.load(Ordering::Relaxed)
}

pub(super) fn instructions(span: &Span, system: &str) {
    if is_included() && !system.is_empty() {
        span.record("gen_ai.system_instructions", Raw::of(&[Part::Text { content: system }]).get());
    }
}

pub(super) fn task(span: &Span, message: &UserMessage) {
    if is_included() {
        let parts = vec![Part::Text { content: &message.text }];
        let message = Message { role: "user", parts, finish_reason: None };
        span.record("gen_ai.input.messages", Raw::of(&[message]).get());
    }
}

pub(super) fn reply(span: &Span, reply: &Reply, finish_reason: &str) {
    if is_included() {
        let text = (!reply.text.is_empty()).then_some(Part::Text { content: &reply.text });
        let calls = (reply.calls.iter())
            .map(|call| Part::ToolCall { name: &call.name, arguments: &call.input });
        let parts = text.into_iter().chain(calls).collect();
        let message = Message { role: "assistant", parts, finish_reason: Some(finish_reason) };
        span.record("gen_ai.output.messages", Raw::of(&[message]).get());
    }
}
