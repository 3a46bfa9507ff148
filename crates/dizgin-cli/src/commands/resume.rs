//! `dizgin resume`.

use std::path::PathBuf;
use std::process::ExitCode;

use dizgin::perform::News;
use dizgin::{Error, Result, Status};

use super::batch;
use super::run::message;
use crate::flags::{AskFlags, LimitFlags};
use crate::place::Place;
use crate::session::{Reopened, print_again};
use crate::terminal;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A run's or a batch's id, the start of one, or `last`
    run: String,
    /// Something new to say
    message: Option<String>,
    /// Add a file to the message; repeatable
    #[arg(long, value_name = "FILE", requires = "message")]
    attach: Vec<PathBuf>,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    ask: AskFlags,
    #[command(flatten)]
    batch: batch::ResumeFlags,
}

impl Args {
    pub(crate) async fn run(self, place: &Place) -> Result<ExitCode> {
        let store = place.runs().await?;
        let run = store.find(&self.run).await?;
        if let Some(journal) = store.journal_of_batch(&run).await? {
            if self.message.is_some() {
                return Err(Error::invalid("a batch takes no message. Name one of its runs"));
            }
            return self.batch.resume(place, journal, &run, self.limits, self.ask).await;
        }
        self.batch.refuse_for(&run)?;
        let stored = store.load(&run).await?;
        let message = self.message.map(|words| message(Some(words), &self.attach)).transpose()?;
        let has_ended = stored.run.stop().is_some_and(|stop| stop.status.is_final());
        if has_ended && message.is_none() && self.limits != LimitFlags::default() {
            terminal::warn(
                "the run has nothing to do, so its limits stay as they were. Give them with a message",
            );
        }
        // This needs no key and starts no server.
        let would_wait = self.ask.only_waits() && self.limits == LimitFlags::default();
        let is_idle = |status: Status| {
            message.is_none() && (status.is_final() || status == Status::Waiting && would_wait)
        };
        if let Some(code) = print_again(place, &store, &stored, is_idle).await? {
            return Ok(code);
        }
        let session = Reopened::new(place, store, &stored, self.ask).await?;
        session.go_on(&run, News { message, ..News::default() }, self.limits).await
    }
}
