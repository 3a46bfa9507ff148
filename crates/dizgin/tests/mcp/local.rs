//! Servers that are programs. Each one here is a shell script.

use std::path::Path;
use std::process::{Command, Stdio};

use dizgin::tools::mcp::McpServer;
use dizgin::{Env, Tool};
use serde_json::json;

use crate::command_support::{all_end, eventually, ids_in, is_alive};
use crate::{assert_has, call, refusal, tools};

/// Defines `serve`, which offers the tool `t`, and runs its argument for each call.
const PROTOCOL: &str = r#"
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
say() { reply '{"content":[{"type":"text","text":"'"$1"'"}]}'; }
serve() {
  while read -r line; do
    id=${line#*'"id":'}; id=${id%%[,\}]*}
    case $line in
      *'"initialize"'*) reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"sh","version":"1"}}' ;;
      *tools/list*) reply '{"tools":[{"name":"t","inputSchema":{"type":"object"}}]}' ;;
      *tools/call*) eval "$1" ;;
    esac
  done
}
"#;

/// A server with a child. Neither ends when its input closes, or when it is asked to.
const STUBBORN: &str = "trap '' TERM HUP; sleep 600 & echo $$ $! > ids; serve 'say hi'; wait";

fn script(script: &str) -> McpServer {
    McpServer::command("s", ["sh", "-c", &format!("{PROTOCOL}{script}")])
}

async fn tools_in(folder: &Path, text: &str) -> Vec<Tool> {
    script(text).tools(folder, &Env::default()).await.expect("it lists its tools")
}

#[tokio::test]
async fn noise_on_either_stream_does_no_harm() {
    let noise =
        r#"echo Starting; printf "\377\n"; echo {\"level\":1}; yes log | head -n 300000 >&2"#;
    let all = tools(&script(&format!("{noise}; serve '{noise}; say hi'"))).await;
    assert_eq!(call(&all, "s_t", json!({})).await.unwrap().text, "hi");
}

#[tokio::test]
async fn it_gets_only_the_named_variables_and_their_values_are_not_shown() {
    let env = Env::default().with([("TOKEN", "marked-token"), ("ANTHROPIC_API_KEY", "marked-key")]);
    let with_token = |text| McpServer { env: vec!["TOKEN".into()], ..script(text) };
    let server = with_token(r#"serve 'say "[$TOKEN][$ANTHROPIC_API_KEY]"'"#);
    let all = server.tools(".".as_ref(), &env).await.unwrap();
    assert_eq!(call(&all, "s_t", json!({})).await.unwrap().text, "[${TOKEN}][]");

    let error = with_token("echo bad $TOKEN >&2").tools(".".as_ref(), &env).await.unwrap_err();
    assert_has(&error.to_string(), &["bad ${TOKEN}"]);
}

#[tokio::test]
async fn a_server_that_dies_at_the_start_is_reported_with_its_last_words() {
    let message =
        refusal(&script("yes log | head -n 9999 >&2; echo no repository >&2; exit 3")).await;
    assert_has(&message, &["the MCP server `s`", "exit status: 3", "log\nno repository"]);
    assert!(message.len() < 5000);
}

#[tokio::test]
async fn a_server_that_never_answers_or_prints_without_end_is_given_up_on_and_ended() {
    for program in ["sleep 600", "yes", "cat /dev/zero"] {
        let folder = tempfile::tempdir().unwrap();
        let mut server = script(&format!("echo $$ > ids; exec {program}"));
        server.timeout_seconds = 2.try_into().ok();
        let error = server.tools(folder.path(), &Env::default()).await.unwrap_err();
        assert_has(&error.to_string(), &["within 2 s", "timeout_seconds"]);
        all_end(&ids_in(&folder.path().join("ids")).await).await;
    }
}

#[tokio::test]
async fn death_during_a_call_is_an_unknown_effect_and_later_calls_are_not() {
    let all = tools(&script("sleep 600 & serve 'echo out of memory >&2; exit 9'")).await;
    let error = call(&all, "s_t", json!({})).await.unwrap_err();
    assert!(error.effect_unknown);
    assert_has(&error.message, &["exit status: 9", "out of memory"]);

    let error = call(&all, "s_t", json!({})).await.unwrap_err();
    assert!(!error.effect_unknown);
    assert_has(&error.message, &["Nothing was sent", "exit status: 9"]);
}

#[tokio::test]
async fn an_answer_past_the_limit_is_an_error_and_the_server_is_still_of_use() {
    let huge = r#"printf "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":{\"x\":\""
        head -c 135000000 /dev/zero | tr "\0" x; echo "\"}}""#;
    let all =
        tools(&script(&format!("serve 'case $line in *huge*) {huge};; *) say hi;; esac'"))).await;
    let error = call(&all, "s_t", json!({"huge": true})).await.unwrap_err();
    assert!(error.effect_unknown && error.message.contains("over 128 MiB"), "{error:?}");
    assert_eq!(call(&all, "s_t", json!({})).await.unwrap().text, "hi");
}

#[tokio::test]
async fn dropping_its_tools_ends_it_and_all_that_it_started() {
    let folder = tempfile::tempdir().unwrap();
    let all = tools_in(folder.path(), STUBBORN).await;
    let ids = ids_in(&folder.path().join("ids")).await;
    assert!(ids.iter().all(|id| is_alive(id)));
    drop(all);
    all_end(&ids).await;
}

#[tokio::test]
async fn its_input_is_closed_first_so_that_it_can_tidy_up() {
    let folder = tempfile::tempdir().unwrap();
    drop(tools_in(folder.path(), "serve; : > tidied").await);
    eventually("it has tidied up", || folder.path().join("tidied").exists()).await;
}

/// Runs this test binary again, as the owner of a server.
#[tokio::test]
async fn killing_the_owner_ends_it_and_all_that_it_started() {
    const FOLDER: &str = "DIZGIN_TEST_OWNER_FOLDER";
    if let Ok(folder) = std::env::var(FOLDER) {
        let _tools = tools_in(folder.as_ref(), STUBBORN).await;
        return std::future::pending().await;
    }
    let folder = tempfile::tempdir().unwrap();
    let mut owner = Command::new(std::env::current_exe().unwrap())
        .arg("killing_the_owner")
        .env(FOLDER, folder.path())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let ids = ids_in(&folder.path().join("ids")).await;
    let were_alive = ids.iter().all(|id| is_alive(id));
    owner.kill().unwrap();
    owner.wait().unwrap();
    assert!(were_alive);
    all_end(&ids).await;
}

#[test]
fn its_program_and_script_are_listed_for_protection() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().canonicalize().unwrap();
    std::fs::write(folder.join("server.sh"), "").unwrap();
    let files = McpServer::command("s", ["/bin/sh", "server.sh", "."]).files(&folder);
    assert_eq!(files, ["/bin/sh".into(), folder.join("server.sh")]);
}
