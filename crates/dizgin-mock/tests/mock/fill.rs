use std::collections::HashSet;

use dizgin_mock::{Endpoint, Mock, Script, Step};
use serde_json::{Value, json};

use crate::support::*;

fn stream(step: &Step, endpoint: Endpoint, max_tokens: u64) -> Vec<Value> {
    let request = hello(json!({"stream": true, "max_tokens": max_tokens}));
    events(&drain(playing([step.clone()]).respond(endpoint, None, request.to_string().into())).0)
}

#[test]
fn a_filled_text_has_its_size_on_the_wire_and_in_the_history() {
    let script = r#"{"steps": [{"say": "Özet:", "fill_tokens": 1500}, "Bye"]}"#;
    let mock = Mock::new(Script::parse(script).unwrap());
    let reply = send(&mock, &hello(json!({})));
    let said = reply["content"][0]["text"].as_str().unwrap();
    assert!(said.starts_with("Özet: ") && said.len() == 4950, "{said}");
    assert!(said.split(' ').collect::<HashSet<_>>().len() > 20);
    assert_eq!(reply["usage"]["output_tokens"], 1500);

    let history = request([user("Hello"), assistant(reply["content"].clone()), user("Go")]);
    assert_eq!(send(&mock, &history)["usage"]["input_tokens"], 5 + (3 + 1500) + 4);
}

#[test]
fn calls_with_no_words_are_filled_with_thinking_that_is_taken_back() {
    let mock = playing([Step::call("look", json!({})).fill_tokens(1000)]);
    let reply = send(&mock, &hello(json!({})));
    assert_eq!(strings(reply["content"].as_array().unwrap(), "/type"), ["thinking", "tool_use"]);
    assert_eq!(reply["usage"]["output_tokens"], 1000);
    let results = user([result("toolu_step1_1")]);
    accepts(request([user("Hello"), assistant(reply["content"].clone()), results]));
}

#[test]
fn a_reply_that_is_long_enough_is_not_filled() {
    let reply = send(&playing([Step::say("Long enough").fill_tokens(2)]), &hello(json!({})));
    assert_eq!(reply["content"], json!([text("Long enough")]));
}

#[test]
fn a_filled_text_is_cut_at_max_tokens() {
    let step = Step::call("look", json!({})).and_say("So").fill_tokens(8000);
    let said = |events: &[Value]| strings(events, "/delta/text").concat();
    let [whole, cut] = [8000, 1000].map(|limit| stream(&step, Endpoint::Messages, limit));
    assert_eq!(strings(&whole, "/delta/stop_reason"), ["tool_use"]);
    assert_eq!(strings(&cut, "/delta/stop_reason"), ["max_tokens"]);
    assert_eq!(strings(&cut, "/content_block/type"), ["text"]);
    assert!(said(&whole).starts_with(&said(&cut)));
    assert!(said(&cut).len().abs_diff(3300) < 4);
}

#[test]
fn a_cut_inside_a_call_leaves_broken_json_on_both_apis() {
    let step = Step::call("save", json!({"body": "x".repeat(3300)})).fill_tokens(1500);
    let arguments = "/choices/0/delta/tool_calls/0/function/arguments";
    for (endpoint, input, reason, expected) in [
        (Endpoint::Messages, "/delta/partial_json", "/delta/stop_reason", "max_tokens"),
        (Endpoint::ChatCompletions, arguments, "/choices/0/finish_reason", "length"),
    ] {
        for max_tokens in [1000, 1499] {
            let events = stream(&step, endpoint, max_tokens);
            let input = strings(&events, input).concat();
            assert!(input.starts_with(r#"{"body":"xxx"#), "{input}");
            assert!(serde_json::from_str::<Value>(&input).unwrap_err().is_eof());
            assert_eq!(strings(&events, reason), [expected]);
        }
    }
}
