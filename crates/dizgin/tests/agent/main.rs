//! Whole runs, through the library's public API, on the scripted model.
#![cfg(test)]

mod accounting;
mod brakes;
mod budget;
mod calls;
mod changed_tools;
mod chat_completions;
mod fair_cap;
mod gate;
mod many_tools;
mod memory;
mod outages;
mod output;
mod provider_tools;
mod real_model;
mod refused_content;
mod replies;
mod requests;
mod service;
mod stops;
mod sub_agents;
mod support;
mod usage;
mod writes;
