//! Working through a batch: tasks in, jobs started as money and slots allow, results out.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use dizgin_core::Status;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::admission::Admission;
use super::intake::Intake;
use super::job::{Ended, Shared, Signs};
use super::{Batch, BatchProgress, BatchReport, TaskResult, Watcher};
use crate::Result;
use crate::journal::{Arrivals, BatchLease, Entry, Plan};

/// How long the tasks that are on their way are stored before any run starts.
const HEAD_START: Duration = Duration::from_millis(250);

type Deliver<'a> = &'a mut (dyn FnMut(TaskResult) -> Result<()> + Send);

pub(super) struct Dispatch {
    shared: Arc<Shared>,
    lease: BatchLease,
    intake: Intake,
    watcher: Watcher,
    admission: Admission,
    signs: watch::Receiver<Signs>,
    sample: Option<NonZeroUsize>,
    /// The next tasks, and the number of the last one that has been read from the store.
    page: VecDeque<Entry>,
    paged: u32,
    /// The number of the last task in the store.
    stored: u32,
    jobs: JoinSet<Result<Ended>>,
    done: u64,
    rate_limits: u64,
    failures: u32,
    is_out_of_money: bool,
}

impl Dispatch {
    pub(super) async fn new(batch: Batch, lease: BatchLease, plan: &Plan) -> Result<Self> {
        let Batch { agent, id, tasks, sample, change_limits, approver, watcher, cancel, .. } =
            batch;
        let batch = agent.journal()?.info(&id).await?;
        let admission = Admission::new(plan, &agent.spec().model, batch.bill.committed());
        let (sender, signs) = watch::channel(Signs { usd: batch.bill.usd, ..Signs::default() });
        let limits = plan.limits;
        let shared =
            Shared { agent, batch, limits, change_limits, approver, cancel, signs: sender };
        Ok(Self {
            shared: shared.into(),
            stored: lease.last_task,
            lease,
            intake: Intake::new(tasks),
            watcher,
            admission,
            signs,
            sample,
            page: VecDeque::new(),
            paged: 0,
            jobs: JoinSet::new(),
            done: 0,
            rate_limits: 0,
            failures: 0,
            is_out_of_money: false,
        })
    }

    pub(super) async fn run(mut self, deliver: Deliver<'_>) -> Result<BatchReport> {
        if let Err(error) = self.work(deliver).await {
            self.shared.cancel.cancel();
            while self.jobs.join_next().await.is_some() {}
            return Err(error);
        }
        let is_cancelled = self.shared.cancel.is_cancelled();
        let (is_sample, is_out_of_money) = (self.sample.is_some(), self.is_out_of_money);
        let status = move |report: &BatchReport| match report.worst() {
            _ if is_cancelled => Status::Cancelled,
            Status::Failed if report.count(Status::Failed) > 0 => Status::Failed,
            _ if is_out_of_money => Status::BudgetLimit,
            _ if is_sample && report.not_started > 0 => Status::Cancelled,
            worst => worst,
        };
        self.lease.finish(status).await
    }

    async fn work(&mut self, deliver: Deliver<'_>) -> Result<()> {
        let cancel = self.shared.cancel.clone();
        self.take_in_first().await?;
        loop {
            self.start_jobs(deliver).await?;
            self.show();
            let is_listening = self.intake.is_open() && !cancel.is_cancelled();
            if self.jobs.is_empty() && !is_listening {
                return Ok(());
            }
            tokio::select! {
                biased;
                Some(ended) = self.jobs.join_next() => self.end(ended??, deliver)?,
                () = cancel.cancelled(), if is_listening => {}
                arrivals = self.intake.next(), if is_listening => self.store(arrivals?).await?,
                _ = self.signs.changed() => {}
            }
        }
    }

    /// A sample is drawn from all the tasks, so it waits for them.
    async fn take_in_first(&mut self) -> Result<()> {
        let mut head_start = std::pin::pin!(tokio::time::sleep(HEAD_START));
        while self.intake.is_open() {
            tokio::select! {
                biased;
                () = self.shared.cancel.cancelled() => break,
                arrivals = self.intake.next() => self.store(arrivals?).await?,
                () = &mut head_start, if self.sample.is_none() => break,
            }
        }
        Ok(())
    }

