//! The computer tools.
