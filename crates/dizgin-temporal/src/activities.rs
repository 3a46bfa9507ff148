//! What a worker does for a run that others can see: requests, calls and notices. A request or a
//! call is tried once: a second try needs a reservation or a yes, which only the run can give.

use std::sync::Arc;
use std::time::Duration;

use dizgin::perform::{self, Conversation, Doer, StopSignals};
use dizgin::{Agent, CancellationToken, RunInfo, Waiting};
use dizgin_core::{
    Billed, CallEnd, Failure, FailureKind, Interrupt, Invocation, Reply, Request, ResumeInput, Run,
};
use serde::Serialize;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

use crate::journal::Journal;
use crate::messages::Job;
use crate::parcel::Parcel;
use crate::shelf::Shelf;
use crate::{Error, Served};

/// How often a running activity shows that it is alive, and so hears of a cancel.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(2);

pub(crate) struct Activities {
    pub(crate) served: Arc<Served>,
    pub(crate) shelf: Shelf,
}

#[activities]
impl Activities {
    #[activity(name = "count")]
    pub(crate) async fn count(
        self: Arc<Self>,
        context: ActivityContext,
        job: Parcel<Job<Request>>,
    ) -> Result<Parcel<Result<Option<u64>, Failure>>, ActivityError> {
        let (Job { journal, time_left, work }, cancel) = (job.content, CancellationToken::new());
        let count = async {
            let (agent, run) = self.prepare(&journal).await.map_err(unsent)?;
            let signals = signals(&cancel);
            Conversation::new(&agent).count(&run, &work, signals.abandon_wait(time_left)).await
        };
        self.attend(&context, &journal, &cancel, count).await
    }

    #[activity(name = "request")]
    pub(crate) async fn request(
        self: Arc<Self>,
        context: ActivityContext,
        job: Parcel<Job<Request>>,
    ) -> Result<Parcel<Result<Reply, Failure>>, ActivityError> {
        let (Job { journal, time_left, work }, cancel) = (job.content, CancellationToken::new());
        let send = async {
            let (agent, run) = self.prepare(&journal).await.map_err(unsent)?;
            let signals = signals(&cancel);
            let abandon = signals.abandon_request(time_left);
            Conversation::new(&agent).send(&run, &work, &|_| {}, abandon).await
        };
        self.attend(&context, &journal, &cancel, send).await
    }

    #[activity(name = "call")]
    pub(crate) async fn call(
        self: Arc<Self>,
        context: ActivityContext,
        job: Parcel<Job<Invocation>>,
    ) -> Result<Parcel<CallEnd>, ActivityError> {
        let (Job { journal, work, .. }, cancel) = (job.content, CancellationToken::new());
        let call = async {
            let end = self.invoke(&journal, work, &cancel).await;
            end.unwrap_or_else(|error| CallEnd::CannotStart(format!("On its worker: {error}.")))
        };
        self.attend(&context, &journal, &cancel, call).await
    }

    /// Calls the agent's `on_wait`.
    #[activity(name = "announce")]
    pub(crate) async fn announce(
        self: Arc<Self>,
        _context: ActivityContext,
        job: Parcel<Job<()>>,
    ) -> Result<(), ActivityError> {
        let journal = job.content.journal;
        let (agent, run) = self.prepare(&journal).await?;
        if let Some(outcome) = run.outcome(&journal.bill) {
            let RunInfo { agent: name, task, .. } = journal.info(&run);
            agent
                .announce(Waiting { agent: name, task, labels: journal.start.labels, outcome })
                .await;
        }
        Ok(())
    }
}

impl Activities {
    async fn prepare(&self, journal: &Journal) -> Result<(Agent, Run), Error> {
        let agent = self.served.agent(&journal.origin, &self.shelf).await?;
        let run = journal.load(&self.shelf).await?;
        perform::check_fit(&agent, &run, &ResumeInput::default())?;
        Ok((agent, run))
    }

    async fn invoke(
        &self,
        journal: &Journal,
        invocation: Invocation,
        cancel: &CancellationToken,
    ) -> Result<CallEnd, Error> {
        let agent = self.served.agent(&journal.origin, &self.shelf).await?;
        if !matches!(perform::doer(&agent, &invocation.tool), Doer::Recall) {
            let labels = journal.start.labels.clone();
            return Ok(perform::invoke(&agent, invocation, labels, &signals(cancel)).await);
        }
        let memory = journal.spec(&self.shelf).await?.memory;
        let records = journal.after(0, &self.shelf).await?;
        let body = async |digest| Ok(self.shelf.get_text(&journal.origin.root, digest).await?);
        Ok(perform::recall(invocation.input, &records, memory, &body).await?)
    }

    /// Sends heartbeats until the work is done and its result is stored, and passes on a cancel.
    async fn attend<T: Serialize>(
        &self,
        context: &ActivityContext,
        journal: &Journal,
        cancel: &CancellationToken,
        work: impl Future<Output = T>,
    ) -> Result<Parcel<T>, ActivityError> {
        let done = async { self.shelf.wrap(journal.origin.root.clone(), work.await).await };
        let mut done = std::pin::pin!(done);
        loop {
            tokio::select! {
                biased;
                () = context.cancelled(), if !cancel.is_cancelled() => cancel.cancel(),
                parcel = &mut done => return Ok(parcel?),
                () = tokio::time::sleep(HEARTBEAT) => context.record_heartbeat(()).await?,
            }
        }
    }
}

fn signals(cancel: &CancellationToken) -> StopSignals {
    StopSignals::default().with(Interrupt::Cancel, cancel)
}

fn unsent(error: Error) -> Failure {
    Failure {
        kind: if error.is_passing() {
            FailureKind::Transient(None)
        } else {
            FailureKind::Permanent
        },
        message: format!("the worker could not send it: {error}"),
        billed: Billed::Nothing,
    }
}
