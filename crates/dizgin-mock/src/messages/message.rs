//! Writes a reply as the Messages API does, whole or as events.

use serde_json::{Value, json};

use crate::prompt::Prompt;
use crate::reply::{Part, Reply, deltas};
use crate::response::Event;
use crate::script::no_input;

pub(crate) struct Message<'a> {
    pub(crate) prompt: &'a Prompt,
    pub(crate) reply: &'a Reply<'a>,
}

impl Message<'_> {
    pub(crate) fn whole(&self) -> Value {
        let mut message = self.start();
        message["content"] = self.reply.parts.iter().map(|part| self.block(part)).collect();
        message["stop_reason"] = self.reply.stop_reason.into();
        message["stop_details"] = self.stop_details();
        message["usage"] = self.usage(self.reply.usage.output, self.reply.usage.web_searches);
        message
    }

    pub(crate) fn events(&self, delta_bytes: usize) -> Vec<Event> {
        let event = |data: Value| Event::named(data["type"].as_str().unwrap_or_default(), &data);
        let mut events = vec![
            event(json!({"type": "message_start", "message": self.start()})),
            event(json!({"type": "ping"})),
        ];
        for (index, part) in self.reply.parts.iter().enumerate() {
            let block = empty_block(part);
            events.push(event(
                json!({"type": "content_block_start", "index": index, "content_block": block}),
            ));
            self.push_deltas(&mut events, index, part, delta_bytes);
            events.push(event(json!({"type": "content_block_stop", "index": index})));
        }
        let usage = &self.reply.usage;
        events.push(event(json!({
            "type": "message_delta",
            "delta": {
                "stop_reason": self.reply.stop_reason,
                "stop_sequence": null,
                "stop_details": self.stop_details(),
            },
            "usage": self.usage(usage.output, usage.web_searches),
        })));
        events.push(event(json!({"type": "message_stop"})));
        events
    }

    fn push_deltas(&self, events: &mut Vec<Event>, index: usize, part: &Part<'_>, bytes: usize) {
        // Deltas are most of a stream, so they are written without building a tree for each.
        let delta = |kind: &str, field: &str, text: &str| {
            let text = Value::from(text);
            let data = format_args!(
                r#"{{"type":"content_block_delta","index":{index},"delta":{{"type":"{kind}_delta","{field}":{text}}}}}"#
            );
            Event::named("content_block_delta", data).delta()
        };
        let (kind, field, text) = match part {
            Part::Thinking(text) => ("thinking", "thinking", *text),
            Part::Text(text) => ("text", "text", *text),
            Part::Call { input, .. } => ("input_json", "partial_json", input.as_str()),
            Part::Raw(_) => return,
        };
        events.extend(deltas(text, bytes).map(|piece| delta(kind, field, piece)));
        if let Part::Thinking(text) = part {
            events.push(delta("signature", "signature", &self.prompt.extras.binding.sign(text)));
        }
    }

    fn start(&self) -> Value {
        json!({
            "id": format!("msg_{}", self.reply.label),
            "type": "message",
            "role": "assistant",
            "model": self.prompt.model,
            "content": [],
            "stop_reason": null,
            "stop_sequence": null,
            "stop_details": null,
            "usage": self.usage(self.reply.usage.output.min(1), 0),
        })
    }

    fn block(&self, part: &Part<'_>) -> Value {
        let mut block = empty_block(part);
        match part {
            Part::Thinking(text) => {
                block["thinking"] = (*text).into();
                block["signature"] = self.prompt.extras.binding.sign(text).into();
            }
            Part::Text(text) => block["text"] = (*text).into(),
            Part::Call { input, .. } => {
                block["input"] = serde_json::from_str(input).unwrap_or_else(|_| no_input());
            }
            Part::Raw(_) => {}
        }
        block
    }

    fn stop_details(&self) -> Value {
        match self.reply.stop_reason {
            "refusal" => json!({"type": "refusal", "category": null, "explanation": null}),
            _ => Value::Null,
        }
    }

    fn usage(&self, output: u64, web_searches: u64) -> Value {
        let Reply { usage, hour_write, .. } = self.reply;
        let mut report = json!({
            "input_tokens": usage.input,
            "cache_creation_input_tokens": usage.cache_write,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation": {
                "ephemeral_5m_input_tokens": usage.cache_write - hour_write,
                "ephemeral_1h_input_tokens": hour_write,
            },
            "output_tokens": output,
            "service_tier": "standard",
        });
        if web_searches > 0 {
            report["server_tool_use"] =
                json!({"web_search_requests": web_searches, "web_fetch_requests": 0});
        }
        if self.prompt.extras.fast {
            report["speed"] = "fast".into();
        }
        if self.prompt.extras.us_only {
            report["inference_geo"] = "us".into();
        }
        report
    }
}

/// A block as it is before its first delta.
fn empty_block(part: &Part<'_>) -> Value {
    match part {
        Part::Thinking(_) => json!({"type": "thinking", "thinking": "", "signature": ""}),
        Part::Text(_) => json!({"type": "text", "text": ""}),
        Part::Call { id, tool, toolset, .. } => {
            let mut block = json!({"type": "tool_use", "id": id, "name": tool, "input": {}});
            block["caller"] = json!({"type": "direct"});
            if let Some(toolset) = toolset {
                block["toolset_name"] = (*toolset).into();
            }
            block
        }
        Part::Raw(block) => block.clone(),
    }
}
