use dizgin_core::{Cue, Usd};
use dizgin_mock::{Endpoint, Fault, Script, Step};
use serde_json::json;

use crate::support::*;

fn failing(fault: Fault) -> dizgin_mock::Mock {
    playing([Step::say("x".repeat(100)).fault(fault)]).bytes_per_token(1.0).delta_bytes(10)
}

#[test]
fn each_fault_strikes_its_attempt_and_then_the_reply_comes() {
    let mock = playing([Step::say("Hi").fault(Fault::status(529)).fault(Fault::status(500))]);
    let status = |cue| post(&mock, cue, &hello(json!({}))).status;
    let cued = [2, 1, 0, 0].map(|attempt| status(Some(Cue { attempt, ..Cue::default() })));
    assert_eq!(cued, [200, 500, 529, 529]);
    assert_eq!([None, None, None].map(status), [529, 500, 200]);
}

#[test]
fn a_rejection_names_its_kind_and_is_free() {
    let mock = failing(Fault::retry_after(429, 7));
    let response = post(&mock, None, &hello(json!({"stream": true})));
    assert_eq!(response.status, 429);
    assert!(response.headers.contains(&("retry-after", "7".into())));
    assert_eq!(body(response)["error"]["type"], "rate_limit_error");
    assert_eq!(mock.bill(), Usd::ZERO);
}

#[test]
fn a_stream_is_cut_after_one_delta_and_billed_that_far() {
    for (fault, last_event, end) in [
        (Fault::Broken, None, End::Broken),
        (Fault::Eof, None, End::Clean),
        (Fault::Stalled, None, End::Silence),
        (Fault::Error, Some("error"), End::Clean),
    ] {
        let mock = failing(fault);
        let (bytes, actual_end) = drain(post(&mock, None, &hello(json!({"stream": true}))));
        let sent = ["message_start", "ping", "content_block_start", "content_block_delta"];
        assert_eq!(strings(&events(&bytes), "/type"), [&sent, last_event.as_slice()].concat());
        assert_eq!(actual_end, end);
        // 8 tokens in at $4, and 10 out at $20.
        assert_eq!(mock.bill().to_string(), "$0.000232");
    }
}

#[test]
fn a_reply_that_is_not_streamed_fails_too() {
    for (fault, end) in
        [(Fault::Broken, End::Broken), (Fault::Eof, End::Clean), (Fault::Stalled, End::Silence)]
    {
        let (bytes, actual_end) = drain(post(&failing(fault), None, &hello(json!({}))));
        assert!(serde_json::from_slice::<serde_json::Value>(&bytes).unwrap_err().is_eof());
        assert_eq!(actual_end, end);
    }
    assert_eq!(post(&failing(Fault::Error), None, &hello(json!({}))).status, 529);
}

#[test]
fn a_fault_does_not_hide_a_bad_request() {
    assert_eq!(post(&failing(Fault::status(529)), None, &request([user("")])).status, 400);
}

#[test]
fn an_early_error_is_the_only_event_and_is_free() {
    let script = Script::parse(r#"{"steps": [{"say": "Hi", "faults": ["early_error"]}]}"#).unwrap();
    assert_eq!(serde_json::to_value(&script).unwrap()["steps"][0]["faults"][0], "early_error");
    for endpoint in [Endpoint::Messages, Endpoint::ChatCompletions] {
        let mock = dizgin_mock::Mock::new(script.clone());
        let request = hello(json!({"stream": true})).to_string();
        let response = mock.respond(endpoint, None, request.into());
        assert_eq!(response.status, 200);
        let events = events(&drain(response).0);
        assert_eq!((events.len(), strings(&events, "/error/type")), (1, vec!["overloaded_error"]));
        assert_eq!(mock.bill(), Usd::ZERO);
    }
    assert_eq!(post(&failing(Fault::EarlyError), None, &hello(json!({}))).status, 529);
}

#[test]
fn the_first_counts_get_one_fault_each() {
    let faults = [Fault::status(529), Fault::retry_after(429, 3), Fault::Broken];
    let mock = playing([Step::say("Hi")]).count_faults(faults);
    assert_eq!(post(&mock, None, &hello(json!({}))).status, 200);

    let request = json!({"model": MODEL, "messages": [user("Hello")]});
    let count = || mock.respond(Endpoint::CountTokens, None, request.to_string().into());
    assert_eq!(count().status, 529);
    assert!(count().headers.contains(&("retry-after", "3".into())));
    assert_eq!(drain(count()).1, End::Broken);
    assert_eq!(body(count()), json!({"input_tokens": 5}));
}
