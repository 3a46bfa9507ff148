//! Runs on Temporal's development server, with real worker processes.
#![cfg(unix)]

mod batch;
mod cluster;
mod commands;
mod crashes;
mod library;
mod scenarios;
mod sizes;
mod stops;
#[path = "../support/mod.rs"]
mod support;
