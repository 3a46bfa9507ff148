use serde_json::json;

use crate::support::*;

#[test]
fn results_in_any_order_with_text_after_them() {
    let answer = user([result("b"), result("a"), text("And then?")]);
    accepts(request([user("Go"), assistant([text("Looking"), call("a"), call("b")]), answer]));
}

#[test]
fn neighbouring_messages_of_one_role() {
    let calls = [assistant([call("a")]), assistant([call("b")])];
    let results = [user([result("a")]), user([result("b")]), user("Thanks")];
    accepts(request([&[user("Go"), user("Now")][..], &calls, &results].concat()));
}

#[test]
fn every_form_of_a_successful_result() {
    for content in [json!(null), json!(""), json!([]), json!([text("Seen"), image()])] {
        let result = with(result("a"), json!({"content": content, "is_error": false}));
        accepts(request([user("Go"), assistant([call("a")]), user([result])]));
    }
}

#[test]
fn a_later_result_for_a_call_that_was_running() {
    let status = |status: &str| with(result("a"), json!({"status": status}));
    let history = request([
        user("Go"),
        assistant([call("a")]),
        user([status("running")]),
        assistant([call("w")]),
        user([result("w"), status("completed")]),
    ]);
    accepts(with(history, json!({"tools": [{"type": "wait_20261101", "name": "wait"}]})));
}

#[test]
fn a_paused_turn_sent_back_and_finished() {
    let found = json!({"type": "web_search_tool_result", "tool_use_id": "s", "content": []});
    let paused = [user("Go"), assistant([text("Searching"), search("s")])];
    accepts(request(paused.clone()));
    accepts(request([paused, [assistant([found, text("Found")]), user("Thanks")]].concat()));
}

#[test]
fn a_real_reply_as_an_sdk_sends_it_back() {
    let reply = assistant([
        json!({"type": "thinking", "thinking": "", "signature": "EqQBCgIYAhIM"}),
        json!({"type": "redacted_thinking", "data": "EmwKAhgB"}),
        json!({"type": "block_of_next_year", "anything": 1}),
        json!({"type": "text", "text": "Looking", "citations": null}),
        with(call("a"), json!({"caller": {"type": "direct"}, "toolset_name": null})),
    ]);
    accepts(request([user("Go"), reply, user([result("a")])]));
}

#[test]
fn attachments_and_system_messages() {
    let document = |source| json!({"type": "document", "title": "Notes", "source": source});
    let attached = user([
        image(),
        json!({"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}),
        document(json!({"type": "base64", "media_type": "application/pdf", "data": "JVBE"})),
        document(json!({"type": "text", "media_type": "text/plain", "data": "Notes"})),
        json!({"type": "search_result", "source": "wiki", "title": "T", "content": [text("x")]}),
    ]);
    let system = json!({"role": "system", "content": "Be brief"});
    accepts(request([attached, system.clone(), assistant("Read"), user("And?"), system]));
}

#[test]
fn every_kind_of_tool_and_option() {
    let strict = json!({
        "type": "object",
        "properties": {
            "minimum": {"$ref": "#/$defs/day"},
            "to": {"anyOf": [{"$ref": "#/$defs/day"}, {"type": "null"}]},
            "path": {"type": "string", "pattern": r"^\\bin\d+$"},
        },
        "additionalProperties": false,
        "$defs": {"day": {"type": "string", "format": "date"}},
    });
    accepts(marked(hello(json!({
        "system": "",
        "tools": [
            with(tool("strict"), json!({"strict": true, "input_schema": strict})),
            with(tool(&"n".repeat(128)), json!({"defer_loading": true, "input_examples": [{}]})),
            {"type": "bash_20250124", "name": "bash"},
            {"type": "web_search_20260318", "name": "web_search", "max_uses": 3},
            {"type": "computer_toolset_20260801"},
        ],
        "tool_choice": {"type": "auto", "disable_parallel_tool_use": true},
        "thinking": {"type": "adaptive", "display": "summarized"},
        "output_config": {"effort": "xhigh", "format": {"type": "json_schema", "schema": strict}},
        "max_tokens": 0,
        "metadata": {"user_id": "u"},
        "stop_sequences": ["END"],
        "service_tier": "auto",
        "speed": "fast",
        "inference_geo": "us",
        "container": null,
    }))));
}

#[test]
fn whatever_some_model_takes_when_the_model_is_unknown() {
    let lenient = json!({
        "model": "local",
        "max_tokens": 500_000,
        "temperature": 0,
        "thinking": {"type": "disabled"},
        "tools": [tool("look")],
        "tool_choice": {"type": "any"},
    });
    accepts(with(request([user("Go"), assistant("Sure")]), lenient));
}
