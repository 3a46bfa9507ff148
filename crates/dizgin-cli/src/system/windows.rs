//! Signals and the terminal, on Windows.

use std::io::{self, PipeReader};

use tokio::signal::windows::{self, CtrlBreak, CtrlC};

use super::Signal;

pub(crate) struct Signals {
    interrupt: CtrlC,
    terminate: CtrlBreak,
}

impl Signals {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { interrupt: windows::ctrl_c()?, terminate: windows::ctrl_break()? })
    }

    pub(crate) async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.interrupt.recv() => Signal::Interrupt,
            _ = self.terminate.recv() => Signal::Terminate,
        }
    }
}

/// The shell sets the console's mode for itself.
pub(crate) struct TerminalMode;

impl TerminalMode {
    pub(crate) fn keep() -> Self {
        Self
    }
}

/// There is no low limit to raise.
pub(crate) fn allow_many_files() -> Option<u64> {
    None
}

pub(crate) fn write_whole(line: &[u8]) -> io::Result<()> {
    io::Write::write_all(&mut io::stdout(), line)
}

/// The standard library cannot tell.
pub(crate) fn columns() -> Option<usize> {
    None
}

/// The standard library has no way to.
pub(crate) fn drop_typed_ahead() {}

/// Ctrl-C ends a read of the console by itself.
pub(super) fn await_line(_given_up: &PipeReader) -> bool {
    true
}
