//! What a user says about a model, and what that comes to beside the bundled table.

use std::num::{NonZeroU32, NonZeroU64};

use dizgin_core::text::did_you_mean;
use dizgin_core::{Api, Catalog, Effort, ModelSpec, Price, Thinking, ToolChoice, Traits};
use dizgin_mock::Mock;
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Endpoint, Model};
use crate::{Env, Error, Result, http};

const DEFAULT_MAX_TOKENS: u32 = 16_000;
pub(super) const LEAST_THINKING_BUDGET: u32 = 1024;

/// Fields that dizgin sets itself, or that add work which no reservation could bound.
const REFUSED_EXTRAS: [&str; 20] = [
    "model",
    "messages",
    "system",
    "tools",
    "functions",
    "tool_choice",
    "max_tokens",
    "max_completion_tokens",
    "n_predict",
    "n",
    "best_of",
    "stream",
    "stream_options",
    "cache_control",
    "mcp_servers",
    "fallbacks",
    "compaction",
    "context_management",
    "thread",
    "web_search_options",
];
/// Fields that change what a token costs.
const PRICED_EXTRAS: [&str; 3] = ["speed", "inference_geo", "service_tier"];

/// Which model to use, and how. This is the agent file's `[model]` table.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    /// The provider's name for the model.
    pub name: String,
    /// The wire format.
    #[serde(default)]
    pub api: Api,
    /// The most that one reply may have, thinking included. The default is 16,000.
    pub max_tokens: Option<NonZeroU32>,
    /// Whether the model may, or must, call tools. Forcing applies to the first step only.
    #[serde(default)]
    pub tool_choice: ToolChoice,
    /// Whether one reply may have several calls.
    #[serde(default = "yes")]
    pub parallel_tools: bool,
    /// How hard the model works.
    pub effort: Option<Effort>,
    /// How the model thinks. Unset, it does as it would by itself.
    pub thinking: Option<Thinking>,
    /// Another server. It gets a key only if `api_key_env` names one.
    pub base_url: Option<String>,
    /// The variable that holds the key.
    pub api_key_env: Option<String>,
    /// USD per million tokens. A model that is not in dizgin's table needs it.
    pub price: Option<Price>,
    /// The largest prompt in tokens, for a model that is not in dizgin's table.
    pub context_window: Option<u64>,
    /// How long the server may be silent before the request is tried again. The default is 300.
    pub stall_seconds: Option<NonZeroU64>,
    /// Further fields of each request.
    #[serde(default)]
    pub extra: Map<String, Value>,
}

fn yes() -> bool {
    true
}

