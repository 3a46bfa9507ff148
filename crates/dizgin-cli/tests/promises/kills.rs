//! A crash loses nothing and repeats nothing.

use std::thread::sleep;
use std::time::Duration;

use dizgin::testing::{Mock, Script, Step};
use dizgin::{CallOutcome, Outcome, Status, Why};
use fastrand::Rng;
use serde_json::json;

use crate::support::{Folder, Ran, wait_until};
use crate::{MODEL, RESUME, RUN, Started, appender, appends, lines, outcomes, tool};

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

fn kill_at_random(wanted: usize) {
    let mut random = Rng::with_seed(wanted as u64);
    let (mut runs, mut kills, mut in_writes, mut with_lost_requests) = (0, 0, 0, 0);
    while kills < wanted {
        let mock = Mock::new(appends(LINES));
        let folder = Folder::new().serving(&mock).with("agent.toml", appender());
        let (outcome, killed) = see_through(&folder, &mock, &mut random);
        assert_eq!((outcome.status, outcome.calls.len()), (Status::Answered, LINES));
        for (n, call) in outcomes(&outcome).into_iter().enumerate() {
            let line = json!({"n": n}).to_string();
            let times = lines(&folder).iter().filter(|written| **written == line).count();
            let is_truthful =
                matches!((call, times), (CallOutcome::Ok, 1) | (CallOutcome::Unknown, 0 | 1));
            assert!(is_truthful, "{line} is reported as {call}, and was written {times} times");
            in_writes += usize::from(call == CallOutcome::Unknown);
        }
        assert!((outcome.usd..=outcome.usd + outcome.usd_unconfirmed).contains(&mock.bill()));
        with_lost_requests += usize::from(!outcome.usd_unconfirmed.is_zero());
        (runs, kills) = (runs + 1, kills + killed);
    }
    println!(
        "{kills} kills over {runs} runs: {in_writes} struck a write, and {with_lost_requests} runs lost a request"
    );
}

/// Takes a run to its end as a careful user would, and says how often it was killed on the way.
fn see_through(folder: &Folder, mock: &Mock, random: &mut Rng) -> (Outcome, usize) {
    let (mut args, mut kills) = (RUN, 0);
    loop {
        let started = Started::new(folder.command(args));
        let progress = || mock.requests().len() + lines(folder).len();
        let ran = if kills < KILLS_PER_RUN {
            kill_soon(started, progress, random)
        } else {
            started.finish()
        };
        args = match ran.code {
            None => {
                kills += 1;
                RESUME
            }
            Some(2) if ran.stderr.contains("there is no run") && lines(folder).is_empty() => RUN,
            Some(2) if ran.stderr.contains("waits for a decision") => RESUME,
            Some(4) => {
                assert_eq!(ran.outcome().pending[0].why, Why::Interrupted);
                &["deny", "last", "--json"]
            }
            _ => return (ran.ends(0, &[]).outcome(), kills),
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
    let script = Script::new([Step::call("clerk", json!({"task": "Note it."})), "Done.".into()]);
    let mock = Mock::new(script.agent("clerk", Script::new([calls, "Noted.".into()])));
    let look = tool("look", AT_GATE, "effect = 'read'\napproval = 'ask'");
    let clerk = "[[tools]]\nname = 'clerk'\ndescription = 'Keeps notes.'\nagent = 'clerk.toml'";
    let folder = (Folder::new().serving(&mock))
        .with("agent.toml", format!("{MODEL}{clerk}"))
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
