//! The http tools.
