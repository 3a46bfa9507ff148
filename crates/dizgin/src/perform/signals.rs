//! The signals that stop a run, and how long its work in flight may go on after each.

use std::future::pending;
use std::time::Duration;

use dizgin_core::{Effect, Interrupt, Invocation};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio_util::sync::CancellationToken;

/// How long requests and writes in flight have to end once a run is drained.
pub const DRAIN_TIME: Duration = Duration::from_secs(20);

/// Tokens that each ask a run to stop in some way. The most urgent that has fired counts.
#[derive(Clone, Debug, Default)]
pub struct StopSignals(Vec<(Interrupt, CancellationToken)>);

impl StopSignals {
    /// Adds a token.
    #[must_use]
    pub fn with(mut self, interrupt: Interrupt, token: &CancellationToken) -> Self {
        self.0.push((interrupt, token.clone()));
        self
    }

    /// Adds all of `other`'s tokens.
    pub fn extend(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    /// The same tokens, as a sub-agent of the run sees them.
    #[must_use]
    pub fn for_sub_agent(&self) -> Self {
        let passed_on = |(interrupt, token): &(Interrupt, CancellationToken)| {
            (Interrupt::CallerCancelled.min(*interrupt), token.clone())
        };
        Self(self.0.iter().map(passed_on).collect())
    }

    /// How the run has been asked to stop, if it has.
    pub fn current(&self) -> Option<Interrupt> {
        let fired = self.0.iter().filter(|(_, token)| token.is_cancelled());
        fired.map(|(interrupt, _)| *interrupt).max()
    }

    /// Ends once a token fires that is more urgent than `seen`.
    pub async fn beyond(&self, seen: Option<Interrupt>) {
        let tokens = self.0.iter().filter(|(interrupt, _)| Some(*interrupt) > seen);
        let mut fired: FuturesUnordered<_> = tokens.map(|(_, token)| token.cancelled()).collect();
        if fired.next().await.is_none() {
            pending().await
        }
    }

    /// Ends at a cancel, or [`DRAIN_TIME`] after any other token that is more urgent than `ignored`.
    pub async fn after_drain(&self, ignored: Option<Interrupt>) {
        self.beyond(ignored).await;
        tokio::time::timeout(DRAIN_TIME, self.beyond(Some(Interrupt::Drain))).await.ok();
    }

    /// Ends when a request must be given up: after a drain, or just after the run's time is up.
    pub async fn abandon_request(&self, time_left: Duration) {
        tokio::time::timeout(just_after(time_left), self.after_drain(None)).await.ok();
    }

    /// The same for a wait or a count, which lose nothing if they end at once.
    pub async fn abandon_wait(&self, time_left: Duration) {
        tokio::time::timeout(just_after(time_left), self.beyond(None)).await.ok();
    }

    /// Whether this call may no longer start.
    pub(super) fn bars(&self, call: &Invocation) -> bool {
        self.current() > ignored_by(call)
    }

    /// Ends when this call must be stopped. A read loses nothing if that is at once.
    pub(super) fn abandon_call(&self, call: &Invocation) -> impl Future<Output = ()> + use<'_> {
        let (ignored, effect) = (ignored_by(call), call.effect);
        async move {
            match effect {
                Effect::Write => self.after_drain(ignored).await,
                Effect::Pure | Effect::Read => self.beyond(ignored).await,
            }
        }
    }
}

/// A person's yes is carried out whether or not the client that gave it stays.
fn ignored_by(call: &Invocation) -> Option<Interrupt> {
    call.is_approved.then_some(Interrupt::Dropped)
}

fn just_after(time: Duration) -> Duration {
    time.saturating_add(Duration::from_millis(1))
}
