//! Pictures and PDFs, and the limits past which a provider refuses them.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use imagesize::{ImageError, ImageSize, ImageType};
use serde::{Deserialize, Serialize};

const MIB: usize = 1 << 20;

/// Pixels on the longest side of a picture. Anthropic takes 8,000, but only 2,000 once a request
/// has more than 20 pictures, and a history grows.
pub const PICTURE_SIDE: u32 = 2000;
/// Bytes of Base64 in one picture.
pub const PICTURE_BYTES: usize = 5 * MIB;
/// Pictures in one request.
pub const PICTURES_PER_REQUEST: usize = 100;
/// Bytes of Base64 in all the pictures and PDFs of one request. It holds the largest attachment,
/// of 16 MiB, and leaves room for text in a request of 32 MB.
pub const MEDIA_BYTES_PER_REQUEST: usize = 22 * MIB;
/// Bytes of Base64 in one PDF.
pub const PDF_BYTES: usize = MEDIA_BYTES_PER_REQUEST;
/// Pages in one PDF. Some models take only 100. Since a PDF cannot be scaled, that is left to the
/// provider to say.
pub const PDF_PAGES: u32 = 600;

/// Less than a full page takes, even compressed.
const MIN_PAGE_BYTES: usize = 1000;
/// Enough Base64 for the format of any picture, and for the size of all but a JPEG.
const HEADER_BYTES: usize = 256;

/// A format that models can look at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MediaType {
    /// A PNG image.
    #[serde(rename = "image/png")]
    Png,
    /// A JPEG image.
    #[serde(rename = "image/jpeg")]
    Jpeg,
    /// A GIF image.
    #[serde(rename = "image/gif")]
    Gif,
    /// A WebP image.
    #[serde(rename = "image/webp")]
    Webp,
    /// A PDF document.
    #[serde(rename = "application/pdf")]
    Pdf,
}

impl MediaType {
    /// The format with this MIME type, if models can look at it.
    pub fn from_mime(mime: &str) -> Option<Self> {
        [Self::Png, Self::Jpeg, Self::Gif, Self::Webp, Self::Pdf]
            .into_iter()
            .find(|known| known.mime() == mime)
    }

    /// Its MIME type.
    pub fn mime(self) -> &'static str {
        match self {
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
            Self::Gif => "image/gif",
            Self::Webp => "image/webp",
            Self::Pdf => "application/pdf",
        }
    }
}

/// An image or a PDF.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Media {
    /// Its format.
    pub media_type: MediaType,
    /// Its bytes, in standard Base64.
    pub base64: Arc<str>,
    /// How many pages a PDF has, if they have been counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pages: Option<u32>,
}

/// Why a provider would refuse a picture or a PDF. It displays as a clause: "it is empty".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MediaProblem {
    /// It has no bytes.
    #[error("it is empty")]
    Empty,
    /// Its bytes are of another format than the stated one.
    #[error("it is labelled {}, but is {}", .stated.mime(), .actual.mime())]
    WrongType {
        /// The format that it is said to have.
        stated: MediaType,
        /// The format of its bytes.
        actual: MediaType,
    },
    /// It is over [`PICTURE_BYTES`] or [`PDF_BYTES`].
    #[error("it takes {bytes} bytes in Base64, and the limit is {limit}")]
    TooManyBytes {
        /// The length of its Base64.
        bytes: usize,
        /// The limit for its format.
        limit: usize,
    },
    /// A side is over [`PICTURE_SIDE`].
    #[error("it is {width}x{height} pixels, and the limit is {PICTURE_SIDE} on a side")]
    TooManyPixels {
        /// Its width in pixels.
        width: usize,
        /// Its height in pixels.
        height: usize,
    },
    /// It has more than [`PDF_PAGES`].
    #[error("it has {pages} pages, and the limit is {PDF_PAGES}")]
    TooManyPages {
        /// How many it has.
        pages: u32,
    },
}

impl Media {
    /// A picture, or a PDF whose pages have not been counted.
    pub fn new(media_type: MediaType, base64: impl Into<Arc<str>>) -> Self {
        Self { media_type, base64: base64.into(), pages: None }
    }

    /// Checks it against the providers' limits. Only its header is read.
    ///
    /// A picture whose size cannot be read passes, and so does a PDF with no count of pages.
    ///
    /// # Errors
    ///
    /// The first problem, in the order of [`MediaProblem`]'s variants.
    pub fn check(&self) -> Result<(), MediaProblem> {
        let (stated, bytes) = (self.media_type, self.base64.len());
        if bytes == 0 {
            return Err(MediaProblem::Empty);
        }
        if let Some(actual) = self.actual_type().filter(|actual| *actual != stated) {
            return Err(MediaProblem::WrongType { stated, actual });
        }
        let limit = if stated == MediaType::Pdf { PDF_BYTES } else { PICTURE_BYTES };
        if bytes > limit {
            return Err(MediaProblem::TooManyBytes { bytes, limit });
        }
        if let Some(pages) = self.pages.filter(|pages| *pages > PDF_PAGES) {
            return Err(MediaProblem::TooManyPages { pages });
        }
        match self.picture_size() {
            Some(ImageSize { width, height }) if width.max(height) > PICTURE_SIDE as usize => {
                Err(MediaProblem::TooManyPixels { width, height })
            }
            _ => Ok(()),
        }
    }

    /// The most pages that it may have: the stored count, or else a generous bound from its size.
    /// It is at least 1, and 1 for a picture.
    pub fn max_pages(&self) -> u64 {
        if self.media_type != MediaType::Pdf {
            return 1;
        }
        let bound = self.base64.len() / 4 * 3 / MIN_PAGE_BYTES;
        self.pages.map_or(bound as u64, u64::from).max(1)
    }

    fn actual_type(&self) -> Option<MediaType> {
        let header = self.decode_start(HEADER_BYTES)?;
        match imagesize::image_type(&header) {
            Ok(ImageType::Png) => Some(MediaType::Png),
            Ok(ImageType::Jpeg) => Some(MediaType::Jpeg),
            Ok(ImageType::Gif) => Some(MediaType::Gif),
            Ok(ImageType::Webp) => Some(MediaType::Webp),
            _ => header.starts_with(b"%PDF-").then_some(MediaType::Pdf),
        }
    }

    fn picture_size(&self) -> Option<ImageSize> {
        let mut length = HEADER_BYTES;
        loop {
            match imagesize::blob_size(&self.decode_start(length)?) {
                // A JPEG's size comes after its metadata, which may be of any length.
                Err(ImageError::IoError(_)) if length < self.base64.len() => length *= 4,
                size => return size.ok(),
            }
        }
    }

    /// Decodes at most `length` bytes of the Base64, in whole groups of four.
    fn decode_start(&self, length: usize) -> Option<Vec<u8>> {
        let end = length.min(self.base64.len()) / 4 * 4;
        BASE64_STANDARD.decode(&self.base64.as_bytes()[..end]).ok()
    }
}
