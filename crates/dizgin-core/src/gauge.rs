//! How large the next prompt is: the last reported size, plus what has been added since.

use crate::{Attachment, KeptReply, Media, MediaType, Message, Spec, Usage};

/// More than the markup that any provider puts around one block, ids aside.
const BLOCK_BYTES: u64 = 96;
/// The most that any provider is known to charge for one image.
const IMAGE_TOKENS: u64 = 50_000;
const LIKELY_MEDIA_TOKENS: u64 = 1_600;
/// A page of small print, and the picture of it that providers add.
const PDF_PAGE_TOKENS: u64 = 8_000;
const COUNT_MARGIN_PERCENT: u64 = 5;
const COUNT_MARGIN_TOKENS: u64 = 200;

/// Three sizes of the next prompt, in tokens.
#[derive(Clone, Debug)]
pub(crate) struct Gauge {
    /// The size of the last prompt that was answered, which the provider has in its cache.
    answered: Option<u64>,
    /// What the provider has reported.
    pub(crate) least: u64,
    /// The best guess, for deciding on summaries.
    pub(crate) likely: u64,
    /// What cannot be exceeded, for reservations: a token for each byte that is not yet reported.
    pub(crate) most: u64,
    /// The provider has been asked for a count since the last addition.
    pub(crate) counted: bool,
    /// An image or a PDF has been added since the last report.
    pub(crate) has_new_media: bool,
    /// The size of the first prompt. No summary makes that part smaller.
    first: Option<u64>,
    /// The size of the user's latest words since then, which a summary keeps too.
    latest_words: u64,
    window: u64,
}

impl Gauge {
    pub(crate) fn new(spec: &Spec) -> Self {
        Self {
            answered: None,
            least: 0,
            likely: likely_tokens(spec.fixed_bytes),
            most: spec.fixed_bytes + spec.hidden_tokens(),
            counted: false,
            has_new_media: false,
            first: None,
            latest_words: 0,
            window: spec.model.context_window.unwrap_or(u64::MAX),
        }
    }

    /// Starts over, for a history whose messages are about to be added again.
    pub(crate) fn forget(&mut self, spec: &Spec) {
        *self = Self { first: self.first, ..Self::new(spec) };
    }

    /// The part of the prompt that a summary could replace.
    pub(crate) fn replaceable(&self) -> u64 {
        self.first
            .map_or(0, |first| self.likely.saturating_sub(first.saturating_add(self.latest_words)))
    }

    /// About how much has been added since the last reply's prompt.
    pub(crate) fn added(&self) -> u64 {
        self.answered.map_or(0, |answered| self.likely.saturating_sub(answered))
    }

    /// Takes the size that came with the reply to the whole history.
    pub(crate) fn report(&mut self, usage: Option<Usage>) {
        if let Some(prompt) = usage.map(|usage| usage.prompt()) {
            (self.least, self.likely, self.most, self.has_new_media) =
                (prompt, prompt, prompt, false);
        }
        self.answered = Some(self.likely);
        self.first.get_or_insert(self.likely);
    }

    /// Takes the provider's count, which is only approximate.
    pub(crate) fn count(&mut self, tokens: Option<u64>) {
        self.counted = true;
        if let Some(tokens) = tokens {
            let margin = (tokens / 100)
                .saturating_mul(COUNT_MARGIN_PERCENT)
                .saturating_add(COUNT_MARGIN_TOKENS);
            let most = tokens.saturating_add(margin);
            self.least = tokens;
            // Text is counted only when money is short, and the cap must not decide when summaries come.
            if self.has_new_media {
                self.likely = tokens;
            }
            self.most = if self.has_new_media { most } else { most.min(self.most.max(tokens)) };
            self.has_new_media = false;
        }
    }

    pub(crate) fn add(&mut self, message: &Message) {
        match message {
            Message::User(said) => {
                self.add_text(&said.text);
                if self.first.is_some() {
                    self.latest_words = likely_tokens(said.text.len() as u64);
                }
                for attachment in &said.attachments {
                    match attachment {
                        Attachment::Text { name, text } => {
                            [name, &**text].into_iter().for_each(|t| self.add_text(t))
                        }
                        Attachment::Media(media) => self.add_media(media),
                    }
                }
            }
            Message::Reply(reply) => self.add_reply(reply, None),
            Message::Results(results) => {
                for result in results {
                    self.add_text(&result.text);
                    self.grow(0, result.id.len() as u64);
                    result.media.iter().for_each(|media| self.add_media(media));
                }
            }
        }
    }

    pub(crate) fn add_reply(&mut self, reply: &KeptReply, usage: Option<Usage>) {
        let ids: usize = reply.call_ids.iter().map(|id| id.len()).sum();
        let bytes = (reply.raw.get().len() + ids) as u64;
        // Hidden thinking has tokens without bytes, and a provider's own results bytes without output tokens.
        let output = usage.map(|usage| usage.output);
        self.least = self.least.saturating_add(output.unwrap_or(0));
        self.grow(
            output.unwrap_or(likely_tokens(bytes)),
            output.unwrap_or(0).max(bytes).saturating_add(BLOCK_BYTES),
        );
    }

    fn add_text(&mut self, text: &str) {
        self.grow(likely_tokens(text.len() as u64), most_tokens(text));
    }

    fn add_media(&mut self, media: &Media) {
        self.has_new_media = true;
        let most = match media.media_type {
            MediaType::Pdf => media.max_pages().saturating_mul(PDF_PAGE_TOKENS).min(self.window),
            _ => IMAGE_TOKENS,
        };
        self.grow(LIKELY_MEDIA_TOKENS, most);
    }

    fn grow(&mut self, likely: u64, most: u64) {
        self.likely = self.likely.saturating_add(likely);
        self.most = self.most.saturating_add(most);
        self.counted = false;
    }
}

/// About how many tokens so many bytes of ordinary text are.
pub fn likely_tokens(bytes: u64) -> u64 {
    bytes * 10 / 33
}

/// The most tokens that a text block can be, even if the model is shown it in JSON's escapes.
pub(crate) fn most_tokens(text: &str) -> u64 {
    let escape = |byte: u8| match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 1,
        0..0x20 => 5,
        _ => 0,
    };
    text.len() as u64 + text.bytes().map(escape).sum::<u64>() + BLOCK_BYTES
}
