//! The same runs over Chat Completions.

use dizgin::testing::Quirk;
use dizgin::{Api, Model, OpenAi, Price, ToolChoice};

use crate::support::*;

fn price() -> Price {
    Price::new(usd("1"), usd("4"))
}

fn model(name: &str, mock: &Mock) -> Model {
    ModelSettings { api: Api::OpenAi, ..ModelSettings::new(name) }
        .scripted(mock.clone())
        .price(price())
}

#[tokio::test]
async fn calls_get_a_message_each_over_http() {
    let mock = mock([call("look", "Şen").and_call("look", named("bad")), done()])
        .price(price())
        .chunk_bytes(3);
    let server = mock.serve(0).await.unwrap();
    let outcome = run(World::default()
        .agent(OpenAi::at(&server.url(), "local").unwrap().price(price()))
        .system("Be brief."))
    .await;

    assert_eq!((outcome.status, outcome.usd), (Status::Answered, mock.bill()));
    let messages = sent(&mock)[1]["messages"].as_array().unwrap().clone();
    let contents: Vec<_> = messages
        .iter()
        .map(|message| format!("{} {}", message["role"], message["content"]))
        .collect();
    assert_eq!(
        contents,
        [
            r#""system" "Be brief.""#,
            r#""user" "The task.""#,
            r#""assistant" """#,
            r#""tool" "about Şen""#,
            r#""tool" "Error: No such name.""#
        ]
    );
}

#[tokio::test]
async fn each_compatible_servers_habits_give_the_same_run() {
    use Quirk::*;
    let habits: [&[Quirk]; 7] = [
        &[StopBesideCalls],
        &[NoIndex],
        &[IndexAlwaysZero],
        &[NoIds],
        &[ObjectArguments],
        &[WholeCalls],
        &[NoIds, NoIndex, WholeCalls],
    ];
    for quirks in habits {
        let (world, steps) = (
            World::default(),
            [call("save", "a").and_call("save", named("b")), call("save", "c"), done()],
        );
        let outcome =
            run(world.agent(model("local", &mock(steps).quirks(quirks.to_vec()))).approver(yes()))
                .await;
        assert_eq!(outcome.status, Status::Answered, "{quirks:?} {outcome:?}");
        assert_eq!(world.ran(), ["save a", "save b", "save c"], "{quirks:?}");
    }
}

#[tokio::test]
async fn with_no_usage_the_reservation_stays_counted() {
    let mock = mock([done()]).price(price()).quirks([Quirk::NoUsage]);
    let outcome = run(Agent::new(model("local", &mock))).await;
    assert!(outcome.usd.is_zero() && outcome.usd_unconfirmed > mock.bill(), "{outcome:?}");
}

#[tokio::test]
async fn a_truncated_or_filtered_reply_runs_nothing() {
    for reason in ["max_tokens", "refusal"] {
        let (world, mock) = (World::default(), mock([call("look", "a").stop_reason(reason)]));
        let outcome = run(world.agent(model("local", &mock))).await;
        assert_eq!((outcome.status, world.ran().len()), (Status::ModelStopped, 0));
    }
}

#[tokio::test]
async fn settings_take_the_names_that_the_model_knows() {
    let mock = mock([call("look", "a"), done()]);
    run(World::default()
        .agent(model("gpt-5.2", &mock).tool_choice(ToolChoice::Any).parallel_tools(false)))
    .await;
    run(World::default().agent(model("gpt-oss-20b", &mock))).await;

    let (own, other) = (&sent(&mock)[0], &sent(&mock)[2]);
    assert_eq!(
        (&own["tool_choice"], &own["parallel_tool_calls"]),
        (&json!("required"), &json!(false))
    );
    assert!(
        own["max_completion_tokens"].is_u64()
            && other["max_tokens"].is_u64()
            && own["max_tokens"].is_null()
    );
}
