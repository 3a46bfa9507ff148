//! Whatever a run holds, its export passes.

use std::fs::{self, File};

use dizgin::testing::{Call, Fault, Mock, Script, Step};
use dizgin::{Status, Usage};
use serde_json::json;

use crate::support::{Folder, Ran, wait_until};
use crate::{Background, MODEL, note_taker, tool};

const RUN: [&str; 5] = ["run", "agent.toml", "Go.", "--script", "script.json"];

fn run(folder: &Folder, flags: &[&str]) -> dizgin::Outcome {
    folder.outcome(&[&RUN, flags].concat())
}

fn echo(n: u32) -> Step {
    Step::call("echo", json!({"n": n}))
}

fn note(n: u32) -> Step {
    Step::call("note", json!({"n": n}))
}

/// Exports the last run, and has it pass where no program can be found. It must have these parts.
#[track_caller]
fn round_trip(folder: &Folder, parts: &[&str]) {
    let exported = folder.run(&["export", "last"]).prints(0, parts);
    assert_eq!(exported.stderr, "", "{}", exported.stdout);
    folder.write("a.test.toml", &exported.stdout);
    Ran::from(folder.command(&["test"]).env("PATH", "").output().unwrap()).prints(0, &["1 passed"]);
}

#[test]
fn it_passes_wherever_it_is_saved_and_fails_clearly_once_a_tool_is_renamed() {
    let folder =
        note_taker().with_script(&Script::new([echo(1), "Done.".into()])).with("tests/.keep", "");
    run(&folder, &[]);
    folder.run(&["export", "last", "-o", "tests/a.test.toml"]).ends(0, &[]);
    folder.run(&["export", "last", "-o", "tests/a.test.toml"]).ends(2, &["Name a new file"]);
    assert!(folder.read("tests/a.test.toml").unwrap().starts_with("agent = \"../agent.toml\""));
    let redirected = File::create(folder.path("tests/b.test.toml")).unwrap();
    assert!(folder.command(&["export", "last"]).stdout(redirected).status().unwrap().success());
    folder.run(&["test"]).prints(0, &["2 passed"]);

    folder.write("agent.toml", folder.read("agent.toml").unwrap().replace("'echo'", "'echo_back'"));
    folder
        .run(&["test"])
        .prints(1, &["there is no such tool: did you mean `echo_back`?", "step 1, call 1"]);
    folder.run(&["export", "last"]).ends(0, &["it does not pass"]);
}

