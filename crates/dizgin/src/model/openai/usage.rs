//! Chat Completions' `usage`, as each kind of server reports it.

use dizgin_core::{Billing, Usage, Usd};
use serde::Deserialize;

use crate::model::wire::stated_cost;

const TICKS_PER_NANO: u64 = 10;

#[derive(Deserialize)]
pub(super) struct Reported {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<PromptDetails>,
    /// OpenRouter's, in dollars. Other servers put an object here.
    #[serde(default)]
    cost: serde_json::Value,
    cost_details: Option<CostDetails>,
    /// xAI's, in ten-billionths of a dollar.
    cost_in_usd_ticks: Option<u64>,
}

#[derive(Default, Deserialize)]
struct PromptDetails {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct CostDetails {
    /// What the user's own key at the upstream provider was billed.
    upstream_inference_cost: Option<f64>,
}

impl Reported {
    /// The usage, unless a part is missing. What else bears on the bill goes into `billing`.
    pub(super) fn read(self, billing: &mut Billing) -> Option<Usage> {
        let upstream = self.cost_details.and_then(|details| details.upstream_inference_cost);
        let dollars = [self.cost.as_f64(), upstream].into_iter().flatten().filter_map(stated_cost);
        let ticks = self.cost_in_usd_ticks.map(|it| Usd::from_nanos(it.div_ceil(TICKS_PER_NANO)));
        billing.stated =
            dollars.chain(ticks).chain(billing.stated).max().map(|it| it.min(Usd::MAX));

        let prompt = self.prompt_tokens.filter(|&tokens| tokens > 0)?;
        let details = self.prompt_tokens_details.unwrap_or_default();
        let cache_read = details.cached_tokens.unwrap_or(0).min(prompt);
        let cache_write = details.cache_write_tokens.unwrap_or(0).min(prompt - cache_read);
        // Gemini and xAI leave the thinking out of `completion_tokens`, and bill it.
        let rest = self.total_tokens.and_then(|total| total.checked_sub(prompt));
        let output = self.completion_tokens.max(rest.filter(|&tokens| tokens > 0))?;
        billing.hidden_output = output - self.completion_tokens.unwrap_or(output);
        let input = prompt - cache_read - cache_write;
        Some(Usage { input, cache_write, cache_read, output, ..Usage::default() })
    }
}
