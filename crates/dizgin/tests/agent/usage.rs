//! All that a provider reports of a reply's cost is entered.

use axum::routing::post;
use dizgin::testing::Quirk;
use dizgin::{Anthropic, OpenAi, Price};

use crate::support::*;

/// The address of a server that answers every request with these events.
async fn streaming(events: &[Value]) -> String {
    let body: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    let reply = post(async move || ([("content-type", "text/event-stream")], body));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(reply)).into_future());
    address
}

/// What a reply with this usage costs on Opus 5.5.
async fn on_messages(usage: Value) -> Usd {
    let address = streaming(&[
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 1000}}}),
        json!({"type": "content_block_start", "content_block": {"type": "text", "text": "Done."}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}),
        json!({"type": "message_stop"}),
    ])
    .await;
    run(Agent::new(Anthropic::at(&address, "claude-opus-5-5").unwrap())).await.usd
}

/// What a reply whose last chunk has these fields costs at $4 and $20.
async fn on_completions(last: Value) -> Usd {
    let said = json!({"choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}]});
    let model = OpenAi::at(&streaming(&[said, last]).await, "hosted").unwrap();
    run(Agent::new(model.price(Price::new(usd("4"), usd("20"))))).await.usd
}

#[tokio::test]
async fn thinking_that_only_the_total_shows_is_output() {
    let usage = json!({"prompt_tokens": 200, "completion_tokens": 20, "total_tokens": 3220});
    assert_eq!(on_completions(json!({"usage": usage})).await, usd("0.0612"));
}

#[tokio::test]
async fn the_cap_holds_although_max_tokens_does_not_bound_the_thinking() {
    for cap in ["0.10", "0.27", "1"] {
        let thinker = Mock::from_fn(|request| call("look", request.cue.index).output_tokens(3020));
        let (model, mock) = on_chat(thinker.quirks([Quirk::ThinkingOutsideCompletion]));
        let outcome = run(World::default().agent(model).max_usd(cap)).await;
        assert!(mock.bill() <= usd(cap), "{} under {cap}", mock.bill());
        assert_eq!(outcome.usd, mock.bill());
    }
}

#[tokio::test]
async fn cache_writes_and_groqs_usage_are_priced() {
    for quirk in [Quirk::CacheWrites, Quirk::UsageUnderXGroq] {
        let (model, mock) = on_chat(mock([call("page", "a"), done()]).quirks([quirk]));
        let outcome = run(World::default().agent(model)).await;
        assert_eq!((outcome.usd, outcome.usd_unconfirmed), (mock.bill(), Usd::ZERO), "{quirk:?}");
    }
}

#[tokio::test]
async fn each_iteration_is_priced_at_its_own_model() {
    let iterations = json!([
        {"type": "compaction", "input_tokens": 10_000, "output_tokens": 500},
        {"type": "advisor_message", "model": "claude-fable-5-1", "input_tokens": 1000, "output_tokens": 100},
        {"type": "message", "input_tokens": 1000, "output_tokens": 100},
    ]);
    let cost = on_messages(json!({"output_tokens": 100, "iterations": iterations})).await;
    assert_eq!(cost, usd("0.05") + usd("0.015") + usd("0.006"));
}

#[tokio::test]
async fn a_reported_tier_and_an_hours_cache_write_are_priced() {
    assert_eq!(on_messages(json!({"output_tokens": 100, "speed": "fast"})).await, usd("0.012"));
    let hour = json!({"output_tokens": 100, "cache_creation_input_tokens": 1000,
        "cache_creation": {"ephemeral_1h_input_tokens": 1000}});
    assert_eq!(on_messages(hour).await, usd("0.014"));
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 100});
    let priority = json!({"usage": usage, "service_tier": "priority"});
    assert_eq!(on_completions(priority).await, usd("0.012"));
}

#[tokio::test]
async fn a_region_that_the_workspace_chose_is_priced_and_reserved() {
    let mock = endless().us_only();
    let outcome = run(World::default().agent(mock.clone()).max_usd("0.50")).await;
    // Each request's cost is rounded up.
    let excess = outcome.usd - mock.bill();
    assert!(
        mock.bill() <= outcome.usd && excess < Usd::from_nanos(100) && outcome.usd <= usd("0.50")
    );
}

#[tokio::test]
async fn a_cost_that_the_server_states_is_a_floor() {
    let stating = |field: &str, value: Value| {
        on_completions(
            json!({"usage": {"prompt_tokens": 1000, "completion_tokens": 100, field: value}}),
        )
    };
    assert_eq!(stating("cost", json!(0.02)).await, usd("0.02"));
    assert_eq!(stating("cost", json!(0.001)).await, usd("0.006"));
    assert_eq!(stating("cost_in_usd_ticks", json!(300_000_000)).await, usd("0.03"));
}

#[test]
fn a_price_of_zero_is_suggested_only_for_a_local_server() {
    let advice =
        |url| Agent::new(OpenAi::at(url, "unknown").unwrap()).build().unwrap_err().to_string();
    assert!(!advice("https://llm.example/v1").contains("input = 0"));
    assert_has(advice("http://localhost:11434"), "input = 0");
}
