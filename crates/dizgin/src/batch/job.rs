//! One task's run, and what the runs tell their batch while they go on.

use std::collections::HashSet;
use std::sync::Arc;

use dizgin_core::{Billed, Charge, Event, FailureKind, Limits, Outcome, ResumeInput, Run, Usd};
use tokio::sync::watch;
use tokio::time::Instant;

use super::ChangeLimits;
use crate::journal::Entry;
use crate::perform::StopSignals;
use crate::{Agent, Approver, Delta, Error, ErrorKind, Launch, Progress, Result, RunInfo, Update};

/// What the runs have seen.
#[derive(Default)]
pub(super) struct Signs {
    /// A request has been answered, so the prefix that all runs share is in the provider's cache.
    pub(super) is_warm: bool,
    pub(super) rate_limits: u64,
    /// When requests began to fail, if none has been answered since.
    pub(super) failing_since: Option<Instant>,
    pub(super) usd: Usd,
    /// The most that any one run has cost.
    pub(super) dearest: Usd,
    /// The tasks whose runs wait for their approver.
    pub(super) asking: HashSet<u32>,
}

/// What all the jobs of a batch have in common.
pub(super) struct Shared {
    pub(super) agent: Agent,
    pub(super) batch: RunInfo,
    pub(super) limits: Limits,
    pub(super) change_limits: ChangeLimits,
    pub(super) approver: Approver,
    pub(super) new_server: bool,
    pub(super) signals: StopSignals,
    pub(super) signs: watch::Sender<Signs>,
}

/// How a job left its task.
pub(super) enum Ended {
    /// Its run has this result.
    Stopped(Box<Outcome>),
    /// Another driver has its run.
    Busy,
    /// Its run cannot begin or go on, for a reason that does not concern the others.
    Refused(Error),
}

impl Shared {
    pub(super) async fn job(self: Arc<Self>, entry: Entry) -> Result<(Entry, Ended)> {
        let ended = match self.run(&entry).await {
            Ok(outcome) => outcome.map_or(Ended::Busy, |outcome| Ended::Stopped(outcome.into())),
            Err(error) if error.kind() == ErrorKind::Store => return Err(error),
            Err(error) if error.kind() == ErrorKind::Busy => Ended::Busy,
            Err(error) => Ended::Refused(error),
        };
        Ok((entry, ended))
    }

    /// Starts a task's run, or goes on with it. One that has come to its end is only read.
    async fn run(&self, entry: &Entry) -> Result<Option<Outcome>> {
        let journal = self.agent.journal()?;
        let launch = if entry.has_run {
            if entry.status.is_some_and(|status| status.is_final() || status.is_limit()) {
                let stored = journal.load(&entry.run).await?;
                if !self.lifts_limit(&stored.run) {
                    return Ok(stored.outcome());
                }
            }
            let change = self.change_limits.clone();
            let input = ResumeInput { new_server: self.new_server, ..ResumeInput::default() };
            self.agent.resume(&entry.run).input(input).limits(move |limits| change(limits))
        } else {
            let (message, limits) = (journal.message(entry).await?, self.limits);
            let launch = self.agent.run(message).limits(move |own| *own = limits);
            launch.within(&self.batch.run, &entry.run)
        };
        self.attend(launch, entry.number).await.map(Some)
    }

    /// Whether the limit that stopped a run is the batch's total, or one that this resume changes.
    fn lifts_limit(&self, run: &Run) -> bool {
        let mut limits = run.limits();
        (self.change_limits)(&mut limits);
        let cause = run.stop().and_then(|stop| stop.cause);
        cause.is_some_and(|it| it.is_shared_wallet() || limits.differ_in(&run.limits(), it))
    }

    fn attend(&self, launch: Launch, task: u32) -> Launch {
        let (approver, signs) = (self.approver.clone(), self.signs.clone());
        let approver = Approver::person(move |pending| {
            let (approver, signs) = (approver.clone(), signs.clone());
            async move {
                let mut decision = std::pin::pin!(approver.decide(pending));
                // An answer that comes at once frees no slot.
                if let Some(decision) = futures_util::FutureExt::now_or_never(&mut decision) {
                    return decision;
                }
                signs.send_if_modified(|signs| signs.asking.insert(task));
                let decision = decision.await;
                signs.send_if_modified(|signs| signs.asking.remove(&task));
                decision
            }
        });
        let signs = self.signs.clone();
        let watcher = move |progress: &Progress<'_>| {
            signs.send_if_modified(|signs| signs.take(progress));
        };
        launch
            .approver(approver.allowing(self.approver.allowed()))
            .watch(watcher)
            .stop_on(&self.signals)
    }
}

impl Signs {
    /// Says whether there was anything to take.
    fn take(&mut self, progress: &Progress<'_>) -> bool {
        let record = match progress.update {
            Update::Record(record) => record,
            Update::Delta(Delta::Discard) => return false,
            Update::Delta(_) => return !std::mem::replace(&mut self.is_warm, true),
        };
        let Some(Charge::Settle(settlement)) = record.event.charge() else { return false };
        self.usd += settlement.spent;
        self.dearest = self.dearest.max(progress.bill.usd);
        if let Event::RequestFailed { failure, .. } = &record.event {
            self.rate_limits += u64::from(matches!(failure.kind, FailureKind::RateLimited(_)));
            self.failing_since.get_or_insert_with(Instant::now);
            // Until a server that loses requests answers again, runs go one at a time.
            self.is_warm = failure.billed == Billed::Nothing;
        } else {
            (self.failing_since, self.is_warm) = (None, true);
        }
        true
    }
}
