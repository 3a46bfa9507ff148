//! Working through a batch: tasks in, jobs started as money and slots allow, results out.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use dizgin_core::{Cause, Interrupt, Outcome, Status};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::admission::Admission;
use super::intake::Intake;
use super::job::{Ended, Shared, Signs};
use super::{Batch, BatchProgress, BatchReport, TaskResult, Watcher};
use crate::journal::{Arrivals, BatchLease, Entry, Plan};
use crate::{CancellationToken, Result, State};

/// How long the tasks that are on their way are stored before any run starts.
const HEAD_START: Duration = Duration::from_millis(250);
/// Each such run can leave nearly its whole cap unconfirmed.
const MOST_LOSSES: u32 = 2;

type Deliver<'a> = &'a mut (dyn FnMut(TaskResult) -> Result<()> + Send);

pub(super) struct Dispatch {
    shared: Arc<Shared>,
    lease: BatchLease,
    intake: Intake,
    watchers: Vec<Watcher>,
    /// Drains the runs when the batch itself fails.
    failed: CancellationToken,
    admission: Admission,
    signs: watch::Receiver<Signs>,
    sample: Option<NonZeroUsize>,
    /// The next tasks, and the number of the last one that has been read from the store.
    page: VecDeque<Entry>,
    paged: u32,
    /// The number of the last task in the store.
    stored: u32,
    jobs: JoinSet<Result<(Entry, Ended)>>,
    done: u64,
    rate_limits: u64,
    failures: u32,
    /// How many runs in a row have had no reply to requests that may have been billed.
    losses: u32,
    /// The provider will fail every further run, so none is started.
    is_halted: bool,
    has_refused_run: bool,
    is_out_of_money: bool,
}

impl Dispatch {
    pub(super) async fn new(batch: Batch, lease: BatchLease, plan: &Plan) -> Result<Self> {
        let Batch {
            agent,
            id,
            tasks,
            sample,
            change_limits,
            approver,
            watchers,
            new_server,
            signals,
            ..
        } = batch;
        let failed = CancellationToken::new();
        let signals = signals.with(Interrupt::Drain, &failed);
        let batch = agent.journal()?.info(&id).await?;
        let admission = Admission::new(plan, &agent.spec().model, batch.bill.committed());
        let (sender, signs) = watch::channel(Signs { usd: batch.bill.usd, ..Signs::default() });
        let limits = plan.limits;
        let shared = Shared {
            agent,
            batch,
            limits,
            change_limits,
            approver,
            new_server,
            signals,
            signs: sender,
        };
        Ok(Self {
            shared: shared.into(),
            stored: lease.last_task,
            lease,
            intake: Intake::new(tasks),
            watchers,
            failed,
            admission,
            signs,
            sample,
            page: VecDeque::new(),
            paged: 0,
            jobs: JoinSet::new(),
            done: 0,
            rate_limits: 0,
            failures: 0,
            losses: 0,
            is_halted: false,
            has_refused_run: false,
            is_out_of_money: false,
        })
    }

    pub(super) async fn run(mut self, deliver: Deliver<'_>) -> Result<BatchReport> {
        if let Err(error) = self.work(deliver).await {
            self.failed.cancel();
            while self.jobs.join_next().await.is_some() {}
            return Err(error);
        }
        let is_cancelled = self.is_interrupted();
        let Self { has_refused_run, is_out_of_money, sample, .. } = self;
        let status = move |report: &BatchReport| match report.worst() {
            _ if is_cancelled => State::Stopped(Status::Cancelled),
            _ if has_refused_run || report.count(Status::Failed) > 0 => {
                State::Stopped(Status::Failed)
            }
            _ if is_out_of_money => State::Stopped(Status::BudgetLimit),
            _ if sample.is_some() && report.not_started > 0 => State::Sample,
            worst => State::Stopped(worst),
        };
        self.lease.finish(status).await
    }

