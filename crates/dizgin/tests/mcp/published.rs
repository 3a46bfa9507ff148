//! The published servers and the official conformance suite, which `.ci/install/mcp.sh` installs.

use std::fs;
use std::process::Command;

use dizgin::tools::mcp::McpServer;
use dizgin::{Effect, Env, MediaType};
use serde_json::json;

use crate::{assert_has, call, find, tools};

fn run(command: &mut Command) {
    let output = command.output().expect("the program is installed");
    let printed = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&printed));
}

#[tokio::test]
#[ignore = "needs mcp-server-everything"]
async fn everything_gives_text_images_links_and_structured_results() {
    let all = tools(&McpServer::command("all", ["mcp-server-everything", "stdio"])).await;
    let text = async |name, input| call(&all, name, input).await.unwrap().text;
    assert_eq!(text("all_echo", json!({"message": "ğüş"})).await, "Echo: ğüş");
    assert_has(&text("all_get-sum", json!({"a": 2, "b": 3})).await, &["is 5"]);
    assert_has(&text("all_get-resource-links", json!({"count": 1})).await, &["[Link to demo://"]);
    let weather = text("all_get-structured-content", json!({"location": "Chicago"})).await;
    assert_has(&weather, &[r#""temperature":"#]);
    let slow = json!({"duration": 0.2, "steps": 2});
    assert_has(&text("all_trigger-long-running-operation", slow).await, &["completed"]);

    let image = call(&all, "all_get-tiny-image", json!({})).await.unwrap();
    assert_eq!(image.media[0].media_type, MediaType::Png);
}

#[tokio::test]
#[ignore = "needs mcp-server-filesystem"]
async fn filesystem_writes_reads_and_reports_a_missing_file() {
    let folder = tempfile::tempdir().unwrap();
    let server = McpServer::command("fs", ["mcp-server-filesystem", "."]);
    let server = McpServer { trust_annotations: true, ..server };
    let all = server.tools(folder.path(), &Env::default()).await.unwrap();
    let effects = ["fs_read_text_file", "fs_write_file"].map(|name| find(&all, name).spec().effect);
    assert_eq!(effects, [Effect::Read, Effect::Write]);

    let path = folder.path().join("note.txt");
    let missing = call(&all, "fs_read_text_file", json!({"path": path})).await.unwrap_err();
    assert!(!missing.effect_unknown && missing.message.contains("ENOENT"), "{missing:?}");
    call(&all, "fs_write_file", json!({"path": path, "content": "merhaba"})).await.unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "merhaba");
    assert_eq!(
        call(&all, "fs_read_text_file", json!({"path": path})).await.unwrap().text,
        "merhaba"
    );
}

#[tokio::test]
#[ignore = "needs git and mcp-server-git"]
async fn git_shows_and_changes_a_repository() {
    let folder = tempfile::tempdir().unwrap();
    run(Command::new("git").arg("init").arg(folder.path()));
    fs::write(folder.path().join("new.txt"), "new").unwrap();
    let server = McpServer::command("git", ["mcp-server-git", "-r", "."]);
    let all = server.tools(folder.path(), &Env::default()).await.unwrap();

    let here = json!({"repo_path": folder.path()});
    let status = async || call(&all, "git_git_status", here.clone()).await.unwrap().text;
    assert_has(&status().await, &["Untracked", "new.txt"]);
    let add = json!({"repo_path": folder.path(), "files": ["new.txt"]});
    call(&all, "git_git_add", add).await.unwrap();
    assert_has(&status().await, &["new file:"]);
}

#[tokio::test]
#[ignore = "needs mcp-server-time"]
async fn time_answers_over_the_old_handshake_and_the_new() {
    // The server knows both. This refuses the old one for it, as a server of the new kind would.
    let new_only = r#"read -r first; case $first in
        *'"initialize"'*) echo '{"jsonrpc":"2.0","id":0,"error":{"code":-32601,"message":"no"}}' ;;
        *) { printf '%s\n' "$first"; cat; } | mcp-server-time ;;
    esac"#;
    for argv in [&["mcp-server-time"][..], &["sh", "-c", new_only]] {
        let all = tools(&McpServer::command("time", argv.iter().copied())).await;
        let noon = |to| json!({"source_timezone": "UTC", "time": "12:00", "target_timezone": to});
        let converted = call(&all, "time_convert_time", noon("Europe/Istanbul")).await.unwrap();
        assert_has(&converted.text, &["T15:00:00+03:00"]);
        let error = call(&all, "time_convert_time", noon("Nowhere")).await.unwrap_err();
        assert!(!error.effect_unknown && error.message.contains("Nowhere"), "{error:?}");
    }
}

#[test]
#[ignore = "needs the MCP conformance suite, and `cargo build --example mcp_conformance`"]
fn the_core_conformance_scenarios_pass() {
    let tests = std::env::current_exe().unwrap();
    let client = tests.parent().unwrap().with_file_name("examples").join("mcp_conformance");
    assert!(client.exists(), "run `cargo build --example mcp_conformance` first");
    let folder = tempfile::tempdir().unwrap();
    for scenario in ["initialize", "tools_call", "sse-retry", "elicitation-sep1034-client-defaults"]
    {
        let mut suite = Command::new("mcp-conformance");
        suite.args(["client", "--scenario", scenario, "--command"]).arg(&client);
        run(suite.current_dir(folder.path()));
    }
}
