//! The parts of which a driver is made: each performs one kind of [`Action`](crate::Action).
//!
//! [`Agent::run`] is such a driver. These are public for one that keeps its runs elsewhere.

mod call;
mod child;
mod news;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use call::{Doer, add_preview, doer, invoke};
pub use child::Child;
use dizgin_core::{Body, RunId, Start, Timestamp};
pub use news::{News, check_allowed, check_fit, check_is_root, check_message};
use tokio_util::sync::CancellationToken;

use crate::Agent;
pub use crate::builtin::recall::recall;
pub use crate::media::fit_message;
pub use crate::model::{Conversation, assemble};

/// The time by the system's clock.
pub fn now() -> Timestamp {
    Timestamp::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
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
    };
    (start, body)
}

/// Ends on a cancel, or just after a run's time is up.
pub async fn give_up(time_left: Duration, cancel: &CancellationToken) {
    let just_after = time_left.saturating_add(Duration::from_millis(1));
    drop(tokio::time::timeout(just_after, cancel.cancelled()).await);
}
