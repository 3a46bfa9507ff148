//! The library's API, with a worker in the test's own process.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use dizgin::testing::{Fault, Mock, Script, Step};
use dizgin::{
    Agent, Approver, Attachment, CallOutcome, CancellationToken, Decision, Event, Memory, Outcome,
    Schema, Status, Tool, ToolSpec, Update, UserMessage, Why,
};
use dizgin_temporal::Cluster;
use serde_json::json;

use crate::cluster::{PATIENCE, Server};
use crate::support::RUNTIME;

/// Does a client's work while a worker serves the agent.
fn with_worker<T>(agent: &Agent, client: impl AsyncFnOnce(Cluster) -> T) -> T {
    let server = Server::start();
    RUNTIME.block_on(async {
        let worker = server.connect().await.worker().agent(agent.clone());
        let (cluster, stop) = (server.connect().await, CancellationToken::new());
        let client = async {
            let _stops_the_worker = stop.drop_guard_ref();
            tokio::time::timeout(PATIENCE, client(cluster)).await.expect("the client ends")
        };
        let (worked, done) = tokio::join!(worker.run(&stop), client);
        worked.expect("the worker stops cleanly");
        done
    })
}

/// A write that counts its calls.
fn counter(calls: &Arc<AtomicUsize>) -> Tool {
    let calls = calls.clone();
    Tool::from_spec(spec("save"), move |_, _| {
        calls.fetch_add(1, Ordering::SeqCst);
        async { Ok("Saved.".into()) }
    })
}

fn spec(name: &str) -> ToolSpec {
    ToolSpec::new(name, "A tool.", Schema::from(json!({"type": "object"})))
}

fn outcomes(outcome: &Outcome) -> Vec<CallOutcome> {
    outcome.calls.iter().map(|call| call.outcome).collect()
}

#[test]
#[ignore = "needs temporal"]
fn a_sub_agents_question_comes_up_and_its_bill_is_the_parents() {
    let calls = Arc::default();
    let make = || {
        let saves = Script::new([Step::call("save", json!({})), Step::say("It is saved.")]);
        let steps = [Step::call("clerk", json!({"task": "Save."})), Step::say("Done.")];
        let mock = Mock::new(Script::new(steps).agent("clerk", saves));
        let clerk = Agent::new(mock.clone()).tool(counter(&calls)).build().unwrap();
        Agent::new(mock).tool(clerk.as_tool("clerk", "Saves.")).build().unwrap()
    };
    let yes = Approver::new(async |_| Decision::yes());
    let local = RUNTIME.block_on(make().run("Go.").approver(yes).into_future()).unwrap();
    let agent = make();

    with_worker(&agent, async |cluster| {
        let waiting = cluster.run("agent", agent.limits(), "Go.").await.unwrap();
        let ask = &waiting.pending[0];
        assert_eq!((waiting.status, &*ask.via), (Status::Waiting, &["clerk".into()][..]));
        assert_eq!(calls.load(Ordering::SeqCst), 1);

        let approve = || cluster.resume(&waiting.run).decide(ask.call.clone(), Decision::yes());
        let (first, second) = tokio::join!(approve(), approve());
        assert!(first.is_ok() != second.is_ok(), "one yes is spent once");
        let outcome = first.or(second).unwrap();
        assert_eq!(Outcome { run: local.run.clone(), ..outcome }, local);
        assert_eq!(calls.load(Ordering::SeqCst), 2);
    });
}

