use dizgin_mock::{Endpoint, Mock, Quirk, Response, Step};
use serde_json::{Value, json};

use crate::support::*;

fn two_calls() -> Mock {
    let step = Step::say("Looking").and_call("look", json!({"at": 1})).and_call("leap", json!({}));
    playing([step, Step::say("Done")]).delta_bytes(4).bytes_per_token(1.0)
}

fn complete(mock: &Mock, request: &Value) -> Response {
    mock.respond(Endpoint::ChatCompletions, None, request.to_string().into())
}

fn chunks(quirks: &[Quirk]) -> Vec<Value> {
    let request = hello(json!({"stream": true, "stream_options": {"include_usage": true}}));
    events(&drain(complete(&two_calls().quirks(quirks.to_vec()), &request)).0)
}

/// The values at a pointer into the streamed calls.
fn call_fields(quirks: &[Quirk], pointer: &str) -> Value {
    let pointer = format!("/choices/0/delta/tool_calls/0{pointer}");
    chunks(quirks).iter().filter_map(|chunk| chunk.pointer(&pointer).cloned()).collect()
}

fn answer(id: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": "seen"})
}

fn first_reply() -> Value {
    body(complete(&two_calls(), &hello(json!({}))))["choices"][0]["message"].take()
}

#[test]
fn a_tool_loop_finishes_and_its_prefix_is_cached_at_no_extra_cost() {
    let (mock, task) = (two_calls(), user("x".repeat(997)));
    let first = body(complete(&mock, &request([task.clone()])));
    assert_eq!(first["choices"][0]["finish_reason"], "tool_calls");
    // 1,000 tokens in at $4, and 25 out at $20.
    assert_eq!(mock.bill().to_string(), "$0.0045");

    let reply = first["choices"][0]["message"].clone();
    let history = request([task, reply, answer("toolu_step1_2"), answer("toolu_step1_1")]);
    let second = body(complete(&mock, &history));
    assert_eq!(second["choices"][0]["message"], assistant("Done"));
    assert_eq!(second["usage"]["prompt_tokens"], 1000 + (3 + 25) + 2 * (3 + 4));
    assert_eq!(second["usage"]["prompt_tokens_details"]["cached_tokens"], 1000);
}

#[test]
fn a_stream_has_text_calls_usage_and_an_end_mark() {
    let chunks = chunks(&[]);
    assert_eq!(strings(&chunks, "/choices/0/delta/content"), ["", "Look", "ing"]);
    assert_eq!(call_fields(&[], "/index"), json!([0, 0, 0, 1, 1]));
    assert_eq!(call_fields(&[], "/id"), json!(["toolu_step1_1", "toolu_step1_2"]));
    assert_eq!(call_fields(&[], "/function/arguments"), json!(["", "{\"at", "\":1}", "", "{}"]));
    let [.., finish, usage, end] = &chunks[..] else { panic!("{chunks:?}") };
    assert_eq!(finish["choices"][0]["finish_reason"], "tool_calls");
    assert_eq!((&usage["choices"], &usage["usage"]["total_tokens"]), (&json!([]), &json!(33)));
    assert_eq!(end, "[DONE]");
}

