//! What differs by operating system.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;

use std::io;

use dizgin::{CancellationToken, Result, Status};
pub(crate) use native::{Signals, TerminalMode, allow_many_files, columns, drop_typed_ahead};

use crate::exit;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Signal {
    /// Ctrl-C.
    Interrupt,
    Terminate,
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
