//! Kills, resumes, and what the other commands do with a batch.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::process::{Child, Stdio};

use dizgin::testing::{Mock, Step};
use dizgin::{Kind, State, Status};
use serde_json::json;

use crate::support::{Folder, wait_until};
use crate::{count, folder, results, serving, task_of, tasks};

/// Starts a command whose results are added to `out.jsonl`.
fn start(folder: &Folder, args: &[&str]) -> Child {
    let output = File::options().create(true).append(true).open(folder.path("out.jsonl"));
    let mut command = folder.command(args);
    command.stdin(Stdio::piped()).stdout(output.expect("a file")).stderr(Stdio::null());
    command.spawn().expect("the binary starts")
}

fn kill_after(folder: &Folder, mut child: Child, lines: usize) {
    let written = || folder.read("out.jsonl").unwrap_or_default().lines().count();
    wait_until("results come", || written() >= lines);
    child.kill().expect("it is killed");
    child.wait().expect("it ends");
}

#[test]
fn a_piped_batch_killed_three_times_gives_each_task_one_result_and_repeats_no_write() {
    let mock = Mock::from_fn(|request| match request.cue.index {
        0 => Step::call("append", json!({"task": task_of(request)})).delay_ms(10),
        _ => Step::say("Done.").delay_ms(10),
    });
    let folder = folder().serving(&mock);
    let args = ["batch", "agent.toml", "-", "--total-usd", "100", "--allow", "append"];
    let mut child = start(&folder, &args);
    child.stdin.take().expect("a pipe").write_all(tasks(200).as_bytes()).expect("it reads");
    kill_after(&folder, child, 20);
    assert_eq!(folder.listed()[0].status, State::Crashed);
    folder.run_with_input(&args, tasks(200)).ends(2, &["dizgin resume", "dizgin rm"]);

    let resume = ["resume", "last", "--allow", "append"];
    for lines in [60, 100] {
        kill_after(&folder, start(&folder, &resume), lines);
    }
    start(&folder, &resume).wait().expect("it ends");

    let mut printed = results(&folder.read("out.jsonl").expect("results"));
    // A kill between a line and the note of it, a few microseconds apart, repeats that line.
    assert!(printed.len() <= 203);
    printed.dedup();
    assert_eq!(printed, results(&folder.run(&["show", "last"]).stdout));
    assert_eq!(count(&printed, Status::Answered) + count(&printed, Status::Waiting), 200);
    let log = folder.read("log.txt").expect("a log");
    assert_eq!(log.lines().count(), log.lines().collect::<BTreeSet<_>>().len());
    assert!(log.lines().count() >= count(&printed, Status::Answered));
}

#[test]
fn a_kill_while_the_pipe_is_open_keeps_what_came_and_says_that_more_may_have() {
    let (folder, _) = serving([Step::say("Done.").delay_ms(20)]);
    let mut child =
        start(&folder, &["batch", "agent.toml", "-", "--total-usd", "9", "--jobs", "1"]);
    child.stdin.as_mut().expect("a pipe").write_all(tasks(20).as_bytes()).expect("it reads");
    kill_after(&folder, child, 1);
    folder.run(&["resume", "last"]).ends(1, &["broke off after 20 tasks", "20 answered"]);
}

#[cfg(unix)]
#[test]
fn a_batch_has_one_driver_and_goes_on_after_a_request_to_terminate() {
    use rustix::process::{Pid, Signal, kill_process};
    let (folder, mock) = serving([Step::say("Done.").fault(dizgin::testing::Fault::Stalled)]);
    folder.write("tasks.txt", tasks(2));
    let mut child = start(&folder, &["batch", "agent.toml", "tasks.txt", "--total-usd", "9"]);
    wait_until("both runs have asked", || mock.requests().len() == 2);
    folder.batch("tasks.txt", &[]).ends(2, &["is going on"]);
    folder.run(&["resume", "last"]).ends(1, &["another process"]);
    folder.run(&["rm", "last"]).ends(1, &["another process"]);
    kill_process(Pid::from_child(&child), Signal::TERM).expect("it is alive");
    assert_eq!(child.wait().expect("it ends").code(), Some(130));
    assert_eq!(folder.read("out.jsonl").as_deref(), Some(""));
    assert_eq!(count(&results(&folder.run(&["resume", "last"]).stdout), Status::Answered), 2);
}

#[test]
fn a_batch_whose_reader_has_gone_stops_and_loses_no_result() {
    let (folder, _) = serving([Step::say("Done.")]);
    folder.write("tasks.txt", tasks(50));
    let (reader, writer) = std::io::pipe().expect("a pipe");
    drop(reader);
    let mut command = folder.command(&["batch", "agent.toml", "tasks.txt", "--total-usd", "9"]);
    let ran = crate::support::Ran::from(command.stdout(writer).output().expect("it starts"));
    ran.ends(1, &["cannot write a result", "dizgin resume"]);
    assert_eq!(results(&folder.run(&["resume", "last"]).ends(0, &[]).stdout).len(), 50);
}

#[test]
fn a_batch_is_listed_shown_and_deleted_as_one() {
    let (folder, mock) = serving([Step::call("append", json!({})), Step::say("Done.")]);
    folder.write("tasks.txt", tasks(3));
    let printed = results(&folder.batch("tasks.txt", &[]).ends(4, &[]).stdout);
    let [batch] = &folder.listed()[..] else { panic!("not one line") };
    assert_eq!((batch.kind, &*batch.task, batch.steps), (Kind::Batch, "tasks.txt", 3));
    assert_eq!(results(&folder.run(&["show", "last"]).ends(0, &["3 waiting"]).stdout), printed);
    folder.run(&["resume", "last", "Hello"]).ends(2, &["takes no message"]);

    folder.run(&["rm", printed[1].outcome.run.as_str()]).ends(0, &[]);
    folder.run(&["resume", "last", "--on-ask", "deny"]).ends(0, &["2 tasks · 2 answered"]);
    assert_eq!(folder.listed()[0].bill.usd, mock.bill());

    folder.run(&["rm", "last"]).ends(0, &[]);
    let store = rusqlite::Connection::open(folder.store()).expect("a store");
    for table in ["runs", "records", "bodies", "batches", "tasks"] {
        let rows = store.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0));
        assert_eq!(rows, Ok(0), "{table}");
    }
}
