//! Workers, clients and the server die, and the promises hold.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use dizgin::file::AgentFile;
use dizgin::testing::{Mock, Script, Step};
use dizgin::{CallOutcome, Catalog, Outcome, Purpose, Status, Usage, Why};
use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::cluster::{NOTE, Process, Server, agent_file, effects, until};
use crate::support::{Folder, KEY, RUNTIME, Ran};

fn one_write() -> Mock {
    Mock::new(Script::new([Step::call("tool", json!({"pay": 5})), Step::say("Paid.")]))
}

#[test]
#[ignore = "needs temporal"]
fn a_waiting_run_outlives_its_worker_and_the_server_and_its_call_runs_once() {
    let (mock, agent) = (one_write(), agent_file("", "write", NOTE));
    let first = Folder::new().with("agent.toml", &agent).serving(&mock);
    let second = first.neighbour().with("agent.toml", &agent);
    let server = Server::start();
    let worker = server.worker(&first);
    let waiting = server.run(&first, &["run", "agent.toml", "Pay the baker.", "--json"]);
    let waiting = waiting.ends(4, &["dizgin approve", "--temporal 127.0.0.1:"]).outcome();

    drop(worker);
    let server = server.restart();
    let _worker = server.worker(&second);
    let approve = ["approve", waiting.run.as_str(), waiting.pending[0].call.as_str()];
    assert_eq!(server.run(&first, &approve).ends(0, &[]).stdout, "Paid.\n");
    server.run(&first, &approve).ends(2, &["decided already"]);

    assert_eq!((effects(&first), effects(&second)), (vec![], vec![r#"{"pay":5}"#.into()]));
    assert_eq!(mock.requests().len(), 2);
    let files = std::fs::read_dir(server.data.path()).unwrap();
    let bytes: Vec<_> =
        files.flat_map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect();
    let held = String::from_utf8_lossy(&bytes);
    assert!(held.contains("Pay the baker.") && !held.contains(KEY));
}

#[test]
#[ignore = "needs temporal"]
fn a_write_whose_worker_dies_waits_as_interrupted_even_with_its_client_gone() {
    let agent = agent_file("", "write", &format!("{NOTE}; sleep 1000"));
    let folder = Folder::new().with("agent.toml", agent).serving(&one_write());
    let server = Server::start();
    let worker = server.worker(&folder);
    let client = server.client(&folder, &["run", "agent.toml", "Pay.", "--allow", "tool"]).spawn();
    let client = Process(client.unwrap());
    until(|| effects(&folder).pop());
    until(|| server.run(&folder, &["runs"]).stdout.contains("running").then_some(()));
    server.run(&folder, &["resume", "last", "Stop."]).ends(1, &["is going on"]);

    drop((client, worker));
    let _worker = server.worker(&folder);
    let waiting = server.outcome(&folder, &["resume", "last"]);
    assert_eq!((waiting.status, waiting.pending[0].why), (Status::Waiting, Why::Interrupted));

    let outcome = server.outcome(&folder, &["deny", waiting.run.as_str()]);
    assert_eq!(
        (outcome.status, outcome.calls[0].outcome),
        (Status::Answered, CallOutcome::Unknown)
    );
    assert_eq!(effects(&folder).len(), 1);
}

#[test]
#[ignore = "needs temporal"]
fn a_client_and_a_worker_see_a_run_through_a_restart_of_the_server() {
    let agent = agent_file("", "read", "touch began; until [ -e go ]; do sleep 0.1; done");
    let folder = Folder::new().with("agent.toml", agent).serving(&one_write());
    let server = Server::start();
    let _worker = server.worker(&folder);
    let client = server.client(&folder, &["run", "agent.toml", "Pay."]).spawn().unwrap();
    until(|| folder.read("began"));

    let _server = server.restart();
    folder.write("go", "");

    assert_eq!(Ran::from(client.wait_with_output().unwrap()).ends(0, &[]).stdout, "Paid.\n");
}

#[test]
#[ignore = "needs temporal"]
fn new_workers_replay_a_run_whose_sub_agents_work_side_by_side() {
    let mock = Mock::from_fn(|request| match (&request.cue.sub_agent, request.cue.index) {
        (None, 0) => (1..8).fold(Step::call("scout", json!({"task": "0"})), |step, task| {
            step.and_call("scout", json!({"task": task.to_string()}))
        }),
        (Some(_), page @ 0..14) => Step::call("tool", json!({"page": page})),
        _ => Step::say("Done."),
    });
    // Large enough that pages are stored while other sub-agents' work is in flight.
    let scout = agent_file("max_usd = 10", "read", &format!("{NOTE}; seq 1500"));
    let lead = agent_file("max_usd = 10", "read", "true")
        + "[[tools]]\nname = 'scout'\ndescription = 'Looks.'\nagent = 'scout.toml'";
    let folder = Folder::new().with("agent.toml", lead).with("scout.toml", scout).serving(&mock);
    let server = Server::start();
    let mut client = server.client(&folder, &["run", "agent.toml", "Look.", "--json"]);
    let client = std::thread::spawn(move || Ran::from(client.output().unwrap()));

    for calls in [25, 50, 100] {
        let _killed = server.worker(&folder);
        until(|| (effects(&folder).len() >= calls || client.is_finished()).then_some(()));
    }
    let _last = server.worker(&folder);

    let outcome = client.join().unwrap().ends(0, &["tools: scout ×8"]).outcome();
    assert!(outcome.calls.iter().all(|call| call.outcome == CallOutcome::Ok));
    assert!(outcome.usd <= mock.bill() && mock.bill() <= outcome.usd + outcome.usd_unconfirmed);
    let shown = server.run(&folder, &["show", outcome.run.as_str(), "--json"]).json();
    let steps: Vec<_> =
        shown["sub_agents"].as_array().unwrap().iter().map(|run| &run["steps"]).collect();
    assert_eq!(steps, [15; 8]);
}

#[test]
#[ignore = "needs temporal"]
fn with_workers_killed_at_random_no_write_repeats_and_no_cap_is_passed() {
    let usage = Usage { input: 100, output: 1000, ..Usage::default() };
    // The provider's own count of each task's requests. Even tasks end, and odd ones never would.
    let requests = Arc::new(Mutex::new(HashMap::<u64, u64>::new()));
    let counts = requests.clone();
    let mock = Mock::from_fn(move |request| {
        let task = request.json()["messages"][0]["content"][0]["text"].as_str().unwrap().parse();
        let (task, cue): (u64, _) = (task.unwrap(), &request.cue);
        *counts.lock().unwrap().entry(task).or_default() += 1;
        let is_over = cue.purpose != Purpose::Step || task % 2 == 0 && cue.index == 2;
        let call = Step::call("tool", json!({"task": task, "step": cue.index}));
        if is_over { Step::say("Done.") } else { call }.usage(usage).delay_ms(200)
    });
    let agent = agent_file("max_usd = 0.2", "write", &format!("{NOTE}; sleep 0.2"));
    let folder = Folder::new().with("agent.toml", agent).serving(&mock.forgetful());
    let (_, limits) = AgentFile::read(folder.path("agent.toml")).unwrap().heading().unwrap();
    let server = Server::start();
    let mut workers = [(); 3].map(|()| server.worker(&folder));

    let cluster = RUNTIME.block_on(server.connect());
    let run = move |task: u64| {
        cluster.run("agent", limits, task.to_string()).allowing(["tool"]).into_future()
    };
    let runs = RUNTIME.spawn(stream::iter(0..100).map(run).buffered(50).collect::<Vec<_>>());
    let (mut random, mut kills) = (fastrand::Rng::with_seed(8), 0);
    while !runs.is_finished() {
        let due = effects(&folder).len() + random.usize(5..30);
        until(|| (effects(&folder).len() >= due || runs.is_finished()).then_some(()));
        workers[random.usize(..3)] = server.worker(&folder);
        kills += 1;
    }
    let outcomes: Vec<Outcome> =
        RUNTIME.block_on(runs).unwrap().into_iter().map(Result::unwrap).collect();

    let effects = effects(&folder);
    assert_eq!(effects.iter().collect::<HashSet<_>>().len(), effects.len(), "a write repeated");
    let cost = Catalog::bundled().traits("claude-opus-5-5").unwrap().price.cost(&usage);
    for (task, outcome) in (0..).zip(&outcomes) {
        let billed = cost * requests.lock().unwrap().get(&task).copied().unwrap_or(0);
        let counted = outcome.usd + outcome.usd_unconfirmed;
        assert!(outcome.usd <= billed && billed <= counted, "{billed} billed for {outcome:?}");
        assert!(counted <= limits.max_usd, "{outcome:?}");
        assert!(outcome.pending.iter().all(|pending| pending.why == Why::Interrupted));
    }
    let tally = [Status::Answered, Status::BudgetLimit, Status::Waiting]
        .map(|status| outcomes.iter().filter(|outcome| outcome.status == status).count());
    let lost = outcomes.iter().filter(|outcome| !outcome.usd_unconfirmed.is_zero()).count();
    println!(
        "{kills} kills, {} writes; answered, at the cap, waiting: {tally:?}; {lost} lost a request",
        effects.len()
    );
    assert_eq!(tally.iter().sum::<usize>(), 100);
    assert!(!tally.contains(&0) && lost > 0, "the kills did not hit every kind of work");
}
