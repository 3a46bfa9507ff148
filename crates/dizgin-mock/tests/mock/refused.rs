use dizgin_mock::{Step, check};
use serde_json::{Value, json};

use crate::support::*;

const UNANSWERED: &str = "`tool_use` ids were found without `tool_result` blocks immediately after";

fn exchange(calls: impl Into<Value>, answer: impl Into<Value>) -> Value {
    request([user("Go"), assistant(calls), user(answer)])
}

fn answered_with(fields: Value) -> Value {
    exchange([call("a")], [with(result("a"), fields)])
}

#[test]
fn a_refusal_has_the_apis_format_and_costs_nothing() {
    let mock = playing([Step::say("Hi")]);
    let response = post(&mock, None, &request([user([text("")])]));
    assert_eq!(response.status, 400);
    assert_eq!(
        body(response),
        json!({
            "type": "error",
            "error": {
                "type": "invalid_request_error",
                "message": "messages.0.content.0: text content blocks must be non-empty",
            },
            "request_id": "req_scripted",
        })
    );
    assert_eq!((mock.bill().nanos(), mock.requests().len(), mock.unused_steps().len()), (0, 1, 1));
}

#[test]
fn a_thread_may_be_created_but_is_never_found_again() {
    accepts(hello(json!({"thread": {"type": "create"}})));
    let thread = json!({"thread": {"type": "continue", "previous_message_id": "msg_step1"}});
    let refusal = send(&playing([]), &with(request([user([result("a")])]), thread));
    assert_eq!(refusal["error"]["details"]["error_code"], "thread_not_found");
}

#[test]
fn a_call_without_its_result_in_the_next_message() {
    let two_calls = [call("a"), call("b")];
    refuses(exchange(two_calls, [result("a")]), &format!("messages.1: {UNANSWERED}: b."));
    refuses(exchange([call("a")], "Never mind"), UNANSWERED);
    refuses(exchange([call("a")], [text("Here:"), result("a")]), UNANSWERED);
    refuses(request([user("Go"), assistant([call("a")])]), UNANSWERED);
}

#[test]
fn a_result_without_a_call_just_before_it() {
    let orphan = "unexpected `tool_use_id` found in `tool_result` blocks";
    refuses(request([user([result("a")])]), &format!("messages.0.content.0: {orphan}: a."));
    refuses(exchange([call("a")], [result("a"), result("b")]), orphan);
    let late = [assistant([call("a")]), user([result("a")]), assistant("Hm"), user([result("a")])];
    refuses(request(late), orphan);
}

#[test]
fn two_results_for_one_call() {
    refuses(exchange([call("a")], [result("a"), result("a")]), "must have a single result");
}

#[test]
fn repeated_or_malformed_ids() {
    let turn = [assistant([call("a")]), user([result("a")])];
    refuses(
        request([turn.clone(), turn].concat()),
        "messages.2.content.0: `tool_use` ids must be unique",
    );
    for id in ["", "call:1", "çağrı"] {
        refuses(
            exchange([call(id)], [result(id)]),
            "id: String should match pattern '^[a-zA-Z0-9_-]+$'",
        );
    }
}

#[test]
fn text_or_other_tools_while_a_server_call_is_open() {
    let open = "was found without a corresponding `web_search_tool_result`";
    let tools = json!({"tools": [{"type": "web_search_20260318", "name": "web_search"}]});
    let turn = [search("s"), call("a")];
    refuses(with(exchange(turn.clone(), [result("a"), text("Also")]), tools.clone()), open);
    refuses(exchange(turn.clone(), [result("a")]), open);
    accepts(with(exchange(turn, [result("a")]), tools));
}

#[test]
fn malformed_results() {
    for content in [json!(""), json!([]), Value::Null] {
        let empty = json!({"is_error": true, "content": content});
        refuses(answered_with(empty), "content cannot be empty if `is_error` is true");
    }
    let pictured = json!({"is_error": true, "content": [image()]});
    refuses(answered_with(pictured), "all content must be type `text` if `is_error` is true");
    refuses(answered_with(json!({"is_error": true, "status": "failed"})), "cannot both be set");
    refuses(answered_with(json!({"status": "running"})), "needs the `wait` tool");
    refuses(answered_with(json!({"content": {"a": 1}})), "content: Input should be a valid list");
    refuses(answered_with(json!({"content": [text("")]})), "must be non-empty");
    let click = with(call("a"), json!({"toolset_name": "computer"}));
    refuses(exchange([click], [result("a")]), "`toolset_name`");
}

#[test]
fn a_call_whose_input_is_no_object() {
    let call = with(call("a"), json!({"input": "{}"}));
    refuses(exchange([call], [result("a")]), "input: Input should be a valid dictionary");
}

