//! The dated table of what differs by model.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::Price;

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    toml::from_str(include_str!("models.toml")).expect("the bundled model table is valid")
});

/// The models whose prices and traits dizgin knows.
#[derive(Debug, Deserialize)]
pub struct Catalog {
    /// The day on which the table was last checked.
    pub as_of: String,
    /// Each model by its name.
    pub models: BTreeMap<String, Traits>,
}

/// What one model costs, holds and refuses.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Traits {
    /// What it costs.
    pub price: Price,
    /// The largest prompt, in tokens.
    pub context_window: u64,
    /// The largest `max_tokens`.
    pub max_output: u32,
    /// The smallest prompt that is cached.
    pub cache_min_tokens: u64,
    /// The thinking settings that it accepts.
    pub thinking: Vec<ThinkingMode>,
    /// It refuses a `tool_choice` that forces a call.
    #[serde(default)]
    pub refuses_forcing: bool,
    /// It refuses a thinking block when anything before the block has changed.
    #[serde(default)]
    pub binds_thinking: bool,
    /// It accepts a history that ends with its own words.
    #[serde(default)]
    pub accepts_prefill: bool,
}

/// A kind of [`Thinking`](crate::Thinking) setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ThinkingMode {
    /// The model decides how much to think.
    Adaptive,
    /// No thinking.
    Disabled,
    /// Thinking only between tool calls.
    BetweenTools,
    /// Thinking up to a stated number of tokens.
    BudgetTokens,
}

impl Catalog {
    /// The table that came with this version.
    pub fn bundled() -> &'static Self {
        &CATALOG
    }

    /// The traits of a model, also when its name ends in a release date.
    pub fn traits(&self, model: &str) -> Option<&Traits> {
        let is_date =
            |suffix: &str| suffix.len() == 8 && suffix.bytes().all(|byte| byte.is_ascii_digit());
        let undated = model.rsplit_once('-').filter(|(_, suffix)| is_date(suffix));
        self.models.get(undated.map_or(model, |(name, _)| name))
    }
}
