//! The data tools.
