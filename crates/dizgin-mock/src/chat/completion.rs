//! Writes a reply as Chat Completions does, whole or in chunks.

use serde_json::{Value, json};

use super::Quirk;
use crate::prompt::Prompt;
use crate::refusal::REQUEST_ID;
use crate::reply::{Part, Reply, deltas};
use crate::response::Event;

pub(crate) struct Completion<'a> {
    pub(crate) prompt: &'a Prompt,
    pub(crate) reply: &'a Reply<'a>,
    pub(crate) quirks: &'a [Quirk],
}

impl Completion<'_> {
    pub(crate) fn whole(&self) -> Value {
        let mut message = json!({"role": "assistant", "content": null});
        let mut calls = Vec::new();
        for part in &self.reply.parts {
            match part {
                Part::Thinking(text) => message["reasoning_content"] = (*text).into(),
                Part::Text(text) => message["content"] = (*text).into(),
                Part::Call { id, tool, input, .. } => calls.push(self.call(id, tool, input)),
                Part::Raw(_) => {}
            }
        }
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        let choice = json!({"index": 0, "message": message, "finish_reason": self.finish_reason()});
        let mut completion = self.envelope("chat.completion", vec![choice]);
        if !self.has(Quirk::NoUsage) {
            completion["usage"] = self.usage();
        }
        completion
    }

    pub(crate) fn events(&self, delta_bytes: usize) -> Vec<Event> {
        const CHUNK: &str = "chat.completion.chunk";
        let chunk = |delta: Value, finish_reason: Option<&str>| {
            let choice = json!({"index": 0, "delta": delta, "finish_reason": finish_reason});
            self.envelope(CHUNK, vec![choice])
        };
        let event = |delta: Value| Event::unnamed(chunk(delta, None));
        let mut events = vec![event(json!({"role": "assistant", "content": ""}))];
        events.extend(self.deltas(delta_bytes).into_iter().map(|delta| event(delta).delta()));

        let (has_usage, is_groq) = (!self.has(Quirk::NoUsage), self.has(Quirk::UsageUnderXGroq));
        let mut finish = chunk(json!({}), Some(self.finish_reason()));
        if has_usage && is_groq {
            finish["x_groq"] = json!({"id": REQUEST_ID, "usage": self.usage()});
        }
        events.push(Event::unnamed(finish));
        if has_usage && !is_groq && self.prompt.extras.include_usage {
            let mut last = self.envelope(CHUNK, Vec::new());
            last["usage"] = self.usage();
            events.push(Event::unnamed(last));
        }
        events.push(Event::unnamed("[DONE]"));
        events
    }

    fn deltas(&self, bytes: usize) -> Vec<Value> {
        let mut all = Vec::new();
        let mut calls = 0;
        for part in &self.reply.parts {
            match part {
                Part::Thinking(text) => {
                    all.extend(deltas(text, bytes).map(|text| json!({"reasoning_content": text})));
                }
                Part::Text(text) => {
                    all.extend(deltas(text, bytes).map(|text| json!({"content": text})))
                }
                Part::Call { id, tool, input, .. } => {
                    let pieces = self.call_pieces(id, tool, input, bytes);
                    all.extend(pieces.into_iter().map(|piece| self.call_delta(piece, calls)));
                    calls += 1;
                }
                Part::Raw(_) => {}
            }
        }
        all
    }

    fn call_pieces(&self, id: &str, tool: &str, input: &str, bytes: usize) -> Vec<Value> {
        if self.has(Quirk::WholeCalls) || self.has(Quirk::ObjectArguments) {
            return vec![self.call(id, tool, input)];
        }
        let rest = deltas(input, bytes).map(|piece| json!({"function": {"arguments": piece}}));
        [self.call(id, tool, "")].into_iter().chain(rest).collect()
    }

    fn call_delta(&self, mut piece: Value, index: usize) -> Value {
        if !self.has(Quirk::NoIndex) {
            piece["index"] = if self.has(Quirk::IndexAlwaysZero) { 0 } else { index }.into();
        }
        json!({"tool_calls": [piece]})
    }

    fn call(&self, id: &str, tool: &str, input: &str) -> Value {
        let object = self.has(Quirk::ObjectArguments).then(|| serde_json::from_str(input).ok());
        let arguments: Value = object.flatten().unwrap_or_else(|| input.into());
        let mut call =
            json!({"type": "function", "function": {"name": tool, "arguments": arguments}});
        if !self.has(Quirk::NoIds) {
            call["id"] = id.into();
        }
        call
    }

    fn finish_reason(&self) -> &str {
        match self.reply.stop_reason {
            "tool_use" if !self.has(Quirk::StopBesideCalls) => "tool_calls",
            "tool_use" | "end_turn" | "stop_sequence" => "stop",
            "max_tokens" | "model_context_window_exceeded" => "length",
            "refusal" => "content_filter",
            other => other,
        }
    }

    fn usage(&self) -> Value {
        let usage = &self.reply.usage;
        let mut report = json!({
            "prompt_tokens": usage.prompt(),
            "completion_tokens": usage.output.saturating_sub(self.reply.separate_thinking),
            "total_tokens": usage.tokens(),
            "prompt_tokens_details": {"cached_tokens": usage.cache_read},
        });
        if self.has(Quirk::CacheWrites) {
            report["prompt_tokens_details"]["cache_write_tokens"] = usage.cache_write.into();
        }
        report
    }

    fn envelope(&self, object: &str, choices: Vec<Value>) -> Value {
        json!({
            "id": format!("chatcmpl-{}", self.reply.label),
            "object": object,
            "created": 0,
            "model": self.prompt.model,
            "choices": choices,
        })
    }

    fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }
}
