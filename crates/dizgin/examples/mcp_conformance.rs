//! A client for the official MCP conformance suite, which gives it a server's URL. It calls each
//! of that server's tools once.
//!
//! ```sh
//! cargo build --example mcp_conformance
//! mcp-conformance client --command target/debug/examples/mcp_conformance --scenario tools_call
//! ```

use std::error::Error;

use dizgin::tools::mcp::McpServer;
use dizgin::{Context, Env};
use serde_json::json;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let url = std::env::args().nth(1).ok_or("give the server's URL")?;
    let server = McpServer { accept_defaults: true, ..McpServer::url("suite", url) };
    for tool in server.tools(".".as_ref(), &Env::default()).await? {
        let name = &*tool.spec().name;
        let input = if name == "suite_add_numbers" { json!({"a": 2, "b": 3}) } else { json!({}) };
        let output = tool.call(input, Context::new(name)).await.map_err(|error| error.message)?;
        println!("{name}: {}", output.text);
    }
    Ok(())
}
