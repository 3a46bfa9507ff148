//! The right to drive one batch, and the only way to change it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use dizgin_core::text::clip;
use dizgin_core::{Body, Digest, Limits, Raw, RunId, Servers, Status, Usd};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::append::Heading;
use super::batches::Entry;
use super::database::{private_file, unusable};
use super::listing::{Kind, named};
use super::store::{Row, Store};
use super::wallets::stored;
use super::{Journal, Lease, State};
use crate::perform::now;
use crate::{Agent, Batch, BatchReport, Error, Result, RunInfo};

/// What a batch keeps of how it was asked for.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) agent: String,
    pub(crate) spec: Digest,
    pub(crate) limits: Limits,
    pub(crate) total: Usd,
    pub(crate) jobs: NonZeroUsize,
    pub(crate) is_sample: bool,
    /// Where its tasks may be sent. Format 1 does not say.
    #[serde(default)]
    pub(crate) servers: Servers,
}

impl Plan {
    pub(crate) fn of(agent: &Agent) -> Self {
        Self {
            agent: agent.spec().name.clone(),
            spec: agent.stored_spec().digest,
            limits: agent.limits(),
            total: Usd::ZERO,
            jobs: Batch::DEFAULT_JOBS,
            is_sample: false,
            servers: Servers::new(),
        }
    }
}

/// Tasks that are stored together.
pub(crate) struct Arrivals {
    pub(crate) tasks: Vec<NewTask>,
    pub(crate) is_last: bool,
}

pub(crate) struct NewTask {
    pub(crate) number: u32,
    pub(crate) id: Raw,
    /// Its message, or why it has none.
    pub(crate) message: Result<Raw, String>,
}

/// While this lives, no other driver can have the batch.
pub(crate) struct BatchLease {
    lease: Lease,
    id: RunId,
    /// The number of its last task when it was taken up.
    pub(crate) last_task: u32,
    /// A commit takes milliseconds, and a kill within them would have results delivered twice. So
    /// each delivery is first noted in this file, which takes one system call.
    deliveries: Option<File>,
}

impl BatchLease {
    /// Takes up a batch under this plan. A new one comes with its name, its key and its agent.
    pub(crate) async fn take(
        journal: &Journal,
        id: RunId,
        plan: Plan,
        new: Option<(String, Option<String>, Body)>,
        cancel: CancellationToken,
    ) -> Result<Self> {
        let mut lease = Lease::new(journal);
        let (batch, claim) = (id.clone(), lease.claim(cancel));
        let taken = journal.worker.write(move |store| {
            if let Some((name, key, spec)) = new {
                store.create_batch(&batch, &plan, &name, key, &spec)?;
            }
            let row = store.take_up(&batch, claim)?;
            let sql = "UPDATE runs SET status = NULL, cap = ? WHERE row = ?";
            store.execute(sql, (stored(plan.total.nanos()), row))?;
            store.execute(
                "UPDATE batches SET plan = ? WHERE row = ?",
                (Raw::of(&plan).get(), row),
            )?;
            let sql = "SELECT coalesce(max(number), 0) FROM tasks WHERE batch = ?";
            let last_task = store.select_one(sql, [row], |row| row.get(0))?;
            Ok((row, last_task.unwrap_or(0), store.open_deliveries(&batch, row)?))
        });
        let (row, last_task, deliveries) = taken.await?;
        lease.row = row;
        Ok(Self { lease, id, last_task, deliveries })
    }

    pub(crate) async fn add(&self, Arrivals { tasks, is_last }: Arrivals) -> Result<()> {
        let row = self.lease.row;
        let added = self.lease.journal().worker.write(move |store| {
            for NewTask { number, id, message } in tasks {
                let sql = "INSERT INTO tasks (batch, number, id, problem, message) VALUES (?, ?, ?, ?, ?)";
                let (problem, message) = (message.as_ref().err(), message.as_ref().map(Raw::get).ok());
                store.execute(sql, (row, number, id.get(), problem, message))?;
            }
            store.execute("UPDATE batches SET has_all_tasks = ? WHERE row = ?", (is_last, row))
        });
        added.await.map(drop)
    }

    /// A page of the tasks after this number.
    pub(crate) async fn entries(&self, after: u32) -> Result<Vec<Entry>> {
        let id = self.id.clone();
        self.lease.journal().worker.read(move |store| store.entries(&id, after)).await
    }

