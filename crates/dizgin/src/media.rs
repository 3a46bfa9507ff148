//! Makes pictures and PDFs fit the providers' limits before they are stored.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use dizgin_core::{
    Attachment, Media, MediaProblem, MediaType, PICTURE_BYTES, PICTURE_SIDE, UserMessage,
};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{self, PngEncoder};
use image::imageops::FilterType;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageReader, ImageResult, Limits};
use lopdf::{Document, LoadOptions};
use tokio::sync::Semaphore;

/// The most memory that a picture's pixels may take: 89 megapixels of a photo. A small file can
/// claim far more.
const DECODED_BYTES: u64 = 256 << 20;
/// The most that one compressed stream of a PDF's objects may grow to.
const PDF_STREAM_BYTES: usize = 16 << 20;
/// Tried in order, until one fits. Only noise needs more than the first.
const JPEG_QUALITIES: [u8; 3] = [85, 60, 25];

/// Bounds the memory that the runs of a large batch take together.
static DECODERS: Semaphore = Semaphore::const_new(4);

/// Prepares a message's attachments for a provider. A picture that is too large is scaled down, a
/// wrong type is corrected, and a PDF's pages are counted.
///
/// What cannot be made to fit stays as it is, and fails [`Media::check`].
pub async fn fit_message(mut message: UserMessage) -> UserMessage {
    for attachment in &mut message.attachments {
        if let Attachment::Media(media) = attachment {
            *media = fit(media.clone()).await;
        }
    }
    message
}

/// Does to one picture or PDF what [`fit_message`] does.
pub(crate) async fn fit(mut media: Media) -> Media {
    let mut checked = media.check();
    if let Err(MediaProblem::WrongType { actual, .. }) = checked {
        media = Media::new(actual, media.base64);
        checked = media.check();
    }
    let work = match (media.media_type, checked) {
        (MediaType::Pdf, Ok(())) if media.pages.is_none() => with_pages,
        (MediaType::Pdf, _) | (_, Ok(())) => return media,
        (_, Err(_)) => scaled,
    };
    let (permit, input) = (DECODERS.acquire().await, media.clone());
    let task = tokio::task::spawn_blocking(move || {
        // The work goes on if this future is dropped, so the task holds the permit.
        let _permit = permit;
        work(&input)
    });
    task.await.ok().flatten().unwrap_or(media)
}

fn with_pages(media: &Media) -> Option<Media> {
    let bytes = BASE64_STANDARD.decode(&*media.base64).ok()?;
    let options = LoadOptions::with_max_decompressed_size(PDF_STREAM_BYTES);
    let pdf = Document::load_mem_with_options(&bytes, options).ok()?;
    let found = u32::try_from(pdf.page_iter().count()).ok()?;
    // Pages that cannot be read here may still be read, and billed, by a provider.
    let tree = pdf.get_dict_in_dict(pdf.catalog().ok()?, b"Pages").ok()?;
    let stated = tree.get_deref(b"Count", &pdf).ok()?.as_i64().ok()?;
    (stated == i64::from(found)).then(|| Media { pages: Some(found), ..media.clone() })
}

fn scaled(media: &Media) -> Option<Media> {
    let (picture, orientation) = decode(&BASE64_STANDARD.decode(&*media.base64).ok()?).ok()?;
    let mut picture = shrink(picture);
    // The new file has no EXIF data, so the pixels themselves must be upright.
    picture.apply_orientation(orientation);

    let fits = |media: &Media| media.base64.len() <= PICTURE_BYTES;
    // JPEG blurs the text of a screenshot, so it is the last resort for what was not a JPEG.
    if media.media_type != MediaType::Jpeg
        && let Some(png) = to_png(&picture).ok().filter(fits)
    {
        return Some(png);
    }
    let picture = on_white(picture);
    JPEG_QUALITIES.into_iter().find_map(|quality| to_jpeg(&picture, quality).ok().filter(fits))
}

fn decode(bytes: &[u8]) -> ImageResult<(DynamicImage, Orientation)> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(DECODED_BYTES);
    let mut reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    reader.limits(limits.clone());
    let mut header = reader.into_decoder()?;
    limits.reserve(header.total_bytes())?;
    let orientation = header.orientation().unwrap_or(Orientation::NoTransforms);
    // This entry point is not generic, so it is optimised along with its crate in a debug build.
    Ok((image::load_from_memory(bytes)?, orientation))
}

fn shrink(picture: DynamicImage) -> DynamicImage {
    match picture.width().max(picture.height()).div_ceil(PICTURE_SIDE) {
        ..=1 => picture,
        2..=3 => picture.resize(PICTURE_SIDE, PICTURE_SIDE, FilterType::Triangle),
        // At this ratio a plain mean looks as good, and needs no large buffer of floats.
        4.. => picture.thumbnail(PICTURE_SIDE, PICTURE_SIDE),
    }
}

/// JPEG has no transparency. Dropping it would leave black text on black.
fn on_white(picture: DynamicImage) -> DynamicImage {
    if !picture.has_alpha() {
        return picture;
    }
    let mut rgba = picture.into_rgba8();
    for [red, green, blue, alpha] in rgba.as_chunks_mut().0 {
        if *alpha < u8::MAX {
            for level in [red, green, blue] {
                *level = 255 - (u16::from(255 - *level) * u16::from(*alpha) / 255) as u8;
            }
        }
    }
    DynamicImage::from(rgba).into_rgb8().into()
}

pub(crate) fn to_png(picture: &DynamicImage) -> ImageResult<Media> {
    let mut bytes = Vec::new();
    let (compression, filter) = (png::CompressionType::Default, png::FilterType::Adaptive);
    picture.write_with_encoder(PngEncoder::new_with_quality(&mut bytes, compression, filter))?;
    Ok(Media::new(MediaType::Png, BASE64_STANDARD.encode(bytes)))
}

fn to_jpeg(picture: &DynamicImage, quality: u8) -> ImageResult<Media> {
    let mut bytes = Vec::new();
    picture.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, quality))?;
    Ok(Media::new(MediaType::Jpeg, BASE64_STANDARD.encode(bytes)))
}
