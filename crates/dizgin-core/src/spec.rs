//! What is fixed when a run starts, and the limits that may change while it goes on.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    Cause, Listing, Price, Raw, Schema, ServerTool, ThinkingMode, ToolSpec, Usd, is_default,
};

/// More than any provider's own instructions on how to call tools.
const TOOL_PROMPT_TOKENS: u64 = 800;
/// About two thousand years.
const MOST_MINUTES: f64 = 1e9;

/// An agent as its runs store it. Thinking signatures and the prompt cache depend on its not changing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spec {
    /// What the agent is called.
    pub name: String,
    /// The system prompt.
    pub system: String,
    /// The model, and how it is asked.
    pub model: ModelSpec,
    /// The tools, in the order in which the model sees them.
    pub tools: Vec<ToolSpec>,
    /// The tools that the provider runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub server_tools: Vec<ServerTool>,
    /// What the answer must look like, if it is to be JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Schema>,
    /// How the history is kept small.
    pub memory: Memory,
    /// The size of the system prompt, the tools and the settings, as they are sent.
    pub fixed_bytes: u64,
    /// What the agent was made from, so that another process can make it again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Raw>,
}

impl Spec {
    /// The tool through which the model calls a deferred one.
    pub const CALL_TOOL: &str = "call_tool";

    /// The place of a tool in [`Spec::tools`].
    pub fn tool_index(&self, name: &str) -> Option<usize> {
        self.tools.iter().position(|tool| *tool.name == *name)
    }

    /// The most that the provider adds, unseen, to each prompt.
    pub fn hidden_tokens(&self) -> u64 {
        let mut definitions: Vec<_> = (self.tools.iter())
            .filter_map(|tool| match &tool.listing {
                Listing::Provider { definition, hidden_tokens } => {
                    Some((definition, *hidden_tokens))
                }
                Listing::Listed | Listing::Deferred => None,
            })
            .chain(self.server_tools.iter().map(|tool| (&tool.definition, tool.hidden_tokens)))
            .collect();
        definitions.dedup();
        TOOL_PROMPT_TOKENS + definitions.iter().map(|(_, tokens)| tokens).sum::<u64>()
    }

    /// The call that a model means: the one inside, if it went through [`Spec::CALL_TOOL`].
    pub fn unwrap_call<'a>(&self, name: &'a str, input: &'a Value) -> (&'a str, &'a Value) {
        let defers = || self.tools.iter().any(|tool| tool.listing == Listing::Deferred);
        match (input["name"].as_str(), input.get("input")) {
            (Some(inner), Some(input)) if name == Self::CALL_TOOL && defers() => (inner, input),
            _ => (name, input),
        }
    }
}

/// A model, with what is known of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelSpec {
    /// The provider's name for it.
    pub name: String,
    /// The wire format of its stored replies.
    pub api: Api,
    /// What it costs.
    pub price: Price,
    /// The largest prompt, if that is known.
    pub context_window: Option<u64>,
    /// It refuses a forced call, so one is asked for in words.
    pub refuses_forcing: bool,
    /// The most that one reply may have, thinking included.
    pub max_tokens: u32,
    /// Whether it may, or must, call tools.
    pub tool_choice: ToolChoice,
    /// Whether one reply may have several calls.
    pub parallel_tools: bool,
    /// How hard it works.
    #[serde(default, skip_serializing_if = "is_default")]
    pub effort: Option<Effort>,
    /// How it thinks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub thinking: Option<Thinking>,
    /// Further fields of each request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub extra: Map<String, Value>,
}

/// A wire format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    /// Anthropic's Messages API.
    #[default]
    Anthropic,
    /// Chat Completions, as OpenAI, llama.cpp, Ollama and vLLM serve it.
    OpenAi,
}

/// Whether the model may, or must, call tools. Forcing applies to a run's first step only.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToolChoice {
    /// The model decides.
    #[default]
    Auto,
    /// No tool is called.
    None,
    /// Some tool must be called.
    Any,
    /// This tool must be called.
    Tool(String),
}

impl Api {
    /// Whether it can count a prompt's tokens.
    pub(crate) fn counts_tokens(self) -> bool {
        self == Self::Anthropic
    }

    /// Whether its servers may refuse a request whose prompt and reply could together pass the window.
    pub(crate) fn needs_room_for_reply(self) -> bool {
        self == Self::OpenAi
    }
}

impl ToolChoice {
    /// Whether it makes the model call a tool.
    pub fn forces(&self) -> bool {
        matches!(self, Self::Any | Self::Tool(_))
    }
}

/// How hard the model works on each reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the levels name themselves")]
pub enum Effort {
    Low,
    Medium,
    High,
    XHigh,
    Max,
}

/// How the model thinks before it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Thinking {
    /// The model decides how much.
    Adaptive,
    /// Not at all.
    Disabled,
    /// Only between tool calls.
    BetweenTools,
    /// Up to this many tokens, on older models.
    BudgetTokens(u32),
}

