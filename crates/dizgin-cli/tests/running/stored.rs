//! What each released format stored still opens, and its runs go on. The files in `stores` never change.

use dizgin::{CallOutcome, Outcome, Status, Why};

use crate::support::Folder;

/// Its runs are named by their tasks. Their agent's one tool, the write `note`, returns its input.
fn format_1() -> Folder {
    let folder = Folder::new();
    std::fs::create_dir_all(folder.store().parent().unwrap()).unwrap();
    std::fs::write(folder.store(), include_bytes!("stores/format-1.db")).unwrap();
    folder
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
