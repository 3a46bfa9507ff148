//! The right to drive one run, and the only way to add to its records.

use std::sync::atomic::{AtomicU64, Ordering};

use dizgin_core::text::clip;
use dizgin_core::{Body, Funds, Record, Run, RunId, Timestamp, Usd};
use tokio_util::sync::CancellationToken;

use super::append::{Entries, Heading, Saved};
use super::listing::{Kind, RunInfo};
use super::store::Row;
use super::wallets::Waiter;
use super::{Journal, Stored};
use crate::Result;

/// While this lives, no other driver can have the run.
pub(crate) struct Lease {
    journal: Journal,
    pub(super) row: Row,
    /// Tells this lease from a later one on the same run.
    pub(super) ticket: u64,
    is_held: bool,
}

impl Lease {
    /// Made before the store is asked, so that a caller who stops waiting still frees the run.
    pub(super) fn new(journal: &Journal) -> Self {
        static TICKETS: AtomicU64 = AtomicU64::new(0);
        let ticket = TICKETS.fetch_add(1, Ordering::Relaxed);
        Self { journal: journal.clone(), row: 0, ticket, is_held: true }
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
        let (entries, ticket) = (Entries::new(run, records, vec![spec]), lease.ticket);
        let created = journal.worker.write(move |store| {
            store.create(&heading)?;
            let row = store.take_up(&heading.id, ticket, cancel)?;
            Ok((row, store.append(row, entries)?.funds))
        });
        let (row, funds) = created.await?;
        lease.row = row;
        Ok((lease, funds))
    }

    /// Takes up a stored run.
    pub(crate) async fn take(
        journal: &Journal,
        run: &RunId,
        cancel: CancellationToken,
    ) -> Result<(Self, Stored)> {
        let mut lease = Self::new(journal);
        let (id, ticket) = (run.clone(), lease.ticket);
        lease.row = journal.worker.write(move |store| store.take_up(&id, ticket, cancel)).await?;
        Ok((lease, journal.load(run).await?))
    }

    pub(crate) fn journal(&self) -> &Journal {
        &self.journal
    }

    /// Puts records on disk. If they leave the run stopped, that frees it in the same commit.
    pub(crate) async fn append(
        &mut self,
        run: &Run,
        records: &[Record],
        bodies: Vec<Body>,
    ) -> Result<Saved> {
        let (entries, row) = (Entries::new(run, records, bodies), self.row);
        let is_last = run.stop().is_some();
        let saved = self.journal.worker.write(move |store| {
            let saved = store.append(row, entries)?;
            if is_last {
                store.let_go(row)?;
            }
            Ok(saved)
        });
        let saved = saved.await?;
        self.is_held = !is_last;
        Ok(saved)
    }

    /// Waits until this much is left in the run's wallets, or can no longer be.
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
