//! Signals and the terminal, on Unix.

use std::io::{self, IsTerminal, PipeReader, Write};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{FileType, SeekFrom, fstat, ftruncate, seek, tell};
use rustix::io::retry_on_intr;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::termios::{self, OptionalActions, QueueSelector, Termios};
use tokio::signal::unix::{self, SignalKind};

use super::Signal;

/// A line editor has the terminal mark what is pasted, and this undoes that.
const PLAIN_PASTE: &[u8] = b"\x1b[?2004l";

pub(crate) struct Signals {
    interrupt: unix::Signal,
    terminate: unix::Signal,
}

impl Signals {
    pub(crate) fn new() -> io::Result<Self> {
        let interrupt = unix::signal(SignalKind::interrupt())?;
        Ok(Self { interrupt, terminate: unix::signal(SignalKind::terminate())? })
    }

    pub(crate) async fn next(&mut self) -> Signal {
        tokio::select! {
            // Where both have come, this order drains and cancels. The other would end the process.
            biased;
            _ = self.terminate.recv() => Signal::Terminate,
            _ = self.interrupt.recv() => Signal::Interrupt,
        }
    }
}

/// Puts the terminal back as it was, should a line editor be given up in the middle of a line.
pub(crate) struct TerminalMode(Option<Termios>);

impl TerminalMode {
    pub(crate) fn keep() -> Self {
        Self(termios::tcgetattr(io::stdin()).ok())
    }
}

impl Drop for TerminalMode {
    fn drop(&mut self) {
        if let (Some(before), Ok(now)) = (&self.0, termios::tcgetattr(io::stdin()))
            && before.local_modes != now.local_modes
        {
            termios::tcsetattr(io::stdin(), OptionalActions::Now, before).ok();
            io::stderr().write_all(&[PLAIN_PASTE, b"\n"].concat()).ok();
        }
    }
}

/// Raises the limit on open files, whose usual soft value is as low as 256, and gives the new one.
pub(crate) fn allow_many_files() -> Option<u64> {
    /// The most that macOS grants, and enough for thousands of jobs.
    const AMPLE: u64 = if cfg!(target_os = "macos") { 10_240 } else { 1 << 17 };
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.map(|current| current.max(maximum.unwrap_or(AMPLE).min(AMPLE)));
    setrlimit(Resource::Nofile, Rlimit { current, maximum }).ok();
    getrlimit(Resource::Nofile).current
}

/// Writes a line to standard output. If that is a file and fills up, none of the line is left in it.
pub(crate) fn write_whole(line: &[u8]) -> io::Result<()> {
    let stdout = io::stdout();
    let written = retry_on_intr(|| rustix::io::write(&stdout, line))?;
    if written == line.len() {
        return Ok(());
    }
    if !FileType::from_raw_mode(fstat(&stdout)?.st_mode).is_file() {
        return stdout.lock().write_all(&line[written..]);
    }
    let start = tell(&stdout)? - written as u64;
    ftruncate(&stdout, start)?;
    seek(&stdout, SeekFrom::Start(start))?;
    Err(io::ErrorKind::StorageFull.into())
}

/// The width of the terminal that shows standard error, if that is known.
pub(crate) fn columns() -> Option<usize> {
    termios::tcgetwinsize(io::stderr())
        .ok()
        .map(|size| size.ws_col.into())
        .filter(|&width| width > 0)
}

/// Throws away what has been typed but not yet read.
pub(crate) fn drop_typed_ahead() {
    termios::tcflush(io::stdin(), QueueSelector::IFlush).ok();
}

/// Waits until a line has been typed, unless the other end of `given_up` is closed first. A pipe's
/// next line may be in the process's buffer already, so it is not waited for.
pub(super) fn await_line(given_up: &PipeReader) -> bool {
    let stdin = io::stdin();
    let mut either = [PollFd::new(given_up, PollFlags::IN), PollFd::new(&stdin, PollFlags::IN)];
    !stdin.is_terminal()
        || retry_on_intr(|| poll(&mut either, None)).is_ok() && either[0].revents().is_empty()
}