    async fn store(&mut self, arrivals: Arrivals) -> Result<()> {
        self.stored = arrivals.tasks.last().map_or(self.stored, |task| task.number);
        self.lease.add(arrivals).await
    }

    async fn start_jobs(&mut self, deliver: Deliver<'_>) -> Result<()> {
        while !self.shared.cancel.is_cancelled()
            && self.failures < Batch::MOST_FAILURES
            && let Some(entry) = self.next_entry().await?
        {
            if let Some(problem) = entry.problem.clone() {
                let result = TaskResult::without_run(entry.id.clone(), Status::Failed, problem);
                self.deliver(&entry, result, deliver)?;
            } else if entry.is_settled() {
                self.done += 1;
            } else if self.is_out_of_money && !entry.has_run {
                self.deliver(&entry, TaskResult::unpaid(entry.id.clone()), deliver)?;
            } else if self.has_room() {
                self.jobs.spawn(self.shared.clone().job(entry));
            } else {
                self.page.push_front(entry);
                break;
            }
        }
        Ok(())
    }

    async fn next_entry(&mut self) -> Result<Option<Entry>> {
        while self.page.is_empty() && self.paged < self.stored {
            let mut page = self.lease.entries(self.paged).await?;
            self.paged = page.last().map_or(self.stored, |entry| entry.number);
            // A task is in the sample where its number reaches the next of so many equal shares.
            let share = |number: u32| u64::from(number) * self.tasks() / u64::from(self.stored);
            page.retain(|entry| share(entry.number) > share(entry.number - 1));
            self.page = page.into();
        }
        Ok(self.page.pop_front())
    }

    /// How many tasks are to be worked through.
    fn tasks(&self) -> u64 {
        self.sample.map_or(u64::MAX, |sample| sample.get() as u64).min(self.stored.into())
    }

    fn has_room(&mut self) -> bool {
        let (signs, running) = (self.signs.borrow(), self.jobs.len());
        if std::mem::replace(&mut self.rate_limits, signs.rate_limits) < signs.rate_limits {
            self.admission.slow_down(running);
        }
        (signs.is_warm || running <= signs.asking.len())
            && self.admission.admits(running, signs.asking.len(), signs.dearest)
    }

    fn end(&mut self, ended: Ended, deliver: Deliver<'_>) -> Result<()> {
        let Ended { entry, outcome, is_cut_short } = ended;
        self.shared.signs.send_if_modified(|signs| signs.asking.remove(&entry.number));
        let Some(outcome) = outcome else {
            self.done += 1;
            return Ok(());
        };
        let status = outcome.status;
        let spent = outcome.usd + outcome.usd_unconfirmed - entry.committed;
        // A run that was only read, or stopped halfway, says nothing of what a task costs.
        let is_whole = (status.is_final() || status.is_limit()) && !is_cut_short;
        let is_new = !spent.is_zero() || !entry.has_run;
        self.admission.ended(spent, (is_whole && is_new).then_some(outcome.usd));
        self.is_out_of_money |= is_cut_short && self.admission.is_short();
        match status {
            Status::Cancelled if self.shared.cancel.is_cancelled() => return Ok(()),
            Status::Failed => self.failures += u32::from(entry.delivered != Some(status)),
            _ => self.failures = 0,
        }
        self.deliver(&entry, TaskResult { id: entry.id.clone(), outcome }, deliver)
    }

    fn deliver(&mut self, entry: &Entry, result: TaskResult, deliver: Deliver<'_>) -> Result<()> {
        self.done += 1;
        let status = result.outcome.status;
        if entry.delivered == Some(status) {
            return Ok(());
        }
        deliver(result)?;
        self.lease.note_delivery(entry.number, status)
    }

    fn show(&mut self) {
        let (batch, usd) = (&self.shared.batch.run, self.signs.borrow().usd);
        let progress = BatchProgress { batch, tasks: self.tasks(), done: self.done, usd };
        (self.watcher)(&progress);
    }
}
