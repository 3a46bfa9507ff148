//! Steps, errors, cycles and tokens.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::support::*;

#[tokio::test]
async fn with_no_steps_nothing_is_sent() {
    let mock = mock([done()]);
    let outcome = run(Agent::new(mock.clone()).max_steps(0)).await;
    assert_eq!((outcome.status, mock.requests().len()), (Status::StepLimit, 0));
}

#[tokio::test]
async fn a_write_asked_for_in_the_last_step_is_offered_and_run_only_at_the_resume() {
    let world = World::default();
    let asked = world.clone();
    let approver = Approver::new(move |_| {
        asked.note("asked");
        std::future::ready(Decision::yes())
    });
    let mock =
        Mock::new(Script::new([call("look", "a"), call("save", "b"), done()]).closing("So far."));
    let agent = world.agent(mock.clone()).approver(approver).max_steps(2).build().unwrap();
    let outcome = agent.run("Go.").await.unwrap();

    assert_eq!(
        (outcome.status, outcome.answer.as_deref(), outcome.steps),
        (Status::StepLimit, Some("So far."), 2)
    );
    assert_eq!(
        (world.ran(), outcome.calls[1].outcome),
        (vec!["look a".to_owned()], CallOutcome::NotRun)
    );
    assert_eq!(sent(&mock)[2]["tool_choice"], Value::Null, "the closing request keeps the cache");

    let resumed = agent.resume(&outcome.run).await.unwrap();
    assert_eq!((resumed.status, resumed.steps), (Status::Answered, 3));
    assert_eq!(result(&mock, 3), "saved b");
}

#[tokio::test]
async fn a_model_that_calls_a_tool_instead_of_closing_is_asked_again_with_tools_off() {
    let mock = Mock::from_fn(|request| match request.json()["tool_choice"]["type"].as_str() {
        Some("none") => Step::say("So far."),
        _ => call("look", request.body.len()),
    });
    let outcome = run(World::default().agent(mock.clone()).max_steps(1)).await;
    assert_eq!(outcome.answer.as_deref(), Some("So far."));
    assert_eq!(purposes(&mock), [Purpose::Step, Purpose::Closing, Purpose::Closing]);
}

#[tokio::test]
async fn three_all_error_steps_stop_the_run_but_a_success_resets_the_count() {
    let look = |names: &[&str]| {
        names.iter().map(|name| call("look", name)).chain([done()]).collect::<Vec<_>>()
    };
    let status = async |names| run(World::default().agent(mock(look(names)))).await.status;
    assert_eq!(status(&["bad1", "bad2", "bad3"]).await, Status::ErrorLimit);
    assert_eq!(status(&["bad1", "bad2", "good", "bad3"]).await, Status::Answered);
}

#[tokio::test]
async fn a_cycle_gets_a_warning_at_three_rounds_and_stops_at_five() {
    let mock =
        Mock::from_fn(|request| call("get", ["a", "b", "c"][request.cue.index as usize % 3]));
    let outcome =
        run(Agent::new(mock.clone()).tool(World::default().tool("get", str::to_owned).read()))
            .await;

    assert_eq!((outcome.status, outcome.steps), (Status::Looping, 15));
    assert!(!result(&mock, 8).contains("Warning"));
    assert_has(result(&mock, 9), "Warning");
}

#[tokio::test]
async fn a_poll_is_no_cycle_while_its_result_changes_or_if_it_is_declared() {
    let polling = || mock(std::iter::repeat_n(call("poll", "job"), 8).chain([done()]));
    let (world, percent) = (World::default(), AtomicU32::new(0));
    let changing =
        world.tool("poll", move |_| format!("{}%", percent.fetch_add(10, Ordering::Relaxed)));
    let fixed = || world.tool("poll", |_| "busy".into()).read();

    assert_eq!(run(Agent::new(polling()).tool(changing.read())).await.status, Status::Answered);
    assert_eq!(run(Agent::new(polling()).tool(fixed().polls())).await.status, Status::Answered);
    assert_eq!(run(Agent::new(polling()).tool(fixed())).await.status, Status::Looping);
}

#[tokio::test]
async fn no_step_starts_once_the_tokens_are_used() {
    let limits =
        Limits { max_total_tokens: Some(10_000), closing_answer: false, ..Limits::default() };
    let mock = endless();
    let outcome = run(World::default().agent(mock.clone()).limits(limits)).await;
    assert_eq!((outcome.status, outcome.answer), (Status::BudgetLimit, None));
    assert!((10_000..20_000).contains(&outcome.usage.tokens()), "{:?}", outcome.usage);
}
