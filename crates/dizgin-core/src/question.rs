//! A question about a call, and its answer.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{AskId, is_default};

/// A call that waits for a decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    /// The id that a decision must name. It is good for one decision.
    pub call: AskId,
    /// The tool's name.
    pub tool: Arc<str>,
    /// The whole input. A yes covers exactly this.
    pub input: Value,
    /// Why it waits.
    pub why: Why,
    /// An earlier call with this input may already have taken effect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub may_repeat: bool,
    /// What the call would change, if the tool can say: a diff, for one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub preview: Option<String>,
    /// The sub-agents that the question came up through, the outermost first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub via: Vec<Arc<str>>,
    /// The later writes of the same reply that will run without a question if this call succeeds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub then: Vec<LaterWrite>,
}

impl Pending {
    /// Whether only a person may say yes, since the call may take effect twice.
    pub fn needs_person(&self) -> bool {
        self.may_repeat
    }

    /// The yes of a standing permission, if these tools have one and it can answer this question.
    pub(crate) fn standing_yes(&self, allowed: &[String]) -> Option<Decision> {
        let is_allowed = !self.needs_person() && allowed.iter().any(|tool| **tool == *self.tool);
        is_allowed.then(|| Decision { is_standing: true, ..Decision::yes().by("allow list") })
    }
}

/// A write that follows a [`Pending`] call without a question of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LaterWrite {
    /// The tool's name.
    pub tool: Arc<str>,
    /// The whole input.
    pub input: Value,
}

/// Why a call waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Why {
    /// It needs a yes before it starts.
    Approval,
    /// It started and left no result. A yes runs it again; a no tells the model that its effect is unknown.
    Interrupted,
}

/// An answer to a [`Pending`] call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    /// Whether the call may run.
    pub approved: bool,
    /// What the model is told with a no.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// Who decided, for the receipt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by: Option<String>,
    /// It is a standing permission, given without looking at what the call would change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_standing: bool,
    /// A program gave it, with no person behind it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_automatic: bool,
}

impl Decision {
    /// A yes.
    pub fn yes() -> Self {
        Self { approved: true, reason: None, by: None, is_standing: false, is_automatic: false }
    }

    /// A no.
    pub fn no() -> Self {
        Self { approved: false, ..Self::yes() }
    }

    /// Whether it is a person's own yes to this very call.
    pub fn is_persons_yes(&self) -> bool {
        self.approved && !self.is_standing && !self.is_automatic
    }

    /// Adds a reason for the model.
    #[must_use]
    pub fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Names who decided.
    #[must_use]
    pub fn by(self, who: impl Into<String>) -> Self {
        Self { by: Some(who.into()), ..self }
    }
}
