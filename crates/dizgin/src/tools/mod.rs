//! Ready-made tools. Each is an ordinary [`Tool`](crate::Tool) behind the same gate.

#[cfg(any(feature = "data", feature = "files"))]
mod atomic;
#[cfg(feature = "process")]
pub mod command;
#[cfg(feature = "computer")]
pub mod computer;
#[cfg(feature = "data")]
pub mod data;
#[cfg(feature = "files")]
pub mod files;
pub mod http;
#[cfg(feature = "mcp")]
pub mod mcp;
#[cfg(feature = "process")]
pub mod process;
#[cfg(any(feature = "files", feature = "shell"))]
pub mod protected;
#[cfg(feature = "shell")]
pub mod shell;
pub mod web;
