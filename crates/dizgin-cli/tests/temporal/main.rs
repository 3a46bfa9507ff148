//! Runs on Temporal's development server, with real worker processes.

mod library;
mod server;
