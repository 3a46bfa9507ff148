//! Models: which one an agent uses, how it is reached, and the wire formats.

mod anthropic;
mod conversation;
mod endpoint;
mod openai;
mod rejection;
mod settings;
mod wire;
mod wire_schema;

use std::num::NonZeroU32;
use std::sync::Arc;

pub use conversation::Conversation;
use dizgin_core::{Api, Effort, Price, Spec, Thinking, ToolChoice};
use dizgin_mock::{Mock, Script};
pub(crate) use endpoint::Endpoint;
use serde_json::Value;
pub use settings::ModelSettings;
pub use wire::assemble;

use crate::{Env, Result};

/// The model that a bare script stands in for.
const SCRIPTED_AS: &str = "claude-opus-5-5";

/// A model and the way to it. Get one from [`Anthropic`], [`OpenAi`], or a [`Script`].
#[derive(Clone)]
#[must_use]
pub struct Model {
    pub(crate) settings: ModelSettings,
    pub(crate) endpoint: Arc<Endpoint>,
}

/// Models behind Anthropic's Messages API.
#[derive(Debug)]
pub enum Anthropic {}

/// Models behind Chat Completions, as OpenAI, llama.cpp, Ollama and vLLM serve it.
#[derive(Debug)]
pub enum OpenAi {}

impl Anthropic {
    /// The model of this name, by `ANTHROPIC_API_KEY` and, if it is set, `ANTHROPIC_BASE_URL`.
    ///
    /// # Errors
    ///
    /// If there is no key.
    pub fn from_env(name: &str) -> Result<Model> {
        ModelSettings::new(name).connect(&Env::default())
    }

    /// The model of this name on another server, which is sent no key.
    ///
    /// # Errors
    ///
    /// If the address is not a URL.
    pub fn at(base_url: &str, name: &str) -> Result<Model> {
        ModelSettings { base_url: Some(base_url.into()), ..ModelSettings::new(name) }
            .connect(&Env::default())
    }
}

impl OpenAi {
    /// The model of this name, by `OPENAI_API_KEY` and, if it is set, `OPENAI_BASE_URL`. State its
    /// [price](Model::price).
    ///
    /// # Errors
    ///
    /// If there is no key.
    pub fn from_env(name: &str) -> Result<Model> {
        Self::settings(name).connect(&Env::default())
    }

    /// The model of this name on another server, which is sent no key. State its [price](Model::price).
    ///
    /// # Errors
    ///
    /// If the address is not a URL.
    pub fn at(base_url: &str, name: &str) -> Result<Model> {
        ModelSettings { base_url: Some(base_url.into()), ..Self::settings(name) }
            .connect(&Env::default())
    }

    fn settings(name: &str) -> ModelSettings {
        ModelSettings { api: Api::OpenAi, ..ModelSettings::new(name) }
    }
}

impl Model {
    pub(crate) fn resolve(&self) -> Result<dizgin_core::ModelSpec> {
        self.settings.resolve_at(self.endpoint.base())
    }

    /// States what it costs. A model that is not in dizgin's table is refused without this.
    pub fn price(mut self, price: Price) -> Self {
        self.settings.price = Some(price);
        self
    }

    /// States its largest prompt, in tokens.
    pub fn context_window(mut self, tokens: u64) -> Self {
        self.settings.context_window = Some(tokens);
        self
    }

    /// Sets the most that one reply may have, thinking included. Zero restores the default.
    pub fn max_tokens(mut self, tokens: u32) -> Self {
        self.settings.max_tokens = NonZeroU32::new(tokens);
        self
    }

    /// Sets whether it may, or must, call tools.
    pub fn tool_choice(mut self, choice: ToolChoice) -> Self {
        self.settings.tool_choice = choice;
        self
    }

    /// Sets whether one reply may have several calls.
    pub fn parallel_tools(mut self, allowed: bool) -> Self {
        self.settings.parallel_tools = allowed;
        self
    }

    /// Sets how hard it works.
    pub fn effort(mut self, effort: Effort) -> Self {
        self.settings.effort = Some(effort);
        self
    }

    /// Sets how it thinks.
    pub fn thinking(mut self, thinking: Thinking) -> Self {
        self.settings.thinking = Some(thinking);
        self
    }

    /// Adds a field to each request.
    pub fn extra(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.settings.extra.insert(key.into(), value.into());
        self
    }
}

impl From<Mock> for Model {
    fn from(mock: Mock) -> Self {
        ModelSettings::new(SCRIPTED_AS).scripted(mock)
    }
}

impl From<Script> for Model {
    fn from(script: Script) -> Self {
        Mock::new(script).into()
    }
}

/// The size of all that each request of this agent has besides its messages.
pub(crate) fn fixed_bytes(spec: &Spec) -> u64 {
    wire::of(spec.model.api).fixed_bytes(spec)
}