#[test]
fn blank_text_and_empty_messages() {
    refuses(
        exchange([text("")], "Go on"),
        "messages.1.content.0: text content blocks must be non-empty",
    );
    refuses(exchange([text(" \n")], "Go on"), "must contain non-whitespace text");
    refuses(exchange(json!([]), "Go on"), "messages.1: all messages must have non-empty content");
    refuses(request([user("")]), "must have non-empty content");
    refuses(request(json!([])), "messages: at least one message is required");
    refuses(
        hello(json!({"system": [text("")]})),
        "system.0: text content blocks must be non-empty",
    );
}

#[test]
fn blocks_and_messages_in_the_wrong_place() {
    let document = json!({"type": "document", "source": {"type": "file", "file_id": "f"}});
    let cited = with(text("As said"), json!({"citations": [{"type": "char_location"}]}));
    let system = json!({"role": "system", "content": "Be brief"});
    refuses(request([user([call("a")])]), "`tool_use` blocks are not permitted");
    refuses(exchange([result("a")], "Go on"), "`tool_result` blocks are not permitted");
    refuses(exchange([document], "Go on"), "`document` blocks are not permitted");
    refuses(request([user([cited])]), "`citations` are not permitted");
    refuses(request([system.clone(), user("Go")]), "must follow a `user` message");
    refuses(request([user("Go"), system, user("Go")]), "must be last or precede");
    refuses(request([json!({"role": "tool", "content": "x"})]), "messages.0.role: Input should be");
}

#[test]
fn a_prefill() {
    let prefilled = |words: &str| request([user("Go"), assistant(words)]);
    let old_model = json!({"model": "claude-haiku-4-5"});
    refuses(prefilled("Sure"), "does not support assistant message prefill");
    refuses(with(prefilled("Sure "), old_model.clone()), "trailing whitespace");
    accepts(with(prefilled("Sure"), old_model));
}

#[test]
fn forcing_where_it_is_not_possible() {
    let choosing = |model: &str, choice: Value| {
        hello(json!({"model": model, "tools": [tool("look")], "tool_choice": choice}))
    };
    let (any, old) = (json!({"type": "any"}), "claude-haiku-4-5");
    let unsupported = r#"tool_choice: type "tool" and "any" are not supported for this model"#;
    refuses(choosing(MODEL, any.clone()), unsupported);
    refuses(choosing(MODEL, json!({"type": "tool", "name": "look"})), unsupported);
    refuses(choosing(old, json!({"type": "tool", "name": "leap"})), "Tool 'leap' not found");
    let manual = json!({"thinking": {"type": "enabled", "budget_tokens": 1024}});
    refuses(with(choosing(old, any.clone()), manual), "Thinking may not be enabled");
    let serial_none = json!({"type": "none", "disable_parallel_tool_use": true});
    refuses(choosing(MODEL, serial_none), "Extra inputs are not permitted");
    accepts(choosing(old, any));
}

#[test]
fn unknown_fields() {
    let extra = |path: &str| format!("{path}: Extra inputs are not permitted");
    let stray = || json!({"stray": null});
    refuses(hello(stray()), &extra("stray"));
    refuses(request([with(user("Go"), stray())]), &extra("messages.0.stray"));
    refuses(exchange([with(text("Hi"), stray())], "Go on"), &extra("messages.1.content.0.stray"));
    refuses(hello(json!({"tools": [with(tool("look"), stray())]})), &extra("tools.0.stray"));
    for sampling in ["temperature", "top_p", "top_k"] {
        refuses(hello(json!({sampling: 1})), &extra(sampling));
    }
}

#[test]
fn missing_fields_and_bodies_that_are_not_json() {
    for field in ["model", "max_tokens", "messages"] {
        refuses(hello(json!({field: null})), &format!("{field}: Field required"));
    }
    refuses(json!([]), "Input should be a valid dictionary");
    for body in [&b""[..], b"{\"model\":", b"\"\xff\"", "[".repeat(100_000).as_bytes()] {
        assert!(check(body).unwrap_err().to_string().contains("not valid JSON"));
    }
    assert_eq!(check(&vec![0; (128 << 20) + 1]).unwrap_err().status(), 413);
}

#[test]
fn more_than_the_model_holds() {
    let long = with(request([user("x".repeat(700_000))]), json!({"model": "claude-haiku-4-5"}));
    refuses(long, "prompt is too long: 212125 tokens > 200000 maximum");
    refuses(hello(json!({"max_tokens": 128_001})), "max_tokens: 128001 > 128000");
    refuses(hello(json!({"max_tokens": -1})), "greater than or equal to 0");
}

