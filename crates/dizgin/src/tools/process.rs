//! The process tools.
