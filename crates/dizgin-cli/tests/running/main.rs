//! Running, deciding, resuming and deleting, through the real binary.
#![cfg(test)]

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod deciding;
mod examples;
mod manual;
mod stored;
mod tools;
mod wire;

/// An agent with a write, `note`, that appends its input to `notes.txt`.
const NOTE_TAKER: &str = r#"
[model]
name = "claude-opus-5-5"

[[tools]]
name = "note"
description = "Keeps a note."
command = ["sh", "-c", "cat >> notes.txt; echo kept"]
"#;

fn note(text: &str) -> dizgin::testing::Step {
    dizgin::testing::Step::call("note", serde_json::json!({"text": text}))
}
