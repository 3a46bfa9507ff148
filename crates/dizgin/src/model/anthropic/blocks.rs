//! A history's messages as content blocks.

use std::borrow::Cow;

use dizgin_core::text::is_blank;
use dizgin_core::{CallResult, KeptReply, Media, MediaType, UserMessage};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::wire::{Encoder, as_text};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Source<'a>,
    },
    Document {
        source: Source<'a>,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: Content<'a>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        toolset_name: Option<&'a str>,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(&'a str),
    Blocks(Vec<Block<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: MediaType,
    data: &'a str,
}

/// As much of a stored block as decides whether it can go back as it is.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Glance<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    text: Cow<'a, str>,
    #[serde(borrow)]
    id: Cow<'a, str>,
}

impl Glance<'_> {
    fn is_thinking(&self) -> bool {
        matches!(&*self.kind, "thinking" | "redacted_thinking")
    }
}

impl<'a> From<&'a Media> for Block<'a> {
    fn from(media: &'a Media) -> Self {
        let source = Source { media_type: media.media_type, data: &media.base64 };
        if media.media_type == MediaType::Pdf {
            Self::Document { source }
        } else {
            Self::Image { source }
        }
    }
}

pub(super) fn user(said: &UserMessage, body: &mut Encoder) {
    for attachment in &said.attachments {
        match as_text(attachment) {
            Ok(text) => body.block("user", &Block::Text { text: &text }),
            Err(media) => body.block("user", &Block::from(media)),
        }
    }
    if !is_blank(&said.text) {
        body.block("user", &Block::Text { text: &said.text });
    }
}

/// Sends a reply back byte for byte, but for what the API would refuse.
pub(super) fn reply(reply: &KeptReply, body: &mut Encoder) {
    let stored: Vec<&RawValue> = serde_json::from_str(reply.raw.get()).unwrap_or_default();
    let mut blocks: Vec<(&RawValue, Glance<'_>)> = (stored.into_iter())
        .map(|block| (block, serde_json::from_str::<Glance<'_>>(block.get()).unwrap_or_default()))
        .filter(|(_, glance)| !(glance.kind == "text" && is_blank(&glance.text)))
        .filter(|(_, glance)| reply.keeps_thinking || !glance.is_thinking())
        .collect();
    while blocks.pop_if(|(_, glance)| glance.is_thinking()).is_some() {}
    let mut ids = reply.call_ids.iter();
    for (block, glance) in blocks {
        match (glance.kind == "tool_use").then(|| ids.next()).flatten() {
            Some(id) if **id != *glance.id => {
                let mut repaired: Value = serde_json::from_str(block.get()).unwrap_or_default();
                repaired["id"] = (**id).into();
                body.block("assistant", &repaired);
            }
            _ => body.block("assistant", block),
        }
    }
}

pub(super) fn results(results: &[CallResult], body: &mut Encoder) {
    for result in results {
        let content = if result.media.is_empty() {
            Content::Text(&result.text)
        } else {
            let text = std::iter::once(Block::Text { text: &result.text });
            Content::Blocks(text.chain(result.media.iter().map(Block::from)).collect())
        };
        let block = Block::ToolResult {
            tool_use_id: &result.id,
            content,
            is_error: result.is_error,
            toolset_name: result.toolset.as_deref(),
        };
        body.block("user", &block);
    }
}
