//! Tools that are programs, and the life of their processes.
#![cfg(unix)]

mod command_support;

use std::path::Path;
use std::process::Stdio;

use command_support::{all_end, ids_in, is_alive};
use dizgin::tools::command::Command;
use dizgin::{Context, Effect, Env, ErrorKind, Result, Schema, Tool, ToolError};
use serde_json::{Value, json};

/// Starts a grandchild, writes both ids to the file `ids`, and waits.
const FAMILY: &str = "sleep 600 & echo $$ $! > ids; wait";

fn command(argv: &[&str]) -> Command {
    Command::new(argv.iter().map(ToString::to_string).collect())
}

fn sh(script: &str) -> Command {
    command(&["sh", "-c", script])
}

fn tool(command: &Command, env: &Env) -> Result<Tool> {
    command.tool("test", "A test.", Schema::from(json!({"type": "object"})), env)
}

async fn call(command: Command, input: Value) -> Result<String, ToolError> {
    Ok(tool(&command, &Env::default())?.call(input, Context::new("key-1")).await?.text)
}

fn refusal(command: Command) -> String {
    let error = tool(&command, &Env::default()).expect_err("it is refused");
    assert_eq!(error.kind(), ErrorKind::Invalid);
    error.to_string()
}

#[tokio::test]
async fn input_arrives_as_json_and_is_never_run() {
    let folder = tempfile::tempdir().unwrap();
    let input = json!({"text": "İşte $(touch made) `touch made`; touch made"});
    let echo = command(&["cat"]).folder(folder.path());
    assert_eq!(tool(&echo, &Env::default()).unwrap().spec().effect, Effect::Write);
    assert_eq!(call(echo, input.clone()).await.unwrap(), format!("{input}\n"));
    assert!(!folder.path().join("made").exists());
}

#[tokio::test]
async fn a_failure_has_the_status_and_both_streams() {
    let script = "echo half; echo no such currency >&2; exit 3";
    let expected =
        "The program failed with exit status 3.\n[stdout]\nhalf\n[stderr]\nno such currency";
    assert_eq!(call(sh(script), json!({})).await, Err(expected.into()));
    assert_eq!(call(sh(script).ok_exit_codes([0, 3]), json!({})).await.unwrap(), "half\n");
}

#[tokio::test]
async fn death_by_a_signal_is_an_unknown_effect() {
    let error = call(sh("kill -s TERM $$"), json!({})).await.unwrap_err();
    assert!(error.effect_unknown && error.message.contains("SIGTERM"), "{error:?}");
}

#[tokio::test]
async fn a_child_gets_only_the_named_variables_and_their_values_are_not_shown() {
    let env = Env::default().with([
        ("RATES_TOKEN", "token-12345"),
        ("OTHER", "other-12345"),
        ("ANTHROPIC_API_KEY", "marked-key"),
    ]);
    let tool = tool(&command(&["env"]).pass_env(["RATES_TOKEN"]), &env).unwrap();
    let listed = tool.call(json!({}), Context::new("key-1")).await.unwrap().text;
    for expected in ["RATES_TOKEN=${RATES_TOKEN}\n", "DIZGIN_CALL_KEY=key-1\n", "PATH="] {
        assert!(listed.contains(expected), "{listed}");
    }
    for unexpected in ["12345", "marked-key", "CARGO_MANIFEST_DIR"] {
        assert!(!listed.contains(unexpected), "{listed}");
    }
}

