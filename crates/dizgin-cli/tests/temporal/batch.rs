//! Batches keep to their total, and go on without repeating a write.

use dizgin::testing::{Mock, Step};
use dizgin::{Purpose, Status, TaskResult, Usd};
use serde_json::json;

use crate::cluster::{NOTE, Process, Server, agent_file, effects, until};
use crate::support::{Folder, Ran};

/// Twelve tasks, each of which notes itself and then answers, for about four cents.
fn folder(mock: &Mock) -> Folder {
    let tasks: String = (1..=12).map(|task| format!("Task {task}.\n")).collect();
    let agent = agent_file("max_usd = 0.15", "write", NOTE);
    Folder::new().with("agent.toml", agent).with("tasks.txt", tasks).serving(mock)
}

fn model() -> Mock {
    Mock::from_fn(|request| {
        let messages = request.json()["messages"].take();
        let last =
            &messages.as_array().and_then(|all| all.last()).expect("a message")["content"][0];
        let has_noted = last["type"] == "tool_result" && last["is_error"] != true;
        let call = Step::call("tool", json!({"task": messages[0]["content"][0]["text"]}));
        let is_over = has_noted || request.cue.purpose != Purpose::Step;
        if is_over { Step::say("Done.") } else { call }.output_tokens(1000)
    })
}

fn batch<'a>(total: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    [&["batch", "agent.toml", "tasks.txt", "--total-usd", total, "--jobs", "3"], more].concat()
}

fn count(ran: &Ran, status: Status) -> usize {
    let results = ran.stdout.lines().map(serde_json::from_str::<TaskResult>);
    results.filter(|result| result.as_ref().expect("a result").outcome.status == status).count()
}

fn id(stderr: &str) -> &str {
    stderr.lines().find_map(|line| line.strip_prefix("batch ")).expect("the batch's id")
}

fn usd(text: &str) -> Usd {
    text.parse().expect("an amount")
}

#[test]
#[ignore = "needs temporal"]
fn a_batch_stops_within_its_total_and_goes_on_with_a_larger_one() {
    let (mock, server) = (model(), Server::start());
    let folder = folder(&mock);
    let _workers = [(); 2].map(|()| server.worker(&folder));

    let short = server.run(&folder, &batch("0.32", &["--allow", "tool"])).ends(3, &["--resume"]);
    assert!(usd("0.2") < mock.bill() && mock.bill() <= usd("0.32"), "{}", mock.bill());
    assert_eq!(count(&short, Status::Answered) + count(&short, Status::BudgetLimit), 12);

    let again = batch("1", &["--allow", "tool", "--resume", id(&short.stderr)]);
    let whole = server.run(&folder, &again).ends(0, &[&format!("{:.4} of $1", mock.bill())]);
    assert_eq!((count(&whole, Status::Answered), effects(&folder).len()), (12, 12));
}

#[test]
#[ignore = "needs temporal"]
fn a_batch_whose_client_died_goes_on_and_repeats_no_write() {
    let (mock, server) = (model(), Server::start());
    let folder = folder(&mock);
    let _worker = server.worker(&folder);
    let mut client = server.client(&folder, &batch("1", &["--allow", "tool"]));
    let log = std::fs::File::create(folder.path("log")).unwrap();
    let client = Process(client.stderr(log).spawn().unwrap());
    until(|| (effects(&folder).len() >= 4).then_some(()));
    drop(client);

    let log = folder.read("log").unwrap();
    let whole = server.run(&folder, &batch("1", &["--allow", "tool", "--resume", id(&log)]));

    assert_eq!(count(&whole.ends(0, &[]), Status::Answered), 12);
    assert_eq!((effects(&folder).len(), mock.requests().len()), (12, 24));
}

#[test]
#[ignore = "needs temporal"]
fn a_waiting_run_keeps_its_cap_set_aside() {
    let (mock, server) = (model(), Server::start());
    let folder = folder(&mock);
    let _worker = server.worker(&folder);

    let ran = server.run(&folder, &batch("0.3", &[])).ends(3, &["--status waiting"]);

    assert_eq!((count(&ran, Status::Waiting), count(&ran, Status::BudgetLimit)), (2, 10));
    let list = ["runs", "--json", "--within", id(&ran.stderr), "--status", "waiting"];
    until(|| (server.run(&folder, &list).json().as_array()?.len() == 2).then_some(()));
}
