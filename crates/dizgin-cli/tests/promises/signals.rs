//! Ctrl-C, SIGTERM and SIGKILL leave a run that can go on, and no process behind.

use std::fs::File;
use std::io;
use std::process::Command;
use std::thread;
use std::time::Duration;

use dizgin::testing::{Fault, Mock, Script, Step};
use dizgin::{CallOutcome, Status, Why};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{Folder, Ran, wait_until};
use crate::{MODEL, RESUME, RUN, Started, lines, outcomes, tool};

fn signal(mut started: Started, signals: &[Signal]) -> Ran {
    for &signal in signals {
        kill_process(Pid::from_child(started.child()), signal).unwrap();
        // Signals that come together have no order.
        thread::sleep(Duration::from_millis(100));
    }
    started.finish()
}

/// Signals a run whose second write of three has children that ignore polite signals, and waits
/// until all of those have gone.
fn signalled_in_a_write(sent: &[Signal]) -> (Folder, Ran) {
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
    // A first SIGTERM drains, and a second signal ends that.
    for sent in [&[Signal::INT][..], &[Signal::TERM, Signal::INT]] {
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
    let (folder, _) = signalled_in_a_write(&[Signal::KILL]);
    assert_eq!(folder.run(RESUME).ends(4, &[]).outcome().pending[0].why, Why::Interrupted);
    folder.run(&["deny", "last"]).ends(0, &[]);
    assert_eq!(lines(&folder), [r#"{"n":1}"#], "no write follows one of unknown effect");
}

#[test]
fn a_request_that_is_cut_short_still_counts_against_the_cap() {
    for sent in [Signal::INT, Signal::KILL] {
        let mock = Mock::new(Script::new([Step::say("Done.").fault(Fault::Stalled)]));
        let folder = Folder::new().serving(&mock).with("agent.toml", MODEL);
        let started = Started::new(folder.command(RUN));
        wait_until("the request is billed", || !mock.bill().is_zero());
        signal(started, &[sent]);

        let outcome = folder.run(RESUME).ends(0, &[]).outcome();
        assert!(outcome.usd < mock.bill() && mock.bill() <= outcome.usd + outcome.usd_unconfirmed);
    }
}

#[test]
fn sigterm_lets_an_approved_write_finish_and_starts_nothing_new() {
    let calls = Step::call("append", json!({"n": 1})).and_call("append", json!({"n": 2}));
    let append = tool("append", "touch reached; sleep 1; cat >> lines", "");
    let folder = Folder::new().serving(&Mock::new(Script::new([calls, "Done.".into()])));
    folder.write("agent.toml", format!("{MODEL}{append}"));
    let pending = folder.run(RUN).ends(4, &[]).outcome().pending;
    folder.run(&["approve", "last", pending[1].call.as_str()]).ends(4, &[]);
    let started =
        Started::new(folder.command(&["approve", "last", pending[0].call.as_str(), "--json"]));
    wait_until("the write runs", || folder.path("reached").exists());

    let drained = signal(started, &[Signal::TERM]).ends(130, &[]).outcome();
    assert_eq!(outcomes(&drained), [CallOutcome::Ok, CallOutcome::NotRun]);
    folder.run(RESUME).ends(0, &[]);
    assert_eq!(lines(&folder), [r#"{"n":1}"#, r#"{"n":2}"#]);
}

#[test]
fn sigterm_lets_a_reply_arrive_so_that_nothing_is_unconfirmed() {
    let slow = Step::call("append", json!({"n": 1})).and_say("One moment, please.").delay_ms(300);
    let mock = Mock::new(Script::new([slow, "Done.".into()]));
    let folder = Folder::new().serving(&mock).with("agent.toml", crate::appender());
    let started = Started::new(folder.command(RUN));
    wait_until("the request is billed", || !mock.bill().is_zero());

    let drained = signal(started, &[Signal::TERM]).ends(130, &[]).outcome();
    assert_eq!((drained.usd, drained.usd_unconfirmed.is_zero()), (mock.bill(), true));
    folder.run(RESUME).ends(0, &[]);
    assert_eq!((lines(&folder).len(), mock.requests().len()), (1, 2));
}

/// The text of the last request's last result.
fn last_result(mock: &Mock) -> String {
    mock.requests().pop().unwrap().json()["messages"][2]["content"][0]["content"].to_string()
}

#[test]
fn the_model_gets_what_a_command_printed_before_its_time_out_or_a_cancel() {
    let script = "echo 3 of 9 copied; touch reached; sleep 600";
    let serve = |keys| {
        let mock = Mock::new(Script::new([Step::call("copy", json!({})), "Done.".into()]));
        let agent = format!("{MODEL}{}", tool("copy", script, keys));
        (Folder::new().serving(&mock).with("agent.toml", agent), mock)
    };
    let (folder, mock) = serve("approval = 'allow'\ntimeout_seconds = 1");
    folder.run(RUN).ends(0, &[]);
    assert!(last_result(&mock).contains("3 of 9 copied"), "{}", last_result(&mock));

    let (folder, mock) = serve("approval = 'allow'");
    let started = Started::new(folder.command(RUN));
    wait_until("it has printed", || folder.path("reached").exists());
    signal(started, &[Signal::INT]).ends(130, &[]);
    folder.run(&["resume", "last", "What happened?"]).ends(0, &[]);
    assert!(last_result(&mock).contains("3 of 9 copied"), "{}", last_result(&mock));
}

#[test]
fn a_notice_that_a_kill_cut_off_is_given_at_the_next_resume_and_only_then() {
    let hook =
        "on_wait = ['sh', '-c', '[ -e open ] || { touch reached; sleep 600; }; cat >> told']";
    let folder = Folder::new().serving(&Mock::new(crate::appends(1)));
    folder.write("agent.toml", format!("{hook}\n{MODEL}{}", tool("append", "cat", "")));
    let started = Started::new(folder.command(RUN));
    wait_until("the hook runs", || folder.path("reached").exists());
    signal(started, &[Signal::KILL]);

    folder.write("open", "");
    for _ in 0..2 {
        folder.run(RESUME).ends(4, &[]);
        assert_eq!(folder.read("told").unwrap_or_default().lines().count(), 1);
    }
}
