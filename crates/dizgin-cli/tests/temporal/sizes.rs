//! Runs that are far larger than a payload or a history may be.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use dizgin::testing::{Mock, Request, Script, Step};
use dizgin::{CallOutcome, Purpose, Status};
use serde_json::json;

use crate::cluster::{Server, agent_file, until};
use crate::support::{Folder, Ran};

/// The size of a history at which a server begins to warn.
const LARGE_HISTORY: u64 = 10 << 20;

fn last_message(request: &Request) -> String {
    request.json()["messages"].as_array().and_then(|all| all.last()).expect("a message").to_string()
}

#[test]
#[ignore = "needs temporal"]
fn a_thousand_steps_of_thirty_kilobytes_finish_on_two_workers_in_turn() {
    let step = Arc::new(AtomicU32::new(0));
    let reached = step.clone();
    let mock = Mock::from_fn(move |request| match (request.cue.purpose, request.cue.index) {
        (Purpose::Step, index @ 0..1000) => {
            reached.store(index, Ordering::SeqCst);
            Step::call("tool", json!({"page": index}))
        }
        (Purpose::Step, 1000) => Step::call("recall", json!({"id": "8.1"})),
        (Purpose::Step, _) => {
            Step::say(last_message(request).matches(r#"page\":7}"#).count().to_string())
        }
        _ => Step::say("Many pages were read."),
    });
    // Random, so that nothing between here and the server's disk can make a page smaller.
    let page = "cat; head -c 22500 /dev/urandom | base64";
    let agent = agent_file("max_steps = 1002\nmax_usd = 1000", "read", page);
    let folder = Folder::new().with("agent.toml", agent).serving(&mock.forgetful());
    let server = Server::start();

    let first = server.worker(&folder);
    let mut client = server.client(&folder, &["run", "agent.toml", "Read.", "--json"]);
    let client = std::thread::spawn(move || Ran::from(client.output().unwrap()));
    until(|| (step.load(Ordering::SeqCst) >= 500 || client.is_finished()).then_some(()));
    drop(first);
    let _second = server.worker(&folder);
    let outcome = client.join().unwrap().outcome();

    assert_eq!((outcome.status, outcome.steps), (Status::Answered, 1002), "{:?}", outcome.reason);
    assert_eq!(outcome.answer.as_deref(), Some("1"), "the eighth page is recalled");
    assert!(outcome.calls.iter().all(|call| call.outcome == CallOutcome::Ok));
    let histories = server.workflows("ExecutionStatus = 'ContinuedAsNew'");
    let size = |history: &serde_json::Value| history["historySizeBytes"].as_str().unwrap().parse();
    let largest: u64 = histories.iter().map(|history| size(history).unwrap()).max().unwrap();
    println!("{} histories, the largest of {largest} bytes", histories.len());
    assert!(largest < LARGE_HISTORY);
}

#[test]
#[ignore = "needs temporal"]
fn a_ten_megabyte_result_is_kept_whole_for_a_worker_that_never_saw_it() {
    let half = "head -c 3750000 /dev/urandom | base64";
    let agent = agent_file("", "read", &format!("{half}; echo the needle is here; {half}"));
    let mock = Mock::new(Script::new([
        Step::call("tool", json!({})),
        Step::say("That was long."),
        Step::call("recall", json!({"query": "the needle"})),
        Step::say("Found."),
    ]));
    let first = Folder::new().with("agent.toml", &agent).serving(&mock);
    let second = first.neighbour().with("agent.toml", &agent);
    let server = Server::start();

    let worker = server.worker(&first);
    let run =
        server.run(&first, &["run", "agent.toml", "Read.", "--json"]).ends(0, &[]).outcome().run;
    drop(worker);
    let _worker = server.worker(&second);
    server.run(&first, &["resume", run.as_str(), "Find the needle."]).ends(0, &[]);

    let results: Vec<_> = mock.requests().iter().map(last_message).collect();
    assert!(results[1].len() < 40_000 && !results[1].contains("needle is here"));
    assert!(results[3].contains("the needle is here"), "{}", results[3]);
}