#[test]
fn what_is_missing_is_named_with_a_remedy() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("plain"), "").unwrap();
    let here = |argv: &[&str]| command(argv).folder(folder.path());
    for (command, expected) in [
        (here(&[]), "is empty"),
        (here(&["no-such-program"]), "`no-such-program` was not found. Install it"),
        (here(&["sh convert.sh"]), "an item of its own"),
        (here(&["plain"]), "write ./plain"),
        (here(&["./plain"]), "chmod +x ./plain"),
        (here(&["sh", "convert.sh"]), "convert.sh does not exist"),
        (sh("true").folder(folder.path().join("gone")), "there is no folder"),
        (sh("true").pass_env(["NO_SUCH_VARIABLE"]), "NO_SUCH_VARIABLE is not set"),
        (sh("true").pass_env(["ANTHROPIC_API_KEY"]), "no tool is given it"),
    ] {
        let message = refusal(command);
        assert!(message.contains(expected), "{message}");
    }
    for argv in [&["touch", "new.sh"][..], &["sh", "-c", "cat > new.sh"]] {
        assert!(tool(&here(argv), &Env::default()).is_ok());
    }
}

#[tokio::test]
async fn relative_paths_start_at_the_folder_and_are_listed_as_files() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().canonicalize().unwrap();
    std::os::unix::fs::symlink("/bin/sh", folder.join("sh")).unwrap();
    std::fs::write(folder.join("shout.sh"), "tr a-z A-Z").unwrap();
    let shout = command(&["./sh", "shout.sh", "--loud", "."]).folder(&folder);
    assert_eq!(shout.files(), [folder.join("sh"), folder.join("shout.sh")]);
    assert_eq!(shout.run("hello", &Env::default()).await.unwrap(), "HELLO");
}

#[tokio::test]
async fn large_input_does_not_stall_whether_or_not_it_is_read() {
    let input = json!({"text": "x".repeat(4 << 20)});
    assert_eq!(call(command(&["cat"]), input.clone()).await.unwrap(), format!("{input}\n"));
    assert_eq!(call(sh("echo unread"), input).await.unwrap(), "unread\n");
}

#[tokio::test]
async fn output_that_is_not_text_still_arrives() {
    assert_eq!(call(sh(r"printf 'a\377b'"), json!({})).await.unwrap(), "a\u{fffd}b");
}

#[tokio::test]
async fn endless_output_ends_the_program() {
    for script in ["exec cat /dev/zero", "exec cat /dev/zero >&2"] {
        let error = call(sh(script), json!({})).await.unwrap_err();
        assert!(error.effect_unknown && error.message.contains("128 MiB"), "{error:?}");
    }
}

#[tokio::test]
async fn a_grandchild_that_holds_the_output_open_ends_with_the_call() {
    let id = call(sh("sleep 600 & echo $!"), json!({})).await.unwrap();
    all_end(&[id.trim().to_owned()]).await;
}

#[tokio::test]
async fn dropping_a_call_ends_all_that_it_started() {
    let folder = tempfile::tempdir().unwrap();
    let call = tokio::spawn(call(sh(FAMILY).folder(folder.path()), json!({})));
    let ids = ids_in(&folder.path().join("ids")).await;
    assert!(ids.iter().all(|id| is_alive(id)));
    call.abort();
    all_end(&ids).await;
}

/// Runs this test binary again, as the owner of a call that never ends.
#[tokio::test]
async fn killing_the_owner_ends_all_that_it_started() {
    const FOLDER: &str = "DIZGIN_TEST_OWNER_FOLDER";
    if let Ok(folder) = std::env::var(FOLDER) {
        let script = format!("trap '' TERM; kill 0; {FAMILY}");
        call(sh(&script).folder(Path::new(&folder)), json!({})).await.unwrap();
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let mut owner = std::process::Command::new(std::env::current_exe().unwrap())
        .arg("killing_the_owner")
        .env(FOLDER, folder.path())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let ids = ids_in(&folder.path().join("ids")).await;
    assert!(ids.iter().all(|id| is_alive(id)));
    owner.kill().unwrap();
    owner.wait().unwrap();
    all_end(&ids).await;
}

/// The terminal sends this signal to the group of a process that reads it from the background.
#[tokio::test]
async fn a_program_that_waits_for_the_terminal_is_ended_and_not_left_stopped() {
    let error = call(sh("kill -s TTIN 0; sleep 600"), json!({})).await.unwrap_err();
    assert!(error.effect_unknown && error.message.contains("terminal"), "{error:?}");
}
