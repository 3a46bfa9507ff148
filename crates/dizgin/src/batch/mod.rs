//! Many tasks for one agent, under one total.

mod admission;
mod dispatch;
mod intake;
mod job;
mod task;

use std::num::NonZeroUsize;
use std::sync::Arc;

use dizgin_core::{Interrupt, Limits, RunId, Servers, Usd, check_servers};
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};
pub use task::{BatchProgress, BatchReport, Task, TaskId, TaskResult};
use tokio_util::sync::CancellationToken;

use self::dispatch::Dispatch;
use crate::journal::{BatchLease, Plan};
use crate::perform::StopSignals;
use crate::{Agent, Approver, Error, Result, perform};

type ChangeLimits = Arc<dyn Fn(&mut Limits) + Send + Sync>;
type Watcher = Box<dyn FnMut(&BatchProgress<'_>) + Send>;

/// A batch that is about to start or go on. Each task gets a run of its own, under both the
/// agent's cap and the batch's total.
///
/// ```
/// use dizgin::testing::{Script, Step};
/// use dizgin::{Agent, Status, Usd};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> dizgin::Result<()> {
/// let agent = Agent::new(Script::new([Step::say("Positive.")])).build()?;
/// let reviews = ["Great tea.", "Arrived early."];
/// let mut results = Vec::new();
/// let batch = agent.batch(reviews, Usd::from_cents(50));
/// let report = batch.run(|result| Ok(results.push(result))).await?;
/// assert_eq!((results.len(), report.count(Status::Answered)), (2, 2));
/// # Ok(())
/// # }
/// ```
#[must_use = "nothing happens until it is run"]
pub struct Batch {
    agent: Agent,
    id: RunId,
    /// None for a stored batch, which has its tasks.
    tasks: Option<BoxStream<'static, Task>>,
    total: Option<Usd>,
    jobs: Option<NonZeroUsize>,
    most_jobs: NonZeroUsize,
    sample: Option<NonZeroUsize>,
    name: String,
    key: Option<String>,
    change_limits: ChangeLimits,
    approver: Approver,
    watchers: Vec<Watcher>,
    new_server: bool,
    signals: StopSignals,
    /// Cancels this batch alone.
    cancel: CancellationToken,
}

impl Agent {
    /// A new batch of these tasks, which together never cost more than `total`. They are all stored
    /// before the first starts.
    pub fn batch<I>(&self, tasks: I, total: Usd) -> Batch
    where
        I: IntoIterator<Item: Into<Task> + 'static, IntoIter: Send + 'static>,
    {
        self.batch_of_stream(stream::iter(tasks.into_iter().map(Into::into)), total)
    }

    /// The same for tasks that come over time. Each is stored as it comes, whether or not a job is
    /// free for it.
    pub fn batch_of_stream(
        &self,
        tasks: impl Stream<Item = Task> + Send + 'static,
        total: Usd,
    ) -> Batch {
        let stored = self.resume_batch(&perform::new_id());
        Batch { tasks: Some(tasks.boxed()), total: Some(total), ..stored }
    }

    /// Goes on with a stored batch: with the tasks that have not started, and the runs that crashed,
    /// were cancelled, wait, failed, ran out of the batch's money, or met a limit that
    /// [`Batch::limits`] changes.
    pub fn resume_batch(&self, batch: &RunId) -> Batch {
        let cancel = CancellationToken::new();
        Batch {
            agent: self.clone(),
            id: batch.clone(),
            tasks: None,
            total: None,
            jobs: None,
            most_jobs: NonZeroUsize::MAX,
            sample: None,
            name: String::new(),
            key: None,
            change_limits: Arc::new(|_| {}),
            approver: self.approver().clone(),
            watchers: Vec::new(),
            new_server: false,
            signals: self.stop_signals().with(Interrupt::Cancel, &cancel),
            cancel,
        }
    }
}

impl Batch {
    /// How many runs go on at once unless [`Batch::jobs`] says otherwise.
    pub const DEFAULT_JOBS: NonZeroUsize = NonZeroUsize::new(8).expect("it is not zero");

    /// After so many failed runs in a row, the fault is not in the tasks, and no more are started.
    pub const MOST_FAILURES: u32 = 25;

    /// The id that resumes it.
    pub fn id(&self) -> &RunId {
        &self.id
    }

    /// Sets the most that it may cost in all, what it has spent included.
    pub fn total_usd(self, total: Usd) -> Self {
        Self { total: Some(total), ..self }
    }

    /// Sets the most runs at once. One that waits for its approver does not count.
    pub fn jobs(self, jobs: NonZeroUsize) -> Self {
        Self { jobs: Some(jobs), ..self }
    }

    /// Runs no more than so many at once this time, whatever [`Batch::jobs`] is or was stored as.
    pub fn jobs_at_most(self, jobs: NonZeroUsize) -> Self {
        Self { most_jobs: self.most_jobs.min(jobs), ..self }
    }

    /// Runs only so many tasks, spread evenly over all, for a [projection](BatchReport::projected_usd).
    /// A resume runs the rest.
    pub fn sample(self, tasks: NonZeroUsize) -> Self {
        Self { sample: Some(tasks), ..self }
    }

    /// Sets what a list of runs shows as a new batch's task.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Has a new batch refuse to start while an earlier one with this key is unfinished. A sample
    /// holds no other batch up.
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Changes each run's brakes, from now on.
    pub fn limits(self, change: impl Fn(&mut Limits) + Send + Sync + 'static) -> Self {
        let earlier = self.change_limits.clone();
        let both = move |limits: &mut Limits| {
            earlier(limits);
            change(limits);
        };
        Self { change_limits: Arc::new(both), ..self }
    }

    /// Sets who decides calls, in place of the agent's approver.
    pub fn approver(self, approver: Approver) -> Self {
        Self { approver, ..self }
    }

    /// Shows a function how far it has come, from the moment that it is stored.
    pub fn watch(mut self, watcher: impl FnMut(&BatchProgress<'_>) + Send + 'static) -> Self {
        self.watchers.push(Box::new(watcher));
        self
    }

    /// Lets a stored batch go on with this agent's server, though it has used another.
    pub fn new_server(self) -> Self {
        Self { new_server: true, ..self }
    }

    /// Cancels it when this token is cancelled. It can be resumed.
    pub fn cancel_on(self, token: &CancellationToken) -> Self {
        Self { signals: self.signals.with(Interrupt::Cancel, token), ..self }
    }

    /// When this token is cancelled, starts nothing new, and gives the requests and writes in
    /// flight 20 seconds to end. It can be resumed.
    pub fn drain_on(self, token: &CancellationToken) -> Self {
        Self { signals: self.signals.with(Interrupt::Drain, token), ..self }
    }

    /// Works through the tasks, and gives `deliver` each result as it comes.
    ///
    /// A resume delivers a task's result again only if its run has changed since, as a
    /// waiting run does, or if the process died while `deliver` had it.
    ///
    /// # Errors
    ///
    /// If the batch is missing, busy or another agent's, its key is taken, or the store or `deliver`
    /// fails. Its runs are then drained.
    pub async fn run(
        self,
        mut deliver: impl FnMut(TaskResult) -> Result<()> + Send,
    ) -> Result<BatchReport> {
        let (lease, mut plan) = self.open().await?;
        plan.jobs = plan.jobs.min(self.most_jobs);
        Dispatch::new(self, lease, &plan).await?.run(&mut deliver).await
    }

    fn open(&self) -> impl Future<Output = Result<(BatchLease, Plan)>> + use<> {
        let (agent, id, cancel) = (self.agent.clone(), self.id.clone(), self.cancel.clone());
        let (total, jobs, is_sample) = (self.total, self.jobs, self.sample.is_some());
        let (change_limits, new_server) = (self.change_limits.clone(), self.new_server);
        let new = self.tasks.as_ref().map(|_| (self.name.clone(), self.key.clone()));
        async move {
            let journal = agent.journal()?;
            let mut plan = match new {
                Some(_) => Plan::of(&agent),
                None => journal.plan(&id).await?,
            };
            if plan.agent != agent.spec().name {
                return Err(Error::invalid(format_args!(
                    "the batch {id} belongs to the agent `{}`. Resume it with that",
                    plan.agent
                )));
            }
            if !new_server {
                check_servers(&id, &plan.servers, agent.servers())?;
            }
            plan.servers.extend(Servers::clone(agent.servers()));
            change_limits(&mut plan.limits);
            plan.total = total.unwrap_or(plan.total);
            plan.jobs = jobs.unwrap_or(plan.jobs);
            plan.is_sample = is_sample;
            let new = new.map(|(name, key)| (name, key, agent.stored_spec().clone()));
            Ok((BatchLease::take(&journal, id, plan.clone(), new, cancel).await?, plan))
        }
    }
}
