//! How long a reply may be, and what its request reserves.

use super::Run;
use crate::gauge::{Gauge, most_tokens};
use crate::{Cause, Funds, OutputLimit, Price, Purpose, Request, Stop, Usage, Usd, Wallet, words};

/// With fewer output tokens than this, a request is not worth sending.
const MIN_OUTPUT: u32 = 1024;
/// A learned limit is this many times the largest reply so far.
const LEARNED_FACTOR: u64 = 4;
/// A batch learns its limit from so many replies.
const REPLIES_TO_LEARN: u64 = 20;
/// A count costs a round trip, so it must be able to buy more output tokens than this.
const COUNT_GAIN: u32 = 256;
/// Room for what one step adds to the prompt. A smaller prompt is expected to double at most.
const TYPICAL_GROWTH: u64 = 4096;
/// A stop gives its figures to this unit.
const SHOWN_UNIT: Usd = Usd::from_nanos(100_000);

/// What the wallets say to a request.
pub(super) enum Verdict {
    /// Send it, as sized here.
    Send(Request),
    /// The prompt may be well below its bound, so have it counted.
    Count(Request),
    /// Wait until the shared wallets have this much left, since other runs' requests will cost less
    /// than they reserved.
    Await(Usd),
    /// It does not fit.
    Refuse,
}

/// The money side of one request whose prompt has a given size.
struct Terms<'a> {
    price: &'a Price,
    /// What the provider bills, in hundredths of the price.
    percent: u64,
    prompt: u64,
    /// What the provider may bill besides the prompt and `max_tokens`.
    fees: Usd,
    /// With less than this left, it is time to close.
    closing_point: Usd,
    min_output: u32,
    max_output: u32,
    /// What set `max_output`.
    limited_by: OutputLimit,
}

impl Terms<'_> {
    fn cost(&self, output: u32) -> Usd {
        self.price.worst_case(self.prompt, output.into()).percent(self.percent) + self.fees
    }

    /// The least that must be left for the request to be sent at all.
    fn min_need(&self) -> Usd {
        self.cost(self.min_output).max(self.closing_point)
    }

    /// What must be left for a reply of this many tokens to take only half. The one more covers rounding.
    fn need(&self, output: u32) -> Usd {
        self.cost(output.saturating_add(1).saturating_mul(2)).max(self.min_need())
    }

    /// The reply's limit, if it may have one of so many `parts` of what is left after the prompt.
    fn size(&self, left: Usd, parts: u64) -> Option<u32> {
        // The billionths cover the rounding in `cost`.
        let money = (left - self.cost(0) - Usd::from_nanos(2)) / parts / self.percent * 100;
        let tokens = u32::try_from(self.price.output_tokens(self.prompt, money));
        (left >= self.min_need())
            .then(|| tokens.unwrap_or(u32::MAX).clamp(self.min_output, self.max_output))
    }

    fn reserve(&self, request: Request, max_tokens: u32) -> Request {
        let is_lowered = max_tokens < self.max_output;
        let reserved_input = self.cost(0) - self.fees;
        Request {
            max_tokens,
            limited_by: Some(if is_lowered { OutputLimit::Budget } else { self.limited_by }),
            reserved_input,
            reserved_output: self.cost(max_tokens) - reserved_input,
            ..request
        }
    }
}

