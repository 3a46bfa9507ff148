//! Receipts, the HTML file, and `dizgin serve` with its API and its page.

mod agents;
mod show;
#[path = "../support/mod.rs"]
mod support;
