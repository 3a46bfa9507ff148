//! Runs tool-calling LLM agents within your rules. The model picks the next step; you bound its
//! steps, dollars, errors and memory, and nothing irreversible happens without a yes.
//!
//! ```
//! use dizgin::testing::{Script, Step};
//! use dizgin::{Agent, CallOutcome, Tool, ToolError};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Mail {
//!     /// Who gets it.
//!     to: String,
//! }
//!
//! async fn send(mail: Mail) -> Result<String, ToolError> {
//!     Ok(format!("Sent to {}.", mail.to))
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> dizgin::Result<()> {
//! // For the real model: dizgin::Anthropic::from_env("claude-opus-5-5")?
//! let call = Step::call("send", serde_json::json!({"to": "everyone"}));
//! let model = Script::new([call, Step::say("I was not allowed to.")]);
//! let agent = Agent::new(model).tool(Tool::new("send", "Sends the report.", send)).build()?;
//!
//! // A tool is a write until it is declared otherwise, and with no approver the answer is no.
//! let outcome = agent.run("Send the report.").await?;
//! assert_eq!(outcome.calls[0].outcome, CallOutcome::Denied);
//! # Ok(())
//! # }
//! ```
//!
//! Start at [`Agent`], [`Tool`] and [`Approver`]. A run that stops short is an [`Outcome`], not an
//! [`Error`]. The default [`Journal`] is in memory: a run survives a crash only with [`Journal::open`].
//!
//! # Features
//!
//! None is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `data` | Tools over Markdown sections and tables, and one that saves a file |
//! | `files` | Tools that list, search, read and edit under one folder |
//! | `process` | Tools that are programs |
//! | `shell` | A shell in a bubblewrap sandbox |
//! | `mcp` | The tools of Model Context Protocol servers |
//! | `computer` | Computer use on an X display |
//! | `agent-file` | Agents described in TOML, with all the tools above |
//! | `mock-server` | The scripted model over loopback HTTP |

mod agent;
mod approver;
mod batch;
mod builtin;
mod driver;
mod env;
mod error;
#[cfg(feature = "agent-file")]
pub mod file;
mod http;
pub mod input;
mod journal;
mod media;
mod model;
pub mod perform;
mod progress;
pub mod receipt;
pub mod testing;
mod tool;
mod tool_error;
pub mod tools;
pub mod trace;

pub use agent::{Agent, AgentBuilder, Launch, Running, Waiting};
pub use approver::Approver;
pub use batch::{Batch, BatchProgress, BatchReport, Task, TaskId, TaskResult};
pub use dizgin_core::*;
pub use env::Env;
pub use error::{Error, ErrorKind, Result};
pub use journal::{Filter, Journal, Kind, Position, RunInfo, State, Stored, Total};
pub use model::{Anthropic, Model, ModelSettings, OpenAi};
pub use progress::{Delta, Progress, Update};
pub use tokio_util::sync::CancellationToken;
pub use tool::{Context, Tool};
pub use tool_error::ToolError;

/// Bits that differ between processes, even those that start at the same moment.
fn random_bits() -> u64 {
    getrandom::u64().expect("the system has a source of randomness")
}

/// Runs the Rust in the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../../README.md")]
    struct Readme;
    #[doc = include_str!("../../../docs/library.md")]
    struct Library;
    #[doc = include_str!("../../../docs/traces.md")]
    struct Traces;
    #[doc = include_str!("../../../docs/testing.md")]
    struct Testing;
    #[doc = include_str!("../../../docs/batch.md")]
    struct Batches;
}