impl Thinking {
    /// The kind of setting that this is.
    pub fn mode(self) -> ThinkingMode {
        match self {
            Self::Adaptive => ThinkingMode::Adaptive,
            Self::Disabled => ThinkingMode::Disabled,
            Self::BetweenTools => ThinkingMode::BetweenTools,
            Self::BudgetTokens(_) => ThinkingMode::BudgetTokens,
        }
    }
}

/// The brakes. A new message, or a resume after a limit, starts the counts afresh, but never the dollars.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The most replies that the model may give. Calls made in the last one run at the next resume.
    pub max_steps: u32,
    /// The most that the run may cost, with its retries, summaries, sub-agents and resumes.
    pub max_usd: Usd,
    /// The most steps in a row in which everything fails.
    pub max_errors: std::num::NonZeroU32,
    /// The most working time. Waiting for a person, or for an outage to end, does not count.
    #[serde(serialize_with = "write_minutes", deserialize_with = "read_minutes")]
    #[schemars(with = "f64", range(min = 0))]
    pub max_minutes: f64,
    /// How long an outage is waited out, in minutes. With 0, the run fails at once.
    #[serde(serialize_with = "write_minutes", deserialize_with = "read_minutes")]
    #[schemars(with = "f64", range(min = 0))]
    pub retry_minutes: f64,
    /// No step starts once the run has used this many tokens. For models that cost nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_total_tokens: Option<u64>,
    /// At a limit, ask the model for what it has so far, if the money covers that.
    pub closing_answer: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_steps: 50,
            max_usd: Usd::from_cents(100),
            max_errors: const { std::num::NonZeroU32::new(3).expect("three is not zero") },
            max_minutes: 60.0,
            retry_minutes: 15.0,
            max_total_tokens: None,
            closing_answer: true,
        }
    }
}

impl Limits {
    /// [`Limits::max_minutes`] as a duration.
    pub(crate) fn max_time(&self) -> Duration {
        Duration::from_secs_f64(finite_minutes(self.max_minutes) * 60.0)
    }

    /// [`Limits::retry_minutes`] as a duration.
    pub fn retry_time(&self) -> Duration {
        Duration::from_secs_f64(finite_minutes(self.retry_minutes) * 60.0)
    }

    /// These limits where they differ from the defaults, and `base` elsewhere.
    #[must_use]
    pub fn over(self, base: Self) -> Self {
        let default = Self::default();
        Self {
            max_steps: stated(self.max_steps, default.max_steps, base.max_steps),
            max_usd: stated(self.max_usd, default.max_usd, base.max_usd),
            max_errors: stated(self.max_errors, default.max_errors, base.max_errors),
            max_minutes: stated(self.max_minutes, default.max_minutes, base.max_minutes),
            retry_minutes: stated(self.retry_minutes, default.retry_minutes, base.retry_minutes),
            max_total_tokens: self.max_total_tokens.or(base.max_total_tokens),
            closing_answer: self.closing_answer && base.closing_answer,
        }
    }

    /// Whether these limits differ from `other` in the one that is this cause.
    pub fn differ_in(&self, other: &Self, cause: Cause) -> bool {
        match cause {
            Cause::MaxSteps => self.max_steps != other.max_steps,
            Cause::MaxUsd => self.max_usd != other.max_usd,
            Cause::MaxTotalTokens => self.max_total_tokens != other.max_total_tokens,
            Cause::MaxErrors => self.max_errors != other.max_errors,
            Cause::MaxMinutes => self.max_minutes != other.max_minutes,
            _ => false,
        }
    }
}

fn stated<T: PartialEq>(value: T, default: T, otherwise: T) -> T {
    if value == default { otherwise } else { value }
}

/// A program may say "no limit" with infinity, which JSON cannot hold.
fn finite_minutes(minutes: f64) -> f64 {
    if minutes > 0.0 { minutes.min(MOST_MINUTES) } else { 0.0 }
}

fn write_minutes<S: serde::Serializer>(minutes: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(finite_minutes(*minutes))
}

fn read_minutes<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let minutes = f64::deserialize(deserializer)?;
    Duration::try_from_secs_f64(minutes * 60.0).map(|_| minutes).map_err(|_| {
        serde::de::Error::custom("write a number of minutes that is 0 or more, such as 60")
    })
}

/// How the history is kept small.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Memory {
    /// The model is asked for a summary when the part that one could replace passes this size.
    pub summarize_at_tokens: u64,
    /// A longer result is shown as its head and tail. A step's results together get four times this.
    pub max_result_bytes: usize,
    /// Offer the `recall` tool, which reads and searches all that the run has seen.
    pub recall: bool,
}

impl Memory {
    /// These settings where they differ from the defaults, and `base` elsewhere.
    #[must_use]
    pub fn over(self, base: Self) -> Self {
        let Self { summarize_at_tokens: tokens, max_result_bytes: bytes, .. } = Self::default();
        Self {
            summarize_at_tokens: stated(self.summarize_at_tokens, tokens, base.summarize_at_tokens),
            max_result_bytes: stated(self.max_result_bytes, bytes, base.max_result_bytes),
            recall: self.recall && base.recall,
        }
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self { summarize_at_tokens: 50_000, max_result_bytes: 32_768, recall: true }
    }
}
