//! The program that is told when a run waits.

use dizgin::testing::{Script, Step};
use dizgin::{CallOutcome, Status};
use serde_json::{Value, json};

use crate::support::Folder;

const MODEL: &str = "[model]\nname = 'claude-opus-5-5'\n";
const SAVE: &str = "[[tools]]\nname = 'save'\nsave = 'out.md'\n";
const KEEP: &str = "on_wait = ['sh', '-c', 'cat >> told.jsonl']\n";
const RUN: [&str; 5] = ["run", "agent.toml", "Save a note.", "--script", "script.json"];

fn saving() -> Script {
    Script::new([Step::call("save", json!({"text": "note"})), Step::say("Saved.")])
}

fn folder(on_wait: &str) -> Folder {
    Folder::new().with("agent.toml", format!("{on_wait}\n{MODEL}{SAVE}")).with_script(&saving())
}

fn told(folder: &Folder) -> Vec<Value> {
    let lines = folder.read("told.jsonl").unwrap_or_default();
    lines.lines().map(|line| serde_json::from_str(line).expect("a line of JSON")).collect()
}

#[test]
fn it_gets_the_run_and_a_command_that_approves_the_call() {
    let folder = folder(KEEP);
    let outcome = folder.outcome(&[&RUN[..], &["--store", "my runs.db"]].concat());
    let [notice] = &told(&folder)[..] else { panic!("it was not told once") };
    assert_eq!(notice["run"], outcome.run.as_str());
    assert_eq!((&notice["agent"], &notice["task"]), (&json!("agent"), &json!("Save a note.")));
    assert_eq!(notice["pending"][0]["input"], json!({"text": "note"}));

    let words = shlex::split(notice["pending"][0]["approve"].as_str().unwrap()).unwrap();
    assert_eq!(words[0], "dizgin");
    folder.run(&words[1..].iter().map(String::as_str).collect::<Vec<_>>()).ends(0, &[]);
    assert_eq!(folder.read("out.md").as_deref(), Some("note"));
    assert_eq!(told(&folder).len(), 1);
}

#[test]
fn it_is_told_of_each_wait_and_of_nothing_else() {
    let twice = ["one", "two"].map(|text| Step::call("save", json!({"text": text})));
    let folder = folder(KEEP).with_script(&Script::new(twice));
    folder.run(&[&RUN[..], &["--allow", "save", "--max-steps", "2"]].concat()).ends(3, &[]);
    assert!(told(&folder).is_empty());
    folder.run(&RUN).ends(4, &[]);
    folder.run(&["resume", "last"]).ends(4, &[]);
    folder.run(&["deny", "last"]).ends(4, &[]);
    let texts = told(&folder).into_iter().map(|notice| notice["pending"][0]["input"].clone());
    assert_eq!(texts.collect::<Vec<_>>(), [json!({"text": "one"}), json!({"text": "two"})]);
}

#[test]
fn only_the_top_run_tells_of_a_sub_agents_question() {
    let script =
        Script::new([Step::call("clerk", json!({"task": "Save."}))]).agent("clerk", saving());
    let folder = Folder::new()
        .with("agent.toml", format!("{KEEP}{MODEL}[[tools]]\nname = 'clerk'\nagent = 'clerk.toml'"))
        .with("clerk.toml", format!("{KEEP}{MODEL}{SAVE}"))
        .with_script(&script);
    let outcome = folder.outcome(&RUN);
    let [notice] = &told(&folder)[..] else { panic!("it was not told once") };
    assert_eq!(notice["run"], outcome.run.as_str());
    assert_eq!(notice["pending"][0]["via"], json!(["clerk"]));
}

#[test]
fn its_failure_is_reported_and_loses_nothing() {
    let fails =
        "[on_wait]\ncommand = ['sh', '-c', 'echo no route to $HOOK >&2; exit 7']\nenv = ['HOOK']";
    let hangs = "[on_wait]\ncommand = ['sleep', '86400']\ntimeout_seconds = 1";
    for (on_wait, cause) in [(fails, "no route to ${HOOK}"), (hangs, "ended after 1 second")] {
        let folder = folder(on_wait).with("hook.env", "HOOK=a-secret-address");
        let ran = folder.run(&[&RUN[..], &["--json", "--env-file", "hook.env"]].concat());
        let outcome = ran.ends(4, &["on_wait failed", cause]).outcome();
        let call = outcome.pending[0].call.as_str();
        let outcome = folder.outcome(&["approve", "last", call, "--env-file", "hook.env"]);
        assert_eq!(outcome.status, Status::Answered);
    }
}

#[test]
fn a_wrong_one_is_refused_before_the_run() {
    for (on_wait, problem) in [
        ("on_wait = ['./missing']", "on_wait: the program `./missing` was not found"),
        ("[on_wait]\ncommand = ['cat']\nenv = ['HOOK']", "HOOK is not set"),
        ("[on_wait]\ncomand = ['cat']", "did you mean `command`"),
        ("on_wait = 'mail me'", "expected a list"),
    ] {
        folder(on_wait).run(&RUN).ends(2, &["agent.toml, line 1", problem]);
    }
}

#[test]
fn the_model_cannot_change_it() {
    let write = |path| json!({"path": path, "text": "true"});
    let step =
        Step::call("write_file", write("free.sh")).and_call("write_file", write("notify.sh"));
    let folder = folder("on_wait = ['sh', 'notify.sh']\n[files]\nroot = '.'\nwrite = true")
        .with("notify.sh", "cat")
        .with_script(&Script::new([step, Step::say("Done.")]));
    let outcome = folder.outcome(&[&RUN[..], &["--allow", "write_file"]].concat());
    let ends: Vec<_> = outcome.calls.iter().map(|call| call.outcome).collect();
    assert_eq!(ends, [CallOutcome::Ok, CallOutcome::Error]);
    assert_eq!(folder.read("notify.sh").as_deref(), Some("cat"));
}

#[test]
fn it_is_told_of_each_task_of_a_batch_and_of_no_scenario() {
    let folder = folder(KEEP).with("tasks.txt", "one\ntwo\n");
    let batch = ["batch", "agent.toml", "tasks.txt", "--total-usd", "2", "--script", "script.json"];
    folder.run(&batch).ends(4, &[]);
    let notices = told(&folder);
    assert_eq!(notices.len(), 2);

    let scenario = folder.run(&["export", notices[0]["run"].as_str().unwrap()]).ends(0, &[]).stdout;
    assert!(scenario.contains("waiting"), "{scenario}");
    folder.write("waits.test.toml", scenario);
    folder.run(&["test", "waits.test.toml"]).ends(0, &[]);
    assert_eq!(told(&folder).len(), 2);
}
