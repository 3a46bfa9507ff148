//! A stop keeps the work, and the gate holds across resumes, as in a local run.

use dizgin::testing::{Fault, Mock, Script, Step};
use dizgin::{CallOutcome, Cause, Outcome, Status};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::cluster::{NOTE, Server, agent_file, effects, until};
use crate::support::{Folder, Ran};

const RUN: [&str; 3] = ["run", "agent.toml", "Go."];

/// Its model makes two writes in one reply, and then answers.
fn folder(tool: &str) -> Folder {
    let writes = Step::call("tool", json!({"n": 1})).and_call("tool", json!({"n": 2}));
    let mock = Mock::new(Script::new([writes, Step::say("Done.")]).closing("So far."));
    Folder::new().serving(&mock).with("agent.toml", agent_file("", "write", tool))
}

fn outcomes(outcome: &Outcome) -> Vec<CallOutcome> {
    outcome.calls.iter().map(|call| call.outcome).collect()
}

#[test]
#[ignore = "needs temporal"]
fn calls_stay_open_at_a_limit_and_a_resume_runs_them() {
    let (folder, server) = (folder(NOTE), Server::start());
    let _worker = server.worker(&folder);
    let limited = server.outcome(&folder, &[&RUN[..], &["--max-steps", "1"]].concat());
    assert_eq!(
        (limited.cause, limited.answer.as_deref()),
        (Some(Cause::MaxSteps), Some("So far."))
    );
    assert!(effects(&folder).is_empty());

    let done = server.outcome(&folder, &["resume", limited.run.as_str(), "--allow", "tool"]);
    assert_eq!((done.answer.as_deref(), effects(&folder).len()), (Some("Done."), 2));
}

#[test]
#[ignore = "needs temporal"]
fn sigterm_lets_a_write_finish_and_starts_no_other() {
    let folder = folder(&format!("touch began; sleep 3; {NOTE}"));
    let server = Server::start();
    let _worker = server.worker(&folder);
    let args = [&RUN[..], &["--allow", "tool", "--json"]].concat();
    let client = server.client(&folder, &args).spawn().unwrap();
    until(|| folder.read("began"));

    kill_process(Pid::from_child(&client), Signal::TERM).unwrap();

    let drained = Ran::from(client.wait_with_output().unwrap()).ends(130, &[]).outcome();
    assert_eq!(outcomes(&drained), [CallOutcome::Ok, CallOutcome::NotRun]);
    let done = server.outcome(&folder, &["resume", drained.run.as_str(), "--allow", "tool"]);
    assert_eq!((done.status, effects(&folder).len()), (Status::Answered, 2));
}

#[test]
#[ignore = "needs temporal"]
fn two_calls_can_be_approved_at_once() {
    let (folder, server) = (folder(&format!("sleep 1; {NOTE}")), Server::start());
    let _worker = server.worker(&folder);
    let waiting = server.outcome(&folder, &RUN);
    let approve = |place: usize| {
        let args = ["approve", waiting.run.as_str(), waiting.pending[place].call.as_str()];
        server.client(&folder, &args).spawn().unwrap()
    };
    for client in [approve(0), approve(1)] {
        let ran = Ran::from(client.wait_with_output().unwrap());
        assert!(matches!(ran.code, Some(0 | 4)), "{ran:#?}");
    }
    assert_eq!(effects(&folder), [r#"{"n":1}"#, r#"{"n":2}"#]);
}

#[test]
#[ignore = "needs temporal"]
fn a_worker_whose_file_denies_the_tool_does_not_run_an_older_call() {
    let (folder, server) = (folder(NOTE), Server::start());
    let worker = server.worker(&folder);
    let waiting = server.outcome(&folder, &RUN);
    drop(worker);
    folder.write("agent.toml", folder.read("agent.toml").unwrap() + "approval = \"deny\"\n");
    let _worker = server.worker(&folder);

    let approve = ["approve", waiting.run.as_str(), waiting.pending[0].call.as_str()];
    assert_eq!(outcomes(&server.outcome(&folder, &approve)), [CallOutcome::Denied; 2]);
    assert!(effects(&folder).is_empty());
}

#[test]
#[ignore = "needs temporal"]
fn a_new_message_cancels_the_call_that_a_sub_agent_waits_with() {
    let clerk = Script::new([Step::call("tool", json!({})), Step::say("Noted.")]);
    let steps = [Step::call("clerk", json!({"task": "Note."})), Step::say("Left alone.")];
    let boss = "[model]\nname = \"claude-opus-5-5\"\n[[tools]]\n\
        name = \"clerk\"\ndescription = \"Notes.\"\nagent = \"clerk.toml\"\n";
    let folder = Folder::new().serving(&Mock::new(Script::new(steps).agent("clerk", clerk)));
    let folder = folder.with("agent.toml", boss).with("clerk.toml", agent_file("", "write", NOTE));
    let server = Server::start();
    let _worker = server.worker(&folder);
    let waiting = server.outcome(&folder, &RUN);

    let done = server.outcome(&folder, &["resume", waiting.run.as_str(), "Leave it."]);
    assert_eq!((done.status, outcomes(&done)), (Status::Answered, vec![CallOutcome::NotRun]));
    let shown = server.run(&folder, &["show", waiting.run.as_str(), "--json"]).json();
    assert_eq!(shown["sub_agents"][0]["status"], "cancelled");
}

#[test]
#[ignore = "needs temporal"]
fn an_outage_is_waited_out_and_is_not_working_time() {
    let step = (0..6).fold(Step::say("Done."), |step, _| step.fault(Fault::retry_after(529, 2)));
    let folder = Folder::new().serving(&Mock::new(Script::new([step])));
    let folder = folder.with("agent.toml", agent_file("max_minutes = 0.15", "read", "cat"));
    let server = Server::start();
    let _worker = server.worker(&folder);
    assert_eq!(server.outcome(&folder, &RUN).status, Status::Answered);
}