impl Run {
    /// Sizes a request, and reserves its worst case if the wallets cover that.
    ///
    /// The reply may have half of what is left after the prompt. The other half pays for a lost
    /// request or for the closing answer.
    pub(super) fn afford(&self, request: Request, funds: &Funds) -> Verdict {
        let (purpose, prompt) = (request.cue.purpose, self.prompt_of(&request));
        let (bound, reported) =
            (self.terms(purpose, prompt.most, funds), self.terms(purpose, prompt.least, funds));
        // No request follows the closing one, so that may have all of the run's own money.
        let own_parts = if purpose == Purpose::Closing { 1 } else { 2 };
        let size = |terms: &Terms<'_>, shared: Usd| {
            let own = terms.size(funds.own.left_at_best(), own_parts)?;
            Some(own.min(terms.size(shared - self.start.keep_back, 2)?))
        };
        let at_best = funds.shared_left_at_best();
        let best = size(&bound, at_best);
        let count_may_help = match (best, size(&reported, at_best)) {
            (_, None) => false,
            (None, Some(_)) => self.may_count(true),
            (Some(best), Some(counted)) => {
                let has_new_media = prompt.has_new_media && !bound.cost(0).is_zero();
                (has_new_media || counted > best.saturating_add(COUNT_GAIN))
                    && self.may_count(false)
            }
        };
        match best {
            _ if count_may_help => Verdict::Count(request),
            None => Verdict::Refuse,
            Some(best) if size(&bound, funds.shared_left()) == Some(best) => {
                Verdict::Send(bound.reserve(request, best))
            }
            Some(best) => Verdict::Await((bound.need(best) + self.start.keep_back).min(at_best)),
        }
    }

    /// Whether any request, the closing one included, could follow the open calls.
    pub(super) fn could_send(&self, funds: &Funds) -> bool {
        self.covers(funds, self.terms(Purpose::Closing, self.history.gauge.least, funds).min_need())
    }

    /// Whether the next step would fit if its prompt were as small as it can be.
    pub(super) fn could_step_if_counted(&self, funds: &Funds) -> bool {
        self.covers(funds, self.terms(Purpose::Step, self.history.gauge.least, funds).min_need())
    }

    pub(super) fn covers(&self, funds: &Funds, need: Usd) -> bool {
        let shared = funds.shared_left_at_best() - self.start.keep_back;
        need <= funds.own.left_at_best().min(shared)
    }

    /// What a sub-agent must leave in the wallets for this run, and those above it, to close.
    pub(super) fn keep_back_for_closing(&self) -> Usd {
        let prompt = self.prompt_of(&self.draft(Purpose::Closing)).most;
        let own = self.may_close().then(|| self.plain_terms(prompt).min_need());
        self.start.keep_back + own.unwrap_or_default()
    }

    /// The size of a request's prompt, with what the request adds to the history.
    fn prompt_of(&self, request: &Request) -> Gauge {
        let mut prompt = self.history.gauge.clone();
        if let Some(results) = self.results_so_far() {
            prompt.add(&results);
        }
        prompt.most = prompt.most.saturating_add(request.say.as_deref().map_or(0, most_tokens));
        prompt
    }

    /// The terms of a request that only the agent's settings limit.
    fn plain_terms(&self, prompt: u64) -> Terms<'_> {
        let (price, max_output) = (&self.spec.model.price, self.max_tokens());
        let searches = self.spec.server_tools.iter().map(|tool| u64::from(tool.max_searches)).sum();
        let hidden =
            price.worst_case(prompt, self.past.hidden_output) - price.worst_case(prompt, 0);
        Terms {
            price,
            percent: 100 + self.past.surcharge_percent,
            prompt,
            fees: Price::WEB_SEARCH * searches + hidden + self.past.unpriced_cost,
            closing_point: Usd::ZERO,
            min_output: MIN_OUTPUT.min(max_output),
            max_output,
            limited_by: OutputLimit::Agent,
        }
    }

    fn terms(&self, purpose: Purpose, prompt: u64, funds: &Funds) -> Terms<'_> {
        let mut terms = self.plain_terms(prompt);
        let is_step = purpose == Purpose::Step;
        let learned = self.learned_limit(funds).filter(|_| is_step);
        for (limit, by) in
            [(self.window_room(), OutputLimit::Window), (learned, OutputLimit::Learned)]
        {
            if let Some(limit) = limit.filter(|&limit| limit < terms.max_output) {
                (terms.max_output, terms.limited_by) = (limit, by);
            }
        }
        // Asking again for a reply that was cut is worth it only with much more room.
        let cut_at = self.requests.cut_at.filter(|_| is_step).unwrap_or(0);
        terms.min_output = MIN_OUTPUT.max(cut_at.saturating_mul(2)).min(terms.max_output);
        if purpose != Purpose::Closing && self.may_close() {
            terms.closing_point = self.closing_point(prompt);
        }
        terms
    }

    /// What one more typical step costs, with the worst case of a closing request after it.
    fn closing_point(&self, prompt: u64) -> Usd {
        let (output, added) = (self.past.typical_output(), self.history.gauge.added().min(prompt));
        let usage =
            Usage { cache_read: prompt - added, cache_write: added, output, ..Usage::default() };
        let growth = output.max(prompt.min(TYPICAL_GROWTH)) + most_tokens(words::CLOSE);
        let closing = self.plain_terms(prompt.saturating_add(growth));
        closing.price.cost(&usage).percent(closing.percent) + closing.min_need()
    }

    /// A lost request keeps its whole reservation, so where losses may repeat, replies are held to
    /// a few times the largest so far.
    fn learned_limit(&self, funds: &Funds) -> Option<u32> {
        let past = &self.past;
        let batch =
            funds.above.iter().find(|it| it.is_total && it.replies.count >= REPLIES_TO_LEARN);
        let largest = past.largest_output.max(batch.map_or(0, |batch| batch.replies.largest));
        let applies = batch.is_some() || past.has_lost_request && largest > 0;
        let limit = u32::try_from(largest.saturating_mul(LEARNED_FACTOR)).unwrap_or(u32::MAX);
        (applies && !past.learned_limit_is_off).then_some(limit.max(MIN_OUTPUT))
    }

    /// The longest reply that fits the window, with a margin since the prompt's size is a guess.
    fn window_room(&self) -> Option<u32> {
        let model = &self.spec.model;
        let window = model.context_window.filter(|_| model.api.needs_room_for_reply())?;
        let room = window.saturating_sub(self.history.gauge.likely) / 4 * 3;
        Some(u32::try_from(room).unwrap_or(u32::MAX).max(1))
    }

    /// The stop of a run whose next step does not fit.
    pub(super) fn out_of_money(&self, funds: &Funds) -> Stop {
        let prompt = self.prompt_of(&self.draft(Purpose::Step)).most;
        let terms = self.terms(Purpose::Step, prompt, funds);
        match self.requests.cut_at {
            Some(tokens) => {
                let lead = format!(
                    "The reply was cut at {tokens} tokens, and the money does not cover a much longer one."
                );
                self.budget_stop(funds, terms.need(terms.max_output), Some(lead))
            }
            None => self.budget_stop(funds, terms.min_need(), None),
        }
    }

    /// A stop for lack of money. Its figures are added once the closing answer has been paid for.
    pub(super) fn budget_stop(&self, funds: &Funds, needs: Usd, lead: Option<String>) -> Stop {
        let stop = Stop::new(self.emptiest(funds).0, "");
        Stop { reason: lead, needs: Some(needs), ..stop }
    }

    /// Says which wallet is empty, where its cap went, and what cap would let the run go on.
    pub(super) fn with_figures(&self, stop: &Stop, funds: &Funds) -> Stop {
        let Some(needs) = stop.needs else { return stop.clone() };
        let (cause, wallet) = self.emptiest(funds);
        let (name, key, needs) = match cause {
            Cause::MaxUsd => ("The run's cap", "max_usd", needs),
            Cause::TotalUsd => ("The batch's total", "total_usd", needs + self.start.keep_back),
            _ => ("Its caller's cap", "max_usd", needs + self.start.keep_back),
        };
        let (cap, unconfirmed) = (wallet.cap, wallet.bill.usd_unconfirmed - wallet.settling);
        let cap_needed = (wallet.bill.usd + unconfirmed + needs).round_up(Usd::from_cents(1));
        let [spent, unconfirmed] = [wallet.bill.usd, unconfirmed].map(|it| it.round_to(SHOWN_UNIT));
        let doubt = if unconfirmed.is_zero() {
            String::new()
        } else {
            format!(", {unconfirmed:.4} is unconfirmed")
        };
        let lead = stop.reason.as_ref().map_or(String::new(), |lead| format!("{lead} "));
        let has_calls = self.step.as_ref().is_some_and(|step| step.unfinished().next().is_some());
        let more = if has_calls { " The results of the open calls will add to that." } else { "" };
        let reason = format!(
            "{lead}{name} is {cap}: {spent:.4} is spent{doubt} and {:.4} is left. The next request \
             needs {:.4}, so raise {key} to {cap_needed} or more.{more}",
            cap - spent - unconfirmed,
            needs.round_up(SHOWN_UNIT),
        );
        Stop { needs: Some(needs), cap_needed: Some(cap_needed), ..Stop::new(cause, reason) }
    }

    /// The wallet that has the least left for this run.
    fn emptiest<'a>(&self, funds: &'a Funds) -> (Cause, &'a Wallet) {
        match funds.above.iter().min_by_key(|wallet| wallet.left_at_best()) {
            Some(shared)
                if shared.left_at_best() - self.start.keep_back < funds.own.left_at_best() =>
            {
                (if shared.is_total { Cause::TotalUsd } else { Cause::ParentMaxUsd }, shared)
            }
            _ => (Cause::MaxUsd, &funds.own),
        }
    }
}
