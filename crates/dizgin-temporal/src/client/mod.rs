//! Starting, finding and reading runs. Only starting one, or going on with it, needs a worker.

mod batch;
mod follow;
mod launch;
mod listing;

use std::sync::Arc;

pub use batch::Batch;
use dizgin::{Env, Result, RunInfo, Stored};
use dizgin_core::{Digest, Funds, Limits, Outcome, Record, RunId, UserMessage, Wallet};
pub use launch::Launch;
use temporalio_client::{Client, ClientOptions};
use temporalio_common::data_converters::{
    DataConverter, DefaultFailureConverter, PayloadConverter,
};

use crate::journal::Journal;
use crate::server::Server;
use crate::shelf::Shelf;
use crate::{Error, Worker};

/// A namespace of a Temporal service. It is cheap to clone.
#[derive(Clone)]
pub struct Cluster {
    /// Tells this connection from others.
    id: u64,
    server: Server,
    pub(crate) shelf: Shelf,
    pub(crate) client: Arc<Client>,
}

impl Cluster {
    /// Connects to `HOST:PORT`. The namespace, TLS and API key come from Temporal's usual
    /// `TEMPORAL_` variables and `temporal.toml`.
    ///
    /// # Errors
    ///
    /// If those settings are wrong, no server answers, or it has no such namespace.
    pub async fn connect(address: &str, env: &Env) -> Result<Self> {
        let server = Server::connect(address, env).await?;
        let shelf = Shelf::new(server.clone());
        let (values, failures) = (PayloadConverter::default(), DefaultFailureConverter::default());
        let options = ClientOptions::new(&server.namespace)
            .data_converter(DataConverter::new(values, failures, shelf.clone()))
            .build();
        let client = Client::new(server.connection.clone(), options).map_err(Error::sdk)?;
        Ok(Self { id: fastrand::u64(..), server, shelf, client: client.into() })
    }

    /// A worker for this cluster, with no agents yet.
    pub fn worker(&self) -> Worker {
        Worker::new(self.clone())
    }

    /// A new run of the agent with this name, within these brakes.
    pub fn run(&self, agent: &str, limits: Limits, task: impl Into<UserMessage>) -> Launch {
        Launch::new_run(self.clone(), agent, limits).say(task)
    }

    /// Goes on with a stopped run. With nothing new for it, also waits for one that is going on.
    pub fn resume(&self, run: &RunId) -> Launch {
        Launch::stored_run(self.clone(), run.clone())
    }

    /// A run's state.
    ///
    /// # Errors
    ///
    /// If there is no such run.
    pub async fn load(&self, run: &RunId) -> Result<Stored> {
        Ok(self.stored(self.snapshot(run).await?.journal(run)?).await?)
    }

    /// A run's line in a list.
    ///
    /// # Errors
    ///
    /// If there is no such run.
    pub async fn info(&self, run: &RunId) -> Result<RunInfo> {
        let snapshot = self.snapshot(run).await?;
        let journal = snapshot.journal(run)?;
        Ok(journal.info(&journal.load(&self.shelf).await?))
    }

    /// All of a run's records.
    ///
    /// # Errors
    ///
    /// If there is no such run.
    pub async fn records(&self, run: &RunId) -> Result<Vec<Record>> {
        Ok(self.snapshot(run).await?.journal(run)?.after(0, &self.shelf).await?)
    }

    /// A text that one of a run's records names by its hash.
    ///
    /// # Errors
    ///
    /// If the cluster does not have it.
    pub async fn body(&self, run: &RunId, digest: Digest) -> Result<String> {
        Ok(self.shelf.get_text(&run.root(), digest).await?)
    }

    async fn outcome(self, run: RunId) -> Result<Outcome> {
        self.load(&run).await?.outcome().ok_or_else(|| Error::Busy(run).into())
    }

    async fn stored(&self, journal: &Journal) -> Result<Stored, Error> {
        let run = journal.load(&self.shelf).await?;
        let own = Wallet { bill: journal.bill, ..Wallet::new(run.limits().max_usd) };
        Ok(Stored { run, funds: Funds { own, above: Vec::new() } })
    }
}
