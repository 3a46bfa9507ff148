//! Ctrl-C, SIGTERM and SIGKILL leave a run that can go on, and no process behind.

use std::fs::File;
use std::io;
use std::process::Command;
use std::thread;

use dizgin::testing::{Fault, Mock, Script, Step};
use dizgin::{CallOutcome, Status, Why};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{Folder, Ran, wait_until};
use crate::{MODEL, RESUME, RUN, Started, lines, outcomes, tool};

fn signal(mut started: Started, signal: Signal) -> Ran {
    kill_process(Pid::from_child(started.child()), signal).unwrap();
    started.finish()
}

/// Signals a run whose second write of three has children that ignore polite signals, and waits
/// until all of those have gone.
fn signalled_in_a_write(sent: Signal) -> (Folder, Ran) {
    let calls = Step::call("append", json!({"n": 1}))
        .and_call("hang", json!({}))
        .and_call("append", json!({"n": 2}));
    let family =
        r#"exec 3> alive; trap "" INT TERM HUP; (sleep 600 & sleep 600) & touch reached; wait"#;
    let tools = [("append", "cat >> lines"), ("hang", family)];
    let tools = tools.map(|(name, script)| tool(name, script, "approval = 'allow'")).concat();
    let folder = Folder::new().serving(&Mock::new(Script::new([calls, "Done.".into()])));
    folder.write("agent.toml", format!("{MODEL}{tools}"));

    // The pipe ends when the last process that holds it has.
    let pipe = folder.path("alive");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let reader = thread::spawn(|| io::copy(&mut File::open(pipe)?, &mut io::sink()));
    let started = Started::new(folder.command(RUN));
    wait_until("the tool has children", || folder.path("reached").exists());
    assert!(!reader.is_finished());
    let ran = signal(started, sent);
    wait_until("the tool and its children have ended", || reader.is_finished());
    (folder, ran)
}

#[test]
fn a_cancel_tells_finished_interrupted_and_unstarted_calls_apart() {
    for sent in [Signal::INT, Signal::TERM] {
        let (folder, ran) = signalled_in_a_write(sent);
        let calls = [CallOutcome::Ok, CallOutcome::Unknown, CallOutcome::NotRun];
        let cancelled = ran.ends(130, &[]).outcome();
        assert_eq!((cancelled.status, outcomes(&cancelled)), (Status::Cancelled, calls.into()));

        let answered = folder.outcome(&["resume", "last", "Leave it."]);
        assert_eq!((answered.status, outcomes(&answered)), (Status::Answered, calls.into()));
        assert_eq!(lines(&folder), [r#"{"n":1}"#]);
    }
}

#[test]
fn a_kill_takes_the_tools_children_along() {
    let (folder, _) = signalled_in_a_write(Signal::KILL);
    assert_eq!(folder.run(RESUME).ends(4, &[]).outcome().pending[0].why, Why::Interrupted);
    folder.run(&["deny", "last"]).ends(0, &[]);
    assert_eq!(lines(&folder), [r#"{"n":1}"#, r#"{"n":2}"#]);
}

#[test]
fn a_request_that_is_cut_short_still_counts_against_the_cap() {
    for sent in [Signal::INT, Signal::KILL] {
        let mock = Mock::new(Script::new([Step::say("Done.").fault(Fault::Stalled)]));
        let folder = Folder::new().serving(&mock).with("agent.toml", MODEL);
        let started = Started::new(folder.command(RUN));
        wait_until("the request is billed", || !mock.bill().is_zero());
        signal(started, sent);

        let outcome = folder.run(RESUME).ends(0, &[]).outcome();
        assert!(outcome.usd < mock.bill() && mock.bill() <= outcome.usd + outcome.usd_unconfirmed);
    }
}
