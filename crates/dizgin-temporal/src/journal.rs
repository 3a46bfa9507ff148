//! A run's records as a chain of pages on the shelf, and a short tail that travels with the work.

use std::sync::Arc;

use dizgin::{Kind, RunInfo, State};
use dizgin_core::text::clip;
use dizgin_core::{Bill, Digest, Event, Raw, Record, Run, RunId, Spec, Start, Timestamp};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::shelf::Shelf;

/// Each activity carries the tail, and each page costs a write. This size balances the two.
const TAIL_BYTES: usize = 16 << 10;

/// All that a worker needs to act for a run that it has never seen. It does not grow with the run.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Journal {
    pub(crate) run: RunId,
    pub(crate) origin: Origin,
    pub(crate) start: Start,
    pub(crate) started_at: Timestamp,
    pub(crate) updated_at: Timestamp,
    /// The start of the task, for lists.
    task: String,
    /// What the run has cost, with its sub-agents.
    pub(crate) bill: Bill,
    /// How many records there are.
    pub(crate) length: usize,
    tail: Page,
}

/// How a worker finds a run's agent and its pages.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// The run whose workflow this is: the same one, or the one above all sub-agents.
    pub(crate) root: RunId,
    /// Where on the shelf the variant of the root's agent is, unless it is the plain one.
    pub(crate) variant: Option<Digest>,
    /// The sub-agent tools that lead from the root's agent to this run's.
    pub(crate) via: Vec<Arc<str>>,
}

/// Some records, each encoded once, and the page before them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Page {
    previous: Option<Digest>,
    records: Vec<Raw>,
}

/// What rebuilds a [`Run`]: its spec, and its records from the last summary on.
#[derive(Serialize, Deserialize)]
pub(crate) struct Recent {
    spec: Arc<Spec>,
    records: Vec<Record>,
}

impl Journal {
    pub(crate) fn new(run: RunId, origin: Origin, start: Start, task: &str, at: Timestamp) -> Self {
        let task = clip(task, RunInfo::TASK_BYTES).into();
        let started = Record { at, event: Event::Started(start.clone()) };
        let tail = Page { previous: None, records: vec![Raw::of(&started)] };
        Self {
            run,
            origin,
            start,
            started_at: at,
            updated_at: at,
            task,
            bill: Bill::default(),
            length: 1,
            tail,
        }
    }

    pub(crate) fn push(&mut self, record: &Record) {
        self.tail.records.push(Raw::of(record));
        (self.length, self.updated_at) = (self.length + 1, record.at);
    }

    /// The line in a list of the run that these records make.
    pub(crate) fn info(&self, run: &Run) -> RunInfo {
        RunInfo {
            run: self.run.clone(),
            kind: if self.start.sub_agent.is_some() { Kind::SubAgent } else { Kind::Run },
            status: run.stop().map_or(State::Running, |stop| State::Stopped(stop.status)),
            agent: self.start.agent.clone(),
            task: self.task.clone(),
            started: self.started_at,
            updated: self.updated_at,
            steps: run.steps(),
            max_usd: run.limits().max_usd,
            bill: self.bill,
            parent: self.start.parent.clone(),
        }
    }

    pub(crate) fn tail_is_full(&self) -> bool {
        self.tail.records.iter().map(|record| record.get().len()).sum::<usize>() > TAIL_BYTES
    }

    pub(crate) fn tail(&self) -> Page {
        self.tail.clone()
    }

    /// Starts a new tail, now that the old one is on the shelf under this hash.
    pub(crate) fn turn_page(&mut self, stored: Digest) {
        self.tail = Page { previous: Some(stored), records: Vec::new() };
    }

    /// The records after the first `known`.
    pub(crate) async fn after(&self, known: usize, shelf: &Shelf) -> Result<Vec<Record>, Error> {
        let wanted = self.length.saturating_sub(known);
        self.read_back(shelf, |newest_first| newest_first.len() == wanted).await
    }

    pub(crate) async fn recent(&self, shelf: &Shelf) -> Result<Recent, Error> {
        let reaches_summary = |newest_first: &[Record]| {
            matches!(newest_first.last(), Some(Record { event: Event::Summarised { .. }, .. }))
        };
        let mut records = self.read_back(shelf, reaches_summary).await?;
        records.retain(|record| !matches!(record.event, Event::Started(_)));
        Ok(Recent { spec: self.spec(shelf).await?, records })
    }

    pub(crate) async fn spec(&self, shelf: &Shelf) -> Result<Arc<Spec>, Error> {
        shelf.get_json(&self.origin.root, self.start.spec).await
    }

    /// The run as it was after its first record.
    pub(crate) fn empty_run(&self, spec: Arc<Spec>) -> Run {
        Run::new(self.run.clone(), spec, self.start.clone(), self.started_at)
    }

    pub(crate) fn replay(&self, Recent { spec, records }: Recent) -> Result<Run, Error> {
        let mut run = self.empty_run(spec);
        records.iter().try_for_each(|record| run.apply(record))?;
        Ok(run)
    }

    pub(crate) async fn load(&self, shelf: &Shelf) -> Result<Run, Error> {
        self.replay(self.recent(shelf).await?)
    }

    /// Reads from the end until there are enough records, and gives them oldest first.
    async fn read_back(
        &self,
        shelf: &Shelf,
        is_enough: impl Fn(&[Record]) -> bool,
    ) -> Result<Vec<Record>, Error> {
        let (mut records, mut page) = (Vec::new(), self.tail());
        while !is_enough(&records) {
            match (page.records.pop(), page.previous) {
                (Some(record), _) => records.push(dizgin_core::decode(record.get().as_bytes())?),
                (None, Some(previous)) => {
                    page = shelf.get_json(&self.origin.root, previous).await?
                }
                (None, None) => break,
            }
        }
        records.reverse();
        Ok(records)
    }
}
