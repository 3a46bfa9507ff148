//! Runs on a Temporal server: the worker, and the terminal's side of a run that workers do.

mod session;
pub(crate) mod worker;

use dizgin::file::AgentFile;
use dizgin_temporal::{Launch, Overrides};
pub(crate) use session::Session;

use crate::flags::{AskFlags, OnAsk};
use crate::terminal::Screen;

/// What the command line has laid over an agent file.
pub(crate) fn overrides(file: &AgentFile) -> Overrides {
    let AgentFile { model, tool_choice, script, .. } = file.clone();
    Overrides { model, tool_choice, script }
}

/// `--allow` goes with the run, and any other answer is given here.
pub(crate) fn asking(launch: Launch, ask: &AskFlags, screen: &Screen) -> Launch {
    let launch = launch.allowing(&ask.allow);
    if ask.on_ask() == OnAsk::Wait { launch } else { launch.approver(ask.approver(screen)) }
}
