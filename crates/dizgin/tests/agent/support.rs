use std::future::ready;
use std::sync::{Arc, Mutex};

pub(crate) use dizgin::testing::{Endpoint, Fault, Mock, Script, Step};
pub(crate) use dizgin::{
    Agent, AgentBuilder, Approval, Approver, CallOutcome, Decision, Limits, Memory, ModelSettings,
    Outcome, Purpose, Status, Tool, ToolError, Usd,
};
pub(crate) use serde_json::{Value, json};

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Name {
    pub(crate) name: String,
}

/// The calls that really ran, as `tool name`.
#[derive(Clone, Default)]
pub(crate) struct World(Arc<Mutex<Vec<String>>>);

impl World {
    pub(crate) fn note(&self, what: impl Into<String>) {
        self.0.lock().unwrap().push(what.into());
    }

    pub(crate) fn ran(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    /// A write whose result is `reply` of the name that it is given. It fails for the name "bad".
    pub(crate) fn tool(
        &self,
        tool: &'static str,
        reply: impl Fn(&str) -> String + Send + Sync + 'static,
    ) -> Tool {
        let world = self.clone();
        Tool::new(tool, "A tool.", move |Name { name }| {
            world.note(format!("{tool} {name}"));
            ready(if name.starts_with("bad") { Err("No such name.") } else { Ok(reply(&name)) })
        })
    }

    /// An agent with a pure `look`, a pure `page` of 6,000 bytes, and a write `save`.
    pub(crate) fn agent(&self, model: impl Into<dizgin::Model>) -> AgentBuilder {
        Agent::new(model)
            .tool(self.tool("look", |name| format!("about {name}")).pure())
            .tool(self.tool("page", |name| format!("{name:.<6000}")).pure())
            .tool(self.tool("save", |name| format!("saved {name}")))
    }
}

pub(crate) fn call(tool: &str, name: impl ToString) -> Step {
    Step::call(tool, named(name))
}

pub(crate) fn named(name: impl ToString) -> Value {
    json!({"name": name.to_string()})
}

pub(crate) fn done() -> Step {
    Step::say("Done.")
}

pub(crate) fn mock(steps: impl IntoIterator<Item = Step>) -> Mock {
    Mock::new(Script::new(steps))
}

/// A model that reads one new page after another, and summarises and closes when it is asked to.
pub(crate) fn endless() -> Mock {
    Mock::from_fn(|request| match request.cue.purpose {
        Purpose::Step => call("page", request.cue.index).thinking("").output_tokens(200),
        Purpose::Summary => Step::say("A summary."),
        Purpose::Closing => Step::say("So far."),
    })
}

pub(crate) fn yes() -> Approver {
    Approver::new(|_| ready(Decision::yes()))
}

/// The stop's cause, as a result's JSON has it.
pub(crate) fn cause(outcome: &Outcome) -> String {
    json!(outcome)["cause"].as_str().unwrap_or_default().into()
}

/// Approves the first call that waits.
pub(crate) async fn approve(agent: &Agent, waiting: &Outcome) -> Outcome {
    let call = waiting.pending[0].call.clone();
    agent.resume(&waiting.run).decide(call, Decision::yes()).await.unwrap()
}

/// A step whose first attempts meet these faults.
pub(crate) fn after(faults: impl IntoIterator<Item = Fault>, step: Step) -> Step {
    faults.into_iter().fold(step, Step::fault)
}

pub(crate) fn rejection(status: u16, message: &str) -> Fault {
    Fault::Status { status, retry_after: None, message: Some(message.into()) }
}

/// The `max_tokens` of each request for a reply.
pub(crate) fn max_tokens(mock: &Mock) -> Vec<u64> {
    sent(mock).iter().filter_map(|body| body["max_tokens"].as_u64()).collect()
}

/// Opus 5.5's price on Chat Completions, with the mock billing the same.
pub(crate) fn on_chat(mock: Mock) -> (dizgin::Model, Mock) {
    let price = dizgin::Price::new(usd("4"), usd("20"));
    let mock = mock.price(price);
    let settings = ModelSettings { api: dizgin::Api::OpenAi, ..ModelSettings::new("hosted") };
    (settings.scripted(mock.clone()).price(price), mock)
}

pub(crate) fn usd(dollars: &str) -> Usd {
    dollars.parse().unwrap()
}

pub(crate) async fn run(agent: AgentBuilder) -> Outcome {
    agent.build().unwrap().run("The task.").await.unwrap()
}

pub(crate) fn outcomes(outcome: &Outcome) -> Vec<CallOutcome> {
    outcome.calls.iter().map(|call| call.outcome).collect()
}

/// The bodies of the requests for a reply.
pub(crate) fn sent(mock: &Mock) -> Vec<Value> {
    let requests = mock.requests().into_iter();
    requests
        .filter(|request| request.endpoint != Endpoint::CountTokens)
        .map(|request| request.json())
        .collect()
}

pub(crate) fn purposes(mock: &Mock) -> Vec<Purpose> {
    let requests = mock.requests().into_iter();
    requests
        .filter(|request| request.endpoint != Endpoint::CountTokens)
        .map(|request| request.cue.purpose)
        .collect()
}

/// The blocks of the last message of a request.
pub(crate) fn last_blocks(mock: &Mock, request: usize) -> Vec<Value> {
    let messages = sent(mock)[request]["messages"].as_array().unwrap().clone();
    messages.last().unwrap()["content"].as_array().unwrap().clone()
}

/// The text of the first result in the last message of a request.
pub(crate) fn result(mock: &Mock, request: usize) -> String {
    last_blocks(mock, request)[0]["content"].as_str().unwrap().to_owned()
}

#[track_caller]
pub(crate) fn assert_has(text: impl ToString, phrase: &str) {
    let text = text.to_string();
    assert!(text.contains(phrase), "no `{phrase}` in: {text}");
}
