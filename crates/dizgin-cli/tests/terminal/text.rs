//! Other people's text stays text, and styles stay where they are wanted.

use dizgin::testing::{Script, Step};
use serde_json::json;

use crate::pty::{Terminal, assert_has};
use crate::questions::DEMO;
use crate::support::Folder;

/// Sets the title, clears the screen, hides text, goes back, and turns the text around.
const CODES: &str = "\u{1b}]0;t\u{7}\u{1b}[3J\u{1b}[8m\u{9b}3J\u{8}\u{202e}";
const ACTING: [&str; 7] =
    ["\u{1b}]", "\u{7}", "\u{1b}[3J", "\u{1b}[8m", "\u{9b}", "\u{8}", "\u{202e}"];
const AGENT: &str = "[model]\nname = 'claude-opus-5-5'\n\
    [[tools]]\nname = 'print'\ncommand = ['cat', 'result.txt']";

fn coded(place: &str) -> String {
    format!("{place}{CODES}")
}

fn folder() -> Folder {
    let calls = Step::call(coded("name"), json!({}))
        .and_call("print", json!({coded("key"): coded("input"), "lines": coded("a\nb")}));
    let answer =
        format!("{}\n&#27;]0;t&#7; [a](&#27;[3J)\n| {CODES} |\n```\n{CODES}", coded("reply"));
    Folder::new()
        .with("agent.toml", AGENT)
        .with("result.txt", coded("result"))
        .with_script(&Script::new([calls, Step::say(answer), Step::say("Again.")]))
}

#[track_caller]
fn assert_is_text(written: &str, places: &[&str]) {
    for code in ACTING {
        assert!(!written.contains(code), "{code:?} acts in:\n{written:?}");
    }
    for place in places {
        assert_has(written, &[&format!("{place}\\u001b]0;t\\u0007")]);
    }
}

#[test]
fn terminal_codes_stay_text_in_a_run_and_in_what_is_shown_of_it() {
    let (folder, task) = (folder(), coded("task"));
    let run = ["run", "agent.toml", &task, "--script", "script.json"];
    let places = ["name", "key", "input", "result", "reply"];
    assert_is_text(&Terminal::open(&folder, &run).answers("y\n").ends(0), &places);
    assert_is_text(&Terminal::open(&folder, &["resume", "last"]).ends(0), &["reply"]);
    assert_is_text(&Terminal::open(&folder, &["resume", "last", "--json"]).ends(0), &["reply"]);
    assert_is_text(&Terminal::open(&folder, &["runs"]).ends(0), &["task"]);
    let shown = Terminal::open(&folder, &["show", "last"]).ends(0);
    assert_is_text(&shown, &[&places[..], &["task"]].concat());

    assert_is_text(&folder.run(&run).ends(4, &[]).stderr, &["name", "key", "input"]);
    let approved = Terminal::open(&folder, &["approve", "last"]).answers("y\n").ends(0);
    assert_is_text(&approved, &places[1..]);

    let mut chat = Terminal::open(&folder, &["chat", "--resume", "last"]);
    chat.prompt();
    chat.says("\u{1b}[A");
    assert_is_text(&chat.presses("\u{4}").ends(0), &["task", "reply"]);
}

#[test]
fn terminal_codes_stay_text_in_a_chat() {
    let folder = folder();
    let mut chat = Terminal::open(&folder, &["chat", "agent.toml", "--script", "script.json"]);
    chat.prompt();
    chat.presses("Go.\r").answers("y\n").prompt();
    assert_is_text(&chat.presses("\u{4}").ends(0), &["name", "key", "input", "result", "reply"]);
}

#[test]
fn only_a_terminal_gets_styles_and_no_color_turns_them_off() {
    let folder = Folder::example("patch-notes");
    assert!(Terminal::open(&folder, &DEMO).answers("n\n").ends(0).contains('\u{1b}'));
    let mut command = folder.command(&DEMO);
    command.env("NO_COLOR", "1");
    assert!(!Terminal::of(command).answers("n\n").ends(0).contains('\u{1b}'));
    let piped = folder.run(&[&DEMO[..], &["--on-ask", "deny"]].concat()).ends(0, &["answered"]);
    assert!(!(piped.stdout + &piped.stderr).contains('\u{1b}'));
}
