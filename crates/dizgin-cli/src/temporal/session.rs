//! Following one run on Temporal from the terminal.

use std::process::ExitCode;
use std::sync::Once;

use dizgin::file::AgentFile;
use dizgin::perform::News;
use dizgin::{CancellationToken, Result, RunId, UserMessage};
use dizgin_temporal::{Cluster, Launch};

use crate::flags::{AskFlags, LimitFlags};
use crate::place::Place;
use crate::session::conclude;
use crate::store::Store;
use crate::system;
use crate::terminal::{self, Screen};

/// It needs no key, and loads no tool.
pub(crate) struct Session<'a> {
    pub(crate) screen: Screen,
    pub(crate) cancel: CancellationToken,
    cluster: Cluster,
    place: &'a Place,
    ask: AskFlags,
}

impl<'a> Session<'a> {
    pub(crate) fn open(place: &'a Place, cluster: Cluster, ask: AskFlags) -> Result<Self> {
        Ok(Self { screen: Screen::new(), cancel: system::cancel_on_signal()?, cluster, place, ask })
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

    pub(crate) async fn go_on(
        self,
        run: &RunId,
        news: News,
        limits: LimitFlags,
    ) -> Result<ExitCode> {
        let launch = self.cluster.resume(run).news(news);
        self.follow(launch, limits).await
    }

    async fn follow(self, mut launch: Launch, limits: LimitFlags) -> Result<ExitCode> {
        if limits != LimitFlags::default() {
            launch = launch.limits(move |stated| limits.apply(stated));
        }
        let (screen, first) = (self.screen.clone(), Once::new());
        let launch = super::asking(launch, &self.ask, &self.screen).cancel_on(&self.cancel).watch(
            move |progress| {
                first.call_once(|| terminal::say_if_scripted(progress.run.spec()));
                screen.show(progress);
            },
        );
        let outcome = launch.await?;
        let stored = self.cluster.load(&outcome.run).await?;
        conclude(self.place, Store::Temporal(self.cluster), stored.run.spec(), &outcome, false)
            .await
    }
}
