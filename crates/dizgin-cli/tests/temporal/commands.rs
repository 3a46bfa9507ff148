//! The commands give on Temporal what they give locally, and say what is wrong.

use dizgin::Status;
use dizgin::testing::{Script, Step};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::cluster::{Server, agent_file, free_port, until};
use crate::support::{Folder, Ran};

const RUN: [&str; 5] = ["run", "agent.toml", "Go.", "--script", "script.json"];

fn folder(effect: &str, tool: &str) -> Folder {
    let script = Script::new([Step::call("tool", json!({"n": 1})), Step::say("Done.")]);
    Folder::new()
        .with("agent.toml", agent_file("", effect, tool))
        .with_script(&script.closing("So far."))
}

#[test]
#[ignore = "needs temporal"]
fn results_and_exit_statuses_are_those_of_a_local_run() {
    let (folder, server) = (folder("write", "cat"), Server::start());
    let _worker = server.worker(&folder);
    let cases: [&[&str]; 6] = [
        &["--allow", "tool"],
        &["--on-ask", "deny"],
        &["--max-steps", "1"],
        &["--max-usd", "0.001"],
        &["--tool-choice", "none", "--model", "claude-haiku-4-5"],
        &["--allow", "tol"],
    ];
    for flags in cases {
        let args = [&RUN, flags].concat();
        let (local, there) = (folder.run(&args), server.run(&folder, &args));
        // All but the run's id, and where a fault was found.
        let told = |ran: &Ran| {
            let lines = ran.stderr.lines().filter(|line| !line.starts_with("To go on"));
            let line =
                |line: &str| line.split(" · run ").next().unwrap().replace("on the worker: ", "");
            (ran.code, ran.stdout.clone(), lines.map(line).collect::<Vec<_>>())
        };
        assert_eq!(told(&there), told(&local), "{flags:?}");
    }
}

#[test]
#[ignore = "needs temporal"]
fn runs_are_listed_shown_and_deleted_with_no_worker() {
    let (folder, server) = (folder("write", "cat"), Server::start());
    let worker = server.worker(&folder);
    let limited = server.outcome(&folder, &[&RUN[..], &["--max-steps", "0"]].concat());
    let raised = ["resume", limited.run.as_str(), "--max-steps", "5", "--allow", "tool"];
    let (done, waiting) = (server.outcome(&folder, &raised), server.outcome(&folder, &RUN));
    assert_eq!([limited.status, done.status], [Status::StepLimit, Status::Answered]);
    drop(worker);

    let listed = |args: &[&str]| server.run(&folder, &[&["runs", "--json"], args].concat()).json();
    let line = until(|| listed(&["--status", "waiting"]).get(0).cloned());
    assert_eq!((&line["run"], &line["usd"]), (&json!(waiting.run), &json!(waiting.usd)));
    let shown = server.run(&folder, &["show", &done.run.as_str()[..6], "--json"]).json();
    assert_eq!((&shown["answer"], &shown["usd"]), (&json!("Done."), &json!(done.usd)));
    server.run(&folder, &["show", "last"]).ends(0, &["dizgin approve", waiting.run.as_str()]);
    assert_eq!(server.outcome(&folder, &["resume", done.run.as_str()]), done);
    server.run(&folder, &["show", "nosuchrun"]).ends(2, &["there is no run `nosuchrun`"]);

    server.run(&folder, &["rm", done.run.as_str()]).ends(0, &["Deleted"]);
    let mentions = |run: &str| server.workflows("").iter().any(|one| one.to_string().contains(run));
    until(|| (!mentions(done.run.as_str())).then_some(()));
    assert!(mentions(waiting.run.as_str()) && !folder.store().exists());
}

