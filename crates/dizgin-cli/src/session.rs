//! Driving one run from the terminal: signals, progress, questions, and the result.

use std::process::ExitCode;
use std::sync::Arc;

use dizgin::file::AgentFile;
use dizgin::{
    Agent, Approver, Decision, Error, Journal, Launch, Outcome, Pending, Result, ResumeInput,
    RunId, Spec, Status, Stored,
};

use crate::exit;
use crate::flags::{AskFlags, LimitFlags};
use crate::place::Place;
use crate::store::Store;
use crate::system::{CtrlC, Shutdown};
use crate::terminal::{self, Screen};

/// The person's side of a command: the screen, the signals, and who answers questions.
pub(crate) struct Console {
    pub(crate) screen: Screen,
    pub(crate) shutdown: Shutdown,
    pub(crate) ask: AskFlags,
}

impl Console {
    pub(crate) fn new(ask: AskFlags, ctrl_c: CtrlC) -> Result<Self> {
        Ok(Self { screen: Screen::new(), shutdown: Shutdown::on_signals(ctrl_c)?, ask })
    }

    pub(crate) fn approver(&self) -> Approver {
        self.ask.approver(&self.screen)
    }

    /// A person's decision on a call, unless they cancel.
    pub(crate) async fn decide(&self, pending: Pending) -> Option<Decision> {
        self.shutdown.drain.run_until_cancelled(terminal::ask(self.screen.clone(), pending)).await
    }

    /// Loads an agent file, unless a signal comes first.
    async fn load(
        &self,
        place: &Place,
        file: &AgentFile,
        journal: impl FnOnce() -> Result<Journal>,
    ) -> Result<Agent> {
        tokio::select! {
            agent = place.agent(file, journal) => agent,
            () = self.shutdown.drain.cancelled() => std::process::exit(exit::code(Status::Cancelled).into()),
        }
    }
}

pub(crate) struct Session<'a> {
    pub(crate) agent: Agent,
    pub(crate) console: Console,
    place: &'a Place,
}

impl<'a> Session<'a> {
    /// Loads an agent file. Its journal is opened only if it loads.
    pub(crate) async fn open(
        place: &'a Place,
        file: &AgentFile,
        console: Console,
        journal: impl FnOnce() -> Result<Journal>,
    ) -> Result<Self> {
        let agent = console.load(place, file, journal).await?;
        Self::new(place, agent, console)
    }

    fn new(place: &'a Place, agent: Agent, console: Console) -> Result<Self> {
        console.ask.check(&agent)?;
        Ok(Self { agent, console, place })
    }

    /// Drives a run until it stops, and prints its result.
    pub(crate) async fn drive(&self, launch: Launch, limits: LimitFlags) -> Result<ExitCode> {
        let Console { screen, shutdown, .. } = &self.console;
        let watcher = screen.clone();
        terminal::say_if_scripted(self.agent.spec());
        let running = launch
            .limits(move |stated| limits.apply(stated))
            .approver(self.console.approver())
            .watch(move |progress| watcher.show(progress))
            .drain_on(&shutdown.drain)
            .cancel_on(&shutdown.cancel)
            .start()
            .await?;
        let run = running.id().clone();
        let outcome = running.await;
        screen.settle();
        let outcome = outcome.inspect_err(|_| {
            let resume = self.place.command(&["resume", run.as_str()]);
            terminal::note(format_args!(
                "The run is kept. When the fault is mended: {}",
                terminal::line(&resume)
            ));
        })?;
        let is_shown = outcome.answer.as_ref().is_some_and(|answer| screen.has_just_shown(answer));
        conclude(self.place, &self.agent.journal()?, self.agent.spec(), &outcome, is_shown).await
    }
}

/// Goes on with a stored run, wherever that is kept, until it stops, and prints its result.
///
/// Decisions are recorded even if this process cannot go on with the run.
pub(crate) async fn resume(
    place: &Place,
    store: Store,
    stored: &Stored,
    console: Console,
    (input, limits): (ResumeInput, LimitFlags),
) -> Result<ExitCode> {
    let run = &stored.run;
    #[cfg_attr(not(feature = "temporal"), expect(clippy::infallible_destructuring_match))]
    let journal = match store {
        Store::Local(journal) => journal,
        #[cfg(feature = "temporal")]
        Store::Temporal(cluster) => {
            let session = crate::temporal::Session::new(place, cluster, console);
            return session.resume(run.id(), input, limits).await;
        }
    };
    let agent = async {
        let agent =
            console.load(place, &AgentFile::of(run.spec())?, || Ok(journal.clone())).await?;
        // A no is safe on any server. A yes is refused by the launch, so that it can be given again.
        if input.decisions.iter().all(|(_, decision)| !decision.approved) {
            dizgin::perform::check_fit(&agent, run, &input)?;
        }
        Ok(agent)
    };
    match agent.await {
        Ok(agent) => {
            let session = Session::new(place, agent, console)?;
            session.drive(session.agent.resume(run.id()).input(input), limits).await
        }
        Err(why) if input.decisions.is_empty() => Err(why),
        Err(why) => {
            let outcome = record_only(&journal, run.id(), input, &why).await?;
            if limits != LimitFlags::default() {
                terminal::warn("the limits stay as they were. Give them again with the resume");
            }
            conclude(place, &journal, run.spec(), &outcome, false).await
        }
    }
}

/// Records decisions for a process that cannot go on with the run, and gives its result.
pub(crate) async fn record_only(
    journal: &Journal,
    run: &RunId,
    input: ResumeInput,
    why: &Error,
) -> Result<Outcome> {
    let reason = format!("The decision is recorded, but this process cannot go on: {why}");
    Ok(journal.decide(run, input.decisions).await?.waiting_outcome(reason))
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
