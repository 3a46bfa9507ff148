//! What is sent, and what follows when a request fails.

use std::num::NonZeroU64;

use dizgin::{Attachment, Effort, Env, Model, Price, Thinking, ToolChoice, UserMessage, input};

use crate::support::*;

/// The smallest PNG header, which is all that tells its type.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";

fn model(name: &str, mock: &Mock) -> Model {
    ModelSettings::new(name).scripted(mock.clone())
}

#[tokio::test]
async fn caching_is_on_and_each_request_starts_with_the_last_ones_bytes() {
    let mock = mock([call("page", 1), call("page", 2), done()]);
    let agent = || World::default().agent(mock.clone()).system("Be brief.");
    let outcome = run(agent()).await;
    run(agent()).await;

    assert!(outcome.usage.cache_read > 1800, "{:?}", outcome.usage);
    let bodies: Vec<_> = mock
        .requests()
        .into_iter()
        .map(|request| String::from_utf8(request.body.into()).unwrap())
        .collect();
    let history = |body: &str| body[..body.find(r#"]}],"max_tokens""#).unwrap()].to_owned();
    assert!(
        bodies[1].starts_with(&history(&bodies[0])) && bodies[2].starts_with(&history(&bodies[1]))
    );
    assert_eq!(history(&bodies[0]), history(&bodies[3]), "another run has the same prefix");
}

#[tokio::test]
async fn settings_reach_the_wire() {
    let mock = mock([done()]);
    let model = model("claude-haiku-5-5", &mock)
        .effort(Effort::Low)
        .thinking(Thinking::Disabled)
        .parallel_tools(false)
        .max_tokens(900);
    run(World::default().agent(model.extra("metadata", json!({"user_id": "u"})))).await;

    let body = &sent(&mock)[0];
    assert_eq!(body["tool_choice"], json!({"type": "auto", "disable_parallel_tool_use": true}));
    assert_eq!(
        (&body["thinking"], &body["output_config"]),
        (&json!({"type": "disabled"}), &json!({"effort": "low"}))
    );
    assert_eq!((&body["max_tokens"], &body["metadata"]["user_id"]), (&json!(900), &json!("u")));
}

#[tokio::test]
async fn forcing_applies_to_the_first_step_only() {
    let choices = [
        (ToolChoice::Any, json!({"type": "any"})),
        (ToolChoice::Tool("look".into()), json!({"type": "tool", "name": "look"})),
    ];
    for (choice, wire) in choices {
        let mock = mock([call("look", "a"), done()]);
        run(World::default().agent(model("claude-haiku-5-5", &mock).tool_choice(choice))).await;
        assert_eq!(
            (&sent(&mock)[0]["tool_choice"], &sent(&mock)[1]["tool_choice"]),
            (&wire, &Value::Null)
        );
    }
}

#[tokio::test]
async fn a_model_that_refuses_forcing_is_asked_in_words_and_checked() {
    let mock = mock([Step::say("I need no tool."), call("look", "a"), done()]);
    let model = model("claude-opus-5-5", &mock).tool_choice(ToolChoice::Tool("look".into()));
    let outcome = run(World::default().agent(model)).await;

    assert_eq!((outcome.answer.as_deref(), outcome.steps), (Some("Done."), 3));
    assert_has(&last_blocks(&mock, 0)[1], "Call the tool `look`");
}

#[tokio::test]
async fn with_tool_choice_none_no_call_runs_even_if_the_server_makes_one() {
    let (world, mock) = (World::default(), mock([call("look", "a"), done()]));
    run(world.agent(Model::from(mock.clone()).tool_choice(ToolChoice::None))).await;
    assert_eq!((&sent(&mock)[0]["tool_choice"], world.ran().len()), (&json!({"type": "none"}), 0));
}

#[test]
fn settings_that_would_be_refused_or_unpriced_fail_before_anything_is_sent() {
    let mock = mock([]);
    let error = |model: Model| World::default().agent(model).build().unwrap_err();
    let opus = || model("claude-opus-5-5", &mock);
    assert_has(error(model("claude-opus-55", &mock)), "did you mean `claude-opus-5-5`");
    assert_has(error(opus().thinking(Thinking::Disabled)), "thinking");
    assert_has(error(opus().max_tokens(200_000)), "Lower max_tokens");
    assert_has(error(opus().extra("max_tokens", 9)), "the budget depends on it");
    assert_has(error(opus().extra("speed", "fast")), "State that price");
    assert_has(error(opus().tool_choice(ToolChoice::Tool("lok".into()))), "did you mean `look`");
    assert_has(Agent::new(opus()).max_usd("0,25").build().unwrap_err(), "decimal point");
    assert!(
        Agent::new(opus().extra("speed", "fast").price(Price::new(usd("8"), usd("40"))))
            .build()
            .is_ok()
    );
}

#[tokio::test]
async fn a_rejection_is_retried_for_free() {
    let mock = mock([done().fault(Fault::retry_after(429, 0)).fault(Fault::retry_after(529, 0))]);
    let outcome = run(Agent::new(mock.clone())).await;
    assert_eq!(
        (outcome.status, outcome.usd, outcome.usd_unconfirmed),
        (Status::Answered, mock.bill(), Usd::ZERO)
    );
    assert_eq!(sent(&mock).len(), 3);
}

#[tokio::test]
async fn a_run_that_cannot_reach_its_model_fails_after_four_retries_and_can_be_resumed() {
    let mock = mock([(0..5).fold(done(), |step, _| step.fault(Fault::retry_after(500, 0)))]);
    let agent = Agent::new(mock.clone()).build().unwrap();
    let outcome = agent.run("Go.").await.unwrap();
    assert_eq!((outcome.status, sent(&mock).len()), (Status::Failed, 5));
    assert_eq!(agent.resume(&outcome.run).await.unwrap().status, Status::Answered);
}

#[tokio::test]
async fn a_wrong_key_is_not_retried() {
    let mock = mock([done().fault(Fault::status(401))]);
    let outcome = run(Agent::new(mock.clone())).await;
    assert_eq!((outcome.status, sent(&mock).len()), (Status::Failed, 1));
    assert_has(outcome.reason.unwrap(), "check the API key");
}

#[tokio::test]
async fn a_stream_that_breaks_ends_errs_or_stalls_is_retried_and_its_cost_counted() {
    let runs = [Fault::Broken, Fault::Eof, Fault::Error, Fault::Stalled].map(|fault| async {
        let (world, mock) = (
            World::default(),
            mock([call("look", "a").and_say("Let me see.").fault(fault), done()]),
        );
        let server = mock.serve(0).await.unwrap();
        let settings = ModelSettings {
            base_url: Some(server.url()),
            stall_seconds: NonZeroU64::new(2),
            ..ModelSettings::new("claude-opus-5-5")
        };
        let outcome = run(world.agent(settings.connect(&Env::default()).unwrap())).await;

        assert_eq!((outcome.status, outcome.steps, world.ran().len()), (Status::Answered, 2, 1));
        assert!(
            outcome.usd < mock.bill() && mock.bill() < outcome.usd + outcome.usd_unconfirmed,
            "{outcome:?}"
        );
    });
    futures_util::future::join_all(runs).await;
}

#[tokio::test]
async fn a_stream_that_keeps_sending_is_ended_by_the_time_limit() {
    let mock = mock([Step::say("word ".repeat(5000)).delay_ms(50)]);
    let outcome =
        run(Agent::new(mock).limits(Limits { max_minutes: 0.005, ..Limits::default() })).await;
    assert_eq!((outcome.status, outcome.answer), (Status::TimeLimit, None));
}

#[tokio::test]
async fn attachments_come_before_the_task_and_pictures_are_counted_first() {
    let files = [(&b"a,b\n1,2"[..], "t.csv"), (PNG, "p.png"), (b"%PDF-1.7\n", "d.pdf")];
    let attachments: Vec<Attachment> =
        files.iter().map(|(bytes, name)| input::attachment(bytes, name).unwrap()).collect();
    let mock = mock([done()]);
    let agent = Agent::new(mock.clone()).max_usd("0.25").build().unwrap();
    let outcome = agent.run(UserMessage { text: "Compare.".into(), attachments }).await.unwrap();

    assert_eq!(outcome.status, Status::Answered);
    assert_eq!(mock.requests()[0].endpoint, Endpoint::CountTokens);
    let blocks = last_blocks(&mock, 0);
    assert_eq!(
        blocks.iter().map(|block| block["type"].clone()).collect::<Vec<_>>(),
        ["text", "image", "document", "text"]
    );
    assert_eq!(blocks[0]["text"], "<file name=\"t.csv\">\na,b\n1,2\n</file>");
    assert_eq!(blocks[1]["source"]["media_type"], "image/png");
    assert_has(
        input::attachment(b"PK\x03\x04\0\0", "x.zip").unwrap_err(),
        "x.zip is not UTF-8 text, a PDF",
    );
}

#[tokio::test]
async fn a_wait_longer_than_the_run_has_left_fails_it_at_once() {
    let outcome = run(Agent::new(mock([done().fault(Fault::retry_after(429, 86_400))]))).await;
    assert_eq!(outcome.status, Status::Failed);
    assert_has(outcome.reason.unwrap(), "86400 seconds");
}
