//! Asking before a write.

use dizgin::{ErrorKind, Journal, Why};

use crate::support::*;

fn saves() -> Mock {
    mock([call("save", "a"), Step::say("Saved!"), done()])
}

#[tokio::test]
async fn with_no_approver_a_write_is_denied_whatever_the_model_then_says() {
    let (world, mock) = (World::default(), saves());
    let outcome = run(world.agent(mock.clone())).await;

    assert_eq!(
        (outcome.answer.as_deref(), outcomes(&outcome)),
        (Some("Saved!"), vec![CallOutcome::Denied])
    );
    assert_eq!((&last_blocks(&mock, 1)[0]["is_error"], world.ran().len()), (&json!(true), 0));
}

#[tokio::test]
async fn a_tool_may_be_allowed_denied_or_made_to_ask_whatever_its_effect() {
    let world = World::default();
    let tool = |name| world.tool(name, str::to_owned);
    let tools = [
        tool("free").approval(Approval::Allow),
        tool("never").approval(Approval::Deny),
        tool("peek").read().approval(Approval::Ask),
    ];
    let mock = mock([call("free", 1).and_call("never", named(2)).and_call("peek", named(3))]);
    let outcome =
        run(Agent::new(mock).tools(tools).approver(Approver::later().allowing(["never"]))).await;

    assert_eq!(world.ran(), ["free 1"]);
    assert_eq!(
        (outcome.status, outcome.calls[1].outcome, &*outcome.pending[0].tool),
        (Status::Waiting, CallOutcome::Denied, "peek")
    );
}

#[tokio::test]
async fn a_later_yes_runs_the_stored_call_once_without_asking_the_model_again() {
    let (folder, world, mock) = (tempfile::tempdir().unwrap(), World::default(), saves());
    let agent = || {
        let journal = Journal::open(folder.path().join("store.db")).unwrap();
        world.agent(mock.clone()).approver(Approver::later()).journal(journal).build().unwrap()
    };
    let waiting = agent().run("Go.").await.unwrap();
    let pending = &waiting.pending[0];
    assert_eq!(
        (waiting.status, &pending.input, pending.why),
        (Status::Waiting, &named("a"), Why::Approval)
    );

    let approve = || agent().resume(&waiting.run).decide(pending.call.clone(), Decision::yes());
    assert_eq!((approve().await.unwrap().status, sent(&mock).len()), (Status::Answered, 2));
    assert_eq!(approve().await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(agent().resume(&waiting.run).say("Thanks.").await.unwrap().status, Status::Answered);
    assert_eq!(world.ran(), ["save a"]);
}

#[tokio::test]
async fn a_no_gives_the_model_its_reason_and_leaves_the_other_call_waiting() {
    let (world, mock) =
        (World::default(), mock([call("save", "a").and_call("save", named("b")), done()]));
    let agent = world.agent(mock.clone()).approver(Approver::later()).build().unwrap();
    let waiting = agent.run("Go.").await.unwrap();
    let decide = |place: usize, decision| {
        agent.resume(&waiting.run).decide(waiting.pending[place].call.clone(), decision)
    };

    assert_eq!(
        decide(0, Decision::no().because("wrong file")).await.unwrap().pending,
        waiting.pending[1..]
    );
    assert_eq!(decide(1, Decision::yes()).await.unwrap().status, Status::Answered);
    assert_eq!(world.ran(), ["save b"]);
    assert_has(result(&mock, 1), "wrong file");
}

#[tokio::test]
async fn a_yes_is_not_spent_by_an_agent_that_cannot_run_the_call() {
    let (world, mock, journal) = (World::default(), saves(), Journal::in_memory().unwrap());
    let build = |agent: AgentBuilder| {
        agent.approver(Approver::later()).journal(journal.clone()).build().unwrap()
    };
    let waiting = build(world.agent(mock.clone())).run("Go.").await.unwrap();
    let approve = |agent| {
        build(agent).resume(&waiting.run).decide(waiting.pending[0].call.clone(), Decision::yes())
    };

    assert_has(
        approve(Agent::new(mock.clone())).await.unwrap_err(),
        "no longer has the tool `save`",
    );
    assert_has(
        approve(world.agent(mock.clone()).name("other")).await.unwrap_err(),
        "belongs to the agent",
    );
    assert_eq!(approve(world.agent(mock.clone())).await.unwrap().status, Status::Answered);
}

#[tokio::test]
async fn a_second_driver_is_told_that_the_run_is_busy_and_a_dropped_handle_cancels() {
    let never = Approver::new(|_| std::future::pending::<Decision>());
    let agent = World::default().agent(saves()).approver(never).build().unwrap();
    let running = agent.run("Go.").start().await.unwrap();
    let (run, journal) = (running.id().clone(), agent.journal().unwrap());
    assert_eq!(agent.resume(&run).await.unwrap_err().kind(), ErrorKind::Busy);
    assert_eq!(journal.remove(&run).await.unwrap_err().kind(), ErrorKind::Busy);

    drop(running);
    while journal.info(&run).await.unwrap().status == dizgin::State::Running {}
    assert_eq!(journal.load(&run).await.unwrap().outcome().unwrap().status, Status::Cancelled);
}
