//! Which tools the model gets, and under which names and rules.

use std::collections::HashSet;
use std::time::Duration;

use dizgin::tools::mcp::McpServer;
use dizgin::{Approval, Effect, Tool, is_name_char};
use serde_json::json;

use crate::fake::{offering, tool};
use crate::{assert_has, call, names, refusal, tools};

fn with_keys(server: &McpServer, keys: &str) -> McpServer {
    let table = format!("name = 's'\nurl = '{}'\n{keys}", server.url.as_deref().expect("a URL"));
    toml::from_str(&table).expect("a valid table")
}

#[tokio::test]
async fn illegal_names_become_legal_and_distinct_and_still_reach_their_tools() {
    let long = "x".repeat(129);
    let mut originals = ["a.b", "a_b", "a/b", "şğ", "çö", &format!("{long}1"), &format!("{long}2")]
        .map(String::from);
    let all = tools(&offering(originals.iter().map(|name| tool(name))).await).await;
    assert_eq!(names(&all).into_iter().collect::<HashSet<_>>().len(), originals.len());

    originals.sort();
    for (name, original) in names(&all).into_iter().zip(originals) {
        assert!(name.len() <= 64 && name.chars().all(is_name_char), "{name}");
        assert_eq!(call(&all, name, json!({})).await.unwrap().text, original);
        let alone = tools(&offering([tool(&original)]).await).await;
        assert_eq!(names(&alone), [name], "a name does not depend on the other tools");
    }
    assert!(names(&all).contains(&"s_a_b"));
}

#[tokio::test]
async fn the_definitions_are_the_same_bytes_in_whatever_order_the_server_lists_them() {
    let bytes =
        |tools: &[Tool]| json!(tools.iter().map(Tool::spec).collect::<Vec<_>>()).to_string();
    let first = tools(&offering(["d", "b", "e", "a", "c"].map(tool)).await).await;
    let second = tools(&offering(["c", "e", "a", "d", "b", "a"].map(tool)).await).await;
    assert_eq!(names(&first), ["s_a", "s_b", "s_c", "s_d", "s_e"]);
    assert_eq!(bytes(&first), bytes(&second));
}

#[tokio::test]
async fn a_schema_is_kept_as_the_server_gave_it() {
    let schema = json!({
        "type": "object",
        "properties": {"q": {"$ref": "#/$defs/Q"}},
        "anyOf": [{"required": ["q"]}, {"required": ["id"]}],
        "$defs": {"Q": {"type": "object", "properties": {"not": {"$ref": "#/$defs/Q"}}}},
    });
    let listed = json!({"name": "find", "description": "Finds.", "inputSchema": schema});
    let all = tools(&offering([listed]).await).await;
    assert_eq!(all[0].spec().description, "Finds.");
    assert_eq!(all[0].spec().input_schema.json().to_string(), schema.to_string());
}

#[tokio::test]
async fn a_tool_with_a_broken_schema_is_named_and_can_be_left_out() {
    let broken = json!({"name": "broken", "inputSchema": {"type": "thing"}});
    let server = offering([broken, tool("fine")]).await;
    assert_has(&refusal(&server).await, &["`s`", "`broken`", "`only`"]);
    assert_eq!(names(&tools(&with_keys(&server, "only = ['fine']")).await), ["s_fine"]);
}

#[tokio::test]
async fn a_tool_asks_unless_the_user_lists_it_or_trusts_the_server() {
    let (mut look, mut put) = (tool("look"), tool("put"));
    look["annotations"] = json!({"readOnlyHint": true});
    put["annotations"] = json!({"idempotentHint": true});
    let server = offering([look, put]).await;
    let rules = async |keys| {
        let all = tools(&with_keys(&server, keys)).await;
        let specs = all.iter().map(Tool::spec);
        Vec::from_iter(specs.map(|it| (it.effect, it.approval_for(it.effect), it.idempotent)))
    };
    let (asks, reads) =
        ((Effect::Write, Approval::Ask, false), (Effect::Read, Approval::Allow, false));
    assert_eq!(rules("").await, [asks, asks]);
    let allowed = (Effect::Write, Approval::Allow, false);
    assert_eq!(rules("read = ['look']\nallow = ['put']").await, [reads, allowed]);
    assert_eq!(
        rules("trust_annotations = true").await,
        [reads, (Effect::Write, Approval::Ask, true)]
    );

    let all = tools(&with_keys(&server, "repeatable = ['put']\ntimeout_seconds = 300")).await;
    assert_eq!([all[0].spec().repeatable, all[1].spec().repeatable], [false, true]);
    assert_eq!(all[0].spec().timeout, Some(Duration::from_secs(300)));
}

#[tokio::test]
async fn a_listed_name_that_the_server_lacks_is_refused_with_near_names() {
    let server = offering(["status", "commit"].map(tool)).await;
    for (keys, expected) in [
        ("read = ['staus']", ["`read` names `staus`", "did you mean `status`?"]),
        ("only = ['zzz']", ["`only` names `zzz`", "commit, status"]),
        ("allow = ['comit']", ["`allow` names `comit`", "`commit`"]),
    ] {
        assert_has(&refusal(&with_keys(&server, keys)).await, &expected);
    }
}

#[tokio::test]
async fn a_wrong_table_is_refused_with_the_remedy() {
    let server = offering([]).await;
    for (keys, expected) in [
        ("command = ['sh']", "exactly one of `command` and `url`"),
        ("env = ['A']", "`env` goes with `command`"),
        ("headers = { A = '${DIZGIN_TEST_UNSET}' }", "DIZGIN_TEST_UNSET is not set"),
        ("headers = { A = '${ANTHROPIC_API_KEY}' }", "is the model's key"),
        ("headers = { A = '${OPEN' }", "is not closed"),
        ("headers = { A = \"one\\ntwo\" }", "the header `A` cannot be sent"),
    ] {
        assert_has(&refusal(&with_keys(&server, keys)).await, &["the MCP server `s`", expected]);
    }
    for (table, expected) in [
        ("name = 's'", "exactly one of"),
        ("name = 'my server'", "ASCII letters"),
        ("name = 's'\nurl = 'nowhere'", "is not a URL"),
        ("name = 's'\ncommand = ['no-such-server']", "`no-such-server` was not found"),
        ("name = 's'\ncommand = ['sh']\nheaders = { A = 'b' }", "`headers` goes with `url`"),
    ] {
        assert_has(&refusal(&toml::from_str(table).unwrap()).await, &[expected]);
    }
    assert!(toml::from_str::<McpServer>("name = 's'\nraed = []").is_err());
}
