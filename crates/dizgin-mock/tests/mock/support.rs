use dizgin_core::Cue;
use dizgin_mock::{Endpoint, Mock, Response, Script, Step, check};
use futures_util::{FutureExt, StreamExt};
use serde_json::{Value, json};

/// Refuses forcing and prefill, binds thinking, and caches from 512 tokens. $4 in, $20 out.
pub(crate) const MODEL: &str = "claude-opus-5-5";

pub(crate) fn request(messages: impl Into<Value>) -> Value {
    json!({"model": MODEL, "max_tokens": 2000, "messages": messages.into()})
}

/// A request of one user message, with more fields.
pub(crate) fn hello(fields: Value) -> Value {
    with(request([user("Hello")]), fields)
}

pub(crate) fn with(mut object: Value, fields: Value) -> Value {
    for (key, value) in fields.as_object().expect("fields are an object") {
        object[key] = value.clone();
    }
    object
}

pub(crate) fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

pub(crate) fn assistant(content: impl Into<Value>) -> Value {
    json!({"role": "assistant", "content": content.into()})
}

pub(crate) fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

pub(crate) fn image() -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}})
}

pub(crate) fn call(id: &str) -> Value {
    json!({"type": "tool_use", "id": id, "name": "look", "input": {}})
}

pub(crate) fn result(id: &str) -> Value {
    json!({"type": "tool_result", "tool_use_id": id, "content": "seen"})
}

pub(crate) fn search(id: &str) -> Value {
    json!({"type": "server_tool_use", "id": id, "name": "web_search", "input": {"query": "q"}})
}

pub(crate) fn tool(name: &str) -> Value {
    json!({"name": name, "description": "Looks.", "input_schema": {"type": "object"}})
}

pub(crate) fn marked(block: Value) -> Value {
    with(block, json!({"cache_control": {"type": "ephemeral"}}))
}

#[track_caller]
pub(crate) fn accepts(request: Value) {
    assert_eq!(check(request.to_string().as_bytes()), Ok(()), "{request}");
}

#[track_caller]
pub(crate) fn refuses(request: Value, words: &str) {
    let Err(refusal) = check(request.to_string().as_bytes()) else { panic!("accepted {request}") };
    assert!(refusal.to_string().contains(words), "`{refusal}` lacks `{words}`");
    assert_eq!(refusal.status(), 400);
}

pub(crate) fn playing(steps: impl IntoIterator<Item = Step>) -> Mock {
    Mock::new(Script::new(steps))
}

pub(crate) fn post(mock: &Mock, cue: Option<Cue>, request: &Value) -> Response {
    mock.respond(Endpoint::Messages, cue, request.to_string().into())
}

/// The body of the answer to a request that has no cue.
pub(crate) fn send(mock: &Mock, request: &Value) -> Value {
    body(post(mock, None, request))
}

pub(crate) fn body(response: Response) -> Value {
    let (bytes, end) = drain(response);
    assert_eq!(end, End::Clean);
    serde_json::from_slice(&bytes).expect("the body is JSON")
}

#[derive(Debug, PartialEq)]
pub(crate) enum End {
    Clean,
    Broken,
    Silence,
}

/// All that a response has to give without any time passing.
pub(crate) fn drain(mut response: Response) -> (Vec<u8>, End) {
    let mut bytes = Vec::new();
    loop {
        let mut next = || response.body.next().now_or_never();
        match next().or_else(next) {
            Some(Some(Ok(chunk))) => bytes.extend(chunk),
            Some(Some(Err(_))) => return (bytes, End::Broken),
            Some(None) => return (bytes, End::Clean),
            None => return (bytes, End::Silence),
        }
    }
}

/// The data of each server-sent event, as a string where it is not JSON.
pub(crate) fn events(bytes: &[u8]) -> Vec<Value> {
    let lines = str::from_utf8(bytes).expect("a stream is UTF-8").lines();
    let data = lines.filter_map(|line| line.strip_prefix("data: "));
    data.map(|data| serde_json::from_str(data).unwrap_or_else(|_| data.into())).collect()
}

/// The strings that these values have at a JSON pointer.
pub(crate) fn strings<'a>(values: &'a [Value], pointer: &str) -> Vec<&'a str> {
    values.iter().filter_map(|value| value.pointer(pointer)?.as_str()).collect()
}
