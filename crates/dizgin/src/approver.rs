//! Who answers when a call needs a yes.

use std::sync::Arc;

use dizgin_core::{Decision, Pending, Why};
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
pub struct Approver {
    decide: Arc<Decide>,
    allowed: Arc<[String]>,
}

impl Approver {
    /// Asks this function. If it gives no decision, that means later, and the run is `waiting`.
    ///
    /// The function is taken for a rule, not for a person. So it is not asked about a write that
    /// may have happened already, and its yes does not run a write that follows a denied one.
    pub fn new<F>(decide: impl Fn(Pending) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output: Into<Option<Decision>>> + Send + 'static,
    {
        Self::person(move |pending: Pending| {
            let decision = (!pending.needs_person()).then(|| decide(pending));
            async { Some(Decision { is_automatic: true, ..decision?.await.into()? }) }
        })
    }

    /// As [`Approver::new`], for a function that puts the question to a person. It gets every
    /// question, so it must show [`Pending::may_repeat`].
    pub fn person<F>(ask: impl Fn(Pending) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output: Into<Option<Decision>>> + Send + 'static,
    {
        let decide = Arc::new(move |pending| ask(pending).map(Into::into).boxed());
        Self { decide, allowed: Arc::default() }
    }

    /// Leaves every call for later, so that the run is `waiting`.
    pub fn later() -> Self {
        Self::person(|_| ready(None))
    }

    /// Says no. A write that was interrupted is left for later, since a no would not undo it.
    pub fn deny() -> Self {
        Self::person(|pending: Pending| {
            let no = Decision::no().because("nobody is there to approve it").by("default");
            ready((pending.why == Why::Approval).then_some(Decision { is_automatic: true, ..no }))
        })
    }

    /// Says yes to the calls of these tools without asking, except one that may take effect twice.
    pub fn allowing(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let allowed = self.allowed.iter().cloned().chain(tools.into_iter().map(Into::into));
        Self { allowed: allowed.collect(), ..self }
    }

    /// The tools that have a standing yes. The run gives that itself, and asks about the rest.
    pub fn allowed(&self) -> &[String] {
        &self.allowed
    }

    /// The decision on a call, or none for later. A function that panics has decided nothing.
    pub async fn decide(&self, pending: Pending) -> Option<Decision> {
        let decision = std::panic::AssertUnwindSafe(async { (self.decide)(pending).await });
        decision.catch_unwind().await.unwrap_or(None)
    }
}

impl Default for Approver {
    fn default() -> Self {
        Self::deny()
    }
}
