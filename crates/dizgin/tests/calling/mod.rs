//! Calling one tool as a run does once the gate has let the call through.

use dizgin::{Context, Output, Tool, ToolError};
use serde_json::Value;

/// The key of every call made here.
pub(crate) const KEY: &str = "run-1-0";

pub(crate) async fn call(tool: &Tool, input: Value) -> Result<Output, ToolError> {
    tool.spec().input_schema.check(&input)?;
    tool.call(input, Context::new(KEY)).await
}

/// The text of a call that must succeed.
pub(crate) async fn ok(tool: &Tool, input: Value) -> String {
    call(tool, input).await.expect("the call succeeds").text
}

/// Checks that a call fails with a message that has this in it.
pub(crate) async fn fails(tool: &Tool, input: Value, part: &str) -> ToolError {
    let error = call(tool, input.clone()).await.expect_err(&format!("{input} fails"));
    assert!(error.message.contains(part), "{input} gave: {}", error.message);
    error
}
