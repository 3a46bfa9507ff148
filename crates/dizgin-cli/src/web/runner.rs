//! The runs that the server itself drives.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dizgin::file::AgentFile;
use dizgin::perform::{self, News};
use dizgin::text::counted;
use dizgin::{
    Agent, Approver, CancellationToken, Delta, Error, ErrorKind, Event, Journal, Launch, Progress,
    Result, RunId, Running, Timestamp, Update, UserMessage,
};
use tokio::sync::{RwLock, oneshot, watch};

use crate::flags::LimitFlags;
use crate::place::Place;
use crate::{exit, terminal};

pub(crate) struct Runner {
    place: Place,
    journal: Journal,
    /// The agents that can be started, by name.
    agents: BTreeMap<String, AgentFile>,
    cancel: CancellationToken,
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
        cancel: CancellationToken,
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
            cancel,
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

    /// Ends when it has been cancelled and its runs have stopped.
    pub(super) async fn finished(&self) {
        self.cancel.cancelled().await;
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

    /// Goes on with any stored run, with the agent file that it stored.
    pub(super) async fn go_on(
        self: &Arc<Self>,
        run: RunId,
        news: News,
        limits: LimitFlags,
    ) -> Result<RunId> {
        let stored = self.journal.load(&run).await?.run;
        // The launch checks these again. Here they spare a stale click the loading of an agent.
        perform::check_is_root(&stored)?;
        news.clone().events(&stored)?;
        if let Some(stop) = stored.stop().filter(|stop| stop.status.is_final())
            && news.message.is_none()
        {
            return Err(Error::invalid(format_args!(
                "the run {run} is {}, and goes on only with a new message",
                stop.status
            )));
        }
        self.launch(AgentFile::of(stored.spec())?, limits, move |agent| {
            let launch = news.message.into_iter().fold(agent.resume(&run), Launch::say);
            news.decisions
                .into_iter()
                .fold(launch, |launch, (call, answer)| launch.decide(call, answer))
        })
        .await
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
                    .cancel_on(&runner.cancel)
                    .start()
                    .await
            };
            match started.await {
                Err(error) => drop(tell.send(Err(error))),
                Ok(running) => {
                    runner.drafts().insert(running.id().clone(), draft.clone());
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
        self.cancel.run_until_cancelled(agent).await.unwrap_or_else(closing)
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
