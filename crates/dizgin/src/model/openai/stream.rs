//! Building a reply from Chat Completions' chunks, as each kind of server sends them.

use dizgin_core::{Billed, Billing, Failure, Raw, Reply, StopReason, Usage};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::usage::Reported;
use crate::Delta;
use crate::model::rejection::in_stream;
use crate::model::wire::{self, Assembler, Show, garbled};

/// The assistant's message, as it is stored and sent back.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Said {
    content: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) tool_calls: Vec<ToolCall>,
    /// Reasoning, under whatever name the server gave it.
    #[serde(flatten)]
    pub(super) other: Map<String, Value>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct ToolCall {
    pub(super) id: String,
    #[serde(skip)]
    index: Option<u64>,
    function: Function,
    #[serde(flatten)]
    other: Map<String, Value>,
}

#[derive(Default, Serialize, Deserialize)]
struct Function {
    name: String,
    arguments: String,
}

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Reported>,
    x_groq: Option<GroqExtras>,
    service_tier: Option<String>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct GroqExtras {
    usage: Option<Reported>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Change>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Change {
    content: Option<String>,
    refusal: Option<String>,
    reasoning: Option<String>,
    reasoning_content: Option<String>,
    tool_calls: Option<Vec<CallChange>>,
}

#[derive(Deserialize)]
struct CallChange {
    index: Option<u64>,
    id: Option<String>,
    function: Option<FunctionChange>,
    #[serde(flatten)]
    other: Map<String, Value>,
}

#[derive(Default, Deserialize)]
struct FunctionChange {
    name: Option<String>,
    #[serde(default)]
    arguments: Value,
}

#[derive(Default)]
pub(super) struct Assembly {
    said: Said,
    refusal: String,
    usage: Option<Usage>,
    billing: Billing,
    has_begun: bool,
    finish_reason: Option<String>,
}

impl Assembler for Assembly {
    fn take(&mut self, name: Option<&str>, data: &str, show: Show<'_>) -> Result<bool, Failure> {
        if name.is_some_and(|name| !matches!(name, "message" | "error")) {
            return Ok(false);
        }
        if data.trim() == "[DONE]" {
            return Ok(true);
        }
        let chunk: Chunk = serde_json::from_str(data).map_err(garbled)?;
        if let Some(error) = chunk.error {
            return Err(in_stream(&error, self.has_begun));
        }
        self.has_begun = true;
        self.billing.is_priority |= chunk.service_tier.as_deref() == Some("priority");
        if let Some(reported) = chunk.usage.or(chunk.x_groq.and_then(|extras| extras.usage)) {
            self.usage = reported.read(&mut self.billing).or(self.usage);
        }
        if let Some(choice) = chunk.choices.into_iter().flatten().next() {
            if let Some(change) = choice.delta {
                self.change(change, show);
            }
            if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
                self.finish_reason = Some(reason);
            }
        }
        Ok(false)
    }

    fn billed(&self) -> Billed {
        self.usage.map_or(Billed::Unknown, Billed::Prompt)
    }

    fn finish(&mut self) -> Option<Reply> {
        let reason = self.finish_reason.take()?;
        let calls: Vec<_> = self.said.tool_calls.iter_mut().map(ToolCall::settle).collect();
        let stop = match reason.as_str() {
            "length" => StopReason::MaxTokens,
            _ if reason == "content_filter" || !self.refusal.is_empty() => {
                StopReason::Refusal(std::mem::take(&mut self.refusal))
            }
            "stop" | "tool_calls" if calls.is_empty() => StopReason::EndTurn,
            "stop" | "tool_calls" => StopReason::ToolUse,
            _ => StopReason::Other(reason),
        };
        Some(Reply {
            raw: Raw::of(&self.said),
            text: std::mem::take(&mut self.said.content),
            calls,
            stop,
            usage: self.usage,
            billing: std::mem::take(&mut self.billing),
            server_call_open: false,
        })
    }
}

impl Assembly {
    fn change(&mut self, change: Change, show: Show<'_>) {
        let reasoning =
            [("reasoning", change.reasoning), ("reasoning_content", change.reasoning_content)];
        for (field, more) in reasoning.into_iter().filter_map(|(field, more)| Some((field, more?)))
        {
            show(Delta::Thinking(&more));
            if let Value::String(text) = self.said.other.entry(field).or_insert_with(|| "".into()) {
                text.push_str(&more);
            }
        }
        if let Some(text) = change.content.filter(|text| !text.is_empty()) {
            show(Delta::Text(&text));
            self.said.content += &text;
        }
        self.refusal.extend(change.refusal);
        for change in change.tool_calls.into_iter().flatten() {
            self.change_call(change, show);
        }
    }

    /// A new id, or a name with no id, starts a call even if the index is missing or has not changed.
    fn change_call(&mut self, change: CallChange, show: Show<'_>) {
        let FunctionChange { name, arguments } = change.function.unwrap_or_default();
        let (id, name) = (change.id.unwrap_or_default(), name.unwrap_or_default());
        let calls = &mut self.said.tool_calls;
        let latest = calls
            .iter()
            .rposition(|call| change.index.is_none_or(|index| call.index == Some(index)));
        let goes_on = |call: &ToolCall| {
            if id.is_empty() {
                name.is_empty() || call.function.name.is_empty()
            } else {
                id == call.id
            }
        };
        let place = latest.filter(|&place| goes_on(&calls[place])).unwrap_or_else(|| {
            calls.push(ToolCall { id, index: change.index, ..ToolCall::default() });
            calls.len() - 1
        });
        let call = &mut calls[place];
        if call.function.name.is_empty() && !name.is_empty() {
            show(Delta::Call(&name));
            call.function.name = name;
        }
        let more = match arguments {
            Value::Null => String::new(),
            Value::String(text) => text,
            whole => whole.to_string(),
        };
        show(Delta::Input(&more));
        call.function.arguments += &more;
        call.other.extend(change.other.into_iter().filter(|(_, value)| !value.is_null()));
    }
}

impl ToolCall {
    /// The call as the run sees it. Arguments that servers could not read again go back as `{}`.
    fn settle(&mut self) -> dizgin_core::Call {
        let call =
            wire::call(self.id.clone(), self.function.name.clone(), &self.function.arguments);
        if call.input.as_object().is_none_or(Map::is_empty) {
            self.function.arguments = "{}".into();
        }
        self.other.insert("type".into(), "function".into());
        call
    }
}
