//! Many runs under one total. Runs on different workers share no wallet, so each has its whole cap
//! set aside before it starts, and gives back what is left when it ends.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;

use dizgin::perform;
use dizgin::perform::StopSignals;
use dizgin::{
    BatchProgress, BatchReport, CancellationToken, Filter, Interrupt, Kind, Result, RunInfo, State,
    Task, TaskId, TaskResult,
};
use dizgin_core::{Bill, Limits, Outcome, Raw, RunId, Status, Usd, UserMessage};
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, Stream, StreamExt};

use super::{Cluster, Launch};

type Watcher = Box<dyn FnMut(&BatchProgress<'_>) + Send>;

/// A batch that is about to start or go on. [`Cluster::batch`] makes one.
///
/// Temporal holds its runs, but not its tasks: if this process dies, the runs that have started go
/// on, and [`Batch::resume`] with the same tasks does the rest.
#[must_use = "nothing happens until it is run"]
pub struct Batch {
    cluster: Cluster,
    id: RunId,
    is_new: bool,
    agent: String,
    limits: Limits,
    total: Usd,
    jobs: NonZeroUsize,
    sample: Option<NonZeroUsize>,
    prepare: Box<dyn Fn(Launch) -> Launch + Send + Sync>,
    watcher: Watcher,
    signals: StopSignals,
}

/// A task that is to have a run, or has had one.
struct Entry {
    id: TaskId,
    run: RunId,
    message: UserMessage,
}

/// A task's run, and the cap that was set aside for it.
struct Ended(TaskId, Usd, Result<Outcome>);

/// How far a batch has come.
struct Tally {
    report: BatchReport,
    /// The runs that an earlier process started, until this one comes to their tasks.
    earlier: HashMap<RunId, RunInfo>,
    /// What is spent or set aside.
    held: Usd,
    started: usize,
    done: u64,
    failures: u32,
    is_out_of_money: bool,
}

impl Cluster {
    /// A batch for the agent with this name. Each run has these brakes, and together they never
    /// cost more than `total`.
    pub fn batch(&self, agent: &str, limits: Limits, total: Usd) -> Batch {
        Batch {
            cluster: self.clone(),
            id: perform::new_id(),
            is_new: true,
            agent: agent.into(),
            limits,
            total,
            jobs: dizgin::Batch::DEFAULT_JOBS,
            sample: None,
            prepare: Box::new(|launch| launch),
            watcher: Box::new(|_| {}),
            signals: StopSignals::default(),
        }
    }
}

impl Batch {
    /// The id that resumes it.
    pub fn id(&self) -> &RunId {
        &self.id
    }

    /// Goes on with this batch. A task that has its old place and words keeps its run, and what
    /// the batch has spent counts against the total.
    pub fn resume(self, id: RunId) -> Self {
        Self { id, is_new: false, ..self }
    }

    /// Sets the most runs at once.
    pub fn jobs(self, jobs: NonZeroUsize) -> Self {
        Self { jobs, ..self }
    }

    /// Runs only the first so many tasks.
    pub fn sample(self, tasks: NonZeroUsize) -> Self {
        Self { sample: Some(tasks), ..self }
    }

    /// Has this function set each run's overrides, approver and the like.
    pub fn prepare(self, prepare: impl Fn(Launch) -> Launch + Send + Sync + 'static) -> Self {
        Self { prepare: Box::new(prepare), ..self }
    }

    /// Shows a function how far it has come.
    pub fn watch(self, watcher: impl FnMut(&BatchProgress<'_>) + Send + 'static) -> Self {
        Self { watcher: Box::new(watcher), ..self }
    }

    /// Cancels it, with its runs, when this token is cancelled.
    pub fn cancel_on(self, token: &CancellationToken) -> Self {
        Self { signals: self.signals.with(Interrupt::Cancel, token), ..self }
    }

    /// When this token is cancelled, starts nothing new, and cancels its runs 20 seconds later.
    pub fn drain_on(self, token: &CancellationToken) -> Self {
        Self { signals: self.signals.with(Interrupt::Drain, token), ..self }
    }

    /// Works through the tasks, and gives `deliver` each result as it comes. A resume delivers the
    /// earlier results too.
    ///
    /// # Errors
    ///
    /// If a run cannot be started or followed, or `deliver` fails. The other runs are then drained.
    pub async fn run(
        mut self,
        tasks: impl Stream<Item = Task>,
        mut deliver: impl FnMut(TaskResult) -> Result<()>,
    ) -> Result<BatchReport> {
        let mut tally = self.open().await?;
        let (mut jobs, failed) = (FuturesUnordered::new(), CancellationToken::new());
        self = self.drain_on(&failed);
        if let Err(error) = self.work(&mut tally, &mut jobs, tasks, &mut deliver).await {
            failed.cancel();
            jobs.count().await;
            return Err(error);
        }
        let status = match tally.report.worst() {
            _ if self.signals.current().is_some() => Status::Cancelled,
            Status::Failed if tally.report.count(Status::Failed) > 0 => Status::Failed,
            _ if tally.is_out_of_money => Status::BudgetLimit,
            worst => worst,
        };
        tally.report.info.status = State::Stopped(status);
        Ok(tally.report)
    }

    async fn open(&self) -> Result<Tally> {
        let mut earlier = Vec::new();
        if !self.is_new {
            let within = Filter { within: Some(self.id.clone()), ..Filter::default() };
            earlier = self.cluster.runs(within).await?;
        }
        let info = RunInfo {
            run: self.id.clone(),
            kind: Kind::Batch,
            status: State::Running,
            agent: self.agent.clone(),
            task: String::new(),
            started: perform::now(),
            updated: perform::now(),
            steps: 0,
            max_usd: self.total,
            bill: Bill::default(),
            parent: None,
        };
        let (tasks, under_way, invalid, not_started) = Default::default();
        let (stopped, has_all_tasks) = (BTreeMap::new(), false);
        Ok(Tally {
            report: BatchReport {
                info,
                tasks,
                stopped,
                ended_usd: Usd::ZERO,
                under_way,
                invalid,
                not_started,
                has_all_tasks,
            },
            held: earlier.iter().fold(Usd::ZERO, |sum, info| sum + held_by(info)),
            earlier: earlier.into_iter().map(|info| (info.run.clone(), info)).collect(),
            started: 0,
            done: 0,
            failures: 0,
            is_out_of_money: false,
        })
    }

    async fn work(
        &mut self,
        tally: &mut Tally,
        jobs: &mut FuturesUnordered<BoxFuture<'static, Ended>>,
        tasks: impl Stream<Item = Task>,
        deliver: &mut impl FnMut(TaskResult) -> Result<()>,
    ) -> Result<()> {
        let (mut tasks, mut next) = (std::pin::pin!(tasks), None);
        loop {
            if let Some(entry) = next.take_if(|entry| self.has_room(tally, entry, jobs.len())) {
                match self.start(tally, entry) {
                    Ok(job) => jobs.push(job),
                    Err(id) => tally.skip(id, deliver)?,
                }
            }
            let (tasks_in, usd) = (tally.report.tasks, tally.report.info.bill.usd);
            (self.watcher)(&BatchProgress {
                batch: &self.id,
                tasks: tasks_in,
                done: tally.done,
                usd,
            });
            let is_reading =
                next.is_none() && !tally.report.has_all_tasks && self.signals.current().is_none();
            tokio::select! {
                biased;
                Some(ended) = jobs.next() => deliver(tally.end(ended, self.limits.max_usd)?)?,
                () = self.signals.beyond(None), if is_reading => {}
                task = tasks.next(), if is_reading => match task {
                    Some(task) => next = self.take_in(tally, task, deliver)?,
                    None => tally.report.has_all_tasks = true,
                },
                else => return Ok(()),
            }
        }
    }

    fn take_in(
        &self,
        tally: &mut Tally,
        task: Task,
        deliver: &mut impl FnMut(TaskResult) -> Result<()>,
    ) -> Result<Option<Entry>> {
        tally.report.tasks += 1;
        let number = tally.report.tasks;
        match task.into_parts(number.cast_signed()) {
            (id, Ok(message)) => {
                let run =
                    RunId::derived(&format!("{} {number} {}", self.id, Raw::of(&message).get()));
                Ok(Some(Entry { id, run, message }))
            }
            (id, Err(error)) => {
                (tally.report.invalid, tally.done) = (tally.report.invalid + 1, tally.done + 1);
                deliver(TaskResult::invalid(id, error.to_string())).map(|()| None)
            }
        }
    }

    /// A run gets less than its whole cap only when no other run may give anything back.
    fn has_room(&self, tally: &Tally, entry: &Entry, running: usize) -> bool {
        running == 0 || running < self.jobs.get() && self.grant(tally, entry) == self.limits.max_usd
    }

    fn grant(&self, tally: &Tally, entry: &Entry) -> Usd {
        let own = tally.earlier.get(&entry.run).map_or(Usd::ZERO, held_by);
        self.limits.max_usd.min(self.total - (tally.held - own))
    }

    /// Gives back the id of a task that is not to start.
    fn start(&self, tally: &mut Tally, entry: Entry) -> Result<BoxFuture<'static, Ended>, TaskId> {
        let (grant, Entry { id, run, message }) = (self.grant(tally, &entry), entry);
        let is_over = self.signals.current().is_some()
            || tally.failures >= dizgin::Batch::MOST_FAILURES
            || self.sample.is_some_and(|sample| tally.started >= sample.get());
        let earlier = tally.earlier.remove(&run);
        let (cap, launch) = match &earlier {
            None if is_over || tally.is_out_of_money => return Err(id),
            None => {
                let limits = Limits { max_usd: grant, ..self.limits };
                (grant, Some(self.cluster.run(&self.agent, limits, message).within(&self.id, &run)))
            }
            Some(info) => match info.status {
                State::Running => (info.max_usd, Some(self.cluster.resume(&run).only_following())),
                State::Stopped(Status::Waiting) => (info.max_usd, Some(self.cluster.resume(&run))),
                State::Stopped(status) if is_over || !may_go_on(status, info.max_usd < grant) => {
                    (self.limits.max_usd.min(info.max_usd), None)
                }
                _ => {
                    (grant, Some(self.cluster.resume(&run).limits(move |own| own.max_usd = grant)))
                }
            },
        };
        tally.held = tally.held - earlier.as_ref().map_or(Usd::ZERO, held_by) + cap;
        tally.started += 1;
        let outcome = match launch {
            Some(launch) => (self.prepare)(launch).stop_on(&self.signals).into_future(),
            None => self.cluster.clone().outcome(run).boxed(),
        };
        Ok(outcome.map(move |outcome| Ended(id, cap, outcome)).boxed())
    }
}

impl Tally {
    fn skip(
        &mut self,
        id: TaskId,
        deliver: &mut impl FnMut(TaskResult) -> Result<()>,
    ) -> Result<()> {
        (self.report.not_started, self.done) = (self.report.not_started + 1, self.done + 1);
        if self.is_out_of_money { deliver(TaskResult::unpaid(id)) } else { Ok(()) }
    }

    fn end(&mut self, Ended(id, cap, outcome): Ended, whole_cap: Usd) -> Result<TaskResult> {
        let outcome = outcome?;
        let (status, bill) = (outcome.status, &mut self.report.info.bill);
        // A run that waits keeps its cap, since a yes may come after the batch has ended.
        if status != Status::Waiting {
            self.held = self.held - cap + outcome.usd + outcome.usd_unconfirmed;
        }
        bill.usd += outcome.usd;
        bill.usd_unconfirmed += outcome.usd_unconfirmed;
        bill.usage += outcome.usage;
        if status.is_final() || status.is_limit() {
            self.report.ended_usd += outcome.usd;
        }
        *self.report.stopped.entry(status).or_default() += 1;
        self.failures = if status == Status::Failed { self.failures + 1 } else { 0 };
        self.is_out_of_money |= status == Status::BudgetLimit && cap < whole_cap;
        self.done += 1;
        Ok(TaskResult { id, outcome })
    }
}

/// What a run takes of the total: its cap while it may go on by itself or at a yes, else its cost.
fn held_by(run: &RunInfo) -> Usd {
    match run.status {
        State::Running | State::Stopped(Status::Waiting) => run.max_usd,
        _ => run.bill.committed(),
    }
}

fn may_go_on(status: Status, has_more_money: bool) -> bool {
    matches!(status, Status::Failed | Status::Cancelled)
        || status == Status::BudgetLimit && has_more_money
}
