//! The provider's prompt cache. Nothing in it expires.

use std::collections::HashSet;

use dizgin_core::Usage;

use crate::json::Digest;

/// How many positions before a marker, its own included, are looked up.
const LOOK_BACK: usize = 20;

/// How long a marker asks for its prefix to be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ttl {
    FiveMinutes,
    Hour,
}

/// The prompt up to the end of one block.
#[derive(Clone, Copy, Default)]
struct Prefix {
    digest: Digest,
    tokens: u64,
    position: usize,
    marker: Option<Ttl>,
}

/// Every prefix of a prompt, shortest first.
#[derive(Default)]
pub(crate) struct Prefixes {
    all: Vec<Prefix>,
    whole: Prefix,
}

impl Prefixes {
    /// Adds what is no block, but changes or lengthens all that follows.
    pub(crate) fn mix(&mut self, digest: Digest, tokens: u64) {
        self.whole.digest = self.whole.digest.and(digest);
        self.whole.tokens += tokens;
    }

    /// Moves to the next position. A run of calls, or of results, shares one.
    pub(crate) fn advance(&mut self) {
        self.whole.position += 1;
    }

    pub(crate) fn push(&mut self, digest: Digest, tokens: u64, marker: Option<Ttl>) {
        self.mix(digest, tokens);
        self.all.push(Prefix { marker, ..self.whole });
    }

    pub(crate) fn tokens(&self) -> u64 {
        self.whole.tokens
    }

    pub(crate) fn markers(&self) -> impl Iterator<Item = Ttl> {
        self.all.iter().filter_map(|prefix| prefix.marker)
    }
}

/// How a prompt divides between the cache and the rest.
#[derive(Clone, Copy, Default)]
pub(crate) struct Served {
    pub(crate) usage: Usage,
    /// The part of `usage.cache_write` that is kept for an hour.
    pub(crate) hour_write: u64,
}

#[derive(Default)]
pub(crate) struct Cache(HashSet<Digest>);

impl Cache {
    /// Reads the longest prefix that a marker can find, and writes one at each marker.
    pub(crate) fn serve(&mut self, prefixes: &Prefixes, least_tokens: u64) -> Served {
        let marked = || {
            let all = prefixes.all.iter().enumerate();
            all.filter(|(_, prefix)| prefix.marker.is_some() && prefix.tokens >= least_tokens)
        };
        let found = marked().filter_map(|(index, marked)| {
            let earlier = prefixes.all[..=index].iter().rev();
            earlier
                .take_while(|prefix| marked.position - prefix.position < LOOK_BACK)
                .find(|prefix| self.0.contains(&prefix.digest))
        });
        let cache_read = found.map(|prefix| prefix.tokens).max().unwrap_or(0);

        let mut served = Served::default();
        for (_, prefix) in marked() {
            self.0.insert(prefix.digest);
            served.usage.cache_write = prefix.tokens.saturating_sub(cache_read);
            if prefix.marker == Some(Ttl::Hour) {
                served.hour_write = served.usage.cache_write;
            }
        }
        served.usage.cache_read = cache_read;
        served.usage.input = prefixes.tokens() - cache_read - served.usage.cache_write;
        served
    }
}
