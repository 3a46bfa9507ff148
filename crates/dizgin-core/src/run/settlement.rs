//! What a request has cost once it has ended, and what later reservations learn from that.

use super::Run;
use crate::{Billed, Billing, Catalog, Iteration, Reply, Request, Settlement, Usage, Usd};

impl Run {
    /// Settles a request whose whole usage may have been reported.
    pub(super) fn settle_reply(&self, request: &Request, reply: &Reply) -> Settlement {
        let Some(usage) = reply.usage else { return Settlement::default() };
        let (billing, price) = (&reply.billing, &self.spec.model.price);
        let whole = [Iteration { model: None, usage }];
        let parts = if billing.iterations.is_empty() { &whole[..] } else { &billing.iterations };
        let mut total = Usage::default();
        let mut cost = price.hour_surcharge(usage.prompt(), billing.hour_cache_write);
        for Iteration { model, usage } in parts {
            let other = model.as_ref().filter(|name| **name != self.spec.model.name);
            let other = other.and_then(|name| Catalog::bundled().traits(name));
            cost += other.map_or(price, |traits| &traits.price).cost(usage);
            total += *usage;
        }
        let cost = cost.percent(self.tier_percent(billing)).max(billing.stated.unwrap_or_default());
        settlement(request.reserved(), cost, total)
    }

    /// Settles as much of a failed request as is known. The rest stays unconfirmed.
    pub(super) fn settle_failure(&self, request: &Request, billed: Billed) -> Settlement {
        match billed {
            Billed::Nothing => settlement(request.reserved(), Usd::ZERO, Usage::default()),
            Billed::Prompt(usage) => {
                let usage = Usage { output: 0, web_searches: 0, ..usage };
                let cost = self.spec.model.price.cost(&usage);
                let cost = cost.percent(100 + self.past.surcharge_percent);
                settlement(request.reserved_input, cost, usage)
            }
            Billed::Unknown => Settlement::default(),
        }
    }

    /// The reported region and tier, in hundredths of the price. An agent that asks for one states
    /// a price that has it already.
    fn tier_percent(&self, billing: &Billing) -> u64 {
        let asks_for = |key| self.spec.model.extra.contains_key(key);
        let is_regional = billing.is_regional && !asks_for("inference_geo");
        let is_priority = billing.is_priority && !asks_for("speed") && !asks_for("service_tier");
        (if is_regional { 110 } else { 100 }) * (if is_priority { 2 } else { 1 })
    }

    /// A provider that billed more than the price says will do so again, so that is reserved too.
    pub(super) fn learn_from_bill(&mut self, reply: &Reply, settlement: &Settlement) {
        let past = &mut self.past;
        past.hidden_output = past.hidden_output.max(reply.billing.hidden_output);
        let listed = self.spec.model.price.cost(&settlement.usage);
        let excess = settlement.spent - listed;
        if listed.is_zero() {
            past.unpriced_cost = past.unpriced_cost.max(excess);
        } else if reply.billing.iterations.len() <= 1 {
            // Rounding adds up to a billionth.
            let hundredths = (excess - Usd::from_nanos(1)).nanos().saturating_mul(100);
            past.surcharge_percent =
                past.surcharge_percent.max(hundredths.div_ceil(listed.nanos()));
        }
    }
}

fn settlement(released: Usd, spent: Usd, usage: Usage) -> Settlement {
    // A server that reports nonsense must not leave a record that cannot be read back.
    Settlement { released, spent: spent.min(Usd::MAX), usage }
}
