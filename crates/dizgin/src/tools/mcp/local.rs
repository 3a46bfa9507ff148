//! A server that is our child.

use std::time::Duration;

use dizgin_core::bounds::TOOL_OUTPUT_BYTES;
use rmcp::RoleClient;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::failure::Failure;
use crate::tools::process::{Program, Running};

/// How long a server has to end by itself once its pipes have closed.
const GRACE: Duration = Duration::from_secs(1);
const LOG_BYTES: usize = 4096;

type Transport = AsyncRwTransport<RoleClient, ChildStdout, ChildStdin>;

/// Dropping it ends the program and all that it started.
pub(super) struct Local(watch::Receiver<Seen>);

#[derive(Default)]
struct Seen {
    /// The end of its standard error.
    log: Vec<u8>,
    is_log_cut: bool,
    ending: Option<String>,
}

impl Local {
    pub(super) async fn start(program: &Program) -> Result<(Self, Transport), Failure> {
        let mut running = program.start().await.map_err(|error| Failure::Refused(error.message))?;
        let (stdin, stdout, stderr) = running.pipes();
        let (seen, receiver) = watch::channel(Seen::default());
        tokio::spawn(async move {
            let abandoned = async {
                seen.closed().await;
                sleep(GRACE).await;
            };
            tokio::select! {
                () = follow(running, stderr, &seen) => {}
                () = abandoned => {}
            }
        });
        let transport = Transport::new(stdout, stdin).with_max_line_length(TOOL_OUTPUT_BYTES);
        Ok((Self(receiver), transport))
    }

    /// How it ended, if it has or is about to.
    pub(super) async fn ending(&self) -> Option<String> {
        let mut seen = self.0.clone();
        let _ = timeout(GRACE * 5, seen.wait_for(|seen| seen.ending.is_some())).await;
        seen.borrow().ending.clone()
    }

    /// The last lines of its standard error, to be put after a message.
    pub(super) fn last_words(&self) -> String {
        let seen = self.0.borrow();
        let log = String::from_utf8_lossy(&seen.log);
        // A cut line could hold part of a secret, which would no longer be recognised.
        let whole = if seen.is_log_cut { log.split_once('\n').unwrap_or_default().1 } else { &log };
        match whole.trim() {
            "" => String::new(),
            lines => format!("\n[stderr]\n{lines}"),
        }
    }
}

async fn follow(mut running: Running, stderr: ChildStderr, seen: &watch::Sender<Seen>) {
    let (status, ()) = tokio::join!(running.wait(), keep_log(stderr, seen));
    let ending = status.map_or_else(|error| error.message, |status| format!("it ended ({status})"));
    seen.send_modify(|seen| seen.ending = Some(ending));
}

/// Reads all the time, so that a full pipe cannot stall the server.
async fn keep_log(mut stderr: ChildStderr, seen: &watch::Sender<Seen>) {
    let mut buffer = vec![0; LOG_BYTES];
    while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
        seen.send_modify(|seen| {
            seen.log.extend_from_slice(&buffer[..length]);
            let excess = seen.log.len().saturating_sub(LOG_BYTES);
            seen.log.drain(..excess);
            seen.is_log_cut |= excess > 0;
        });
    }
}
