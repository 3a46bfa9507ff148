//! What the targets share.

use std::sync::LazyLock;

use dizgin::{Context, Tool};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

/// Runs a future to its end.
pub fn finish<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().enable_time().build().expect("a runtime"));
    RUNTIME.block_on(future)
}

/// The text of a call's result, or of its error.
pub fn call(tool: &Tool, input: Value) -> Result<String, String> {
    let result = finish(tool.call(input, Context::new("fuzz")));
    result.map(|output| output.text).map_err(|error| error.message)
}
