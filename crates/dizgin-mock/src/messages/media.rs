//! The Messages API's limits on pictures and PDFs.

use super::history::Entry;
use crate::Refusal;
use crate::json::Node;
use crate::media::Picture;
use crate::refusal::{Checked, require};

const MAX_BASE64_BYTES: usize = 5 << 20;
const MAX_SIDE: usize = 8000;
/// A request with more pictures than this is a "many-image request".
const FEW_PICTURES: u64 = 20;
const MAX_SIDE_AMONG_MANY: usize = 2000;
/// The lowest limit of any model or platform. Some take 600.
const MAX_PICTURES: u64 = 100;

/// Checks the media in `messages`, a list whose shape has been checked.
pub(super) fn check(messages: Node<'_>, entries: &[Entry<'_>], context_window: u64) -> Checked {
    let pictures: u64 = entries.iter().map(|entry| entry.block.pictures).sum();
    let pages: u64 = entries.iter().map(|entry| entry.block.pages).sum();
    let limit = if pictures > MAX_PICTURES || context_window < 1_000_000 { 100 } else { 600 };
    require!(
        pages + pictures <= limit,
        "Too much media: {pages} document pages + {pictures} images > {limit}"
    );
    if pictures > 0 {
        let checked = messages.each(|message| check_content(message, pictures > FEW_PICTURES));
        checked.map_err(|refusal| refusal.within("messages"))?;
    }
    Ok(())
}

/// Checks the pictures of a message or a tool's result.
fn check_content(holder: Node<'_>, among_many: bool) -> Checked {
    let Some(content) = holder.get("content").filter(|content| !content.is_scalar()) else {
        return Ok(());
    };
    let checked = content.each(|block| match block.str_at("type") {
        Some("tool_result") => {
            check_content(block, among_many).map_err(|refusal| refusal.within("tool_result"))
        }
        Some("image") => block
            .get("source")
            .map_or(Ok(()), |source| check_picture(source, among_many))
            .map_err(|refusal| refusal.within("image.source.base64")),
        _ => Ok(()),
    });
    checked.map(drop).map_err(|refusal| refusal.within("content"))
}

fn check_picture(source: Node<'_>, among_many: bool) -> Checked {
    let (Some(stated), Some(data)) = (source.str_at("media_type"), source.str_at("data")) else {
        return Ok(());
    };
    require!(
        data.len() <= MAX_BASE64_BYTES,
        "image exceeds 5 MB maximum: {} bytes > {MAX_BASE64_BYTES} bytes",
        data.len()
    );
    let Some(Picture { media_type, width, height }) = Picture::read(data) else { return Ok(()) };
    require!(
        media_type == stated,
        "The image was specified using the {stated} media type, but the image appears to be a \
         {media_type} image"
    );
    let (max_side, case) = match among_many {
        true => (MAX_SIDE_AMONG_MANY, " for many-image requests"),
        false => (MAX_SIDE, ""),
    };
    if width.max(height) > max_side {
        let problem = format!(
            "At least one of the image dimensions exceed max allowed size{case}: {max_side} pixels"
        );
        return Err(Refusal::new(problem).within("data"));
    }
    Ok(())
}
