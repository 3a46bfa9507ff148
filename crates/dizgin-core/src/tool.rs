//! What a run knows of a tool: how the model sees it, and which rules its calls follow.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Raw, Schema, is_default};

/// What a call does to the world. A later one is stricter.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// It changes nothing, and the same input always gives the same result.
    Pure,
    /// It changes nothing, but its result may change.
    Read,
    /// It may change something.
    #[default]
    Write,
}

/// What the gate does with a call. A later one is stricter.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    /// It runs without a question.
    Allow,
    /// It needs a yes.
    Ask,
    /// It never runs.
    Deny,
}

/// How a tool is put before the model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Listing {
    /// By its name, description and schema.
    #[default]
    Listed,
    /// Not at all: the model finds it by searching.
    Deferred,
    /// By a definition that the provider knows. The tools of one toolset share it, and it is sent once.
    Provider {
        /// The entry for the request's `tools`.
        definition: Raw,
        /// The most that the provider adds to the prompt for this definition.
        hidden_tokens: u64,
    },
}

/// One value of one input field.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldValue {
    /// The field's name.
    pub field: String,
    /// The text that it holds.
    pub value: String,
}

/// A tool's stored definition.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolSpec {
    /// What the model calls it.
    pub name: Arc<str>,
    /// What it does, and when to use it.
    pub description: String,
    /// What its input must look like.
    pub input_schema: Schema,
    /// What its calls do to the world.
    pub effect: Effect,
    /// An input that makes a call of a writing tool a read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reads_when: Option<FieldValue>,
    /// What the gate does. Unset, it asks before a write and allows the rest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approval: Option<Approval>,
    /// Running a call twice does no more than running it once, so it is rerun after a crash.
    #[serde(default, skip_serializing_if = "is_default")]
    pub idempotent: bool,
    /// The model may make the same call again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeatable: bool,
    /// Its calls never count as a cycle.
    #[serde(default, skip_serializing_if = "is_default")]
    pub polls: bool,
    /// The provider holds the model to the schema.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strict: bool,
    /// Its input streams as the model writes it, unbuffered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub eager_input: bool,
    /// A call is a run of another agent, whose own calls pass the gate one by one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sub_agent: bool,
    /// How long a call may take.
    pub timeout: Option<Duration>,
    /// How the model sees it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub listing: Listing,
}

impl ToolSpec {
    /// How long a call may take unless the tool says otherwise.
    const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

    /// The longest name that every provider accepts.
    pub const LONGEST_NAME: usize = 64;

    /// A write that asks first.
    pub fn new(name: &str, description: impl Into<String>, input_schema: Schema) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            input_schema,
            effect: Effect::Write,
            reads_when: None,
            approval: None,
            idempotent: false,
            repeatable: false,
            polls: false,
            strict: false,
            eager_input: false,
            sub_agent: false,
            timeout: Some(Self::DEFAULT_TIMEOUT),
            listing: Listing::Listed,
        }
    }

    /// What a call with this input does to the world.
    pub fn effect_of(&self, input: &Value) -> Effect {
        match &self.reads_when {
            Some(FieldValue { field, value }) if input[field] == **value => Effect::Read,
            _ => self.effect,
        }
    }

    /// What the gate does with a call that has this effect.
    pub fn approval_for(&self, effect: Effect) -> Approval {
        let asks = effect == Effect::Write && !self.sub_agent;
        self.approval.unwrap_or(if asks { Approval::Ask } else { Approval::Allow })
    }

    /// What changes in this definition if the stricter of it and `other` is to hold, if anything.
    /// A write also takes the other's schema, since that is what its code will read.
    pub fn tightened_by(&self, other: &Self) -> Option<ToolChange> {
        let effect = self.effect.max(other.effect);
        let strictest = self.approval_for(effect).max(other.approval_for(effect));
        let is_stated = [self.approval, other.approval].contains(&Some(strictest));
        let is_new_schema =
            effect == Effect::Write && self.input_schema.json() != other.input_schema.json();
        let change = ToolChange {
            name: self.name.clone(),
            effect,
            approval: is_stated.then_some(strictest),
            idempotent: self.idempotent && other.idempotent,
            input_schema: is_new_schema.then(|| other.input_schema.clone()),
        };
        let is_same = (change.effect, change.approval, change.idempotent)
            == (self.effect, self.approval, self.idempotent);
        (is_new_schema || !is_same).then_some(change)
    }

    /// Applies a change to this tool.
    pub fn change(&mut self, change: &ToolChange) {
        self.effect = change.effect;
        self.approval = change.approval;
        self.idempotent = change.idempotent;
        if let Some(schema) = &change.input_schema {
            self.input_schema = schema.clone();
        }
    }
}

/// The parts of a [`ToolSpec`] that a resume can change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolChange {
    /// The tool's name.
    pub name: Arc<str>,
    /// What its calls do to the world.
    pub effect: Effect,
    /// What the gate does.
    pub approval: Option<Approval>,
    /// Whether a call is rerun after a crash.
    pub idempotent: bool,
    /// Its schema, if that is new.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input_schema: Option<Schema>,
}

/// Whether providers accept this character in a tool's name or a call's id.
pub fn is_name_char(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

/// A tool that the provider runs on its own servers, where no gate can stand before it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ServerTool {
    /// What the model calls it.
    pub name: String,
    /// The entry for the request's `tools`.
    pub definition: Raw,
    /// The most searches that one request can be billed for.
    pub max_searches: u32,
    /// The most that the provider adds to the prompt for this definition.
    pub hidden_tokens: u64,
}
