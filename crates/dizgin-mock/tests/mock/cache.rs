//! Here a byte is a token. A turn adds 3 tokens, and having tools 286.

use dizgin_core::{Price, Usd};
use dizgin_mock::{Endpoint, Mock, Step};
use serde_json::{Value, json};

use crate::support::*;

fn model() -> Mock {
    Mock::from_fn(|_| Step::say("Fine").output_tokens(100)).bytes_per_token(1.0)
}

/// The tokens that were uncached, written and read.
fn split(mock: &Mock, request: &Value) -> [u64; 3] {
    let reply = send(mock, request);
    ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]
        .map(|field| reply["usage"][field].as_u64().unwrap_or_else(|| panic!("{reply}")))
}

fn page(bytes: usize) -> Value {
    text(&"x".repeat(bytes))
}

fn usd(amount: &str) -> Usd {
    amount.parse().expect("an amount")
}

#[test]
fn nothing_is_cached_without_a_marker_or_below_the_minimum() {
    for (request, expected) in [
        (request([user([page(997)])]), [1000, 0, 0]),
        (marked(request([user([page(508)])])), [511, 0, 0]),
    ] {
        let mock = model();
        assert_eq!([split(&mock, &request), split(&mock, &request)], [expected; 2]);
    }
    assert_eq!(split(&model(), &marked(request([user([page(509)])]))), [0, 512, 0]);
}

#[test]
fn a_growing_history_reads_what_the_last_request_wrote_and_is_billed_so() {
    let mock = model();
    let longer = [user([page(997)]), assistant([page(97)]), user([page(397)])];
    assert_eq!(split(&mock, &marked(request(&longer[..1]))), [0, 1000, 0]);
    assert_eq!(split(&mock, &marked(request(longer))), [0, 500, 1000]);
    // 1,500 written at $5, 1,000 read at $0.20, 200 out at $20.
    assert_eq!(mock.bill(), usd("0.0117"));
}

#[test]
fn entries_are_written_only_at_markers() {
    let mock = model();
    let ask =
        |system: Value, words: &str| with(request([user(words)]), json!({"system": [system]}));
    assert_eq!(split(&mock, &marked(ask(page(1000), "a"))), [0, 1004, 0]);
    assert_eq!(split(&mock, &ask(marked(page(1000)), "b")), [4, 1000, 0]);
    assert_eq!(split(&mock, &marked(ask(page(1000), "c"))), [0, 4, 1000]);
}

#[test]
fn a_marker_looks_back_twenty_positions() {
    for (added, read) in [(19, 1000), (20, 0)] {
        let mock = model();
        split(&mock, &marked(request([user([page(997)])])));
        let longer = marked(request([user([page(997)]), user(vec![page(1); added])]));
        assert_eq!(split(&mock, &longer)[2], read);
    }
}

#[test]
fn a_run_of_calls_or_results_is_one_position() {
    let mock = model();
    split(&mock, &marked(request([user([page(997)])])));
    let thirty =
        |block: fn(&str) -> Value| (0..30).map(|n| block(&n.to_string())).collect::<Value>();
    let longer = request([user([page(997)]), assistant(thirty(call)), user(thirty(result))]);
    assert_eq!(split(&mock, &marked(longer))[2], 1000);
}

#[test]
fn a_change_voids_its_level_and_the_later_ones() {
    // The name, description and schema take 714 bytes.
    let look = with(tool("look"), json!({"description": "d".repeat(690)}));
    let levels = json!({"tools": [marked(look.clone())], "system": [marked(page(1000))]});
    let original = with(request([user([marked(page(997))])]), levels);
    for (change, read) in [
        (json!({"max_tokens": 500, "tool_choice": {"type": "auto"}}), 3000),
        (json!({"tool_choice": {"type": "none"}}), 2000),
        (json!({"output_config": {"effort": "low"}}), 2000),
        (json!({"thinking": {"type": "adaptive"}}), 2000),
        (json!({"messages": [user([marked(page(997)), image()])]}), 2000),
        (json!({"system": [marked(page(999))]}), 1000),
        (json!({"speed": "fast"}), 1000),
        (json!({"tools": [tool("leap"), marked(look)]}), 0),
        (json!({"model": "claude-opus-5-6"}), 0),
    ] {
        let mock = model();
        assert_eq!(split(&mock, &original), [0, 3000, 0]);
        assert_eq!(split(&mock, &with(original.clone(), change.clone()))[2], read, "{change}");
    }
}

#[test]
fn the_bill_follows_the_providers_multipliers() {
    // 1,000 tokens in at $4 and 100 out at $20 make $0.006.
    for (fields, bill) in [
        (json!({}), "0.006"),
        (json!({"cache_control": {"type": "ephemeral"}}), "0.007"),
        (json!({"cache_control": {"type": "ephemeral", "ttl": "1h"}}), "0.01"),
        (json!({"speed": "fast"}), "0.012"),
        (json!({"speed": "fast", "inference_geo": "us"}), "0.0132"),
        (json!({"model": "local"}), "0"),
    ] {
        let mock = model();
        split(&mock, &with(request([user([page(997)])]), fields.clone()));
        assert_eq!(mock.bill(), usd(bill), "{fields}");
    }
    let mock = model().price(Price::new(usd("1"), usd("10")));
    split(&mock, &request([user([page(997)])]));
    assert_eq!(mock.bill(), usd("0.002"));
}

#[test]
fn counting_is_free_and_agrees_with_the_usage() {
    let mock = model().context_window(10);
    let count =
        |request: &Value| mock.respond(Endpoint::CountTokens, None, request.to_string().into());
    let mut prompt =
        marked(with(request([user([page(997), image()])]), json!({"tools": [tool("a")]})));
    let used: u64 = split(&model(), &prompt).iter().sum();
    assert_eq!(
        body(count(&prompt))["error"]["message"],
        "max_tokens: Extra inputs are not permitted"
    );
    prompt.as_object_mut().unwrap().remove("max_tokens");
    assert_eq!(body(count(&prompt)), json!({"input_tokens": used}));
    assert_eq!(mock.bill(), Usd::ZERO);
}

#[test]
fn a_reply_takes_no_more_room_in_the_next_prompt_than_it_was_billed_for() {
    let input = json!({"path": "ğ\n", "lines": [1, 20], "options": {}, "force": true});
    let step = Step::say("Looking at it").thinking("Hm").and_call("look", input);
    let mock = playing([step, Step::say("Done")]).bytes_per_token(1.0);
    let first = send(&mock, &request([user("Go")]));
    let history =
        [user("Go"), assistant(first["content"].clone()), user([result("toolu_step1_1")])];
    let output = first["usage"]["output_tokens"].as_u64().unwrap();
    assert!(split(&mock, &request(history))[0] <= (3 + 2) + (3 + output) + (3 + 4));
}
