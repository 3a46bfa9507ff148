//! The keys of a scenario.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use dizgin_core::{Attachment, Effect, Limits, Media, ToolChoice, Usd};
use dizgin_mock::Script;
use dizgin_mock::shorthand::{Either, Several};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::testing::{Expect, is_default};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Document {
    /// The agent file, from the scenario's folder.
    pub(super) agent: PathBuf,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) model: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) tool_choice: Option<ToolChoice>,
    pub(super) task: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) attach: Several<Attached>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) limits: OtherLimits,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) cancel_at_request: Option<NonZeroU32>,
    /// The writes that really run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) real: Several<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) then: Vec<Turn>,
    /// For each tool, the answers to its questions in order. The last serves all later ones.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) decisions: BTreeMap<String, Several<Answer>>,
    #[serde(default)]
    pub(super) expect: Expect,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) script: Option<Either<PathBuf, Script>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) results: Vec<Canned>,
    /// For each MCP server that is not to be started, its tools.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) mcp: BTreeMap<String, Vec<Listed>>,
}

/// A file's path, or what it holds.
pub(super) type Attached = Either<PathBuf, Attachment>;

/// A start or a resume, and the run from there until it stops.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Turn {
    #[serde(skip_serializing_if = "is_default")]
    pub(super) say: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) attach: Several<Attached>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) limits: OtherLimits,
    /// Another limit on a reply, from this resume on.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) max_tokens: Option<NonZeroU32>,
    /// The person cancels as the turn's request with this number is about to be sent.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) cancel_at_request: Option<NonZeroU32>,
}

/// The brakes that differ from those in force. Time is left out, since a script takes none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct OtherLimits {
    #[serde(skip_serializing_if = "is_default")]
    max_steps: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    max_usd: Option<Usd>,
    #[serde(skip_serializing_if = "is_default")]
    max_errors: Option<NonZeroU32>,
    #[serde(skip_serializing_if = "is_default")]
    max_total_tokens: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    closing_answer: Option<bool>,
}

impl OtherLimits {
    pub(super) fn between(old: Limits, new: Limits) -> Self {
        fn changed<T: PartialEq>(old: T, new: T) -> Option<T> {
            (old != new).then_some(new)
        }
        Self {
            max_steps: changed(old.max_steps, new.max_steps),
            max_usd: changed(old.max_usd, new.max_usd),
            max_errors: changed(old.max_errors, new.max_errors),
            max_total_tokens: changed(old.max_total_tokens, new.max_total_tokens).flatten(),
            closing_answer: changed(old.closing_answer, new.closing_answer),
        }
    }

    pub(super) fn apply(self, limits: &mut Limits) {
        limits.max_steps = self.max_steps.unwrap_or(limits.max_steps);
        limits.max_usd = self.max_usd.unwrap_or(limits.max_usd);
        limits.max_errors = self.max_errors.unwrap_or(limits.max_errors);
        limits.max_total_tokens = self.max_total_tokens.or(limits.max_total_tokens);
        limits.closing_answer = self.closing_answer.unwrap_or(limits.closing_answer);
    }
}

/// What the person says to a question.
pub(super) type Answer = Either<Word, NoBecause>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Word {
    Yes,
    No,
    Later,
    Cancel,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NoBecause {
    pub(super) no: String,
}

/// What a call gives in place of running its tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Canned {
    pub(super) tool: String,
    /// It is only for calls that have these fields, with these values.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) input: Option<Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) outcome: Ending,
    #[serde(default)]
    pub(super) text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) media: Vec<Media>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ending {
    #[default]
    Ok,
    Error,
    /// It failed at a point where it may have taken effect.
    Unknown,
    /// The person cancels the run while the call is under way.
    Cancel,
}

/// An MCP server's tool, under the name that the model sees.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Listed {
    pub(super) name: String,
    #[serde(default)]
    pub(super) description: String,
    /// Only for a server whose annotations are trusted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) effect: Effect,
    /// As a table, or as JSON text, which can hold `null`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) input_schema: Option<Either<JsonText, Value>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct JsonText(pub(super) Value);

impl TryFrom<String> for JsonText {
    type Error = serde_json::Error;

    fn try_from(text: String) -> serde_json::Result<Self> {
        serde_json::from_str(&text).map(Self)
    }
}

impl From<JsonText> for String {
    fn from(json: JsonText) -> Self {
        json.0.to_string()
    }
}
