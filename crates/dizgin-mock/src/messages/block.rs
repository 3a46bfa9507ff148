//! Content blocks, each checked and measured by itself.

use super::tools::Tools;
use super::{Reader, Version};
use crate::Refusal;
use crate::cache::Ttl;
use crate::json::{Digest, Node};
use crate::media::pdf_pages;
use crate::prompt::Meter;
use crate::refusal::{Checked, require};

const IN_RESULTS: &[&str] =
    &["text", "image", "document", "search_result", "tool_reference", "browser_state"];
const IMAGE_TYPES: &[&str] = &["image/jpeg", "image/png", "image/gif", "image/webp"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    User,
    Assistant,
    System,
}

impl Role {
    pub(super) fn read(node: Node<'_>) -> Checked<Self> {
        Ok(match node.one_of(&["user", "assistant", "system"])? {
            "user" => Self::User,
            "assistant" => Self::Assistant,
            _ => Self::System,
        })
    }

    /// Whether a message of this role may have a field besides `role` and `content`.
    pub(super) fn has_field(self, key: &str) -> bool {
        self == Self::System && ["clear_at", "output_config"].contains(&key)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Kind<'a> {
    Text(&'a str),
    Thinking { text: &'a str, signature: &'a str },
    RedactedThinking,
    Call { id: &'a str, toolset: Option<&'a str> },
    Result { id: &'a str, toolset: Option<&'a str>, is_running: bool },
    ServerCall { id: &'a str, tool: &'a str },
    ServerResult { id: &'a str },
    Other,
}

pub(super) struct Block<'a> {
    pub(super) kind: Kind<'a>,
    /// Of what the model reads, however it is spelt in JSON.
    pub(super) digest: Digest,
    pub(super) tokens: u64,
    pub(super) marker: Option<Ttl>,
    pub(super) pictures: u64,
    /// Of the PDFs whose pages could be counted.
    pub(super) pages: u64,
}

impl<'a> Block<'a> {
    fn new(kind: Kind<'a>, digest: Digest, tokens: u64) -> Self {
        Self { kind, digest, tokens, marker: None, pictures: 0, pages: 0 }
    }

    pub(super) fn is_thinking(&self) -> bool {
        matches!(self.kind, Kind::Thinking { .. } | Kind::RedactedThinking)
    }

    pub(super) fn is_result(&self) -> bool {
        matches!(self.kind, Kind::Result { .. })
    }

    pub(super) fn shares_position_with(&self, next: &Self) -> bool {
        matches!(
            (self.kind, next.kind),
            (Kind::Call { .. }, Kind::Call { .. }) | (Kind::Result { .. }, Kind::Result { .. })
        )
    }
}

/// The cache marker of a block, a tool or a whole request.
pub(super) fn marker(node: Node<'_>) -> Checked<Option<Ttl>> {
    node.optional("cache_control", |marker| {
        marker.only(&["type", "ttl"])?;
        marker.required("type", |kind| kind.one_of(&["ephemeral"]))?;
        let ttl = marker.optional("ttl", |ttl| ttl.one_of(&["5m", "1h"]))?;
        Ok(if ttl == Some("1h") { Ttl::Hour } else { Ttl::FiveMinutes })
    })
}

/// The fields that a type of block has besides `type`, where they are a closed list.
fn fields_of(kind: &str) -> Option<&'static [&'static str]> {
    Some(match kind {
        "text" => &["text", "citations", "cache_control"],
        "thinking" => &["thinking", "signature"],
        "redacted_thinking" => &["data"],
        "tool_use" => &["id", "name", "input", "caller", "toolset_name", "cache_control"],
        "tool_result" => {
            &["tool_use_id", "content", "is_error", "status", "toolset_name", "cache_control"]
        }
        "image" => &["source", "transformations", "cache_control"],
        "document" => &["source", "title", "context", "citations", "cache_control"],
        "search_result" => &["source", "title", "content", "citations", "cache_control"],
        _ => return None,
    })
}

impl Reader<'_> {
    /// Content is a string or a list of blocks.
    pub(super) fn content<'a>(
        &self,
        content: Node<'a>,
        role: Role,
        tools: &Tools<'_>,
    ) -> Checked<Vec<Block<'a>>> {
        match content.as_str() {
            Some("") => Ok(Vec::new()),
            Some(text) => Ok(vec![self.text(not_blank(text)?)]),
            None => content.each(|node| {
                let kind = node.required("type", Node::text)?;
                self.check_place(kind, role)?;
                self.block(node, kind, role, tools)
            }),
        }
    }

    fn check_place(&self, kind: &str, role: Role) -> Checked {
        let fits = match role {
            Role::User => matches!(
                kind,
                "text"
                    | "image"
                    | "document"
                    | "search_result"
                    | "tool_result"
                    | "container_upload"
                    | "compaction"
                    | "mcp_tool_result"
            ),
            // New types of block appear in replies, and must be sent back.
            Role::Assistant => {
                !matches!(kind, "tool_result" | "image")
                    && (kind != "document" || self.version == Version::Of2023)
            }
            Role::System => matches!(kind, "text" | "tool_addition" | "tool_removal"),
        };
        require!(fits, "`{kind}` blocks are not permitted in a message of this role");
        Ok(())
    }

    fn block<'a>(
        &self,
        node: Node<'a>,
        kind: &str,
        role: Role,
        tools: &Tools<'_>,
    ) -> Checked<Block<'a>> {
        if let Some(fields) = fields_of(kind) {
            let is_own = |key: &str| role == Role::Assistant && (self.is_own_field)(key);
            node.only_where(|key| key == "type" || fields.contains(&key) || is_own(key))?;
        }
        let opaque = |kind: Kind<'a>, tokens: u64| Block::new(kind, node.unmarked_digest(), tokens);
        let whole = |kind: Kind<'a>| {
            let shown = node.fields().filter(|(key, _)| *key != "cache_control");
            opaque(kind, self.meter.tokens(shown.map(|(_, value)| value.size()).sum()))
        };
        let block = match kind {
            "text" => self.cited_text(node, role)?,
            "thinking" => {
                let text = node.required("thinking", Node::text)?;
                let signature = node.required("signature", Node::text)?;
                opaque(Kind::Thinking { text, signature }, self.meter.tokens(text.len()))
            }
            "redacted_thinking" => {
                node.required("data", Node::text).map(|_| whole(Kind::RedactedThinking))?
            }
            "tool_use" => self.call(node)?,
            "tool_result" => self.result(node, tools)?,
            "server_tool_use" => whole(Kind::ServerCall {
                id: node.required("id", Node::text)?,
                tool: node.required("name", Node::text)?,
            }),
            "image" => {
                node.required("source", |node| source(node, &[], IMAGE_TYPES))?;
                Block { pictures: 1, ..opaque(Kind::Other, Meter::IMAGE_TOKENS) }
            }
            "document" => {
                node.required("source", |node| {
                    source(node, &["text", "content"], &["application/pdf"])
                })?;
                let pdf = node.get("source").filter(|s| s.str_at("type") == Some("base64"));
                match pdf.and_then(|pdf| pdf_pages(pdf.str_at("data")?)) {
                    Some(pages) => {
                        Block { pages, ..opaque(Kind::Other, pages * Meter::PAGE_TOKENS) }
                    }
                    None => whole(Kind::Other),
                }
            }
            "tool_reference" => {
                let name = node.required("tool_name", Node::text)?;
                let missing = || format!("Tool reference '{name}' not found in available tools");
                opaque(Kind::Other, tools.find(name).ok_or_else(|| Refusal::new(missing()))?.tokens)
            }
            _ => whole(
                node.str_at("tool_use_id").map_or(Kind::Other, |id| Kind::ServerResult { id }),
            ),
        };
        Ok(Block { marker: marker(node)?, ..block })
    }

    fn text<'a>(&self, text: &'a str) -> Block<'a> {
        Block::new(Kind::Text(text), Digest::of(text), self.meter.tokens(text.len()))
    }

    fn cited_text<'a>(&self, node: Node<'a>, role: Role) -> Checked<Block<'a>> {
        let has_citations = node.get("citations").is_some_and(|list| list.items().next().is_some());
        require!(
            !(has_citations && role == Role::User && self.version == Version::Current),
            "`citations` are not permitted on text in a user message"
        );
        Ok(self.text(not_blank(node.required("text", Node::text)?)?))
    }

    fn call<'a>(&self, node: Node<'a>) -> Checked<Block<'a>> {
        let id = node.required("id", |id| id.identifier(None))?;
        let name = node.required("name", Node::text)?;
        if name.is_empty() {
            return Err(Refusal::new("String should have at least 1 character").within("name"));
        }
        let input = node.required("input", Node::object)?;
        let kind = Kind::Call { id, toolset: node.optional("toolset_name", Node::text)? };
        let digest = Digest::of(id).and(Digest::of(name)).and(input.digest());
        Ok(Block::new(kind, digest, self.meter.tokens(name.len() + input.size())))
    }

    fn result<'a>(&self, node: Node<'a>, tools: &Tools<'_>) -> Checked<Block<'a>> {
        let id = node.required("tool_use_id", |id| id.identifier(None))?;
        let status = node.optional("status", |s| s.one_of(&["running", "completed", "failed"]))?;
        require!(
            status.is_none() || node.get("is_error").is_none(),
            "`is_error` and `status` cannot both be set"
        );
        let is_error = node.is_set("is_error")?;
        let parts = node.optional("content", |content| self.result_content(content, tools))?;
        let parts = parts.unwrap_or_default();
        require!(!(is_error && parts.is_empty()), "content cannot be empty if `is_error` is true");
        require!(
            !is_error || parts.iter().all(|part| matches!(part.kind, Kind::Text(_))),
            "all content must be type `text` if `is_error` is true"
        );

        let toolset = node.optional("toolset_name", Node::text)?;
        let head = Digest::of(id).and(Digest(is_error.into()));
        Ok(Block {
            kind: Kind::Result { id, toolset, is_running: status == Some("running") },
            digest: parts.iter().map(|part| part.digest).fold(head, Digest::and),
            tokens: parts.iter().map(|part| part.tokens).sum(),
            marker: None,
            pictures: parts.iter().map(|part| part.pictures).sum(),
            pages: parts.iter().map(|part| part.pages).sum(),
        })
    }

    fn result_content<'a>(&self, content: Node<'a>, tools: &Tools<'_>) -> Checked<Vec<Block<'a>>> {
        match content.as_str() {
            Some("") => Ok(Vec::new()),
            Some(text) => Ok(vec![self.text(text)]),
            None => content.each(|node| {
                let kind = node.required("type", |kind| kind.one_of(IN_RESULTS))?;
                let part = self.block(node, kind, Role::User, tools)?;
                require!(
                    part.marker.is_none(),
                    "cache_control may not be specified within `tool_result.content`. Instead, \
                     place it directly on `tool_result`"
                );
                Ok(part)
            }),
        }
    }
}

fn not_blank(text: &str) -> Checked<&str> {
    require!(!text.is_empty(), "text content blocks must be non-empty");
    require!(!text.trim_start().is_empty(), "text content blocks must contain non-whitespace text");
    Ok(text)
}

fn source(node: Node<'_>, more_kinds: &[&str], media_types: &[&str]) -> Checked {
    let kinds = [&["base64", "url", "file"], more_kinds].concat();
    match node.required("type", |kind| kind.one_of(&kinds))? {
        kind @ ("base64" | "text") => {
            let media_types = if kind == "text" { &["text/plain"] } else { media_types };
            node.only(&["type", "media_type", "data"])?;
            node.required("media_type", |media_type| media_type.one_of(media_types))?;
            require!(!node.required("data", Node::text)?.is_empty(), "data cannot be empty");
            Ok(())
        }
        "url" => node.required("url", Node::text).map(drop),
        "file" => node.required("file_id", Node::text).map(drop),
        _ => node.required("content", Ok).map(drop),
    }
}
