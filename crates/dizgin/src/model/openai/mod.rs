//! Chat Completions: how a request is written.

mod stream;
mod usage;

use dizgin_core::text::is_blank;
use dizgin_core::{
    CallResult, KeptReply, Media, MediaType, Message, Purpose, Request, Spec, ToolChoice, ToolSpec,
    UserMessage,
};
use dizgin_mock::Endpoint as Route;
use serde::Serialize;
use serde_json::{Map, Value, json};

use self::stream::Said;
use super::wire::{Assembler, Encoder, Wire, as_text, listed};
use super::wire_schema;

pub(super) struct ChatCompletions;

#[derive(Serialize)]
struct Fixed<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Turn<'a> {
    System { content: &'a str },
    User { content: Value },
    Assistant(Said),
    Tool { tool_call_id: &'a str, content: &'a str },
}

impl Wire for ChatCompletions {
    fn routes(&self) -> (Route, Option<Route>) {
        (Route::ChatCompletions, None)
    }

    fn open(&self, spec: &Spec, body: &mut Encoder) {
        body.open(&Fixed {
            model: &spec.model.name,
            tools: listed(spec).map(definition).collect(),
        });
        if !spec.system.is_empty() {
            body.item(&Turn::System { content: &spec.system });
        }
    }

    fn append(&self, message: &Message, body: &mut Encoder) {
        match message {
            Message::User(said) => body.item(&Turn::User { content: user_content(said) }),
            Message::Reply(reply) => body.item(&Turn::Assistant(replayed(reply))),
            Message::Results(results) => append_results(results, body),
        }
    }

    fn settings(&self, spec: &Spec, request: &Request, _is_sent: bool) -> Map<String, Value> {
        let (model, has_tools) = (&spec.model, !spec.tools.is_empty());
        // Several servers cannot hold a reply to a schema while they offer tools.
        let schema = spec
            .output_schema
            .as_ref()
            .filter(|_| !has_tools && request.cue.purpose != Purpose::Summary);
        let settings = [
            (max_tokens_field(&model.name), Some(request.max_tokens.into())),
            ("stream", Some(true.into())),
            ("stream_options", Some(json!({"include_usage": true}))),
            ("tool_choice", tool_choice(&request.tool_choice).filter(|_| has_tools)),
            ("parallel_tool_calls", (has_tools && !model.parallel_tools).then(|| false.into())),
            ("reasoning_effort", model.effort.map(|effort| json!(effort))),
            ("response_format", schema.map(|schema| response_format(schema.json()))),
        ];
        settings.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<stream::Assembly>::default()
    }
}

/// OpenAI's own models refuse the older name, and some other servers ignore the newer.
fn max_tokens_field(model: &str) -> &'static str {
    let version = model.strip_prefix("gpt-").or(model.strip_prefix('o'));
    let is_own =
        version.is_some_and(|version| version.starts_with(|first: char| first.is_ascii_digit()));
    if is_own { "max_completion_tokens" } else { "max_tokens" }
}

fn strict(schema: &Value) -> Option<Value> {
    wire_schema::strict(schema).filter(wire_schema::requires_all)
}

fn definition(tool: &ToolSpec) -> Value {
    let schema = wire_schema::for_tool(&tool.input_schema);
    let mut function = json!({"name": tool.name, "description": tool.description});
    let strict = tool.strict.then(|| strict(&schema)).flatten();
    if strict.is_some() {
        function["strict"] = true.into();
    }
    function["parameters"] = strict.unwrap_or(schema);
    json!({"type": "function", "function": function})
}

fn response_format(schema: &Value) -> Value {
    let strict = strict(schema);
    let format = json!({"name": "answer", "strict": strict.is_some(), "schema": strict.as_ref().unwrap_or(schema)});
    json!({"type": "json_schema", "json_schema": format})
}

fn tool_choice(choice: &ToolChoice) -> Option<Value> {
    match choice {
        ToolChoice::Auto => None,
        ToolChoice::None => Some("none".into()),
        ToolChoice::Any => Some("required".into()),
        ToolChoice::Tool(name) => Some(json!({"type": "function", "function": {"name": name}})),
    }
}

fn user_content(said: &UserMessage) -> Value {
    if said.attachments.is_empty() {
        return (*said.text).into();
    }
    let files = said
        .attachments
        .iter()
        .map(|file| as_text(file).map_or_else(media_part, |text| text_part(&text)));
    files.chain((!is_blank(&said.text)).then(|| text_part(&said.text))).collect()
}

fn text_part(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn media_part(media: &Media) -> Value {
    let url = format!("data:{};base64,{}", media.media_type.mime(), media.base64);
    match media.media_type {
        MediaType::Pdf => {
            json!({"type": "file", "file": {"filename": "file.pdf", "file_data": url}})
        }
        _ => json!({"type": "image_url", "image_url": {"url": url}}),
    }
}

fn replayed(reply: &KeptReply) -> Said {
    let mut said: Said = serde_json::from_str(reply.raw.get()).unwrap_or_default();
    for (call, id) in said.tool_calls.iter_mut().zip(&reply.call_ids) {
        call.id = (**id).into();
    }
    if !reply.keeps_thinking {
        said.other.clear();
    }
    said
}

/// A tool's message is text with no error flag, so the flag is a word and pictures follow as the user's.
fn append_results(results: &[CallResult], body: &mut Encoder) {
    for result in results {
        let flagged = result.is_error.then(|| format!("Error: {}", result.text));
        let content = flagged.as_deref().unwrap_or(&result.text);
        body.item(&Turn::Tool { tool_call_id: &result.id, content });
    }
    for result in results.iter().filter(|result| !result.media.is_empty()) {
        let caption = text_part(&format!("[Returned by the call {}:]", result.id));
        let content = std::iter::once(caption).chain(result.media.iter().map(media_part)).collect();
        body.item(&Turn::User { content });
    }
}