#[test]
fn malformed_tools() {
    let tools = |tools: Value| hello(json!({"tools": tools}));
    let look = |fields: Value| tools(json!([with(tool("look"), fields)]));
    for name in ["a.b", "", &"n".repeat(129)] {
        refuses(tools(json!([tool(name)])), "tools.0.name: String should match pattern");
    }
    refuses(tools(json!([tool("look"), tool("look")])), "Tool names must be unique");
    refuses(look(json!({"input_schema": {"type": "string"}})), "Input should be 'object'");
    refuses(look(json!({"input_schema": {"type": "object", "anyOf": []}})), "at the top level");
    refuses(look(json!({"defer_loading": true})), "All tools cannot be deferred");
    refuses(look(marked(json!({"defer_loading": true}))), "cannot use prompt caching");
    let schema = json!({"type": "object", "required": ["at"]});
    refuses(look(json!({"input_schema": schema, "input_examples": [{}]})), "input_examples.0");
    let reference = json!({"content": [{"type": "tool_reference", "tool_name": "leap"}]});
    refuses(answered_with(reference), "Tool reference 'leap' not found");
}

#[test]
fn schemas_that_cannot_be_enforced() {
    let closed = |properties: Value| json!({"type": "object", "properties": properties, "additionalProperties": false});
    let strict = |name: &str, schema: &Value| {
        with(tool(name), json!({"strict": true, "input_schema": schema}))
    };
    for (property, words) in [
        (json!({"type": "object"}), "'additionalProperties' must be explicitly set to false"),
        (json!({"type": "integer", "minimum": 0}), "'minimum' is not supported"),
        (json!({"type": "array", "items": {"maxLength": 3}}), "'maxLength' is not supported"),
        (json!({"type": "array", "minItems": 2}), "'minItems'"),
        (json!({"oneOf": []}), "'oneOf' is not supported"),
        (json!({"type": "string", "anyOf": []}), "'anyOf' is not supported beside"),
        (json!({"enum": [[1]]}), "'enum'"),
        (json!({"type": "string", "format": "colour"}), "format"),
        (json!({"type": "string", "pattern": r"(a)\1"}), "backreferences"),
        (json!({"$ref": "#"}), "Recursive"),
        (json!({"$ref": "other.json"}), "is not defined"),
    ] {
        let schema = closed(json!({"field": property}));
        let format = json!({"type": "json_schema", "schema": schema});
        refuses(hello(json!({"tools": [strict("look", &schema)]})), words);
        refuses(hello(json!({"output_config": {"format": format}})), words);
        accepts(hello(json!({"tools": [with(strict("look", &schema), json!({"strict": false}))]})));
    }

    let many: Vec<_> = (0..21).map(|n| strict(&format!("t{n}"), &closed(json!({})))).collect();
    refuses(hello(json!({"tools": many})), "Too many strict tools");
    accepts(hello(json!({"tools": many, "model": "claude-opus-5-6"})));
    let optional = closed((0..25).map(|n| (format!("p{n}"), json!({"type": "string"}))).collect());
    refuses(hello(json!({"tools": [strict("look", &optional)]})), "too many optional parameters");
}

#[test]
fn thinking_settings_that_the_model_lacks() {
    let thinking =
        |model: &str, thinking: Value| hello(json!({"model": model, "thinking": thinking}));
    let manual = |budget: u32| json!({"type": "enabled", "budget_tokens": budget});
    let off = || json!({"type": "disabled"});
    refuses(thinking(MODEL, off()), r#""thinking.type.disabled" is not supported"#);
    refuses(thinking(MODEL, manual(1024)), r#""thinking.type.enabled" is not supported"#);
    refuses(thinking("claude-haiku-4-5", manual(1023)), "greater than or equal to 1024");
    refuses(thinking("claude-haiku-4-5", manual(2000)), "`max_tokens` must be greater");
    let effort = |effort: &str| json!({"output_config": {"effort": effort}});
    refuses(with(thinking("claude-opus-5", off()), effort("max")), "with effort");
    refuses(hello(effort("utmost")), "output_config.effort: Input should be");
    accepts(with(thinking("claude-opus-5", off()), effort("high")));
}

#[test]
fn misplaced_cache_markers() {
    let hour = || json!({"cache_control": {"type": "ephemeral", "ttl": "1h"}});
    let four = || vec![marked(text("x")); 4];
    accepts(hello(json!({"system": four()})));
    refuses(marked(hello(json!({"system": four()}))), "A maximum of 4 blocks");
    refuses(with(hello(json!({"system": [marked(text("x"))]})), hour()), "must not come after");
    refuses(with(request([user([marked(text("x"))])]), hour()), "different ttl");
    refuses(answered_with(json!({"content": [marked(text("x"))]})), "within `tool_result.content`");
    let thought = marked(json!({"type": "thinking", "thinking": "", "signature": "S"}));
    refuses(exchange([thought, text("Hi")], "Go on"), "cache_control: Extra inputs");
}
