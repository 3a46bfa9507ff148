//! What stops a batch or its runs, and that no work is lost to it.

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use dizgin::testing::{Fault, Mock, Request, Step};
use dizgin::{State, Status};
use serde_json::json;

use crate::support::{Folder, Ran, wait_until};
use crate::{count, folder, results, serving, task_of, tasks};

fn with_total(folder: &Folder, total: &str, more: &[&str]) -> Command {
    folder.command(&[&["batch", "agent.toml", "tasks.txt", "--total-usd", total], more].concat())
}

fn ran(mut command: Command) -> Ran {
    command.output().unwrap().into()
}

/// A step that this attempt, whichever it is, meets the fault on.
fn failing(request: &Request, fault: Fault) -> Step {
    Step { faults: vec![fault; request.cue.attempt as usize + 1], ..Step::say("Done.") }
}

/// A folder with so many tasks, whose model meets this fault until the flag is cleared.
fn down(tasks_count: usize, fault: Fault) -> (Folder, Mock, Arc<AtomicBool>) {
    let is_down = Arc::new(AtomicBool::new(true));
    let flag = is_down.clone();
    let mock = Mock::from_fn(move |request| {
        if flag.load(Ordering::Relaxed) { failing(request, fault.clone()) } else { "Done.".into() }
    });
    (folder().serving(&mock).with("tasks.txt", tasks(tasks_count)), mock, is_down)
}

/// Appends its task, and then answers.
fn appending(tokens: u64) -> Mock {
    Mock::from_fn(move |request| match request.cue.index {
        0 => Step::call("append", json!({"task": task_of(request)})).output_tokens(tokens),
        _ => Step::say("Done.").output_tokens(tokens),
    })
}

fn written(folder: &Folder) -> usize {
    folder.read("log.txt").unwrap_or_default().lines().count()
}

#[test]
fn small_tasks_all_finish_within_their_total_although_one_stream_in_fifty_breaks() {
    let requests = AtomicU32::new(0);
    let mock = Mock::from_fn(move |request| match requests.fetch_add(1, Ordering::Relaxed) % 50 {
        9 => failing(request, Fault::Broken),
        _ => Step::say("Done.").output_tokens(150),
    });
    let folder = folder().serving(&mock.forgetful()).with("tasks.txt", tasks(500));
    let ran = ran(with_total(&folder, "3", &[]));
    assert_eq!(count(&results(&ran.stdout), Status::Answered), 500, "{}", ran.stderr);
}

#[test]
#[cfg(unix)]
fn one_ctrl_c_leaves_nothing_unconfirmed_and_all_finish_after_the_resume() {
    use rustix::process::{Pid, Signal, kill_process};
    let is_slow = Arc::new(AtomicBool::new(true));
    let flag = is_slow.clone();
    let mock = Mock::from_fn(move |_| {
        Step::say("Done.").output_tokens(150).delay_ms(if flag.load(Ordering::Relaxed) {
            100
        } else {
            0
        })
    });
    let folder = folder().serving(&mock).with("tasks.txt", tasks(400));
    let mut command = with_total(&folder, "2", &[]);
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("several runs are going on", || mock.requests().len() >= 12);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    Ran::from(child.wait_with_output().unwrap()).ends(130, &[]);
    assert!(folder.listed()[0].bill.usd_unconfirmed.is_zero());

    is_slow.store(false, Ordering::Relaxed);
    folder.run(&["resume", "last"]).ends(0, &["400 answered"]);
}

#[test]
fn a_sample_whose_runs_mostly_wait_projects_nothing_and_is_listed_as_a_sample() {
    let mock = Mock::from_fn(|request| match &*task_of(request) {
        "task 10" => Step::say("Done."),
        task => Step::call("append", json!({"task": task})),
    });
    let folder = folder().serving(&mock).with("tasks.txt", tasks(100));
    let ran = folder.batch("tasks.txt", &["--sample", "10"]).ends(4, &["9 waiting"]);
    assert!(!ran.stderr.contains("Projected"), "{}", ran.stderr);
    assert_eq!(folder.listed()[0].status.to_string(), "sample");
}

#[test]
fn an_outage_longer_than_four_retries_is_waited_out() {
    let faults = vec![Fault::retry_after(529, 0); 7];
    let (folder, _) = serving([Step { faults, ..Step::say("Done.") }]);
    folder.write("tasks.txt", tasks(3));
    folder.batch("tasks.txt", &[]).ends(0, &["3 answered"]);
}

#[test]
fn a_wait_of_two_hours_fails_the_runs_and_a_resume_goes_on_with_them() {
    let (folder, mock, is_down) = down(6, Fault::retry_after(429, 7200));
    folder.batch("tasks.txt", &["--max-minutes", "0.02"]).ends(1, &["6 failed", "7200 seconds"]);
    assert_eq!(mock.requests().len(), 1, "the wait is obeyed");
    is_down.store(false, Ordering::Relaxed);
    folder.run(&["resume", "last"]).ends(0, &["6 answered"]);
}

#[test]
fn an_empty_account_stops_the_batch_at_once_and_says_why() {
    let message = Some("Insufficient Balance".into());
    let (folder, mock, is_down) =
        down(30, Fault::Status { status: 429, retry_after: None, message });
    folder
        .batch("tasks.txt", &["--max-minutes", "0.02"])
        .ends(1, &["Insufficient Balance", "29 not started"]);
    assert_eq!(mock.requests().len(), 1);
    folder.run(&["resume", "last"]).ends(1, &["Insufficient Balance"]);
    is_down.store(false, Ordering::Relaxed);
    folder.run(&["resume", "last"]).ends(0, &["30 answered"]);
}

