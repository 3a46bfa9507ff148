//! Who answers when a call needs a yes.

use std::sync::Arc;

use dizgin_core::{Decision, Pending};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};

type Decide = dyn Fn(Pending) -> BoxFuture<'static, Option<Decision>> + Send + Sync;

/// Decides the calls that ask. The default says no.
///
/// ```
/// use dizgin::{Approver, Decision, Pending};
///
/// let approver = Approver::new(|call: Pending| async move {
///     match call.input["amount"].as_u64() {
///         Some(0..100) => Some(Decision::yes().by("small amounts")),
///         _ => None, // The run waits until someone decides.
///     }
/// });
/// # drop(approver);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Approver(Arc<Decide>);

impl Approver {
    /// Asks this function. If it gives no decision, that means later, and the run is `waiting`.
    pub fn new<F>(decide: impl Fn(Pending) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output: Into<Option<Decision>>> + Send + 'static,
    {
        Self(Arc::new(move |pending| decide(pending).map(Into::into).boxed()))
    }

    /// Leaves every call for later, so that the run is `waiting`.
    pub fn later() -> Self {
        Self::new(|_| ready(None))
    }

    /// Says no. A write that was interrupted is left for later, since a no would not undo it.
    pub fn deny() -> Self {
        Self::new(|pending: Pending| {
            let no = Decision::no().because("nobody is there to approve it").by("default");
            ready((pending.why == dizgin_core::Why::Approval).then_some(no))
        })
    }

    /// Says yes to the calls of these tools without asking, except one that may take effect twice.
    pub fn allowing(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let tools: Vec<String> = tools.into_iter().map(Into::into).collect();
        Self(Arc::new(move |pending| {
            if pending.is_routine() && tools.iter().any(|tool| **tool == *pending.tool) {
                ready(Some(Decision { is_standing: true, ..Decision::yes().by("allow list") }))
                    .boxed()
            } else {
                (self.0)(pending)
            }
        }))
    }

    /// The decision on a call, or none for later. A function that panics has decided nothing.
    pub async fn decide(&self, pending: Pending) -> Option<Decision> {
        let decision = std::panic::AssertUnwindSafe(async { (self.0)(pending).await });
        decision.catch_unwind().await.unwrap_or(None)
    }
}

impl Default for Approver {
    fn default() -> Self {
        Self::deny()
    }
}