    pub(crate) fn note_delivery(&mut self, task: u32, status: Status) -> Result<()> {
        if let Some(file) = &mut self.deliveries {
            file.write_all(format!("{task} {status}\n").as_bytes()).map_err(unusable)?;
        }
        let row = self.lease.row;
        // The file covers the time until this commit, and the case that it fails.
        drop(self.lease.journal().worker.write(move |store| store.delivered(row, task, status)));
        Ok(())
    }

    /// Stores why a task's run cannot begin.
    pub(crate) async fn mark_invalid(&self, task: u32, problem: String) -> Result<()> {
        let (sql, row) =
            ("UPDATE tasks SET problem = ? WHERE batch = ? AND number = ?", self.lease.row);
        let worker = &self.lease.journal().worker;
        worker.write(move |store| store.execute(sql, (problem, row, task))).await.map(drop)
    }

    /// Stores how the batch has stopped, and frees it.
    pub(crate) async fn finish(
        self,
        status: impl FnOnce(&BatchReport) -> State + Send + 'static,
    ) -> Result<BatchReport> {
        let (id, row) = (self.id, self.lease.row);
        let finished = self.lease.journal().worker.write(move |store| {
            let mut report = store.batch_report(&id)?;
            let sql = "UPDATE runs SET status = ?1, updated = ?2,
                       steps = (SELECT coalesce(sum(steps), 0) FROM runs WHERE parent = ?3) WHERE row = ?3";
            store.execute(sql, (status(&report).to_string(), stored(now().0), row))?;
            store.let_go(row)?;
            store.forget_deliveries(&id);
            report.info = store.info(&id)?;
            Ok(report)
        });
        finished.await
    }
}

impl Store {
    fn create_batch(
        &self,
        id: &RunId,
        plan: &Plan,
        name: &str,
        key: Option<String>,
        spec: &Body,
    ) -> Result<()> {
        let key = key.map(|key| *Digest::of(key).as_bytes());
        let sql = "SELECT id FROM batches JOIN runs USING (row)
                   WHERE key = ? AND NOT plan ->> 'is_sample' ORDER BY row DESC LIMIT 1";
        if let Some(earlier) = self.select_one(sql, [key], |row| row.get::<_, String>(0))? {
            refuse_if_unfinished(&self.batch_report(&earlier.into())?)?;
        }
        self.create(&Heading {
            id: id.clone(),
            kind: Kind::Batch,
            parent: None,
            agent: plan.agent.clone(),
            task: clip(name, RunInfo::TASK_BYTES).into(),
            at: now(),
            cap: plan.total,
        })?;
        let row = self.row(id)?;
        self.keep_body(row, spec)?;
        self.execute("INSERT INTO batches (row, key, plan) VALUES (?, ?, '')", (row, key)).map(drop)
    }

    /// A task that has had a run no longer needs a copy of its message.
    fn delivered(&self, batch: Row, task: u32, status: Status) -> Result<()> {
        let sql =
            "UPDATE tasks SET delivered = ?3, message = iif(?3 = 'budget_limit', message, NULL)
                   WHERE batch = ?1 AND number = ?2";
        self.execute(sql, (batch, task, status.to_string())).map(drop)
    }

    fn deliveries_path(&self, batch: &RunId) -> Option<PathBuf> {
        Some(self.drivers.folder.as_ref()?.join(format!("{batch}.delivered")))
    }

    /// Enters the deliveries that a dead driver noted, and opens their file for more.
    fn open_deliveries(&self, batch: &RunId, row: Row) -> Result<Option<File>> {
        let Some(path) = self.deliveries_path(batch) else { return Ok(None) };
        let file = private_file().read(true).open(path).map_err(unusable)?;
        for line in BufReader::new(&file).lines().map_while(io::Result::ok) {
            // A power cut can leave the last line torn.
            if let Some((task, status)) = line.split_once(' ')
                && let (Ok(task), Ok(status)) = (task.parse(), named(status))
            {
                self.delivered(row, task, status)?;
            }
        }
        Ok(Some(file))
    }

    pub(super) fn forget_deliveries(&self, batch: &RunId) {
        self.deliveries_path(batch).map(fs::remove_file);
    }
}

fn refuse_if_unfinished(report: &BatchReport) -> Result<()> {
    let id = &report.info.run;
    let advice = match report.info.status {
        State::Running => "is going on. Wait for it".into(),
        State::Stopped(_) | State::Sample if !report.is_unfinished() => return Ok(()),
        _ => format!(
            "is unfinished. Go on with `dizgin resume {id}`, or drop it with `dizgin rm {id}`"
        ),
    };
    Err(Error::invalid(format_args!("the same work was begun as the batch {id}, which {advice}")))
}
