//! What a workflow needs of its own worker: the shelf, and what only the agent knows. These are
//! local activities. Nothing outside sees them, so they are tried until they work.

use std::sync::Arc;

use dizgin::perform::{self, Child};
use dizgin_core::{Ask, Body, Digest, Event, Invocation, RunId, Start, Timestamp, UserMessage};
use serde::{Deserialize, Serialize};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

use crate::journal::{Journal, Origin, Page};
use crate::messages::{Opening, Order, Refusal, Resume};
use crate::parcel::Parcel;
use crate::shelf::Shelf;
use crate::{Error, Served};

/// A run to open.
#[derive(Serialize, Deserialize)]
pub(crate) enum Open {
    New(Order, Timestamp),
    /// A stopped run, with what it goes on with.
    Stopped(Journal, Resume),
    /// A run that a full history left off with.
    Going(Journal),
    /// A sub-agent's run, with its journal if it has begun before.
    Child {
        parent: Journal,
        call: Box<Invocation>,
        own: Option<Box<Journal>>,
        at: Timestamp,
    },
}

/// A journal's tail, and the text that its last record names.
#[derive(Serialize, Deserialize)]
pub(crate) struct Seal {
    pub(crate) root: RunId,
    pub(crate) page: Page,
    pub(crate) body: Option<Arc<String>>,
}

/// A question, and the agent whose tool it is about.
#[derive(Serialize, Deserialize)]
pub(crate) struct Question {
    pub(crate) origin: Origin,
    pub(crate) ask: Ask,
}

pub(crate) struct Chores {
    pub(crate) served: Arc<Served>,
    pub(crate) shelf: Shelf,
}

#[activities]
impl Chores {
    #[activity(name = "open")]
    pub(crate) async fn open(
        self: Arc<Self>,
        _context: ActivityContext,
        open: Open,
    ) -> Result<Parcel<Result<Opening, Refusal>>, ActivityError> {
        let (root, opening) = match open {
            Open::New(order, at) => (order.origin.root.clone(), self.new_run(order, at).await),
            Open::Stopped(journal, resume) => {
                (journal.origin.root.clone(), self.stopped_run(journal, resume).await)
            }
            Open::Going(journal) => {
                (journal.origin.root.clone(), Ok(self.opening(journal, Vec::new()).await?))
            }
            Open::Child { parent, call, own, at } => {
                (parent.origin.root.clone(), self.child_run(parent, *call, own, at).await)
            }
        };
        let opening = match opening {
            Err(error) if error.is_passing() => return Err(error.into()),
            opening => opening.map_err(|error| dizgin::Error::from(error).into()),
        };
        Ok(self.shelf.wrap(root, opening).await?)
    }

    #[activity(name = "seal")]
    pub(crate) async fn seal(
        self: Arc<Self>,
        _context: ActivityContext,
        seal: Seal,
    ) -> Result<Digest, ActivityError> {
        if let Some(text) = seal.body {
            self.shelf.put(&seal.root, Arc::unwrap_or_clone(text).into()).await?;
        }
        Ok(self.shelf.put_json(&seal.root, &seal.page).await?)
    }

    /// Gives the question as a person is shown it, or else why its preview failed.
    #[activity(name = "ask")]
    pub(crate) async fn ask(
        self: Arc<Self>,
        _context: ActivityContext,
        question: Question,
    ) -> Result<Parcel<Result<Ask, String>>, ActivityError> {
        let Question { origin, mut ask } = question;
        let agent = self.served.agent(&origin, &self.shelf).await;
        let previewed = agent.map_or(Ok(()), |agent| perform::add_preview(&agent, &mut ask));
        Ok(self.shelf.wrap(origin.root, previewed.map(|()| ask)).await?)
    }
}

impl Chores {
    async fn new_run(&self, order: Order, at: Timestamp) -> Result<Opening, Error> {
        let Order { origin, task, limits, labels, batch, asking } = order;
        let agent = self.served.agent(&origin, &self.shelf).await?;
        perform::check_allowed(&agent, &asking.allow)?;
        let (start, spec) = perform::start(&agent);
        let start = Start { limits, labels, parent: batch, ..start };
        self.begin(Journal::new(origin.root.clone(), origin, start, &task.text, at), spec, task)
            .await
    }

    async fn stopped_run(
        &self,
        journal: Journal,
        Resume { input, asking }: Resume,
    ) -> Result<Opening, Error> {
        let agent = self.served.agent(&journal.origin, &self.shelf).await?;
        let run = journal.load(&self.shelf).await?;
        perform::check_allowed(&agent, &asking.allow)?;
        self.opening(journal, perform::resume_events(&agent, &run, input)?).await
    }

    async fn child_run(
        &self,
        parent: Journal,
        call: Invocation,
        own: Option<Box<Journal>>,
        at: Timestamp,
    ) -> Result<Opening, Error> {
        let mut origin = parent.origin.clone();
        origin.via.push(call.tool.clone());
        let agent = self.served.agent(&origin, &self.shelf).await?;
        let child = Child::new(&parent.load(&self.shelf).await?, &agent, call, at);
        match own {
            Some(journal) => {
                let events = child.events(&journal.load(&self.shelf).await?)?;
                self.opening(*journal, events).await
            }
            None => {
                let task = child.task()?;
                let journal = Journal::new(child.id, origin, child.start, &task.text, at);
                self.begin(journal, child.spec, task).await
            }
        }
    }

    async fn begin(
        &self,
        journal: Journal,
        spec: Body,
        task: UserMessage,
    ) -> Result<Opening, Error> {
        dizgin_core::check_message(&task)?;
        self.shelf.put(&journal.origin.root, Arc::unwrap_or_clone(spec.text).into()).await?;
        self.opening(journal, vec![Event::UserSaid(task)]).await
    }

    async fn opening(&self, journal: Journal, events: Vec<Event>) -> Result<Opening, Error> {
        Ok(Opening { recent: journal.recent(&self.shelf).await?, journal, events })
    }
}
