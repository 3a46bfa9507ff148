//! Cases that are too rare, or too particular, to be left to chance.

use std::sync::atomic::{AtomicU32, Ordering};

use dizgin::testing::{Call, Mock, Script, Step};
use dizgin::{
    Agent, Approval, Approver, CallOutcome, CancellationToken, Decision, MediaType, Outcome,
    Output, Status, Tool, ToolError, ToolSpec, Usage, Usd,
};
use serde_json::json;

use crate::agents::media;

/// A write that runs unasked.
fn tool(name: &str, work: impl Fn() -> Result<Output, ToolError> + Send + Sync + 'static) -> Tool {
    let spec = ToolSpec::new(name, "A tool.", json!({"type": "object"}).into());
    Tool::from_spec(spec, move |_, _| std::future::ready(work())).approval(Approval::Allow)
}

fn outcomes(outcome: &Outcome) -> Vec<CallOutcome> {
    outcome.calls.iter().map(|call| call.outcome).collect()
}

#[tokio::test]
async fn an_interrupted_write_stays_in_doubt_when_its_rerun_fails() {
    let (cancel, attempts) = (CancellationToken::new(), AtomicU32::new(0));
    let interrupt = cancel.clone();
    let pay = tool("pay", move || {
        if attempts.fetch_add(1, Ordering::Relaxed) == 0 {
            interrupt.cancel();
        }
        Err("The bank is closed.".into())
    });
    let script = Script::new(vec![Step::call("pay", json!({})); 2]);
    let agent = Agent::new(script).tool(pay).approver(Approver::later()).build().unwrap();
    let run = agent.run("Pay.").cancel_on(&cancel).await.unwrap().run;
    let ask = agent.resume(&run).await.unwrap().pending.remove(0).call;

    let outcome = agent.resume(&run).decide(ask, Decision::yes()).await.unwrap();
    assert_eq!(outcomes(&outcome), [CallOutcome::Unknown, CallOutcome::NotRun]);
    assert!(outcome.pending[0].may_repeat);
}

#[tokio::test]
async fn a_toolsets_later_actions_are_not_run_after_one_that_failed() {
    let action = |name| Call { toolset: Some("computer".into()), ..Call::new(name, json!({})) };
    let calls = vec![action("click"), action("type"), Call::new("note", json!({}))];
    let agent = Agent::new(Script::new([Step { calls, ..Step::default() }, "Done.".into()]))
        .tool(tool("click", || Err("It is off the screen.".into())))
        .tools(["type", "note"].map(|name| tool(name, || Ok("Done.".into())).read()));
    let outcome = agent.build().unwrap().run("Type.").await.unwrap();
    assert_eq!(outcomes(&outcome), [CallOutcome::Error, CallOutcome::NotRun, CallOutcome::Ok]);
}

#[tokio::test]
async fn a_picture_alone_is_not_called_no_output() {
    let mock = Mock::new(Script::new([Step::call("shoot", json!({})), "Done.".into()]));
    let shoot =
        tool("shoot", || Ok(Output { text: String::new(), media: vec![media(MediaType::Png)] }));
    Agent::new(mock.clone()).tool(shoot).build().unwrap().run("Look.").await.unwrap();
    let result = &mock.requests().pop().unwrap().json()["messages"][2]["content"][0]["content"];
    assert_eq!(result[0]["text"], "(The result is attached.)");
}

#[tokio::test]
async fn endless_time_and_absurd_usage_leave_a_run_that_can_be_read_back() {
    let usage = Usage { input: u64::MAX, output: 1, ..Usage::default() };
    let agent = Agent::new(Script::new([Step::say("Done.").usage(usage)])).build().unwrap();
    let launch = agent.run("Go.").limits(|limits| limits.max_minutes = f64::INFINITY);
    let outcome = launch.await.unwrap();
    assert_eq!((outcome.status, outcome.usd), (Status::Answered, Usd::MAX));
    agent.journal().unwrap().load(&outcome.run).await.unwrap();
}