#[test]
fn waits_yeses_denials_and_later_messages_round_trip_and_no_write_runs_again() {
    let steps = [
        note(1).and_call("note", json!({"n": 2})),
        "One kept.".into(),
        note(3),
        "Left.".into(),
        note(4),
    ];
    let folder = note_taker().with_script(&Script::new(steps)).with("list.txt", "Milk");
    let pending = run(&folder, &["--attach", "list.txt"]).pending;
    folder.outcome(&["approve", "last", pending[1].call.as_str()]);
    folder.outcome(&["deny", "last", "--reason", "Not that."]);
    for message in ["Another.", "Leave it.", "One more."] {
        folder.outcome(&["resume", "last", message]);
    }
    fs::remove_file(folder.path("list.txt")).unwrap();
    round_trip(
        &folder,
        &[r#"[{ no = "Not that." }, "yes", "later", "later"]"#, "not_run", "waiting", "Milk"],
    );
    assert_eq!(folder.read("notes.txt").unwrap(), "{\"n\":2}\n");
}

#[test]
fn errors_repeats_time_outs_and_cut_results_round_trip() {
    let tools = [
        tool("long", "seq 5000", "effect = 'pure'"),
        tool("fail", "echo No. >&2; exit 3", "effect = 'read'"),
        tool("slow", "sleep 60", "timeout_seconds = 1\napproval = 'allow'"),
        tool("silent", "true", "effect = 'read'"),
    ];
    let calls = ["long", "fail", "long", "silent", "slow", "nameless"]
        .map(|name| Call::new(name, json!({})));
    let unreadable = Call { raw_input: Some("{\"a\":".into()), ..Call::new("long", json!({})) };
    let steps = [
        Step { calls: calls.into_iter().chain([unreadable]).collect(), ..Step::default() },
        Step::call("recall", json!({"query": "2500"})),
        "Done.".into(),
    ];
    let folder = Folder::new()
        .with("agent.toml", format!("memory.max_result_bytes = 1000\n{MODEL}{}", tools.concat()));
    let folder = folder.with_script(&Script::new(steps));
    run(&folder, &[]);
    round_trip(
        &folder,
        &["\n2500\n", "\"repeat\"", "\"unknown\"", "\"error\"", "raw_input", "\"recall\""],
    );
}

#[test]
fn values_that_toml_lacks_and_awkward_text_round_trip() {
    let text = "'''\"\"\" \\ \r\n\u{1b}[2J\u{7f}\u{9b}\u{202e}\u{feff} İ 🙂 \n ";
    let input =
        json!({"none": null, "list": [1, null], "huge": u64::MAX, "": {"a.b": text}, "x": 1e300});
    let folder = note_taker().with_script(&Script::new([Step::call("echo", input), text.into()]));
    assert_eq!(run(&folder, &[]).answer.unwrap(), text);
    round_trip(&folder, &["raw_input", "\u{9b}\u{202e}"]);
}

#[test]
fn summaries_and_each_closing_answer_round_trip_at_the_providers_own_counts() {
    let sized = |n: u32, input| echo(n).usage(Usage { input, output: 10, ..Usage::default() });
    let steps = [sized(1, 100), sized(2, 9000), sized(3, 200), sized(4, 300), sized(5, 400)];
    let script = Script::new(steps)
        .summaries(["Two echoes."])
        .closing("Three so far.")
        .closing("Five so far.");
    let folder = note_taker().serving(&Mock::new(script));
    folder.write(
        "agent.toml",
        format!("memory.summarize_at_tokens = 5000\n{}", folder.read("agent.toml").unwrap()),
    );
    folder.outcome(&[
        "run",
        "agent.toml",
        "Go.",
        "--max-steps",
        "3",
        "--model",
        "claude-haiku-5-5",
    ]);
    assert_eq!(
        folder.outcome(&["resume", "last", "--max-steps", "2"]).answer.unwrap(),
        "Five so far."
    );
    round_trip(&folder, &["Two echoes.", "Three so far.", "step_limit", "max_steps = 2", "haiku"]);
}

#[test]
fn faults_thinking_pauses_and_dropped_replies_round_trip() {
    let steps = [
        echo(1).thinking("Hmm.").fault(Fault::retry_after(429, 0)).fault(Fault::Eof),
        Step::say("Searching.").stop_reason("pause_turn"),
        echo(2).stop_reason("schema_enforcement_failed").fault(Fault::status(401)),
        Step::say("cut o").stop_reason("max_tokens"),
        Step::say("No.").stop_reason("refusal"),
    ];
    let folder = note_taker().with_script(&Script::new(steps));
    assert_eq!(run(&folder, &[]).status, Status::Failed);
    round_trip(&folder, &["status = 429", "broken", "Hmm.", "status = 401", "server_tool_use"]);
    assert_eq!(folder.outcome(&["resume", "last"]).status, Status::ModelStopped);
    round_trip(&folder, &["[[then]]", "model_stopped", "not_run"]);
}

#[test]
fn a_budget_stop_and_a_cycle_round_trip() {
    let folder = note_taker()
        .with_script(&Script::new((0..40).map(|n| echo(n).output_tokens(900))).closing("Some."));
    run(&folder, &["--max-usd", "0.2"]);
    round_trip(&folder, &["budget_limit"]);
    let folder = folder.with_script(&Script::new((0..9).map(|_| echo(1))));
    run(&folder, &[]);
    round_trip(&folder, &["looping"]);
}

#[test]
fn a_sub_agent_that_ran_twice_has_a_script_for_each_call() {
    let ask = |task| Step::call("helper", json!({"task": task}));
    let script = Script::new([ask("First."), ask("Second."), "Done.".into()])
        .agent("helper", Script::new([note(1), "Noted.".into()]))
        .agent("helper@2-1", Script::new([echo(2), echo(3), "Echoed.".into()]));
    let folder = note_taker().with_script(&script);
    fs::rename(folder.path("agent.toml"), folder.path("helper.toml")).unwrap();
    folder.write("agent.toml", format!("{MODEL}[[tools]]\nname = 'helper'\nagent = 'helper.toml'"));
    let waiting = run(&folder, &[]);
    round_trip(&folder, &["agents.helper.", "waiting"]);
    folder.outcome(&["approve", "last", waiting.pending[0].call.as_str()]);
    round_trip(&folder, &["helper@1-1", "Noted.", "helper@2-1", "Echoed."]);
    folder.run(&["export", &format!("{}-1-1", waiting.run)]).ends(2, &["a sub-agent's run"]);
}

#[test]
fn a_question_that_was_put_ahead_of_its_turn_keeps_its_own_answer() {
    let script = Script::new([
        Step::call("helper", json!({"task": "Go."})).and_call("note", json!({})),
        "Done.".into(),
    ])
    .agent("helper", Script::new([note(1), note(2), "Noted.".into()]));
    let folder = note_taker().with_script(&script);
    let agent = folder.read("agent.toml").unwrap();
    folder.write("helper.toml", &agent);
    folder.write("agent.toml", format!("{agent}[[tools]]\nname = 'helper'\nagent = 'helper.toml'"));
    for pending in run(&folder, &[]).pending {
        folder.outcome(&["approve", "last", pending.call.as_str()]);
    }
    folder.outcome(&["deny", "last"]);
    round_trip(&folder, &[r#"note = ["yes", "no", "yes"]"#]);
}

#[test]
fn a_crash_in_a_write_is_retold_as_a_cancel() {
    let agent =
        format!("{MODEL}{}", tool("note", "touch reached; sleep 600", "approval = 'allow'"));
    let folder = Folder::new()
        .with("agent.toml", agent)
        .with_script(&Script::new([note(1), "Unsure.".into()]));
    let started = Background::start(folder.command(&RUN));
    wait_until("the write has begun", || folder.path("reached").exists());
    drop(started);
    folder.run(&["export", "last"]).ends(2, &["has not stopped"]);
    folder.outcome(&["resume", "last"]);
    round_trip(&folder, &["\"cancel\"", "waiting"]);
    folder.outcome(&["deny", "last"]);
    round_trip(&folder, &["\"unknown\"", "Unsure."]);
}

#[test]
#[cfg(unix)]
fn a_cancel_during_a_request_round_trips_with_what_follows() {
    use rustix::process::{Pid, Signal, kill_process};

    let mock = Mock::new(Script::new([echo(1), Step::say("Fine.").fault(Fault::Stalled)]));
    let folder = note_taker().serving(&mock);
    let mut started = Background::start(folder.command(&RUN[..3]));
    wait_until("the second request stalls", || mock.requests().len() == 2);
    kill_process(Pid::from_child(&started.0), Signal::INT).unwrap();
    started.0.wait().unwrap();
    round_trip(&folder, &["cancel_at_request = 2", "cancelled"]);
    folder.outcome(&["resume", "last", "Never mind."]);
    round_trip(&folder, &["Never mind.", "Fine."]);
}

#[test]
#[ignore = "needs mcp-server-time"]
fn an_mcp_servers_tools_are_listed_so_that_it_need_not_be_installed() {
    let server = "[[mcp]]\nname = 'time'\ncommand = ['mcp-server-time', '--local-timezone', 'UTC']\nread = ['get_current_time']";
    let steps = [Step::call("time_get_current_time", json!({"timezone": "UTC"})), "Noon.".into()];
    let folder = Folder::new()
        .with("agent.toml", format!("{MODEL}{server}"))
        .with_script(&Script::new(steps));
    run(&folder, &[]);
    round_trip(&folder, &["time_convert_time", "day_of_week"]);

    // The agent's own rules still apply to the listed tools.
    folder.write("agent.toml", format!("{MODEL}{}", server.replace("read =", "only =")));
    folder.run(&["test"]).prints(1, &["no decision on time_get_current_time"]);
}

#[test]
#[cfg(unix)]
fn a_cancel_at_a_question_round_trips_with_the_later_yes() {
    let folder = note_taker().with_script(&Script::new([note(1), "Kept.".into()]));
    let mut command = folder.command(&RUN);
    command.stdin(std::process::Stdio::inherit());
    let mut terminal = rexpect::session::spawn_command(command, Some(60_000)).unwrap();
    terminal.exp_string("[y/N]").unwrap();
    terminal.send_control('c').unwrap();
    terminal.exp_eof().unwrap();
    round_trip(&folder, &[r#"note = "cancel""#]);
    folder.outcome(&["resume", "last", "--allow", "note"]);
    round_trip(&folder, &[r#"note = ["cancel", "yes"]"#]);
}

#[test]
fn a_resume_with_more_max_tokens_and_a_yes_with_another_cap_round_trip() {
    let steps = [note(1).fill_tokens(17_000), "Kept.".into()];
    let folder = note_taker().with_script(&Script::new(steps).closing("So far."));
    run(&folder, &["--max-usd", "5"]);
    let waiting = folder.outcome(&["resume", "last", "--max-tokens", "32000"]);
    round_trip(&folder, &["max_tokens = 32000"]);
    folder.outcome(&["approve", "last", waiting.pending[0].call.as_str(), "--max-usd", "0.70"]);
    round_trip(&folder, &[r#"note = ["later", "yes"]"#, "budget_limit"]);
}
