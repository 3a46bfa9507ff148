//! Driving one run from the terminal: signals, progress, questions, and the result.

use std::process::ExitCode;
use std::sync::Arc;

use dizgin::file::AgentFile;
use dizgin::perform::News;
use dizgin::{
    Agent, CancellationToken, Decision, Journal, Launch, Outcome, Pending, Result, RunId, Spec,
    Status, Stored,
};

use crate::flags::{AskFlags, LimitFlags};
use crate::place::Place;
use crate::store::Store;
use crate::terminal::{self, Screen};
use crate::{exit, system};

pub(crate) struct Session<'a> {
    pub(crate) agent: Agent,
    pub(crate) screen: Screen,
    pub(crate) cancel: CancellationToken,
    place: &'a Place,
    ask: AskFlags,
}

impl<'a> Session<'a> {
    /// Loads an agent file. Its journal is opened only if it loads.
    pub(crate) async fn open(
        place: &'a Place,
        file: &AgentFile,
        ask: AskFlags,
        journal: impl FnOnce() -> Result<Journal>,
    ) -> Result<Self> {
        let agent = place.agent(file, journal).await?;
        ask.check(&agent)?;
        Ok(Self { agent, screen: Screen::new(), cancel: system::cancel_on_signal()?, place, ask })
    }

    /// Loads the agent that a run stored.
    pub(crate) async fn reopen(
        place: &'a Place,
        journal: Journal,
        stored: &Stored,
        ask: AskFlags,
    ) -> Result<Self> {
        Self::open(place, &AgentFile::of(stored.run.spec())?, ask, || Ok(journal)).await
    }

    /// Drives a run until it stops, and prints its result.
    pub(crate) async fn drive(&self, launch: Launch, limits: LimitFlags) -> Result<ExitCode> {
        let screen = self.screen.clone();
        terminal::say_if_scripted(self.agent.spec());
        let running = launch
            .limits(move |stated| limits.apply(stated))
            .approver(self.ask.approver(&self.screen))
            .watch(move |progress| screen.show(progress))
            .cancel_on(&self.cancel)
            .start()
            .await?;
        let run = running.id().clone();
        let outcome = running.await;
        self.screen.settle();
        let outcome = outcome.inspect_err(|_| {
            let resume = self.place.command(&["resume", run.as_str()]);
            terminal::note(format_args!(
                "The run is kept. When the fault is mended: {}",
                terminal::line(&resume)
            ));
        })?;
        let is_shown =
            outcome.answer.as_ref().is_some_and(|answer| self.screen.has_just_shown(answer));
        conclude(self.place, &self.agent.journal()?, self.agent.spec(), &outcome, is_shown).await
    }
}

/// A session on a stored run, wherever that is kept.
pub(crate) enum Reopened<'a> {
    Local(Session<'a>),
    #[cfg(feature = "temporal")]
    Temporal(crate::temporal::Session<'a>),
}

impl<'a> Reopened<'a> {
    pub(crate) async fn new(
        place: &'a Place,
        store: Store,
        stored: &Stored,
        ask: AskFlags,
    ) -> Result<Self> {
        match store {
            Store::Local(journal) => {
                Session::reopen(place, journal, stored, ask).await.map(Self::Local)
            }
            #[cfg(feature = "temporal")]
            Store::Temporal(cluster) => {
                crate::temporal::Session::open(place, cluster, ask).map(Self::Temporal)
            }
        }
    }

    /// A person's decision on a call, unless they cancel.
    pub(crate) async fn ask(&self, pending: Pending) -> Option<Decision> {
        let (screen, cancel) = match self {
            Self::Local(session) => (&session.screen, &session.cancel),
            #[cfg(feature = "temporal")]
            Self::Temporal(session) => (&session.screen, &session.cancel),
        };
        cancel.run_until_cancelled(terminal::ask(screen.clone(), pending)).await
    }

    /// Goes on with the run until it stops, and prints its result.
    pub(crate) async fn go_on(
        self,
        run: &RunId,
        news: News,
        limits: LimitFlags,
    ) -> Result<ExitCode> {
        match self {
            Self::Local(session) => {
                session.drive(session.agent.resume(run).news(news), limits).await
            }
            #[cfg(feature = "temporal")]
            Self::Temporal(session) => session.go_on(run, news, limits).await,
        }
    }
}

/// Prints a result, and gives its exit status.
pub(crate) async fn conclude(
    place: &Place,
    store: impl Into<Store>,
    spec: &Arc<Spec>,
    outcome: &Outcome,
    is_shown: bool,
) -> Result<ExitCode> {
    let writes = terminal::undone_writes(store, spec, outcome).await?;
    terminal::print_result(place, outcome, &writes, is_shown)?;
    Ok(exit::code(outcome.status).into())
}

/// Prints the result of a run that has stopped, if it has and `is_idle` says that it would not go on.
pub(crate) async fn print_again(
    place: &Place,
    store: &Store,
    stored: &Stored,
    is_idle: impl FnOnce(Status) -> bool,
) -> Result<Option<ExitCode>> {
    let Some(outcome) = stored.outcome().filter(|outcome| is_idle(outcome.status)) else {
        return Ok(None);
    };
    terminal::say_if_scripted(stored.run.spec());
    conclude(place, store, stored.run.spec(), &outcome, false).await.map(Some)
}
