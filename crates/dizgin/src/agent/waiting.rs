//! Telling someone that a run waits for them.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use dizgin_core::Outcome;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::Agent;

pub(super) type OnWait = Box<dyn Fn(Waiting) -> BoxFuture<'static, ()> + Send + Sync>;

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
    /// Calls the agent's [`on_wait`](crate::AgentBuilder::on_wait), if it has one. Every launch does
    /// this by itself: it is public for a driver that keeps its runs elsewhere.
    pub async fn announce(&self, waiting: Waiting) {
        if let Some(on_wait) = &self.parts.on_wait {
            AssertUnwindSafe(async { on_wait(waiting).await }).catch_unwind().await.ok();
        }
    }
}
