//! Whole runs, through the library's public API, on the scripted model.
#![cfg(test)]

mod accounting;
mod brakes;
mod budget;
mod calls;
mod chat_completions;
mod gate;
mod many_tools;
mod memory;
mod output;
mod provider_tools;
mod real_model;
mod replies;
mod requests;
mod sub_agents;
mod support;
