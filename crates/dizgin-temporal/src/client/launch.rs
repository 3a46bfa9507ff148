//! Starting or resuming a run on a cluster, and seeing it through to a stop.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use dizgin::perform::{self, DRAIN_TIME, StopSignals};
use dizgin::{Approver, CancellationToken, Progress, Result};
use dizgin_core::{
    AskId, Decision, Interrupt, Limits, Outcome, ResumeInput, RunId, Status, UserMessage,
};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use temporalio_client::errors::{WorkflowStartError, WorkflowUpdateError};
use temporalio_client::tonic::Code;
use temporalio_client::{
    Client, WorkflowCancelOptions, WorkflowExecuteUpdateOptions, WorkflowExecutionInfo,
    WorkflowHandle, WorkflowQueryOptions, WorkflowSignalOptions, WorkflowStartOptions,
};
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;

use super::Cluster;
use super::follow::Audience;
use crate::agents::Variant;
use crate::journal::{Journal, Origin};
use crate::messages::{Asking, Input, Order, Resume};
use crate::parcel::Parcel;
use crate::server::{Events, Execution};
use crate::workflow::{RunWorkflow, task_queue, workflow_id};
use crate::{Error, Overrides};

/// How long a client waits for any worker to turn up.
const PATIENCE: Duration = Duration::from_secs(20);
const UPDATE_TRIES: u32 = 3;

type ChangeLimits = Box<dyn FnOnce(&mut Limits) + Send + Sync>;

/// A run that is about to start or go on. Await it for its [`Outcome`].
///
/// The run does not depend on this process: dropping the future leaves it going.
#[must_use = "nothing happens until it is awaited"]
pub struct Launch {
    cluster: Cluster,
    id: RunId,
    /// For a new run, its agent's name and its brakes.
    new: Option<(String, Limits)>,
    /// If the run has stopped by now, it is left so.
    only_follows: bool,
    input: ResumeInput,
    change_limits: Vec<ChangeLimits>,
    labels: BTreeMap<String, String>,
    batch: Option<RunId>,
    overrides: Overrides,
    asking: Asking,
    approver: Approver,
    audience: Audience,
    signals: StopSignals,
}

impl Launch {
    pub(super) fn new_run(cluster: Cluster, agent: &str, limits: Limits) -> Self {
        Self { new: Some((agent.into(), limits)), ..Self::stored_run(cluster, perform::new_id()) }
    }

    pub(super) fn stored_run(cluster: Cluster, id: RunId) -> Self {
        Self {
            cluster,
            id,
            new: None,
            only_follows: false,
            input: ResumeInput::default(),
            change_limits: Vec::new(),
            labels: BTreeMap::new(),
            batch: None,
            overrides: Overrides::default(),
            asking: Asking::default(),
            approver: Approver::later(),
            audience: Audience::default(),
            signals: StopSignals::default(),
        }
    }

    /// The run's id.
    pub fn id(&self) -> &RunId {
        &self.id
    }

    /// Gives the run a new message. Calls that have not started yet are then never run.
    pub fn say(mut self, message: impl Into<UserMessage>) -> Self {
        self.input.say(message.into());
        self
    }

    /// Decides a call that waits. The launch fails, and nothing changes, if that call does not.
    pub fn decide(mut self, call: AskId, decision: Decision) -> Self {
        self.input.decisions.push((call, decision));
        self
    }

    /// Adds all that this input brings.
    pub fn input(mut self, input: ResumeInput) -> Self {
        self.input.extend(input);
        self
    }

    /// Changes the run's brakes, from now on.
    pub fn limits(mut self, change: impl FnOnce(&mut Limits) + Send + Sync + 'static) -> Self {
        self.change_limits.push(Box::new(change));
        self
    }

    /// Attaches a label to a new run, such as a user's id. Tools see it, and the model does not.
    pub fn label(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(name.into(), value.into());
        self
    }

    /// Has a new run use a variant of the workers' agent.
    pub fn overrides(mut self, overrides: Overrides) -> Self {
        self.overrides = overrides;
        self
    }

