//! Reading a batch: its plan, its tasks, and how they stand.

use std::collections::BTreeMap;

use dizgin_core::{RunId, Spec, Status, Usd, UserMessage};
use futures_util::{Stream, TryStreamExt, stream};

use super::database::decode;
use super::listing::decode_name;
use super::store::{Row, Store};
use super::{Journal, Plan};
use crate::{BatchReport, Error, ErrorKind, Result, TaskId, TaskResult};

/// A batch's tasks with their runs, given the batch's row and id.
const TASKS: &str = "tasks LEFT JOIN runs ON runs.id = ?2 || '-' || number WHERE batch = ?1";

/// A stored task, less its message.
pub(crate) struct Entry {
    batch: Row,
    pub(crate) number: u32,
    pub(crate) id: TaskId,
    /// Why it cannot be run.
    pub(crate) problem: Option<String>,
    /// The status of the result that was last delivered for it.
    pub(crate) delivered: Option<Status>,
    /// The id that its run has, or will have.
    pub(crate) run: RunId,
    pub(crate) has_run: bool,
    /// How its run has stopped.
    pub(crate) status: Option<Status>,
    /// What its run has cost, or may have.
    pub(crate) committed: Usd,
    pub(crate) steps: u32,
}

impl Entry {
    /// Whether its run has come to its end, and that has been delivered. Only a run's records say
    /// whether a resume lifts its limit, so a limit is not known to be the end.
    pub(crate) fn is_settled(&self) -> bool {
        self.status.is_some_and(Status::is_final) && self.status == self.delivered
    }
}

impl Journal {
    /// How a batch stands.
    ///
    /// # Errors
    ///
    /// If there is no such batch.
    pub async fn batch_report(&self, batch: &RunId) -> Result<BatchReport> {
        let batch = batch.clone();
        self.worker.read(move |store| store.batch_report(&batch)).await
    }

    /// The latest result of each of a batch's tasks that has one, in the order of the tasks.
    pub fn batch_results(&self, batch: &RunId) -> impl Stream<Item = Result<TaskResult>> + use<> {
        let (journal, batch) = (self.clone(), batch.clone());
        let pages = stream::try_unfold(0, move |after| {
            let (journal, batch) = (journal.clone(), batch.clone());
            async move { journal.worker.read(move |store| store.results(&batch, after)).await }
        });
        pages.map_ok(|page| stream::iter(page.into_iter().map(Ok))).try_flatten()
    }

    /// The agent that a batch was begun with.
    ///
    /// # Errors
    ///
    /// If there is no such batch.
    pub async fn batch_spec(&self, batch: &RunId) -> Result<Spec> {
        decode(&self.body(self.plan(batch).await?.spec).await?)
    }

    pub(crate) async fn plan(&self, batch: &RunId) -> Result<Plan> {
        let batch = batch.clone();
        self.worker.read(move |store| Ok(store.batch(&batch)?.0)).await
    }

    pub(crate) async fn message(
        &self,
        &Entry { batch, number, .. }: &Entry,
    ) -> Result<UserMessage> {
        let sql = "SELECT message FROM tasks WHERE batch = ? AND number = ?";
        let read = move |store: &Store| store.select_one(sql, (batch, number), |row| row.get(0));
        let message: Option<String> = self.worker.read(read).await?;
        decode(&message.unwrap_or_default())
    }
}

impl Store {
    /// A batch's plan, and whether it has all its tasks.
    fn batch(&self, id: &RunId) -> Result<(Plan, bool)> {
        let sql = "SELECT plan, has_all_tasks FROM batches WHERE row = ?";
        let found = self.select_one(sql, [self.row(id)?], |row| row.try_into())?;
        let (plan, has_all_tasks): (String, bool) =
            found.ok_or_else(|| Error::invalid(format_args!("{id} is a run, not a batch")))?;
        Ok((decode(&plan)?, has_all_tasks))
    }

    pub(super) fn entries(&self, id: &RunId, after: u32) -> Result<Vec<Entry>> {
        let sql = format!(
            "SELECT number, tasks.id, problem, delivered, status, usd + usd_unconfirmed, steps
             FROM {TASKS} AND number > ?3 ORDER BY number LIMIT 256"
        );
        let batch = self.row(id)?;
        let rows = self.select(&sql, (batch, id.as_str(), after), |row| row.try_into())?;
        let entry = |(number, task, problem, delivered, status, committed, steps): (
            u32,
            String,
            _,
            _,
            _,
            Option<i64>,
            Option<u32>,
        )| {
            Ok(Entry {
                batch,
                number,
                id: decode(&task)?,
                problem,
                delivered: read_status(delivered)?,
                run: format!("{id}-{number}").into(),
                steps: steps.unwrap_or(0),
                has_run: committed.is_some(),
                status: read_status(status)?,
                committed: Usd::from_nanos(committed.unwrap_or(0).unsigned_abs()),
            })
        };
        rows.into_iter().map(entry).collect()
    }

    /// A page of results, and the number of its last task.
    fn results(&self, batch: &RunId, after: u32) -> Result<Option<(Vec<TaskResult>, u32)>> {
        self.batch(batch)?;
        let (mut results, mut last) = (Vec::new(), None);
        for Entry { number, id, problem, delivered, run, status, has_run, .. } in
            self.entries(batch, after)?
        {
            last = Some(number);
            results.extend(match (problem, status) {
                (Some(problem), _) => Some(TaskResult::invalid(id, problem)),
                (_, Some(_)) => match self.load(&run) {
                    Err(error) if error.kind() == ErrorKind::Unreadable => {
                        Some(TaskResult::unreadable(id, run, &self.name(error)))
                    }
                    stored => stored?.outcome().map(|outcome| TaskResult { id, outcome }),
                },
                _ => (delivered.is_some() && !has_run).then(|| TaskResult::unpaid(id)),
            });
        }
        Ok(last.map(|last| (results, last)))
    }

    pub(super) fn batch_report(&self, id: &RunId) -> Result<BatchReport> {
        let mut report = BatchReport {
            info: self.info(id)?,
            tasks: 0,
            stopped: BTreeMap::new(),
            ended_usd: Usd::ZERO,
            under_way: 0,
            invalid: 0,
            not_started: 0,
            has_all_tasks: self.batch(id)?.1,
        };
        let sql = format!("SELECT problem NOT NULL, runs.row NOT NULL, status, usd FROM {TASKS}");
        let mut query = self.database.prepare_cached(&sql)?;
        let mut rows = query.query((self.row(id)?, id.as_str()))?;
        while let Some(row) = rows.next()? {
            report.tasks += 1;
            let status = read_status(row.get(2)?)?;
            if status.is_some_and(|status| status.is_final() || status.is_limit()) {
                report.ended_usd += Usd::from_nanos(row.get::<_, i64>(3)?.unsigned_abs());
            }
            *match (row.get(0)?, row.get(1)?, status) {
                (true, ..) => &mut report.invalid,
                (_, false, _) => &mut report.not_started,
                (_, _, None) => &mut report.under_way,
                (_, _, Some(status)) => report.stopped.entry(status).or_default(),
            } += 1;
        }
        Ok(report)
    }
}

fn read_status(name: Option<String>) -> Result<Option<Status>> {
    name.as_deref().map(decode_name).transpose()
}
