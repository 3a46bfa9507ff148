//! Describing an agent, and checking it before anything is sent.

use std::num::NonZeroU32;
use std::sync::{Arc, OnceLock};

use dizgin_core::text::is_blank;
use dizgin_core::{Body, Limits, Memory, Raw, Schema, ServerTool, Servers, Spec, Usd};
use futures_util::FutureExt;
use schemars::JsonSchema;

use super::toolbox::Toolbox;
use super::waiting::{OnWait, Waiting};
use super::{Agent, Parts};
use crate::{Approver, Error, Journal, Model, Result, Tool, model};

/// An agent that is being described. [`Agent::new`] makes one.
#[must_use]
pub struct AgentBuilder {
    name: String,
    system: String,
    model: Model,
    toolbox: Toolbox,
    output_schema: Option<Schema>,
    limits: Limits,
    memory: Memory,
    approver: Approver,
    on_wait: Vec<OnWait>,
    journal: Option<Journal>,
    source: Option<Raw>,
    /// The first setting that was wrong, which [`AgentBuilder::build`] reports.
    problem: Option<Error>,
}

impl AgentBuilder {
    pub(super) fn new(model: Model) -> Self {
        Self {
            name: "agent".into(),
            system: String::new(),
            model,
            toolbox: Toolbox::default(),
            output_schema: None,
            limits: Limits::default(),
            memory: Memory::default(),
            approver: Approver::default(),
            on_wait: Vec::new(),
            journal: None,
            source: None,
            problem: None,
        }
    }

    /// Names it. Only an agent of the same name can resume its runs.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Sets the system prompt.
    pub fn system(mut self, prompt: impl Into<String>) -> Self {
        self.system = prompt.into();
        self
    }

    /// Adds a tool.
    pub fn tool(self, tool: Tool) -> Self {
        self.tools([tool])
    }

    /// Adds tools.
    pub fn tools(mut self, tools: impl IntoIterator<Item = Tool>) -> Self {
        self.toolbox.tools.extend(tools);
        self
    }

    /// Adds a tool that the provider runs, such as [`WebSearch`](crate::tools::web::WebSearch).
    pub fn server_tool(mut self, tool: impl Into<ServerTool>) -> Self {
        self.toolbox.server_tools.push(tool.into());
        self
    }

    /// Sets how many tools the model is shown when there are many. It finds the rest by searching.
    /// The default is the first 15.
    pub fn listed_tools(mut self, count: usize) -> Self {
        self.toolbox.listed = count;
        self
    }

    /// Makes the answer JSON that fits this type. [`Outcome::parse`](crate::Outcome::parse) reads it.
    pub fn output<T: JsonSchema>(self) -> Self {
        self.output_schema(Schema::of::<T>())
    }

    /// Makes the answer JSON that fits this schema.
    pub fn output_schema(mut self, schema: impl Into<Schema>) -> Self {
        self.output_schema = Some(schema.into());
        self
    }

