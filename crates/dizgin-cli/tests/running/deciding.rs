//! What becomes of a stored run.

use dizgin::testing::{Script, Step};
use dizgin::{CallOutcome, Status};
use serde_json::json;

use crate::support::Folder;
use crate::{NOTE_TAKER, note};

const RUN: [&str; 5] = ["run", "agent.toml", "Take notes.", "--script", "script.json"];

fn folder(steps: impl IntoIterator<Item = Step>) -> Folder {
    Folder::new().with("agent.toml", NOTE_TAKER).with_script(&Script::new(steps).closing("So far."))
}

fn with<'a>(flags: &[&'a str]) -> Vec<&'a str> {
    [&RUN[..], flags].concat()
}

#[test]
fn the_result_has_the_documented_fields() {
    let result = folder([note("a")]).run(&with(&["--json"])).ends(4, &[]).json();
    let keys: Vec<_> = result.as_object().unwrap().keys().cloned().collect();
    assert_eq!(
        keys.join(" "),
        "run status cause answer output reason steps usd usd_unconfirmed pending calls usage"
    );
    let call = &result["pending"][0]["call"];
    assert_eq!(
        result["pending"],
        json!([{"call": call, "tool": "note", "input": {"text": "a"}, "why": "approval"}])
    );
    assert_eq!(result["calls"], json!([{"tool": "note", "outcome": "not_run"}]));
}

#[test]
fn a_denied_write_is_named_in_the_closing_line_even_if_the_model_says_saved() {
    let folder = folder([note("a"), Step::say("Saved!")]);
    let ran = folder.run(&with(&["--on-ask", "deny"])).ends(0, &[]);
    assert_eq!((&*ran.stdout, folder.read("notes.txt")), ("Saved!\n", None));
    assert!(ran.stderr.lines().last().unwrap().contains("denied: note"), "{ran:?}");
}

#[test]
fn approve_needs_the_call_off_a_terminal_and_deny_takes_all_that_wait() {
    let folder = folder([note("a").and_call("note", json!({"text": "b"})), Step::say("Fine.")]);
    let waiting = folder.outcome(&RUN);
    folder
        .run(&["approve", "last"])
        .ends(2, &[waiting.pending[1].call.as_str(), "must name its call"]);
    folder.run(&["approve", "last", "nonsense"]).ends(2, &["no waiting call `nonsense`"]);

    let outcome = folder.outcome(&["deny", &waiting.run.as_str()[..4], "--reason", "not today"]);
    assert!(
        outcome.calls.iter().all(|call| call.outcome == CallOutcome::Denied)
            && outcome.calls.len() == 2
    );
    assert_eq!(folder.read("notes.txt"), None);
    folder.run(&["deny", "last"]).ends(2, &["no call of the run"]);
}

#[test]
fn allow_holds_for_one_invocation_and_must_name_a_tool() {
    let folder = folder([note("a"), Step::say("One."), note("b")]);
    folder.run(&with(&["--allow", "not"])).ends(2, &["did you mean `note`"]);
    folder.run(&with(&["--allow", "note"])).ends(0, &[]);
    folder.run(&["resume", "last", "Another."]).ends(4, &[]);
    assert_eq!(folder.read("notes.txt").unwrap(), "{\"text\":\"a\"}\n");
}

#[test]
fn a_yes_is_not_spent_where_the_tools_variable_is_missing() {
    let folder = folder([note("a"), Step::say("Done.")])
        .with("agent.toml", format!("{NOTE_TAKER}env = [\"NOTES_TOKEN\"]"));
    folder.write("vars", "\u{feff}# Saved on Windows\r\nNOTES_TOKEN=\"a token\"\r\n");
    let waiting =
        folder.run(&with(&["--env-file", "vars", "--json"])).ends(4, &["--env-file /"]).outcome();
    let approve = ["approve", "last", waiting.pending[0].call.as_str()];

    folder.run(&approve).ends(4, &["NOTES_TOKEN is not set"]);
    folder.run(&approve).ends(2, &["dizgin resume"]);
    folder.run(&["resume", "last", "--env-file", "vars"]).ends(0, &[]);
    assert_eq!(folder.read("notes.txt").unwrap().lines().count(), 1);
}

#[test]
fn resume_goes_on_after_a_limit_and_then_prints_the_result_again() {
    let folder = folder([note("a"), note("b"), Step::say("Done.")]);
    let limited = folder
        .run(&with(&["--max-steps", "1"]))
        .ends(3, &["step_limit", "not run: note", "dizgin resume"]);
    assert_eq!(limited.stdout, "So far.\n");

    let answered = folder.outcome(&["resume", "last", "--max-steps", "5", "--allow", "note"]);
    assert_eq!((answered.status, answered.steps), (Status::Answered, 3));
    assert_eq!(folder.outcome(&["resume", "last"]), answered);
}

#[test]
fn runs_lists_the_newest_first_and_rm_deletes_one() {
    let folder = folder([Step::say("Done.")]);
    assert_eq!(
        (folder.run(&["runs", "--json"]).json(), folder.store().exists()),
        (json!([]), false)
    );
    let (first, second) = (folder.outcome(&RUN).run, folder.outcome(&RUN).run);
    let ids = || {
        folder
            .run(&["runs", "--json"])
            .json()
            .as_array()
            .unwrap()
            .iter()
            .map(|run| run["run"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(ids(), [json!(second), json!(first)]);

    folder.run(&["rm", "last"]).ends(0, &[second.as_str()]);
    assert_eq!(ids(), [json!(first)]);
    folder.run(&["show", second.as_str()]).ends(2, &["there is no run"]);
    assert_eq!(
        folder.outcome(&["resume", "last"]).run,
        first,
        "what the two shared is still there"
    );
}
