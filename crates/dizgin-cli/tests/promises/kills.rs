//! A crash loses nothing and repeats nothing.

use std::thread::sleep;
use std::time::Duration;

use dizgin::testing::{Mock, Script, Step};
use dizgin::{CallOutcome, Journal, Outcome, Status, Why};
use fastrand::Rng;
use serde_json::json;

use crate::support::{Folder, RUNTIME, Ran, wait_until};
use crate::{MODEL, RESUME, RUN, Started, appender, appends, lines, outcomes, sub_agent, tool};

const LINES: usize = 6;
const KILLS_PER_RUN: usize = 5;
/// Goes on once the test has made the file `open`.
const AT_GATE: &str = "touch reached; until [ -e open ]; do sleep 0.01; done";

#[test]
fn runs_that_are_killed_at_random_finish_and_repeat_no_write() {
    kill_at_random(15);
}

#[test]
#[ignore = "takes a minute"]
fn two_hundred_kills_repeat_no_write() {
    kill_at_random(200);
}

/// What a series of runs has been through.
#[derive(Debug, Default)]
struct Toll {
    runs: usize,
    kills: usize,
    interrupted_writes: usize,
    runs_that_lost_a_request: usize,
}

fn kill_at_random(kills: usize) {
    let (mut random, mut toll) = (Rng::with_seed(kills as u64), Toll::default());
    // Kills that all miss the writes would prove nothing, so it goes on until some have hit.
    while toll.kills < kills || toll.interrupted_writes < kills / 5 && toll.kills < 10 * kills {
        let delegates = toll.runs % 3 == 2;
        let mock =
            Mock::new(if delegates { through_clerk(appends(LINES)) } else { appends(LINES) });
        let agent = if delegates { format!("{MODEL}{}", sub_agent("clerk")) } else { appender() };
        let folder =
            Folder::new().serving(&mock).with("agent.toml", agent).with("clerk.toml", appender());
        let outcome = see_through(&folder, &mock, &mut random, &mut toll);
        let appends = if delegates { clerks_calls(&folder, &outcome) } else { outcomes(&outcome) };
        assert_eq!((outcome.status, appends.len()), (Status::Answered, LINES));
        for (n, call) in appends.into_iter().enumerate() {
            let line = json!({"n": n}).to_string();
            let times = lines(&folder).iter().filter(|written| **written == line).count();
            let is_truthful =
                matches!((call, times), (CallOutcome::Ok, 1) | (CallOutcome::Unknown, 0 | 1));
            assert!(is_truthful, "{line} is reported as {call}, and was written {times} times");
            toll.interrupted_writes += usize::from(call == CallOutcome::Unknown);
        }
        assert!((outcome.usd..=outcome.usd + outcome.usd_unconfirmed).contains(&mock.bill()));
        toll.runs_that_lost_a_request += usize::from(!outcome.usd_unconfirmed.is_zero());
        toll.runs += 1;
    }
    println!("{toll:?}");
    assert!(toll.interrupted_writes >= kills / 5, "too few kills landed inside a write: {toll:?}");
}

fn through_clerk(clerk: Script) -> Script {
    Script::new([Step::call("clerk", json!({"task": "Note it."})), "Done.".into()])
        .agent("clerk", clerk)
}

fn clerks_calls(folder: &Folder, caller: &Outcome) -> Vec<CallOutcome> {
    let (journal, clerk) = (Journal::open(folder.store()).unwrap(), format!("{}-1-1", caller.run));
    outcomes(&RUNTIME.block_on(journal.load(&clerk.into())).unwrap().outcome().unwrap())
}

/// Takes a run to its end as a careful user would, who reruns no write.
fn see_through(folder: &Folder, mock: &Mock, random: &mut Rng, toll: &mut Toll) -> Outcome {
    let (mut args, last_kill) = (RUN, toll.kills + KILLS_PER_RUN);
    loop {
        let started = Started::new(folder.command(args));
        let progress = || mock.requests().len() + lines(folder).len();
        let ran = if toll.kills < last_kill {
            kill_soon(started, progress, random)
        } else {
            started.finish()
        };
        args = match ran.code {
            None => {
                toll.kills += 1;
                RESUME
            }
            Some(2) if ran.stderr.contains("there is no run") && lines(folder).is_empty() => RUN,
            Some(4) => {
                assert_eq!(ran.outcome().pending[0].why, Why::Interrupted);
                &["deny", "last", "--json"]
            }
            _ => return ran.ends(0, &[]).outcome(),
        };
    }
}

