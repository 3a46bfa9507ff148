//! The commands, a module each.

mod batch;
mod chat;
mod check;
mod completions;
mod decide;
mod export;
mod init;
mod mock;
mod resume;
mod rm;
mod run;
mod runs;
mod schema;
mod serve;
mod show;
mod test;
pub(crate) mod worker;

use std::process::ExitCode;

use clap::Subcommand;
use dizgin::{Error, Result};

use crate::place::Place;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run an agent on a task, until it stops
    Run(run::Args),
    /// Go on after a crash or a limit, or with a new message
    Resume(resume::Args),
    /// Say yes to a waiting call, and go on
    Approve(decide::Approve),
    /// Say no to a waiting call, and go on
    Deny(decide::Deny),
    /// Run an agent on many tasks, under one total
    Batch(batch::Args),
    /// Talk with an agent, as one run
    Chat(chat::Args),
    /// List runs, and what they cost
    Runs(runs::Args),
    /// Print a run with its receipt
    Show(show::Args),
    /// Follow, approve and start runs on a local web page, or through its JSON API
    Serve(serve::Args),
    /// Delete a run
    Rm(rm::Args),
    /// Do the work of runs that are kept on a Temporal server
    Worker(worker::Args),
    /// Write a starter agent, with a scenario
    Init(init::Args),
    /// Check an agent file, without calling a model
    Check(check::Args),
    /// Run scenarios: try agents with no key and no bill
    Test(test::Args),
    /// Turn a run into a scenario
    Export(export::Args),
    /// Serve a script as the model's API, on this machine
    Mock(mock::Args),
    /// Print a script that completes commands and flags in a shell
    Completions(completions::Args),
    /// Print the JSON Schema of the agent file, for editors
    Schema,
}

impl Command {
    pub(crate) async fn run(self, place: &Place) -> Result<ExitCode> {
        if place.is_temporal() && cfg!(not(feature = "temporal")) {
            return Err(worker::built_without_temporal());
        }
        if place.is_temporal() && !self.works_on_temporal() {
            return Err(Error::invalid(
                "this command works on this machine only. Leave out --temporal",
            ));
        }
        match self {
            Self::Run(args) => args.run(place).await,
            Self::Resume(args) => args.run(place).await,
            Self::Approve(args) => args.run(place).await,
            Self::Deny(args) => args.run(place).await,
            Self::Batch(args) => args.run(place).await,
            Self::Chat(args) => args.run(place).await,
            Self::Runs(args) => args.run(place).await,
            Self::Show(args) => args.run(place).await,
            Self::Serve(args) => args.run(place).await,
            Self::Rm(args) => args.run(place).await,
            Self::Worker(args) => args.run(place).await,
            Self::Init(args) => args.run(place).await,
            Self::Check(args) => args.run(place).await,
            Self::Export(args) => args.run(place).await,
            Self::Mock(args) => args.run(place).await,
            Self::Schema => schema::run(),
            Self::Test(args) => args.run(place).await,
            Self::Completions(args) => args.run(),
        }
    }

    fn works_on_temporal(&self) -> bool {
        use Command::{Approve, Batch, Deny, Resume, Rm, Run, Runs, Show, Worker};
        matches!(
            self,
            Run(_)
                | Resume(_)
                | Approve(_)
                | Deny(_)
                | Batch(_)
                | Runs(_)
                | Show(_)
                | Rm(_)
                | Worker(_)
        )
    }
}
