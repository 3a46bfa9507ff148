//! Runs tool-calling LLM agents within your rules.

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
mod model;
pub mod perform;
mod progress;
pub mod receipt;
pub mod testing;
mod tool;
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
pub use tool::{Context, Tool, ToolError};

/// Bits that differ between processes, even those that start at the same moment.
fn random_bits() -> u64 {
    getrandom::u64().expect("the system has a source of randomness")
}