/// The moment follows the run's own progress, so that kills spread over it on a slow machine too.
fn kill_soon(mut started: Started, progress: impl Fn() -> usize, random: &mut Rng) -> Ran {
    let goal = progress() + random.usize(0..4);
    while progress() < goal && started.child().try_wait().unwrap().is_none() {
        sleep(Duration::from_micros(200));
    }
    let longest = if random.bool() { 2_000 } else { 40_000 };
    sleep(Duration::from_micros(random.u64(0..longest)));
    started.kill()
}

fn killed_at_gate(folder: &Folder, args: &[&str]) {
    let started = Started::new(folder.command(args));
    wait_until("the tool runs", || folder.path("reached").exists());
    assert_eq!(started.kill().code, None);
    folder.write("open", "");
}

/// A run that was killed inside a tool that had already noted its call's key.
fn interrupted(keys: &str) -> Folder {
    let append = tool("append", &format!("echo $DIZGIN_CALL_KEY >> lines; {AT_GATE}"), keys);
    let folder = Folder::new().serving(&Mock::new(appends(1)));
    folder.write("agent.toml", format!("{MODEL}{append}"));
    killed_at_gate(&folder, RUN);
    folder
}

#[test]
fn an_interrupted_write_waits_whatever_is_allowed_and_a_yes_reruns_it_under_its_key() {
    let folder = interrupted("approval = 'allow'");
    let waiting = folder.outcome(&["resume", "last", "--allow", "append"]);
    assert_eq!((waiting.status, waiting.pending[0].why), (Status::Waiting, Why::Interrupted));
    let key = lines(&folder).concat();

    let outcome = folder.outcome(&["approve", "last", waiting.pending[0].call.as_str()]);
    assert_eq!(outcomes(&outcome), [CallOutcome::Ok]);
    assert_eq!(lines(&folder), [key.clone(), key]);
}

#[test]
fn the_receipt_shows_both_attempts_at_a_write_that_was_run_again() {
    let folder = interrupted("approval = 'allow'");
    let waiting = folder.run(RESUME).outcome();
    folder.run(&["approve", "last", waiting.pending[0].call.as_str()]).ends(0, &[]);
    for form in [&["show", "last"][..], &["show", "last", "--html"]] {
        assert!(folder.run(form).stdout.contains("Attempt 1 of 2 was interrupted"));
    }
}

#[test]
fn an_interrupted_read_or_idempotent_write_is_run_again_unasked() {
    for keys in ["effect = 'read'", "approval = 'allow'\nidempotent = true"] {
        let folder = interrupted(keys);
        assert_eq!(outcomes(&folder.run(RESUME).ends(0, &[]).outcome()), [CallOutcome::Ok]);
        assert_eq!(lines(&folder).len(), 2);
    }
}

#[test]
fn a_yes_for_a_sub_agents_write_survives_a_kill() {
    let calls = Step::call("look", json!({})).and_call("append", json!({"n": 1}));
    let mock = Mock::new(through_clerk(Script::new([calls, "Noted.".into()])));
    let look = tool("look", AT_GATE, "effect = 'read'\napproval = 'ask'");
    let folder = (Folder::new().serving(&mock))
        .with("agent.toml", format!("{MODEL}{}", sub_agent("clerk")))
        .with("clerk.toml", format!("{MODEL}{look}{}", tool("append", "cat >> lines", "")));

    let pending = folder.run(RUN).ends(4, &[]).outcome().pending;
    let [look, append] = [0, 1].map(|place| pending[place].call.as_str());
    folder.run(&["approve", "last", append]).ends(4, &[]);
    killed_at_gate(&folder, &["approve", "last", look]);
    assert_eq!(lines(&folder), [""; 0]);

    folder.run(RESUME).ends(0, &[]);
    assert_eq!(lines(&folder), [r#"{"n":1}"#]);
    assert_eq!(mock.requests().len(), 4, "no step is asked for twice");
}