#[test]
fn a_batch_keeps_back_what_its_waiting_runs_need_and_each_yes_is_carried_out() {
    let folder = folder().serving(&appending(1000)).with("tasks.txt", tasks(60));
    let all = results(&ran(with_total(&folder, "1", &[])).ends(3, &[]).stdout);
    let waiting: Vec<_> = all.iter().filter(|it| it.outcome.status == Status::Waiting).collect();
    assert!(waiting.len() >= 15, "only {} wait", waiting.len());
    for (done, result) in waiting.iter().enumerate() {
        let (run, call) = (&result.outcome.run, &result.outcome.pending[0].call);
        folder.run(&["approve", run.as_str(), call.as_str()]).ends(0, &[]);
        assert_eq!(written(&folder), done + 1);
    }
    folder
        .run(&["resume", "last", "--total-usd", "5", "--allow", "append"])
        .ends(0, &["60 answered"]);
}

#[test]
fn a_resume_with_another_limit_goes_on_with_the_runs_that_met_it() {
    let folder = folder().serving(&appending(50)).with("tasks.txt", tasks(3));
    folder.batch("tasks.txt", &["--max-steps", "1"]).ends(3, &["3 step_limit"]);
    assert_eq!(folder.run(&["resume", "last"]).ends(3, &[]).stdout, "");

    let resumed =
        folder.run(&["resume", "last", "--max-steps", "10", "--allow", "append"]).ends(0, &[]);
    assert_eq!((count(&results(&resumed.stdout), Status::Answered), written(&folder)), (3, 3));
}

#[test]
fn a_run_that_cannot_be_read_does_not_hold_up_the_others() {
    let folder = folder().serving(&appending(50)).with("tasks.txt", tasks(4));
    folder.batch("tasks.txt", &[]).ends(4, &[]);
    let spoil = "UPDATE records SET event = ?1 WHERE event LIKE '{\"deferred%'
                 AND run = (SELECT row FROM runs WHERE id LIKE ?2)";
    let store = rusqlite::Connection::open(folder.store()).unwrap();
    store.execute(spoil, ["{", "%-1"]).unwrap();
    store.execute(spoil, [r#"{"parked": 1}"#, "%-2"]).unwrap();

    let resumed = folder.run(&["resume", "last", "--allow", "append"]).ends(1, &[]);
    assert_eq!(written(&folder), 2);
    for output in [resumed.stdout, folder.run(&["show", "last"]).stdout] {
        let reasons: Vec<_> =
            results(&output).into_iter().filter_map(|it| it.outcome.reason).collect();
        assert!(reasons[0].contains("damaged"), "{reasons:?}");
        assert!(
            reasons[1].contains("newer dizgin") && !reasons[1].contains("damaged"),
            "{reasons:?}"
        );
    }
}

/// The command, after a shell has run these words.
#[cfg(unix)]
fn after(words: &str, command: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{words}; exec \"$0\" \"$@\"")]).arg(command.get_program());
    shell.args(command.get_args()).current_dir(command.get_current_dir().unwrap()).env_clear();
    shell.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell
}

#[test]
#[cfg(unix)]
fn a_result_line_that_does_not_fit_the_disk_is_left_out_whole() {
    let (folder, _) = serving([Step::say("Done.")]);
    folder.write("tasks.txt", tasks(8));
    // The limit is on each file's size, so the results start near it, and the store stays below it.
    let filler = "\n".repeat((8 << 20) - 700);
    folder.write("results.jsonl", &filler);
    let words = "trap '' XFSZ; ulimit -f 16384; exec >> results.jsonl";
    ran(after(words, &with_total(&folder, "100", &[]))).ends(1, &["cannot write a result"]);

    ran(after("exec >> results.jsonl", &folder.command(&["resume", "last"]))).ends(0, &[]);
    assert_eq!(results(&folder.read("results.jsonl").unwrap()[filler.len()..]).len(), 8);
}

#[test]
#[cfg(unix)]
fn more_jobs_than_the_limit_on_open_files_allows_slow_down() {
    let agent = crate::AGENT.replace(">> log.txt", ">> log.txt; sleep 0.2");
    let folder =
        folder().with("agent.toml", agent).serving(&appending(50)).with("tasks.txt", tasks(200));
    let command = with_total(&folder, "1000", &["--jobs", "200", "--allow", "append"]);
    let ran = ran(after("ulimit -n 256", &command));
    assert_eq!(written(&folder), 200);
    ran.ends(0, &["ulimit -n"]);
    assert_eq!(folder.listed()[0].status, State::Stopped(Status::Answered));
}

#[test]
fn a_server_that_loses_every_request_does_not_use_up_the_total() {
    let (folder, _, is_down) = down(200, Fault::retry_after(504, 0));
    ran(with_total(&folder, "10", &[])).ends(1, &["2 failed", "198 not started"]);
    is_down.store(false, Ordering::Relaxed);
    let resumed = folder.run(&["resume", "last", "--max-usd", "2"]);
    resumed.ends(0, &["200 answered"]);
}

#[test]
fn a_task_that_begins_and_runs_out_of_the_total_again_gets_a_new_line() {
    let mock = Mock::from_fn(|_| Step::say("Done.").fill_tokens(9000));
    let folder = folder().serving(&mock).with("tasks.txt", tasks(12));
    let mut lines = ran(with_total(&folder, "1", &[])).stdout;
    lines += &folder.run(&["resume", "last", "--total-usd", "1.55"]).stdout;
    let shown = folder.run(&["show", "last"]).stdout;
    let begun = shown.lines().filter(|line| !line.contains(r#""run":"""#));
    assert!(begun.clone().any(|line| line.contains("total_usd")), "{shown}");
    begun.for_each(|line| assert!(lines.contains(line), "{line} was never printed"));
}
