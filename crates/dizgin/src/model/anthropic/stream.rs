//! Building a reply from the Messages API's events.

use std::borrow::Cow;
use std::collections::BTreeMap;

use dizgin_core::{Billed, Billing, Call, Failure, Raw, Reply, StopReason, Usage};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::usage::Reported;
use crate::Delta;
use crate::model::rejection::in_stream;
use crate::model::wire::{self, Assembler, Show, garbled};

/// Every kind of event at once. A tagged enum would buffer each event before reading it.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    #[serde(default)]
    index: u64,
    message: Option<Opening>,
    content_block: Option<Map<String, Value>>,
    #[serde(default, borrow)]
    delta: Change<'a>,
    usage: Option<Reported>,
    #[serde(default)]
    error: Value,
}

#[derive(Deserialize)]
struct Opening {
    usage: Option<Reported>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    text: Option<String>,
    thinking: Option<String>,
    partial_json: Option<String>,
    signature: Option<String>,
    citation: Value,
    content: Value,
    stop_reason: Option<String>,
    stop_details: Value,
}

#[derive(Default)]
pub(super) struct Assembly {
    blocks: BTreeMap<u64, Block>,
    usage: Usage,
    billing: Billing,
    has_begun: bool,
    has_output_usage: bool,
    stop: Option<StopReason>,
    is_whole: bool,
}

struct Block {
    fields: Map<String, Value>,
    input: String,
}

impl Assembler for Assembly {
    fn take(&mut self, name: Option<&str>, data: &str, show: Show<'_>) -> Result<bool, Failure> {
        let event = match serde_json::from_str::<Event<'_>>(data) {
            Ok(event) => event,
            Err(_) if is_novel(name, data) => return Ok(false),
            Err(error) => return Err(garbled(error)),
        };
        self.has_begun |= event.kind.starts_with("message_") || event.kind.starts_with("content_");
        match &*event.kind {
            "message_start" => self.report(event.message.and_then(|message| message.usage)),
            "content_block_start" => {
                let block =
                    Block { fields: event.content_block.unwrap_or_default(), input: String::new() };
                if block.text("type").ends_with("tool_use") {
                    show(Delta::Call(block.text("name")));
                }
                self.blocks.insert(event.index, block);
            }
            "content_block_delta" => {
                if let Some(block) = self.blocks.get_mut(&event.index) {
                    block.change(event.delta, show);
                }
            }
            "message_delta" => {
                self.has_output_usage |= event.usage.as_ref().is_some_and(Reported::has_output);
                self.report(event.usage);
                if let Some(reason) = event.delta.stop_reason {
                    self.stop = Some(stop_reason(reason, &event.delta.stop_details));
                }
            }
            "message_stop" => self.is_whole = true,
            "error" => return Err(in_stream(&event.error, self.has_begun)),
            _ => {}
        }
        Ok(self.is_whole)
    }

    fn billed(&self) -> Billed {
        if self.has_prompt_usage() { Billed::Prompt(self.usage) } else { Billed::Unknown }
    }

    fn finish(&mut self) -> Option<Reply> {
        let stop = self.stop.take().filter(|_| self.is_whole)?;
        let mut blocks: Vec<_> = std::mem::take(&mut self.blocks).into_values().collect();
        let calls = blocks.iter_mut().filter_map(Block::settle_input).collect();
        let of_kind = |kind| blocks.iter().filter(move |block| block.text("type") == kind);
        let is_answered =
            |call: &Block| blocks.iter().any(|block| block.text("tool_use_id") == call.text("id"));
        Some(Reply {
            text: of_kind("text").map(|block| block.text("text")).collect(),
            calls,
            stop,
            usage: (self.has_prompt_usage() && self.has_output_usage).then_some(self.usage),
            billing: std::mem::take(&mut self.billing),
            server_call_open: !of_kind("server_tool_use").all(is_answered),
            raw: Raw::of(&blocks.iter().map(|block| &block.fields).collect::<Vec<_>>()),
        })
    }
}

