//! Runs on a Temporal server: the worker, and the terminal's side of a run that workers do.

mod session;
pub(crate) mod worker;

use dizgin::file::AgentFile;
use dizgin::{Result, UserMessage};
use dizgin_temporal::{Cluster, Launch, Overrides};
pub(crate) use session::Session;

/// A new run of the agent that this file names. Of the file, only its brakes go with it.
fn launch(cluster: &Cluster, file: &AgentFile, task: UserMessage) -> Result<Launch> {
    let (name, limits) = file.heading()?;
    let AgentFile { model, tool_choice, script, .. } = file.clone();
    Ok(cluster.run(&name, limits, task).overrides(Overrides { model, tool_choice, script }))
}
