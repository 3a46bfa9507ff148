//! Pads a step with words, so that its reply has a realistic length.

use std::borrow::Cow;

use dizgin_core::Cue;

use crate::Step;
use crate::json::Digest;
use crate::prompt::{Meter, Prompt};
use crate::reply::content_tokens;

const WORDS: &[&str] = &[
    "the", "a", "each", "this", "of", "and", "with", "before", "after", "because", "order",
    "invoice", "customer", "report", "figure", "delivery", "week", "account", "total", "record",
    "shows", "needs", "matches", "follows", "explains", "changes", "late", "complete", "earlier",
    "small", "likely", "again.",
];

/// The step, padded to its `fill_tokens`. The same cue always gets the same words.
pub(crate) fn filled<'a>(
    mut step: Cow<'a, Step>,
    cue: &Cue,
    prompt: &Prompt,
    meter: Meter,
) -> Cow<'a, Step> {
    let Some(target) = step.fill_tokens else { return step };
    // What goes past the window is cut off in any case, so it need not be written.
    let missing = (target.saturating_sub(content_tokens(&step, meter)))
        .min(meter.window(prompt.traits).saturating_add(1));
    if missing > 0 {
        let Step { say, thinking, calls, .. } = step.to_mut();
        let field = if say.is_none() && !calls.is_empty() { thinking } else { say };
        let text = field.get_or_insert_default();
        let bytes = meter.bytes(meter.tokens(text.len()).saturating_add(missing));
        pad(text, bytes, Digest(cue.index.into()).and(Digest(cue.purpose as u64)));
    }
    step
}

fn pad(text: &mut String, bytes: usize, mut seed: Digest) {
    if text.len() >= bytes {
        return;
    }
    while text.len() < bytes {
        if !text.is_empty() {
            text.push(' ');
        }
        seed = seed.and(seed);
        text.push_str(WORDS[seed.0 as usize % WORDS.len()]);
    }
    // The API refuses a final assistant turn that ends in a space.
    text.truncate(bytes - 1);
    text.push('.');
}
