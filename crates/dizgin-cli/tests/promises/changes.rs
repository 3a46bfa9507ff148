//! What changes around a waiting run: its agent file, its server, and who can go on with it.

use dizgin::testing::{Mock, Script, Step};
use dizgin::{Agent, Approver, CallOutcome, Journal, Status, Tool, ToolError};
use serde_json::json;

use crate::support::{Folder, RUNTIME, Ran, wait_until};
use crate::{MODEL, RESUME, RUN, Started, appends, lines, outcomes, sub_agent, tool};

fn appending(keys: &str) -> String {
    format!("{MODEL}{}", tool("append", "cat >> lines", keys))
}

/// A folder with a run that waits, and the id of its question.
fn waiting(folder: Folder) -> (Folder, String) {
    let call = folder.run(RUN).ends(4, &[]).outcome().pending[0].call.to_string();
    (folder, call)
}

fn serving(script: Script) -> Folder {
    Folder::new().serving(&Mock::new(script))
}

#[test]
fn setting_a_tool_to_deny_stops_it_in_a_waiting_run_and_in_a_sub_agent() {
    let delegates = Script::new([Step::call("clerk", json!({"task": "Note it."})), "Done.".into()]);
    let nested = serving(delegates.agent("clerk", appends(1)))
        .with("agent.toml", format!("{MODEL}{}", sub_agent("clerk")));
    for (folder, file) in [(serving(appends(1)), "agent.toml"), (nested, "clerk.toml")] {
        let (folder, call) = waiting(folder.with(file, appending("")));
        folder.write(file, appending("approval = 'deny'"));
        folder.run(&["approve", "last", &call]).ends(0, &["denied: append"]);
        assert_eq!(lines(&folder), [""; 0]);
    }
}

#[test]
fn a_tool_that_the_file_no_longer_allows_asks_from_then_on() {
    let cases = [("effect = 'read'", appending("")), ("approval = 'allow'", MODEL.into())];
    for (keys, later) in cases {
        let folder = serving(appends(2)).with("agent.toml", appending(keys));
        folder.run(&[RUN, &["--max-steps", "1"]].concat()).ends(3, &[]);
        folder.write("agent.toml", later);
        folder.run(&["resume", "last", "--max-steps", "9"]).ends(4, &[]);
    }
}

#[test]
fn no_write_runs_while_the_agent_file_does_not_parse_and_the_yes_is_kept() {
    let (folder, call) = waiting(serving(appends(1)).with("agent.toml", appending("")));
    folder.write("agent.toml", appending("approval = deny"));
    folder.run(&["approve", "last", &call]).ends(4, &["agent.toml, line"]);
    folder.run(RESUME).ends(2, &["agent.toml, line"]);
    assert_eq!(lines(&folder), [""; 0]);

    folder.write("agent.toml", appending(""));
    folder.run(RESUME).ends(0, &[]);
    assert_eq!(lines(&folder).len(), 1);
}

#[test]
fn a_run_sends_its_history_to_another_server_only_if_it_is_told_to() {
    let (folder, call) = waiting(serving(appends(1)).with("agent.toml", appending("")));
    let other = Mock::new(appends(1));
    let elsewhere = Folder::new().serving(&other);
    let there = |args: &[&str]| -> Ran {
        folder.command(args).env("ANTHROPIC_BASE_URL", elsewhere.url()).output().unwrap().into()
    };
    there(&["approve", "last", &call]).ends(2, &[&folder.url(), &elsewhere.url(), "--new-server"]);
    there(&["resume", "last", "Hello."]).ends(2, &["--new-server"]);
    assert_eq!((other.requests().len(), lines(&folder).len()), (0, 0));

    there(&["approve", "last", &call, "--new-server"]).ends(0, &[]);
    assert_eq!((other.requests().len(), lines(&folder).len()), (1, 1));
    folder.run(&["resume", "last", "Hello."]).ends(2, &["--new-server"]);
}

#[test]
fn a_no_is_recorded_where_the_tools_script_is_missing() {
    let agent = format!("{MODEL}[[tools]]\nname = 'append'\ncommand = ['sh', 'append.sh']");
    let folder = serving(appends(1)).with("agent.toml", agent).with("append.sh", "cat >> lines");
    let (folder, call) = waiting(folder);
    std::fs::remove_file(folder.path("append.sh")).unwrap();

    let recorded = folder.run(&["deny", "last", &call, "--json"]).ends(4, &[]).outcome();
    assert_eq!((recorded.status, recorded.pending.len()), (Status::Waiting, 0));
    assert!(recorded.reason.unwrap().contains("append.sh"));
    folder.write("append.sh", "cat >> lines");
    assert_eq!(outcomes(&folder.run(RESUME).ends(0, &[]).outcome()), [CallOutcome::Denied]);
}

#[test]
fn the_command_decides_a_programs_run_and_the_program_picks_it_up() {
    let folder = Folder::new();
    let append = Tool::new("append", "Appends.", async |_: serde_json::Map<_, _>| {
        Ok::<_, ToolError>("Done.")
    });
    let agent = Agent::new(appends(1)).tool(append).approver(Approver::later());
    let agent = agent.journal(Journal::open(folder.store()).unwrap()).build().unwrap();
    let waiting = RUNTIME.block_on(agent.run("Go.").into_future()).unwrap();

    folder.run(&["approve", "last", waiting.pending[0].call.as_str()]).ends(4, &["that program"]);
    let outcome = RUNTIME.block_on(agent.resume(&waiting.run).into_future()).unwrap();
    assert_eq!(outcomes(&outcome), [CallOutcome::Ok]);
}

#[test]
fn a_yes_is_recorded_while_another_process_drives_the_run() {
    let calls = Step::call("append", json!({"n": 1})).and_call("append", json!({"n": 2}));
    let append =
        tool("append", "touch reached; until [ -e open ]; do sleep 0.01; done; cat >> lines", "");
    let folder = serving(Script::new([calls, "Done.".into()]))
        .with("agent.toml", format!("{MODEL}{append}"));
    let pending = folder.run(RUN).ends(4, &[]).outcome().pending;
    let first = Started::new(folder.command(&["approve", "last", pending[0].call.as_str()]));
    wait_until("the first write runs", || folder.path("reached").exists());

    folder.run(&["approve", "last", pending[1].call.as_str()]).ends(4, &["is recorded"]);
    folder.write("open", "");
    first.finish().ends(0, &[]);
    assert_eq!(lines(&folder).len(), 2);
}

#[test]
fn a_yes_is_kept_for_a_program_that_cannot_start() {
    use std::os::unix::fs::PermissionsExt;
    let agent = format!("{MODEL}[[tools]]\nname = 'append'\ncommand = ['./append']");
    let folder = serving(appends(1)).with("agent.toml", agent).with("append", "#!/no/such/shell");
    std::fs::set_permissions(folder.path("append"), PermissionsExt::from_mode(0o755)).unwrap();
    let (folder, call) = waiting(folder);
    folder.run(&["approve", "last", &call]).ends(1, &["could not start"]);

    folder.write("append", "#!/bin/sh\ncat >> lines");
    folder.run(RESUME).ends(0, &[]);
    assert_eq!(lines(&folder).len(), 1);
}

#[test]
fn the_closing_line_names_the_second_of_two_equal_writes() {
    let coffee = json!({"drink": "coffee"});
    let script = Script::new([
        Step::call("append", coffee.clone()).and_call("append", coffee),
        "Done.".into(),
    ]);
    let folder = serving(script).with("agent.toml", appending("approval = 'allow'"));
    folder.run(RUN).ends(0, &["not run a second time: append"]);
}
