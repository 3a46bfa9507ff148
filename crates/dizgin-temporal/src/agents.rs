//! The agent that a worker serves, and the variants of it that runs ask for.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};

use dizgin::Agent;
use dizgin::perform::{self, Doer};
use dizgin::testing::Script;
use dizgin_core::{Digest, ToolChoice};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};
use lru::LruCache;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use crate::Error;
use crate::journal::Origin;
use crate::shelf::Shelf;

/// A variant may hold data files and MCP servers, so only so many are kept.
const VARIANTS_KEPT: NonZeroUsize = NonZeroUsize::new(64).expect("it is not zero");

type Make = dyn Fn(Overrides) -> BoxFuture<'static, dizgin::Result<Agent>> + Send + Sync;

/// What a run may change of a worker's agent. Its tools and keys are the worker's alone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Overrides {
    /// Another model.
    pub model: Option<String>,
    /// Another `tool_choice`.
    pub tool_choice: Option<ToolChoice>,
    /// A script that stands in for every model.
    pub script: Option<Script>,
}

impl Overrides {
    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.model.is_none() && self.tool_choice.is_none() && self.script.is_none()
    }
}

/// Overrides as they are stored. Runs with equal variants share one agent on each worker.
#[derive(Serialize, Deserialize)]
pub(crate) struct Variant {
    overrides: Overrides,
    /// A scripted model simulates a prompt cache, and each client's starts empty, as it would locally.
    client: Option<u64>,
}

impl Variant {
    pub(crate) fn new(overrides: Overrides, client: u64) -> Self {
        Self { client: overrides.script.is_some().then_some(client), overrides }
    }
}

/// An agent that a worker serves. An [`Agent`] converts into one that refuses [`Overrides`].
pub struct Served {
    pub(crate) name: String,
    make: Box<Make>,
    made: Mutex<LruCache<Option<Digest>, Arc<OnceCell<Agent>>>>,
}

impl Served {
    /// The agent of this name, which the function makes when a run first needs each variant.
    pub fn new<F>(
        name: impl Into<String>,
        make: impl Fn(Overrides) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = dizgin::Result<Agent>> + Send + 'static,
    {
        Self {
            name: name.into(),
            make: Box::new(move |overrides| make(overrides).boxed()),
            made: Mutex::new(LruCache::new(VARIANTS_KEPT)),
        }
    }

    /// The agent, or the sub-agent, that acts for a run.
    pub(crate) async fn agent(&self, origin: &Origin, shelf: &Shelf) -> Result<Agent, Error> {
        let variant = (self.made.lock().unwrap_or_else(PoisonError::into_inner))
            .get_or_insert(origin.variant, Arc::default)
            .clone();
        let make = || async {
            let overrides = match origin.variant {
                Some(digest) => shelf.get_json::<Variant>(&origin.root, digest).await?.overrides,
                None => Overrides::default(),
            };
            Ok::<_, Error>((self.make)(overrides).await?)
        };
        let root = variant.get_or_try_init(make).await?;
        Ok(origin.via.iter().try_fold(root, |agent, tool| sub_agent(agent, tool))?.clone())
    }
}

fn sub_agent<'a>(agent: &'a Agent, tool: &str) -> dizgin::Result<&'a Agent> {
    match perform::doer(agent, tool) {
        Doer::SubAgent(agent) => Ok(agent),
        Doer::Function | Doer::Recall => Err(dizgin::Error::invalid(format_args!(
            "this worker's agent has no sub-agent `{tool}`. Give every worker the same agent"
        ))),
    }
}

impl From<Agent> for Served {
    fn from(agent: Agent) -> Self {
        Self::new(agent.spec().name.clone(), move |overrides| {
            ready(overrides.is_empty().then(|| agent.clone()).ok_or_else(|| {
                dizgin::Error::invalid(
                    "this agent was made by a program, and takes no other model, tool choice or script",
                )
            }))
        })
    }
}
