//! `dizgin resume`.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::ExitCode;

use dizgin::file::AgentFile;
use dizgin::{Cause, Error, Result, ResumeInput, Status};

use super::batch;
use super::run::message;
use crate::flags::{AskFlags, LimitFlags, count};
use crate::place::Place;
use crate::session::{self, Console, print_again};
use crate::system::CtrlC;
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
    /// The most that one reply may have from now on. A reply that was cut off is asked for again
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = count::<NonZeroU32>)]
    max_tokens: Option<NonZeroU32>,
    /// Let the history go to another server than the one that it has used
    #[arg(long)]
    new_server: bool,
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
            if self.message.is_some() || self.max_tokens.is_some() {
                return Err(Error::invalid(
                    "a batch takes no message and no --max-tokens. Name one of its runs",
                ));
            }
            return self
                .batch
                .resume(place, journal, &run, self.limits, self.ask, self.new_server)
                .await;
        }
        self.batch.refuse_for(&run)?;
        let stored = store.load(&run).await?;
        let message = self.message.map(|words| message(Some(words), &self.attach)).transpose()?;
        let goes_on = message.is_some()
            || self.max_tokens.is_some()
                && stored.run.stop().is_some_and(|stop| stop.cause == Some(Cause::MaxTokens));
        let has_ended = !goes_on && stored.run.stop().is_some_and(|stop| stop.status.is_final());
        let changes_limits = self.limits != LimitFlags::default() || self.max_tokens.is_some();
        if has_ended && changes_limits {
            terminal::warn(
                "the run has nothing to do, so its limits stay as they were. Give them with a message",
            );
        }
        // A run that would only wait again needs no key and starts no server.
        let has_on_wait = || AgentFile::of(stored.run.spec()).is_ok_and(|file| file.has_on_wait());
        let has_work = stored.run.has_decision()
            || stored.run.owes_notice() && !place.is_temporal() && has_on_wait();
        let would_wait =
            !(goes_on || has_work || changes_limits || self.new_server) && self.ask.only_waits();
        let is_idle = |status: Status| has_ended || status == Status::Waiting && would_wait;
        if let Some(code) = print_again(place, &store, &stored, is_idle).await? {
            return Ok(code);
        }
        let (max_tokens, new_server) = (self.max_tokens, self.new_server);
        let input = ResumeInput { message, max_tokens, new_server, ..ResumeInput::default() };
        let console = Console::new(self.ask, CtrlC::Cancels)?;
        session::resume(place, store, &stored, console, (input, self.limits)).await
    }
}
