//! Turns a scripted step into the reply to one request.

use dizgin_core::{Cue, Price, Purpose, Usage, Usd};
use serde_json::Value;

use crate::cache::Served;
use crate::messages::ServerCall;
use crate::prompt::{Meter, Prompt};
use crate::{Quirk, Step};

/// One content block of a reply.
pub(crate) enum Part<'a> {
    Thinking(&'a str),
    Raw(Value),
    Text(&'a str),
    Call { id: String, tool: &'a str, toolset: Option<&'a str>, input: String },
}

impl Part<'_> {
    fn size(&self) -> usize {
        match self {
            Self::Thinking(text) | Self::Text(text) => text.len(),
            Self::Raw(block) => block.to_string().len(),
            Self::Call { tool, input, .. } => tool.len() + input.len(),
        }
    }

    fn is_thinking(&self) -> bool {
        matches!(self, Self::Thinking(_))
    }

    fn truncate(&mut self, bytes: usize) {
        match self {
            Self::Thinking(text) | Self::Text(text) => {
                *text = &text[..text.floor_char_boundary(bytes)];
            }
            Self::Raw(_) => {}
            Self::Call { tool, input, .. } => {
                input.truncate(input.floor_char_boundary(bytes.saturating_sub(tool.len())));
            }
        }
    }
}

pub(crate) struct Reply<'a> {
    /// Sets this reply's ids apart from the others of its run.
    pub(crate) label: String,
    pub(crate) parts: Vec<Part<'a>>,
    pub(crate) stop_reason: &'a str,
    pub(crate) usage: Usage,
    pub(crate) hour_write: u64,
    /// The part of `usage.output` that is outside `max_tokens` and `completion_tokens`.
    pub(crate) separate_thinking: u64,
}

impl<'a> Reply<'a> {
    pub(crate) fn new(
        step: &'a Step,
        cue: &Cue,
        prompt: &Prompt,
        estimate: Served,
        meter: Meter,
        quirks: &[Quirk],
    ) -> Self {
        let purpose = match cue.purpose {
            Purpose::Step => "step",
            Purpose::Summary => "summary",
            Purpose::Closing => "closing",
        };
        let label = format!("{purpose}{}", u64::from(cue.index) + 1);
        let parts = parts(step, &label, &prompt.extras.open_server_calls);
        let Served { mut usage, hour_write } =
            step.usage.map_or(estimate, |usage| Served { usage, hour_write: 0 });
        usage.output = (step.output_tokens.or(step.usage.map(|usage| usage.output)))
            .unwrap_or_else(|| tokens(&parts, meter).max(1));
        let natural_stop = if step.calls.is_empty() { "end_turn" } else { "tool_use" };
        let stop_reason = step.stop_reason.as_deref().unwrap_or(natural_stop);

        let mut reply = Self { label, parts, stop_reason, usage, hour_write, separate_thinking: 0 };
        let room = meter.window(prompt.traits).saturating_sub(prompt.tokens());
        if quirks.contains(&Quirk::ThinkingOutsideCompletion) {
            reply.cut_after_thinking(prompt.max_tokens, meter);
        } else {
            reply.cut(prompt.max_tokens, "max_tokens");
        }
        reply.cut(room, "model_context_window_exceeded");
        reply
    }

    /// Applies `max_tokens` to the text and the calls alone. The rest of the output is thinking.
    fn cut_after_thinking(&mut self, max_tokens: u64, meter: Meter) {
        let thinking: Vec<_> = self.parts.extract_if(.., |part| part.is_thinking()).collect();
        self.separate_thinking = self.usage.output.saturating_sub(tokens(&self.parts, meter));
        self.usage.output -= self.separate_thinking;
        self.cut(max_tokens, "max_tokens");
        self.usage.output += self.separate_thinking;
        self.parts.splice(..0, thinking);
    }

    /// Keeps the share of the content that `most_tokens` is of the output.
    fn cut(&mut self, most_tokens: u64, stop_reason: &'a str) {
        if self.usage.output <= most_tokens {
            return;
        }
        let size: usize = self.parts.iter().map(Part::size).sum();
        let share = most_tokens as f64 / self.usage.output as f64;
        let mut left = (size as f64 * share) as usize;
        self.parts.retain_mut(|part| {
            let kept = left;
            left = left.saturating_sub(part.size());
            part.truncate(kept);
            kept > 0
        });
        self.usage.output = most_tokens;
        self.stop_reason = stop_reason;
    }

    /// What the provider bills if it gets as far as `output` tokens.
    pub(crate) fn cost(&self, output: u64, price: Price, prompt: &Prompt) -> Usd {
        let usage = Usage { output: output.min(self.usage.output), ..self.usage };
        // An hour in the cache costs twice the input price, where five minutes cost 1.25 times.
        let surcharge =
            Price { cache_write: Some(price.input * 3 / 4), tier: price.tier, ..Price::default() };
        let kept_longer = Usage {
            input: usage.prompt() - self.hour_write,
            cache_write: self.hour_write,
            ..Usage::default()
        };
        let cost = price.cost(&usage) + surcharge.cost(&kept_longer);
        let cost = if prompt.extras.fast { cost * 2 } else { cost };
        if prompt.extras.us_only { cost * 11 / 10 } else { cost }
    }
}

/// The size of all that a step says, in tokens.
pub(crate) fn content_tokens(step: &Step, meter: Meter) -> u64 {
    tokens(&parts(step, "", &[]), meter)
}

fn tokens(parts: &[Part<'_>], meter: Meter) -> u64 {
    parts.iter().map(|part| meter.tokens(part.size())).sum()
}

fn parts<'a>(step: &'a Step, label: &str, open: &[ServerCall]) -> Vec<Part<'a>> {
    // The provider always finishes its own calls, and pauses only in the midst of them. A script
    // need not spell that out for its history to be one that the API accepts.
    let is_scripted = |call: &&ServerCall| step.blocks.iter().any(|b| b["tool_use_id"] == call.id);
    let mut blocks: Vec<Value> =
        open.iter().filter(|call| !is_scripted(call)).map(ServerCall::empty_result).collect();
    if step.blocks.is_empty() && step.stop_reason.as_deref() == Some("pause_turn") {
        let search = ServerCall { id: format!("srvtoolu_{label}"), tool: "web_search".into() };
        blocks.extend([search.block(), search.empty_result()]);
    }
    blocks.extend(step.blocks.iter().cloned());

    let calls = step.calls.iter().zip(1..).map(|(call, number)| Part::Call {
        id: call.id.clone().unwrap_or_else(|| format!("toolu_{label}_{number}")),
        tool: &call.tool,
        toolset: call.toolset.as_deref(),
        input: call.raw_input.clone().unwrap_or_else(|| call.input.to_string()),
    });
    (step.thinking.as_deref().map(Part::Thinking).into_iter())
        .chain(blocks.into_iter().map(Part::Raw))
        .chain(step.say.as_deref().map(Part::Text))
        .chain(calls)
        .collect()
}

/// Splits text into deltas of about `bytes`, each of whole characters.
pub(crate) fn deltas(mut text: &str, bytes: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (delta, rest) = text.split_at(text.ceil_char_boundary(bytes));
        text = rest;
        (!delta.is_empty()).then_some(delta)
    })
}
