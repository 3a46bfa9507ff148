//! Reading stored JSON, and telling a newer release's records from damage.

use serde::de::DeserializeOwned;

/// Why stored JSON cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    /// It is sound, but has a name that this release does not know.
    #[error("it was written by a newer dizgin, and has {0}. Upgrade dizgin")]
    Newer(String),
    /// It is not what any release writes.
    #[error("it is damaged ({0})")]
    Damaged(serde_json::Error),
}

/// Reads a stored value.
///
/// # Errors
///
/// If a newer release wrote it, or it is damaged.
pub fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T, DecodeError> {
    serde_json::from_slice(json).map_err(|error| {
        // Serde says which kind of data error it met only in its message.
        let message = error.to_string();
        match message.split_once(", expected") {
            Some((what, _)) if what.starts_with("unknown ") => {
                DecodeError::Newer(format!("the {what}"))
            }
            _ => DecodeError::Damaged(error),
        }
    })
}
