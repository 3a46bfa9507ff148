//! The runs that the server itself drives.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dizgin::file::AgentFile;
use dizgin::perform;
use dizgin::text::counted;
use dizgin::{
    Agent, Approver, Delta, Error, ErrorKind, Event, Journal, Launch, Progress, Result,
    ResumeInput, RunId, Running, Timestamp, Update, UserMessage,
};
use tokio::sync::{RwLock, oneshot, watch};

use crate::flags::LimitFlags;
use crate::place::Place;
use crate::session::record_only;
use crate::system::Shutdown;
use crate::{exit, terminal};

pub(crate) struct Runner {
    place: Place,
    journal: Journal,
    /// The agents that can be started, by name.
    agents: BTreeMap<String, AgentFile>,
    shutdown: Shutdown,
    drafts: Mutex<HashMap<RunId, watch::Receiver<Draft>>>,
    /// Each run holds this to read, so holding it to write means that all have stopped.
    at_work: RwLock<()>,
}

/// The words of the reply that is arriving. Its watchers also wake at each record.
#[derive(Clone, Default)]
pub(super) struct Draft {
    /// When its request was sent.
    pub(super) sent: Timestamp,
    pub(super) text: String,
}

impl Runner {
    /// Loads each agent once, so that a missing key or program is reported now.
    pub(crate) async fn new(
        place: &Place,
        files: Vec<AgentFile>,
        shutdown: Shutdown,
    ) -> Result<Self> {
        let mut agents = BTreeMap::new();
        for file in files {
            let name = place.agent(&file, Journal::in_memory).await?.spec().name.clone();
            if let Some(other) = agents.insert(name.clone(), file) {
                return Err(Error::invalid(format_args!(
                    "two agents are named `{name}`. Set another `name` in {}",
                    other.name()
                )));
            }
        }
        let (drafts, at_work) = Default::default();
        Ok(Self {
            place: place.clone(),
            journal: place.journal()?,
            agents,
            shutdown,
            drafts,
            at_work,
        })
    }

    pub(super) fn journal(&self) -> &Journal {
        &self.journal
    }

    pub(super) fn agents(&self) -> &BTreeMap<String, AgentFile> {
        &self.agents
    }

    pub(super) fn draft(&self, run: &RunId) -> Option<watch::Receiver<Draft>> {
        self.drafts().get(run).cloned()
    }

    /// Ends when it has been told to stop and its runs have stopped.
    pub(super) async fn finished(&self) {
        self.shutdown.drain.cancelled().await;
        drop(self.at_work.write().await);
    }

    /// Starts a run of the agent with this name, or of the only one.
    pub(super) async fn start(
        self: &Arc<Self>,
        name: Option<&str>,
        task: UserMessage,
        limits: LimitFlags,
    ) -> Result<RunId> {
        perform::check_message(&task)?;
        let file = match name {
            Some(name) => self.agents.get(name),
            None => self.agents.values().next().filter(|_| self.agents.len() == 1),
        };
        let file = file.ok_or_else(|| {
            let names: Vec<_> = self.agents.keys().map(String::as_str).collect();
            Error::invalid(match names.join("`, `") {
                _ if names.is_empty() => "no agent is served. Run `dizgin serve AGENT.toml`".into(),
                names => format!("set `agent` to one that is served: `{names}`"),
            })
        })?;
        self.launch(file.clone(), limits, |agent| agent.run(task)).await
    }

    /// Goes on with any stored run, with the agent file that it stored. Decisions are recorded even
    /// if that cannot be done, and the reason is then given.
    pub(super) async fn go_on(
        self: &Arc<Self>,
        run: RunId,
        input: ResumeInput,
        limits: LimitFlags,
    ) -> Result<Option<String>> {
        let stored = self.journal.load(&run).await?.run;
        // The launch checks these again. Here they spare a stale click the loading of an agent.
        stored.check_is_root()?;
        if input.message.is_none() && input.clone().events(&stored)?.is_empty() {
            return Err(Error::invalid(format_args!(
                "the run {run} has ended, and goes on only with a new message"
            )));
        }
        let (id, given) = (run.clone(), input.clone());
        let launched = async {
            let file = AgentFile::of(stored.spec())?;
            self.launch(file, limits, move |agent| agent.resume(&id).input(given)).await
        };
        match launched.await {
            Err(why) if !input.decisions.is_empty() && why.kind() != ErrorKind::NotFound => {
                let reason = record_only(&self.journal, &run, input, &why).await?.reason;
                terminal::warn(&format!("run {run}: {}", reason.as_deref().unwrap_or_default()));
                Ok(reason)
            }
            launched => launched.map(|_| None),
        }
    }

    /// The run has a task of its own from the first, so that a client who hangs up cannot cancel it.
    async fn launch(
        self: &Arc<Self>,
        file: AgentFile,
        limits: LimitFlags,
        launch: impl FnOnce(&Agent) -> Launch + Send + 'static,
    ) -> Result<RunId> {
        let (runner, (tell, told)) = (self.clone(), oneshot::channel());
        tokio::spawn(async move {
            let _at_work = runner.at_work.read().await;
            let (writer, draft) = watch::channel(Draft::default());
            let started = async {
                let agent = runner.load(&file).await?;
                launch(&agent)
                    .limits(move |stated| limits.apply(stated))
                    .approver(Approver::later())
                    .watch(move |progress| note(&writer, progress))
                    .drain_on(&runner.shutdown.drain)
                    .cancel_on(&runner.shutdown.cancel)
                    .start()
                    .await
            };
            match started.await {
                Err(error) => drop(tell.send(Err(error))),
                Ok(running) => {
                    // A launch that only recorded a decision has shown no record.
                    if draft.has_changed().unwrap_or(false) {
                        runner.drafts().insert(running.id().clone(), draft.clone());
                    }
                    tell.send(Ok(running.id().clone())).ok();
                    see_through(running).await;
                    runner.drafts().retain(|_, other| !other.same_channel(&draft));
                }
            }
        });
        told.await.map_err(exit::failed)?
    }

    async fn load(&self, file: &AgentFile) -> Result<Agent> {
        let agent = self.place.agent(file, || Ok(self.journal.clone()));
        let closing = || Err(Error::new(ErrorKind::Busy, "the server is stopping. Start it again"));
        self.shutdown.drain.run_until_cancelled(agent).await.unwrap_or_else(closing)
    }

    fn drafts(&self) -> MutexGuard<'_, HashMap<RunId, watch::Receiver<Draft>>> {
        self.drafts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn note(draft: &watch::Sender<Draft>, progress: &Progress<'_>) {
    match progress.update {
        _ if progress.depth > 0 => {}
        Update::Delta(Delta::Text(more)) => draft.send_modify(|draft| draft.text += more),
        Update::Delta(_) => {}
        Update::Record(record) => draft.send_modify(|draft| {
            if matches!(record.event, Event::RequestSent(_)) {
                *draft = Draft { sent: record.at, text: String::new() };
            }
        }),
    }
}

async fn see_through(running: Running) {
    let run = running.id().clone();
    match running.await {
        Ok(outcome) => terminal::note(format_args!(
            "run {run} · {} · {} · {}",
            outcome.status,
            counted(outcome.steps, "step"),
            terminal::dollars(outcome.usd, outcome.usd_unconfirmed)
        )),
        Err(error) => terminal::warn(&format!("the run {run} broke off, and is kept: {error}")),
    }
}
