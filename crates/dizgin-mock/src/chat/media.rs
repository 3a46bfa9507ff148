//! OpenAI's limits on pictures. It goes by a picture's bytes, so a wrong type is no fault here.

use crate::json::Node;
use crate::media::Picture;
use crate::refusal::{Checked, require};

const MAX_BYTES: usize = 20 << 20;
const MAX_PICTURES: usize = 1500;
const PATCH_SIDE: usize = 32;
const MAX_PATCHES: usize = 30_000;

/// Checks the pictures in `messages`, a list whose shape has been checked.
pub(super) fn check(messages: Node<'_>) -> Checked {
    let parts = messages.items().filter_map(|message| message.get("content")).flat_map(Node::items);
    let pictures: Vec<_> = parts.filter_map(|part| part.get("image_url")).collect();
    require!(
        pictures.len() <= MAX_PICTURES,
        "Too many images in request: {}, maximum allowed: {MAX_PICTURES}.",
        pictures.len()
    );
    pictures.iter().filter_map(|picture| base64_of(picture.str_at("url")?)).try_for_each(check_one)
}

/// The content of a `data:` URL.
pub(super) fn base64_of(url: &str) -> Option<&str> {
    Some(url.strip_prefix("data:")?.split_once(";base64,")?.1)
}

fn check_one(base64: &str) -> Checked {
    require!(
        base64.len() / 4 * 3 <= MAX_BYTES,
        "You uploaded an unsupported image. Please make sure your image is below 20 MB in size and \
         is of one the following formats: ['png', 'jpeg', 'gif', 'webp']."
    );
    let Some(Picture { width, height, .. }) = Picture::read(base64) else { return Ok(()) };
    let patches = width.div_ceil(PATCH_SIDE).saturating_mul(height.div_ceil(PATCH_SIDE));
    require!(
        patches <= MAX_PATCHES,
        "The image you provided requires {patches} patches after processing, exceeding the limit \
         of {MAX_PATCHES}."
    );
    Ok(())
}
