//! Exit statuses.

use std::fmt::Display;
use std::process::ExitCode;

use dizgin::{Error, ErrorKind, Status};
use serde::Serialize;

use crate::terminal;

pub(crate) const HELP: &str = "Exit status: 0 answered, 1 failed, 2 wrong command or agent file, \
    3 stopped at a limit, 4 waiting for a decision, 5 the model stopped, 130 cancelled.";

pub(crate) const WRONG_INPUT: u8 = 2;

/// As much of a result as there is when the machinery fails.
#[derive(Serialize)]
struct Failed {
    status: Status,
    reason: String,
}

pub(crate) fn code(status: Status) -> u8 {
    match status {
        Status::Answered => 0,
        Status::Failed => 1,
        Status::StepLimit
        | Status::BudgetLimit
        | Status::ErrorLimit
        | Status::Looping
        | Status::TimeLimit
        | Status::ContextLimit => 3,
        Status::Waiting => 4,
        Status::ModelStopped => 5,
        Status::Cancelled => 130,
    }
}

/// A fault of the machine, not of what the user typed.
pub(crate) fn failed(cause: impl Display) -> Error {
    Error::new(ErrorKind::Store, cause)
}

pub(crate) fn report(error: &Error, json: bool) -> ExitCode {
    terminal::error(error);
    if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::NotFound) {
        return WRONG_INPUT.into();
    }
    if json {
        terminal::print_json(&Failed { status: Status::Failed, reason: error.to_string() }).ok();
    }
    code(Status::Failed).into()
}
