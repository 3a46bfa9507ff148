//! Receipts, the HTML file, and `dizgin serve` with its API and its page.

mod agents;
mod api;
mod browser;
mod card_page;
mod cards;
mod guard;
mod page;
mod runs;
mod served;
mod show;
#[path = "../support/mod.rs"]
mod support;
