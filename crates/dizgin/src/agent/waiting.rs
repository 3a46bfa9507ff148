//! Telling someone that a run waits for them.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use dizgin_core::{Outcome, Run};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::Agent;
use crate::Result;

/// Says whether someone has been told.
pub(super) type OnWait = Box<dyn Fn(Waiting) -> BoxFuture<'static, bool> + Send + Sync>;

/// A run that has stopped to wait for a decision.
#[derive(Clone, Debug)]
pub struct Waiting {
    /// The name of its agent.
    pub agent: String,
    /// The start of its task.
    pub task: String,
    /// What the application attached to it.
    pub labels: Arc<BTreeMap<String, String>>,
    /// Its result, with the calls that wait.
    pub outcome: Outcome,
}

impl Agent {
    /// Calls the agent's [`on_wait`](crate::AgentBuilder::on_wait) functions, and says whether each
    /// came to its end. Every launch does this by itself: it is public for a driver that keeps its
    /// runs elsewhere.
    pub async fn announce(&self, waiting: Waiting) -> bool {
        let mut are_told = true;
        for on_wait in &self.parts.on_wait {
            let telling = AssertUnwindSafe(async { on_wait(waiting.clone()).await });
            are_told &= telling.catch_unwind().await.unwrap_or(false);
        }
        are_told
    }

    /// Tells `on_wait` that a run waits, and records that it has been told. Until then the notice is
    /// owed, so a resume gives it.
    pub(super) async fn notify(&self, run: &Run, outcome: &Outcome) -> Result<()> {
        let journal = self.journal()?;
        let waiting = Waiting {
            agent: run.spec().name.clone(),
            task: journal.info(run.id()).await?.task,
            labels: run.start().labels.clone(),
            outcome: outcome.clone(),
        };
        if self.announce(waiting).await {
            let asks = outcome.pending.iter().map(|pending| pending.call.clone()).collect();
            journal.mark_notified(run.id(), asks).await?;
        }
        Ok(())
    }
}
