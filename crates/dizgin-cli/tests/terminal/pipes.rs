//! Commands in pipes, open and closed.

use std::fs::File;
use std::process::Command;

use dizgin::testing::{Fault, Mock, Script, Step};
use dizgin::{Outcome, Status};
use serde_json::json;

use crate::pty::assert_has;
use crate::questions::DEMO;
use crate::support::{Folder, Ran};

const CHAT: [&str; 4] = ["chat", "agent.toml", "--script", "script.json"];

fn scripted(steps: impl IntoIterator<Item = Step>) -> Folder {
    Folder::example("patch-notes").with_script(&Script::new(steps))
}

fn closed_pipe() -> std::io::PipeWriter {
    std::io::pipe().expect("a pipe").1
}

fn ran(command: &mut Command) -> Ran {
    command.output().expect("the binary starts").into()
}

#[test]
fn each_piped_line_is_a_message_and_the_answers_are_all_of_the_output() {
    let folder = scripted(["**One**", "Two", "Three"].map(Step::say));
    let ran =
        folder.run_with_input(&CHAT, "\u{feff}Hi.\r\n\r\n/budget 9\r\nBye.").ends(0, &["of $0.50"]);
    assert_eq!(ran.stdout, "**One**\nTwo\nThree\n");
    let shown = folder.run(&["show", "last"]).stdout;
    assert_has(&shown, &["│ Hi.\n", "│ /budget 9\n", "│ Bye.\n"]);
}

#[test]
fn a_piped_chat_goes_on_after_a_failure_and_its_status_says_so() {
    let folder = scripted([Step::say("Hello.").fault(Fault::status(401))]);
    let ran = folder.run_with_input(&[&CHAT[..], &["--json"]].concat(), "Hi.\nHi?\n").ends(1, &[]);
    let status = |line| serde_json::from_str::<Outcome>(line).unwrap().status;
    assert_eq!(
        ran.stdout.lines().map(status).collect::<Vec<_>>(),
        [Status::Failed, Status::Answered]
    );
}

#[test]
fn a_piped_line_neither_answers_nor_drops_a_waiting_call() {
    let folder = scripted([Step::call("save_summary", json!({"text": "x"})), Step::say("Saved.")]);
    folder.run_with_input(&CHAT, "Save.\ny\n").ends(4, &["dizgin approve"]);
    assert_eq!(folder.outcome(&["resume", "last"]).pending.len(), 1);
    assert_eq!(folder.read("summary.md"), None);

    folder
        .run_with_input(&[&CHAT[..], &["--on-ask", "prompt"]].concat(), "Save.\ny\n")
        .ends(0, &[]);
    assert_eq!(folder.read("summary.md").as_deref(), Some("x"));
}

#[test]
fn a_line_that_is_not_text_ends_a_piped_chat_and_keeps_it() {
    let folder = scripted([Step::say("One")]);
    folder.run_with_input(&CHAT, b"Hi.\nI\xfe\xfdk\n").ends(2, &["not UTF-8", "chat --resume"]);
    let endless = File::open("/dev/zero").unwrap();
    ran(folder.command(&CHAT).stdin(endless)).ends(2, &["limit"]);
}

#[test]
fn a_chat_stops_paying_when_its_reader_has_gone() {
    let mock = Mock::from_fn(|_| Step::say("Yes."));
    let folder = Folder::example("patch-notes").serving(&mock).with("lines", "Hi.\n".repeat(20));
    let lines = File::open(folder.path("lines")).unwrap();
    ran(folder.command(&["chat", "agent.toml"]).stdin(lines).stdout(closed_pipe())).ends(0, &[]);
    // Another test's child may hold the pipe's other end for a moment, before it has started.
    assert!((1..20).contains(&mock.requests().len()));
}

#[test]
fn a_closed_pipe_is_no_error_and_stops_no_run() {
    let folder = Folder::example("patch-notes");
    let run = [&DEMO[..], &["--allow", "save_summary"]].concat();
    ran(folder.command(&run).stdout(closed_pipe()).stderr(closed_pipe())).ends(0, &[]);
    assert!(folder.read("summary.md").is_some());
    for args in
        ["runs", "runs --json", "show last", "show last --json", "completions zsh", "--help"]
    {
        let args: Vec<_> = args.split(' ').collect();
        let said = ran(folder.command(&args).stdout(closed_pipe())).ends(0, &[]).stderr;
        assert!(!said.contains("pipe"), "{said}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_answer_that_cannot_be_written_is_an_error() {
    let folder = scripted([Step::say("One")]);
    let mut command = folder.command(&["run", "agent.toml", "Hi.", "--script", "script.json"]);
    ran(command.stdout(File::create("/dev/full").unwrap())).ends(1, &["cannot write"]);
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = Folder::new().run(&["completions", shell]).ends(0, &[]).stdout;
        assert_has(&script, &["approve", "chat", "max-usd"]);
    }
}
