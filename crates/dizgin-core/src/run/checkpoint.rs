//! What a run keeps of its past when a summary replaces the history.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    CallKey, CallOutcome, CallReport, Digest, Limits, Purpose, Servers, ToolChange, Usd, is_default,
};

const WRITES_REMEMBERED: usize = 50;
const OUTPUTS_REMEMBERED: usize = 31;

/// The counts and facts that outlive a summary.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkpoint {
    pub(super) limits: Limits,
    pub(super) turn: Turn,
    pub(super) steps: u32,
    /// The limit on a reply, where a resume has changed it.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) max_tokens: Option<u32>,
    /// Where the history may be sent, where a resume has changed that.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) servers: Option<Servers>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) tool_changes: Vec<ToolChange>,
    /// The output tokens of the latest steps.
    outputs: VecDeque<u64>,
    pub(super) largest_output: u64,
    /// A request may have been billed without giving a reply.
    pub(super) has_lost_request: bool,
    /// A learned limit has cut a reply.
    pub(super) learned_limit_is_off: bool,
    /// The most output that a reply had outside its `max_tokens`.
    pub(super) hidden_output: u64,
    /// The most that a reply cost beyond the price, in hundredths of that.
    pub(super) surcharge_percent: u64,
    /// The most that a reply cost although the price is zero.
    pub(super) unpriced_cost: Usd,
    pub(super) asks: u64,
    /// The model has made the call that `tool_choice` forces.
    pub(super) forced_call_made: bool,
    /// Words to add before the next step.
    pub(super) owed: Option<Arc<str>>,
    /// The keys of writes whose effect is unknown, by fingerprint.
    pub(super) unknown_writes: BTreeMap<Digest, CallKey>,
    /// By fingerprint, the writes that ran and failed, and the sub-agents' calls inside which
    /// something was left undone, until the same call succeeds.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) undone_writes: BTreeMap<Digest, CallReport>,
    pub(super) first_words: Option<Arc<str>>,
    pub(super) latest_words: Option<Arc<str>>,
    step_replies: u32,
    summary_replies: u32,
    closing_replies: u32,
    /// Each call's tool and outcome, with how many times running they came.
    calls: Vec<(Arc<str>, CallOutcome, u32)>,
    latest_writes: VecDeque<String>,
    earlier_writes: u64,
}

/// The counts since the user last spoke, or resumed after a limit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Turn {
    pub(super) steps: u32,
    pub(super) failed_steps: u32,
    pub(super) worked: Duration,
    /// The time spent waiting out failures since the run was last resumed.
    pub(super) paused: Duration,
    pub(super) has_started_call: bool,
    pub(super) nudged: bool,
    /// A hash of each recent step's calls and results.
    pub(super) trail: Vec<u64>,
}

impl Checkpoint {
    pub(super) fn new(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }

    pub(super) fn replies(&self, purpose: Purpose) -> u32 {
        match purpose {
            Purpose::Step => self.step_replies,
            Purpose::Summary => self.summary_replies,
            Purpose::Closing => self.closing_replies,
        }
    }

    pub(super) fn count_reply(&mut self, purpose: Purpose) {
        match purpose {
            Purpose::Step => self.step_replies += 1,
            Purpose::Summary => self.summary_replies += 1,
            Purpose::Closing => self.closing_replies += 1,
        }
    }

    pub(super) fn has_replies(&self) -> bool {
        self.step_replies > 0
    }

    pub(super) fn remember_output(&mut self, tokens: u64) {
        if self.outputs.len() == OUTPUTS_REMEMBERED {
            self.outputs.pop_front();
        }
        self.outputs.push_back(tokens);
        self.largest_output = self.largest_output.max(tokens);
    }

    /// The lower median of the latest steps' output tokens.
    pub(super) fn typical_output(&self) -> u64 {
        let mut sorted = Vec::from_iter(self.outputs.iter().copied());
        sorted.sort_unstable();
        sorted.get(sorted.len().saturating_sub(1) / 2).copied().unwrap_or(0)
    }

    pub(super) fn remember_words(&mut self, words: &Arc<str>) {
        let slot =
            if self.first_words.is_none() { &mut self.first_words } else { &mut self.latest_words };
        *slot = Some(words.clone());
    }

    pub(super) fn remember_call(&mut self, report: CallReport) {
        match self.calls.last_mut() {
            Some((tool, outcome, times))
                if (&*tool, *outcome) == (&report.tool, report.outcome) =>
            {
                *times += 1
            }
            _ => self.calls.push((report.tool, report.outcome, 1)),
        }
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = CallReport> {
        self.calls.iter().flat_map(|(tool, outcome, times)| {
            std::iter::repeat_n(
                CallReport { tool: tool.clone(), outcome: *outcome },
                *times as usize,
            )
        })
    }

    pub(super) fn remember_write(&mut self, line: String) {
        if self.latest_writes.len() == WRITES_REMEMBERED {
            self.latest_writes.pop_front();
            self.earlier_writes += 1;
        }
        self.latest_writes.push_back(line);
    }

    /// The latest writes, a line each.
    pub(super) fn writes(&self) -> String {
        let earlier =
            (self.earlier_writes > 0).then(|| format!("({} earlier writes)", self.earlier_writes));
        earlier.iter().chain(&self.latest_writes).map(|line| format!("- {line}\n")).collect()
    }
}
