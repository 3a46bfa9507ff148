//! Where tasks come from, and what becomes of those that cannot be read.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use dizgin::testing::Step;
use dizgin::{Status, TaskId};

use crate::support::{Folder, Ran};
use crate::{echoing, results, serving};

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

const PIPED: [&str; 5] = ["batch", "agent.toml", "-", "--total-usd", "100"];

#[test]
fn a_table_with_a_header_is_refused_and_its_rows_run_once_they_are_piped() {
    let folder = echoing();
    for (name, text) in [
        ("rows.csv", "id,review\n1,\"Late, and wet\"\n2,Fine\n"),
        ("ROWS.CSV", "\u{feff}Reviews\r\n\r\nid;review\r\n1;Late, and wet\r\n2;Fine\r\n"),
        ("spaced.csv", "id, review\n1, Very late\n2, Fine\n"),
        ("empty.csv", "id,review\n"),
        ("rows.tsv", "name\treview\nAda\tFine\n"),
    ] {
        folder.write(name, text);
        folder.batch(name, &[]).ends(2, &[name, "is a table", "standard input", "JSON"]);
    }
    assert!(!folder.store().exists());
    folder.run_with_input(&PIPED, "1,\"Late, and wet\"\n2,Fine\n").ends(0, &["2 answered"]);
}

#[test]
fn a_cell_of_several_lines_is_refused_under_any_name_and_from_a_pipe() {
    let folder = echoing();
    for text in [
        "id,review\n1,\"Late.\nAnd \"\"wet\"\".\"\n2,Fine\n",
        "review;id\r\n\"Late.\r\n\r\nWet.\";1\r\n",
        "id\treview\r1\t\"Late.\rWet.\"\r",
        "Fine\n\"Late.\nWet.\"\n",
    ] {
        let phrases = ["line 2", "several lines", r#"{"task": "#];
        for name in ["rows.csv", "export.txt"] {
            folder.write(name, text);
            folder.batch(name, &[]).ends(2, &phrases);
        }
        folder.run_with_input(&PIPED, text).ends(2, &phrases);
    }
    folder.write("long.txt", format!("{}1,\"Late.\nWet.\"", "1,Fine\n".repeat(200_000)));
    folder.batch("long.txt", &["--sample", "1"]).ends(2, &["line 200001"]);
    assert!(!folder.store().exists());
}

#[test]
fn a_pipe_is_read_no_further_once_it_has_a_cell_of_several_lines() {
    let folder = echoing();
    let mut command = folder.command(&PIPED);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().expect("the binary starts");
    let mut input = child.stdin.take().expect("a pipe");
    let mut output = BufReader::new(child.stdout.take().expect("a pipe")).lines();
    input.write_all(b"1,Fine\n").expect("it reads");
    output.next().expect("a result").expect("text");
    input.write_all(b"2,\"Late.\nWet.\"\n3,Fine\n").expect("it reads");
    drop(input);
    let rest: Vec<_> = output.flat_map(|line| answers(&line.expect("text"))).collect();
    assert!(matches!(&rest[..], [(_, reason)] if reason.contains("several lines")), "{rest:?}");
    assert_eq!(child.wait().expect("it ends").code(), Some(1));
}

#[test]
fn a_spreadsheet_is_refused_by_its_name_or_its_first_bytes() {
    let zip = b"PK\x03\x04\nsheet\n\0,\"a\nb\",";
    let folder = echoing().with("rows.xls", "<table>\n<tr>").with("download", zip);
    for name in ["rows.xls", "download"] {
        folder.batch(name, &[]).ends(2, &["spreadsheet", "one task a line"]);
    }
    folder.run_with_input(&PIPED, zip).ends(2, &["spreadsheet"]);
}

#[test]
fn a_list_with_commas_or_stray_quotes_is_still_a_task_a_line() {
    let folder = echoing();
    for (name, text) in [
        ("one.csv", "Fine\n\"Late,wet\"\nGood\n"),
        ("prose.csv", "Late, and wet\nFine, thanks\nBad; very bad\n"),
        ("headerless.csv", "1,Late\n2,Fine\n3,Good\n"),
        ("rows.txt", "Ahri,mid\nLux,mid\nJinx,bottom\n"),
        ("quotes.txt", "\"Never again\nHe said \"no\"\nA screen of 12\"\n"),
    ] {
        folder.write(name, text);
        let said = answers(&folder.batch(name, &[]).ends(0, &[]).stdout);
        assert!(said.iter().map(|(_, answer)| answer).eq(text.lines()), "{said:?}");
    }
}

/// A folder whose batches stay unfinished, since each run waits for a decision.
fn asking() -> Folder {
    serving([Step::call("append", serde_json::json!({}))]).0
}

/// Runs a batch with `tasks.txt` as standard input.
fn start(folder: &Folder, source: &[&str]) -> Ran {
    let mut command = folder.command(&["batch", "agent.toml", "--total-usd", "100"]);
    let tasks = std::fs::File::open(folder.path("tasks.txt")).expect("a file");
    command.args(source).stdin(tasks).output().expect("the binary starts").into()
}

#[test]
fn an_unfinished_batch_does_not_hold_up_a_task_file_that_has_changed() {
    for source in ["tasks.txt", "-"] {
        let folder = asking();
        for text in ["a\nb\n", "a\nb\nc\n", "a\nb\nd\n"] {
            folder.write("tasks.txt", text);
            start(&folder, &[source]).ends(4, &[]);
            folder.write("tasks.txt", text);
            start(&folder, &[source]).ends(2, &["the same work"]);
        }
    }
}

#[test]
fn an_unfinished_batch_does_not_hold_up_a_pattern_whose_files_have_changed() {
    let (folder, source) = (asking().with("tasks.txt", ""), ["--each", "in/*", "Translate"]);
    for (name, text) in [("in/a", "A"), ("in/b", "B"), ("in/a", "C")] {
        folder.write(name, text);
        start(&folder, &source).ends(4, &[]);
        folder.write(name, text);
        start(&folder, &source).ends(2, &["the same work"]);
    }
}
