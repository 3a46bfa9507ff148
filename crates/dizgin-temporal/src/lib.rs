//! Runs dizgin agents as [Temporal](https://temporal.io) workflows, within the same rules as on one
//! machine. Workers hold the agents, with their tools and keys. A client needs only a name.
//!
//! ```no_run
//! use dizgin::{Agent, Anthropic, CancellationToken, Env, Limits};
//! use dizgin_temporal::Cluster;
//!
//! # async fn example() -> dizgin::Result<()> {
//! let cluster = Cluster::connect("localhost:7233", &Env::default()).await?;
//!
//! // In each worker's process:
//! let agent = Agent::new(Anthropic::from_env("claude-opus-5-5")?).name("helper").build()?;
//! cluster.worker().agent(agent).run(&CancellationToken::new()).await?;
//!
//! // Anywhere else:
//! let outcome = cluster.run("helper", Limits::default(), "Say hello in Turkish.").await?;
//! # Ok(())
//! # }
//! ```

mod activities;
mod agents;
mod chores;
mod client;
mod driver;
mod error;
mod journal;
mod messages;
mod parcel;
mod server;
mod shelf;
#[cfg(test)]
mod stored_names;
mod worker;
mod workflow;

pub use agents::{Overrides, Served};
pub use client::{Batch, Cluster, Launch};
use error::Error;
pub use worker::Worker;
