//! What a run keeps of its past when a summary replaces the history.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{CallKey, CallOutcome, CallReport, Digest, Limits, Purpose, Usd};

const WRITES_REMEMBERED: usize = 50;

/// The counts and facts that outlive a summary.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkpoint {
    pub(super) limits: Limits,
    pub(super) turn: Turn,
    pub(super) steps: u32,
    pub(super) last_step_cost: Usd,
    pub(super) asks: u64,
    /// The model has made the call that `tool_choice` forces.
    pub(super) forced_call_made: bool,
    /// Words to add before the next step.
    pub(super) owed: Option<Arc<str>>,
    /// The keys of writes whose effect is unknown, by fingerprint.
    pub(super) unknown_writes: BTreeMap<Digest, CallKey>,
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
