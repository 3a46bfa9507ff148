//! What the simulated provider reads from a picture or a PDF.

use base64::prelude::{BASE64_STANDARD, Engine};
use imagesize::ImageType;

/// A picture whose header could be read.
pub(crate) struct Picture {
    /// The MIME type of its bytes, whatever the request states.
    pub(crate) media_type: &'static str,
    pub(crate) width: usize,
    pub(crate) height: usize,
}

impl Picture {
    pub(crate) fn read(base64: &str) -> Option<Self> {
        let start = |length: usize| {
            BASE64_STANDARD.decode(&base64.as_bytes()[..length.min(base64.len())]).ok()
        };
        let header = start(1024)?;
        let media_type = match imagesize::image_type(&header).ok()? {
            ImageType::Png => "image/png",
            ImageType::Jpeg => "image/jpeg",
            ImageType::Gif => "image/gif",
            ImageType::Webp => "image/webp",
            _ => return None,
        };
        // A JPEG's size comes after its metadata, which may be of any length.
        let in_whole = || imagesize::blob_size(&start(usize::MAX)?).ok();
        let size = imagesize::blob_size(&header).ok().or_else(in_whole)?;
        Some(Self { media_type, width: size.width, height: size.height })
    }
}

/// The number of `/Type /Page` objects in a PDF. None are found if its objects are compressed.
pub(crate) fn pdf_pages(base64: &str) -> Option<u64> {
    let pdf = BASE64_STANDARD.decode(base64).ok()?;
    let (mut pages, mut follows_type) = (0, false);
    for text in pdf.split(|byte| *byte == b'/') {
        let name = text.split(|byte| !byte.is_ascii_alphanumeric()).next().unwrap_or_default();
        pages += u64::from(follows_type && name == b"Page");
        follows_type = name == b"Type";
    }
    (pages > 0).then_some(pages)
}
