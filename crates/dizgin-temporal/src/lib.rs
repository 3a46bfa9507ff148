//! Runs dizgin agents as Temporal workflows.
