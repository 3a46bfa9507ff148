//! What differs by operating system.

use dizgin::{CancellationToken, Result, Status};

use crate::exit;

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

/// Each job holds a connection, and the usual soft limit on open files is as low as 256.
pub(crate) fn allow_many_files() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        /// The most that macOS grants.
        const AMPLE: u64 = 10_240;
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let current = current.map(|current| current.max(maximum.unwrap_or(AMPLE).min(AMPLE)));
        setrlimit(Resource::Nofile, Rlimit { current, maximum }).ok();
    }
}

/// Throws away what has been typed but not yet read.
pub(crate) fn drop_typed_ahead() {
    #[cfg(unix)]
    rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush).ok();
}

#[cfg(unix)]
pub(crate) struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    pub(crate) fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    pub(crate) async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(windows)]
pub(crate) struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    pub(crate) fn new() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    pub(crate) async fn next(&mut self) {
        self.0.recv().await;
    }
}
