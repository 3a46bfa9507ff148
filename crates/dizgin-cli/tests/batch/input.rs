//! Where tasks come from, and what becomes of those that cannot be read.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use dizgin::{Status, TaskId};

use crate::{echoing, results};

fn answers(output: &str) -> Vec<(TaskId, String)> {
    let said = |outcome: dizgin::Outcome| outcome.answer.or(outcome.reason).unwrap_or_default();
    results(output).into_iter().map(|result| (result.id, said(result.outcome))).collect()
}

#[test]
fn a_task_file_gives_the_same_results_however_it_was_saved() {
    let (folder, text) = (echoing(), "çay\n\n  kahve \n");
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved: [Vec<u8>; 5] = [
        text.into(),
        text.trim_end().into(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        text.replace('\n', "\r").into(),
        utf16,
    ];
    for bytes in saved {
        folder.write("tasks.txt", bytes);
        let ran = folder.batch("tasks.txt", &[]).ends(0, &["2 tasks · 2 answered"]);
        assert_eq!(answers(&ran.stdout), [(1.into(), "çay".into()), (3.into(), "kahve".into())]);
    }
}

#[test]
fn a_bad_line_is_reported_with_its_number_and_the_others_run() {
    let lines: [&[u8]; 8] = [
        br#"{"id": "good", "task": "Sum up", "attach": "note.txt"}"#,
        br#"{"task": "cut"#,
        b"plain words",
        br#"{"id": "typo", "task": "x", "atach": "note.txt"}"#,
        br#"{"task": " "}"#,
        br#"{"task": "x", "attach": ["gone.txt"]}"#,
        b"{\"task\": \"\xe7ay\"}",
        br#"{"task": "last"}"#,
    ];
    let folder = echoing().with("in/tasks.jsonl", lines.join(&b'\n')).with("in/note.txt", "Hi");
    let ran = folder.batch("in/tasks.jsonl", &[]).ends(1, &["line 2", "2 answered · 6 invalid"]);
    let expected: [(TaskId, &str); 8] = [
        (2.into(), "line 2: EOF"),
        (3.into(), "line 3: it is not a JSON object"),
        (5.into(), "line 5: the message is empty"),
        (6.into(), "line 6: cannot read in/gone.txt"),
        (7.into(), "line 7: it is not UTF-8"),
        (8.into(), "last"),
        ("good".into(), "Hi\n</file>|Sum up"),
        ("typo".into(), "line 4: unknown field `atach`"),
    ];
    let answers = answers(&ran.stdout);
    assert_eq!(answers.len(), expected.len());
    for ((id, said), (expected_id, phrase)) in answers.iter().zip(expected) {
        assert!(*id == expected_id && said.contains(phrase), "{id:?}: {said}");
    }
    assert_eq!(folder.run(&["resume", "last"]).ends(1, &[]).stdout, "");
}

#[test]
fn a_line_over_the_limit_costs_only_its_own_task() {
    let folder = echoing().with("tasks.txt", format!("a\n{}\nb\n", "x".repeat(17 << 20)));
    let ran = folder.batch("tasks.txt", &[]).ends(1, &["line 2: it is over the limit of 16 MiB"]);
    let statuses: Vec<_> = results(&ran.stdout).iter().map(|it| it.outcome.status).collect();
    assert_eq!(statuses, [Status::Answered, Status::Failed, Status::Answered]);
}

#[test]
fn each_makes_a_task_of_every_file_that_matches() {
    let folder = echoing().with("in/a.txt", "A").with("in/b.txt", "B").with("in/.c.txt", "C");
    let ran = folder.batch("Translate", &["--each", "in/*.txt"]).ends(0, &[]);
    let task = |name, text| format!("<file name=\"{name}\">\n{text}\n</file>|Translate");
    let expected =
        [("in/a.txt".into(), task("a.txt", "A")), ("in/b.txt".into(), task("b.txt", "B"))];
    assert_eq!(answers(&ran.stdout), expected);
    folder.batch("in/b.txt", &["--each", "in/a.txt"]).ends(2, &["Put quotes around the pattern"]);
}

#[test]
fn a_wrong_command_stores_nothing() {
    let folder = echoing().with("tasks.txt", "a\n").with("empty.txt", "\n\n");
    folder.run(&["batch", "agent.toml", "tasks.txt"]).ends(2, &["--total-usd"]);
    folder.batch("gone.txt", &[]).ends(2, &["cannot read gone.txt"]);
    folder.batch("empty.txt", &[]).ends(2, &["has no tasks"]);
    folder.write("array.json", "[\n{\"task\": \"a\"}\n]");
    folder.batch("array.json", &[]).ends(2, &["is a JSON array"]);
    folder.batch("x", &["--each", "*.pdf"]).ends(2, &["no file matches"]);
    folder.batch("tasks.txt", &["--jobs", "0"]).ends(2, &["positive whole number"]);
    folder.batch("tasks.txt", &["--on-ask", "prompt"]).ends(2, &["cannot prompt"]);
    assert!(!folder.store().exists());
}

#[test]
fn results_come_out_while_the_pipe_is_still_open() {
    let folder = echoing();
    let mut command = folder.command(&["batch", "agent.toml", "-", "--total-usd", "1"]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().expect("the binary starts");
    let mut input = child.stdin.take().expect("a pipe");
    let mut output = BufReader::new(child.stdout.take().expect("a pipe")).lines();
    for (number, task) in [(1, "first"), (2, "second")] {
        writeln!(input, "{task}").expect("it reads");
        let line = output.next().expect("a result").expect("text");
        assert_eq!(answers(&line), [(number.into(), task.into())]);
    }
    drop(input);
    assert!(child.wait().expect("it ends").success());
}
