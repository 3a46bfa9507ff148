//! Input past a stated limit is refused, within a cap on memory and on processor time.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::thread;

use dizgin::testing::{Call, Mock, Script, Step};
use dizgin::{CallOutcome, bounds};
use serde_json::json;

use crate::support::{Folder, Ran};
use crate::{MODEL, RUN, Started, limited, lines, outcomes, tool};

const ENDLESS: &str = "/dev/zero";

/// A gibibyte of memory, and half a minute of the processor.
fn capped(folder: &Folder, args: &[&str]) -> Command {
    limited("ulimit -d 1048576 && ulimit -t 30", &folder.command(args))
}

fn run(folder: &Folder, args: &[&str]) -> Ran {
    Started::new(capped(folder, args)).finish()
}

fn agent(tools: &str, steps: impl IntoIterator<Item = Step>) -> Folder {
    let mock = Mock::new(Script::new(steps)).delta_bytes(1 << 16);
    Folder::new().serving(&mock).with("agent.toml", format!("{MODEL}{tools}"))
}

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

#[test]
fn an_endless_agent_file_script_attachment_or_task_is_refused() {
    let folder = agent("", []);
    run(&folder, &["run", ENDLESS, "Go."]).ends(2, &["limit of 1 MiB"]);
    for (flag, limit) in [("--env-file", 1), ("--script", 64), ("--attach", 16)] {
        run(&folder, &[RUN, &[flag, ENDLESS]].concat())
            .ends(2, &[&format!("limit of {limit} MiB")]);
    }
    let mut piped = capped(&folder, &["run", "agent.toml"]);
    piped.stdin(File::open(ENDLESS).unwrap());
    Started::new(piped).finish().ends(2, &["limit of 16 MiB"]);
    assert!(!folder.store().exists());
}

#[test]
fn an_endless_data_file_is_refused() {
    for kind in ["sections", "key = 'name'\ntable"] {
        let data = format!("[[tools]]\nname = 'data'\ndescription = 'Data.'\n{kind} = '{ENDLESS}'");
        run(&agent(&data, []), RUN).ends(2, &["limit of 256 MiB"]);
    }
}

#[test]
fn an_endless_reply_is_given_up() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("base_url = 'http://{}'", listener.local_addr().unwrap());
    thread::spawn(move || {
        let (mut client, _) = listener.accept()?;
        client.read_exact(&mut [0])?;
        client.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\ndata: ")?;
        std::io::copy(&mut std::io::repeat(b'x'), &mut client)
    });
    run(&agent(&url, []), RUN).ends(1, &["limit of 32 MiB"]);
}

#[test]
fn a_tool_that_prints_without_end_fills_neither_memory_nor_the_store() {
    let flood = tool("flood", &format!("cat {ENDLESS}"), "effect = 'read'");
    let folder = agent(&flood, [Step::call("flood", json!({})), "Done.".into()]);
    let ran = run(&folder, RUN).ends(0, &["more than 128 MiB"]);
    assert_eq!(outcomes(&ran.outcome()), [CallOutcome::Error]);
    assert!(folder.store().metadata().unwrap().len() < 1 << 20);
}

#[test]
fn input_that_is_nested_too_deep_is_not_run() {
    let call = |levels: usize| Call {
        raw_input: Some(format!(r#"{{"a": {}}}"#, nested(levels - 1))),
        ..Call::new("append", json!({}))
    };
    let calls = [bounds::JSON_DEPTH, bounds::JSON_DEPTH + 1, 500_000].map(call).into();
    let append = tool("append", "cat >> lines", "approval = 'allow'");
    let step = Step { calls, ..Step::default() }.output_tokens(100);
    let folder = agent(&append, [step, "Done.".into()]);
    let ran = run(&folder, RUN).ends(0, &["at most 64 levels"]);
    assert_eq!(outcomes(&ran.outcome()), [CallOutcome::Ok, CallOutcome::Error, CallOutcome::Error]);
    run(&folder, &["show", "last"]).ends(0, &[]);
}

#[test]
fn a_file_that_is_nested_too_deep_is_refused() {
    let deep = nested(100_000);
    let folder = agent(&format!("extra = {{ a = {deep} }}"), []);
    run(&folder, RUN).ends(2, &["agent.toml, line 3"]);

    let script = format!(r#"{{"steps": [{{"blocks": {deep}}}]}}"#);
    let folder = agent("", []).with("script.json", script);
    run(&folder, &[RUN, &["--script", "script.json"]].concat()).ends(2, &["recursion limit"]);
}

#[test]
fn the_most_calls_that_a_reply_may_have_take_turns() {
    let calls = (0..bounds::CALLS_PER_STEP).map(|n| Call::new("look", json!({"n": n})));
    let look = tool("look", "echo 1 >> lines; sleep 0.3; echo -1 >> lines", "effect = 'read'");
    let folder = agent(&look, [Step { calls: calls.collect(), ..Step::default() }, "Done.".into()]);
    let ran = Started::new(limited("ulimit -n 1024", &capped(&folder, RUN))).finish();
    assert_eq!(outcomes(&ran.ends(0, &[]).outcome()), [CallOutcome::Ok; bounds::CALLS_PER_STEP]);
    let mut at_once = 0;
    for change in lines(&folder) {
        at_once += change.parse::<isize>().unwrap();
        assert!(at_once.unsigned_abs() <= bounds::CALLS_AT_ONCE);
    }
}

#[test]
fn a_reply_with_too_many_calls_runs_none() {
    let calls = (0..=bounds::CALLS_PER_STEP).map(|n| Call::new("append", json!({"n": n})));
    let append = tool("append", "cat >> lines", "approval = 'allow'");
    let folder = agent(&append, [Step { calls: calls.collect(), ..Step::default() }]);
    run(&folder, RUN).ends(5, &["257 calls, over the limit of 256"]);
    assert_eq!(lines(&folder), [""; 0]);
}