    async fn work(&mut self, deliver: Deliver<'_>) -> Result<()> {
        let signals = self.shared.signals.clone();
        self.take_in_first().await?;
        loop {
            self.start_jobs(deliver).await?;
            self.show();
            let is_listening = self.intake.is_open() && !self.is_interrupted();
            if self.jobs.is_empty() && !is_listening {
                return Ok(());
            }
            tokio::select! {
                biased;
                Some(ended) = self.jobs.join_next() => self.end(ended??, deliver).await?,
                () = signals.beyond(None), if is_listening => {}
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
                () = self.shared.signals.beyond(None) => break,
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
        while !self.is_interrupted()
            && !self.is_halted
            && let Some(entry) = self.next_entry().await?
        {
            if let Some(problem) = entry.problem.clone() {
                let result = TaskResult::invalid(entry.id.clone(), problem);
                self.deliver(&entry, result, deliver)?;
            } else if entry.is_settled() {
                self.done += 1;
            } else if !entry.has_run && self.has_no_money() {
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

    fn is_interrupted(&self) -> bool {
        self.shared.signals.current().is_some()
    }

    fn has_no_money(&mut self) -> bool {
        self.is_out_of_money |= self.jobs.is_empty() && self.admission.is_kept_for_waiting();
        self.is_out_of_money
    }

    fn has_room(&mut self) -> bool {
        let (signs, running) = (self.signs.borrow(), self.jobs.len());
        if std::mem::replace(&mut self.rate_limits, signs.rate_limits) < signs.rate_limits {
            self.admission.slow_down(running);
        }
        (signs.is_warm || running <= signs.asking.len())
            && self.admission.admits(running, signs.asking.len(), signs.dearest)
    }

    async fn end(&mut self, (entry, ended): (Entry, Ended), deliver: Deliver<'_>) -> Result<()> {
        self.shared.signs.send_if_modified(|signs| signs.asking.remove(&entry.number));
        let id = entry.id.clone();
        let result = match ended {
            Ended::Busy => {
                self.done += 1;
                return Ok(());
            }
            Ended::Refused(why) if entry.has_run => {
                self.has_refused_run = true;
                TaskResult::unreadable(id, entry.run.clone(), &why)
            }
            Ended::Refused(why) => {
                self.lease.mark_invalid(entry.number, why.to_string()).await?;
                TaskResult::invalid(id, why.to_string())
            }
            Ended::Stopped(outcome) => {
                self.account_for(&entry, &outcome);
                if outcome.status == Status::Cancelled && self.is_interrupted() {
                    return Ok(());
                }
                self.note_failure(&entry, &outcome);
                TaskResult { id, outcome: *outcome }
            }
        };
        self.deliver(&entry, result, deliver)
    }

    fn account_for(&mut self, entry: &Entry, outcome: &Outcome) {
        let (status, is_cut_short) = (outcome.status, outcome.cause == Some(Cause::TotalUsd));
        let spent = outcome.usd + outcome.usd_unconfirmed - entry.committed;
        // A run that was only read, or stopped halfway, says nothing of what a task costs.
        let is_whole = (status.is_final() || status.is_limit()) && !is_cut_short;
        let is_new = !spent.is_zero() || !entry.has_run;
        self.admission.ended(spent, (is_whole && is_new).then_some(outcome.usd));
        if status == Status::Waiting {
            self.admission.waits(outcome.usd, outcome.steps);
        }
        self.is_out_of_money |= is_cut_short && self.admission.is_short();
    }

    /// Halts the batch when the fault is not in its tasks: the account is empty, an outage has
    /// outlasted `retry_minutes`, a few runs in a row have lost all their requests, or many have failed.
    fn note_failure(&mut self, entry: &Entry, outcome: &Outcome) {
        self.failures = match outcome.status {
            Status::Failed => self.failures + u32::from(entry.delivered != Some(Status::Failed)),
            _ => 0,
        };
        let has_lost_money = outcome.usd + outcome.usd_unconfirmed > entry.committed
            && !outcome.usd_unconfirmed.is_zero();
        self.losses = match outcome.cause {
            Some(Cause::Outage | Cause::MaxUsd)
                if has_lost_money && outcome.steps == entry.steps =>
            {
                self.losses + 1
            }
            _ if outcome.steps > entry.steps => 0,
            _ => self.losses,
        };
        let patience = self.shared.limits.retry_time();
        let failing_for = self.signs.borrow().failing_since.map(|since| since.elapsed());
        let has_outlasted = !patience.is_zero() && failing_for >= Some(patience);
        self.is_halted |= self.failures >= Batch::MOST_FAILURES
            || self.losses >= MOST_LOSSES
            || outcome.cause == Some(Cause::Billing)
            || outcome.cause == Some(Cause::Outage) && has_outlasted;
    }

    fn deliver(&mut self, entry: &Entry, result: TaskResult, deliver: Deliver<'_>) -> Result<()> {
        self.done += 1;
        let Outcome { run, status, cause, usd, usd_unconfirmed, steps, .. } = &result.outcome;
        let has_begun = !entry.has_run && *run == entry.run;
        let has_gone_on =
            has_begun || *steps > entry.steps || *usd + *usd_unconfirmed > entry.committed;
        // What halts a batch is told each time.
        let halts = self.is_halted && matches!(cause, Some(Cause::Billing | Cause::Outage));
        let status = *status;
        if entry.delivered == Some(status) && !has_gone_on && !halts {
            return Ok(());
        }
        deliver(result)?;
        self.lease.note_delivery(entry.number, status)
    }

    fn show(&mut self) {
        let (batch, usd) = (&self.shared.batch.run, self.signs.borrow().usd);
        let progress = BatchProgress { batch, tasks: self.tasks(), done: self.done, usd };
        for watcher in &mut self.watchers {
            // The panic has been reported by its hook, and says nothing about the batch.
            catch_unwind(AssertUnwindSafe(|| watcher(&progress))).ok();
        }
    }
}
