//! Following one run on Temporal from the terminal.

use std::process::ExitCode;
use std::sync::Once;

use dizgin::file::AgentFile;
use dizgin::{Result, ResumeInput, RunId, UserMessage};
use dizgin_temporal::{Cluster, Launch};

use crate::flags::LimitFlags;
use crate::place::Place;
use crate::session::{Console, conclude};
use crate::store::Store;
use crate::terminal;

/// It needs no key, and loads no tool.
pub(crate) struct Session<'a> {
    cluster: Cluster,
    place: &'a Place,
    console: Console,
}

impl<'a> Session<'a> {
    pub(crate) fn new(place: &'a Place, cluster: Cluster, console: Console) -> Self {
        Self { cluster, place, console }
    }

    pub(crate) async fn run(
        self,
        file: &AgentFile,
        task: UserMessage,
        limits: LimitFlags,
    ) -> Result<ExitCode> {
        let (name, stated) = file.heading()?;
        let launch = self.cluster.run(&name, stated, task).overrides(super::overrides(file));
        self.follow(launch, limits).await
    }

    pub(crate) async fn resume(
        self,
        run: &RunId,
        input: ResumeInput,
        limits: LimitFlags,
    ) -> Result<ExitCode> {
        let launch = self.cluster.resume(run).input(input);
        self.follow(launch, limits).await
    }

    async fn follow(self, mut launch: Launch, limits: LimitFlags) -> Result<ExitCode> {
        if limits != LimitFlags::default() {
            launch = launch.limits(move |stated| limits.apply(stated));
        }
        let (Console { screen, shutdown, ask }, first) = (self.console, Once::new());
        let launch = super::asking(launch, &ask, &screen).drain_on(&shutdown.drain);
        let launch = launch.cancel_on(&shutdown.cancel).watch(move |progress| {
            first.call_once(|| terminal::say_if_scripted(progress.run.spec()));
            screen.show(progress);
        });
        let outcome = launch.await?;
        let stored = self.cluster.load(&outcome.run).await?;
        conclude(self.place, Store::Temporal(self.cluster), stored.run.spec(), &outcome, false)
            .await
    }
}