    /// Sets each limit that differs from its default here. The others stay as they were set, so
    /// `Limits { max_steps: 5, ..Default::default() }` undoes no earlier setter.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits.over(self.limits);
        self
    }

    /// Sets the most that a run may cost, in dollars, such as `"0.25"`. The default is 1.
    pub fn max_usd(mut self, dollars: impl TryInto<Usd, Error: std::fmt::Display>) -> Self {
        match dollars.try_into() {
            Ok(cap) => self.limits.max_usd = cap,
            Err(error) => {
                self.problem = self.problem.or(Some(Error::invalid(error).within("max_usd")))
            }
        }
        self
    }

    /// Sets the most replies that the model may give to one message. The default is 50.
    pub fn max_steps(mut self, steps: u32) -> Self {
        self.limits.max_steps = steps;
        self
    }

    /// Sets the most steps in a row in which everything may fail. The default is 3.
    pub fn max_errors(mut self, steps: u32) -> Self {
        match NonZeroU32::new(steps) {
            Some(steps) => self.limits.max_errors = steps,
            None => {
                self.problem = self.problem.or(Some(Error::invalid("max_errors must be 1 or more")))
            }
        }
        self
    }

    /// Sets the most working time of a run. The default is 60.
    pub fn max_minutes(mut self, minutes: f64) -> Self {
        self.limits.max_minutes = minutes;
        self
    }

    /// Sets how many tokens a run may use before no more steps start. The default is no limit.
    pub fn max_total_tokens(mut self, tokens: u64) -> Self {
        self.limits.max_total_tokens = Some(tokens);
        self
    }

    /// Sets how long an outage is waited out. The default is 15.
    pub fn retry_minutes(mut self, minutes: f64) -> Self {
        self.limits.retry_minutes = minutes;
        self
    }

    /// Sets whether the model is asked, at a limit, for what it has so far. By default it is.
    pub fn closing_answer(mut self, is_asked: bool) -> Self {
        self.limits.closing_answer = is_asked;
        self
    }

    /// Sets how the history is kept small. As with [`AgentBuilder::limits`], a default undoes nothing.
    pub fn memory(mut self, memory: Memory) -> Self {
        self.memory = memory.over(self.memory);
        self
    }

    /// Sets who decides the calls that ask. With nobody, the answer is no.
    pub fn approver(mut self, approver: Approver) -> Self {
        self.approver = approver;
        self
    }

    /// Calls this function each time that a run stops to wait, so that a message can go out. The
    /// run is stored by then, and its launch ends when the function has. A sub-agent's questions
    /// come up through its caller, so its own function is not called. If the process dies first,
    /// the next resume calls it. Each function that is added is called.
    pub fn on_wait<F>(self, tell: impl Fn(Waiting) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.try_on_wait(move |waiting| tell(waiting).map(|()| true))
    }

    /// The same for a function that says whether it has told anyone.
    pub(crate) fn try_on_wait<F>(
        mut self,
        tell: impl Fn(Waiting) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        self.on_wait.push(Box::new(move |waiting| tell(waiting).boxed()));
        self
    }

    /// Sets where its runs are kept. The default is in memory, so a run survives a crash only with
    /// a journal from [`Journal::open`].
    pub fn journal(mut self, journal: Journal) -> Self {
        self.journal = Some(journal);
        self
    }

    /// Has each run store what the agent was made from, so that another process can make it again.
    pub fn source(mut self, source: Raw) -> Self {
        self.source = Some(source);
        self
    }

    /// Checks the description, and makes the agent.
    ///
    /// # Errors
    ///
    /// If the model has no price, a setting is one that the provider would refuse, or a tool's
    /// name or schema is unusable.
    pub fn build(self) -> Result<Agent> {
        self.problem.map_or(Ok(()), Err)?;
        let model = self.model.resolve()?;
        if let Some(Err(problem)) = self.output_schema.as_ref().map(Schema::compile) {
            return Err(Error::invalid(format_args!(
                "output_schema is not a JSON Schema: {problem}"
            )));
        }
        // Beside any tool, some servers cannot hold an answer to its schema.
        let only_extracts = self.output_schema.is_some() && self.toolbox.tools.is_empty();
        let memory = Memory { recall: self.memory.recall && !only_extracts, ..self.memory };
        let Toolbox { tools, server_tools, .. } = self.toolbox.complete(&model, memory)?;
        let mut spec = Spec {
            name: self.name,
            system: system_prompt(self.system, self.output_schema.as_ref()),
            model,
            tools: tools.iter().map(|tool| tool.spec.clone()).collect(),
            server_tools,
            output_schema: self.output_schema,
            memory,
            fixed_bytes: 0,
            source: self.source,
        };
        spec.fixed_bytes = model::fixed_bytes(&spec);
        let parts = Parts {
            stored_spec: Body::from(Raw::of(&spec).get().to_owned()),
            spec: spec.into(),
            limits: self.limits,
            servers: servers(&self.model, &tools).into(),
            endpoint: self.model.endpoint,
            tools: tools.into_iter().map(|tool| (tool.spec.name.clone(), tool)).collect(),
            approver: self.approver,
            on_wait: self.on_wait,
            drain: Default::default(),
            runs: Default::default(),
        };
        let journal = self.journal.map_or_else(OnceLock::new, |journal| Ok(journal).into());
        Ok(Agent { parts: Arc::new(parts), journal: Arc::new(journal) })
    }
}

fn servers(model: &Model, tools: &[Tool]) -> Servers {
    let mut servers = Servers::from_iter(model.endpoint.origin().map(|it| (String::new(), it)));
    for (tool, agent) in tools.iter().filter_map(|tool| Some((&tool.spec.name, tool.sub_agent()?)))
    {
        let inner = agent.servers().iter();
        servers.extend(inner.map(|(path, origin)| (format!("/{tool}{path}"), origin.clone())));
    }
    servers
}

/// Not every provider can enforce every schema, so the model is always told it in words.
fn system_prompt(system: String, output_schema: Option<&Schema>) -> String {
    let format = output_schema.map(|schema| {
        format!(
            "Your final answer is one JSON value and nothing else. It fits this JSON Schema:\n{}",
            schema.json()
        )
    });
    let parts: Vec<_> =
        std::iter::once(system).chain(format).filter(|part| !is_blank(part)).collect();
    parts.join("\n\n")
}
