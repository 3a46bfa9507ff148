//! The command as a person meets it: on a terminal, in a pipe, and in the message that a run waits.
#![cfg(unix)]

mod on_wait;
#[path = "../support/mod.rs"]
mod support;
