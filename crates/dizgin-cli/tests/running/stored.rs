//! What each released format stored still opens, and its runs go on. The files in `stores` never change.

use dizgin::testing::{Mock, Step};
use dizgin::{CallOutcome, Cause, Outcome, Status, Why};
use serde_json::{Map, Value};

use crate::support::Folder;

fn with_store(bytes: &[u8]) -> Folder {
    let folder = Folder::new();
    std::fs::create_dir_all(folder.store().parent().unwrap()).unwrap();
    std::fs::write(folder.store(), bytes).unwrap();
    folder
}

/// Its runs are named by their tasks. Their agent's one tool, the write `note`, returns its input.
fn format_1() -> Folder {
    with_store(include_bytes!("stores/format-1.db"))
}

/// The same kind of runs, which reached a limit or had a reply cut, and a batch's sample.
fn format_1_limits() -> (Folder, Mock) {
    let mock = Mock::from_fn(|_| Step::say("Done."));
    (with_store(include_bytes!("stores/format-1-limits.db")).serving(&mock), mock)
}

fn id(folder: &Folder, task: &str) -> String {
    let runs = folder.run(&["runs", "--json"]).json();
    let run =
        runs.as_array().unwrap().iter().find(|run| run["task"].as_str().unwrap().ends_with(task));
    run.unwrap()["run"].as_str().unwrap().into()
}

fn approve(folder: &Folder, task: &str, why: Why) -> Outcome {
    let run = id(folder, task);
    let pending = folder.outcome(&["resume", &run]).pending.remove(0);
    assert_eq!((&*pending.tool, pending.why), ("note", why));
    let outcome = folder.outcome(&["approve", &run, pending.call.as_str()]);
    assert_eq!((outcome.status, outcome.answer.as_deref()), (Status::Answered, Some("Noted.")));
    assert!(outcome.calls.iter().all(|call| call.outcome == CallOutcome::Ok), "{outcome:?}");
    outcome
}

#[test]
fn every_run_is_listed_with_its_cost_and_can_be_shown() {
    let folder = format_1();
    assert!(folder.run(&["runs"]).stdout.contains("6 runs, $0.0549 + up to $0.6250 unconfirmed"));
    for task in ["finished", "waiting", "interrupted", "summarised", "delegated"] {
        assert!(folder.run(&["show", &id(&folder, task)]).ends(0, &[]).stdout.contains(task));
    }
}

#[test]
fn a_finished_run_takes_a_new_message() {
    let folder = format_1();
    let outcome = folder.outcome(&["resume", &id(&folder, "finished"), "Thanks."]);
    assert_eq!((outcome.answer.as_deref(), outcome.steps), (Some("Anything else?"), 3));
}

#[test]
fn a_waiting_an_interrupted_and_a_delegated_call_run_once_approved() {
    let folder = format_1();
    approve(&folder, "waiting", Why::Approval);
    approve(&folder, "interrupted", Why::Interrupted);
    approve(&folder, "delegated", Why::Approval);
}

#[test]
fn a_new_message_tells_the_model_that_a_waiting_sub_agent_did_not_run() {
    let folder = format_1();
    let outcome = folder.outcome(&["resume", &id(&folder, "delegated"), "Leave it."]);
    assert_eq!(outcome.calls[0].outcome, CallOutcome::NotRun);
}

#[test]
fn a_summarised_run_goes_on_and_recalls_a_cut_result_from_before_its_summary() {
    let folder = format_1();
    let outcome = approve(&folder, "summarised", Why::Approval);
    assert_eq!((outcome.steps, outcome.calls.len()), (4, 3));
    let shown = folder.run(&["show", outcome.run.as_str()]).stdout;
    assert!(shown.contains(r#"{"id":"1.1","offset":"#), "{shown}");
}

#[test]
fn a_batch_is_finished() {
    let folder = format_1();
    let resumed =
        folder.run(&["resume", &id(&folder, "tasks.txt"), "--allow", "note"]).ends(0, &[]);
    assert_eq!(resumed.stdout.matches(r#""status":"answered""#).count(), 2);
}

#[test]
fn a_new_message_gets_the_very_history_that_the_release_sent() {
    let (folder, mock) = format_1_limits();
    let sent: Map<String, Value> =
        serde_json::from_str(include_str!("stores/format-1-limits.json")).unwrap();
    for (task, messages) in sent {
        let resume = ["resume", &id(&folder, &task), "Go on.", "--max-usd", "1"];
        assert_eq!(folder.outcome(&resume).status, Status::Answered, "{task}");
        assert_eq!(mock.requests().pop().unwrap().json()["messages"], messages, "{task}");
    }
}

#[test]
fn a_run_at_a_limit_has_its_cause_and_its_closing_answer_and_goes_on() {
    let (folder, _) = format_1_limits();
    for (task, cause, answer) in [
        ("steps", Cause::MaxSteps, "So far: a."),
        ("budget", Cause::MaxUsd, "So far."),
        ("errors", Cause::MaxErrors, "Nothing works."),
        ("twice", Cause::MaxSteps, "So far: b."),
    ] {
        let run = id(&folder, task);
        let stopped = folder.outcome(&["show", &run]);
        assert_eq!((stopped.cause, stopped.answer.as_deref()), (Some(cause), Some(answer)));
        let outcome = folder.outcome(&["resume", &run, "--max-usd", "1"]);
        assert_eq!((outcome.answer.as_deref(), outcome.calls), (Some("Done."), stopped.calls));
    }
}

#[test]
fn a_sample_goes_on_with_the_rest_of_its_batch() {
    let (folder, mock) = format_1_limits();
    folder.run(&["resume", &id(&folder, "tasks.txt")]).ends(0, &["3 answered"]);
    assert_eq!(mock.requests().len(), 2);
}

#[test]
fn processes_that_open_an_old_store_at_once_all_read_it() {
    let folder = format_1();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert!(folder.run(&["runs"]).ends(0, &[]).stdout.contains("6 runs")));
        }
    });
}

#[test]
fn a_migration_that_fails_leaves_the_store_in_its_old_format() {
    let folder = format_1();
    let store = rusqlite::Connection::open(folder.store()).unwrap();
    let layout = || -> (u32, String) {
        let sql = "SELECT user_version, group_concat(sql) FROM pragma_user_version, sqlite_master";
        store.query_row(sql, [], |row| row.try_into()).unwrap()
    };
    store.execute("ALTER TABLE batches RENAME TO elsewhere", []).unwrap();
    let before = layout();
    folder.run(&["runs"]).ends(1, &["store.db"]);
    assert_eq!(layout(), before);

    store.execute("ALTER TABLE elsewhere RENAME TO batches", []).unwrap();
    folder.run(&["runs"]).ends(0, &[]);
    assert_eq!((before.0, layout().0), (1, 2));
}
