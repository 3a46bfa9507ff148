//! A yes covers the tool as it was shown, and the stricter of two definitions wins.

use std::future::ready;
use std::sync::{Arc, Mutex};

use dizgin::{Journal, ToolSpec};

use crate::support::*;

/// One version of a program, on the journal that all versions share.
fn version(mock: &Mock, journal: &Journal, tool: Tool) -> Agent {
    let agent = Agent::new(mock.clone()).tool(tool).approver(Approver::later());
    agent.journal(journal.clone()).build().unwrap()
}

#[tokio::test]
async fn a_yes_does_not_cover_another_preview() {
    let json = |amount| Some(format!("{{\n  \"amount\": {amount}\n}}"));
    let diff = |line, context| {
        Some(format!("--- a/f\n+++ b/f\n@@ -{line} +{line} @@\n {context}\n-a\n+b\n"))
    };
    let cases = [
        (json(50), json(5000), 0),
        (json(50), None, 0),
        (json(50), json(50), 1),
        (diff(1, "x"), diff(7, "y"), 1),
    ];
    for (asked, later, runs) in cases {
        let (world, preview) = (World::default(), Arc::new(Mutex::new(asked)));
        let shown = preview.clone();
        let tool =
            world.tool("pay", |_| "Paid.".into()).preview(move |_| shown.lock().unwrap().clone());
        let agent =
            version(&mock([call("pay", "a"), done()]), &Journal::in_memory().unwrap(), tool);
        let waiting = agent.run("Go.").await.unwrap();
        *preview.lock().unwrap() = later;
        // Asking again must not put the new preview under the id that is out already.
        agent.resume(&waiting.run).await.unwrap();
        approve(&agent, &waiting).await;
        assert_eq!(world.ran().len(), runs);
    }
}

#[tokio::test]
async fn a_write_whose_schema_has_changed_is_not_run_on_the_old_yes() {
    let world = World::default();
    let refund = |field: &str| {
        let schema = json!({"type": "object", "properties": {field: {"type": "integer"}}});
        let world = world.clone();
        Tool::from_spec(ToolSpec::new("refund", "Refunds.", schema.into()), move |input, _| {
            world.note(input.to_string());
            ready(Ok("Refunded.".into()))
        })
    };
    let calls = [json!({"amount": 50}), json!({"amount_cents": 5000})];
    let mock = mock(
        calls.map(|input| Step::call("refund", input).thinking("")).into_iter().chain([done()]),
    );
    let journal = Journal::in_memory().unwrap();
    let waiting = version(&mock, &journal, refund("amount")).run("Go.").await.unwrap();

    let upgraded = version(&mock, &journal, refund("amount_cents"));
    let asked_again = approve(&upgraded, &waiting).await;
    assert_eq!(world.ran(), [""; 0]);
    assert_has(result(&mock, 1), "amount_cents");
    assert_has(&sent(&mock)[1]["tools"], "amount_cents");
    assert_eq!(approve(&upgraded, &asked_again).await.status, Status::Answered);
    assert_eq!(world.ran(), [r#"{"amount_cents":5000}"#]);
}

#[tokio::test]
async fn a_stricter_definition_holds_in_a_stored_run_and_a_looser_one_does_not() {
    let (world, journal) = (World::default(), Journal::in_memory().unwrap());
    let tool = || world.tool("pay", |_| "Paid.".into());
    let mock = mock([call("pay", "a"), call("pay", "b"), done()]);
    let [asks, allows, denies] = [Approval::Ask, Approval::Allow, Approval::Deny]
        .map(|approval| version(&mock, &journal, tool().approval(approval)));
    let waiting = approve(&allows, &asks.run("Go.").await.unwrap()).await;
    assert_eq!(waiting.status, Status::Waiting);
    assert_eq!(outcomes(&approve(&denies, &waiting).await), [CallOutcome::Ok, CallOutcome::Denied]);
}

#[tokio::test]
async fn a_preview_that_panics_fails_its_call_and_not_the_run() {
    let tool =
        World::default().tool("pay", |_| "Paid.".into()).preview(|_| panic!("no such order"));
    let mock = mock([call("pay", "a"), done()]);
    let outcome = run(Agent::new(mock.clone()).tool(tool).approver(yes())).await;
    assert_eq!((outcome.status, outcomes(&outcome)), (Status::Answered, vec![CallOutcome::Error]));
    assert_has(result(&mock, 1), "no such order");
}

#[test]
fn a_schema_that_does_not_compile_is_refused_when_the_agent_is_built() {
    let schema = json!({"type": "object", "properties": {"id": {"pattern": "("}}});
    let tool = Tool::from_spec(ToolSpec::new("find", "Finds.", schema.into()), |_, _| {
        ready(Ok("".into()))
    });
    assert_has(Agent::new(mock([])).tool(tool).build().unwrap_err(), "the tool `find`");
}
