//! The parts of which a driver is made: each performs one kind of [`Action`](crate::Action).
//!
//! [`Agent::run`] is such a driver. These are public for one that keeps its runs elsewhere.

mod call;
mod child;
mod resume;
mod signals;

use std::sync::Arc;
use std::time::SystemTime;

pub use call::{Doer, add_preview, doer, invoke};
pub use child::Child;
use dizgin_core::{Body, RunId, Start, Timestamp};
use resume::with_changes;
pub use resume::{check_allowed, check_fit, check_message, resume_events};
pub use signals::{DRAIN_TIME, StopSignals};
use tokio::time::Instant;

use crate::Agent;
pub use crate::builtin::recall::recall;
pub use crate::media::fit_message;
pub use crate::model::{Conversation, assemble};

/// The time by the system's clock.
pub fn now() -> Timestamp {
    Timestamp::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// A driver's clock. It starts at the system's time and then runs steadily, so that setting the
/// system's clock neither uses up a run's time nor prolongs its waits.
#[derive(Clone, Copy, Debug)]
pub struct Clock(Timestamp, Instant);

impl Clock {
    /// A clock that starts now.
    pub fn start() -> Self {
        Self(now(), Instant::now())
    }

    /// The time.
    pub fn now(self) -> Timestamp {
        self.0 + self.1.elapsed()
    }
}

/// An id that no other run has.
pub fn new_id() -> RunId {
    RunId::from_bits(crate::random_bits())
}

/// The first record of a run of this agent, and the body that it names.
pub fn start(agent: &Agent) -> (Start, Body) {
    let body = agent.stored_spec().clone();
    let start = Start {
        agent: agent.spec().name.clone(),
        spec: body.digest,
        limits: agent.limits(),
        labels: Arc::default(),
        parent: None,
        sub_agent: None,
        own_limits: None,
        keep_back: Default::default(),
        servers: agent.servers().clone(),
    };
    (start, body)
}
