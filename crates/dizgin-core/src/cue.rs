//! Where a request stands in its run.

use serde::{Deserialize, Serialize};

use crate::RunId;

/// Why a request is sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// For the model's next step.
    #[default]
    Step,
    /// For a summary that replaces the history.
    Summary,
    /// For what the model has so far, at a limit.
    Closing,
}

/// Which request of its run this is. A scripted model picks its reply by it, so a script needs no
/// state of its own, and goes on correctly in another process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cue {
    /// Why it is sent.
    pub purpose: Purpose,
    /// How many replies the run has had for this purpose, dropped ones included. A step that filled
    /// its `max_tokens` and is asked for again keeps its index.
    pub index: u32,
    /// How many attempts at this reply have failed, been lost or been cut.
    pub attempt: u32,
    /// For a sub-agent's run, the name of the tool that started it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sub_agent: Option<String>,
    /// For a sub-agent's run, its id, which ends in the places of the calls that led to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<RunId>,
}

impl Cue {
    /// The HTTP header that carries a cue, as JSON, to a server on the loopback address.
    pub const HEADER: &str = "dizgin-cue";
}
