//! Runs on Temporal's development server, with real worker processes.
#![cfg(unix)]

mod cluster;
mod commands;
mod crashes;
mod library;
mod sizes;
#[path = "../support/mod.rs"]
mod support;