#[test]
#[ignore = "needs temporal"]
fn a_worker_says_when_a_run_waits_and_its_notice_has_the_command_to_type() {
    let on_wait = r#"on_wait = ["sh", "-c", "cat >> notices"]"#;
    let folder = folder("write", "cat");
    folder.write("agent.toml", format!("{on_wait}{}", folder.read("agent.toml").unwrap()));
    let server = Server::start();
    let _worker = server.worker(&folder);

    server.run(&folder, &[&RUN[..], &["--on-ask", "deny"]].concat()).ends(0, &[]);
    let waiting = server.outcome(&folder, &RUN);

    let notice: Value = until(|| serde_json::from_str(&folder.read("notices")?).ok());
    assert_eq!(notice["run"], json!(waiting.run));
    let approve: Vec<_> = notice["pending"][0]["approve"].as_str().unwrap().split(' ').collect();
    assert_eq!(folder.run(&approve[1..]).ends(0, &[]).stdout, "Done.\n");
}

#[test]
#[ignore = "needs temporal"]
fn ctrl_c_cancels_the_run_and_it_can_be_resumed() {
    let folder = folder("read", "[ -e began ] || { touch began; sleep 1000; }");
    let server = Server::start();
    let _worker = server.worker(&folder);
    let client = server.client(&folder, &[&RUN[..], &["--json"]].concat()).spawn().unwrap();
    until(|| folder.read("began"));

    kill_process(Pid::from_child(&client), Signal::INT).unwrap();

    let cancelled = Ran::from(client.wait_with_output().unwrap()).ends(130, &[]).outcome();
    assert_eq!(server.run(&folder, &["resume", cancelled.run.as_str()]).stdout, "Done.\n");
}

#[test]
#[ignore = "needs temporal"]
fn a_worker_that_is_told_to_stop_finishes_its_write() {
    let folder = folder("write", "touch began; sleep 3");
    let server = Server::start();
    let mut first = server.worker(&folder);
    let client =
        server.client(&folder, &[&RUN[..], &["--allow", "tool"]].concat()).spawn().unwrap();
    until(|| folder.read("began"));

    kill_process(Pid::from_child(&first.0), Signal::TERM).unwrap();

    assert!(first.0.wait().unwrap().success());
    let _second = server.worker(&folder);
    Ran::from(client.wait_with_output().unwrap()).ends(0, &["✓ tool"]);
}

#[test]
#[ignore = "needs temporal"]
fn with_no_worker_a_run_is_taken_back_and_a_yes_is_not_spent() {
    let (folder, server) = (folder("write", "touch ran"), Server::start());
    let worker = server.worker(&folder);
    let waiting = server.outcome(&folder, &RUN);
    drop(worker);

    let approve = ["approve", waiting.run.as_str(), waiting.pending[0].call.as_str()];
    let run = [&RUN[..], &["--allow", "tool"]].concat();
    for client in [&approve[..], &run].map(|args| server.client(&folder, args).spawn().unwrap()) {
        Ran::from(client.wait_with_output().unwrap()).ends(1, &["no worker", "dizgin worker"]);
    }

    let _worker = server.worker(&folder);
    server.run(&folder, &["deny", waiting.run.as_str()]).ends(0, &["denied: tool"]);
    assert_eq!(server.run(&folder, &["runs", "--json"]).json().as_array().unwrap().len(), 1);
    assert_eq!(folder.read("ran"), None);
}

#[test]
#[ignore = "needs temporal"]
fn a_missing_server_namespace_or_key_is_named() {
    let (folder, server) = (folder("read", "cat"), Server::start());
    let nowhere = format!("127.0.0.1:{}", free_port());
    folder.run(&["runs", "--temporal", &nowhere]).ends(1, &["cannot reach", &nowhere]);

    server.run(&folder, &["chat", "agent.toml"]).ends(2, &["Leave out --temporal"]);

    folder.write("vars", "TEMPORAL_NAMESPACE=elsewhere");
    server.run(&folder, &["runs", "--env-file", "vars"]).ends(2, &["no namespace `elsewhere`"]);

    let _worker = server.worker(&folder);
    server.run(&folder, &RUN[..3]).ends(2, &["on the worker", "ANTHROPIC_API_KEY"]);
    server.run(&folder, &["worker", "agent.toml", "agent.toml"]).ends(2, &["two agents are named"]);
}
