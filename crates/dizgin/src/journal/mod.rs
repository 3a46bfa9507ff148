//! The journal: every run's records and wallet, in SQLite.

mod append;
mod batch_lease;
mod batches;
mod database;
mod decisions;
mod drivers;
mod eviction;
mod lease;
mod listing;
mod records;
mod store;
mod wallets;
mod worker;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use batch_lease::{Arrivals, BatchLease, NewTask, Plan};
pub(crate) use batches::Entry;
use dizgin_core::{Digest, Funds, Outcome, Record, Run, RunId};
pub(crate) use lease::Lease;
pub use listing::{Filter, Kind, RunInfo, State, Total};
pub use records::Position;
use store::Store;
use worker::Worker;

use crate::Result;

/// Where runs are kept. Clones share one connection, and any number of processes can share a file.
///
/// A run survives a crash only in a journal that is [opened](Journal::open) on a file.
#[derive(Clone)]
pub struct Journal {
    worker: Arc<Worker>,
}

/// A run as its records leave it.
#[derive(Clone, Debug)]
pub struct Stored {
    /// Its state.
    pub run: Run,
    /// Its wallets.
    pub funds: Funds,
}

impl Stored {
    /// Its result, if it has stopped.
    pub fn outcome(&self) -> Option<Outcome> {
        self.run.outcome(&self.funds.own.bill)
    }

    /// The result for a process that has recorded a decision, and cannot go on for this reason.
    pub fn waiting_outcome(&self, reason: impl Into<String>) -> Outcome {
        self.run.waiting_outcome(&self.funds.own.bill, reason)
    }
}

impl Journal {
    /// The version of the file format that this release writes.
    pub const FORMAT: u32 = database::FORMAT;

    /// Opens the store in this file, or makes one there that only its owner can read. A store of an
    /// earlier format is migrated, after which earlier releases no longer open it.
    ///
    /// # Errors
    ///
    /// If the file cannot be opened, is damaged, is something else, or is from a newer release.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::start(Store::open(Some(path.as_ref()))?)
    }

    /// A journal that ends with the process. Past [64 MiB](crate::bounds::MEMORY_JOURNAL_BYTES) it drops
    /// the runs that stopped longest ago, but never one that waits for a decision.
    ///
    /// # Errors
    ///
    /// If the system has no memory or thread to spare.
    pub fn in_memory() -> Result<Self> {
        Self::start(Store::open(None)?)
    }

    fn start(store: Store) -> Result<Self> {
        Ok(Self { worker: Worker::start(store)?.into() })
    }

    /// The store at this path and the files that come and go beside it: what tools must not read.
    pub fn files(path: &Path) -> [PathBuf; 4] {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        ["", "-wal", "-shm", drivers::SUFFIX].map(|suffix| database::beside(&path, suffix))
    }

    /// The run that a person means by an id, the start of one, or `last`.
    ///
    /// # Errors
    ///
    /// If there is none, or more than one.
    pub async fn find(&self, name: &str) -> Result<RunId> {
        let name = name.to_owned();
        self.worker.read(move |store| store.find(&name)).await
    }

    /// The runs and batches that pass a filter, the newest first.
    ///
    /// # Errors
    ///
    /// If the store cannot be read.
    pub async fn runs(&self, filter: Filter) -> Result<Vec<RunInfo>> {
        self.worker.read(move |store| store.runs(&filter)).await
    }

    /// How many runs pass a filter, and what they cost, whatever its `before` and `limit`.
    ///
    /// # Errors
    ///
    /// If the store cannot be read.
    pub async fn total(&self, filter: Filter) -> Result<Total> {
        self.worker.read(move |store| store.total(&filter)).await
    }

    /// A run's line in a list.
    ///
    /// # Errors
    ///
    /// If there is no such run.
    pub async fn info(&self, run: &RunId) -> Result<RunInfo> {
        let run = run.clone();
        self.worker.read(move |store| store.info(&run)).await
    }

    /// A run's state. Nothing before its last summary is read.
    ///
    /// # Errors
    ///
    /// If there is no such run, or its records are damaged.
    pub async fn load(&self, run: &RunId) -> Result<Stored> {
        let run = run.clone();
        self.worker.read(move |store| store.load(&run)).await
    }

    /// A run's records after a position. The default position is before the first.
    ///
    /// # Errors
    ///
    /// If there is no such run, or its records are damaged.
    pub async fn records(&self, run: &RunId, after: Position) -> Result<Vec<(Position, Record)>> {
        let run = run.clone();
        self.worker.read(move |store| store.records(store.row(&run)?, after)).await
    }

    /// A text that a record names by its hash.
    ///
    /// # Errors
    ///
    /// If the store does not have it.
    pub async fn body(&self, digest: Digest) -> Result<String> {
        self.worker.read(move |store| store.body(digest)).await
    }

    /// Asks whichever process drives a run to cancel it, and says whether one does.
    ///
    /// # Errors
    ///
    /// If there is no such run.
    pub async fn cancel(&self, run: &RunId) -> Result<bool> {
        let run = run.clone();
        self.worker.write(move |store| store.request_cancel(&run)).await
    }

    /// Deletes a run with its sub-agents' runs, or a batch with its runs. What it cost stays on any wallet above it.
    ///
    /// # Errors
    ///
    /// If there is no such run, it is being driven, or it is a sub-agent's.
    pub async fn remove(&self, run: &RunId) -> Result<()> {
        let run = run.clone();
        self.worker.write(move |store| store.remove(&run)).await
    }
}
