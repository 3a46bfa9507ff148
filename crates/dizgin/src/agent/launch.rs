//! Starting or resuming a run, and the handle to it.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use dizgin_core::{AskId, Decision, Limits, Outcome, Run, RunId, Status, UserMessage};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::driver::{Driver, Setting};
use crate::perform::{self, News};
use crate::{Agent, Approver, Error, ErrorKind, Progress, Result, Waiting, trace};

type ChangeLimits = Box<dyn FnOnce(&mut Limits) + Send>;

/// A run that is about to start or go on. Await it for its [`Outcome`], or [start](Launch::start)
/// it for a handle.
#[must_use = "nothing happens until it is awaited or started"]
pub struct Launch {
    setting: Setting,
    id: RunId,
    is_new: bool,
    news: News,
    change_limits: Option<ChangeLimits>,
    labels: BTreeMap<String, String>,
    parent: Option<RunId>,
}

impl Launch {
    pub(super) fn new(agent: &Agent, stored: Option<RunId>) -> Self {
        let setting = Setting {
            agent: agent.clone(),
            approver: agent.parts.approver.clone(),
            watchers: Vec::new(),
            cancel: CancellationToken::new(),
            depth: 0,
        };
        Self {
            setting,
            is_new: stored.is_none(),
            id: stored.unwrap_or_else(perform::new_id),
            news: News::default(),
            change_limits: None,
            labels: BTreeMap::new(),
            parent: None,
        }
    }

    /// Gives the run a new message. Calls that have not started yet are then never run.
    pub fn say(mut self, message: impl Into<UserMessage>) -> Self {
        self.news.message = Some(message.into());
        self
    }

    /// Decides a call that waits. The launch fails, and nothing changes, if that call does not.
    pub fn decide(mut self, call: AskId, decision: Decision) -> Self {
        self.news.decisions.push((call, decision));
        self
    }

    /// Gives the run all that is new for it at once, in place of anything given before.
    pub fn news(mut self, news: News) -> Self {
        self.news = news;
        self
    }

    /// Changes the run's brakes, from now on.
    pub fn limits(mut self, change: impl FnOnce(&mut Limits) + Send + 'static) -> Self {
        self.change_limits = Some(Box::new(change));
        self
    }

    /// Attaches a label to a new run, such as a user's id. Tools see it, and the model does not.
    pub fn label(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(name.into(), value.into());
        self
    }

    /// Sets who decides calls, in place of the agent's approver.
    pub fn approver(mut self, approver: Approver) -> Self {
        self.setting.approver = approver;
        self
    }

    /// Shows a function the run's records and the pieces of its replies. The run waits for it.
    pub fn watch(mut self, watcher: impl Fn(&Progress<'_>) + Send + Sync + 'static) -> Self {
        self.setting.watchers.push(Arc::new(watcher));
        self
    }

    /// Cancels the run when this token is cancelled.
    pub fn cancel_on(mut self, token: &CancellationToken) -> Self {
        self.setting.cancel = token.child_token();
        self
    }

    /// Makes a new run one of a batch, with this id.
    pub(crate) fn within(self, batch: &RunId, id: &RunId) -> Self {
        Self { parent: Some(batch.clone()), id: id.clone(), ..self }
    }

    /// Stores what is new, and leaves the run going in a task of its own.
    ///
    /// # Errors
    ///
    /// If the message is empty, the run is missing, busy or another agent's, a decided call does
    /// not wait, or the store fails. Nothing has then been sent or spent.
    pub async fn start(mut self) -> Result<Running> {
        self.setting.watchers.extend(trace::watcher());
        let (agent, given_up) = (self.setting.agent.clone(), self.setting.cancel.clone());
        let (id, cancel) = (self.id.clone(), self.setting.cancel.clone());
        let driver = if self.is_new { self.begin().await? } else { self.take_up().await? };
        let task = tokio::spawn(async move {
            let stored = driver.drive().await?;
            let outcome = (stored.outcome())
                .ok_or_else(|| Error::new(ErrorKind::Store, "the run ended without a stop"))?;
            if outcome.status == Status::Waiting && agent.parts.on_wait.is_some() {
                given_up.run_until_cancelled(announce(&agent, &stored.run, &outcome)).await;
            }
            Ok(outcome)
        });
        Ok(Running { id, task, _cancels_on_drop: cancel.clone().drop_guard(), cancel })
    }

    async fn begin(self) -> Result<Driver> {
        let task = self.news.message.unwrap_or_else(|| "".into());
        perform::check_message(&task)?;
        let (mut start, spec) = perform::start(&self.setting.agent);
        (start.labels, start.parent) = (self.labels.into(), self.parent);
        if let Some(change) = self.change_limits {
            change(&mut start.limits);
        }
        let journal = self.setting.agent.journal()?;
        Driver::begin(self.setting, &journal, self.id, (start, spec), task).await
    }

    async fn take_up(mut self) -> Result<Driver> {
        let agent = self.setting.agent.clone();
        let going_on = |run: &Run| {
            perform::check_is_root(run)?;
            perform::check_fit(&agent, run, &self.news)?;
            if let Some(change) = self.change_limits {
                change(self.news.limits.insert(run.limits()));
            }
            self.news.events(run)
        };
        Driver::take_up(self.setting, &agent.journal()?, &self.id, going_on).await
    }
}

async fn announce(agent: &Agent, run: &Run, outcome: &Outcome) {
    let info = async { agent.journal()?.info(run.id()).await };
    let task = info.await.map(|info| info.task).unwrap_or_default();
    let (name, labels) = (run.spec().name.clone(), run.start().labels.clone());
    agent.announce(Waiting { agent: name, task, labels, outcome: outcome.clone() }).await;
}

impl IntoFuture for Launch {
    type Output = Result<Outcome>;
    type IntoFuture = BoxFuture<'static, Result<Outcome>>;

    fn into_future(self) -> Self::IntoFuture {
        // Starting takes far more room than waiting, and its own box is freed sooner.
        async { self.start().boxed().await?.await }.boxed()
    }
}

/// A run that is going on. Await it for its [`Outcome`]. Dropping it cancels the run.
#[derive(Debug)]
#[must_use = "dropping it cancels the run"]
pub struct Running {
    id: RunId,
    cancel: CancellationToken,
    task: JoinHandle<Result<Outcome>>,
    _cancels_on_drop: DropGuard,
}

impl Running {
    /// The run's id.
    pub fn id(&self) -> &RunId {
        &self.id
    }

    /// Stops the run as `cancelled`. It can be resumed.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }
}

impl Future for Running {
    type Output = Result<Outcome>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.task.poll_unpin(context).map(|ended| ended?)
    }
}
