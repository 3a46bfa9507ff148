//! Reading a user's file within a stated limit.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use dizgin_core::{Attachment, Media, MediaType, bounds};
use dizgin_mock::Script;

use crate::{Error, Result};

/// Reads a whole file.
///
/// # Errors
///
/// If it cannot be read, or has more than `limit` bytes.
pub fn read_file(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let name = path.display().to_string();
    if path.is_dir() {
        return Err(Error::invalid(format_args!("{name} is a folder. Name a file in it")));
    }
    let file = File::open(path).map_err(|error| {
        Error::invalid(format_args!("cannot read {name}: {error}. Check the path"))
    })?;
    read(file, &name, limit)
}

/// Reads a whole file as [`text`].
///
/// # Errors
///
/// If it cannot be read, has more than `limit` bytes, or is not text.
pub fn read_text(path: &Path, limit: usize) -> Result<String> {
    text(&read_file(path, limit)?, &path.display().to_string())
}

/// Reads a script.
///
/// # Errors
///
/// If the file cannot be read, or is not a script. The error has the line.
pub fn read_script(path: &Path) -> Result<Script> {
    let text = read_text(path, bounds::SCRIPT_BYTES)?;
    Script::parse(&text).map_err(|error| Error::invalid(error).within(path.display()))
}

/// Reads a whole file as an [`attachment`].
///
/// # Errors
///
/// If it cannot be read, is too large for a message, or is of no kind that models take.
pub fn read_attachment(path: &Path) -> Result<Attachment> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    attachment(&read_file(path, bounds::MESSAGE_BYTES)?, &name)
}

/// Reads `source`, which messages call `name`, to its end.
///
/// # Errors
///
/// If it cannot be read, or has more than `limit` bytes.
pub fn read(source: impl Read, name: &str, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| Error::invalid(format_args!("cannot read {name}: {error}")))?;
    if bytes.len() > limit {
        let mib = limit >> 20;
        return Err(Error::invalid(format_args!(
            "{name} is over the limit of {mib} MiB. Shorten or split it"
        )));
    }
    Ok(bytes)
}

/// Decodes UTF-8, or the encoding that a byte order mark names.
///
/// # Errors
///
/// If the bytes are not valid in that encoding.
pub fn text(bytes: &[u8], name: &str) -> Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Error::invalid(format_args!("{name} is not UTF-8 text. Save it as UTF-8"))),
    }
}

/// A file's bytes as an attachment: an image or a PDF if it is one, and otherwise [`text`].
///
/// # Errors
///
/// If it is none of these.
pub fn attachment(bytes: &[u8], name: &str) -> Result<Attachment> {
    if let Some(media_type) = media_type(bytes).or_else(|| named_pdf(bytes, name)) {
        return Ok(Attachment::Media(Media {
            media_type,
            base64: BASE64_STANDARD.encode(bytes).into(),
            pages: None,
        }));
    }
    match text(bytes, name) {
        Ok(text) if !text.contains('\0') => {
            Ok(Attachment::Text { name: name.into(), text: text.into() })
        }
        _ => Err(Error::invalid(format_args!(
            "{name} is not UTF-8 text, a PDF, or a PNG, JPEG, GIF or WebP image. Save it as one of those"
        ))),
    }
}

/// The format of these bytes, if it is one that models can look at.
///
/// A signature made of letters does not tell by itself: `GIFT_ID` starts as a GIF does, and `%PDF`
/// counts anywhere near the start. Unlike text, such an image has a NUL byte, and a PDF has one or
/// ends in `%%EOF`.
pub(crate) fn media_type(bytes: &[u8]) -> Option<MediaType> {
    let media_type = MediaType::from_mime(infer::get(bytes)?.mime_type())?;
    let is_confirmed = match media_type {
        MediaType::Png | MediaType::Jpeg => true,
        MediaType::Pdf => bytes.contains(&0) || bytes.trim_ascii_end().ends_with(b"%%EOF"),
        _ => bytes.contains(&0),
    };
    is_confirmed.then_some(media_type)
}

/// Readers forgive a PDF that lacks its end marker, so its name is evidence too.
fn named_pdf(bytes: &[u8], name: &str) -> Option<MediaType> {
    let is_named = name.to_ascii_lowercase().ends_with(".pdf");
    (is_named && infer::archive::is_pdf(bytes)).then_some(MediaType::Pdf)
}
