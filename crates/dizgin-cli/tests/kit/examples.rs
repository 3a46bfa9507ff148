//! The starter files and the examples.

use std::fs;

use crate::support::{Folder, Ran, repository};

#[test]
fn in_an_empty_folder_with_no_key_init_check_and_test_pass_and_leave_nothing_behind() {
    let folder = Folder::new();
    folder.run(&["init"]).ends(0, &["dizgin check agent.toml"]);
    folder.run(&["check", "agent.toml"]).prints(0, &["ok, 0 warnings"]);
    folder.run(&["test"]).prints(0, &["1 passed, 0 failed"]);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 3);
    assert!(!folder.store().exists());
}

#[test]
fn init_overwrites_nothing_and_writes_all_or_none() {
    let folder = Folder::new().with("handbook.md", "Mine.");
    folder.run(&["init"]).ends(2, &["handbook.md exists already"]);
    assert_eq!(
        (folder.read("handbook.md"), folder.read("agent.toml")),
        (Some("Mine.".into()), None)
    );

    folder.run(&["init", "new/my agent"]).ends(0, &["'new/my agent/agent.toml'"]);
    folder.run(&["test"]).prints(0, &["new/my agent/agent.test.toml"]);
}

#[test]
fn every_example_has_scenarios_that_pass() {
    let entries = fs::read_dir(repository().join("examples")).unwrap().flatten();
    let examples: Vec<_> =
        entries.filter(|entry| entry.path().join("agent.toml").exists()).collect();
    assert!(examples.len() >= 3);
    for example in examples {
        Folder::example(example.file_name().to_str().unwrap())
            .run(&["test"])
            .prints(0, &["0 failed"]);
    }
}

#[test]
fn the_manuals_first_scenario_passes_on_the_starter_agent() {
    let manual = fs::read_to_string(repository().join("docs/testing.md")).unwrap();
    let scenario = manual.split("```toml scenario\n").nth(1).unwrap().split("```").next().unwrap();
    let folder = Folder::new().with("manual.test.toml", scenario);
    folder.run(&["init"]).ends(0, &[]);
    folder.run(&["test"]).prints(0, &["2 passed"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_real_shell_sees_the_edit_in_the_copy_and_leaves_the_repository_alone() {
    let folder = Folder::example("fix-tests");
    let (canned, source) =
        (folder.read("fixes.test.toml").unwrap(), folder.read("repo/src/lib.rs"));
    let rest = canned.split("[[results]]").next().unwrap();
    folder.write("fixes.test.toml", format!("real = ['shell']\n{rest}"));
    let ran = folder.command(&["test"]).env("HOME", std::env::var_os("HOME").unwrap()).output();
    Ran::from(ran.unwrap()).prints(0, &["1 passed"]);
    assert_eq!(folder.read("repo/src/lib.rs"), source);
    assert!(!folder.path("repo/target").exists());
}
