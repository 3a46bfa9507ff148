//! One yes runs one call, and one process drives a run.

use std::collections::HashSet;

use dizgin::testing::{Mock, Script, Step};
use dizgin::{CallOutcome, Status};
use serde_json::json;

use crate::support::{Folder, Ran, wait_until};
use crate::{MODEL, RESUME, RUN, Started, appender, appends, lines, outcomes, tool};

fn at_once(folder: &Folder, processes: usize, args: &[&str]) -> Vec<Ran> {
    let started: Vec<_> = (0..processes).map(|_| Started::new(folder.command(args))).collect();
    started.into_iter().map(Started::finish).collect()
}

/// A run that waits for a yes, and the id of its question.
fn waiting(script: Script, tool: &str) -> (Folder, String) {
    let folder = Folder::new().serving(&Mock::new(script));
    folder.write("agent.toml", format!("{MODEL}{tool}"));
    let ask = folder.run(RUN).ends(4, &[]).outcome().pending[0].call.to_string();
    (folder, ask)
}

#[test]
fn of_four_approves_at_once_one_runs_the_call_and_none_lands_on_the_next() {
    let same = Step::call("append", json!({"n": 1}));
    let append = tool("append", "cat >> lines", "repeatable = true");
    let (folder, ask) = waiting(Script::new([same.clone(), same]), &append);

    let (won, lost): (Vec<_>, Vec<_>) = at_once(&folder, 4, &["approve", "last", &ask])
        .into_iter()
        .partition(|ran| ran.code == Some(4));
    assert_eq!((won.len(), lines(&folder).len()), (1, 1), "{won:#?} {lost:#?}");
    for Ran { stderr, .. } in lost {
        assert!(stderr.contains("decided already") || stderr.contains("being driven"), "{stderr}");
    }
    assert_eq!(outcomes(&folder.run(RESUME).outcome()), [CallOutcome::Ok, CallOutcome::NotRun]);
}

#[test]
fn a_yes_runs_the_tool_as_it_was_when_it_asked() {
    let (folder, ask) = waiting(appends(1), &tool("append", "cat >> lines", ""));
    folder.write("agent.toml", format!("{MODEL}{}", tool("append", "cat >> other", "")));
    folder.run(&["approve", "last", &ask]).ends(0, &[]);
    assert_eq!((lines(&folder).len(), folder.read("other")), (1, None));
}

#[test]
fn a_yes_is_not_spent_where_the_tool_cannot_run() {
    let append = tool("append", "cat >> lines", "");
    let (folder, ask) = waiting(appends(1), &append);
    let mut without_programs = folder.command(&["approve", "last", &ask]);
    without_programs.env("PATH", folder.path("nowhere"));
    Started::new(without_programs).finish().ends(4, &["`sh` was not found"]);

    folder.run(RESUME).ends(0, &[]);
    assert_eq!(lines(&folder).len(), 1);
}

#[test]
fn twenty_processes_make_and_share_one_store() {
    let folder = Folder::new().serving(&Mock::new(appends(3))).with("agent.toml", appender());
    let ended = at_once(&folder, 20, RUN).into_iter().map(|ran| ran.ends(0, &[]).outcome());
    let runs: HashSet<_> = ended.map(|outcome| outcome.run).collect();
    assert_eq!((runs.len(), lines(&folder).len()), (20, 60));
}

#[test]
fn a_second_driver_is_refused_until_the_first_dies() {
    let hangs_once = "[ -e reached ] || { touch reached; sleep 600; }";
    let folder = Folder::new().serving(&Mock::new(appends(1)));
    folder.write("agent.toml", format!("{MODEL}{}", tool("append", hangs_once, "effect = 'read'")));
    let first = Started::new(folder.command(RUN));
    wait_until("the tool runs", || folder.path("reached").exists());
    folder.run(RESUME).ends(1, &["being driven by another process"]);
    folder.run(&["rm", "last"]).ends(1, &["being driven by another process"]);

    first.kill();
    assert_eq!(folder.run(RESUME).outcome().status, Status::Answered);
}
