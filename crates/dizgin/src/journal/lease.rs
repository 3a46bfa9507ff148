//! The right to drive one run, and the only way to add to its records.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dizgin_core::text::clip;
use dizgin_core::{Body, Event, Funds, Record, Run, RunId, Status, Timestamp, Usd};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::append::{Entries, Heading, Saved};
use super::listing::{Kind, RunInfo};
use super::store::{Claim, Row};
use super::wallets::Waiter;
use super::{Journal, Position, Stored};
use crate::Result;

/// While this lives, no other driver can have the run.
pub(crate) struct Lease {
    journal: Journal,
    pub(super) row: Row,
    ticket: u64,
    changed: Arc<Notify>,
    /// The position of the last record that its holder knows.
    end: Position,
    is_held: bool,
}

impl Lease {
    /// Made before the store is asked, so that a caller who stops waiting still frees the run.
    pub(super) fn new(journal: &Journal) -> Self {
        static TICKETS: AtomicU64 = AtomicU64::new(0);
        let ticket = TICKETS.fetch_add(1, Ordering::Relaxed);
        let (changed, end) = Default::default();
        Self { journal: journal.clone(), row: 0, ticket, changed, end, is_held: true }
    }

    pub(super) fn claim(&self, cancel: CancellationToken) -> Claim {
        Claim { ticket: self.ticket, cancel, changed: self.changed.clone() }
    }

    /// Stores a new run with its first records.
    pub(crate) async fn create(
        journal: &Journal,
        run: &Run,
        task: &str,
        (records, spec): (&[Record], Body),
        cancel: CancellationToken,
    ) -> Result<(Self, Funds)> {
        let mut lease = Self::new(journal);
        let start = run.start();
        let heading = Heading {
            id: run.id().clone(),
            kind: if start.sub_agent.is_some() { Kind::SubAgent } else { Kind::Run },
            parent: start.parent.clone(),
            agent: start.agent.clone(),
            task: clip(task, RunInfo::TASK_BYTES).into(),
            at: records.first().map_or(Timestamp::default(), |record| record.at),
            cap: start.limits.max_usd,
        };
        let (entries, claim) = (Entries::new(run, records, vec![spec]), lease.claim(cancel));
        let created = journal.worker.write(move |store| {
            store.create(&heading)?;
            let row = store.take_up(&heading.id, claim)?;
            Ok((row, store.append(row, Position::default(), entries)?))
        });
        let (row, saved) = created.await?;
        (lease.row, lease.end) = (row, saved.end);
        Ok((lease, saved.funds))
    }

    /// Takes up a stored run.
    pub(crate) async fn take(
        journal: &Journal,
        run: &RunId,
        cancel: CancellationToken,
    ) -> Result<(Self, Stored)> {
        let mut lease = Self::new(journal);
        let (id, claim) = (run.clone(), lease.claim(cancel));
        lease.row = journal.worker.write(move |store| store.take_up(&id, claim)).await?;
        let id = run.clone();
        let (stored, end) = journal.worker.read(move |store| store.load_with_end(&id)).await?;
        lease.end = end;
        Ok((lease, stored))
    }

    pub(crate) fn is_held(&self) -> bool {
        self.is_held
    }

    /// Ends when someone else may have added a record. The next [`Lease::append`] gives it.
    pub(crate) async fn changed(&self) {
        self.changed.notified().await;
    }

    pub(crate) fn journal(&self) -> &Journal {
        &self.journal
    }

    /// Puts records on disk. If they leave the run stopped, that frees it in the same commit,
    /// unless it has stopped to wait for a decision that has just come.
    pub(crate) async fn append(
        &mut self,
        run: &Run,
        records: &[Record],
        bodies: Vec<Body>,
    ) -> Result<Saved> {
        let (entries, row, end) = (Entries::new(run, records, bodies), self.row, self.end);
        let status = run.stop().map(|stop| stop.status);
        let saved = self.journal.worker.write(move |store| {
            let saved = store.append(row, end, entries)?;
            let mut others = saved.from_others.iter();
            let is_decided = others.any(|record| matches!(record.event, Event::Decided { .. }));
            let is_last = status.is_some_and(|status| status != Status::Waiting || !is_decided);
            if is_last {
                store.let_go(row)?;
            }
            Ok((saved, is_last))
        });
        let (saved, is_last) = saved.await?;
        (self.end, self.is_held) = (saved.end, !is_last);
        Ok(saved)
    }

    /// Waits until this much is left in the run's shared wallets, or can no longer be.
    pub(crate) async fn await_funds(&self, funds: &Funds, need: Usd) -> Result<Funds> {
        let (row, own) = (self.row, funds.own);
        let worker = &self.journal.worker;
        worker
            .ask(move |store, answer| store.waiters.push_back(Waiter { row, own, need, answer }))
            .await
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.is_held {
            let ticket = self.ticket;
            self.journal.worker.in_turn(move |store| store.end_lease(ticket));
        }
    }
}