impl Assembly {
    fn report(&mut self, reported: Option<Reported>) {
        if let Some(reported) = reported {
            reported.update(&mut self.usage, &mut self.billing);
        }
    }

    /// No prompt is empty, so a proxy that reports zero has reported nothing.
    fn has_prompt_usage(&self) -> bool {
        self.usage.prompt() > 0
    }
}

impl Block {
    fn text(&self, field: &str) -> &str {
        self.fields.get(field).and_then(Value::as_str).unwrap_or_default()
    }

    fn change(&mut self, change: Change<'_>, show: Show<'_>) {
        match &*change.kind {
            "text_delta" => {
                let more = change.text.unwrap_or_default();
                show(Delta::Text(&more));
                self.extend("text", &more);
            }
            "thinking_delta" => {
                let more = change.thinking.unwrap_or_default();
                show(Delta::Thinking(&more));
                self.extend("thinking", &more);
            }
            "input_json_delta" => {
                let more = change.partial_json.unwrap_or_default();
                show(Delta::Input(&more));
                self.input += &more;
            }
            "signature_delta" => {
                drop(self.fields.insert("signature".into(), change.signature.into()))
            }
            "compaction_delta" => drop(self.fields.insert("content".into(), change.content)),
            "citations_delta" => match self.fields.entry("citations").or_insert(Value::Null) {
                Value::Array(citations) => citations.push(change.citation),
                none => *none = vec![change.citation].into(),
            },
            _ => {}
        }
    }

    fn extend(&mut self, field: &str, more: &str) {
        match self.fields.get_mut(field) {
            Some(Value::String(text)) => text.push_str(more),
            _ => drop(self.fields.insert(field.into(), more.into())),
        }
    }

    /// Puts a streamed input in its place, and returns the call if it is one for the client to run.
    fn settle_input(&mut self) -> Option<Call> {
        if !self.text("type").ends_with("tool_use") {
            return None;
        }
        if let Some(whole) = self.fields.get("input").filter(|_| self.input.is_empty()) {
            self.input = whole.to_string();
        }
        let mut call = wire::call(self.text("id").into(), self.text("name").into(), &self.input);
        call.toolset = Some(self.text("toolset_name").to_owned()).filter(|name| !name.is_empty());
        let input = call.input.as_object().cloned().unwrap_or_default();
        self.fields.insert("input".into(), input.into());
        (self.text("type") == "tool_use").then_some(call)
    }
}

/// Whether an event that cannot be read is of a kind that this version has no use for.
fn is_novel(name: Option<&str>, data: &str) -> bool {
    const EVENTS: [&str; 5] =
        ["message_start", "message_delta", "message_stop", "content_block_start", "error"];
    const DELTAS: [&str; 4] =
        ["text_delta", "thinking_delta", "input_json_delta", "signature_delta"];
    let event: Value = serde_json::from_str(data).unwrap_or_default();
    match event["type"].as_str().or(name) {
        Some("content_block_delta") => {
            event["delta"]["type"].as_str().is_some_and(|kind| !DELTAS.contains(&kind))
        }
        kind => kind.is_some_and(|kind| !EVENTS.contains(&kind)),
    }
}

fn stop_reason(reason: String, details: &Value) -> StopReason {
    match reason.as_str() {
        "tool_use" => StopReason::ToolUse,
        "end_turn" | "stop_sequence" => StopReason::EndTurn,
        "pause_turn" => StopReason::PauseTurn,
        "schema_enforcement_failed" => StopReason::SchemaEnforcementFailed,
        "model_context_window_exceeded" => StopReason::ContextWindowExceeded,
        "max_tokens" => StopReason::MaxTokens,
        "refusal" => {
            let why = details["explanation"].as_str().or(details["category"].as_str());
            StopReason::Refusal(why.unwrap_or_default().into())
        }
        _ => StopReason::Other(reason),
    }
}