#[test]
fn quirks_imitate_compatible_servers() {
    assert_eq!(strings(&chunks(&[Quirk::StopBesideCalls]), "/choices/0/finish_reason"), ["stop"]);
    assert!(chunks(&[Quirk::NoUsage]).iter().all(|chunk| chunk.get("usage").is_none()));
    for (quirk, pointer, expected) in [
        (Quirk::NoIndex, "/index", json!([])),
        (Quirk::IndexAlwaysZero, "/index", json!([0, 0, 0, 0, 0])),
        (Quirk::NoIds, "/id", json!([])),
        (Quirk::WholeCalls, "/function/arguments", json!([r#"{"at":1}"#, "{}"])),
        (Quirk::ObjectArguments, "/function/arguments", json!([{"at": 1}, {}])),
    ] {
        assert_eq!(call_fields(&[quirk], pointer), expected, "{quirk:?}");
    }
}

#[test]
fn a_cut_reply_finishes_with_length() {
    let cut = body(complete(&two_calls(), &hello(json!({"max_completion_tokens": 4}))));
    assert_eq!(cut["choices"][0]["message"], assistant("Look"));
    assert_eq!(cut["choices"][0]["finish_reason"], "length");
}

#[test]
fn what_openai_refuses_is_refused() {
    let after_calls = |rest: &[Value]| request([&[user("Go"), first_reply()], rest].concat());
    let (one, two) = (answer("toolu_step1_1"), answer("toolu_step1_2"));
    let mut object_arguments = after_calls(&[one.clone(), two.clone()]);
    object_arguments["messages"][1]["tool_calls"][0]["function"]["arguments"] = json!({});
    let function = |name: &str| json!({"type": "function", "function": {"name": name}});
    for (request, words) in [
        (after_calls(std::slice::from_ref(&one)), "did not have response messages: toolu_step1_2"),
        (
            after_calls(&[one.clone(), user("Wait"), two.clone()]),
            "must be followed by tool messages",
        ),
        (after_calls(&[one.clone(), two, one.clone()]), "must be a response to a preceding"),
        (request([user("Go"), one]), "must be a response to a preceding"),
        (object_arguments, "function.arguments: Input should be a valid string"),
        (request([user("Go"), assistant(Value::Null), user("Go")]), "content: Field required"),
        (hello(json!({"tools": [function(&"n".repeat(65))]})), "should match pattern"),
        (
            hello(json!({"tools": [function("a")], "tool_choice": function("b")})),
            "no function named",
        ),
        (hello(json!({"tool_choice": "none"})), "only allowed when 'tools' are specified"),
        (hello(json!({"stream_options": {}})), "only allowed when 'stream' is enabled"),
        (request([user("x".repeat(200))]), "maximum context length is 100 tokens"),
    ] {
        let response = complete(&two_calls().context_window(100), &request);
        assert_eq!(response.status, 400, "{request}");
        let error = body(response)["error"]["message"].to_string();
        assert!(error.contains(words), "{error} lacks `{words}`");
    }
}

#[test]
fn thinking_can_be_billed_outside_the_completion_and_its_limit() {
    let step = Step::say("x".repeat(20)).thinking("Hmm").output_tokens(3020);
    for (max_tokens, visible, finish_reason, bill) in
        [(100, 20, "stop", "$0.060432"), (5, 5, "length", "$0.060132")]
    {
        let mock = playing([step.clone()]).bytes_per_token(1.0);
        let mock = mock.quirks([Quirk::ThinkingOutsideCompletion]);
        let reply = body(complete(&mock, &hello(json!({"max_tokens": max_tokens}))));
        let choice = &reply["choices"][0];
        assert_eq!(choice["message"]["content"], "x".repeat(visible));
        assert_eq!(choice["message"]["reasoning_content"], "Hmm");
        assert_eq!(choice["finish_reason"], finish_reason);
        assert_eq!(reply["usage"]["completion_tokens"], visible);
        assert_eq!(reply["usage"]["total_tokens"], 8 + 3000 + visible);
        assert_eq!(mock.bill().to_string(), bill);
    }
}

#[test]
fn usage_can_be_under_x_groq_alone() {
    let chunks = chunks(&[Quirk::UsageUnderXGroq]);
    assert!(chunks.iter().all(|chunk| chunk.get("usage").is_none()));
    assert_eq!(chunks[chunks.len() - 2]["x_groq"]["usage"]["total_tokens"], 33);
}

#[test]
fn cache_writes_can_be_reported_and_billed() {
    let mock = two_calls().quirks([Quirk::CacheWrites]);
    let usage = body(complete(&mock, &request([user("x".repeat(997))])))["usage"].take();
    assert_eq!(usage["prompt_tokens"], 1000);
    assert_eq!(usage["prompt_tokens_details"]["cache_write_tokens"], 1000);
    // 1,000 tokens written at $5, and 25 out at $20.
    assert_eq!(mock.bill().to_string(), "$0.0055");
}
