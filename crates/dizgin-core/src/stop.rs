//! Why a run stops: its status, and the limit or fault behind that.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Usd, is_default};

/// Why a run has stopped.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The model gave its answer.
    Answered,
    /// The model could not be reached, or rejected the request.
    Failed,
    /// The run used up its steps.
    StepLimit,
    /// It used up its dollars or tokens.
    BudgetLimit,
    /// Too many steps in a row failed.
    ErrorLimit,
    /// The same calls gave the same results again and again.
    Looping,
    /// It used up its working time.
    TimeLimit,
    /// The history cannot be made to fit the model's window.
    ContextLimit,
    /// A call waits for a person.
    Waiting,
    /// The model was cut off, refused, or stopped for an unknown reason.
    ModelStopped,
    /// The caller stopped it.
    Cancelled,
}

impl Status {
    /// Whether a brake stopped the run.
    pub fn is_limit(self) -> bool {
        self.gets_closing_answer() || matches!(self, Self::TimeLimit | Self::ContextLimit)
    }

    /// Whether the run can go on only with a new message.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Answered | Self::ModelStopped)
    }

    pub(crate) fn gets_closing_answer(self) -> bool {
        matches!(self, Self::StepLimit | Self::BudgetLimit | Self::ErrorLimit | Self::Looping)
    }
}

/// The limit or fault that stopped a run. Each belongs to one [`Status`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// The run's limit on steps.
    MaxSteps,
    /// The run's own cap.
    MaxUsd,
    /// For a sub-agent, the cap of a run above it.
    ParentMaxUsd,
    /// The total of the run's batch.
    TotalUsd,
    /// The run's limit on tokens.
    MaxTotalTokens,
    /// The run's limit on failed steps in a row.
    MaxErrors,
    /// The run's limit on working time.
    MaxMinutes,
    /// The same calls gave the same results again and again.
    Cycle,
    /// The history does not fit the model's window.
    ContextWindow,
    /// The reply reached the agent's `max_tokens`.
    MaxTokens,
    /// The model or a filter refused.
    Refusal,
    /// The reply had too many calls, or ended for an unknown reason.
    BadReply,
    /// A call waits for a decision.
    Approval,
    /// The provider could not be reached, or kept failing.
    Outage,
    /// The provider's account has no money left.
    Billing,
    /// The provider rejected the request, and would do so again.
    Rejected,
    /// The provider refused a file that came with a message.
    Attachment,
    /// A tool could not be started.
    Tool,
    /// A batch's task, or the stored run of that task, cannot be read.
    Unreadable,
    /// Someone cancelled this run.
    Cancelled,
    /// What drove the run stopped: its process was drained, its handle was dropped, or, for a
    /// sub-agent, its caller stopped.
    Interrupted,
}

impl Cause {
    /// The status of a run that stops for this cause.
    pub fn status(self) -> Status {
        match self {
            Self::MaxSteps => Status::StepLimit,
            Self::MaxUsd | Self::ParentMaxUsd | Self::TotalUsd | Self::MaxTotalTokens => {
                Status::BudgetLimit
            }
            Self::MaxErrors => Status::ErrorLimit,
            Self::MaxMinutes => Status::TimeLimit,
            Self::Cycle => Status::Looping,
            Self::ContextWindow => Status::ContextLimit,
            Self::MaxTokens | Self::Refusal | Self::BadReply => Status::ModelStopped,
            Self::Approval => Status::Waiting,
            Self::Outage
            | Self::Billing
            | Self::Rejected
            | Self::Attachment
            | Self::Tool
            | Self::Unreadable => Status::Failed,
            Self::Cancelled | Self::Interrupted => Status::Cancelled,
        }
    }

    /// Whether a wallet that the run shares with others is empty.
    pub fn is_shared_wallet(self) -> bool {
        matches!(self, Self::ParentMaxUsd | Self::TotalUsd)
    }
}

/// A status with its cause and its reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredStop")]
pub struct Stop {
    /// Why the run stops.
    pub status: Status,
    /// The limit or fault behind that, unless it was answered.
    #[serde(skip_serializing_if = "is_default")]
    pub cause: Option<Cause>,
    /// The same in words.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// If a wallet is empty, how much it must have left for the run to go on.
    #[serde(skip_serializing_if = "is_default")]
    pub needs: Option<Usd>,
    /// The cap of that wallet that would leave so much.
    #[serde(skip_serializing_if = "is_default")]
    pub cap_needed: Option<Usd>,
}

impl Stop {
    pub(crate) const ANSWERED: Self =
        Self { status: Status::Answered, cause: None, reason: None, needs: None, cap_needed: None };

    pub(crate) fn new(cause: Cause, reason: impl Into<String>) -> Self {
        let (status, reason) = (cause.status(), Some(reason.into()));
        Self { status, cause: Some(cause), reason, ..Self::ANSWERED }
    }
}

/// A stop in either store format. Format 1 has two flags in place of a cause.
#[derive(Deserialize)]
struct StoredStop {
    status: Status,
    cause: Option<Cause>,
    reason: Option<String>,
    needs: Option<Usd>,
    cap_needed: Option<Usd>,
    #[serde(default)]
    from_above: bool,
    #[serde(default)]
    is_outage: bool,
}

impl StoredStop {
    fn cause_in_format_1(&self) -> Option<Cause> {
        let says = |words| self.reason.as_ref().is_some_and(|reason| reason.contains(words));
        Some(match self.status {
            Status::Answered => return None,
            Status::Failed if self.is_outage => Cause::Outage,
            Status::Failed => Cause::Rejected,
            Status::StepLimit => Cause::MaxSteps,
            Status::BudgetLimit if self.from_above => Cause::TotalUsd,
            Status::BudgetLimit if says("max_total_tokens") => Cause::MaxTotalTokens,
            Status::BudgetLimit => Cause::MaxUsd,
            Status::ErrorLimit => Cause::MaxErrors,
            Status::Looping => Cause::Cycle,
            Status::TimeLimit => Cause::MaxMinutes,
            Status::ContextLimit => Cause::ContextWindow,
            Status::Waiting => Cause::Approval,
            Status::ModelStopped if says("with a refusal") => Cause::Refusal,
            Status::ModelStopped if says("max_tokens") => Cause::MaxTokens,
            Status::ModelStopped => Cause::BadReply,
            Status::Cancelled => Cause::Interrupted,
        })
    }
}

impl From<StoredStop> for Stop {
    fn from(stored: StoredStop) -> Self {
        let cause = stored.cause.or_else(|| stored.cause_in_format_1());
        let StoredStop { status, reason, needs, cap_needed, .. } = stored;
        Self { status, cause, reason, needs, cap_needed }
    }
}
