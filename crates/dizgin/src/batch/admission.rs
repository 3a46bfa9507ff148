//! When another run may start. The wallet alone keeps the total; this keeps a batch from spending
//! it on the first halves of runs.

use dizgin_core::{ModelSpec, Usage, Usd};

use crate::journal::Plan;

/// A step must be able to reserve about this much output, though it seldom uses it.
const RESERVED_TOKENS: u32 = 4096;

pub(super) struct Admission {
    jobs: usize,
    /// The most runs at once that rate limits are thought to allow.
    pace: usize,
    /// The most that one run can cost.
    cap: Usd,
    /// What the total had left before the runs that are going on.
    left: Usd,
    headroom: Usd,
    /// How many runs have shown what a task costs, and their sum.
    known: u64,
    known_usd: Usd,
    /// How many runs have stopped to wait, with the sums of their costs and of their mean steps' costs.
    waiting: u64,
    waiting_usd: Usd,
    waiting_step_usd: Usd,
}

impl Admission {
    pub(super) fn new(plan: &Plan, model: &ModelSpec, committed: Usd) -> Self {
        let output = RESERVED_TOKENS.min(model.max_tokens).into();
        Self {
            jobs: plan.jobs.get(),
            pace: plan.jobs.get(),
            cap: plan.limits.max_usd,
            left: plan.total - committed,
            headroom: model.price.cost(&Usage { output, ..Usage::default() }),
            known: 0,
            known_usd: Usd::ZERO,
            waiting: 0,
            waiting_usd: Usd::ZERO,
            waiting_step_usd: Usd::ZERO,
        }
    }

    /// Whether one more can start beside `running` runs, of which `asking` wait for a person.
    ///
    /// For each run that has finished or waits, one is taken to cost at most twice the `dearest` so
    /// far. The others are taken to need their whole cap. A run that is alone always starts.
    pub(super) fn admits(&self, running: usize, asking: usize, dearest: Usd) -> bool {
        let runs = running as u64 + 1;
        let sampled = runs.min(self.known + self.waiting);
        let need = self.cap.min(dearest * 2) * sampled + self.cap * (runs - sampled);
        let working = running.saturating_sub(asking);
        working == 0 || working < self.pace && need + self.headroom + self.kept_back() <= self.left
    }

    /// Enters what a run has spent, and what its task cost in all if it came to an end.
    pub(super) fn ended(&mut self, spent: Usd, cost: Option<Usd>) {
        self.left = self.left - spent;
        if let Some(cost) = cost {
            self.known += 1;
            self.known_usd += cost;
            self.pace = self.jobs.min(self.pace.saturating_add(1));
        }
    }

    /// Enters a run that has stopped to wait, after so many steps at this cost.
    pub(super) fn waits(&mut self, cost: Usd, steps: u32) {
        self.waiting += 1;
        self.waiting_usd += cost;
        self.waiting_step_usd += cost / steps.max(1).into();
    }

    /// What the waiting runs are likely to need: the rest of an ordinary task's cost, and at least
    /// one more step each. That costs more than their mean step, since the cache will have expired.
    fn kept_back(&self) -> Usd {
        (self.mean() * self.waiting - self.waiting_usd).max(self.waiting_step_usd * 3 / 2)
    }

    fn mean(&self) -> Usd {
        self.known_usd / self.known.max(1)
    }

    pub(super) fn slow_down(&mut self, running: usize) {
        self.pace = self.pace.min(running / 2).max(1);
    }

    /// Whether an ordinary task can no longer be paid for.
    pub(super) fn is_short(&self) -> bool {
        self.left < self.mean() + self.headroom
    }

    /// Whether another task would take money that the waiting runs need.
    pub(super) fn is_kept_for_waiting(&self) -> bool {
        let one_more = (self.waiting_usd + self.kept_back()) / self.waiting.max(1);
        !self.kept_back().is_zero() && self.left < self.kept_back() + one_more + self.headroom
    }
}
