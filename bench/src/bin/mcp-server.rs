//! `mcp-server N` is the least MCP server that has N tools.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
struct Message {
    id: Option<Value>,
    method: String,
}

fn main() -> Result<()> {
    let count: usize = std::env::args().nth(1).context("say how many tools")?.parse()?;
    for line in std::io::stdin().lines() {
        let Message { id: Some(id), method } = serde_json::from_str(&line?)? else { continue };
        let (key, value) = match method.as_str() {
            "initialize" => (
                "result",
                json!({
                    "protocolVersion": "2025-06-18",
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "bench", "version": "1"},
                }),
            ),
            "tools/list" => ("result", json!({"tools": Vec::from_iter((0..count).map(tool))})),
            "tools/call" => ("result", json!({"content": [{"type": "text", "text": "Done."}]})),
            _ => ("error", json!({"code": -32601, "message": "Method not found"})),
        };
        println!("{}", json!({"jsonrpc": "2.0", "id": id, key: value}));
    }
    Ok(())
}

fn tool(number: usize) -> Value {
    json!({
        "name": format!("tool_{number}"),
        "description": format!("Looks up the records of kind {number}, the newest first."),
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "What to look for."},
                "since": {"type": "string", "pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}$"},
                "limit": {"type": "integer", "minimum": 1, "maximum": 100},
            },
        },
    })
}
