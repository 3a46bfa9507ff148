//! The process that does the work of runs.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use dizgin::{CancellationToken, Result};
use futures_util::future::try_join_all;
use temporalio_sdk::runtime::RuntimeOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};

use crate::activities::{Activities, HEARTBEAT};
use crate::chores::Chores;
use crate::workflow::{RunWorkflow, task_queue};
use crate::{Cluster, Served};

/// How long requests and calls have to finish once a worker is told to stop.
const GRACE: Duration = Duration::from_secs(25);
/// How long a run waits for the worker that had it last, before any other may take it.
const LOYALTY: Duration = Duration::from_secs(2);
/// How many workflow tasks, and how many of their chores, a worker has in hand at once.
const TASK_SLOTS: usize = 100;

/// Serves agents to a cluster. [`Cluster::worker`] makes one.
#[must_use = "nothing happens until it is run"]
pub struct Worker {
    cluster: Cluster,
    agents: Vec<Arc<Served>>,
    jobs: NonZeroUsize,
}

impl Worker {
    /// How many requests and calls of one agent a worker does at once, unless told otherwise.
    const DEFAULT_JOBS: NonZeroUsize = NonZeroUsize::new(100).expect("it is not zero");

    pub(crate) fn new(cluster: Cluster) -> Self {
        Self { cluster, agents: Vec::new(), jobs: Self::DEFAULT_JOBS }
    }

    /// Takes the runs that name this agent.
    pub fn agent(mut self, agent: impl Into<Served>) -> Self {
        self.agents.push(agent.into().into());
        self
    }

    /// Sets how many requests and calls of each agent it does at once. The default is 100.
    pub fn jobs(mut self, jobs: NonZeroUsize) -> Self {
        self.jobs = jobs;
        self
    }

    /// Works until `stop` is cancelled, and then gives what it has in hand 25 seconds to finish.
    /// The future is not `Send`.
    ///
    /// # Errors
    ///
    /// If two agents have one name, or the server refuses the worker.
    pub async fn run(self, stop: &CancellationToken) -> Result<()> {
        for (place, agent) in self.agents.iter().enumerate() {
            if self.agents[..place].iter().any(|earlier| earlier.name == agent.name) {
                return Err(dizgin::Error::invalid(format_args!(
                    "two agents are named `{}`, and runs find theirs by name. Rename one",
                    agent.name
                )));
            }
        }
        let runtime = Runtime::from_current_tokio(RuntimeOptions::default()).map_err(failed)?;
        try_join_all(self.agents.iter().map(|agent| self.serve(&runtime, agent, stop))).await?;
        Ok(())
    }

    async fn serve(
        &self,
        runtime: &Runtime,
        served: &Arc<Served>,
        stop: &CancellationToken,
    ) -> Result<()> {
        let shelf = &self.cluster.shelf;
        let slots = TunerHolder::builder()
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(self.jobs.get()))
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(TASK_SLOTS))
            .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(TASK_SLOTS))
            .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .build();
        let options = WorkerOptions::new(task_queue(&served.name))
            .register_workflow::<RunWorkflow>()
            .map_err(failed)?
            .register_activities(Activities { served: served.clone(), shelf: shelf.clone() })
            .register_activities(Chores { served: served.clone(), shelf: shelf.clone() })
            .tuner(slots)
            .max_heartbeat_throttle_interval(HEARTBEAT)
            .sticky_queue_schedule_to_start_timeout(LOYALTY)
            .graceful_shutdown_period(GRACE)
            .build();
        let client = temporalio_client::Client::clone(&self.cluster.client);
        let mut worker = temporalio_sdk::Worker::new(runtime, client, options).map_err(failed)?;
        let shut_down = worker.shutdown_handle();
        let mut work = std::pin::pin!(worker.run());
        if let Some(ended) = stop.run_until_cancelled(&mut work).await {
            return ended.map_err(failed);
        }
        shut_down();
        work.await.map_err(failed)
    }
}

fn failed(error: impl std::error::Error + 'static) -> dizgin::Error {
    dizgin::Error::from(crate::Error::sdk(error)).within("the worker stopped")
}
