//! The thread that owns the database. Writes that arrive together share one synced commit.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::database::{fault, unusable};
use super::store::Store;
use crate::{ErrorKind, Result};

/// How often other processes' cancels and decisions are looked for.
const TICK: Duration = Duration::from_millis(200);
const MOST_WRITES_PER_COMMIT: usize = 1024;

/// Tells the caller of a write how it went, once it is known how the commit did.
type Answer = Box<dyn FnOnce(&Result<()>) + Send>;
/// Is told whether the transaction is sound so far, and spoils it if the store fails.
type Write = Box<dyn FnOnce(&mut Store, &mut Result<()>) -> Answer + Send>;

enum Job {
    /// Runs at once, outside the writes' transaction.
    Now(Box<dyn FnOnce(&mut Store) + Send>),
    Write(Write),
}

pub(super) struct Worker {
    /// None only while the worker is dropped.
    running: Option<(mpsc::Sender<Job>, JoinHandle<()>)>,
}

impl Worker {
    pub(super) fn start(store: Store) -> Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let thread = thread::Builder::new().name("dizgin-journal".into());
        Ok(Self {
            running: Some((jobs, thread.spawn(move || work(store, &queue)).map_err(unusable)?)),
        })
    }

    /// Reads from one snapshot of the store.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.ask(|store, answer| {
            let snapshot = store.database.unchecked_transaction().map_err(Into::into);
            answer
                .send(snapshot.and_then(|_held| read(store)).map_err(|error| store.name(error)))
                .ok();
        })
        .await
    }

    /// Hands the store a question, which it may answer later.
    pub(super) async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Store, oneshot::Sender<Result<T>>) + Send + 'static,
    ) -> Result<T> {
        let (answer, answered) = oneshot::channel();
        self.send(Job::Now(Box::new(|store| question(store, answer))));
        receive(answered).await
    }

    /// Queues a write at once. The future ends when it is on disk. A write that refuses must do so
    /// before it changes anything, since only a fault of the store undoes the transaction.
    pub(super) fn write<T: Send + 'static, F: FnOnce(&mut Store) -> Result<T> + Send + 'static>(
        &self,
        write: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let (answer, answered) = oneshot::channel();
        self.send(Job::Write(Box::new(|store, transaction| {
            let result =
                transaction.clone().and_then(|()| write(store).map_err(|error| store.name(error)));
            if let Err(error) = result.as_ref()
                && error.kind() == ErrorKind::Store
            {
                *transaction = Err(error.clone());
            }
            Box::new(|committed| drop(answer.send(committed.clone().and(result))))
        })));
        receive(answered)
    }

    /// Runs after the writes that are queued, whether or not those succeed.
    pub(super) fn in_turn(&self, job: impl FnOnce(&mut Store) + Send + 'static) {
        self.send(Job::Write(Box::new(|store, _| {
            job(store);
            Box::new(|_| {})
        })));
    }

    fn send(&self, job: Job) {
        if let Some((jobs, _)) = &self.running {
            jobs.send(job).ok();
        }
    }
}

impl Drop for Worker {
    /// Waits for the last writes, and for SQLite to fold its log into the file.
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.running.take() {
            drop(jobs);
            thread.join().ok();
        }
    }
}

async fn receive<T>(answered: oneshot::Receiver<Result<T>>) -> Result<T> {
    answered.await.unwrap_or_else(|_| Err(fault("the journal's thread has ended")))
}

fn work(mut store: Store, queue: &Receiver<Job>) {
    let mut last_tick = Instant::now();
    loop {
        let patience = if store.driven.is_empty() { Duration::MAX } else { TICK };
        let first = match queue.recv_timeout(patience) {
            Err(RecvTimeoutError::Disconnected) => return,
            first => first.ok(),
        };
        let mut writes = Vec::new();
        for job in first.into_iter().chain(queue.try_iter()).take(MOST_WRITES_PER_COMMIT) {
            match job {
                Job::Now(job) => job(&mut store),
                Job::Write(write) => writes.push(write),
            }
        }
        if !writes.is_empty() {
            commit(&mut store, writes);
        }
        store.wake_waiters();
        if last_tick.elapsed() >= TICK {
            last_tick = Instant::now();
            // A store that cannot be read says so at the next write.
            store.deliver_signals().ok();
        }
    }
}

fn commit(store: &mut Store, writes: Vec<Write>) {
    let command =
        |store: &Store, sql| store.execute(sql, []).map(drop).map_err(|error| store.name(error));
    let mut transaction = command(store, "BEGIN IMMEDIATE");
    let answers: Vec<_> = writes.into_iter().map(|write| write(store, &mut transaction)).collect();
    let committed = transaction.and_then(|()| command(store, "COMMIT"));
    if committed.is_err() {
        // SQLite has often undone the transaction already.
        command(store, "ROLLBACK").ok();
    }
    answers.into_iter().for_each(|answer| answer(&committed));
}
