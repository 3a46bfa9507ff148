//! The examples, as their README says to run them.

use dizgin::{CallOutcome, Status};
use serde_json::json;

use crate::support::Folder;

fn demo(task: &str) -> [&str; 5] {
    ["run", "agent.toml", task, "--script", "demo.json"]
}

#[test]
fn off_a_terminal_the_demo_waits_and_the_printed_command_finishes_it_on_the_script() {
    let folder = Folder::example("patch-notes");
    let waiting = folder
        .run(&demo("I play Ahri and Lux mid."))
        .ends(4, &["A script stands in", "Ahri: Q 40 to 45"]);
    assert_eq!((&*waiting.stdout, folder.read("summary.md")), ("", None));

    // The run needs neither its script nor its agent file again.
    folder.write("demo.json", "");
    std::fs::remove_file(folder.path("agent.toml")).unwrap();
    let command = waiting.stderr.lines().find(|line| line.contains("dizgin approve")).unwrap();
    let words: Vec<_> = command.split_whitespace().skip(1).collect();
    let done = folder.run(&words).ends(
        0,
        &["A script stands in", "answered · 4 steps", "champion ×2, read_notes ×3, save_summary"],
    );
    assert!(done.stdout.starts_with("Play more Ahri"));
    assert!(folder.read("summary.md").unwrap().contains("Lost Chapter"));
}

#[test]
fn a_misspelt_champion_gets_near_names_and_the_corrected_call_succeeds() {
    let look_up = |name| json!({"calls": [{"tool": "champion", "input": {"name": name}}]});
    let script = json!({"steps": [look_up("Ahry"), look_up("Ahri"), "She is a mid laner."]});
    let folder = Folder::example("patch-notes").with("demo.json", script.to_string());
    let ran = folder.run(&[&demo("Ahry?")[..], &["--json"]].concat()).ends(0, &["`Ahri`"]);
    let outcomes: Vec<_> = ran.outcome().calls.iter().map(|call| call.outcome).collect();
    assert_eq!(outcomes, [CallOutcome::Error, CallOutcome::Ok]);
}

#[test]
fn a_review_becomes_json_on_standard_output() {
    let (folder, task) = (Folder::example("reviews"), "Three weeks late, and the box was soaked.");
    let label = json!({"sentiment": "negative", "topic": "delivery", "intensity": 4});
    assert_eq!(folder.run(&demo(task)).ends(0, &[]).json(), label);
    assert_eq!(folder.outcome(&demo(task)).output, Some(label));
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_repositorys_tests_fail_in_the_sandbox_and_pass_after_the_approved_fix() {
    let folder = Folder::example("fix-tests");
    let args = [&demo("Make the tests pass.")[..], &["--allow", "shell", "--json"]].concat();
    let home = std::env::var_os("HOME").unwrap();
    let run = |args: &[&str]| -> crate::support::Ran {
        folder
            .command(args)
            .env("HOME", &home)
            .env("DIZGIN_STORE", folder.store())
            .output()
            .unwrap()
            .into()
    };
    let waiting = run(&args).ends(4, &["Exit status 101"]).outcome();
    assert!(
        waiting.pending[0]
            .preview
            .as_ref()
            .unwrap()
            .contains("+        .map(|person| share + u64::from(person <= left_over))")
    );

    let approve =
        ["approve", "last", waiting.pending[0].call.as_str(), "--allow", "shell", "--json"];
    assert_eq!(run(&approve).ends(0, &["Exit status 0"]).outcome().status, Status::Answered);
}
