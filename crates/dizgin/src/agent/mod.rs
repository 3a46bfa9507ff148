//! An agent: a model, its instructions and tools, and the rules that bound its runs.

mod builder;
mod launch;
mod running;
mod toolbox;
mod waiting;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

pub use builder::AgentBuilder;
use dizgin_core::{
    Body, Effect, Interrupt, Limits, Pending, RunId, Schema, Servers, Spec, ToolSpec, UserMessage,
};
pub use launch::Launch;
pub use running::Running;
use serde_json::json;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
#[cfg(feature = "agent-file")]
pub(crate) use toolbox::check_tool;
pub use waiting::Waiting;

use crate::model::Endpoint;
use crate::perform::StopSignals;
use crate::tool::Work;
use crate::{Approver, Journal, Model, Result, Tool};

/// Runs tasks. It is cheap to clone, and any number of its runs can go on at once.
///
/// ```
/// use dizgin::testing::{Script, Step};
/// use dizgin::{Agent, Status};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> dizgin::Result<()> {
/// let agent = Agent::new(Script::new([Step::say("Merhaba!")])).max_usd("0.25").build()?;
/// let outcome = agent.run("Say hello in Turkish.").await?;
/// assert_eq!((outcome.status, outcome.answer.as_deref()), (Status::Answered, Some("Merhaba!")));
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Agent {
    parts: Arc<Parts>,
    /// Made at the first run unless one was given, since a sub-agent uses its parent's.
    journal: Arc<OnceLock<Result<Journal>>>,
}

struct Parts {
    spec: Arc<Spec>,
    stored_spec: Body,
    limits: Limits,
    endpoint: Arc<Endpoint>,
    tools: HashMap<Arc<str>, Tool>,
    approver: Approver,
    on_wait: Vec<waiting::OnWait>,
    servers: Arc<Servers>,
    drain: CancellationToken,
    runs: TaskTracker,
}

impl Agent {
    /// Begins to describe an agent that uses this model.
    #[expect(clippy::new_ret_no_self, reason = "`Agent::new(model).build()` reads best")]
    pub fn new(model: impl Into<Model>) -> AgentBuilder {
        AgentBuilder::new(model.into())
    }

    /// A new run on this task.
    pub fn run(&self, task: impl Into<UserMessage>) -> Launch {
        Launch::new(self, None).say(task)
    }

    /// Goes on with a stored run: after a crash, a cancel or a limit, with a
    /// [decision](Launch::decide), or with a [new message](Launch::say). The run keeps the
    /// instructions, tool definitions, model settings and server that it started with. Where this
    /// agent's tool is stricter, or a write has another schema, that holds from now on.
    pub fn resume(&self, run: &RunId) -> Launch {
        Launch::new(self, Some(run.clone()))
    }

    /// [Drains](Running::drain) every run of this agent and of its clones, detached ones and those of
    /// batches included, and waits until they have stopped. Await it before the process ends. Runs
    /// that start afterwards stop at once.
    pub async fn drain(&self) {
        self.parts.drain.cancel();
        self.parts.runs.close();
        self.parts.runs.wait().await;
    }

    /// This agent as a tool of another. Each call is a run on the caller's wallet and journal,
    /// whose own calls pass the caller's gate.
    pub fn as_tool(&self, name: &str, description: impl Into<String>) -> Tool {
        let task = json!({"type": "string", "description": "The whole task. The agent sees nothing else of this conversation."});
        let schema = json!({"type": "object", "properties": {"task": task}, "required": ["task"], "additionalProperties": false});
        let writes = self.spec().tools.iter().any(|tool| tool.effect == Effect::Write);
        let spec = ToolSpec {
            effect: if writes { Effect::Write } else { Effect::Read },
            sub_agent: true,
            timeout: None,
            ..ToolSpec::new(name, description, Schema::from(schema))
        };
        Tool::from_work(spec, Work::SubAgent(self.clone()))
    }

    /// What each of its runs stores of it, the built-in tools included.
    pub fn spec(&self) -> &Arc<Spec> {
        &self.parts.spec
    }

    /// The brakes with which its runs start.
    pub fn limits(&self) -> Limits {
        self.parts.limits
    }

    /// Its tool of this name.
    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.parts.tools.get(name)
    }

    /// The names of its tools, and of its sub-agents' tools.
    pub fn tool_names(&self) -> Vec<&str> {
        let inner =
            self.parts.tools.values().filter_map(Tool::sub_agent).flat_map(Self::tool_names);
        self.spec().tools.iter().map(|tool| &*tool.name).chain(inner).collect()
    }

    /// The same agent, with its runs kept in another journal.
    #[must_use]
    pub fn with_journal(self, journal: Journal) -> Self {
        Self { journal: Arc::new(Ok(journal).into()), ..self }
    }

    /// Where its runs are kept.
    ///
    /// # Errors
    ///
    /// If it was given no journal, and one cannot be made in memory.
    pub fn journal(&self) -> Result<Journal> {
        self.journal.get_or_init(Journal::in_memory).clone()
    }

    pub(crate) fn approver(&self) -> &Approver {
        &self.parts.approver
    }

    pub(crate) fn servers(&self) -> &Arc<Servers> {
        &self.parts.servers
    }

    pub(crate) fn stop_signals(&self) -> StopSignals {
        StopSignals::default().with(Interrupt::Drain, &self.parts.drain)
    }

    pub(crate) fn endpoint(&self) -> &Arc<Endpoint> {
        &self.parts.endpoint
    }

    pub(crate) fn stored_spec(&self) -> &Body {
        &self.parts.stored_spec
    }

    pub(crate) fn can_run(&self, pending: &Pending) -> bool {
        let owner = pending.via.iter().try_fold(self, |agent, name| agent.tool(name)?.sub_agent());
        owner.is_some_and(|agent| agent.tool(&pending.tool).is_some())
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent").field("name", &self.spec().name).finish_non_exhaustive()
    }
}
