//! Anthropic's Messages API: how a request is written.

mod blocks;
mod stream;
mod usage;

use dizgin_core::{Listing, Message, Purpose, Raw, Request, Spec, Thinking, ToolChoice, ToolSpec};
use dizgin_mock::Endpoint as Route;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::settings::LEAST_THINKING_BUDGET;
use super::wire::{Assembler, Encoder, Wire, listed};
use super::wire_schema;

pub(super) struct Messages;

/// In the order of the cached prefix.
#[derive(Serialize)]
struct Fixed<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Value>,
}

impl Wire for Messages {
    fn routes(&self) -> (Route, Option<Route>) {
        (Route::Messages, Some(Route::CountTokens))
    }

    fn open(&self, spec: &Spec, body: &mut Encoder) {
        let mut tools: Vec<_> = listed(spec).map(definition).collect();
        tools.dedup();
        tools.extend(spec.server_tools.iter().map(|tool| parse(&tool.definition)));
        let system =
            (!spec.system.is_empty()).then(|| json!({"type": "text", "text": spec.system}));
        let mut system = Vec::from_iter(system);
        // This marker lets other runs, and this one after a summary, read the fixed part from the cache.
        if let Some(last) = system.last_mut().or(tools.last_mut()) {
            last["cache_control"] = cache_marker();
        }
        body.open(&Fixed { model: &spec.model.name, tools, system });
    }

    fn append(&self, message: &Message, body: &mut Encoder) {
        match message {
            Message::User(said) => blocks::user(said, body),
            Message::Reply(reply) => blocks::reply(reply, body),
            Message::Results(results) => blocks::results(results, body),
        }
    }

    fn settings(&self, spec: &Spec, request: &Request, is_sent: bool) -> Map<String, Value> {
        let settings = [
            ("max_tokens", is_sent.then(|| request.max_tokens.into())),
            ("stream", is_sent.then(|| true.into())),
            ("cache_control", is_sent.then(cache_marker)),
            ("tool_choice", tool_choice(spec, &request.tool_choice)),
            ("thinking", spec.model.thinking.and_then(|mode| thinking(mode, request.max_tokens))),
            ("output_config", output_config(spec, request.cue.purpose)),
        ];
        settings.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<stream::Assembly>::default()
    }
}

fn cache_marker() -> Value {
    json!({"type": "ephemeral"})
}

fn parse(definition: &Raw) -> Value {
    serde_json::from_str(definition.get()).unwrap_or_default()
}

fn definition(tool: &ToolSpec) -> Value {
    if let Listing::Provider { definition, .. } = &tool.listing {
        return parse(definition);
    }
    let schema = wire_schema::for_tool(&tool.input_schema);
    let mut definition = json!({"name": tool.name, "description": tool.description});
    let strict = tool.strict.then(|| wire_schema::strict(&schema)).flatten();
    if strict.is_some() {
        definition["strict"] = true.into();
    }
    if tool.eager_input {
        definition["eager_input_streaming"] = true.into();
    }
    definition["input_schema"] = strict.unwrap_or(schema);
    definition
}

fn tool_choice(spec: &Spec, choice: &ToolChoice) -> Option<Value> {
    let mut value = match choice {
        _ if spec.tools.is_empty() && spec.server_tools.is_empty() => return None,
        ToolChoice::None => return Some(json!({"type": "none"})),
        ToolChoice::Auto if spec.model.parallel_tools => return None,
        ToolChoice::Auto => json!({"type": "auto"}),
        ToolChoice::Any => json!({"type": "any"}),
        ToolChoice::Tool(name) => json!({"type": "tool", "name": name}),
    };
    if !spec.model.parallel_tools {
        value["disable_parallel_tool_use"] = true.into();
    }
    Some(value)
}

fn thinking(mode: Thinking, max_tokens: u32) -> Option<Value> {
    let Thinking::BudgetTokens(budget) = mode else { return Some(json!({"type": mode})) };
    // The budget must stay below a `max_tokens` that the wallet has lowered.
    let budget =
        if budget < max_tokens { budget } else { (max_tokens / 2).max(LEAST_THINKING_BUDGET) };
    (budget < max_tokens).then(|| json!({"type": "enabled", "budget_tokens": budget}))
}

fn output_config(spec: &Spec, purpose: Purpose) -> Option<Value> {
    let mut config = Map::new();
    if let Some(effort) = spec.model.effort {
        config.insert("effort".into(), json!(effort));
    }
    // The provider's searches come with citations, which its JSON format cannot have.
    let schema = spec
        .output_schema
        .as_ref()
        .filter(|_| purpose != Purpose::Summary && spec.server_tools.is_empty());
    if let Some(schema) = schema.and_then(|schema| wire_schema::strict(schema.json())) {
        config.insert("format".into(), json!({"type": "json_schema", "schema": schema}));
    }
    (!config.is_empty()).then(|| config.into())
}
