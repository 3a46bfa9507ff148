//! What differs by operating system.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;

use std::io;

use dizgin::{CancellationToken, Result, Status};
pub(crate) use native::{
    Signals, TerminalMode, allow_many_files, columns, drop_typed_ahead, write_whole,
};

use crate::{exit, terminal};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Signal {
    /// Ctrl-C.
    Interrupt,
    Terminate,
}

/// What the process's signals ask of its runs.
#[derive(Clone)]
pub(crate) struct Shutdown {
    /// Fires at the first signal of any kind.
    pub(crate) drain: CancellationToken,
    pub(crate) cancel: CancellationToken,
}

/// What a first Ctrl-C does. A first request to terminate always drains.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CtrlC {
    Cancels,
    Drains,
}

impl Shutdown {
    /// A signal during a drain cancels, and one after a cancel ends the process at once.
    pub(crate) fn on_signals(ctrl_c: CtrlC) -> Result<Self> {
        let (cancel, mut signals) =
            (CancellationToken::new(), Signals::new().map_err(exit::failed)?);
        let shutdown = Self { drain: cancel.child_token(), cancel };
        let Self { drain, cancel } = shutdown.clone();
        tokio::spawn(async move {
            if signals.next().await == Signal::Terminate || ctrl_c == CtrlC::Drains {
                drain.cancel();
                terminal::hint(
                    "Stopping once the work in flight has ended. A second signal stops it now.",
                );
                signals.next().await;
            }
            cancel.cancel();
            signals.next().await;
            std::process::exit(exit::code(Status::Cancelled).into());
        });
        Ok(shutdown)
    }
}

/// A token that Ctrl-C or a request to terminate cancels. A second one ends the process at once.
pub(crate) fn cancel_on_signal() -> Result<CancellationToken> {
    let (cancel, mut signals) = (CancellationToken::new(), Signals::new().map_err(exit::failed)?);
    let token = cancel.clone();
    tokio::spawn(async move {
        signals.next().await;
        cancel.cancel();
        signals.next().await;
        std::process::exit(exit::code(Status::Cancelled).into());
    });
    Ok(token)
}

/// Keeps a tool from reading the model's key out of this process's memory or `/proc` entry.
pub(crate) fn hide_own_environment() {
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable).ok();
}

/// A line of standard input, or none at its end. Once this is dropped, a line that is typed is left
/// for the next reader.
pub(crate) async fn read_line() -> Option<String> {
    let (given_up, _while_wanted) = io::pipe().ok()?;
    let read = move || native::await_line(&given_up).then(|| io::stdin().lines().next()?.ok());
    tokio::task::spawn_blocking(read).await.ok()??
}
