//! MCP servers: scripted ones that the tests set up, and the published ones.

#[cfg(unix)]
#[path = "../command_support/mod.rs"]
mod command_support;
mod fake;
mod listing;
#[cfg(unix)]
mod local;
#[cfg(unix)]
mod published;
mod remote;
mod results;

use dizgin::tools::mcp::McpServer;
use dizgin::{Context, Env, Output, Tool, ToolError};
use serde_json::Value;

async fn tools(server: &McpServer) -> Vec<Tool> {
    server.tools(".".as_ref(), &Env::default()).await.expect("it lists its tools")
}

async fn refusal(server: &McpServer) -> String {
    server.tools(".".as_ref(), &Env::default()).await.expect_err("it is refused").to_string()
}

fn names(tools: &[Tool]) -> Vec<&str> {
    tools.iter().map(|tool| &*tool.spec().name).collect()
}

fn find<'a>(tools: &'a [Tool], name: &str) -> &'a Tool {
    let found = tools.iter().find(|tool| &*tool.spec().name == name);
    found.unwrap_or_else(|| panic!("no {name} in {:?}", names(tools)))
}

async fn call(tools: &[Tool], name: &str, input: Value) -> Result<Output, ToolError> {
    let tool = find(tools, name);
    tool.spec().input_schema.check(&input).expect("the input fits");
    tool.call(input, Context::new("key-1")).await
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} are not all in: {text}");
}
