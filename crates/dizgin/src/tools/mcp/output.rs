//! A server's result, as the model gets it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dizgin_core::{Media, MediaType, Output};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};

use crate::{ToolError, input};

enum Part {
    Text(String),
    Image(Media),
}

pub(super) fn of(result: CallToolResult) -> Result<Output, ToolError> {
    let has_text = result.content.iter().any(|block| matches!(block, ContentBlock::Text(_)));
    // A server that gives both is meant to say the same in each.
    let structured = result.structured_content.filter(|_| !has_text);
    let mut texts = Vec::from_iter(structured.map(|value| value.to_string()));
    let mut media = Vec::new();
    for block in result.content {
        match part(block) {
            Part::Text(text) => texts.push(text),
            Part::Image(image) => media.push(image),
        }
    }
    let text = texts.into_iter().reduce(|all, text| all + "\n" + &text);
    match result.is_error {
        Some(true) => {
            Err(text.unwrap_or_else(|| "The tool failed, and gave no reason.".into()).into())
        }
        _ => Ok(Output { text: text.unwrap_or_default(), media }),
    }
}

fn part(block: ContentBlock) -> Part {
    match block {
        ContentBlock::Text(block) => Part::Text(block.text),
        ContentBlock::Image(block) => image(block.data, &block.mime_type),
        ContentBlock::Audio(block) => left_out(&block.mime_type),
        ContentBlock::ResourceLink(link) => {
            let about = link.description.unwrap_or(link.name);
            Part::Text(format!("[Link to {}: {about}]", link.uri))
        }
        ContentBlock::Resource(block) => match block.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => {
                Part::Text(format!("[{uri}]\n{text}"))
            }
            ResourceContents::BlobResourceContents { uri, blob, .. } => image(blob, &uri),
            _ => left_out("a resource"),
        },
        _ => left_out("a block"),
    }
}

/// The format is read from the bytes: a provider refuses a whole request for one mislabelled image.
fn image(base64: String, label: &str) -> Part {
    match input::media_type(&STANDARD.decode(&base64).unwrap_or_default()) {
        None | Some(MediaType::Pdf) => left_out(label),
        Some(media_type) => Part::Image(Media::new(media_type, base64)),
    }
}

fn left_out(label: &str) -> Part {
    Part::Text(format!("[Left out, since it is not text, PNG, JPEG, GIF or WebP: {label}]"))
}
