//! The writes of one reply depend on each other, and only a person reruns one.

use std::future::ready;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering};

use dizgin::testing::Call;
use dizgin::{CancellationToken, Context, Pending, Why};

use crate::support::*;

/// An agent whose one reply makes a refund, which asks, and an allowed mail that announces it.
fn refund_and_mail(world: &World, order: &str) -> AgentBuilder {
    let calls = call("refund", order).and_call("mail", named("We refunded 149"));
    Agent::new(mock([calls, done()]))
        .tool(world.tool("refund", |_| "Refunded.".into()))
        .tool(world.tool("mail", |_| "Sent.".into()).approval(Approval::Allow))
}

#[tokio::test]
async fn the_mail_that_announces_a_refund_is_not_sent_if_that_is_denied_or_fails() {
    for (order, approver, first) in
        [("a", Approver::deny(), CallOutcome::Denied), ("bad", yes(), CallOutcome::Error)]
    {
        let world = World::default();
        let outcome = run(refund_and_mail(&world, order).approver(approver)).await;
        assert_eq!(outcomes(&outcome), [first, CallOutcome::NotRun]);
        assert!(world.ran().iter().all(|ran| !ran.starts_with("mail")));
    }
}

#[tokio::test]
async fn nor_if_the_refund_was_misnamed_or_denied_or_failed_at_any_depth_of_sub_agents() {
    let ask = |helper: &str| Step::call(helper, json!({"task": "Refund."}));
    for (first, order) in [
        (call("refnud", "a"), "a"),
        (ask("clerk"), "denied"),
        (ask("clerk"), "bad"),
        (ask("office"), "denied"),
        (ask("office"), "bad"),
    ] {
        // The second reply is the same, and its first call is refused as a repeat.
        let reply = first.and_call("mail", named("Refunded"));
        let script = Script::new([reply.clone(), reply, done()])
            .agent("office", Script::new([ask("clerk"), done()]))
            .agent("clerk", Script::new([call("save", order), done()]));
        let (world, mock) = (World::default(), Mock::new(script));
        let clerk = world.agent(mock.clone()).build().unwrap().as_tool("clerk", "Refunds.");
        let office = Agent::new(mock.clone()).tool(clerk.clone()).build().unwrap();
        let agent = Agent::new(mock)
            .tools([clerk, office.as_tool("office", "Has a clerk.")])
            .tool(world.tool("mail", |_| "Sent.".into()).approval(Approval::Allow));
        let agent = if order == "bad" { agent.approver(yes()) } else { agent };
        let outcomes = outcomes(&run(agent).await);
        assert_eq!([outcomes[1], outcomes[3]], [CallOutcome::NotRun; 2], "{order}");
        assert_eq!(world.ran().contains(&"save bad".into()), order == "bad");
    }
}

#[tokio::test]
async fn a_question_shows_the_writes_that_will_follow_unasked() {
    let waiting = run(refund_and_mail(&World::default(), "a").approver(Approver::later())).await;
    let then = json!([{"tool": "mail", "input": named("We refunded 149")}]);
    assert_eq!(json!(waiting.pending[0])["then"], then);
}

#[tokio::test]
async fn after_a_denial_only_a_persons_own_yes_runs_a_write_and_after_a_failure_none() {
    let decide = |call: Pending| {
        ready(if call.input["name"] == "no" { Decision::no() } else { Decision::yes() })
    };
    let cases = [
        ("no", Approver::person(decide), CallOutcome::Ok),
        ("no", Approver::new(decide), CallOutcome::NotRun),
        ("bad", Approver::person(decide), CallOutcome::NotRun),
    ];
    for (first, approver, second) in cases {
        let calls = call("save", first).and_call("save", named("b")).and_call("look", named("c"));
        let outcome = run(World::default().agent(mock([calls, done()])).approver(approver)).await;
        assert_eq!(outcomes(&outcome)[1..], [second, CallOutcome::Ok]);
    }
}

#[tokio::test]
async fn a_call_that_a_gateway_repeats_runs_once_but_one_id_with_two_inputs_twice() {
    for (second, runs) in [("a", 1), ("b", 2)] {
        let with_id = |name| Call { id: Some("same".into()), ..Call::new("shell", named(name)) };
        let step = Step { calls: vec![with_id("a"), with_id(second)], ..Step::default() };
        let world = World::default();
        let shell = world.tool("shell", |_| "Ran.".into()).repeatable().approval(Approval::Allow);
        run(Agent::new(mock([step, done()])).tool(shell)).await;
        assert_eq!(world.ran().len(), runs);
    }
}

#[tokio::test]
async fn an_approver_function_is_not_asked_to_rerun_a_write_that_may_have_happened() {
    let (world, cancel) = (World::default(), CancellationToken::new());
    let (seen, interrupt, attempts) = (world.clone(), cancel.clone(), AtomicU32::new(0));
    let refund = Tool::new("refund", "Refunds.", move |_: Name| {
        seen.note("refund");
        let is_first = attempts.fetch_add(1, Ordering::Relaxed) == 0;
        interrupt.cancel();
        async move {
            if is_first { std::future::pending().await } else { Ok::<_, ToolError>("Refunded.") }
        }
    });
    let agent = Agent::new(mock([call("refund", "a"), done()])).tool(refund).approver(yes());
    let agent = agent.build().unwrap();
    let run = agent.run("Go.").cancel_on(&cancel).await.unwrap().run;

    let waiting = agent.resume(&run).await.unwrap();
    assert_eq!((waiting.status, world.ran().len()), (Status::Waiting, 1));
    assert_eq!(waiting.pending[0].why, Why::Interrupted);
    let person = Approver::person(|_| ready(Decision::yes()));
    assert_eq!(agent.resume(&run).approver(person).await.unwrap().status, Status::Answered);
}

#[derive(Debug, thiserror::Error)]
#[error("the bank failed: {0}")]
struct BankError(#[from] io::Error);

#[tokio::test]
async fn a_time_out_or_a_broken_connection_through_a_question_mark_is_an_unknown_effect() {
    let elapsed = tokio::time::timeout(Default::default(), std::future::pending::<()>()).await;
    let errors: [ToolError; 4] = [
        io::Error::new(io::ErrorKind::TimedOut, "no answer").into(),
        Box::<dyn std::error::Error>::from(BankError(io::Error::new(
            io::ErrorKind::BrokenPipe,
            "gone",
        )))
        .into(),
        BankError(io::ErrorKind::ConnectionReset.into()).into(),
        elapsed.unwrap_err().into(),
    ];
    for error in errors {
        let keys = World::default();
        let seen = keys.clone();
        let pay = Tool::with_context("pay", "Pays.", move |_: Name, context: Context| {
            seen.note(context.key.as_str());
            ready(Err::<(), _>(error.clone()))
        });
        let script = mock([call("pay", "a"), call("pay", "a"), done()]);
        let agent =
            Agent::new(script).tool(pay.approval(Approval::Allow)).approver(Approver::later());
        let agent = agent.build().unwrap();
        let waiting = agent.run("Go.").await.unwrap();
        assert_eq!(outcomes(&waiting), [CallOutcome::Unknown, CallOutcome::NotRun]);
        approve(&agent, &waiting).await;
        assert_eq!(keys.ran()[0], keys.ran()[1]);
    }
}
