use dizgin_mock::{Mock, Step};
use serde_json::{Value, json};

use crate::support::*;

const MOVED: &str = "The block is bound to a different conversation";

/// Adds a reply that thinks and calls, and the call's result.
fn go_on(mut request: Value) -> Value {
    let mock = Mock::from_fn(|_| Step::call("look", json!({"a": 1, "b": 2})).thinking("Hm"));
    let content = send(&mock, &request)["content"].take();
    let answer = user([result(content[1]["id"].as_str().expect("a call has an id"))]);
    request["messages"].as_array_mut().expect("a list").extend([assistant(content), answer]);
    request
}

/// Messages 1, 3 and 5 begin with thinking.
fn three_steps() -> Value {
    go_on(go_on(go_on(hello(json!({"system": "Be brief", "tools": [tool("look")]})))))
}

fn edited(pointer: &str, value: impl Into<Value>) -> Value {
    let mut request = three_steps();
    *request.pointer_mut(pointer).expect("the request has it") = value.into();
    request
}

fn without_thinking(mut request: Value, messages: &[usize]) -> Value {
    for &message in messages {
        request["messages"][message]["content"].as_array_mut().expect("a list").remove(0);
    }
    request
}

#[test]
fn any_change_before_a_thinking_block_is_refused() {
    refuses(edited("/system", "Be brief. It is Monday"), MOVED);
    refuses(edited("/tools/0/description", "Peers."), MOVED);
    refuses(
        edited("/messages/0/content", "A summary"),
        "messages.1.content.0: Invalid `signature`",
    );
    refuses(edited("/messages/2/content/0/content", "[cut]"), "messages.3.content.0");
    refuses(edited("/messages/3/content/1/input/a", 3), "messages.5.content.0");

    let mut trimmed = three_steps();
    trimmed["messages"].as_array_mut().unwrap().drain(1..3);
    refuses(trimmed, MOVED);
}

#[test]
fn a_changed_thinking_block_is_refused() {
    let modified = "blocks in the latest assistant message cannot be modified";
    refuses(edited("/messages/5/content/0/thinking", ""), modified);
    refuses(edited("/messages/1/content/0/thinking", ""), "Invalid `signature`");
    refuses(edited("/messages/5/content/0/signature", ""), "Invalid `signature`");
    refuses(edited("/messages/5/content/0/thinking", Value::Null), "thinking: Field required");
}

#[test]
fn the_oldest_or_newest_thinking_may_go_but_not_the_middle() {
    for left_out in [&[][..], &[1], &[1, 3], &[5], &[3, 5], &[1, 5], &[1, 3, 5]] {
        accepts(go_on(without_thinking(three_steps(), left_out)));
    }
    refuses(without_thinking(three_steps(), &[3]), MOVED);
}

#[test]
fn thinking_that_was_left_out_cannot_come_back() {
    let mut request = go_on(without_thinking(three_steps(), &[5]));
    request["messages"][5] = three_steps()["messages"][5].take();
    refuses(request, "messages.7.content.0: Invalid `signature`");
}

#[test]
fn spelling_markers_and_other_parameters_do_not_matter() {
    accepts(edited("/system", [marked(text("Be brief"))]));
    accepts(edited("/messages/0/content", [marked(text("Hello"))]));
    accepts(edited("/messages/1/content/1/input", json!({"b": 2, "a": 1})));
    accepts(edited("/messages/2/content/0/content", [text("seen")]));
    accepts(edited(
        "/tools",
        [marked(tool("look")), with(tool("x"), json!({"defer_loading": true}))],
    ));
    accepts(with(
        three_steps(),
        json!({"model": "claude-opus-5-6", "tool_choice": {"type": "none"}}),
    ));
    assert_eq!(dizgin_mock::check(format!("{:#}", three_steps()).as_bytes()), Ok(()));
}

#[test]
fn a_changed_prefix_passes_where_the_api_does_not_check_it() {
    let changed = || edited("/system", "Be thorough");
    let binding = json!({"prefix_mismatch_behavior": "drop_block"});
    accepts(with(changed(), json!({"model": "claude-opus-5"})));
    accepts(with(changed(), json!({"thinking": {"type": "adaptive", "block_binding": binding}})));
    accepts(without_thinking(changed(), &[1, 3, 5]));
}

#[test]
fn a_turn_may_not_end_in_thinking() {
    let thought = json!({"type": "thinking", "thinking": "", "signature": "S"});
    refuses(
        request([user("Go"), assistant([text("Well"), thought]), user("Go on")]),
        "messages.1: The final block in an assistant message cannot be `thinking`",
    );
}
