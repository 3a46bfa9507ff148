//! One task's run, and what the runs tell their batch while they go on.

use std::collections::HashSet;
use std::sync::Arc;

use dizgin_core::{Charge, Event, FailureKind, Limits, Outcome, Status, Usd};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::ChangeLimits;
use crate::journal::Entry;
use crate::{Agent, Approver, ErrorKind, Launch, Progress, Result, RunInfo, Stored, Update};

/// What the runs have seen.
#[derive(Default)]
pub(super) struct Signs {
    /// A request has been answered, so the prefix that all runs share is in the provider's cache.
    pub(super) is_warm: bool,
    pub(super) rate_limits: u64,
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
    pub(super) cancel: CancellationToken,
    pub(super) signs: watch::Sender<Signs>,
}

/// How a job left its task.
pub(super) struct Ended {
    pub(super) entry: Entry,
    /// None if another driver has the run.
    pub(super) outcome: Option<Outcome>,
    /// The run stopped because the batch's money ran out.
    pub(super) is_cut_short: bool,
}

impl Shared {
    /// Starts a task's run, or goes on with it. One that has come to its end is only read.
    pub(super) async fn job(self: Arc<Self>, entry: Entry) -> Result<Ended> {
        let journal = self.agent.journal()?;
        let launch = if entry.has_run {
            if entry.status.is_some_and(|status| status.is_final() || status.is_limit()) {
                let stored = journal.load(&entry.run).await?;
                if !is_cut_short(&stored) {
                    return Ok(Ended { entry, outcome: stored.outcome(), is_cut_short: false });
                }
            }
            let change = self.change_limits.clone();
            self.agent.resume(&entry.run).limits(move |limits| change(limits))
        } else {
            let (message, limits) = (journal.message(&entry).await?, self.limits);
            let launch = self.agent.run(message).limits(move |own| *own = limits);
            launch.within(&self.batch.run, &entry.run)
        };
        let outcome = match self.attend(launch, entry.number).await {
            Err(error) if error.kind() == ErrorKind::Busy => None,
            outcome => Some(outcome?),
        };
        let is_cut_short = outcome.as_ref().is_some_and(|it| it.status == Status::BudgetLimit)
            && is_cut_short(&journal.load(&entry.run).await?);
        Ok(Ended { entry, outcome, is_cut_short })
    }

    fn attend(&self, launch: Launch, task: u32) -> Launch {
        let (approver, signs) = (self.approver.clone(), self.signs.clone());
        let approver = Approver::new(move |pending| {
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
        launch.approver(approver).watch(watcher).cancel_on(&self.cancel)
    }
}

impl Signs {
    /// Says whether there was anything to take.
    fn take(&mut self, progress: &Progress<'_>) -> bool {
        let Update::Record(record) = progress.update else {
            return !std::mem::replace(&mut self.is_warm, true);
        };
        let Some(Charge::Settle(settlement)) = record.event.charge() else { return false };
        self.usd += settlement.spent;
        self.dearest = self.dearest.max(progress.bill.usd);
        if let Event::RequestFailed { failure, .. } = &record.event {
            self.rate_limits += u64::from(matches!(failure.kind, FailureKind::RateLimited(_)));
        }
        true
    }
}

fn is_cut_short(stored: &Stored) -> bool {
    stored.run.stop().is_some_and(|stop| stop.from_above)
}