impl ModelSettings {
    /// The defaults for one of Anthropic's models.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            api: Api::default(),
            max_tokens: None,
            tool_choice: ToolChoice::default(),
            parallel_tools: true,
            effort: None,
            thinking: None,
            base_url: None,
            api_key_env: None,
            price: None,
            context_window: None,
            stall_seconds: None,
            extra: Map::new(),
        }
    }

    /// The real model. Nothing is sent yet.
    ///
    /// # Errors
    ///
    /// If its key is missing, or its address is not a URL.
    pub fn connect(self, env: &Env) -> Result<Model> {
        Ok(Model { endpoint: Endpoint::http(&self, env)?.into(), settings: self })
    }

    /// A scripted model that stands in for this one, at its prices and with its refusals.
    pub fn scripted(self, mock: Mock) -> Model {
        self.scripted_in(mock, &Env::default())
    }

    /// The keys in `env` are not used, but are still kept out of results.
    pub(crate) fn scripted_in(self, mock: Mock, env: &Env) -> Model {
        Model { endpoint: Endpoint::scripted(&self, mock, env).into(), settings: self }
    }

    /// The variable that should hold the key, if it is not set. The address must be a URL.
    #[cfg(feature = "agent-file")]
    pub(crate) fn missing_key(&self, env: &Env) -> Result<Option<String>> {
        super::endpoint::base_url(self, env)?;
        let variables = super::endpoint::key_variables(self);
        let is_missing = variables.iter().all(|variable| env.get(variable).is_none());
        Ok(variables.first().filter(|_| is_missing).map(|&variable| variable.into()))
    }

    /// Fills in what the table knows, and refuses what the provider would.
    #[cfg(feature = "agent-file")]
    pub(crate) fn resolve(&self, env: &Env) -> Result<ModelSpec> {
        self.resolve_at(super::endpoint::base_url(self, env).ok().as_ref())
    }

    /// The same for the server at this address.
    pub(super) fn resolve_at(&self, server: Option<&Url>) -> Result<ModelSpec> {
        let traits = Catalog::bundled().traits(&self.name);
        let price = self.price.or(traits.map(|traits| traits.price));
        let context_window = self.context_window.or(traits.map(|traits| traits.context_window));
        let max_tokens = self.max_tokens(traits, context_window)?;
        self.check_thinking(traits, max_tokens)?;
        self.check_extra()?;
        self.check_key_name()?;
        Ok(ModelSpec {
            name: self.name.clone(),
            api: self.api,
            price: price.ok_or_else(|| self.unpriced(server))?,
            context_window,
            refuses_forcing: traits.is_some_and(|traits| traits.refuses_forcing)
                || matches!(self.thinking, Some(Thinking::BudgetTokens(_))),
            max_tokens,
            tool_choice: self.tool_choice.clone(),
            parallel_tools: self.parallel_tools,
            effort: self.effort,
            thinking: self.thinking,
            extra: self.extra.clone(),
        })
    }

    /// A price of zero switches the cap off, so it is suggested only for a server of the user's own.
    fn unpriced(&self, server: Option<&Url>) -> Error {
        let hint = did_you_mean(&self.name, Catalog::bundled().models.keys().map(String::as_str));
        let example = if server.is_some_and(http::is_loopback) {
            "such as price = { input = 0, output = 0 } for a model that runs on this machine"
        } else {
            "from its provider's price list, as price = { input = X, output = Y }"
        };
        Error::invalid(format_args!(
            "the model `{}` has no known price, so no cap could hold{} State its price in USD per \
             million tokens, {example}",
            self.name,
            hint.map_or(".".into(), |hint| format!(": {hint}"))
        ))
    }

    fn max_tokens(&self, traits: Option<&Traits>, window: Option<u64>) -> Result<u32> {
        let most = traits.map_or(u32::MAX, |traits| traits.max_output);
        let half_window = window.and_then(|window| u32::try_from(window / 2).ok());
        match self.max_tokens.map(NonZeroU32::get) {
            Some(tokens) if tokens > most => Err(Error::invalid(format_args!(
                "{} writes at most {most} tokens in a reply. Lower max_tokens",
                self.name
            ))),
            Some(tokens) => Ok(tokens),
            None => Ok(DEFAULT_MAX_TOKENS.min(half_window.unwrap_or(most)).clamp(1, most)),
        }
    }

    fn check_thinking(&self, traits: Option<&Traits>, max_tokens: u32) -> Result<()> {
        let Some(thinking) = self.thinking else { return Ok(()) };
        let problem = match thinking {
            _ if self.api == Api::OpenAi => {
                "Chat Completions has no thinking setting. Use effort or extra".to_owned()
            }
            _ if traits.is_some_and(|traits| !traits.thinking.contains(&thinking.mode())) => {
                format!("{} does not accept that thinking setting. Leave it out", self.name)
            }
            Thinking::BudgetTokens(budget)
                if !(LEAST_THINKING_BUDGET..max_tokens).contains(&budget) =>
            {
                format!(
                    "budget_tokens must be at least {LEAST_THINKING_BUDGET}, and below max_tokens"
                )
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(problem))
    }

    /// The message does not quote the value, since that is most likely the key itself.
    fn check_key_name(&self) -> Result<()> {
        let is_name =
            |name: &String| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        self.api_key_env.as_ref().is_none_or(is_name).then_some(()).ok_or_else(|| {
            Error::invalid("api_key_env must name a variable, such as \"MY_KEY\". Put the key itself in that variable")
        })
    }

    fn check_extra(&self) -> Result<()> {
        for key in self.extra.keys().map(String::as_str) {
            if REFUSED_EXTRAS.contains(&key) {
                return Err(Error::invalid(format_args!(
                    "extra cannot set `{key}`: the budget depends on it. Remove it"
                )));
            }
            if PRICED_EXTRAS.contains(&key) && self.price.is_none() {
                return Err(Error::invalid(format_args!(
                    "`{key}` in extra changes what the model costs. State that price beside it"
                )));
            }
        }
        Ok(())
    }
}
