//! A child that has started, and what it leaves behind.

use std::pin::pin;
use std::process::ExitStatus;
use std::time::Duration;

use dizgin_core::bounds::TOOL_OUTPUT_BYTES;
use futures_util::future::{FusedFuture, FutureExt};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};

use super::Group;
use crate::env::Secrets;
use crate::{CancellationToken, ToolError};

/// How long output is still read after the end. Only a process that left the group can hold the
/// pipes open for that long.
const LAST_OUTPUT: Duration = Duration::from_millis(500);
const PIPE_BYTES: usize = 64 << 10;
/// How much of each stream is kept of a program that is stopped. Its call must end at once.
const STOPPED_BYTES: usize = 1 << 20;

/// A child. Dropping it kills the child and all that it started.
pub(crate) struct Running {
    child: Child,
    group: Group,
}

/// How a program ended, and what it printed.
pub(crate) struct Finished {
    pub(crate) status: ExitStatus,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Running {
    pub(super) fn new(child: Child, group: Group) -> Self {
        Self { child, group }
    }

    /// Takes its standard streams, which can be done once.
    pub(crate) fn pipes(&mut self) -> (ChildStdin, ChildStdout, ChildStderr) {
        let Child { stdin, stdout, stderr, .. } = &mut self.child;
        let mut take = || Some((stdin.take()?, stdout.take()?, stderr.take()?));
        take().expect("each stream is piped, and taken once")
    }

    /// Waits for the child, and then ends all that it started.
    pub(crate) async fn wait(&mut self) -> Result<ExitStatus, ToolError> {
        let status = self.child.wait().await.map_err(ToolError::effect_unknown)?;
        if self.group.end().await {
            return Err(ToolError::effect_unknown(
                "The program was ended because it tried to use the terminal, perhaps to ask for a password. It must run without one.",
            ));
        }
        Ok(status)
    }

    pub(super) async fn finish(
        mut self,
        input: &[u8],
        secrets: Secrets,
        cancel: &CancellationToken,
    ) -> Result<Finished, ToolError> {
        let mut printed = [Vec::new(), Vec::new()];
        let Some(status) = cancel.run_until_cancelled(self.converse(input, &mut printed)).await
        else {
            let [stdout, stderr] = printed.map(|bytes| secrets.redact(lossy_text(latest(bytes))));
            let is_silent = stdout.is_empty() && stderr.is_empty();
            let lead = if is_silent { "" } else { "It had printed this by then:" };
            return Err(ToolError::effect_unknown(report(lead.into(), &stdout, &stderr)));
        };
        let status = status?;
        let decode = move || printed.map(|bytes| secrets.redact(lossy_text(bytes)));
        let [stdout, stderr] =
            tokio::task::spawn_blocking(decode).await.map_err(ToolError::effect_unknown)?;
        Ok(Finished { status, stdout, stderr })
    }

    /// Writes, reads and waits all at once, so that no full pipe can stall either side.
    async fn converse(
        &mut self,
        input: &[u8],
        printed: &mut [Vec<u8>; 2],
    ) -> Result<ExitStatus, ToolError> {
        let (mut stdin, stdout, stderr) = self.pipes();
        let mut writing = pin!(async move { stdin.write_all(input).await }.fuse());
        let mut reading = pin!(read_both(stdout, stderr, printed).fuse());
        let mut ending = pin!(self.wait());
        let status = loop {
            tokio::select! {
                // A program need not read its input.
                _ = &mut writing => {}
                read = &mut reading => read?,
                status = &mut ending => break status?,
            }
        };
        if !reading.is_terminated() {
            tokio::time::timeout(LAST_OUTPUT, reading).await.unwrap_or(Ok(()))?;
        }
        Ok(status)
    }
}

impl Finished {
    /// `first_line`, and then each stream that is not empty, under its name.
    pub(crate) fn report(self, first_line: String) -> String {
        report(first_line, &self.stdout, &self.stderr)
    }
}

fn report(mut report: String, stdout: &str, stderr: &str) -> String {
    for (name, text) in [("stdout", stdout), ("stderr", stderr)] {
        if !text.is_empty() {
            report.extend(["\n[", name, "]\n", text.strip_suffix('\n').unwrap_or(text)]);
        }
    }
    report
}

/// The end of a long stream. It starts at a space, so that no secret is cut in two.
fn latest(mut bytes: Vec<u8>) -> Vec<u8> {
    let Some(excess) = bytes.len().checked_sub(STOPPED_BYTES) else { return bytes };
    let space = bytes[excess..].iter().position(u8::is_ascii_whitespace);
    bytes.split_off(excess + space.unwrap_or(0))
}

/// Reads both streams to their ends, within one limit.
async fn read_both(
    mut stdout: ChildStdout,
    mut stderr: ChildStderr,
    [out, err]: &mut [Vec<u8>; 2],
) -> Result<(), ToolError> {
    let (mut out_is_open, mut err_is_open) = (true, true);
    while out.len() + err.len() <= TOOL_OUTPUT_BYTES {
        tokio::select! {
            more = read_some(&mut stdout, out), if out_is_open => out_is_open = more?,
            more = read_some(&mut stderr, err), if err_is_open => err_is_open = more?,
            else => return Ok(()),
        }
    }
    Err(ToolError::effect_unknown(format_args!(
        "The program was ended because it printed more than {} MiB. Ask it for less.",
        TOOL_OUTPUT_BYTES >> 20
    )))
}

/// Whether the stream is still open.
async fn read_some(
    stream: &mut (impl AsyncRead + Unpin),
    bytes: &mut Vec<u8>,
) -> Result<bool, ToolError> {
    bytes.reserve(PIPE_BYTES);
    Ok(stream.read_buf(bytes).await.map_err(ToolError::effect_unknown)? > 0)
}

fn lossy_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}
