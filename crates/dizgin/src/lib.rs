//! Runs tool-calling LLM agents within your rules.

mod env;
mod error;
mod http;
pub mod input;
mod tool;
pub mod tools;

pub use dizgin_core::*;
pub use env::Env;
pub use error::{Error, ErrorKind, Result};
pub use tool::{Context, Tool, ToolError};
