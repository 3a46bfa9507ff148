//! The command as a person meets it: on a terminal, in a pipe, and in the message that a run waits.
#![cfg(unix)]

mod chat;
mod on_wait;
mod pipes;
mod pty;
mod questions;
#[path = "../support/mod.rs"]
mod support;
mod text;
