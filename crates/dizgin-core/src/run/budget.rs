//! What a request may reserve, and what it settles for.

use super::Run;
use crate::gauge::most_tokens;
use crate::{Billed, Funds, Price, Purpose, Request, Settlement, Status, Stop, Usage, Usd, words};

/// With fewer output tokens than this, a request is not worth sending.
const LEAST_OUTPUT: u32 = 1024;
/// While the money covers this many, `max_tokens` is lowered no further.
const AMPLE_OUTPUT: u32 = 4096;
/// What is kept back for the closing answer.
const CLOSING_OUTPUT: u32 = 2048;
/// A broken stream can lose its whole output reservation, so one is only this share of what is left.
const OUTPUT_SHARE: u64 = 8;

/// What the wallets say to a request.
pub(super) enum Verdict {
    /// Send it, as sized here.
    Send(Request),
    /// It fits only if the prompt is smaller than its bound, so have it counted.
    Count(Request),
    /// It fits only if other runs' requests cost less than they reserved.
    Await(Usd),
    /// It does not fit.
    Refuse,
}

/// The money side of one request whose prompt has a given size.
struct Terms<'a> {
    price: &'a Price,
    prompt: u64,
    /// Searches that the provider may run and bill.
    fees: Usd,
    /// What is treated as spent already, to leave room for the closing answer.
    kept_back: Usd,
    /// With less than this left, it is time to close.
    closing_point: Usd,
    least_output: u32,
    most_output: u32,
    takes_all: bool,
}

impl Terms<'_> {
    fn output_cost(&self, tokens: u32) -> Usd {
        self.price.worst_case(self.prompt, tokens.into()) - self.price.worst_case(self.prompt, 0)
    }

    fn input_cost(&self) -> Usd {
        self.price.worst_case(self.prompt, 0)
    }

    /// What must be left for a reply of this many tokens. The last billionth covers rounding.
    fn need(&self, tokens: u32) -> Usd {
        let cost = self.input_cost() + self.fees + self.output_cost(tokens);
        (cost + self.kept_back + Usd::from_nanos(1).min(cost)).max(self.closing_point)
    }

    fn ample_output(&self) -> u32 {
        if self.takes_all {
            self.most_output
        } else {
            AMPLE_OUTPUT.clamp(self.least_output, self.most_output)
        }
    }

    /// Sizes a request for which at least [`Terms::need`] of the least output is left.
    fn size(&self, request: Request, left: Usd) -> Request {
        let buys =
            |money| u32::try_from(self.price.output_tokens(self.prompt, money)).unwrap_or(u32::MAX);
        let available = left - self.kept_back;
        let wanted = buys(available / OUTPUT_SHARE).clamp(self.ample_output(), self.most_output);
        let max_tokens = wanted.min(buys(available - self.input_cost() - self.fees));
        let (reserved_input, reserved_output) =
            (self.input_cost(), self.output_cost(max_tokens) + self.fees);
        Request { max_tokens, reserved_input, reserved_output, ..request }
    }
}

impl Run {
    /// Reserves a request's worst case, if the wallets cover it.
    pub(super) fn afford(&self, request: Request, funds: &Funds) -> Verdict {
        let gauge = &self.history.gauge;
        let said = request.say.as_deref().map_or(0, most_tokens);
        let terms = |prompt: u64| self.terms(request.cue.purpose, prompt.saturating_add(said));
        let (Some(bound), Some(reported)) = (terms(gauge.most), terms(gauge.least)) else {
            return Verdict::Refuse;
        };
        let (left, at_best) = (funds.left(), funds.left_at_best());
        let (least, ample) = (bound.need(bound.least_output), bound.need(bound.ample_output()));

        let count_may_help = at_best >= reported.need(reported.least_output) && !gauge.counted;
        if count_may_help
            && (at_best < least || gauge.has_new_media && !bound.input_cost().is_zero())
        {
            Verdict::Count(request)
        } else if left < ample && ample <= at_best {
            Verdict::Await(ample)
        } else if least <= left {
            Verdict::Send(bound.size(request, left))
        } else if least <= at_best {
            Verdict::Await(least)
        } else {
            Verdict::Refuse
        }
    }

    /// Whether another step could follow the open calls, if their results were empty.
    pub(super) fn could_take_step(&self, funds: &Funds) -> bool {
        let terms = self.terms(Purpose::Step, self.history.gauge.least);
        terms.is_some_and(|terms| terms.need(terms.least_output) <= funds.left_at_best())
    }

    /// None if no amount of money would make the request worth sending.
    fn terms(&self, purpose: Purpose, prompt: u64) -> Option<Terms<'_>> {
        let model = &self.spec.model;
        let searches = self.spec.server_tools.iter().map(|tool| u64::from(tool.max_searches)).sum();
        let cut_at = self.requests.cut_at.filter(|_| purpose == Purpose::Step);
        let least_output = match (purpose, cut_at) {
            (_, Some(cut_at)) => Some(cut_at + 1).filter(|&more| more <= model.max_tokens)?,
            (Purpose::Summary, _) => AMPLE_OUTPUT.min(model.max_tokens),
            _ => LEAST_OUTPUT.min(model.max_tokens),
        };
        let mut terms = Terms {
            price: &model.price,
            prompt,
            fees: Price::WEB_SEARCH * searches,
            kept_back: Usd::ZERO,
            closing_point: Usd::ZERO,
            least_output,
            most_output: model.max_tokens,
            takes_all: purpose == Purpose::Closing || cut_at.is_some(),
        };
        if !terms.takes_all && self.may_close() {
            let last_step = self.past.last_step_cost;
            let closing_input =
                model.price.worst_case(prompt.saturating_add(most_tokens(words::CLOSE)), 0);
            terms.kept_back = terms.output_cost(CLOSING_OUTPUT.min(model.max_tokens)) + last_step;
            terms.closing_point = closing_input + terms.fees + terms.kept_back + last_step;
        }
        Some(terms)
    }

    pub(super) fn out_of_money(&self, funds: &Funds) -> Stop {
        let from_above = funds.is_bound_from_above();
        let cap = if from_above {
            "the cap that it shares".to_owned()
        } else {
            format!("its cap of {} (max_usd)", funds.own.cap)
        };
        let reason = format!(
            "The run has {:.4} left of {cap}, too little for another step.",
            funds.left_at_best()
        );
        Stop { from_above, ..Stop::new(Status::BudgetLimit, reason) }
    }

    /// Settles a request whose whole usage may have been reported.
    pub(super) fn settle_reply(&self, request: &Request, usage: Option<Usage>) -> Settlement {
        usage.map_or_else(Settlement::default, |usage| self.settlement(request.reserved(), usage))
    }

    /// Settles as much of a failed request as is known. The rest stays unconfirmed.
    pub(super) fn settle_failure(&self, request: &Request, billed: Billed) -> Settlement {
        match billed {
            Billed::Nothing => self.settlement(request.reserved(), Usage::default()),
            Billed::Prompt(usage) => self
                .settlement(request.reserved_input, Usage { output: 0, web_searches: 0, ..usage }),
            Billed::Unknown => Settlement::default(),
        }
    }

    fn settlement(&self, released: Usd, usage: Usage) -> Settlement {
        // A server that reports nonsense must not leave a record that cannot be read back.
        Settlement { released, spent: self.spec.model.price.cost(&usage).min(Usd::MAX), usage }
    }
}
