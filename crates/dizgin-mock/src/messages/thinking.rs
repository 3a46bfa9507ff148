//! Signs thinking, and verifies it with no memory of what was signed.

use super::block::{Kind, Role};
use super::history::Entry;
use crate::json::Digest;
use crate::refusal::Checked;

const MARK: &str = "scripted.";

/// The place of a thinking block in its conversation.
///
/// Earlier thinking is kept out of `prefix` and linked instead, because the oldest blocks may be
/// left out, but not one in the middle.
#[derive(Clone, Copy, Default)]
pub(crate) struct Binding {
    /// Of the tools, the system prompt and every earlier block that is not thinking.
    prefix: Digest,
    /// Of the thinking block before this one.
    link: Option<Digest>,
}

impl Binding {
    pub(super) fn sign(self, text: &str) -> String {
        let [text, prefix, link] =
            [Digest::of(text), self.prefix, self.link.unwrap_or_default()].map(|digest| digest.0);
        format!("{MARK}{text:x}.{prefix:x}.{link:x}")
    }
}

/// Gives the place of the next reply's thinking.
pub(super) fn check(
    preamble: impl Iterator<Item = Digest>,
    entries: &[Entry<'_>],
    is_bound: bool,
) -> Checked<Binding> {
    let latest = entries.iter().rfind(|entry| entry.role == Role::Assistant);
    let mut place = Binding { prefix: preamble.fold(Digest::default(), Digest::and), link: None };
    for entry in entries {
        match entry.block.kind {
            Kind::Thinking { text, signature } => {
                let is_latest = latest.is_some_and(|latest| latest.message == entry.message);
                if let Some(problem) = flaw(text, signature, is_bound.then_some(place), is_latest) {
                    return entry.refuse(problem);
                }
                if signature.starts_with(MARK) {
                    place.link = Some(Digest::of(signature));
                }
            }
            Kind::RedactedThinking => {}
            _ => place.prefix = place.prefix.and(Digest(entry.role as u64)).and(entry.block.digest),
        }
    }
    Ok(place)
}

fn flaw(
    text: &str,
    signature: &str,
    place: Option<Binding>,
    is_latest: bool,
) -> Option<&'static str> {
    const INVALID: &str = "Invalid `signature` in `thinking` block";
    const MODIFIED: &str = "`thinking` or `redacted_thinking` blocks in the latest assistant \
        message cannot be modified. These blocks must remain as they were in the original response.";
    const MOVED: &str = "Invalid `signature` in `thinking` block. The block is bound to a \
        different conversation. The system prompt, the tools or an earlier message has changed.";

    let Some(signed) = signature.strip_prefix(MARK) else {
        return signature.is_empty().then_some(INVALID);
    };
    let mut digests = signed.split('.').map(|hex| u64::from_str_radix(hex, 16).ok().map(Digest));
    let [Some(signed_text), Some(prefix), Some(link)] = [(); 3].map(|()| digests.next().flatten())
    else {
        return Some(INVALID);
    };
    if signed_text != Digest::of(text) {
        return Some(if is_latest { MODIFIED } else { INVALID });
    }
    let place = place?;
    (place.prefix != prefix || place.link.is_some_and(|actual| actual != link)).then_some(MOVED)
}
