//! What people and tools hand to the model.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Media;

/// JSON in a provider's own shape, kept byte for byte.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Raw(Arc<RawValue>);

impl Raw {
    /// Encodes a value whose keys are all text.
    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::value::to_raw_value(value).expect("a value with text keys encodes").into())
    }

    /// The JSON text.
    pub fn get(&self) -> &str {
        self.0.get()
    }
}

impl PartialEq for Raw {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

/// A file that comes with a user's message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Attachment {
    /// A text file.
    Text {
        /// What the user calls it.
        name: String,
        /// What it holds.
        text: Arc<str>,
    },
    /// An image or a PDF.
    Media(Media),
}

/// What a user says: a task, or a later message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UserMessage {
    /// The user's own words.
    pub text: Arc<str>,
    /// The files that come with them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}

impl UserMessage {
    /// The pictures and PDFs that come with it.
    pub fn media(&self) -> impl Iterator<Item = &Media> {
        self.attachments.iter().filter_map(|attachment| match attachment {
            Attachment::Media(media) => Some(media),
            Attachment::Text { .. } => None,
        })
    }
}

impl<T: AsRef<str>> From<T> for UserMessage {
    fn from(text: T) -> Self {
        Self { text: text.as_ref().into(), attachments: Vec::new() }
    }
}

/// What a tool returns.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// Prose or JSON.
    pub text: String,
    /// Pictures for the model to look at.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<Media>,
}

impl<T: Into<String>> From<T> for Output {
    fn from(text: T) -> Self {
        Self { text: text.into(), media: Vec::new() }
    }
}
