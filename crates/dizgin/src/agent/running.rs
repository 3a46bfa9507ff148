//! The handle to a run that is going on.

use std::pin::Pin;
use std::task::{Context, Poll};

use dizgin_core::{Interrupt, Outcome, RunId};
use futures_util::FutureExt;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::Result;
use crate::perform::StopSignals;

/// A run that is going on. Await it for its [`Outcome`].
///
/// Dropping it [drains](Running::drain) the run, after any calls that a person has approved.
#[derive(Debug)]
#[must_use = "dropping it stops the run"]
pub struct Running {
    pub(super) id: RunId,
    pub(super) task: JoinHandle<Result<Outcome>>,
    pub(super) controls: Controls,
}

/// The tokens by which a handle stops its run.
#[derive(Debug)]
pub(super) struct Controls {
    pub(super) cancel: CancellationToken,
    drain: CancellationToken,
    dropped: DropGuard,
}

impl Controls {
    /// Makes the tokens, and adds them to a run's signals.
    pub(super) fn new(signals: StopSignals) -> (Self, StopSignals) {
        let [cancel, drain, dropped] = std::array::from_fn(|_| CancellationToken::new());
        let signals = (signals.with(Interrupt::Cancel, &cancel))
            .with(Interrupt::Drain, &drain)
            .with(Interrupt::Dropped, &dropped);
        (Self { cancel, drain, dropped: dropped.drop_guard() }, signals)
    }
}

impl Running {
    /// The run's id.
    pub fn id(&self) -> &RunId {
        &self.id
    }

    /// Stops the run at once, as `cancelled`. It can be resumed. A request that is cut short stays
    /// unconfirmed, and a write has an unknown effect.
    pub fn cancel(&self) {
        self.controls.cancel.cancel();
    }

    /// Starts nothing new, gives the requests and writes in flight 20 seconds to end, and then stops
    /// the run as `cancelled`. It can be resumed.
    pub fn drain(&self) {
        self.controls.drain.cancel();
    }

    /// Lets the run go on without this handle. Its result is then in the journal, and
    /// [`Agent::drain`](crate::Agent::drain) still reaches it.
    pub fn detach(self) -> RunId {
        self.controls.dropped.disarm();
        self.id
    }
}

impl Future for Running {
    type Output = Result<Outcome>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.task.poll_unpin(context).map(|ended| ended?)
    }
}
