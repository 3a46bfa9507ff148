//! Trying an agent with no key and no bill.
//!
//! The scripted model gets the same bytes that the real API would, and refuses what that refuses.
//! Pass a [`Script`] or a [`Mock`] to [`Agent::new`](crate::Agent::new) in place of a model, and
//! say with [`Expect`] what the run must do.

mod expect;
mod pattern;
#[cfg(feature = "agent-file")]
mod scenario;
mod trace;

pub use dizgin_mock::*;
pub use expect::{Expect, ExpectedCall, Mismatch};
pub use pattern::Pattern;
#[cfg(feature = "agent-file")]
pub use scenario::{Scenario, Verdict};
pub use trace::{Trace, TracedCall};

/// Lets a field be left out of a file while it has its default value.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
