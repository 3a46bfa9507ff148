use std::time::Duration;

use dizgin_core::Usage;
use dizgin_mock::{Mock, Script, Step};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::support::*;

fn streamed(mock: &Mock, fields: Value) -> Vec<Value> {
    events(&drain(post(mock, None, &with(hello(fields), json!({"stream": true})))).0)
}

#[test]
fn a_stream_carries_what_the_whole_reply_holds() {
    let step = Step::say("Şu \"ğ\" harfi").thinking("Hm").and_call("look", json!({"at": "İzmir"}));
    let mock = playing([step]).delta_bytes(1);
    let whole = send(&mock, &hello(json!({})));
    let events = streamed(&mock, json!({}));

    let mut kinds = strings(&events, "/type");
    kinds.dedup();
    let block = ["content_block_start", "content_block_delta", "content_block_stop"];
    let (head, tail) = (["message_start", "ping"], ["message_delta", "message_stop"]);
    assert_eq!(kinds, [&head[..], &block, &block, &block, &tail].concat());

    let joined = |field: &str| strings(&events, &format!("/delta/{field}")).concat();
    assert_eq!(
        whole["content"],
        json!([
            {"type": "thinking", "thinking": joined("thinking"), "signature": joined("signature")},
            {"type": "text", "text": joined("text")},
            {"type": "tool_use", "id": "toolu_step1_1", "name": "look", "input": {"at": "İzmir"},
             "caller": {"type": "direct"}},
        ])
    );
    assert_eq!([joined("text"), joined("partial_json")], ["Şu \"ğ\" harfi", r#"{"at":"İzmir"}"#]);
    assert_eq!([&joined("stop_reason"), whole["stop_reason"].as_str().unwrap()], ["tool_use"; 2]);
    assert_eq!(events[events.len() - 2]["usage"], whole["usage"]);
}

#[tokio::test]
async fn chunks_split_the_bytes_anywhere_and_change_nothing() {
    let (mock, request) = (playing([Step::say("ğğğ")]), hello(json!({"stream": true})));
    let chunks = post(&mock.clone().chunk_bytes(1), None, &request).body;
    let chunks: Vec<_> = chunks.map(Result::unwrap).collect().await;
    assert!(chunks.iter().all(|chunk| chunk.len() == 1));
    assert_eq!(chunks.concat(), drain(post(&mock, None, &request)).0);
}

#[tokio::test(start_paused = true)]
async fn each_delta_waits_for_the_delay() {
    let mock = playing([Step::say("abcdef").delay_ms(100)]).delta_bytes(2).chunk_bytes(5);
    let start = Instant::now();
    post(&mock, None, &hello(json!({"stream": true}))).body.count().await;
    assert_eq!(start.elapsed(), Duration::from_millis(300));
}

#[test]
fn output_stops_at_max_tokens() {
    let step = Step::say("abcdef").and_call("save", json!({"body": "xxxxxxxxxx"}));
    let mock = playing([step]).bytes_per_token(1.0);
    let reply = send(&mock, &hello(json!({"max_tokens": 3})));
    assert_eq!(reply["content"], json!([text("abc")]));
    assert_eq!(
        (&reply["stop_reason"], &reply["usage"]["output_tokens"]),
        (&json!("max_tokens"), &json!(3))
    );

    let events = streamed(&mock, json!({"max_tokens": 21}));
    assert_eq!(strings(&events, "/delta/partial_json").concat(), r#"{"body":"xx"#);
    assert_eq!(strings(&events, "/delta/stop_reason"), ["max_tokens"]);
    assert_eq!(send(&mock, &hello(json!({"max_tokens": 31})))["stop_reason"], "tool_use");
}

#[test]
fn a_stated_size_is_cut_too() {
    let mock = playing([Step::say("abcdefgh").output_tokens(4000)]);
    let reply = send(&mock, &hello(json!({"max_tokens": 1000})));
    assert_eq!(reply["content"], json!([text("ab")]));
    assert_eq!(reply["usage"]["output_tokens"], 1000);
}

#[test]
fn the_window_bounds_the_prompt_and_then_the_reply() {
    let mock = playing([Step::say("abcdef")]).bytes_per_token(1.0);
    let reply = send(&mock.clone().context_window(10), &hello(json!({})));
    assert_eq!(reply["content"], json!([text("ab")]));
    assert_eq!(reply["stop_reason"], "model_context_window_exceeded");
    let refusal = send(&mock.context_window(7), &hello(json!({})));
    assert_eq!(refusal["error"]["message"], "prompt is too long: 8 tokens > 7 maximum");
}

#[test]
fn stated_usage_is_reported_and_billed() {
    let usage =
        Usage { input: 1000, cache_write: 2000, cache_read: 5000, output: 50, web_searches: 1 };
    let mock = playing([Step::say("Hi").usage(usage)]);
    let report = send(&mock, &hello(json!({})))["usage"].take();
    assert_eq!(report["cache_read_input_tokens"], 5000);
    assert_eq!(report["server_tool_use"]["web_search_requests"], 1);
    assert_eq!(mock.bill().to_string(), "$0.026");
}

#[test]
fn a_call_may_have_its_own_id_toolset_and_broken_input() {
    let call = r#"{"tool": "type", "id": "a:1", "toolset": "computer", "raw_input": "{oops"}"#;
    let mock =
        Mock::new(Script::parse(&format!(r#"{{"steps": [{{"calls": [{call}]}}]}}"#)).unwrap());
    let events = streamed(&mock, json!({}));
    let fields = ["/content_block/id", "/content_block/toolset_name", "/delta/partial_json"];
    assert_eq!(fields.map(|field| strings(&events, field).concat()), ["a:1", "computer", "{oops"]);
}

#[test]
fn a_field_that_the_model_sent_is_taken_back_by_another_instance() {
    let novel = with(text("Hi"), json!({"mood": "calm"}));
    let mock = || playing([Step::default().block(novel.clone()), Step::say("Bye")]);
    assert_eq!(send(&mock(), &hello(json!({})))["content"], json!([novel]));
    let history = request([user("Hello"), assistant([novel.clone()]), user("Bye")]);
    assert_eq!(send(&mock(), &history)["content"], json!([text("Bye")]));
}

#[test]
fn a_scripted_pause_leaves_a_history_that_the_api_accepts() {
    for pause in [Step::say("Searching"), Step::default().block(search("s"))] {
        let mock = playing([pause.stop_reason("pause_turn"), Step::say("Found")]);
        let mut history = vec![user("Go")];
        for stop_reason in ["pause_turn", "end_turn"] {
            let reply = send(&mock, &request(history.clone()));
            assert_eq!(reply["stop_reason"], stop_reason, "{reply}");
            history.push(assistant(reply["content"].clone()));
        }
        history.push(user("Thanks"));
        accepts(request(history));
    }
}

#[test]
fn the_us_region_is_reported_and_costs_a_tenth_more() {
    let mock = || playing([Step::say("Hi").usage(Usage { output: 1000, ..Usage::default() })]);
    for (mock, fields, region, bill) in [
        (mock(), json!({}), None, "$0.02"),
        (mock().us_only(), json!({}), Some("us"), "$0.022"),
        (mock(), json!({"inference_geo": "us"}), Some("us"), "$0.022"),
        (mock().us_only(), json!({"inference_geo": "us"}), Some("us"), "$0.022"),
    ] {
        let events = streamed(&mock, fields);
        assert_eq!(strings(&events, "/message/usage/inference_geo"), region.as_slice());
        assert_eq!(mock.bill().to_string(), bill);
    }
}
