//! How calls are run and answered.

use std::sync::Arc;
use std::time::Duration;

use CallOutcome::{Error, NotRun, Ok as Ran, Repeat, Unknown};
use dizgin::Context;
use dizgin::testing::Call;
use tokio::sync::{Barrier, Notify};

use crate::support::*;

#[tokio::test]
async fn two_calls_in_one_reply_get_two_results_in_one_message() {
    let mock = mock([call("look", "Ahri").and_call("look", named("Lux")), done()]);
    let outcome = run(World::default().agent(mock.clone())).await;

    assert_eq!((outcome.status, outcome.steps), (Status::Answered, 2));
    assert_eq!(
        last_blocks(&mock, 1),
        [
            json!({"type": "tool_result", "tool_use_id": "toolu_step1_1", "content": "about Ahri"}),
            json!({"type": "tool_result", "tool_use_id": "toolu_step1_2", "content": "about Lux"}),
        ]
    );
    assert_eq!((outcome.usd, outcome.usd_unconfirmed), (mock.bill(), Usd::ZERO));
}

#[tokio::test]
async fn an_answer_with_no_call_lists_no_tools() {
    let outcome = run(World::default().agent(mock([done()]))).await;
    assert_eq!(
        (outcome.answer.as_deref(), outcome.calls.len(), outcome.reason),
        (Some("Done."), 0, None)
    );
}

#[tokio::test]
async fn neighbouring_reads_run_together_and_a_write_runs_alone_between_them() {
    let (world, pair) = (World::default(), Arc::new(Barrier::new(2)));
    let meet = {
        let world = world.clone();
        move |Name { name }| {
            let (world, pair) = (world.clone(), pair.clone());
            async move {
                pair.wait().await;
                world.note(format!("meet {}", &name[..1]));
                Ok::<_, ToolError>(name)
            }
        }
    };
    let step = [("meet", "a2"), ("save", "x"), ("meet", "b1"), ("meet", "b2")]
        .into_iter()
        .fold(call("meet", "a1"), |step, (tool, name)| step.and_call(tool, named(name)));
    let mock = mock([step, done()]);
    run(world.agent(mock.clone()).tool(Tool::new("meet", "Meets.", meet).read()).approver(yes()))
        .await;

    assert_eq!(world.ran(), ["meet a", "meet a", "save x", "meet b", "meet b"]);
    let results: Vec<_> =
        last_blocks(&mock, 1).iter().map(|block| block["content"].clone()).collect();
    assert_eq!(results, ["a1", "a2", "saved x", "b1", "b2"]);
}

