//! Tools that the provider runs.

use std::num::NonZeroU32;

use dizgin::tools::web::{WebFetch, WebSearch};
use dizgin::{Api, Usage};

use crate::support::*;

fn search(max_uses: u32) -> WebSearch {
    WebSearch::new(NonZeroU32::new(max_uses).unwrap())
}

fn open_search() -> Value {
    json!({"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "patch"}})
}

#[tokio::test]
async fn a_paused_turn_is_sent_back_as_it_is_and_searches_are_billed() {
    let paused = Step::default().block(open_search()).stop_reason("pause_turn");
    let usage = Usage { input: 1000, output: 10, web_searches: 2, ..Usage::default() };
    let mock = mock([paused, done().usage(usage)]);
    let outcome = run(Agent::new(mock.clone())
        .server_tool(search(3))
        .server_tool(WebFetch::new(NonZeroU32::MIN)))
    .await;

    assert_eq!((outcome.status, outcome.steps, outcome.usd), (Status::Answered, 2, mock.bill()));
    assert!(outcome.usd > usd("0.02") && outcome.calls.is_empty());
    assert_eq!(last_blocks(&mock, 1), [open_search()]);
    assert_eq!(
        sent(&mock)[0]["tools"][1],
        json!({"type": "web_search_20260318", "name": "web_search", "max_uses": 3})
    );
}

#[tokio::test]
async fn no_text_is_added_while_the_providers_call_is_open() {
    let mock = mock([call("save", "a").block(open_search()), Step::say("Found."), done()]);
    let agent = World::default()
        .agent(mock.clone())
        .server_tool(search(1))
        .approver(Approver::later())
        .build()
        .unwrap();
    let waiting = agent.run("Go.").await.unwrap();
    let outcome = agent.resume(&waiting.run).say("Do not save.").await.unwrap();

    assert_eq!((outcome.answer.as_deref(), last_blocks(&mock, 1).len()), (Some("Done."), 1));
    assert_eq!(last_blocks(&mock, 2)[0]["text"], "Do not save.");
}

#[tokio::test]
async fn the_fees_of_searches_are_reserved() {
    let mock = mock([done()]);
    let outcome = run(Agent::new(mock.clone()).server_tool(search(30)).max_usd("0.25")).await;
    assert_eq!((outcome.status, sent(&mock).len()), (Status::BudgetLimit, 0));
}

#[test]
fn another_api_refuses_them() {
    let model = ModelSettings { api: Api::OpenAi, ..ModelSettings::new("claude-opus-5-5") }
        .scripted(mock([]));
    assert_has(Agent::new(model).server_tool(search(1)).build().unwrap_err(), "needs its API");
}

#[tokio::test]
async fn the_answer_has_the_text_from_before_a_pause() {
    let mock = mock([Step::say("First. ").stop_reason("pause_turn"), Step::say("Second.")]);
    assert_eq!(
        run(Agent::new(mock).server_tool(search(1))).await.answer.unwrap(),
        "First. Second."
    );
}
