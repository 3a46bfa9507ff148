//! What is left of a request once it has been accepted, whichever API it came by.

use std::sync::LazyLock;

use dizgin_core::{Catalog, Price, ThinkingMode, Traits};

use crate::cache::Prefixes;
use crate::messages::{Binding, ServerCall};
use crate::refusal::{Checked, require};

/// How the simulated model counts.
#[derive(Clone, Copy)]
pub(crate) struct Meter {
    pub(crate) bytes_per_token: f64,
    /// Replaces the model's own.
    pub(crate) context_window: Option<u64>,
}

impl Default for Meter {
    fn default() -> Self {
        Self { bytes_per_token: 3.3, context_window: None }
    }
}

impl Meter {
    pub(crate) const IMAGE_TOKENS: u64 = 1600;
    /// The text and the picture of one page of a PDF.
    pub(crate) const PAGE_TOKENS: u64 = 2300;
    pub(crate) const TURN_TOKENS: u64 = 3;

    pub(crate) fn tokens(self, bytes: usize) -> u64 {
        (bytes as f64 / self.bytes_per_token).ceil() as u64
    }

    /// The most bytes that make so many tokens.
    pub(crate) fn bytes(self, tokens: u64) -> usize {
        (tokens as f64 * self.bytes_per_token) as usize
    }

    pub(crate) fn window(self, traits: &Traits) -> u64 {
        self.context_window.unwrap_or(traits.context_window)
    }
}

/// An accepted request.
pub(crate) struct Prompt {
    pub(crate) model: String,
    pub(crate) traits: &'static Traits,
    pub(crate) max_tokens: u64,
    pub(crate) stream: bool,
    pub(crate) assistant_turns: u32,
    pub(crate) prefixes: Prefixes,
    pub(crate) extras: Extras,
}

/// What only one of the APIs has.
#[derive(Default)]
pub(crate) struct Extras {
    /// What the reply's thinking is to be bound to.
    pub(crate) binding: Binding,
    pub(crate) open_server_calls: Vec<ServerCall>,
    pub(crate) fast: bool,
    pub(crate) us_only: bool,
    /// A Chat Completions stream is to end with the usage.
    pub(crate) include_usage: bool,
}

impl Prompt {
    pub(crate) fn tokens(&self) -> u64 {
        self.prefixes.tokens()
    }

    pub(crate) fn check_fit(&self, meter: Meter) -> Checked {
        let (tokens, window) = (self.tokens(), meter.window(self.traits));
        require!(tokens <= window, "prompt is too long: {tokens} tokens > {window} maximum");
        Ok(())
    }
}

/// A model that is not in the catalog is free and refuses as little as any.
pub(crate) fn traits_of(model: &str) -> &'static Traits {
    use ThinkingMode::{Adaptive, BetweenTools, BudgetTokens, Disabled};
    static LENIENT: LazyLock<Traits> = LazyLock::new(|| Traits {
        price: Price::default(),
        context_window: 1_000_000,
        max_output: u32::MAX,
        cache_min_tokens: 512,
        thinking: vec![Adaptive, Disabled, BetweenTools, BudgetTokens],
        refuses_forcing: false,
        binds_thinking: false,
        accepts_prefill: true,
    });
    Catalog::bundled().traits(model).unwrap_or_else(|| &LENIENT)
}
