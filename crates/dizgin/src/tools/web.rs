//! Web search and web fetch, which Anthropic runs on its own servers.
//!
//! No gate stands before them, and no client can bound the tokens that their results add, so a
//! request that uses them can cost more than it reserved. The searches' own fees are reserved.

use std::num::NonZeroU32;

use dizgin_core::{Raw, ServerTool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// More than the provider's own description of either tool.
const HIDDEN_TOKENS: u64 = 6000;

/// Lets the model search the web, at a cent a search. This is the agent file's `[web_search]` table.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebSearch {
    /// The most searches in one request.
    pub max_uses: NonZeroU32,
    /// Only these domains.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_domains: Vec<String>,
    /// Any but these domains. It cannot be used beside `allowed_domains`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked_domains: Vec<String>,
}

/// Lets the model read web pages. This is the agent file's `[web_fetch]` table.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebFetch {
    /// The most fetches in one request.
    pub max_uses: NonZeroU32,
    /// Only these domains.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_domains: Vec<String>,
    /// Any but these domains. It cannot be used beside `allowed_domains`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked_domains: Vec<String>,
    /// About the most tokens that one page may add.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_content_tokens: Option<NonZeroU32>,
}

impl WebSearch {
    /// So many searches a request, of any domain.
    pub fn new(max_uses: NonZeroU32) -> Self {
        Self { max_uses, allowed_domains: Vec::new(), blocked_domains: Vec::new() }
    }
}

impl WebFetch {
    /// So many pages a request, of any domain and size.
    pub fn new(max_uses: NonZeroU32) -> Self {
        Self {
            max_uses,
            allowed_domains: Vec::new(),
            blocked_domains: Vec::new(),
            max_content_tokens: None,
        }
    }
}

#[derive(Serialize)]
struct Definition<'a, T> {
    #[serde(rename = "type")]
    version: &'a str,
    name: &'a str,
    #[serde(flatten)]
    options: &'a T,
}

fn server_tool(
    name: &str,
    version: &str,
    options: &impl Serialize,
    max_searches: u32,
) -> ServerTool {
    let definition = Raw::of(&Definition { version, name, options });
    ServerTool { name: name.into(), definition, max_searches, hidden_tokens: HIDDEN_TOKENS }
}

impl From<WebSearch> for ServerTool {
    fn from(search: WebSearch) -> Self {
        server_tool("web_search", "web_search_20260318", &search, search.max_uses.get())
    }
}

impl From<WebFetch> for ServerTool {
    fn from(fetch: WebFetch) -> Self {
        server_tool("web_fetch", "web_fetch_20260318", &fetch, 0)
    }
}
