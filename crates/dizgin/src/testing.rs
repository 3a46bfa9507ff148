//! A scripted model, for trying an agent with no key and no bill.
//!
//! It gets the same bytes that the real API would, and refuses what that refuses. Pass a
//! [`Script`] or a [`Mock`] to [`Agent::new`](crate::Agent::new) in place of a model.

pub use dizgin_mock::*;
