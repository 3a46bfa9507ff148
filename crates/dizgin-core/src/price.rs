//! Tokens, and the price that turns them into dollars.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Usd;

const PRICED_TOKENS: u128 = 1_000_000;

/// What a provider bills for, by kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Usage {
    /// Prompt tokens that were neither read from the cache nor written to it.
    pub input: u64,
    /// Prompt tokens written to the cache.
    pub cache_write: u64,
    /// Prompt tokens read from the cache.
    pub cache_read: u64,
    /// Tokens that the model wrote, thinking included.
    pub output: u64,
    /// Searches that the provider ran.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub web_searches: u64,
}

impl Usage {
    /// The size of the whole prompt.
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_write).saturating_add(self.cache_read)
    }

    /// Prompt and output together.
    pub fn tokens(&self) -> u64 {
        self.prompt().saturating_add(self.output)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.output = self.output.saturating_add(other.output);
        self.web_searches = self.web_searches.saturating_add(other.web_searches);
    }
}

/// A model's price, in USD per million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// For the prompt.
    pub input: Usd,
    /// For what the model writes.
    pub output: Usd,
    /// For the part of the prompt that is read from the cache. Default: the input price.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<Usd>,
    /// For the part of the prompt that is written to the cache. Default: 1.25 times the input price.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<Usd>,
    /// Dearer rates for long prompts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
}

/// A prompt size above which the whole request costs more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tier {
    /// The largest prompt that has the ordinary rates.
    pub above_tokens: u64,
    /// What every rate is multiplied by above it.
    pub times: u32,
}

impl Price {
    /// What one search by the provider costs.
    pub(crate) const WEB_SEARCH: Usd = Usd::from_cents(1);

    /// A price with the default cache rates and no tier.
    pub fn new(input: Usd, output: Usd) -> Self {
        Self { input, output, ..Self::default() }
    }

    /// What one request with this usage costs, rounded up.
    pub fn cost(&self, usage: &Usage) -> Usd {
        let tokens = [
            (usage.input, self.input),
            (usage.cache_write, self.cache_write_rate()),
            (usage.cache_read, self.cache_read.unwrap_or(self.input)),
            (usage.output, self.output),
        ];
        self.at_tier(usage.prompt(), &tokens) + Self::WEB_SEARCH * usage.web_searches
    }

    /// The most that a request of these sizes can cost, however the cache serves it.
    pub(crate) fn worst_case(&self, prompt: u64, output: u64) -> Usd {
        let dearest =
            self.cache_write_rate().max(self.input).max(self.cache_read.unwrap_or_default());
        self.at_tier(prompt, &[(prompt, dearest), (output, self.output)])
    }

    /// How many output tokens `money` buys after a prompt of this size.
    pub(crate) fn output_tokens(&self, prompt: u64, money: Usd) -> u64 {
        (u128::from(money.nanos()) * PRICED_TOKENS)
            .checked_div(u128::from(self.output.nanos()) * self.multiplier(prompt))
            .and_then(|tokens| tokens.try_into().ok())
            .unwrap_or(u64::MAX)
    }

    /// What it costs besides to keep cache writes for an hour, which is twice the input price in all.
    pub(crate) fn hour_surcharge(&self, prompt: u64, tokens: u64) -> Usd {
        self.at_tier(prompt, &[(tokens, self.input * 2 - self.cache_write_rate())])
    }

    fn cache_write_rate(&self) -> Usd {
        self.cache_write.unwrap_or(self.input * 5 / 4)
    }

    fn multiplier(&self, prompt: u64) -> u128 {
        self.tier
            .filter(|tier| prompt > tier.above_tokens)
            .map_or(1, |tier| tier.times.max(1).into())
    }

    fn at_tier(&self, prompt: u64, tokens: &[(u64, Usd)]) -> Usd {
        let total: u128 =
            tokens.iter().map(|&(count, rate)| u128::from(count) * u128::from(rate.nanos())).sum();
        let nanos = total.saturating_mul(self.multiplier(prompt)).div_ceil(PRICED_TOKENS);
        Usd::from_nanos(nanos.try_into().unwrap_or(u64::MAX))
    }
}