#[tokio::test]
async fn a_malformed_call_is_put_to_nobody_and_the_model_is_told_why() {
    let unreadable = Call { raw_input: Some("{\"name\": ".into()), ..Call::new("save", json!({})) };
    let mut step = Step::call("save", json!({"name": 5})).and_call("sav", named("x"));
    step.calls.push(unreadable);
    let (world, mock) = (World::default(), mock([step, done()]));
    let outcome = run(world.agent(mock.clone()).approver(Approver::later())).await;

    assert_eq!((outcome.status, outcomes(&outcome)), (Status::Answered, vec![Error; 3]));
    assert!(world.ran().is_empty());
    let told = last_blocks(&mock, 1);
    for (block, phrase) in told.iter().zip(["at /name", "did you mean `save`", "INVALID_JSON"]) {
        assert_eq!(block["is_error"], true);
        assert_has(&block["content"], phrase);
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_and_a_time_out_are_results_and_the_run_goes_on() {
    async fn boom(Name { name }: Name) -> Result<String, ToolError> {
        panic!("no {name}")
    }
    let hang = |_: Name| std::future::pending::<Result<String, ToolError>>();
    let mock = mock([call("boom", "fuel").and_call("hang", named("x")), done()]);
    let agent = Agent::new(mock.clone())
        .limits(Limits { max_minutes: 1e6, ..Limits::default() })
        .tool(Tool::new("boom", "Panics.", boom).read())
        .tool(
            Tool::new("hang", "Hangs.", hang)
                .approval(Approval::Allow)
                .timeout(Duration::from_secs(3)),
        );
    let outcome = run(agent).await;

    assert_eq!((outcome.status, outcomes(&outcome)), (Status::Answered, vec![Error, Unknown]));
    assert_has(result(&mock, 1), "panicked: no fuel");
    assert_has(&last_blocks(&mock, 1)[1], "Its effect is unknown");
}

#[tokio::test]
async fn ahri_lux_ahri_runs_twice_and_reports_one_repeat() {
    let (world, mock) = (
        World::default(),
        mock([call("look", "Ahri"), call("look", "Lux"), call("look", "Ahri"), done()]),
    );
    let outcome = run(world.agent(mock.clone())).await;

    assert_eq!(world.ran(), ["look Ahri", "look Lux"]);
    assert_eq!(outcomes(&outcome), [Ran, Ran, Repeat]);
    assert_has(result(&mock, 3), "step 1");
}

#[tokio::test]
async fn a_call_is_no_repeat_once_a_write_has_come_between() {
    let world = World::default();
    let steps =
        [call("look", "a"), call("save", "b"), call("look", "a"), call("save", "b"), done()];
    let outcome = run(world.agent(mock(steps)).approver(yes())).await;
    assert_eq!(outcomes(&outcome), [Ran, Ran, Ran, Repeat]);
}

#[tokio::test]
async fn a_read_always_runs_and_an_unchanged_result_is_one_line() {
    let (world, mock) =
        (World::default(), mock([call("status", "job"), call("status", "job"), done()]));
    run(Agent::new(mock.clone()).tool(world.tool("status", |_| "busy ".repeat(500)).read())).await;

    assert_eq!(world.ran().len(), 2);
    assert_has(result(&mock, 2), "Unchanged since");
    assert!(result(&mock, 2).len() < 400);
}

#[tokio::test]
async fn a_tool_sees_the_labels_and_its_key() {
    let whoami = |_: Name, context: Context| async move {
        Ok::<_, ToolError>(format!("{} {}", context.labels["user"], context.key))
    };
    let mock = mock([call("whoami", "x"), done()]);
    let agent =
        Agent::new(mock.clone()).tool(Tool::with_context("whoami", "Says who.", whoami).read());
    let outcome = agent.build().unwrap().run("Who?").label("user", "u-17").await.unwrap();

    assert_eq!(result(&mock, 1), format!("u-17 {}-1-1", outcome.run));
    assert!(!sent(&mock)[0].to_string().contains("u-17"));
}

#[tokio::test]
async fn after_a_cancel_a_new_message_follows_a_result_for_every_call() {
    let (world, started) = (World::default(), Arc::new(Notify::new()));
    let signal = started.clone();
    let slow = move |_: Name| {
        signal.notify_one();
        std::future::pending::<Result<String, ToolError>>()
    };
    let step = call("look", "a").and_call("slow", named("b")).and_call("save", named("c"));
    let mock = mock([step, done()]);
    let agent = world
        .agent(mock.clone())
        .tool(Tool::new("slow", "Hangs.", slow))
        .approver(yes())
        .build()
        .unwrap();
    let running = agent.run("Go.").start().await.unwrap();
    started.notified().await;
    running.cancel();
    let cancelled = running.await.unwrap();
    assert_eq!(
        (cancelled.status, outcomes(&cancelled)),
        (Status::Cancelled, vec![Ran, Unknown, NotRun])
    );

    let outcome = agent.resume(&cancelled.run).say("Never mind.").await.unwrap();
    assert_eq!((outcome.status, world.ran()), (Status::Answered, vec!["look a".to_owned()]));
    let told = last_blocks(&mock, 1);
    for (block, phrase) in
        told.iter().zip(["about a", "effect is unknown", "Not run", "Never mind."])
    {
        assert_has(block, phrase);
    }
    assert_eq!(told.len(), 4);
}

#[tokio::test]
async fn missing_and_repeated_call_ids_are_repaired() {
    let with_id =
        |id: &str, name: &str| Call { id: Some(id.into()), ..Call::new("look", named(name)) };
    let first = Step {
        calls: vec![with_id("", "a"), with_id("same", "b"), with_id("same", "c")],
        ..Step::default()
    };
    let second =
        Step { calls: vec![with_id("same", "d"), with_id("not legal!", "e")], ..Step::default() };
    let outcome = run(World::default().agent(mock([first, second, done()]))).await;
    assert_eq!((outcome.status, outcomes(&outcome)), (Status::Answered, vec![Ran; 5]));
}

#[test]
fn unusable_tools_are_refused_before_anything_is_sent() {
    let world = World::default();
    let error = |tool: Tool| world.agent(mock([])).tool(tool).build().unwrap_err();
    assert_has(error(world.tool("look", str::to_owned)), "two tools are named `look`");
    assert_has(error(world.tool("a.b", str::to_owned)), "Rename it");
    assert_has(error(world.tool("recall", str::to_owned)), "built-in");
    let bare = Tool::new("bare", "Takes text.", |text: String| async { Ok::<_, ToolError>(text) });
    assert_has(error(bare), "must be an object");
}

#[tokio::test]
async fn a_number_that_reading_would_change_is_refused_and_any_other_passes() {
    let kept = [
        "18446744073709551615",
        "0.30000000000000004",
        "1.50000000000000000000",
        "\"\\\" 100000000000000000001\"",
    ];
    let changed =
        ["100000000000000000001", "1234567890123456.78", "[1, -0.12345678901234567891e3]"];
    let call = |number| Call {
        raw_input: Some(format!(r#"{{"name": "a", "n": {number}}}"#)),
        ..Call::new("look", json!({}))
    };
    let mock = mock([
        Step { calls: kept.iter().chain(&changed).map(call).collect(), ..Step::default() },
        done(),
    ]);
    let outcome = run(World::default().agent(mock.clone())).await;

    assert_eq!(outcomes(&outcome), [&[Ran; 4][..], &[Error; 3]].concat());
    assert_has(&last_blocks(&mock, 1)[4], "100000000000000000001 has too many digits");
}
