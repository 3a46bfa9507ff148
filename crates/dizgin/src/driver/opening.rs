//! Getting a driver: for a new run, for a stored one, and for a sub-agent's, which may be either.

use dizgin_core::{Body, Event, Interrupt, Record, Run, RunId, Start, UserMessage};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Driver, Setting};
use crate::journal::Lease;
use crate::perform::{Child, Clock, Conversation};
use crate::{ErrorKind, Journal, Result, Stored, Update};

impl Driver {
    /// Stores a new run with its task. The journal cancels it through `cancel`.
    pub(crate) async fn begin(
        setting: Setting,
        journal: &Journal,
        id: RunId,
        (start, spec): (Start, Body),
        task: UserMessage,
        cancel: CancellationToken,
    ) -> Result<Self> {
        let (clock, words) = (Clock::start(), task.text.clone());
        let at = clock.now();
        let mut run = Run::new(id, setting.agent.spec().clone(), start.clone(), at);
        let records =
            [Event::Started(start), Event::UserSaid(task)].map(|event| Record { at, event });
        run.apply(&records[1])?;
        let (lease, funds) = Lease::create(journal, &run, &words, (&records, spec), cancel).await?;
        records.iter().for_each(|record| setting.show(&run, &funds, Update::Record(record)));
        Ok(Self::new(setting, lease, clock, Stored { run, funds }))
    }

    /// Takes up a stored run, and stores the events that `going_on` gives for it.
    pub(crate) async fn take_up(
        setting: Setting,
        journal: &Journal,
        id: &RunId,
        going_on: impl FnOnce(&Run) -> Result<Vec<Event>>,
        cancel: CancellationToken,
    ) -> Result<Self> {
        let (lease, stored) = Lease::take(journal, id, cancel).await?;
        let events = going_on(&stored.run)?;
        let mut driver = Self::new(setting, lease, Clock::start(), stored);
        events.into_iter().try_for_each(|event| driver.record(event))?;
        driver.catch_up().await?;
        Ok(driver)
    }

    /// The driver of a sub-agent's run, or why the run is not to begin.
    pub(super) async fn for_child(
        mut setting: Setting,
        journal: &Journal,
        child: Child,
    ) -> Result<Result<Self, crate::Error>> {
        let cancel = CancellationToken::new();
        setting.signals = setting.signals.for_sub_agent().with(Interrupt::Cancel, &cancel);
        let driver = match (journal.info(&child.id).await, child.task()) {
            (Err(error), Err(why)) if error.kind() == ErrorKind::NotFound => return Ok(Err(why)),
            (Err(error), Ok(task)) if error.kind() == ErrorKind::NotFound => {
                let first = (child.start, child.spec);
                Self::begin(setting, journal, child.id, first, task, cancel).await
            }
            (found, _) => {
                Self::take_up(setting, journal, &found?.run, |run| child.events(run), cancel).await
            }
        };
        driver.map(Ok)
    }

    fn new(setting: Setting, lease: Lease, clock: Clock, Stored { run, funds }: Stored) -> Self {
        Self {
            conversation: Conversation::new(&setting.agent),
            setting,
            run,
            funds,
            lease,
            clock,
            unsaved: Vec::new(),
            unsaved_bodies: Vec::new(),
            in_flight: JoinSet::new(),
            asking: None,
        }
    }
}
