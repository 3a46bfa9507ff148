//! The tools that dizgin adds to an agent by itself.

pub(crate) mod recall;
pub(crate) mod search;
