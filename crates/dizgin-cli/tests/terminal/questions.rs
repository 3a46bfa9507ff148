//! `run` and `approve` on a terminal.

use dizgin::Status;
use dizgin::testing::{Script, Step};
use serde_json::json;

use crate::pty::{QUESTION, Terminal, assert_has, plain};
use crate::support::Folder;

pub(crate) const DEMO: [&str; 5] =
    ["run", "agent.toml", "I play Ahri and Lux mid.", "--script", "demo.json"];

#[test]
fn a_yes_saves_the_summary_that_was_shown() {
    for yes in ["y\n", "yes\n", " YES \n"] {
        let folder = Folder::example("patch-notes");
        let mut terminal = Terminal::open(&folder, &DEMO);
        let question = plain(&terminal.sees(QUESTION));
        assert_eq!(folder.read("summary.md"), None);
        let screen = plain(&terminal.presses(yes).ends(0));

        let summary = folder.read("summary.md").unwrap();
        let (_, question) = question.split_once("? save_summary asks to run").unwrap();
        assert_has(question, &summary.lines().collect::<Vec<_>>());
        assert_has(&summary, &["Ahri: Q 40 to 45"]);
        assert_has(&screen, &["A script stands in", "✓ save_summary", "answered · 4 steps"]);
        assert_eq!(screen.matches("Play more Ahri").count(), 1);
    }
}

#[test]
fn anything_else_saves_nothing() {
    for other in ["n\n", "\n", "yes please\n", "yy\n", "ok\n", "\u{4}"] {
        let folder = Folder::example("patch-notes");
        let screen = plain(&Terminal::open(&folder, &DEMO).answers(other).ends(0));
        assert_has(&screen, &["Play more Ahri", "denied: save_summary"]);
        assert_eq!(folder.read("summary.md"), None, "{other:?}");
    }
}

#[test]
fn a_long_input_is_cut_as_it_arrives_and_whole_in_the_question() {
    let text = format!("{} the end", "word ".repeat(500));
    let script = Script::new([Step::call("save_summary", json!({"text": text})), Step::say("No.")]);
    let folder = Folder::example("patch-notes").with_script(&script);
    let args = ["run", "agent.toml", "Save.", "--script", "script.json"];
    let screen = plain(&Terminal::open(&folder, &args).answers("n\n").ends(0));
    let (arriving, question) = screen.split_once("asks to run").unwrap();
    assert!(
        arriving.contains("word word") && arriving.contains('…') && !arriving.contains("the end")
    );
    assert_has(question, &[&text]);
}

#[test]
fn ctrl_c_at_a_question_leaves_it_to_be_asked_again() {
    let folder = Folder::example("patch-notes");
    assert_has(&Terminal::open(&folder, &DEMO).answers("y\u{3}").ends(130), &["dizgin resume"]);
    assert_eq!(folder.read("summary.md"), None);
    Terminal::open(&folder, &["resume", "last"]).answers("y\n").ends(0);
    assert!(folder.read("summary.md").is_some());
}

#[test]
fn one_yes_too_many_does_not_answer_the_next_question() {
    let save = |text| Step::call("save_summary", json!({"text": text}));
    let script = Script::new([save("one"), save("two"), Step::say("Done.")]);
    let folder = Folder::example("patch-notes").with_script(&script);
    let args = ["run", "agent.toml", "Save.", "--script", "script.json"];
    Terminal::open(&folder, &args).answers("y\ny\n").answers("n\n").ends(0);
    assert_eq!(folder.read("summary.md").as_deref(), Some("one"));
}

#[test]
fn approve_without_a_call_shows_it_and_asks() {
    for (answer, line) in [("y\n", "✓ save_summary Saved"), ("n\n", "✗ save_summary denied")] {
        let folder = Folder::example("patch-notes");
        folder.run(&DEMO).ends(4, &[]);
        Terminal::open(&folder, &["approve", "last"]).answers("\u{3}").ends(130);
        assert_eq!(folder.outcome(&["resume", "last"]).status, Status::Waiting);

        let screen = plain(&Terminal::open(&folder, &["approve", "last"]).answers(answer).ends(0));
        assert_has(&screen, &["- Lux: E costs 80 mana", line]);
        assert_eq!(folder.read("summary.md").is_some(), answer == "y\n");
    }
}
