//! The Messages API's `usage`.

use dizgin_core::{Billing, Iteration, Usage};
use serde::Deserialize;

use crate::model::wire::stated_cost;

/// Usage so far. A later report overwrites the fields that it has.
#[derive(Deserialize)]
pub(super) struct Reported {
    input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_creation: Option<CacheCreation>,
    server_tool_use: Option<ServerUse>,
    inference_geo: Option<String>,
    speed: Option<String>,
    iterations: Option<Vec<Reported>>,
    /// Of an iteration on another model.
    model: Option<String>,
    /// Of a gateway, in dollars.
    cost: Option<f64>,
}

#[derive(Deserialize)]
struct CacheCreation {
    ephemeral_1h_input_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct ServerUse {
    web_search_requests: Option<u64>,
}

impl Reported {
    pub(super) fn has_output(&self) -> bool {
        self.output_tokens.is_some()
    }

    pub(super) fn update(self, usage: &mut Usage, billing: &mut Billing) {
        *usage = self.over(*usage);
        let hour_write = self.cache_creation.and_then(|it| it.ephemeral_1h_input_tokens);
        billing.hour_cache_write = hour_write.unwrap_or(billing.hour_cache_write);
        billing.is_regional |= self.inference_geo.as_deref() == Some("us");
        billing.is_priority |= self.speed.as_deref() == Some("fast");
        billing.stated = self.cost.and_then(stated_cost).or(billing.stated);
        if let Some(iterations) = self.iterations.filter(|all| !all.is_empty()) {
            let iteration =
                |it: Self| Iteration { usage: it.over(Usage::default()), model: it.model };
            billing.iterations = iterations.into_iter().map(iteration).collect();
        }
        // Only the whole request's usage has the searches.
        if let Some(first) = billing.iterations.first_mut() {
            first.usage.web_searches = usage.web_searches;
        }
    }

    fn over(&self, known: Usage) -> Usage {
        let searches = self.server_tool_use.as_ref().and_then(|used| used.web_search_requests);
        Usage {
            input: self.input_tokens.unwrap_or(known.input),
            cache_write: self.cache_creation_input_tokens.unwrap_or(known.cache_write),
            cache_read: self.cache_read_input_tokens.unwrap_or(known.cache_read),
            output: self.output_tokens.unwrap_or(known.output),
            web_searches: searches.unwrap_or(known.web_searches),
        }
    }
}
