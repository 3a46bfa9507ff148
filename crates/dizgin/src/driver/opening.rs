//! Getting a driver: for a new run, for a stored one, and for a sub-agent's, which may be either.

use dizgin_core::{Body, Event, Record, Run, RunId, Start, UserMessage};
use tokio::task::JoinSet;

use super::{Driver, Setting};
use crate::journal::Lease;
use crate::perform::{Child, Conversation, now};
use crate::{ErrorKind, Journal, Result, Stored, Update};

impl Driver {
    /// Stores a new run with its task.
    pub(crate) async fn begin(
        setting: Setting,
        journal: &Journal,
        id: RunId,
        (start, spec): (Start, Body),
        task: UserMessage,
    ) -> Result<Self> {
        let (at, words) = (now(), task.text.clone());
        let mut run = Run::new(id, setting.agent.spec().clone(), start.clone(), at);
        let records =
            [Event::Started(start), Event::UserSaid(task)].map(|event| Record { at, event });
        run.apply(&records[1])?;
        let cancel = setting.cancel.clone();
        let (lease, funds) = Lease::create(journal, &run, &words, (&records, spec), cancel).await?;
        records.iter().for_each(|record| setting.show(&run, &funds, Update::Record(record)));
        Ok(Self::new(setting, lease, Stored { run, funds }))
    }

    /// Takes up a stored run, and stores the events that `going_on` gives for it.
    pub(crate) async fn take_up(
        setting: Setting,
        journal: &Journal,
        id: &RunId,
        going_on: impl FnOnce(&Run) -> Result<Vec<Event>>,
    ) -> Result<Self> {
        let (lease, stored) = Lease::take(journal, id, setting.cancel.clone()).await?;
        let events = going_on(&stored.run)?;
        let mut driver = Self::new(setting, lease, stored);
        events.into_iter().try_for_each(|event| driver.record(event))?;
        driver.catch_up().await?;
        Ok(driver)
    }

    pub(super) async fn for_child(
        setting: Setting,
        journal: &Journal,
        child: Child,
    ) -> Result<Self> {
        match journal.info(&child.id).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Self::begin(setting, journal, child.id, (child.start, child.spec), child.task).await
            }
            found => Self::take_up(setting, journal, &found?.run, |run| child.events(run)).await,
        }
    }

    fn new(setting: Setting, lease: Lease, Stored { run, funds }: Stored) -> Self {
        Self {
            conversation: Conversation::new(&setting.agent),
            setting,
            run,
            funds,
            lease,
            unsaved: Vec::new(),
            unsaved_bodies: Vec::new(),
            in_flight: JoinSet::new(),
        }
    }
}