    /// Lets these tools run unasked until the run stops, whatever becomes of this process.
    pub fn allowing(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.asking.allow.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Sets who, in this process, decides the calls that the run waits for. The default is nobody,
    /// so that the outcome is `waiting` and a worker calls the agent's `on_wait`.
    pub fn approver(mut self, approver: Approver) -> Self {
        self.asking.allow.extend_from_slice(approver.allowed());
        (self.approver, self.asking.is_attended) = (approver, true);
        self
    }

    /// Shows a function the run's records. Replies come whole, not in pieces.
    pub fn watch(mut self, watcher: impl Fn(&Progress<'_>) + Send + Sync + 'static) -> Self {
        self.audience.watchers.push(Arc::new(watcher));
        self
    }

    /// Cancels the run when this token is cancelled.
    pub fn cancel_on(self, token: &CancellationToken) -> Self {
        Self { signals: self.signals.with(Interrupt::Cancel, token), ..self }
    }

    /// When this token is cancelled, has the run start nothing new, and cancels it 20 seconds later.
    pub fn drain_on(self, token: &CancellationToken) -> Self {
        Self { signals: self.signals.with(Interrupt::Drain, token), ..self }
    }

    pub(super) fn stop_on(mut self, signals: &StopSignals) -> Self {
        self.signals.extend(signals);
        self
    }

    /// Makes a new run the one with this id in a batch.
    pub(super) fn within(self, batch: &RunId, id: &RunId) -> Self {
        Self { batch: Some(batch.clone()), id: id.clone(), ..self }
    }

    pub(super) fn only_following(self) -> Self {
        Self { only_follows: true, ..self }
    }

    async fn see_through(mut self) -> Result<Outcome, Error> {
        let mut journal = match self.new.take() {
            Some((agent, limits)) => self.begin(&agent, limits).await?,
            None => self.go_on().await?,
        };
        loop {
            let outcome = self.cluster.stored(&journal).await?.outcome();
            let outcome = outcome.ok_or_else(|| Error::Busy(self.id.clone()))?;
            let decision = tokio::select! {
                biased;
                () = self.signals.beyond(None) => None,
                decision = self.first_decision(&outcome) => decision,
            };
            let Some(decision) = decision else { return Ok(outcome) };
            self.input.decisions.push(decision);
            journal = self.go_on().await?;
        }
    }

    async fn first_decision(&self, outcome: &Outcome) -> Option<(AskId, Decision)> {
        for pending in outcome.pending.iter().filter(|_| outcome.status == Status::Waiting) {
            if let Some(decision) = self.approver.decide(pending.clone()).await {
                return Some((pending.call.clone(), decision));
            }
        }
        None
    }

    async fn begin(&mut self, agent: &str, mut limits: Limits) -> Result<Journal, Error> {
        let task = std::mem::take(&mut self.input).message.unwrap_or_else(|| "".into());
        let task = perform::fit_message(task).await;
        dizgin_core::check_message(&task)?;
        self.change_limits.drain(..).for_each(|change| change(&mut limits));
        let (cluster, root) = (self.cluster.clone(), self.id.clone());
        let variant = if self.overrides.is_empty() {
            None
        } else {
            let variant = Variant::new(std::mem::take(&mut self.overrides), cluster.id);
            Some(cluster.shelf.put_json(&root, &variant).await?)
        };
        let origin = Origin { root: root.clone(), variant, via: Vec::new() };
        let (labels, asking) = (std::mem::take(&mut self.labels).into(), self.asking.clone());
        let content =
            Input::New(Order { origin, task, limits, labels, batch: self.batch.take(), asking });
        let options = WorkflowStartOptions::new(task_queue(agent), workflow_id(&root)).build();
        let input = Parcel { owner: root.clone(), content };
        let started = cluster.client.start_workflow(RunWorkflow::run, input, options).await;
        let run_id = match started {
            // A batch's earlier client started it so lately that no list had it.
            Err(WorkflowStartError::AlreadyStarted { .. }) => {
                self.only_follows = true;
                return self.go_on().await;
            }
            started => started.map_err(Error::sdk)?.run_id().unwrap_or_default().to_owned(),
        };
        let execution = Execution { workflow_id: workflow_id(&root), run_id };

        let stopped = tokio::select! {
            stopped = self.follow(execution.clone()) => stopped,
            true = cluster.stays_untaken(agent, &execution) => Err(Error::NoWorker(agent.into())),
        };
        // Left there, a run could spend money some time after its caller was told that it had failed.
        if matches!(stopped, Err(Error::NoWorker(_) | Error::NotBegun(_))) {
            cluster.delete(&root, &execution).await?;
        }
        stopped
    }

    async fn go_on(&mut self) -> Result<Journal, Error> {
        let (mut input, only_follows) =
            (std::mem::take(&mut self.input), std::mem::take(&mut self.only_follows));
        if let Some(message) = input.message.take() {
            input.message = Some(perform::fit_message(message).await);
        }
        loop {
            let snapshot = self.cluster.snapshot(&self.id).await?;
            self.audience.before = snapshot.saved.clone();
            if snapshot.is_terminated {
                return Err(Error::Terminated(self.id.clone()));
            }
            let changes_run = input.message.is_some()
                || input.limits.is_some()
                || input.max_tokens.is_some()
                || !self.change_limits.is_empty();
            if snapshot.is_going && changes_run {
                return Err(Error::Busy(self.id.clone()));
            }
            // A history takes input only while its run stands still, so decisions wait for that.
            if snapshot.is_going {
                let journal = self.follow(snapshot.execution).await?;
                if input.decisions.is_empty() || self.signals.current().is_some() {
                    return Ok(journal);
                }
                continue;
            }
            let journal = snapshot.journal(&self.id)?;
            let run = journal.load(&self.cluster.shelf).await?;
            run.check_is_root()?;
            for change in self.change_limits.drain(..) {
                change(input.limits.get_or_insert(run.limits()));
            }
            if only_follows || input.clone().events(&run)?.is_empty() {
                return Ok(journal.clone());
            }
            let resume = Resume { input: input.clone(), asking: self.asking.clone() };
            match self.cluster.send(journal, &snapshot.execution, resume, &self.signals).await {
                Err(Error::Busy(_)) if !changes_run && !input.decisions.is_empty() => {}
                Ok(true) => return self.follow(snapshot.execution).await,
                sent => return sent.map(|_| journal.clone()),
            }
        }
    }

    async fn follow(&mut self, execution: Execution) -> Result<Journal, Error> {
        let Self { cluster, id, audience, signals, .. } = self;
        let pass_on_cancel = async {
            signals.beyond(None).await;
            let handle = cluster.client.get_workflow_handle::<RunWorkflow>(workflow_id(id));
            if signals.current() == Some(Interrupt::Drain) {
                let options = WorkflowSignalOptions::default();
                handle.signal(RunWorkflow::drain, (), options).await.map_err(Error::sdk)?;
                tokio::time::timeout(DRAIN_TIME, signals.beyond(Some(Interrupt::Drain))).await.ok();
            }
            handle.cancel(WorkflowCancelOptions::default()).await.map_err(Error::sdk)?;
            tokio::time::sleep(PATIENCE).await;
            Err(Error::CancelWaits(id.clone()))
        };
        tokio::select! {
            stopped = cluster.follow(id, execution, audience) => stopped,
            unheard = pass_on_cancel => unheard,
        }
    }
}

impl Cluster {
    /// Waits for as long as a worker may take to turn up, and says whether none has.
    async fn stays_untaken(&self, agent: &str, execution: &Execution) -> bool {
        tokio::time::sleep(PATIENCE / 2).await;
        self.is_untaken(execution).await && {
            self.lull(agent).await;
            self.is_untaken(execution).await
        }
    }

    async fn is_untaken(&self, execution: &Execution) -> bool {
        let events = self.server.read(&mut self.server.history(execution, Events::SoFar)).await;
        let is_taken =
            |event: &Attributes| matches!(event, Attributes::WorkflowTaskStartedEventAttributes(_));
        events.ok().flatten().is_some_and(|events| !events.iter().any(is_taken))
    }

    /// Ends once the agent's workers have stopped asking for work. Busy ones keep asking.
    async fn lull(&self, agent: &str) {
        let mut before = None;
        loop {
            let poll = self.server.last_poll(task_queue(agent)).await.ok();
            if poll.is_some() && poll == before {
                return;
            }
            before = poll;
            tokio::time::sleep(PATIENCE / 2).await;
        }
    }

    /// Hands news to the history that the caller has read, so that they cannot land on a later state.
    /// Says whether it did so before a cancel.
    async fn send(
        &self,
        journal: &Journal,
        execution: &Execution,
        resume: Resume,
        signals: &StopSignals,
    ) -> Result<bool, Error> {
        let info = WorkflowExecutionInfo::builder()
            .namespace(self.server.namespace.clone())
            .workflow_id(execution.workflow_id.clone())
            .run_id(execution.run_id.clone())
            .build();
        let handle = WorkflowHandle::<_, RunWorkflow>::new(Client::clone(&self.client), info);
        let ping = handle.query(RunWorkflow::ping, (), WorkflowQueryOptions::default());
        let agent = &journal.start.agent;
        tokio::select! {
            pong = ping => pong.map_err(Error::sdk)?,
            () = signals.beyond(None) => return Ok(false),
            () = tokio::time::sleep(PATIENCE / 2).then(|()| self.lull(agent)) => {
                return Err(Error::NoWorker(agent.clone()));
            }
        }
        let parcel = Parcel { owner: journal.run.clone(), content: resume };
        let mut tries = 1..UPDATE_TRIES;
        loop {
            let options = WorkflowExecuteUpdateOptions::default();
            match handle.execute_update(RunWorkflow::resume, parcel.clone(), options).await {
                Ok(()) => return Ok(true),
                // The workflow task was void, as it is when a notice ends while it closes its history.
                Err(WorkflowUpdateError::Rpc(status))
                    if status.code() == Code::FailedPrecondition && tries.next().is_some() => {}
                Err(WorkflowUpdateError::Failed(_) | WorkflowUpdateError::NotFound(_)) => {
                    return Err(Error::Busy(journal.run.clone()));
                }
                Err(error) => return Err(Error::sdk(error)),
            }
        }
    }
}

impl IntoFuture for Launch {
    type Output = Result<Outcome>;
    type IntoFuture = BoxFuture<'static, Result<Outcome>>;

    fn into_future(self) -> Self::IntoFuture {
        async { Ok(self.see_through().await?) }.boxed()
    }
}
