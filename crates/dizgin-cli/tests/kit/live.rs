//! `dizgin test --live`, against a model of the test's own over HTTP.

use std::sync::atomic::{AtomicU32, Ordering};

use dizgin::Usd;
use dizgin::testing::{Mock, Step};
use serde_json::json;

use crate::note_taker;
use crate::support::Folder;

const SCENARIO: &str = "agent = 'agent.toml'\ntask = 'Keep this.'
    decisions.note = 'yes'\nresults = [{ tool = 'note', text = 'Kept.' }]\nexpect.calls = ['note']";

/// A model that picks the wrong tool in every fourth run.
fn fickle() -> (Mock, Folder) {
    let runs = AtomicU32::new(1);
    let mock = Mock::from_fn(move |request| match request.cue.index {
        0 if runs.fetch_add(1, Ordering::Relaxed).is_multiple_of(4) => {
            Step::call("echo", json!({}))
        }
        0 => Step::call("note", json!({})),
        _ => Step::say("Done.").output_tokens(1000),
    });
    let folder = note_taker().with("a.test.toml", SCENARIO).serving(&mock);
    (mock, folder)
}

#[test]
fn it_reports_the_pass_rate_the_cost_and_the_tools_chosen_and_still_writes_nothing() {
    let (mock, folder) = fickle();
    let ran = folder.run(&["test", "--live", "--max-usd", "5", "--repeat", "4"]);
    let cost = format!("3 of 4 runs passed (75%) · {:.4}", mock.bill());
    ran.prints(1, &[&cost, "3 × note", "1 × echo", "expected: note: ok"]);
    assert!(folder.read("notes.txt").is_none() && !folder.store().exists());
    folder.run(&["test", "--live", "--max-usd", "5"]).prints(0, &["1 of 1 run passed (100%)"]);
}

#[test]
fn the_cap_covers_all_runs_and_those_that_it_stops_are_not_held_against_the_model() {
    let (mock, folder) = fickle();
    folder.write("b.test.toml", SCENARIO);
    let report = folder
        .run(&["test", "--live", "--max-usd", "0.14", "--repeat", "50", "--json"])
        .ends(1, &[])
        .json();
    assert!((Usd::from_cents(2)..=Usd::from_cents(14)).contains(&mock.bill()), "{}", mock.bill());
    assert_eq!(report["usd"], json!(mock.bill()));
    let [first, second] = [0, 1].map(|index| &report["scenarios"][index]);
    assert_eq!(first["runs"].as_u64().unwrap() + first["not_run"].as_u64().unwrap(), 50);
    assert_eq!(second["not_run"], 50);
}

#[test]
fn nothing_is_sent_without_a_cap_or_for_a_suite_with_a_mistake() {
    let (mock, folder) = fickle();
    folder.run(&["test", "--live"]).ends(2, &["--max-usd"]);
    folder.run(&["test", "--repeat", "2"]).ends(2, &["--live"]);
    folder.write("a.test.toml", SCENARIO.replace("decisions.note", "decisions.ntoe"));
    folder.run(&["test", "--live", "--max-usd", "1"]).prints(2, &["did you mean `note`?"]);
    folder.write("a.test.toml", SCENARIO);
    folder.write("b.test.toml", "task =");
    folder.run(&["test", "--live", "--max-usd", "1"]).ends(2, &["b.test.toml, line 1"]);
    assert_eq!(mock.requests().len(), 0);
}

#[test]
fn without_a_key_it_never_falls_back_on_the_script() {
    let folder = note_taker().with("a.test.toml", format!("script.steps = ['Hi.']\n{SCENARIO}"));
    folder.run(&["test", "--live", "--max-usd", "1"]).prints(2, &["ANTHROPIC_API_KEY is not set"]);
}
