//! Reading a run from its workflow's history. Each activity carries the journal as it then stood,
//! and each history ends with every journal.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dizgin::{ErrorKind, Progress, Update};
use dizgin_core::{Event, Run, RunId};
use serde::de::IgnoredAny;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;

use super::Cluster;
use crate::Error;
use crate::journal::Journal;
use crate::messages::{Input, Job, Refusal, Saved};
use crate::server::{Cursor, Events, Execution};
use crate::workflow::workflow_id;

/// How long a client that waits for a run bears with a server that is restarting.
const OUTAGE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(500);

pub(super) type Watcher = Arc<dyn Fn(&Progress<'_>) + Send + Sync>;

/// How a run and its sub-agents stand.
pub(super) struct Snapshot {
    pub(super) execution: Execution,
    pub(super) saved: Saved,
    pub(super) is_going: bool,
    /// Someone has ended its workflow with Temporal's own tools. It can still be read.
    pub(super) is_terminated: bool,
}

/// Shows watchers each record once, however many journals carry it.
#[derive(Default)]
pub(super) struct Audience {
    pub(super) watchers: Vec<Watcher>,
    /// The journals as they stood before this client came, whose records are not news.
    pub(super) before: Saved,
    shown: HashMap<RunId, (Run, usize)>,
}

impl Snapshot {
    pub(super) fn journal(&self, run: &RunId) -> dizgin::Result<&Journal> {
        self.saved.journals.get(run).ok_or_else(|| no_such_run(run))
    }
}

impl Cluster {
    /// The latest that the history says of a run, which may be a sub-agent's.
    pub(super) async fn snapshot(&self, run: &RunId) -> Result<Snapshot, Error> {
        self.try_snapshot(run).await?.ok_or_else(|| no_such_run(run).into())
    }

    pub(super) async fn try_snapshot(&self, run: &RunId) -> Result<Option<Snapshot>, Error> {
        let execution = Execution { workflow_id: workflow_id(&run.root()), run_id: String::new() };
        let mut cursor = self.server.history(&execution, Events::SoFar);
        let mut snapshot =
            Snapshot { execution, saved: Saved::default(), is_going: true, is_terminated: false };
        loop {
            match self.server.read(&mut cursor).await {
                Ok(Some(events)) => {
                    for event in events {
                        self.take_in(&mut snapshot, event).await?;
                    }
                }
                Ok(None) => return Ok(Some(snapshot)),
                Err(error) => return if error.is_not_found() { Ok(None) } else { Err(error) },
            }
        }
    }

    async fn take_in(&self, snapshot: &mut Snapshot, event: Attributes) -> Result<(), Error> {
        match event {
            Attributes::WorkflowExecutionStartedEventAttributes(start) => {
                snapshot.execution.run_id = start.original_execution_run_id;
                if let Input::Saved(saved) = self.shelf.open(start.input).await? {
                    (snapshot.is_going, snapshot.saved) = (!saved.going.is_empty(), saved);
                }
            }
            Attributes::WorkflowExecutionUpdateAcceptedEventAttributes(_) => {
                snapshot.is_going = true
            }
            Attributes::WorkflowExecutionTerminatedEventAttributes(_) => {
                (snapshot.is_going, snapshot.is_terminated) = (false, true);
            }
            Attributes::ActivityTaskScheduledEventAttributes(activity) => {
                let Job::<IgnoredAny> { journal, .. } = self.shelf.open(activity.input).await?;
                snapshot.saved.journals.insert(journal.run.clone(), journal);
            }
            _ => {}
        }
        Ok(())
    }

    /// Follows a run from this history on until it stops, and gives its journal then.
    pub(super) async fn follow(
        &self,
        run: &RunId,
        mut execution: Execution,
        audience: &mut Audience,
    ) -> Result<Journal, Error> {
        loop {
            let (next, mut saved) = self.follow_history(run, &execution, audience).await?;
            if let Some(refusal) = saved.refusal {
                return Err(dizgin::Error::from(refusal).into());
            }
            if saved.going.is_empty() {
                let journal = saved.journals.remove(run).ok_or_else(|| no_such_run(run))?;
                audience.show(self, &journal).await?;
                return Ok(journal);
            }
            execution.run_id = next;
        }
    }

    /// Gives the id of the history that follows this one, and what it begins with.
    async fn follow_history(
        &self,
        run: &RunId,
        execution: &Execution,
        audience: &mut Audience,
    ) -> Result<(String, Saved), Error> {
        let events = if audience.watchers.is_empty() { Events::Last } else { Events::AsTheyCome };
        let mut cursor = self.server.history(execution, events);
        let out_of_touch = |error: Error| Error::OutOfTouch(run.clone(), error.into());
        while let Some(events) = self.read_patiently(&mut cursor).await.map_err(out_of_touch)? {
            for event in events {
                match event {
                    Attributes::ActivityTaskScheduledEventAttributes(activity) => {
                        let job: Job<IgnoredAny> = self.shelf.open(activity.input).await?;
                        audience.show(self, &job.journal).await?;
                    }
                    Attributes::WorkflowExecutionContinuedAsNewEventAttributes(next) => {
                        if let Input::Saved(saved) = self.shelf.open(next.input).await? {
                            return Ok((next.new_execution_run_id, saved));
                        }
                    }
                    Attributes::WorkflowExecutionCompletedEventAttributes(end) => {
                        let refusal: Refusal = self.shelf.open(end.result).await?;
                        return Err(Error::NotBegun(refusal.into()));
                    }
                    _ => {}
                }
            }
        }
        Err(Error::Terminated(run.clone()))
    }

    async fn read_patiently(&self, cursor: &mut Cursor) -> Result<Option<Vec<Attributes>>, Error> {
        let mut down_since = None;
        loop {
            match self.server.read(cursor).await {
                Err(error)
                    if error.is_passing()
                        && down_since.get_or_insert_with(Instant::now).elapsed() < OUTAGE =>
                {
                    tokio::time::sleep(PAUSE).await;
                }
                read => return read,
            }
        }
    }
}

impl Audience {
    async fn show(&mut self, cluster: &Cluster, journal: &Journal) -> Result<(), Error> {
        if self.watchers.is_empty() {
            return Ok(());
        }
        let (run, shown) = match self.shown.entry(journal.run.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(match self.before.journals.get(&journal.run) {
                Some(before) => (before.load(&cluster.shelf).await?, before.length),
                None => (journal.empty_run(journal.spec(&cluster.shelf).await?), 0),
            }),
        };
        for record in journal.after(*shown, &cluster.shelf).await? {
            if !matches!(record.event, Event::Started(_)) {
                run.apply(&record)?;
            }
            *shown += 1;
            let (bill, depth) = (&journal.bill, journal.origin.via.len());
            let progress = Progress { run, bill, depth, update: Update::Record(&record) };
            self.watchers.iter().for_each(|watcher| watcher(&progress));
        }
        Ok(())
    }
}

pub(super) fn no_such_run(name: impl std::fmt::Display) -> dizgin::Error {
    dizgin::Error::new(
        ErrorKind::NotFound,
        format_args!(
            "there is no run `{name}` in this Temporal namespace. `dizgin runs --temporal` lists them"
        ),
    )
}