#[test]
#[ignore = "needs temporal"]
fn sub_agents_at_once_keep_to_the_cap_that_they_share() {
    let look = Tool::from_spec(spec("look"), async |input, _| Ok(input.to_string().into())).read();
    let mock = Mock::from_fn(|request| match request.cue.sub_agent {
        Some(_) => Step::call("look", json!({"at": request.cue.index})).output_tokens(1000),
        None => (1..40).fold(Step::call("scout", json!({"task": "0"})), |step, task| {
            step.and_call("scout", json!({"task": task.to_string()}))
        }),
    });
    let scout = Agent::new(mock.clone()).tool(look).build().unwrap();
    let agent = Agent::new(mock.clone()).tool(scout.as_tool("scout", "Looks.")).max_usd("3");
    let agent = agent.build().unwrap();

    let run = async |cluster: Cluster| cluster.run("agent", agent.limits(), "Go.").await.unwrap();
    let outcome = with_worker(&agent, run);

    assert_eq!((outcome.status, outcome.usd), (Status::BudgetLimit, mock.bill()));
    assert!(outcome.usd <= agent.limits().max_usd && outcome.usd > "2.5".parse().unwrap());
}

#[test]
#[ignore = "needs temporal"]
fn each_attempt_at_a_request_has_a_reservation_of_its_own() {
    let step = Step::say("Hello.").fault(Fault::status(529)).fault(Fault::Error);
    let make = || Agent::new(Script::new([step.clone()])).build().unwrap();
    let (local, agent) = (RUNTIME.block_on(make().run("Go.").into_future()).unwrap(), make());
    let reserved = Arc::new(Mutex::new(Vec::new()));

    let seen = reserved.clone();
    let outcome = with_worker(&agent, async |cluster| {
        let launch = cluster.run("agent", agent.limits(), "Go.").watch(move |progress| {
            if let Update::Record(record) = progress.update
                && let Event::RequestSent(request) = &record.event
            {
                seen.lock().unwrap().push(request.cue.attempt);
            }
        });
        launch.await.unwrap()
    });

    assert_eq!(*reserved.lock().unwrap(), [0, 1, 2]);
    assert!(!outcome.usd_unconfirmed.is_zero());
    assert_eq!(Outcome { run: local.run.clone(), ..outcome }, local);
}

#[test]
#[ignore = "needs temporal"]
fn a_cancel_stops_a_write_which_then_waits_whatever_is_allowed() {
    let cancel = CancellationToken::new();
    let on_start = cancel.clone();
    let hang = Tool::from_spec(spec("hang"), move |_, _| {
        on_start.cancel();
        std::future::pending()
    });
    let steps = [Step::call("hang", json!({})), Step::say("I cannot tell.")];
    let agent = Agent::new(Script::new(steps)).tool(hang).build().unwrap();

    with_worker(&agent, async |cluster| {
        let launch = cluster.run("agent", agent.limits(), "Go.").allowing(["hang"]);
        let cancelled = launch.cancel_on(&cancel).await.unwrap();
        assert_eq!(cancelled.status, Status::Cancelled);

        let waiting = cluster.resume(&cancelled.run).allowing(["hang"]).await.unwrap();
        assert_eq!((waiting.status, waiting.pending[0].why), (Status::Waiting, Why::Interrupted));

        let no = Approver::person(async |_| Decision::no());
        let outcome = cluster.resume(&waiting.run).approver(no).await.unwrap();
        assert_eq!(
            (outcome.status, outcomes(&outcome)),
            (Status::Answered, vec![CallOutcome::Unknown])
        );
    });
}

#[test]
#[ignore = "needs temporal"]
fn messages_and_answers_may_be_larger_than_a_payload() {
    let long = "word ".repeat(450_000);
    let mock = Mock::new(Script::new([Step::say("Hello."), Step::say(&long).output_tokens(10)]));
    let memory = Memory { summarize_at_tokens: u64::MAX, ..Memory::default() };
    let agent =
        Agent::new(mock.bytes_per_token(100.0)).memory(memory).max_usd("100").build().unwrap();
    let file = Attachment::Text { name: "long.txt".into(), text: long.as_str().into() };

    with_worker(&agent, async |cluster| {
        let run = cluster.run("agent", agent.limits(), "Hi.").await.unwrap().run;
        let message = UserMessage { text: "Repeat it.".into(), attachments: vec![file] };
        let outcome = cluster.resume(&run).say(message).await.unwrap();
        assert!(outcome.answer == Some(long), "{:?}", outcome.reason);
    });
}
