//! `dizgin show`.

use std::process::Stdio;

use dizgin::receipt::Entry;
use dizgin::testing::{Fault, Script, Step};
use dizgin::{Purpose, Usage, Usd};
use serde_json::{Value, json};

use crate::agents::{self, UNRULY, folder, has_all, note, note_and_answer};
use crate::support::wait_until;

const RUN: [&str; 5] = ["run", "agent.toml", "Note milk.", "--script", "script.json"];

fn entries(report: &Value) -> Vec<Entry> {
    serde_json::from_value(report["receipt"].clone()).expect("a receipt")
}

fn spent(report: &Value) -> Usd {
    entries(report).iter().filter_map(Entry::exchange).map(|exchange| exchange.usd).sum()
}

#[test]
fn the_timeline_says_who_decided_what_and_what_each_step_cost() {
    let usage =
        Usage { input: 10, cache_write: 990, cache_read: 3000, output: 50, web_searches: 0 };
    let folder = folder(&Script::new([note("milk").usage(usage), note("eggs"), "Done.".into()]));
    let waiting = folder.outcome(&RUN);
    let call = waiting.pending[0].call.as_str();
    let command = format!("dizgin approve {} {call}", waiting.run);
    has_all(&folder.run(&["show", "last"]).ends(0, &[&command]).stdout, &["waiting"]);

    folder.run(&["approve", "last", call]).ends(4, &[]);
    folder.run(&["deny", "last", "--reason", "We have eggs."]).ends(0, &[]);
    has_all(
        &folder.run(&["show", "last"]).ends(0, &["denied: note"]).stdout,
        &[
            "│ Note milk.",
            "tokens: 10 in, 990 cache write, 3,000 cache read (75%), 50 out",
            "→ note {\"text\":\"milk\"}\n    Approved by command line\n    ok",
            "│ Noted.",
            "Denied by command line: We have eggs.",
            "Total  answered · 3 steps",
        ],
    );
}

#[test]
fn the_json_is_the_result_with_a_receipt_that_adds_up() {
    let read = || Step::call("read", json!({"section": "Unruly"})).and_say("word ".repeat(2000));
    let script = Script::new([read().fault(Fault::Broken), note("milk"), read()]);
    let folder = folder(&script.summaries(["Read it."; 3]).closing("So far, milk."));
    let agent = folder.read("agent.toml").expect("the agent");
    folder.write("agent.toml", agent + "[memory]\nsummarize_at_tokens = 1500\n");
    let ran = folder.run(&[&RUN[..], &["--max-steps", "3", "--allow", "note", "--json"]].concat());

    let shown = folder.run(&["show", "last", "--json"]);
    let (outcome, report) = (ran.outcome(), shown.json());
    assert_eq!(shown.outcome(), outcome);
    assert_eq!(spent(&report), outcome.usd);
    let entries = entries(&report);
    let requests: Vec<_> = entries.iter().filter_map(Entry::exchange).collect();
    let unconfirmed: Usd = requests.iter().map(|request| request.usd_unconfirmed).sum();
    assert!(!unconfirmed.is_zero() && unconfirmed == outcome.usd_unconfirmed);
    assert_eq!(requests.iter().filter_map(|request| request.step).collect::<Vec<_>>(), [1, 2, 3]);
    assert!(requests.iter().any(|request| request.purpose == Purpose::Summary));
    let text = folder.run(&["show", "last"]).stdout;
    has_all(&text, &["Failed request", "Summary", "Closing answer", "Stopped: step_limit."]);
}

#[test]
fn a_sub_agent_has_a_receipt_inside_its_callers() {
    let boss = Script::new([Step::call("helper", json!({"task": "Note milk."})), "Done.".into()]);
    let folder = folder(&boss.agent("helper", note_and_answer()));
    let waiting = folder.outcome(&["run", "boss.toml", "Delegate.", "--script", "script.json"]);
    let outcome = folder.outcome(&["approve", "last", waiting.pending[0].call.as_str()]);

    let report = folder.run(&["show", "last", "--json"]).json();
    assert_eq!(spent(&report) + spent(&report["sub_agents"][0]), outcome.usd);
    let text = folder.run(&["show", "last"]).stdout;
    has_all(&text, &["┆ Step 2", "┆     Approved by command line"]);
}

#[test]
fn a_run_is_shown_while_it_runs_and_after_its_process_died() {
    let folder = folder(&Script::new([Step::say("Never.").fault(Fault::Stalled)]));
    let mut run = folder.command(&RUN).stderr(Stdio::null()).spawn().expect("the binary starts");
    wait_until("it asks", || folder.run(&["show", "last"]).stdout.contains("Asking the model"));
    assert_eq!(folder.run(&["show", "last", "--json"]).json()["status"], "running");

    run.kill().and_then(|()| run.wait()).expect("it ends");
    let shown = folder.run(&["show", "last"]).ends(0, &["dizgin resume"]);
    has_all(&shown.stdout, &["Lost request", "reserved", "Total  crashed"]);
}

#[test]
fn a_long_result_is_cut_unless_all_is_asked_for() {
    let script = Script::new([Step::call("read", json!({"section": "Long"})), "Done.".into()]);
    let notes = format!("# Long\n\n{}the end\n", "line\n".repeat(50));
    let folder = folder(&script).with("notes.md", notes);
    folder.run(&RUN).ends(0, &[]);
    let short = folder.run(&["show", "last"]).stdout;
    assert!(short.contains("--full") && !short.contains("the end"), "{short}");
    has_all(&folder.run(&["show", "last", "--full"]).stdout, &["the end"]);
}

#[test]
fn terminal_codes_stay_text() {
    let folder = folder(&agents::unruly());
    folder.run(&["run", "agent.toml", UNRULY, "--script", "script.json"]).ends(4, &[]);
    for args in [&["show", "last"][..], &["show", "last", "--json"], &["runs"]] {
        let ran = folder.run(args);
        let all = ran.stdout + &ran.stderr;
        assert!(!all.contains(['\u{1b}', '\u{7}', '\u{202e}']), "{all:?}");
    }
    // The task, the reply, the name, its error, the result and the input.
    let shown = folder.run(&["show", "last"]).stdout;
    assert!(shown.matches("\\u001b[31mred\\u0007 \\u202etxt.exe").count() >= 5, "{shown}");
}
